"""Combines the stretches that cover a point into one probability."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import fast_exp, fast_log

# A stretch's row. Its corners are under the vehicle and at the far edge, in metres from the first.
X, Y, X_SCALE, Y_SCALE, PERIOD, FAR_EAST, FAR_NORTH, END_EAST, END_NORTH = range(9)
END_FAR_EAST, END_FAR_NORTH, FAR_M, REACH_M, LINE, CLOCK_S = range(9, 15)
ROW_COLUMNS = 15
# A look's row. A point has a row of its probability, NaN where no stretch lies, and then its best looks.
PROBABILITY = 0
CHANCE, BEARING_RAD, RANGE_M = range(3)
MOST_LOOKS = 8  # combined at one point

# Two looks are unlike once they differ by about this much in bearing, or in the logarithm of range.
_UNLIKE_RAD, _UNLIKE_RANGE = math.radians(45), 0.5
_MOST_NOVELTY = 0.8  # even unlike looks are at the same object, on the same seabed
_SEAM = 1e-3  # of a stretch's length, so that no point falls between two


@helper
def unlikeness(turn_rad: float, range_m: float, other_range_m: float) -> float32:
    """U = (turn / 45 degrees)^2 + (log(range ratio) / 0.5)^2, between two looks."""
    turns = float32(turn_rad) * float32(1 / (2 * math.pi))
    turn = (turns - np.rint(turns)) * float32(2 * math.pi / _UNLIKE_RAD)
    ratio = fast_log(float32(range_m + 1) / float32(other_range_m + 1)) * float32(1 / _UNLIKE_RANGE)
    return float32(turn * turn + ratio * ratio)


@helper
def beam_through(point: complex, far: complex, end: complex, end_far: complex) -> tuple[float, float]:
    """How far along a stretch, and how far out, a beam crosses a point, as shares. -1 if none does.

    The beam at t runs from t end to far + t (end_far - far), which makes a quadratic in t.
    """
    swing = end_far - end - far
    square, constant = -(end.conjugate() * swing).imag, (point.conjugate() * far).imag
    linear = (point.conjugate() * swing).imag - (end.conjugate() * far).imag
    discriminant = linear * linear - 4 * square * constant
    if discriminant >= 0:
        half = -(linear + math.copysign(math.sqrt(discriminant), linear)) / 2
        for along in (constant / half, half / square):
            if -_SEAM <= along <= 1 + _SEAM:
                beam = far + along * swing
                out = ((point - along * end) * beam.conjugate()).real / (beam * beam.conjugate()).real
                if -_SEAM <= out < 1:
                    return min(max(along, 0.0), 1.0), max(out, 0.0)
    return -1.0, -1.0


@helper
def rank_look(looks: np.ndarray, count: int, chance: float, bearing_rad: float, range_m: float) -> int:
    """In place: put one more look among the first `count`, best first. Returns how many there are now."""
    at = count
    while at and looks[at - 1, CHANCE] < chance:
        for field in range(3):
            looks[at, field] = looks[at - 1, field]
        at -= 1
    looks[at, CHANCE], looks[at, BEARING_RAD], looks[at, RANGE_M] = chance, bearing_rad, range_m
    return min(count + 1, MOST_LOOKS)


@helper
def missed_by_all(looks: np.ndarray, count: int) -> float:
    """1 - P = product of (1 - N p) over looks. N = 0.8 (1 - exp(-U)), by the better look that is likest."""
    missed = 1.0 - looks[0, CHANCE] if count else 1.0
    for look in range(1, count):
        least = float32(math.inf)
        for better in range(look):
            turn_rad = looks[look, BEARING_RAD] - looks[better, BEARING_RAD]
            least = min(least, unlikeness(turn_rad, looks[look, RANGE_M], looks[better, RANGE_M]))
        missed *= 1 - _MOST_NOVELTY * max(1.0 - float(fast_exp(-least)), 0.0) * looks[look, CHANCE]
    return missed


@helper
def _bounds(rows: np.ndarray) -> np.ndarray:
    """For each stretch: the middle of its box, and the reach from there, in y and then in metres east."""
    bounds = np.empty((len(rows), 4))
    for stretch in range(len(rows)):
        row = rows[stretch]
        for column, first in ((0, FAR_NORTH), (2, FAR_EAST)):
            low = min(0.0, row[first], row[first + 2], row[first + 4])
            high = max(0.0, row[first], row[first + 2], row[first + 4])
            bounds[stretch, column] = (low + high) / 2
            bounds[stretch, column + 1] = (high - low) / 2 + 4 * _SEAM * row[REACH_M]
        bounds[stretch, 0] = row[Y] + bounds[stretch, 0] / row[Y_SCALE]
        bounds[stretch, 1] /= row[Y_SCALE]
    return bounds


@kernel
def overlay(xs: np.ndarray, ys: np.ndarray, rows: np.ndarray, percents: np.ndarray, kept: int) -> np.ndarray:
    """For each point: P, and then the `kept` best of its looks, or NaN."""
    out, looks = np.full((len(xs), 1 + 3 * kept), np.nan), np.empty((MOST_LOOKS + 1, 3))
    bounds = _bounds(rows)
    for index in range(len(xs)):
        count = 0
        for stretch in range(len(rows)):
            if abs(ys[index] - bounds[stretch, 0]) > bounds[stretch, 1]:
                continue
            row = rows[stretch]
            east, north_m = xs[index] - row[X], (ys[index] - row[Y]) * row[Y_SCALE]
            if abs(east) > row[PERIOD] / 2 > 0:
                east -= row[PERIOD] * math.floor(east / row[PERIOD] + 0.5)
            if abs(east * row[X_SCALE] - bounds[stretch, 2]) > bounds[stretch, 3]:
                continue
            far, end = complex(row[FAR_EAST], row[FAR_NORTH]), complex(row[END_EAST], row[END_NORTH])
            end_far = complex(row[END_FAR_EAST], row[END_FAR_NORTH])
            along, share = beam_through(complex(east * row[X_SCALE], north_m), far, end, end_far)
            if along < 0:
                continue
            chance, beam = (
                percents[stretch, int(share * percents.shape[1])] / 100,
                far + along * (end_far - end - far),
            )
            count = rank_look(looks, count, chance, math.atan2(beam.real, beam.imag), share * row[FAR_M])
        if count:
            out[index, PROBABILITY] = 1 - missed_by_all(looks, count)
        for field in range(3 * min(count, kept)):
            out[index, 1 + field] = looks[field // 3, field % 3]
    return out
