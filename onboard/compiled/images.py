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


@kernel
def median_of_rows(stack: np.ndarray) -> np.ndarray:
    """The median of each column, sorting `stack` in place.

    Batcher's merge exchange compares whole rows, so it vectorises where selection would not.
    """
    count, width = stack.shape
    span = 1
    while span < count:
        gap = span
        while gap >= 1:
            for start in range(gap % span, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low ^ (low + gap) < 2 * span:
                        lower, upper = stack[low], stack[low + gap]
                        for column in range(width):
                            first, second = lower[column], upper[column]
                            lower[column] = min(first, second)
                            upper[column] = max(first, second)
            gap //= 2
        span *= 2
    median = np.zeros(width, float32)
    if count:
        add_scaled(median, stack[(count - 1) // 2], float32(0.5))
        add_scaled(median, stack[count // 2], float32(0.5))
    return median


@kernel
def local_median(image: np.ndarray, row_radius: int, column_radius: int) -> np.ndarray:
    """A median filter whose window slides inwards at the edges, so it keeps its size."""
    rows, columns = image.shape
    height, width = min(2 * row_radius + 1, rows), min(2 * column_radius + 1, columns)
    inner_rows = rows - height + 1
    count = inner_rows * columns - width + 1
    flat = image.reshape(rows * columns)
    stack = np.zeros((height * width, -(-count // 32) * 32), float32)
    for down in range(height):
        for right in range(width):
            copy(flat[down * columns + right :], stack[down * width + right, :count])
    medians = median_of_rows(stack)
    out = np.empty((rows, columns), float32)
    for row in range(rows):
        start = within(row - row_radius, inner_rows) * columns
        for column in range(columns):
            out[row, column] = medians[start + within(column - column_radius, columns - width + 1)]
    return out


@kernel
def box_mean(image: np.ndarray, row_radius: int, column_radius: int) -> np.ndarray:
    """The mean over a window, with edge cells repeated."""
    rows, columns = image.shape
    out = np.zeros((rows, columns), float32)
    padded = np.empty(columns + 2 * column_radius, float32)
    inner = padded[column_radius : column_radius + columns]
    weight = float32(1 / ((2 * row_radius + 1) * (2 * column_radius + 1)))
    for row in range(rows):
        copy(image[within(row - row_radius, rows)], inner)
        for neighbour in range(row - row_radius + 1, row + row_radius + 1):
            add_scaled(inner, image[within(neighbour, rows)], float32(1))
        for edge in range(column_radius):
            padded[edge] = inner[0]
            padded[column_radius + columns + edge] = inner[columns - 1]
        for offset in range(2 * column_radius + 1):
            add_scaled(out[row], padded[offset:], weight)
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
def halve_by_maximum(image: np.ndarray) -> np.ndarray:
    out = np.empty((image.shape[0] // 2, image.shape[1] // 2), float32)
    for row in range(out.shape[0]):
        upper, lower, target = image[2 * row], image[2 * row + 1], out[row]
        for column in range(len(target)):
            left, right = 2 * column, 2 * column + 1
            target[column] = max(max(upper[left], upper[right]), max(lower[left], lower[right]))
    return out


@kernel
def spread_blocks(blocks: np.ndarray) -> np.ndarray:
    """Interpolate values at the centres of blocks to every column."""
    rows, count = blocks.shape
    out = np.empty((rows, count * BLOCK), float32)
    half = BLOCK // 2
    for row in range(rows):
        source, target = blocks[row], out[row]
        for cell in range(half):
            target[cell] = source[0]
            target[count * BLOCK - half + cell] = source[count - 1]
        for block in range(count - 1):
            start, slope = source[block], (source[block + 1] - source[block]) * float32(1 / BLOCK)
            for cell in range(BLOCK):
                target[block * BLOCK + half + cell] = start + slope * float32(cell + 0.5)
    return out


@helper
def blend_block_rows(blocks: np.ndarray, row: int, out: np.ndarray) -> None:
    """Interpolate values at the centres of blocks to one row."""
    position = min(max((row + 0.5) / BLOCK - 0.5, 0.0), len(blocks) - 1.0)
    upper, lower = blocks[int(position)], blocks[min(int(position) + 1, len(blocks) - 1)]
    share = float32(position - int(position))
    for column in range(len(out)):
        out[column] = upper[column] + share * (lower[column] - upper[column])


@helper
def block_means(values: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(out)):
        total = float32(0)
        for cell in range(BLOCK):
            total += values[block * BLOCK + cell]
        out[block] = total * float32(1 / BLOCK)
