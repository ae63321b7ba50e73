"""Groups what was surveyed into sites, each with a grid of its own: its UTM zone, or the system asked for."""

from functools import cached_property
from typing import Any

import numpy as np
from pyproj import CRS, Transformer

from onboard.coverage import overlay
from onboard.coverage.map import CoverageMap
from onboard.geo.geodesy import Plane, Point

_APART_M = 2000.0
_UTM_NORTH, _UTM_SOUTH, _POLAR_NORTH, _POLAR_SOUTH = 32600, 32700, 32661, 32761


class Site:
    """A place on its grid is a complex number: metres east, plus i metres north."""

    def __init__(self, origin: Point, is_geographic: bool, crs: str | None) -> None:
        self.plane = Plane(origin, is_geographic)
        self.low = self.high = 0j  # its corners on the plane
        self.rows: list[int] = []  # of the coverage map
        self._crs = crs

    @cached_property
    def epsg(self) -> int | None:
        """None for navigation in metres of no known system."""
        if not self.plane.is_geographic:
            return None
        longitude, latitude = self.plane.point((self.low + self.high) / 2)
        if self._crs and (code := CRS.from_user_input(self._crs).to_epsg()):
            return code
        if not -80 < latitude < 84:
            return _POLAR_NORTH if latitude > 0 else _POLAR_SOUTH
        return (_UTM_NORTH if latitude >= 0 else _UTM_SOUTH) + int((longitude + 180) // 6) % 60 + 1

    @cached_property
    def unit_m(self) -> float:
        """Of its coordinate system, which may be in feet."""
        return CRS.from_epsg(self.epsg).axis_info[0].unit_conversion_factor if self.epsg else 1.0

    @cached_property
    def _transformer(self) -> Transformer:
        return Transformer.from_crs(4326, self.epsg, always_xy=True)

    def place(self, x: Any, y: Any) -> Any:
        """Of a point in navigation's frame, or of arrays of them."""
        x, y = self._transformer.transform(x, y) if self.epsg else (x, y)
        return (x + 1j * y) * self.unit_m

    def point(self, place: complex) -> Point:
        """In navigation's frame."""
        x, y = place.real / self.unit_m, place.imag / self.unit_m
        return self._transformer.transform(x, y, direction="INVERSE") if self.epsg else (x, y)

    def distance_m(self, x: Any, y: Any) -> Any:
        """From the box round it."""
        place, half = self.plane.place(x, y) - (self.low + self.high) / 2, (self.high - self.low) / 2
        return np.hypot(
            np.maximum(abs(place.real) - half.real, 0), np.maximum(abs(place.imag) - half.imag, 0)
        )

    def take(self, row: int, point: Point) -> None:
        """Grow to hold this row of the map."""
        place, low, high = self.plane.place(*point), self.low, self.high
        self.low = complex(min(low.real, place.real), min(low.imag, place.imag))
        self.high = complex(max(high.real, place.real), max(high.imag, place.imag))
        self.rows.append(row)


def site_of(sites: list[Site], point: Point, is_geographic: bool) -> int | None:
    """The index of the first that is near."""
    for index, site in enumerate(sites):
        if site.plane.is_geographic == is_geographic and site.distance_m(*point) < _APART_M:
            return index
    return None


def sites_of(coverage: CoverageMap, crs: str | None) -> list[Site]:
    """In the order that they were reached."""
    sites: list[Site] = []
    for row, (x, y, period) in enumerate(
        coverage.rows[0][:, [overlay.X, overlay.Y, overlay.PERIOD]].tolist()
    ):
        if (index := site_of(sites, (x, y), period > 0)) is None:
            index = len(sites)
            sites.append(Site((x, y), period > 0, crs))
        sites[index].take(row, (x, y))
    return sites


def file_name(stem: str, index: int, suffix: str) -> str:
    """The first site's has no number."""
    return f"{stem}-{index + 1}.{suffix}" if index else f"{stem}.{suffix}"
