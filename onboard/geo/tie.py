"""Joins a local frame to degrees, where navigation has given the vehicle's place in both."""

import math

from msgspec import Struct

from onboard.geo.geodesy import Point, moved, offset_m

_REACH_M = 20_000.0  # metres further off than this belong to another site
_SHORTEST_BASELINE_M = 300.0


class Tie(Struct, frozen=True):
    """One place in both frames."""

    metres: Point
    degrees: Point
    turn: complex = 1 + 0j  # from a step in the local frame to one in true metres east and north

    def aligned(self, earlier: Tie) -> Tie:
        """A grid's north is not quite true north, which shows between ties that are far enough apart."""
        step = complex(*earlier.metres) - complex(*self.metres)
        if abs(step) < _SHORTEST_BASELINE_M:
            return self
        return Tie(self.metres, self.degrees, complex(*offset_m(self.degrees, earlier.degrees, True)) / step)

    def reaches(self, metres: Point) -> bool:
        """Whether that point is of the same site."""
        return math.dist(metres, self.metres) < _REACH_M

    def to_degrees(self, metres: Point) -> Point:
        """Longitude and latitude."""
        step = (complex(*metres) - complex(*self.metres)) * self.turn
        return moved(self.degrees, True, step.real, step.imag)

    def to_metres(self, degrees: Point) -> Point:
        """Easting and northing."""
        place = complex(*self.metres) + complex(*offset_m(self.degrees, degrees, True)) / self.turn
        return place.real, place.imag
