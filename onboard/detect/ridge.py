"""An oriented filter for thin highlights, which the 24 cm grid averages away."""

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp

# In cells of 12 cm.
_REACH, _FLANK, _SLACK = 3, 2, 2  # half a line; from it to each flank; and how far its middle may be off
_DIRECTIONS = 8  # over half a turn
_MOST_SIGMAS = float32(8)
_MARGIN, _MIDDLES = _REACH + _FLANK + _SLACK, 2 * _SLACK + 2
_WIDTH = 2 * _MARGIN + 2


def _offsets(steps: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(steps.real) * _WIDTH + np.rint(steps.imag), np.int64)


_HEADINGS = np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
_ALONG, _ACROSS = _offsets(np.outer(_HEADINGS, range(1, _REACH + 1))), _offsets(1j * _FLANK * _HEADINGS)
_FIRST, _LAST = _REACH * (_WIDTH + 1), (_WIDTH - _REACH - 1) * (_WIDTH + 1)


@kernel
def ridge(standard: np.ndarray, row: int, column: int) -> float:
    """The most of mean(line) - max(mean(flank)), or 0, over lines near the 2 by 2 cells from this one."""
    window, sums, best = np.zeros(_WIDTH * _WIDTH, float32), np.empty(_WIDTH * _WIDTH, float32), float32(0)
    top, left = row - _MARGIN, column - _MARGIN
    first, stop = max(left, 0), min(left + _WIDTH, standard.shape[1])
    for at in range(max(top, 0), min(top + _WIDTH, len(standard))):
        source, target = standard[at, first:stop], window[(at - top) * _WIDTH + first - left :]
        for cell in range(len(source)):
            target[cell] = clamp(source[cell], -_MOST_SIGMAS, _MOST_SIGMAS)
    for direction in range(_DIRECTIONS):
        for cell in range(_FIRST, _LAST + 1):
            total = window[np.uint64(cell)]
            for step in range(_REACH):
                along = _ALONG[direction, step]
                total += window[np.uint64(cell - along)] + window[np.uint64(cell + along)]
            sums[np.uint64(cell)] = total
        across = _ACROSS[direction]
        for down in range(_MIDDLES):
            for right in range(_MIDDLES):
                cell = (_MARGIN - _SLACK) * (_WIDTH + 1) + down * _WIDTH + right
                flank = max(sums[np.uint64(cell - across)], sums[np.uint64(cell + across)])
                best = max(best, sums[np.uint64(cell)] - flank)
    return float(best) / (2 * _REACH + 1)
