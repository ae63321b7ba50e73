"""Finds a long shadow, or a long dull top, that is no stronger than the ripples round it.

Both lie along the beam, and ripples seldom do. So a mean along range keeps them, and flattens the ripples.
"""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp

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
    # A broad shadow lowers what the chip takes for seabed, so the level round it is measured too.
    clear, total, power, count = round(_CLEAR_M / cell_m), 0.0, 0.0, 0
    for row in range(rows):
        if not window[0] - clear <= row < window[1] + clear:
            for value in streaks[row, reach : columns - reach]:
                if value < strongest / 2 and value != 0:
                    total, power, count = total + value, power + value * value, count + 1
    usual = total / max(count, 1)
    sigma = math.sqrt(max(power / max(count, 1) - usual * usual, 0.0))
    least = max(_STANDING_OUT_SIGMAS * sigma, _DULLEST_TOP if sign > 0 else _FAINTEST_SHADOW)
    cells = np.empty((rows * (count > columns and strongest - usual > least), columns), np.uint8)
    for row in range(len(cells)):
        for column in range(columns):
            # A streak that runs off the chip is still there at its edge.
            value = streaks[row, min(max(column, reach), columns - 1 - reach)]
            cells[row, column] = value > (strongest + max(usual, 0.0)) / 2
    return cells
