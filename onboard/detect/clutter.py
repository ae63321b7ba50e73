"""Tells compact objects from what only looks like one: scars, surface returns, the edge of the water."""

import math

import numpy as np

from onboard.compiled.jit import kernel
from onboard.compiled.scalars import fast_log

_DIRECTIONS = 20
_STEPS = 7
_RAYS = np.outer(np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS), 7.0 + 1.5 * np.arange(_STEPS))
_DOWN, _RIGHT = np.rint(_RAYS.real).astype(np.int64), np.rint(_RAYS.imag).astype(np.int64)
_WATER_CELLS = 10


@kernel
def continuation(sparsity: np.ndarray, columns: int, row: int, column: int) -> float:
    """How far an anomaly carries on in both directions along some line through this cell.

    Trawl scars, ripple crests, surface returns and bottom multiples do; an object stops.
    Where the line leaves the tile, the side that remains speaks for both.
    """
    strongest = 0.0
    for direction in range(_DIRECTIONS):
        weaker = math.inf
        for sign in (1, -1):
            product, count = np.float32(1), 0
            for step in range(_STEPS):
                at_row, at_column = (
                    row + sign * _DOWN[direction, step],
                    column + sign * _RIGHT[direction, step],
                )
                if 0 <= at_row < len(sparsity) and 0 <= at_column < columns:
                    product *= np.float32(1) + max(sparsity[at_row, at_column], np.float32(0))
                    count += 1
            if count:
                weaker = min(weaker, float(fast_log(product)) / count)
            elif abs(_DOWN[direction, 0]) <= 1:
                # Along a ping, the one side left may be the object's own shadow.
                weaker = 0.0
        if weaker < math.inf:
            strongest = max(strongest, weaker)
    return strongest


@kernel
def blank_share(image: np.ndarray, row: int, column: int) -> float:
    """The share of water or gap just short of this cell, where the first return's bands waver."""
    first, blank = max(column - _WATER_CELLS, 0), 0
    for at in range(first, column + 1):
        blank += image[row, at] == 0
    return blank / (_WATER_CELLS + 1)
