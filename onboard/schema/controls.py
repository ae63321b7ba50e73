"""What a clock or an operator decides. These travel with the pings, so that a replay decides alike."""

from msgspec import Struct

from drivers.records import Record, Side
from onboard.schema.messages import Verdict
from onboard.schema.requests import Orders


class Flush(Struct, tag=True):
    """Search what is waiting, on one side or both."""

    side: Side | None = None
    is_overloaded: bool = False  # the pings that follow were dropped for want of time


class SetEffort(Struct, tag=True):
    """From the next tile on or, if `after` names a side, once that side is searched up to that ping."""

    level: int
    after: dict[Side, int] = {}


class SetClock(Struct, tag=True):
    """What must be added to the pings' clock to give Unix time."""

    unix_offset_s: float


class NameSource(Struct, tag=True):
    """Pings from now on come from this source, and count from `first_index`."""

    name: str
    side: Side | None = None
    first_index: int = 0


class SetThreshold(Struct, tag=True):
    """The lowest score that is reported, from the next tile on."""

    min_score: float


class GiveVerdict(Struct, tag=True):
    """What an operator, or the autonomy stack, makes of a contact."""

    id: int
    verdict: Verdict


class NoteOrders(Struct, tag=True):
    """The rest of what has been asked for. The core has no need of it, and a replay reports on it."""

    orders: Orders


Control = Flush | SetEffort | SetClock | NameSource | SetThreshold | GiveVerdict | NoteOrders
Input = Record | Control
