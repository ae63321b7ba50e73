"""Steps and distances in either frame: longitude and latitude, or easting and northing."""

import math
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyproj import Geod

Point = tuple[float, float]


@cache
def _wgs84() -> Geod:
    from pyproj import Geod  # logs without navigation need not wait for it

    return Geod(ellps="WGS84")


def moved(point: Point, is_geographic: bool, east_m: float, north_m: float) -> Point:
    """The point that lies this step away."""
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


class Plane:
    """A flat chart round an origin. A place on it is a complex number: metres east, plus i metres north.

    It is out by about 0.1 m a kilometre away, and by the square of the distance beyond.
    """

    def __init__(self, origin: Point, is_geographic: bool) -> None:
        self.origin, self.is_geographic = origin, is_geographic
        self.scales = (1.0, 1.0)  # metres in one unit of x and of y
        if is_geographic:
            geod, latitude = _wgs84(), math.radians(origin[1])
            squash = 1 - geod.es * math.sin(latitude) ** 2
            radius_m = geod.a / math.sqrt(squash)
            self.scales = (
                math.radians(radius_m * max(math.cos(latitude), 1e-6)),
                math.radians(radius_m * (1 - geod.es) / squash),
            )

    def place(self, x: Any, y: Any) -> Any:
        """Of a point, or of arrays of points."""
        east = x - self.origin[0]
        east = (east + 180) % 360 - 180 if self.is_geographic else east
        return east * self.scales[0] + 1j * (y - self.origin[1]) * self.scales[1]

    def point(self, place: Any) -> tuple[Any, Any]:
        """x and y of a place, or of an array of places."""
        x = self.origin[0] + place.real / self.scales[0]
        return (x + 180) % 360 - 180 if self.is_geographic else x, self.origin[1] + place.imag / self.scales[
            1
        ]
