"""A polygon to search, how much of it is done, and what is left."""

import math
from typing import Any

import numpy as np
import shapely
from msgspec import Struct

from drivers.records import InputError
from onboard.coverage.map import CoverageMap
from onboard.geo.geodesy import Plane, Point
from onboard.geo.tie import Tie
from onboard.schema.requests import Area, Frame

_WIDEST_M, _LEAST_M2 = 20_000.0, 25.0
_FINEST_CELL_M, _MOST_CELLS = 1.0, 250_000
_MOST_POLYGONS = 200  # in a reply


class Gaps(Struct):
    """The reply to `gaps`."""

    frame: Frame
    area_m2: float
    share_done: float
    mean_probability: float
    polygons: list[list[list[Point]]]  # largest first: each is its outline, and then its holes
    unlisted_m2: float  # in gaps too many to list


def area_of(polygon: list[Point], frame: Frame | None) -> Area:
    """Raises InputError if it cannot be searched. With no frame, one under a degree across is in degrees."""
    if len(set(polygon)) < 3:
        raise InputError("a polygon needs at least three corners")
    xs, ys = np.transpose(polygon)
    may_be_degrees = np.abs(xs).max() <= 360 and np.abs(ys).max() <= 90
    if frame == "wgs84" and not may_be_degrees:
        raise InputError("in frame wgs84 each corner is [longitude, latitude]")
    area = Area(polygon, frame or ("wgs84" if may_be_degrees and np.ptp(ys) < 1 else "local"))
    shape = Region(area, None).shape
    west, south, east, north = shape.bounds
    if not shape.is_valid:
        raise InputError("the polygon crosses itself: give its corners in order round it")
    if max(east - west, north - south) > _WIDEST_M or shape.area < _LEAST_M2:
        raise InputError(
            f"the polygon must cover {_LEAST_M2:g} m2 or more, and be at most {_WIDEST_M:g} m across"
        )
    return area


class Region:
    """An area, on a flat chart of its own. The map is in degrees wherever there is a tie."""

    def __init__(self, area: Area, tie: Tie | None) -> None:
        self.frame, corners = area.frame, area.polygon
        self._tie = tie if tie and area.frame == "local" and tie.reaches(corners[0]) else None
        corners = list(map(self._tie.to_degrees, corners)) if self._tie else corners
        self.plane = Plane(corners[0], area.frame == "wgs84" or self._tie is not None)
        places = self.plane.place(*np.transpose(corners))
        self.shape = shapely.Polygon(np.column_stack((places.real, places.imag)))

    def point(self, place: complex) -> Point:
        """In the area's own frame."""
        x, y = map(float, self.plane.point(place))
        x, y = self._tie.to_metres((x, y)) if self._tie else (x, y)
        return (round(x, 7), round(y, 7)) if self.frame == "wgs84" else (round(x, 2), round(y, 2))

    def place(self, point: Point) -> complex:
        """Of a point in the area's own frame."""
        return complex(self.plane.place(*(self._tie.to_degrees(point) if self._tie else point)))

    def table(self, along: complex, along_m: float, across_m: float) -> tuple[np.ndarray, np.ndarray]:
        """The centres of cells of about this size, with rows running `along`; and which are inside."""
        turned = np.array(self.shape.exterior.coords).view(complex) / along
        axes = []
        for values, cell_m in ((turned.real, along_m), (turned.imag, across_m)):
            count = max(round(np.ptp(values) / cell_m), 2)
            axes.append(values.min() + (np.arange(count) + 0.5) * np.ptp(values) / count)
        places = (axes[0] + 1j * axes[1][:, None]) * along
        return places, shapely.contains_xy(self.shape, places.real, places.imag)

    def looks_at(self, coverage: CoverageMap, places: np.ndarray, kept: int = 0) -> np.ndarray:
        """Raises InputError if the map is all in the other frame."""
        if coverage.frames and self.plane.is_geographic not in coverage.frames:
            raise InputError(f"the area is in frame {self.frame}, and navigation is not")
        return coverage.looks_at(*self.plane.point(places), self.plane.is_geographic, kept)

    def sample(self, coverage: CoverageMap) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The table by which it is judged, and the probability in each cell."""
        cell_m = max(math.sqrt(self.envelope_m2 / _MOST_CELLS), _FINEST_CELL_M)
        # Coverage changes far faster across track than along it, and lines mostly run the long way.
        places, is_inside = self.table(self.length_way, 2 * cell_m, cell_m / 2)
        return places, is_inside, np.nan_to_num(self.looks_at(coverage, places)[..., 0])

    @property
    def envelope_m2(self) -> float:
        """The area of the least rectangle round it."""
        return float(shapely.oriented_envelope(self.shape).area)

    @property
    def length_way(self) -> complex:
        """A unit step along its longest side."""
        corners = (
            np.array(shapely.get_coordinates(shapely.oriented_envelope(self.shape))).view(complex).ravel()
        )
        side = max(np.diff(corners[:3]).tolist(), key=abs)
        return side / abs(side)


def gaps_in(region: Region, coverage: CoverageMap, probability: float) -> Gaps:
    """Seabed is done where it has reached this probability."""
    places, is_inside, chances = region.sample(coverage)
    is_open = chances < probability - 1e-6
    edges = np.diff(is_open & is_inside, axis=1, prepend=False, append=False)
    rows, columns = (indices.reshape(-1, 2) for indices in np.nonzero(edges))
    cells = shapely.union_all(shapely.box(columns[:, 0], rows[:, 0], columns[:, 1], rows[:, 0] + 1))
    step, rise = places[0, 1] - places[0, 0], places[1, 0] - places[0, 0]

    def on_chart(corners: np.ndarray) -> np.ndarray:
        return (places[0, 0] + (corners - 0.5) @ (step, rise)).view(float).reshape(-1, 2)

    parts: Any = shapely.get_parts(shapely.transform(cells.simplify(0), on_chart).intersection(region.shape))
    parts = sorted((part for part in parts if part.area), key=lambda part: -part.area)
    inside = int(is_inside.sum()) or 1
    return Gaps(
        region.frame,
        round(region.shape.area, 1),
        round(float(np.count_nonzero(~is_open & is_inside) / inside), 4),
        round(float(chances[is_inside].sum() / inside), 4),
        [
            [
                [region.point(complex(*corner)) for corner in ring.coords]
                for ring in (part.exterior, *part.interiors)
            ]
            for part in parts[:_MOST_POLYGONS]
        ],
        round(float(sum(part.area for part in parts[_MOST_POLYGONS:])), 1),
    )
