"""Picks the highlight and the shadow of one small object out of a segmented chip."""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import helper, kernel
from onboard.detect.morphology import cell_count, row_spans
from onboard.detect.outline import fill_to_shadow, largest_part, shaded_behind, trim_shadow
from onboard.detect.segmentation import HIGHLIGHT, SEABED, SHADOW
from onboard.detect.streaks import streak_cells

_SPECK_M2 = 0.025
# A shadow that starts further than this behind its highlight has water under it, not more object.
_LONGEST_DULL_TOP_M = 1.2
_SHORTEST_STREAK_M = 1.2  # anything shorter may be a speck that was smeared
_TOP_REACH_M, _LONGEST_TOP_M = 0.8, 3.0  # before its shadow
_SHADED_SHARE = 0.7  # of a highlight's rows
_LIT_TOP = 1.3  # over the seabed; what is brighter than this is no water under the object
_FACE_LEAD_M = 0.35
_FACE = 1.4  # its amplitude, over the top's


@kernel
def _plain_parts(
    classes: np.ndarray, rows: tuple[int, int], column: int, near: int, behind: int
) -> tuple[np.ndarray, np.ndarray]:
    """The largest highlight near a cell, and the largest shadow behind that."""
    highlight = largest_part(classes, HIGHLIGHT, (*rows, column - 2 * near, column + near + 1), 2)
    window = (*rows, column - near, column + behind)
    return highlight, largest_part(shaded_behind(classes, highlight), SHADOW, window, 1)


@helper
def _is_speck(highlight: np.ndarray, classes: np.ndarray, cell_m: float) -> bool:
    """Tiny, or small and no larger than what speckle has made elsewhere on the chip."""
    cells, fewest = cell_count(highlight.reshape(-1)), _SPECK_M2 / cell_m**2
    if not fewest <= cells < 2 * fewest:
        return cells < fewest
    others = classes.copy()
    for row in range(len(others)):
        for column in range(others.shape[1]):
            others[row, column] = SEABED if highlight[row, column] else classes[row, column]
    largest = largest_part(others, HIGHLIGHT, (0, len(others), 0, others.shape[1]), 2)
    return cells <= cell_count(largest.reshape(-1))


@kernel
def bound_by_shadow(
    highlight: np.ndarray, shadow: np.ndarray, classes: np.ndarray, rows: tuple[int, int], cell_m: float
) -> bool:
    """In place: a clear shadow bounds its object to these rows. Returns whether there is one."""
    if cell_count(shadow.reshape(-1)) <= cell_count(highlight.reshape(-1)) / 2:
        return False
    highlight[: max(rows[0], 0)] = highlight[rows[1] :] = False
    if _is_speck(highlight, classes, cell_m):
        highlight[:] = False
    return True


@kernel
def with_top(ratio: np.ndarray, highlight: np.ndarray, shadow: np.ndarray, cell_m: float) -> np.ndarray:
    """The highlight, filled up to its shadow: always over a short gap, and over a long one if that is lit."""
    fill_to_shadow(highlight, shadow, _LONGEST_DULL_TOP_M / cell_m)
    longer, excess = highlight.copy(), float32(0)
    fill_to_shadow(longer, shadow, _LONGEST_TOP_M / cell_m)
    cells, before, after = ratio.reshape(-1), highlight.reshape(-1), longer.reshape(-1)
    for index in range(len(cells)):
        excess += (cells[index] - float32(_LIT_TOP)) * float32(after[index] > before[index])
    return longer if excess > 0 else highlight


def _streak(
    ratio: np.ndarray, is_hidden: np.ndarray, window: tuple[int, int, int, int], sign: float, cell_m: float
) -> np.ndarray | None:
    if not (cells := streak_cells(ratio, is_hidden, window, sign, cell_m)).size:
        return None
    part = largest_part(cells, 1, window, 1)
    top, bottom = trim_shadow(part)
    return part if np.count_nonzero(part) * cell_m > _SHORTEST_STREAK_M * (bottom - top) else None


