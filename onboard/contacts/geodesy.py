"""Steps and distances in either frame: longitude and latitude, or easting and northing."""

import math
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyproj import Geod

Point = tuple[float, float]


@cache
def _wgs84() -> "Geod":
    from pyproj import Geod  # logs without navigation need not wait for it

    return Geod(ellps="WGS84")


def moved(point: Point, is_geographic: bool, east_m: float, north_m: float) -> Point:
    if not is_geographic:
        return point[0] + east_m, point[1] + north_m
    longitude, latitude, _ = _wgs84().fwd(
        *point, math.degrees(math.atan2(east_m, north_m)), math.hypot(east_m, north_m)
    )
    return longitude, latitude


def offset_m(start: Point, end: Point, is_geographic: bool) -> Point:
    """Metres east and north from `start` to `end`."""
    if not is_geographic:
        return end[0] - start[0], end[1] - start[1]
    bearing_deg, _, distance_m = _wgs84().inv(*start, *end)
    return distance_m * math.sin(math.radians(bearing_deg)), distance_m * math.cos(math.radians(bearing_deg))
