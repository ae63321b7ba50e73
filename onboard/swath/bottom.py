"""Tracks the first bottom return in the data. A logged altitude is only a hint."""

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, within
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median
from onboard.compiled.scalars import fast_exp, fast_log

GROUP_ROWS = 4  # rows averaged for each pick
_STEP_CELLS = 5
_FIRST_CELL = 4  # nearer than this is the transmit pulse
_WATER_FROM = 0.4  # of the way to a pick: water is judged from here on, clear of the pulse
_MOVE_COST = float32(0.07)  # for each cell that the pick moves between groups
_JUMP_COST = float32(3.0)
_HINT_BONUS = float32(0.15)
_LARGEST_RISE = float32(2.5)
_BUMP_RADIUS_GROUPS = 5
_BUMP_CELLS = 2.0
MIN_RISE = 0.4  # in log amplitude; less is no water column
MIN_CONFIRMED_RISE = 0.08  # enough where the logged altitude agrees
# Rises in log level that show a first return: a sharp one alone, or one that lasts.
SURE_RISE, MIN_LASTING_RISE = 1.15, 0.27
_LASTING_CELLS = 32
HINT_TOLERANCE = 0.3  # a share of the altitude


@kernel
def bottom_rise(profile: np.ndarray) -> np.ndarray:
    """How well each cell of a log-amplitude profile fits "dark water before, seabed after".

    The far edge of a shadow is as sharp a step, but has bright seabed before it.
    """
    count = len(profile)
    amplitudes = np.empty(count, float32)
    for cell in range(count):
        amplitudes[cell] = fast_exp(profile[cell] - profile[count // 2])
    sums = np.zeros(count + 1)
    for cell in range(count):
        sums[cell + 1] = sums[cell] + amplitudes[cell]
    water, near, after = np.ones(count, float32), np.ones(count, float32), np.ones(count, float32)
    for cell in range(_FIRST_CELL, count - _STEP_CELLS):
        start = int(_WATER_FROM * cell)
        water[cell] = (sums[cell] - sums[start]) / (cell - start)
        near[cell] = (sums[cell] - sums[cell - _FIRST_CELL]) * (1 / _FIRST_CELL)
        after[cell] = (sums[cell + _STEP_CELLS] - sums[cell]) * (1 / _STEP_CELLS)
    rise = np.empty(count, float32)
    tiny = float32(1e-20)
    for cell in range(count):
        seabed = min(after[cell], float32(2) * amplitudes[cell]) + tiny
        step = fast_log(seabed / (near[cell] + tiny))
        rise[cell] = min(step, fast_log(seabed / (water[cell] + tiny))) + float32(0.2) * min(
            step, _LARGEST_RISE
        )
    return rise


@kernel
def track_bottom(level: np.ndarray, hint_cell: float, merits: np.ndarray, bottom: np.ndarray) -> float:
    """Viterbi path through `bottom_rise`: fills `bottom` for each row and returns the mean rise.

    `merits` carries the path's running score from one call to the next.
    """
    rows, count = len(level), len(merits)
    groups = max(rows // GROUP_ROWS, 1)
    rises = np.empty((groups, count), float32)
    history = np.empty((groups, count), float32)
    profile = np.empty(count, float32)
    for group in range(groups):
        profile[:] = 0
        for row in range(group * GROUP_ROWS, (group + 1) * GROUP_ROWS):
            add_scaled(profile, level[within(row, rows)], float32(1 / GROUP_ROWS))
        rise = bottom_rise(profile)
        # A running maximum over a ramp is the best that each cell can be reached from.
        reach = float32(0)
        for cell in range(count):
            ramp = _MOVE_COST * float32(cell)
            reach = max(reach, merits[cell] + _JUMP_COST + ramp)
            merits[cell] = max(reach - ramp, float32(0))
        reach, best = float32(-1e9), float32(0)
        for cell in range(count - 1, -1, -1):
            ramp = _MOVE_COST * float32(cell)
            reach = max(reach, merits[cell] - ramp)
            is_hinted = abs(cell - hint_cell) < HINT_TOLERANCE * hint_cell
            merits[cell] = (
                reach + ramp + min(max(rise[cell], float32(0)), _LARGEST_RISE) + _HINT_BONUS * is_hinted
            )
            best = max(best, merits[cell])
        for cell in range(count):
            merits[cell] -= best
            history[group, cell], rises[group, cell] = merits[cell], rise[cell]
    picks = np.empty(groups, float32)
    total_rise, pick = 0.0, -1
    for group in range(groups - 1, -1, -1):
        following, best = pick, float32(-1e9)
        for cell in range(count):
            cost = (
                min(_MOVE_COST * float32(abs(cell - following)), _JUMP_COST) if following >= 0 else float32(0)
            )
            if history[group, cell] - cost > best:
                pick, best = cell, history[group, cell] - cost
        before, at, after = (
            rises[group, max(pick - 1, 0)],
            rises[group, pick],
            rises[group, within(pick + 1, count)],
        )
        curvature = min(before - 2 * at + after, -1e-3)
        picks[group] = max(pick + min(max(0.5 * (before - after) / curvature, -0.5), 0.5), 0)
        total_rise += min(at, 3 * MIN_RISE)
    for row in range(rows):
        position = min(max((row + 0.5) / GROUP_ROWS - 0.5, 0.0), groups - 1.0)
        share = position - int(position)
        bottom[row] = picks[int(position)] * (1 - share) + picks[within(int(position) + 1, groups)] * share
    return total_rise / groups


@kernel
def lasting_rise(level: np.ndarray, bottom: np.ndarray) -> float:
    """How much brighter than the water the next few metres are. A ripple rises too, but not for long."""
    total = 0.0
    for row in range(len(level)):
        first = within(int(bottom[row]) - 1, level.shape[1] - 1) + 1
        start, stop = int(_WATER_FROM * first), min(first + _LASTING_CELLS, level.shape[1])
        water = seabed = float32(0)
        for cell in range(start, stop):
            amplitude = fast_exp(level[row, cell] - level[row, first])
            water, seabed = water + amplitude * (cell < first), seabed + amplitude * (cell >= first)
        total += float(fast_log(seabed / water * float32((first - start) / (stop - first))))
    return total / len(level)


@kernel
def without_bumps(bottom: np.ndarray) -> np.ndarray:
    """Bridge short rises in the first return: they are objects at nadir, and must not be flattened away."""
    picks = np.empty((max(len(bottom) // GROUP_ROWS, 1), 1), float32)
    for group in range(len(picks)):
        picks[group, 0] = bottom[within(group * GROUP_ROWS + GROUP_ROWS // 2, len(bottom))]
    usual = local_median(picks, _BUMP_RADIUS_GROUPS, 0)
    steady = bottom.copy()
    for row in range(len(bottom)):
        level = usual[within(row // GROUP_ROWS, len(picks)), 0]
        if 0 < bottom[row] < level - _BUMP_CELLS:
            steady[row] = level
    return steady
