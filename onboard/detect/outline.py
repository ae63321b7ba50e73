"""Stage 4 on one chip: scale, denoise, segment, and keep the parts that belong to one object."""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp, random_state
from onboard.detect.morphology import grow, row_spans
from onboard.detect.nonlocal_means import BORDER, denoise_inside
from onboard.detect.segmentation import HIGHLIGHT, SEABED, SHADOW, segment_chip
from onboard.detect.streaks import streak_cells
from onboard.detect.texture import robust_sigma

# The ends of the grey scale stay this many sigmas from the seabed, so that speckle is no class.
_LEAST_SIGMAS = 4.5
_PEAK_SHARE = 0.8
_BRIGHTEST_EXCESS = 1.6  # a glint must not push the rest of its object down into the seabed class
_SHORTEST_RUN_SHARE = 0.35
_SPECK_M2 = 0.025
# A shadow that starts further than this behind its highlight has water under it, not more object.
_LONGEST_DULL_TOP_M = 1.2
_SHORTEST_STREAK_M = 1.2  # anything shorter may be a speck that was smeared
_TOP_REACH_M, _LONGEST_TOP_M = 0.8, 3.0  # before its shadow
_SHADED_SHARE = 0.7  # of a highlight's rows
_LIT_TOP = 1.3  # over the seabed; what is brighter than this is no water under the object
_FACE = 1.4  # its amplitude, over the top's


@kernel
def scale_chip(ratio: np.ndarray, is_near: np.ndarray) -> np.ndarray:
    """To 0-1, with seabed at one half and the ends at the darkest and brightest near the candidate."""
    excess = box_mean(ratio, 1, 1)
    cells, near = excess.reshape(-1), is_near.reshape(-1)
    darkest = brightest = float32(0)
    for index in range(len(cells)):
        cells[index] -= 1
        darkest = max(darkest, -cells[index] * near[index])
        brightest = max(brightest, cells[index] * near[index])
    raw, around = ratio.reshape(-1), np.empty(len(cells), float32)
    for index in range(len(cells)):
        around[index] = cells[index] if raw[index] != 1 and not near[index] else float32(0)
    least = _LEAST_SIGMAS * robust_sigma(around.reshape(1, -1)) + 0.05
    down = float32(0.5 / min(max(float(darkest), least), 1.0))
    peak = _PEAK_SHARE * float(brightest)
    up = float32(0.5 / max(min(peak, max(_BRIGHTEST_EXCESS, 1.5 * least)), min(least, _BRIGHTEST_EXCESS)))
    for index in range(len(cells)):
        # The gain follows the smoothed side of the seabed, or speckle would be rectified.
        gain = up if cells[index] > 0 else down
        cells[index] = clamp(float32(0.5) + (raw[index] - float32(1)) * gain, float32(-0.1), float32(1.3))
    return excess


