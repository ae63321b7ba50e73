"""Puts a measured shape on the chart: one look at one object."""

import math

from msgspec import Struct

from drivers.records import Mount, Side
from onboard.contacts.measure import Shape
from onboard.geo.geodesy import Point
from onboard.schema.messages import Evidence
from onboard.swath.beam import abeam
from onboard.swath.navigation import Fix

_HEADING_ERROR_RAD = math.radians(1.5)
_COURSE_ERROR_RAD = math.radians(10)  # course stands in for heading, and a current parts them
_RANGE_ERROR_M, _RANGE_ERROR_SHARE = 0.2, 0.01


class Place(Struct, frozen=True):
    """A position, with its frame and uncertainty."""

    point: Point
    vehicle: Point
    is_geographic: bool
    uncertainty_m: float
    heading_deg: float
    drift_m: float = 0.0  # what its line's offset from other lines adds to the uncertainty


class Look(Struct, frozen=True, kw_only=True):
    """One pass over one object. A later look with the same key replaces it."""

    key: str
    track: str  # looks of one track share a clock
    clock_s: float
    speed_m_s: float
    score: float
    evidence: Evidence
    source: str
    side: Side
    ping: int
    time: float | None
    slant_range_m: float
    ground_range_m: float
    place: Place | None
    length_m: float
    width_m: float
    height_m: float | None
    orientation_deg: float
    shadow_length_m: float | None
    altitude_m: float | None
    is_height_lower_bound: bool = False
    is_size_distorted: bool = False
    line: str = ""  # looks of one line share their navigation's error


def place_of(shape: Shape, fix: Fix, mount: Mount, side: Side, altitude_m: float) -> Place:
    """Where a shape lies, seen from this fix."""
    bearing_error_rad = _HEADING_ERROR_RAD if fix.is_heading_measured else _COURSE_ERROR_RAD
    along_m = (shape.ground_m + fix.layback_m) * bearing_error_rad
    across_m = _RANGE_ERROR_M + _RANGE_ERROR_SHARE * shape.slant_m
    uncertainty_m = math.hypot(fix.uncertainty_m, max(along_m, across_m))
    return Place(
        abeam(fix, mount, side, altitude_m, shape.ground_m)[0],
        (fix.x, fix.y),
        fix.is_geographic,
        uncertainty_m,
        fix.heading_deg,
    )


def orientation_deg(shape: Shape, fix: Fix | None, side: Side) -> float:
    """Of the long side, clockwise from north; with no navigation, from the direction of travel."""
    is_clockwise = (side == "starboard") != bool(fix and fix.is_reversing)
    return ((fix.heading_deg if fix else 0.0) + (shape.angle_deg if is_clockwise else -shape.angle_deg)) % 180
