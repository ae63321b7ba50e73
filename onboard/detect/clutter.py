"""Features that tell compact objects from scars, surface returns, reefs and the edge of the water."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.scalars import fast_log

_DIRECTIONS = 28  # over half a turn
_STEPS = 7
_RAYS = np.outer(np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS), 6.0 + 2.0 * np.arange(_STEPS))
_DOWN, _RIGHT = (np.rint((part, -part)).astype(np.int64) for part in (_RAYS.real, _RAYS.imag))
_MOST_SIGMAS = float32(4)
_WATER_CELLS = 10
_CROWD_ROWS, _CROWD_COLUMNS = (5, 12), 12


@kernel
def continuation(image: np.ndarray, columns: int, row: int, column: int, sign: float) -> float:
    """How far brightness, or darkness if `sign` is -1, carries on both ways along a line through this cell.

    Trawl scars, ripple crests, surface returns and bottom multiples do; an object stops.
    Where the line leaves the tile, the side that remains speaks for both.
    """
    strongest = float32(0)
    for direction in range(_DIRECTIONS):
        weaker = float32(math.inf)
        for way in range(2):
            total, count = float32(0), 0
            for step in range(_STEPS):
                at_row = np.uint64(row + _DOWN[way, direction, step])
                at_column = np.uint64(column + _RIGHT[way, direction, step])
                if at_row >= np.uint64(len(image)) or at_column >= np.uint64(columns):
                    break
                total, count = total + min(float32(sign) * image[at_row, at_column], _MOST_SIGMAS), count + 1
            if count > 2:
                weaker = min(weaker, total / float32(count))
            elif abs(_DOWN[way, direction, 0]) <= 1:
                # Along a ping, the one side left may be the object's own shadow.
                weaker = float32(0)
            if weaker <= strongest:
                break
        if weaker < math.inf:
            strongest = max(strongest, weaker)
    return float(strongest)


@kernel
def crowd(saliency: np.ndarray, columns: int, row: int, column: int) -> float:
    """The mean log of the highest saliency in each row from 1.2 to 3 m ahead and behind."""
    total, count = float32(0), 0
    for near_row in range(max(row - _CROWD_ROWS[1], 0), min(row + _CROWD_ROWS[1] + 1, len(saliency))):
        if abs(near_row - row) >= _CROWD_ROWS[0]:
            highest = float32(1)
            for value in saliency[
                near_row, max(column - _CROWD_COLUMNS, 0) : min(column + _CROWD_COLUMNS, columns)
            ]:
                highest = max(highest, value)
            total, count = total + fast_log(highest), count + 1
    return float(total) / max(count, 1)


@kernel
def blank_share(image: np.ndarray, row: int, column: int) -> float:
    """The share of water or gap just short of this cell, where the first return's bands waver."""
    first, blank = max(column - _WATER_CELLS, 0), 0
    for at in range(first, column + 1):
        blank += image[row, at] == 0
    return blank / (_WATER_CELLS + 1)
