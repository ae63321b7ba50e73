"""The fractal-dimension term of paper A's score, by differential box counting."""

import math

import numpy as np

from onboard.compiled.images import within
from onboard.compiled.jit import kernel

WINDOW = 12  # cells a side
_BOX_SIZES = (2, 3, 4, 6)  # cells a side; each divides the window


@kernel
def fractal_dimension(truth: np.ndarray, row: int, column: int) -> float:
    """The slope of log(boxes) on log(1 / size) in the window round a cell of a 0-to-1 image.

    A flat surface gives 2, and one that fills the cube gives 3. Boxes are counted fractionally,
    since whole boxes could not tell low-contrast textures apart.
    """
    rows, columns = truth.shape
    top, left = row - WINDOW // 2, column - WINDOW // 2
    window = np.empty((WINDOW, WINDOW), np.float32)
    for down in range(WINDOW):
        for right in range(WINDOW):
            window[down, right] = truth[within(top + down, rows), within(left + right, columns)]
    sum_x = sum_y = sum_xx = sum_xy = 0.0
    for size in _BOX_SIZES:
        boxes = 0.0
        for down in range(0, WINDOW, size):
            for right in range(0, WINDOW, size):
                low, high = np.float32(1), np.float32(0)
                for at_row in range(down, down + size):
                    for at_column in range(right, right + size):
                        value = window[np.uint64(at_row), np.uint64(at_column)]
                        low, high = min(low, value), max(high, value)
                boxes += float(high - low) * WINDOW / size + 1
        x, y = math.log(WINDOW / size), math.log(boxes)
        sum_x, sum_y, sum_xx, sum_xy = sum_x + x, sum_y + y, sum_xx + x * x, sum_xy + x * y
    count = len(_BOX_SIZES)
    return (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x)
