"""What the core returns and the bus carries. Field names are the keys on the wire."""

from typing import Literal

from msgspec import Struct

from drivers.records import Side

Evidence = Literal["highlight", "shadow", "both"]
Verdict = Literal["accepted", "rejected"]
CoverageState = Literal["searched", "turning", "no_bottom", "stopped", "gap", "overload"]


class Contact(Struct, kw_only=True):
    """One revision of one object. docs/messages.md explains each key."""

    id: int
    revision: int
    state: Literal["active", "merged", "withdrawn"]
    merged_into: int | None
    score: float
    evidence: Evidence
    source: str
    side: Side
    ping: int
    time: float | None
    slant_range_m: float
    ground_range_m: float
    latitude: float | None
    longitude: float | None
    easting_m: float | None
    northing_m: float | None
    uncertainty_m: float | None
    length_m: float
    width_m: float
    height_m: float | None
    orientation_deg: float
    shadow_length_m: float | None
    altitude_m: float | None
    heading_deg: float | None
    looks: int
    is_height_lower_bound: bool = False  # its shadow runs off the swath
    is_size_distorted: bool = False  # it was seen in a turn
    misses: int = 0  # passes that should have seen it, and did not
    verdict: Verdict | None = None


class ContactChip(Struct, kw_only=True):
    """A contact's picture: rows run along track, and columns away from the vehicle."""

    id: int
    revision: int
    rows: int
    columns: int
    cell_m: float
    pixels: bytes  # one byte a cell; 100 is the local seabed
    classes: bytes  # one byte a cell: 0 shadow, 1 seabed, 2 highlight


class Band(Struct, gc=False):
    """The chance that the reference object, lying between these ground ranges, was reported."""

    near_m: float
    far_m: float
    probability: float


class Coverage(Struct, kw_only=True):
    """One stretch of one side, and whether silence there means that nothing was there."""

    state: CoverageState
    source: str
    side: Side
    first_ping: int | None = None
    last_ping: int | None = None
    time: float | None
    duration_s: float
    length_m: float = 0.0
    near_m: float | None = None
    far_m: float | None = None
    altitude_m: float | None = None
    # Corners as [x, y]: near and far at the start, then far and near at the end.
    footprint: list[tuple[float, float]] | None = None
    path: list[tuple[float, float]] | None = None  # the vehicle, at the start and the end
    frame: Literal["wgs84", "local"] | None = None
    clutter: float | None = None
    quality: float = 0.0
    effort: int | None = None
    is_speed_nominal: bool = False
    along_m: float | None = None  # where it starts, along its side's track
    bands: list[Band] = []


Message = Contact | ContactChip | Coverage
