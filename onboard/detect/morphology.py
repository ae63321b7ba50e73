"""From score maps and masks to peaks and connected regions."""

import numpy as np

from onboard.compiled.jit import helper, kernel


@helper
def round_about(index: int, reach: int, count: int) -> range:
    """The indices within reach. They are unsigned, so numba does not test each for being negative."""
    return range(np.uint64(max(index - reach, 0)), np.uint64(min(index + reach + 1, count)))


@kernel
def peaks(scores: np.ndarray, first_row: int, last_row: int, floor: float, most: int) -> np.ndarray:
    """Row and column of the highest cells, above `floor`, that a 3 x 3 dilation leaves unchanged.

    Rows outside the span are ignored, so a peak on its edge belongs to both neighbours, never to neither.
    """
    columns = scores.shape[1]
    found = np.empty((most, 2), np.int64)
    heights = np.empty(most, np.float32)
    count = 0
    for row in range(first_row, last_row):
        cells = scores[row]
        for column in range(columns):
            height = cells[column]
            if height <= floor:
                continue
            highest = height
            for near_row in range(max(row - 1, first_row), min(row + 2, last_row)):
                for near_column in range(max(column - 1, 0), min(column + 2, columns)):
                    highest = max(highest, scores[near_row, near_column])
            if height < highest:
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
        for column in range(mask.shape[1]):
            if mask[row, column]:
                if spans[row, 1] == 0:
                    spans[row, 0] = column
                spans[row, 1] = column + 1
    return spans
