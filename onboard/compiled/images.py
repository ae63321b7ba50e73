"""Small image operations that several stages share. All take and return contiguous float32."""

import numpy as np
from numpy import float32

from onboard.compiled.jit import helper, kernel

BLOCK = 8  # cells along each edge of the blocks that local statistics are taken over


@helper
def add_scaled(total: np.ndarray, values: np.ndarray, weight: float32) -> None:
    for index in range(len(total)):
        total[index] += weight * values[index]


@helper
def copy(source: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = source[index]


@helper
def within(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


@helper
def _add_three(
    total: np.ndarray, first: np.ndarray, second: np.ndarray, third: np.ndarray, weight: float32
) -> None:
    for index in range(len(total)):
        total[index] = (first[index] + second[index] + third[index]) * weight


@kernel
def box_mean(image: np.ndarray, row_radius: int, column_radius: int) -> np.ndarray:
    """The mean over a window, with edge cells repeated."""
    rows, columns = image.shape
    lines, out = np.empty((2, columns + 2 * column_radius), float32), np.empty((rows, columns), float32)
    weight = float32(1 / ((2 * row_radius + 1) * (2 * column_radius + 1)))
    down, right = min(row_radius, 1), min(column_radius, 1)
    # A line is summed along one row later, when its stores have landed.
    for row in range(rows + 1):
        if row < rows:
            line = lines[row % 2]
            inner = line[column_radius : column_radius + columns]
            above, below = image[within(row - down, rows)], image[within(row + down, rows)]
            _add_three(inner, above, image[row], below, float32((2 * down + 1) / 3))
            for step in range(2 * row_radius - 2):
                away = (step // 2 + 2) * (1 if step % 2 else -1)
                add_scaled(inner, image[within(row + away, rows)], float32(1))
            for edge in range(column_radius):
                line[edge], line[column_radius + columns + edge] = inner[0], inner[columns - 1]
        if row:
            line, target = lines[(row - 1) % 2], out[row - 1]
            _add_three(target, line, line[right:], line[2 * right :], weight * float32((2 * right + 1) / 3))
            for offset in range(3, 2 * column_radius + 1):
                add_scaled(target, line[offset:], weight)
    return out


@kernel
def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2 x 2 square: one step up the pyramid."""
    out = np.empty((image.shape[0] // 2, image.shape[1] // 2), float32)
    for row in range(out.shape[0]):
        upper, lower, target = image[2 * row], image[2 * row + 1], out[row]
        for column in range(len(target)):
            left, right = 2 * column, 2 * column + 1
            target[column] = float32(0.25) * (upper[left] + upper[right] + lower[left] + lower[right])
    return out


@kernel
def quarter(image: np.ndarray) -> np.ndarray:
    """The mean of each 4 x 4 square: two steps up the pyramid."""
    out = np.empty((image.shape[0] // 4, image.shape[1] // 4), float32)
    sums = np.empty(4 * out.shape[1], float32)
    for row in range(len(out)):
        first, second, third, fourth = (
            image[4 * row],
            image[4 * row + 1],
            image[4 * row + 2],
            image[4 * row + 3],
        )
        for column in range(len(sums)):
            sums[column] = (first[column] + second[column] + third[column] + fourth[column]) * float32(1 / 16)
        for column in range(out.shape[1]):
            out[row, column] = (
                sums[4 * column] + sums[4 * column + 1] + sums[4 * column + 2] + sums[4 * column + 3]
            )
    return out
