"""The requests. Field names are the keys on the wire."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from onboard.schema.messages import Verdict

MOST_CORNERS = 1000
PAGE_STRETCHES = 500
Frame = Literal["wgs84", "local"]
Coordinate = Annotated[float, Meta(ge=-1e8, le=1e8)]
Corner = tuple[Coordinate, Coordinate]
Probability = Annotated[float, Meta(ge=0.05, le=0.99)]


class Request(Struct, tag_field="request", forbid_unknown_fields=True):
    """A request's arguments are its fields."""


class Snapshot(Request, tag="snapshot"):
    """The latest revision of every contact."""


class Start(Request, tag="start"):
    """Start the sonar."""


class Stop(Request, tag="stop"):
    """Stop the sonar."""


class NewMission(Request, tag="new_mission"):
    """End the mission, and begin an empty list."""


class GetCoverage(Request, tag="coverage"):
    """The mission's map: as one picture, and as the `coverage` messages from this one on."""

    first: Annotated[int, Meta(ge=0)] = 0
    count: Annotated[int, Meta(ge=0, le=PAGE_STRETCHES)] = PAGE_STRETCHES
    grid: bool = True


class Configure(Request, tag="configure"):
    """Change any of these, and say what now holds."""

    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None
    range_m: Annotated[float, Meta(ge=1, le=600)] | None = None
    frequency: Literal["high", "low"] | None = None
    gain: Annotated[int, Meta(ge=0, le=100)] | None = None


class SetArea(Request, tag="area"):
    """Set the polygon to search. An empty one clears it, and none only asks."""

    polygon: Annotated[list[Corner], Meta(max_length=MOST_CORNERS)] | None = None
    frame: Frame | None = None


class GetGaps(Request, tag="gaps"):
    """How much of the area is done, and what is left."""

    probability: Probability = 0.9


class GetLegs(Request, tag="legs"):
    """Lines that would bring the area to this mean probability or, given an id, see that contact again."""

    id: int | None = None
    probability: Probability = 0.9
    start: Corner | None = None  # by default, where the vehicle last searched


class SetVerdict(Request, tag="verdict"):
    """Accept or reject a contact."""

    id: int
    verdict: Verdict


class Area(Struct, frozen=True):
    """A polygon to search."""

    polygon: list[tuple[float, float]]
    frame: Frame


class Orders(Struct, frozen=True):
    """What requests have set, and a restart must keep."""

    changes: Configure = field(default_factory=Configure)
    over: Configure = field(default_factory=Configure)  # what the configuration file said at the time
    area: Area | None = None
