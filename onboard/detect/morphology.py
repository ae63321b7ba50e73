"""From score maps and masks to peaks and connected regions."""

import numpy as np

from onboard.compiled.jit import helper, kernel


@helper
def round_about(index: int, reach: int, count: int) -> range:
    """The indices within reach. They are unsigned, so numba does not test each for being negative."""
    return range(np.uint64(max(index - reach, 0)), np.uint64(min(index + reach + 1, count)))


@helper
def cell_count(flags: np.ndarray) -> int:
    """Of one row's set cells. It vectorises, so it is the quick way past an empty row."""
    count = np.int32(0)
    for column in range(len(flags)):
        count = np.int32(count + np.int32(flags[column]))
    return int(count)


@kernel
def peaks(scores: np.ndarray, first_row: int, last_row: int, floor: float, most: int) -> np.ndarray:
    """Row and column of the highest cells, above `floor`, that a 3 x 3 dilation leaves unchanged.

    Rows outside the span are ignored, so a peak on its edge belongs to both neighbours, never to neither.
    """
    columns = scores.shape[1]
    found = np.empty((most, 2), np.int64)
    heights = np.empty(most, np.float32)
    upright, is_peak, count = np.full(columns + 2, -np.inf, np.float32), np.empty(columns, np.bool_), 0
    for row in range(first_row, last_row):
        above, cells, below = scores[max(row - 1, first_row)], scores[row], scores[min(row + 1, last_row - 1)]
        for column in range(columns):
            upright[column + 1] = max(above[column], cells[column], below[column])
        # Peaks are rare, so finding them has no branches.
        for column in range(columns):
            highest = max(upright[column], upright[column + 1], upright[column + 2])
            is_peak[column] = (cells[column] >= highest) & (cells[column] > np.float32(floor))
        for column in range(columns * (cell_count(is_peak) > 0)):
            height = cells[column]
            if not is_peak[column] or height <= floor:
                continue
            place = min(count, most - 1)
            while place > 0 and heights[place - 1] < height:
                heights[place] = heights[place - 1]
                found[place, 0], found[place, 1] = found[place - 1, 0], found[place - 1, 1]
                place -= 1
            heights[place], found[place, 0], found[place, 1] = height, row, column
            count = min(count + 1, most)
            if count == most:
                floor = heights[most - 1]
    return found[:count]


@kernel
def grow(
    is_allowed: np.ndarray, row: int, column: int, reach: int, region: np.ndarray
) -> tuple[int, int, int, int, int]:
    """Add to `region` the allowed cells joined to this one by steps of up to `reach`.

    Returns their count, and their top, bottom, left and right as half-open bounds.
    """
    rows, columns = is_allowed.shape
    pending = np.empty((rows * columns + 1, 2), np.int32)
    pending[0, 0], pending[0, 1], waiting, count = row, column, 1, 0
    region[row, column] = True
    top, bottom, left, right = row, row + 1, column, column + 1
    while waiting:
        waiting, count = waiting - 1, count + 1
        row, column = pending[waiting, 0], pending[waiting, 1]
        top, bottom, left, right = (
            min(top, row),
            max(bottom, row + 1),
            min(left, column),
            max(right, column + 1),
        )
        for near_row in round_about(row, reach, rows):
            for near_column in round_about(column, reach, columns):
                if is_allowed[near_row, near_column] and not region[near_row, near_column]:
                    region[near_row, near_column] = True
                    pending[waiting, 0], pending[waiting, 1], waiting = near_row, near_column, waiting + 1
    return count, top, bottom, left, right


@kernel
def row_spans(mask: np.ndarray) -> np.ndarray:
    """For each row, the first set column and one past the last; both 0 in an empty row."""
    spans = np.zeros((len(mask), 2), np.int64)
    for row in range(len(mask)):
        if cell_count(mask[row]):
            start, stop = 0, mask.shape[1]
            while not mask[row, np.uint64(start)]:
                start += 1
            while not mask[row, np.uint64(stop - 1)]:
                stop -= 1
            spans[row, 0], spans[row, 1] = start, stop
    return spans
