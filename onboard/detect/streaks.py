"""Finds a long shadow, or a long dull top, that is no stronger than the ripples round it.

Both lie along the beam, and ripples seldom do. So a mean along range keeps them, and flattens the ripples.
"""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp
from onboard.detect.texture import robust_sigma

_HALF_WIDTH_M, _HALF_LENGTH_M = 0.1, 0.45
_DARKEST, _BRIGHTEST = float32(-0.7), float32(0.6)  # over the seabed; a glint is no streak
_STANDING_OUT_SIGMAS = 3.0
_DULLEST_TOP, _FAINTEST_SHADOW = 0.15, 0.3  # smooth seabed varies by this share of its amplitude
_CLEAR_M = 0.35


@kernel
def streak_cells(
    ratio: np.ndarray, is_hidden: np.ndarray, window: tuple[int, int, int, int], sign: float, cell_m: float
) -> np.ndarray:
    """1 where the mean along range is over half the window's highest. Empty if that does not stand out.

    `sign` is 1 for a bright streak and -1 for a dark. The rows outside the window tell what seabed is like.
    """
    rows, columns = ratio.shape
    excess = np.empty_like(ratio)
    for row in range(rows):
        for column in range(columns):
            held = clamp(ratio[row, column] - float32(1), _DARKEST, _BRIGHTEST)
            excess[row, column] = float32(sign) * held * float32(not is_hidden[row, column])
        excess[row, 0] = excess[row, columns - 1] = 0  # or the mean would repeat them
    reach = min(round(_HALF_LENGTH_M / cell_m), (columns - 1) // 2)
    streaks = box_mean(excess, round(_HALF_WIDTH_M / cell_m), reach)
    strongest = float32(0)
    for row in range(max(window[0], 0), min(window[1], rows)):
        for column in range(max(window[2], 0), min(window[3], columns)):
            strongest = max(strongest, streaks[row, column])
    cells, clear = np.empty((rows, columns), np.uint8), round(_CLEAR_M / cell_m)
    for row in range(rows):
        is_clear = not window[0] - clear <= row < window[1] + clear
        for column in range(columns):
            # A streak that runs off the chip is still there at its edge.
            cells[row, column] = streaks[row, min(max(column, reach), columns - 1 - reach)] > strongest / 2
        for column in range(columns):
            streaks[row, column] *= float32(is_clear and not cells[row, column])
    is_found = strongest > _STANDING_OUT_SIGMAS * robust_sigma(streaks) > 0
    return cells if is_found and strongest > (_DULLEST_TOP if sign > 0 else _FAINTEST_SHADOW) else cells[:0]
