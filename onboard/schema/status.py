"""The `status` message. Field names are the keys on the wire."""

from typing import Literal

from msgspec import Struct

from drivers.records import Side

Mode = Literal["on", "slow", "off"]


class Status(Struct, kw_only=True):
    """What any publisher says of itself."""

    state: Literal["running", "stopped", "replaying", "finished"]
    time: float
    contacts: int
    effort: int
    tile_s: float | None = None
    budget_s: float | None = None


class LinkStatus(Struct, kw_only=True):
    """One device."""

    address: str
    state: str
    mode: Mode
    connections: int
    damage: int
    error: str | None


class DiskStatus(Struct, kw_only=True):
    """The recording and the contact store."""

    free_mb: float | None
    recording: bool
    recording_error: str | None
    unrecorded_pings: int
    store_error: str | None
    unstored_contacts: int


class NavigationStatus(Struct, kw_only=True):
    """What the estimator makes of its inputs."""

    state: Literal["none", "good", "lost"]
    age_s: float | None
    uncertainty_m: float | None
    has_heading: bool
    rejected_fixes: int
    jumps: int


class VehicleStatus(Status, kw_only=True):
    """What the service adds."""

    uptime_s: float
    tiles: int
    late_tiles: int
    links: dict[str, LinkStatus]
    pings: dict[Side, int]
    ping_rate_hz: dict[Side, float]
    dropped_pings: int
    navigation_age_s: float | None
    navigation: NavigationStatus
    disk: DiskStatus