def _faint_shadow(
    ratio: np.ndarray, highlight: np.ndarray, window: tuple[int, int, int, int], cell_m: float
) -> np.ndarray:
    """Empty, unless a dark streak lies behind most of the highlight."""
    if (streak := _streak(ratio, highlight, window, -1.0, cell_m)) is None:
        return np.zeros_like(highlight)
    # The mean along range blurs the edge where the shadow meets a bright top.
    smooth, blur = (
        box_mean(ratio, 1, 1),
        box_mean(streak.astype(float32), 0, round(_TOP_REACH_M / 2 / cell_m)),
    )
    streak |= (blur > 0.01) & (smooth < (1 + ratio[streak].mean()) / 2)
    streak &= (shaded_behind(np.zeros(ratio.shape, np.uint8), highlight) == SHADOW) & ~highlight
    is_lit = highlight.any(axis=1)
    return np.asarray(streak & (np.count_nonzero(streak[is_lit].any(axis=1)) >= _SHADED_SHARE * is_lit.sum()))


def _add_dull_top(
    ratio: np.ndarray, highlight: np.ndarray, shadow: np.ndarray, rows: tuple[int, int], cell_m: float
) -> None:
    """In place. Seen end on, a long object shows a small bright face, and then a top as dull as ripples."""
    start, reach = int(shadow[(rows[0] + rows[1]) // 2].argmax()), round(_TOP_REACH_M / cell_m)
    if np.count_nonzero(row_spans(highlight)[:, 1] > max(start - reach, 0)) > (rows[1] - rows[0]) / 2:
        return
    if (top := _streak(ratio, shadow, (*rows, start - reach, start + reach // 2), 1.0, cell_m)) is None:
        return
    # The mean along range may start a streak just behind a thin face.
    smooth, lead = box_mean(ratio, 1, 1), round(_FACE_LEAD_M / cell_m)
    before = box_mean(top.astype(float32), 0, lead) > 0.01
    before &= ~np.logical_or.accumulate(top, axis=1)
    top |= before & np.logical_or.accumulate(before & (smooth > _FACE * ratio[top].mean()), axis=1)
    smooth *= top
    columns, brightest = np.flatnonzero(top.any(axis=0)), smooth.max(axis=0)
    # Bright seabed before an object has no face. In a short chip the face may be out of view.
    has_face = brightest.argmax() < columns[len(columns) // 3] and brightest.max() > _FACE * ratio[top].mean()
    if columns.mean() < start and (has_face or (columns[0] == 0 and start * cell_m < _LONGEST_TOP_M)):
        # The mean along range smears a bright face towards the sonar.
        highlight |= top & ~shadow & np.logical_or.accumulate(smooth > (1 + ratio[top].mean()) / 2, axis=1)


def one_object(
    ratio: np.ndarray, classes: np.ndarray, seed: tuple[int, int], cell_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The highlight and shadow of the object at `seed`."""
    row, column = seed
    near, behind = round(0.45 / cell_m), round(2.0 / cell_m)
    rows = row - near, row + near + 1
    highlight, shadow = _plain_parts(classes, rows, column, near, behind)
    top, bottom = trim_shadow(shadow)
    if top == bottom:
        shadow = _faint_shadow(ratio, highlight, (*rows, column - near, column + behind + near), cell_m)
        top, bottom = trim_shadow(shadow)
    # Brightness beyond a shadow's rows is the seabed's own.
    slack = round(0.2 / cell_m)
    if bound_by_shadow(highlight, shadow, classes, (top - slack, bottom + slack), cell_m):
        _add_dull_top(ratio, highlight, shadow, (min(top, row - slack), max(bottom, row + slack)), cell_m)
    return with_top(ratio, highlight, shadow, cell_m), shadow
