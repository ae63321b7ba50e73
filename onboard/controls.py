"""What a clock or an operator decides. These travel with the pings, so that a replay decides alike."""

from msgspec import Struct

from drivers.records import Record, Side


class Flush(Struct, tag=True):
    side: Side | None = None
    is_overloaded: bool = False  # the pings that follow were dropped for want of time


class SetEffort(Struct, tag=True):
    level: int


class SetClock(Struct, tag=True):
    unix_offset_s: float


class NameSource(Struct, tag=True):
    name: str
    side: Side | None = None
    first_index: int = 0


Control = Flush | SetEffort | SetClock | NameSource
Input = Record | Control
