"""Picks the cells of a tile that are worth a closer look."""

import numpy as np

from onboard.compiled.images import within
from onboard.compiled.jit import helper, kernel
from onboard.detect.morphology import peaks
from onboard.detect.shadow import shadow_end

# A weaker peak this near a stronger one, or in its shadow, is the same object. In 24 cm cells.
_SAME_ROWS, _SAME_COLUMNS = 3, 5
_PEAKS_AN_OBJECT = 6  # one object may raise so many peaks


@helper
def _add_if_new(places: np.ndarray, count: int, row: int, column: int, smoothed: np.ndarray) -> int:
    for earlier in range(count):
        is_beside = abs(row - places[earlier, 0]) <= _SAME_ROWS
        last_column = max(places[earlier, 1] + _SAME_COLUMNS, places[earlier, 2] + 1)
        if is_beside and places[earlier, 1] - _SAME_COLUMNS <= column <= last_column:
            return count
    places[count, 0], places[count, 1], places[count, 2] = row, column, shadow_end(smoothed, row, column)
    return count + 1


@kernel
def pick(
    heat: np.ndarray,
    saliency: np.ndarray,
    smoothed: np.ndarray,
    rows: tuple[int, int],
    floors: tuple[float, float],
    most: tuple[int, int],
) -> np.ndarray:
    """Row, column and shadow's end of separate peaks: first the proposer's, then the stages'.

    `floors` and `most` are for those two. `heat` is of those rows, on the 48 cm grid. It may be empty.
    """
    places, count = np.empty((most[0] + most[1], 3), np.int64), 0
    found = peaks(heat, 0, len(heat), floors[0], 2 * most[0] + 1)
    for index in range(len(found)):
        if count == most[0]:
            break
        # The stages say more exactly where the highlight is.
        row, column = 2 * (rows[0] // 2 + found[index, 0]), 2 * found[index, 1]
        best_row, best_column = row, column
        for near_row in range(max(row - 1, 0), min(row + 3, len(saliency))):
            for near in range(column - 1, column + 3):
                near_column = within(near, saliency.shape[1])
                if saliency[near_row, near_column] > saliency[best_row, best_column]:
                    best_row, best_column = near_row, near_column
        count = _add_if_new(places, count, best_row, best_column, smoothed)
    limit = count + most[1]
    found = peaks(saliency, rows[0], rows[1], floors[1], _PEAKS_AN_OBJECT * most[1] + 1)
    for index in range(len(found)):
        if count == limit:
            break
        count = _add_if_new(places, count, found[index, 0], found[index, 1], smoothed)
    return places[:count]
