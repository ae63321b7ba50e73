"""Tracks the first bottom return in the data. A logged altitude is only a hint."""

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, copy, within
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median
from onboard.compiled.scalars import clamp, fast_exp, fast_log

MOST_COLUMNS = 1024  # of a tile; beyond this range, cells grow and every length with them
GROUP_ROWS = 4  # rows averaged for each pick
_STEP_CELLS = 5
_FIRST_CELL = 4  # nearer than this is the transmit pulse
_WATER_FROM = 0.4  # of the way to a pick: water is judged from here on, clear of the pulse
_CELLS = np.arange(MOST_COLUMNS)
_WATER_STARTS = (_WATER_FROM * _CELLS).astype(np.uint16)
_WATER_SHARES = (1 / np.maximum(_CELLS - _WATER_STARTS, 1)).astype(float32)
_MOVE_COST = float32(0.07)  # for each cell that the pick moves between groups
_JUMP_COST = float32(3.0)
_TIE_SHARE = float32(0.01)  # of the rise; many paths score alike, and rounding must not choose among them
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
    work, sums, middle = np.ones((5, count), float32), np.empty(count + 1), profile[count // 2]
    amplitudes, water, near, after, rise = work[0], work[1], work[2], work[3], work[4]
    for cell in range(count):
        amplitudes[cell] = fast_exp(profile[cell] - middle)
    sums[0] = total = 0.0
    for cell in range(count):
        sums[cell + 1] = total = total + amplitudes[cell]
    inner = max(count - _FIRST_CELL - _STEP_CELLS, 0)
    at, beyond, before, behind = (
        sums[_FIRST_CELL:],
        sums[_FIRST_CELL + _STEP_CELLS :],
        near[_FIRST_CELL:],
        after[_FIRST_CELL:],
    )
    for index in range(inner):
        before[index] = (at[index] - sums[index]) * (1 / _FIRST_CELL)
        behind[index] = (beyond[index] - at[index]) * (1 / _STEP_CELLS)
    for cell in range(np.uint64(_FIRST_CELL), np.uint64(_FIRST_CELL + inner)):
        water[cell] = float32(sums[cell] - sums[_WATER_STARTS[cell]]) * _WATER_SHARES[cell]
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
    ramp, bonus = np.empty(count, float32), np.empty(count, float32)
    for cell in range(count):
        ramp[cell] = _MOVE_COST * float32(cell)
        bonus[cell] = _HINT_BONUS * (abs(cell - hint_cell) < HINT_TOLERANCE * hint_cell)
    last = np.uint64(count - 1)
    for group in range(groups):
        profile[:] = 0
        for row in range(group * GROUP_ROWS, (group + 1) * GROUP_ROWS):
            add_scaled(profile, level[within(row, rows)], float32(1 / GROUP_ROWS))
        rise, own = bottom_rise(profile), history[group]
        copy(rise, rises[group])
        for cell in range(count):
            own[cell] = merits[cell] + _JUMP_COST + ramp[cell]
            rise[cell] = ramp[cell] + clamp(rise[cell], float32(0), _LARGEST_RISE) + bonus[cell]
        # A running maximum over a ramp is the best that each cell can be reached from.
        reach = float32(0)
        for cell in range(count):
            merits[cell] = reach = max(reach, own[cell])
        for cell in range(count):
            own[cell] = max(merits[cell] - ramp[cell], float32(0)) - ramp[cell]
        reach, best = float32(-1e9), float32(0)
        for step in range(count):
            at_cell = last - np.uint64(step)
            reach = max(reach, own[at_cell])
            merits[at_cell] = merit = reach + rise[at_cell]
            best = max(best, merit)
        for cell in range(count):
            own[cell] = merits[cell] = merits[cell] - best
    picks = np.empty(groups, float32)
    total_rise, pick = 0.0, -1
    for group in range(groups - 1, -1, -1):
        own, best = history[group], float32(-1e9)
        add_scaled(own, rises[group], _TIE_SHARE)
        for cell in range(count * (pick >= 0)):
            own[cell] -= min(_MOVE_COST * abs(float32(np.int32(cell - pick))), _JUMP_COST)
        for cell in range(count):
            if own[cell] > best:
                pick, best = cell, own[cell]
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