def three_classes(
    ratio: np.ndarray, is_near: np.ndarray, is_denoised: bool, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The denoised chip and its classes."""
    scaled = scale_chip(ratio, is_near)
    smooth = box_mean(scaled, 1, 1)
    if is_denoised and min(scaled.shape) > 2 * BORDER:
        smooth[BORDER:-BORDER, BORDER:-BORDER] = denoise_inside(scaled)
    return smooth, segment_chip(smooth, random_state(seed))


@kernel
def largest_part(classes: np.ndarray, kind: int, window: tuple[int, int, int, int], reach: int) -> np.ndarray:
    """The largest connected part of one class that enters the window (top, bottom, left, right)."""
    rows, columns = classes.shape
    is_kind = np.empty((rows, columns), np.bool_)
    cells, flat = classes.reshape(-1), is_kind.reshape(-1)
    for index in range(len(flat)):
        flat[index] = cells[index] == kind
    seen, part = np.zeros((rows, columns), np.bool_), np.zeros((rows, columns), np.bool_)
    largest, best_row, best_column = 0, 0, 0
    for row in range(max(window[0], 0), min(window[1], rows)):
        for column in range(max(window[2], 0), min(window[3], columns)):
            if is_kind[row, column] and not seen[row, column]:
                count = grow(is_kind, row, column, reach, seen)[0]
                if count > largest:
                    largest, best_row, best_column = count, row, column
    if largest:
        grow(is_kind, best_row, best_column, reach, part)
    return part


@kernel
def longest_runs(mask: np.ndarray, bridged: int) -> np.ndarray:
    """Start and stop of each row's longest run, across gaps of up to `bridged` cells."""
    runs = np.zeros((len(mask), 2), np.int64)
    for row in range(len(mask)):
        start, last = 0, -bridged - 2
        for column in range(mask.shape[1]):
            if mask[row, column]:
                start, last = (column if column - last > bridged + 1 else start), column
                if column + 1 - start > runs[row, 1] - runs[row, 0]:
                    runs[row, 0], runs[row, 1] = start, column + 1
    return runs


@kernel
def trim_shadow(shadow: np.ndarray) -> tuple[int, int]:
    """In place: keep rows whose shadow rivals the longest, to shed ripple troughs. Returns their span."""
    runs = longest_runs(shadow, 1)
    top = longest = 0
    for row in range(len(runs)):
        if runs[row, 1] - runs[row, 0] > longest:
            top, longest = row, runs[row, 1] - runs[row, 0]
    bottom, shortest = top + (longest > 0), max(_SHORTEST_RUN_SHARE * longest, 1.0)
    while top > 0 and runs[top - 1, 1] - runs[top - 1, 0] >= shortest:
        top -= 1
    while bottom < len(runs) and runs[bottom, 1] - runs[bottom, 0] >= shortest:
        bottom += 1
    for row in range(len(runs)):
        for column in range(shadow.shape[1]):
            shadow[row, column] = top <= row < bottom and runs[row, 0] <= column < runs[row, 1]
    return top, bottom


@kernel
def fill_to_shadow(highlight: np.ndarray, shadow: np.ndarray, longest_top: float) -> None:
    """In place: what lies between an object's lit face and its shadow is its top, however dull."""
    lit, runs = row_spans(highlight), longest_runs(shadow, 1)
    for row in range(len(lit)):
        is_topped = 0 < lit[row, 1] < runs[row, 0] < lit[row, 1] + longest_top
        # In a shadow's ragged edge row, the rows beside it know better where it starts.
        start = min(runs[row, 0], max(runs[max(row - 1, 0), 0], runs[min(row + 1, len(lit) - 1), 0]) + 1)
        for column in range(lit[row, 0], max(start * is_topped, lit[row, 1])):
            highlight[row, column] = not shadow[row, column]


@kernel
def shaded_behind(classes: np.ndarray, highlight: np.ndarray) -> np.ndarray:
    """The classes, less the darkness on the sonar's side of the highlight: that is scour, not its shadow."""
    lit, kept = row_spans(highlight), classes.copy()
    for row in range(len(lit)):
        nearest, start = len(lit), 0
        for other in range(len(lit)):
            if lit[other, 1] and abs(other - row) < nearest:
                nearest, start = abs(other - row), lit[other, 0]
        # Beside an object that lies aslant, its shadow starts a little nearer with each row.
        for column in range(start - nearest):
            kept[row, column] = max(kept[row, column], SEABED)
    return kept


def _is_speck(highlight: np.ndarray, classes: np.ndarray, cell_m: float) -> bool:
    """Tiny, or small and no larger than what speckle has made elsewhere on the chip."""
    cells, fewest = np.count_nonzero(highlight), _SPECK_M2 / cell_m**2
    if not fewest <= cells < 2 * fewest:
        return bool(cells < fewest)
    others, whole = np.where(highlight, np.uint8(SEABED), classes), (0, len(classes), 0, classes.shape[1])
    return bool(cells <= np.count_nonzero(largest_part(others, HIGHLIGHT, whole, 2)))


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
    if np.count_nonzero(highlight[:, max(start - reach, 0) :].any(axis=1)) > (rows[1] - rows[0]) / 2:
        return
    if (top := _streak(ratio, shadow, (*rows, start - reach, start + reach // 2), 1.0, cell_m)) is None:
        return
    columns, brightest = np.flatnonzero(top.any(axis=0)), (box_mean(ratio, 1, 1) * top).max(axis=0)
    # Bright seabed before an object has no face. In a short chip the face may be out of view.
    has_face = brightest.argmax() < columns[len(columns) // 3] and brightest.max() > _FACE * ratio[top].mean()
    if columns.mean() < start and (has_face or (columns[0] == 0 and start * cell_m < _LONGEST_TOP_M)):
        highlight |= top & ~shadow


def one_object(
    ratio: np.ndarray, classes: np.ndarray, seed: tuple[int, int], cell_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The highlight and shadow of the object at `seed`."""
    row, column = seed
    near, behind = round(0.45 / cell_m), round(2.0 / cell_m)
    rows = row - near, row + near + 1
    highlight = largest_part(classes, HIGHLIGHT, (*rows, column - 2 * near, column + near + 1), 2)
    window = (*rows, column - near, column + behind)
    shadow = largest_part(shaded_behind(classes, highlight), SHADOW, window, 1)
    top, bottom = trim_shadow(shadow)
    if top == bottom:
        shadow = _faint_shadow(ratio, highlight, (*rows, column - near, column + behind + near), cell_m)
        top, bottom = trim_shadow(shadow)
    if np.count_nonzero(shadow) > np.count_nonzero(highlight) / 2:
        # A clear shadow bounds its object along track; brightness beyond it is the seabed's own.
        slack = round(0.2 / cell_m)
        highlight[: max(top - slack, 0)] = highlight[bottom + slack :] = False
        if _is_speck(highlight, classes, cell_m):
            highlight[:] = False
        _add_dull_top(ratio, highlight, shadow, (min(top, row - slack), max(bottom, row + slack)), cell_m)
    fill_to_shadow(highlight, shadow, _LONGEST_DULL_TOP_M / cell_m)
    fill_to_shadow(longer := highlight.copy(), shadow, _LONGEST_TOP_M / cell_m)
    between = ratio[longer > highlight]
    return longer if between.sum() > _LIT_TOP * len(between) else highlight, shadow
