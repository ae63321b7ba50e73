"""The fractal-dimension term of paper A's score, by differential box counting."""

import math

import numpy as np

from onboard.compiled.images import within
from onboard.compiled.jit import helper, kernel

WINDOW = 12  # cells a side; each size of box divides it


@helper
def _boxes(window: np.ndarray, size: int) -> float:
    """With a constant size, its loops unroll."""
    cells, heights = window.reshape(-1), np.float32(0)
    for down in range(WINDOW // size):
        for right in range(WINDOW // size):
            low, high = np.float32(1), np.float32(0)
            for cell in range(size * size):
                value = cells[np.uint64((down * size + cell // size) * WINDOW + right * size + cell % size)]
                low, high = min(low, value), max(high, value)
            heights += high - low
    return float(heights) * WINDOW / size + (WINDOW // size) ** 2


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
        cells = truth[within(top + down, rows)]
        for right in range(WINDOW):
            window[down, right] = cells[np.uint64(within(left + right, columns))]
    sum_x = sum_y = sum_xx = sum_xy = 0.0
    counts = ((2, _boxes(window, 2)), (3, _boxes(window, 3)), (4, _boxes(window, 4)), (6, _boxes(window, 6)))
    for size, boxes in counts:
        x, y = math.log(WINDOW / size), math.log(boxes)
        sum_x, sum_y, sum_xx, sum_xy = sum_x + x, sum_y + y, sum_xx + x * x, sum_xy + x * y
    count = len(counts)
    return (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x)
