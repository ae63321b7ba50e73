"""What the vehicle service needs of a live device."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from drivers.links import Address, Link, open_link
from drivers.reading import Notes
from drivers.records import InputError, Ping, Pose


@dataclass(frozen=True)
class SonarSetup:
    """What a sonar is told to do."""

    range_m: float
    samples: int | None = None
    frequency: Literal["high", "low"] = "high"
    gain: int | None = None
    sound_speed_m_s: float = 1500.0
    is_listen_only: bool = False
    addresses: dict[str, str] = field(default_factory=dict)  # by their keys in the [sonar] table

    def address(self, key: str, *schemes: str) -> Address:
        """Raises InputError if that key is missing, or is not of one of these schemes."""
        return address_of(f"sonar.{key}", self.addresses.get(key), schemes)

    def check(self, *keys: str, states_range: bool = False) -> None:
        """Refuse addresses under any other key, and a missing range unless the pings state it."""
        if others := sorted(self.addresses.keys() - set(keys)):
            raise InputError(
                f"sonar.{others[0]} is not for this driver, which takes sonar.{' and sonar.'.join(keys)}"
            )
        if not self.range_m and not states_range:
            raise InputError(
                "sonar.range_m is missing; set it to the slant range of one side in metres, such as 30"
            )


class Connection(NamedTuple):
    """One link of a sonar. A driver's `connections(setup)` lists them."""

    name: str
    address: str
    make_device: Callable[[Notes], Device]


def address_of(key: str, text: str | None, schemes: tuple[str, ...]) -> Address:
    """Raises an InputError that names the key and the right form."""
    forms = " or ".join(
        "serial:///dev/NAME?baud=RATE" if scheme == "serial" else f"{scheme}://HOST:PORT"
        for scheme in schemes
    )
    if text is None:
        raise InputError(f"{key} is missing; set it to the device's address, as {forms}")
    try:
        address = Address.parse(text)
    except InputError:
        address = None
    if address is None or address.scheme not in schemes:
        raise InputError(f"{key} must be written as {forms}, not {text!r}")
    return address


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
        """Raises OSError if the link cannot be opened."""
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
