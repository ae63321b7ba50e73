"""Stage 4 on one chip: scale, denoise and segment it, and tidy the parts that this gives."""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp, random_state
from onboard.detect.morphology import grow, row_spans
from onboard.detect.nonlocal_means import BORDER, denoise_inside
from onboard.detect.segmentation import SEABED, segment_chip
from onboard.detect.texture import robust_sigma

# The ends of the grey scale stay this many sigmas from the seabed, so that speckle is no class.
_LEAST_SIGMAS = 4.5
_PEAK_SHARE = 0.8
_BRIGHTEST_EXCESS = 1.6  # a glint must not push the rest of its object down into the seabed class
_SHORTEST_RUN_SHARE = 0.35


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
    ratio: np.ndarray, is_near: np.ndarray, is_denoised: bool, rounds: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The denoised chip and its classes, after so many rounds of the frogs."""
    scaled = scale_chip(ratio, is_near)
    smooth = box_mean(scaled, 1, 1)
    if is_denoised and min(scaled.shape) > 2 * BORDER:
        smooth[BORDER:-BORDER, BORDER:-BORDER] = denoise_inside(scaled)
    return smooth, segment_chip(smooth, rounds, random_state(seed))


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
    runs = row_spans(mask)
    for row in range(len(mask)):
        columns, start, last = range(runs[row, 0], runs[row, 1]), 0, -bridged - 2
        runs[row, 0] = runs[row, 1] = 0
        for column in columns:
            if mask[row, np.uint64(column)]:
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
