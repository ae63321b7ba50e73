"""Stage 2: shadows are kept out of the seabed model, and count as evidence for what casts them.

Images here are in units of the local seabed's sigma, on the 24 cm grid.
"""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean, copy
from onboard.compiled.jit import kernel
from onboard.detect.texture import robust_sigma

SHADOW_SIGMAS = -2.0
# Row radius, column radius and the widest gap after the highlight, of each box tried as a shadow.
# A gap is 2 to 4 cells.
_BOXES = ((0, 1, 2), (1, 1, 2), (0, 3, 3), (1, 3, 4))
SHADOW_BOXES = len(_BOXES)
_BLANK_COLUMNS = 16
_LIT_CELLS_TO_END = 3
_TALLEST_AT_NADIR = 8  # cells


@kernel
def shadow_behind(image: np.ndarray, bottom: np.ndarray, boxes: int) -> np.ndarray:
    """For each cell, how many sigmas dark the darkest box just beyond it in range is.

    An object at nadir echoes before the first return, and shades what follows it. `bottom` is
    that return's column on the 12 cm grid. The first `boxes` sizes of box are tried.
    """
    rows, columns = image.shape
    # With blank columns after each row, the whole image can be shifted as one line.
    darkness = np.zeros((rows, columns + _BLANK_COLUMNS), float32)
    darkest = darkness.copy()
    line, best = darkness.reshape(-1), darkest.reshape(-1)
    for box in range(boxes):
        row_radius, column_radius, widest_gap = _BOXES[box]
        means = box_mean(image, row_radius, column_radius)
        gain = float32(-1 / max(robust_sigma(means), 0.1))
        for row in range(rows):
            source, target = means[row], darkness[row]
            for column in range(columns):
                target[column] = source[column] * gain
        nearest, farthest = line[column_radius + 1 :], line[column_radius + 1 + widest_gap :]
        second, third, fourth = nearest[1:], nearest[2:], nearest[min(3, widest_gap) :]
        for index in range(len(farthest)):
            middle = max(second[index], third[index], fourth[index], best[index])
            best[index] = max(nearest[index], farthest[index], middle)
    behind = np.empty((rows, columns), float32)
    for row in range(rows):
        copy(darkest[row], behind[row])
        edge = min(int(bottom[2 * row] / 2), columns - 1)
        for column in range(max(edge - _TALLEST_AT_NADIR, 0), edge):
            behind[row, column] = max(behind[row, column], behind[row, edge], behind[row, edge - 1])
    return behind


@kernel
def shadow_end(smoothed: np.ndarray, row: int, column: int) -> int:
    """The column at which the shadow that starts near this cell gives way to seabed."""
    rows, columns = smoothed.shape
    end = column
    for at in range(column + 1, columns):
        darkest = min(smoothed[max(row - 1, 0), at], smoothed[row, at], smoothed[min(row + 1, rows - 1), at])
        if darkest < 0.75 * SHADOW_SIGMAS:
            end = at
        elif at - end > (_LIT_CELLS_TO_END if end > column else 3 * _LIT_CELLS_TO_END):
            break
    return end
