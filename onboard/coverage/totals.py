"""The map as a whole: a picture of it, and how much was searched how well."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from drivers.records import SIDES
from onboard.coverage import overlay
from onboard.coverage.map import CoverageMap
from onboard.geo.geodesy import Plane, Point
from onboard.geo.grid import SQUARE_M, size_of
from onboard.schema.requests import Frame

UNSEEN = 255  # in place of a percentage
WELL_SEARCHED = 0.8  # a probability
_PICTURE_REACH_M, _PICTURE_CELLS, _FINEST_CELL_M = 2000.0, 500, 1.0
_POINTS_A_SWATH = 20  # across it, in summing an area


class Picture(Struct):
    """The probability in square cells. Rows run from south to north, and columns from west to east."""

    frame: Frame
    origin: Point  # the south-west corner
    cell_m: float
    rows: int
    columns: int
    percents: bytes  # 255 where nothing has looked


class Totals(NamedTuple):
    """Of a whole map. Where there is no position, each stretch counts as new seabed."""

    area_m2: float  # the union of all swaths
    probability_m2: float  # the same, weighted by probability
    well_m2: float
    unplaced_m2: float
    lengths_m: Counter[str]  # of track in each state, with both sides added
    stopped_s: float
    thinned_m: float  # missing from stretches that were otherwise searched


def percents_of(chances: np.ndarray) -> np.ndarray:
    """In one byte each."""
    return np.nan_to_num(100 * chances + 0.5, nan=UNSEEN).astype(np.uint8)


def corners_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x and y of the four corners of each of the map's rows."""
    steps_m = np.insert(rows[:, overlay.FAR_EAST : overlay.END_FAR_NORTH + 1].reshape(-1, 3, 2), 0, 0, axis=1)
    points = (
        rows[:, None, [overlay.X, overlay.Y]] + steps_m / rows[:, None, [overlay.X_SCALE, overlay.Y_SCALE]]
    )
    return points[..., 0], points[..., 1]


def picture_of(coverage: CoverageMap) -> Picture | None:
    """Of all that lies within 2 km of the vehicle. None if nothing has a position."""
    if not (latest := coverage.latest):
        return None
    plane, rows = Plane(*latest), coverage.rows[0]
    corners = plane.place(*corners_of(rows[(rows[:, overlay.PERIOD] > 0) == plane.is_geographic]))
    corners = corners[abs(corners[:, 0]) < _PICTURE_REACH_M]
    low = complex(corners.real.min(), corners.imag.min())
    size = complex(corners.real.max(), corners.imag.max()) - low
    cell_m = max(math.ceil(max(size.real, size.imag) / _PICTURE_CELLS), _FINEST_CELL_M)
    east, north = (np.arange(math.ceil(side_m / cell_m) + 1) + 0.5 for side_m in (size.real, size.imag))
    chances = coverage.probabilities(
        *plane.point(low + cell_m * (east + 1j * north[:, None])), plane.is_geographic
    )
    frame: Frame = "wgs84" if plane.is_geographic else "local"
    return Picture(frame, plane.point(low), cell_m, len(north), len(east), percents_of(chances).tobytes())


def totals_of(coverage: CoverageMap) -> Totals:
    """Each square of the map's index is sampled on a slanted lattice, so that no band lines up with it."""
    sums, unplaced_m2, lengths_m, thinned_m = np.zeros(3), 0.0, Counter[str](), 0.0
    stopped_s = dict.fromkeys(SIDES, 0.0)
    fars_m = coverage.rows[0][:, overlay.FAR_M]
    lattices: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for square, numbers in coverage.grid.squares.items():
        side = min(max(math.ceil(_POINTS_A_SWATH * SQUARE_M / fars_m[numbers[0]] / 2), 2), 40)
        if side not in lattices:
            steps = np.arange(side**2)
            lattices[side] = (steps + 0.5) / len(steps), (steps * (math.sqrt(5) - 1) / 2) % 1
        (across, up), (width, height) = lattices[side], size_of(square)
        chances = coverage.overlay((square[2] + across) * width, (square[1] + up) * height, numbers)[:, 0]
        chances = chances[chances == chances]
        scales = coverage.rows[0][numbers[0], overlay.X_SCALE : overlay.Y_SCALE + 1]
        point_m2 = width * height * scales[0] * scales[1] / side**2
        sums += point_m2 * np.array((len(chances), chances.sum(), np.count_nonzero(chances >= WELL_SEARCHED)))
    for stretch in coverage.stretches():
        one = stretch.coverage
        lengths_m[one.state] += round(100 * one.length_m)
        stopped_s[one.side] += one.duration_s * (one.state == "stopped")
        thinned_m += one.length_m * (1 - one.quality) * (one.state == "searched")
        if stretch.percents and not one.footprint:
            band_m2 = one.length_m * (one.far_m or 0.0) / len(stretch.percents)
            well = sum(percent >= 100 * WELL_SEARCHED for percent in stretch.percents)
            sums += band_m2 * np.array((len(stretch.percents), sum(stretch.percents) / 100, well))
            unplaced_m2 += band_m2 * len(stretch.percents)
    lengths_m = Counter({state: round(length_cm / 100) for state, length_cm in lengths_m.items()})
    return Totals(
        float(sums[0]),
        float(sums[1]),
        float(sums[2]),
        unplaced_m2,
        lengths_m,
        max(stopped_s.values()),
        thinned_m,
    )
