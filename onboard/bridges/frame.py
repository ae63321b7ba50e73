"""Puts what sidewatch reports into a stack's own frame of metres east and north."""

import cmath
import math

from pyproj import Proj

from drivers.records import Pose
from onboard.bus.subscriber import Fields
from onboard.geo.geodesy import Point
from onboard.geo.tie import Tie

_TOGETHER_S = 0.3


class LocalFrame:
    """The stack's own poses say best where its frame lies. Without them, `datum` is its origin."""

    def __init__(self, datum: Point | None = None, is_utm: bool = False) -> None:
        self.tie: Tie | None = None
        self._is_fed = False
        self._first_tie: Tie | None = None
        self._metres: Pose | None = None
        if datum:
            self.set_datum(datum, is_utm)

    def set_datum(self, datum: Point, is_utm: bool = False) -> None:
        """With `is_utm`, the axes are those of the datum's UTM zone, and not true east and north."""
        turn = 1 + 0j
        if is_utm:
            factors = Proj(proj="utm", zone=int((datum[0] + 180) // 6) % 60 + 1, ellps="WGS84").get_factors(
                *datum
            )
            turn = cmath.rect(1 / factors.meridional_scale, -math.radians(factors.meridian_convergence))
        self.tie = Tie((0.0, 0.0), datum, turn)

    def notice(self, pose: Pose) -> Pose:
        """Learn from one of the stack's poses, and return it."""
        if pose.easting_m is not None:
            self._metres, self._is_fed = pose, True
        near = self._metres
        if near and pose.longitude is not None and not abs(pose.time_s - near.time_s) > _TOGETHER_S:
            tie = Tie((near.easting_m or 0.0, near.northing_m or 0.0), (pose.longitude, pose.latitude or 0.0))
            self._first_tie = self._first_tie or tie
            self.tie = tie.aligned(self._first_tie)
        return pose

    def metres(self, point: Point, frame: str) -> Point | None:
        """None for degrees, with nothing to tie them by."""
        return point if frame == "local" else self.tie.to_metres(point) if self.tie else None

    def place(self, contact: Fields) -> Point | None:
        """None if it has no position in this frame."""
        if contact["easting_m"] is not None and (self._is_fed or contact["latitude"] is None):
            return contact["easting_m"], contact["northing_m"]
        if contact["latitude"] is None:
            return None
        return self.metres((contact["longitude"], contact["latitude"]), "wgs84")
