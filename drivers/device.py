"""What the vehicle service needs of a live device."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from drivers.links import Address, Link, open_link
from drivers.reading import Notes
from drivers.records import Ping, Pose


@dataclass(frozen=True)
class SonarSetup:
    range_m: float
    samples: int | None = None
    frequency: Literal["high", "low"] = "high"
    gain: int | None = None
    sound_speed_m_s: float = 1500.0


class Device:
    """One connection's worth of state. The service makes a new one each time it reconnects.

    Records carry the device's own clock, or NaN to be stamped on arrival.
    """

    default_baud: ClassVar[int] = 115_200
    clock_wrap_s: ClassVar[float | None] = None
    # A sonar that cannot is run in short bursts instead, when it must stay cool.
    can_ping_slowly: ClassVar[bool] = False
    # Waking costs more than parsing, so a device that stamps its own pings is read only this often.
    read_every_s: ClassVar[float] = 0.0
    reconnects_itself: ClassVar[bool] = False

    def __init__(self, address: Address, notes: Notes) -> None:
        self.address, self.notes = address, notes

    def connect(self, is_listen_only: bool) -> Link:
        return open_link(self.address, self.default_baud)

    def start(self, link: Link, is_slow: bool) -> None:
        """Start pinging, without waiting for any answer."""

    def stop(self, link: Link) -> None:
        """Stop pinging."""

    def prompt(self, link: Link, now_s: float) -> float:
        """Send whatever is due. Returns how long the service may wait before it asks again."""
        return 1.0

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        """Called after every wait, with no data if none came."""
        raise NotImplementedError
