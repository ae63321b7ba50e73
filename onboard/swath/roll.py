"""Removes the bands that roll and heave sweep over the seabed near nadir.

The beam's edge and side lobes lie at fixed angles from the vehicle. The tile's usual profile takes them
out only while it flies level: when it rolls, what is left looks like highlights with shadows behind them.
"""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, within
from onboard.compiled.jit import helper, kernel

ROLLS_RAD = 0.025 * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5])  # that are tried; the first is none
HEAVES_CELLS = np.array([1, -1, 2, -2])  # too quick for the first return to follow
_RISING_CELLS = 2  # the first return's own edge stays where it is
_FADING_SHARE = 0.25  # of the cells, so that the correction leaves no step where it ends
_FEWEST_CELLS = 16
_COSINES, _SINES = np.cos(ROLLS_RAD), np.sin(ROLLS_RAD)
_ROLLS, _MOTIONS = len(ROLLS_RAD), len(ROLLS_RAD) + len(HEAVES_CELLS)


@helper
def _profile_at(profile: np.ndarray, cell: float) -> float:
    cell = min(max(cell, _RISING_CELLS), len(profile) - 1.0)
    below = min(int(cell), len(profile) - 2)
    return float(profile[below] + (cell - below) * (profile[below + 1] - profile[below]))


@kernel
def rolled_profiles(profile: np.ndarray, altitude_cells: float) -> np.ndarray:
    """What each roll and each heave adds to a profile that starts at the first return; a row for each cell.

    Under a roll r, the cell at angle a from nadir shows what altitude / cos(a + r) usually does.
    """
    count = len(profile)
    changes = np.empty((count, _MOTIONS), float32)
    for cell in range(count):
        cosine = altitude_cells / (altitude_cells + cell)
        sine, fade = math.sqrt(1 - cosine * cosine), min((count - cell) / (_FADING_SHARE * count), 1.0)
        for roll in range(_ROLLS):
            source = altitude_cells / (cosine * _COSINES[roll] - sine * _SINES[roll]) - altitude_cells
            changes[cell, roll] = fade * (_profile_at(profile, source) - profile[max(cell, _RISING_CELLS)])
        for index, heave in enumerate(HEAVES_CELLS):
            changes[cell, _ROLLS + index] = fade * (profile[within(cell + heave, count)] - profile[cell])
    return changes


@kernel
def misfits_of(near: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """For each row and motion, the sum of |row - change|, with the mean of each taken out.

    A row is first averaged with its neighbours. Absolute values keep an object from ruling the fit.
    """
    rows, count = near.shape
    # Rows are many and cells few, so the loops run down the rows.
    by_cell, means = np.empty((count, rows + 2), float32), np.zeros(rows, float32)
    for row in range(rows + 2):
        source = near[within(row - 1, rows)]
        for cell in range(count):
            by_cell[cell, row] = source[cell]
    smooth = np.empty((count, rows), float32)
    for cell in range(count):
        source, target = by_cell[cell], smooth[cell]
        for row in range(rows):
            target[row] = (source[row] + source[row + 1] + source[row + 2]) * float32(1 / 3)
            means[row] += target[row] * float32(1 / count)
    for cell in range(count):
        add_scaled(smooth[cell], means, float32(-1))
    misfits = np.zeros((_MOTIONS, rows), float32)
    for motion in range(_MOTIONS):
        totals, mean = misfits[motion], float32(0)
        for cell in range(count):
            mean += changes[cell, motion] * float32(1 / count)
        for cell in range(count):
            source, change = smooth[cell], changes[cell, motion] - mean
            for row in range(rows):
                totals[row] += abs(source[row] - change)
    return misfits.T


@kernel
def remove_roll_bands(
    contrast: np.ndarray, level: np.ndarray, bottom: np.ndarray, is_valid: np.ndarray
) -> None:
    """In place, out to 60 degrees from nadir: subtract what the likeliest motion of each row has added."""
    rows, columns = contrast.shape
    altitude_cells, deepest, seen = 0.0, 0.0, 0
    for row in range(rows):
        if is_valid[row] and bottom[row] > 0:
            altitude_cells, deepest, seen = altitude_cells + bottom[row], max(deepest, bottom[row]), seen + 1
    altitude_cells /= max(seen, 1)
    count = min(max(int(altitude_cells), _FEWEST_CELLS), columns - int(deepest + 0.5))
    if not seen or count < _FEWEST_CELLS:
        return
    near, profile = np.zeros((rows, count), float32), np.zeros(count, float32)
    for row in range(rows):
        if is_valid[row] and bottom[row] > 0:
            first = int(bottom[row] + 0.5)
            cells, levels, target = contrast[row, first:], level[row, first:], near[row]
            for cell in range(count):
                target[cell] = cells[cell]
                profile[cell] += (levels[cell] - cells[cell]) * float32(1 / seen)
    changes = rolled_profiles(profile, altitude_cells)
    misfits = misfits_of(near, changes)
    for row in range(rows):
        if is_valid[row] and bottom[row] > 0:
            best, least = 0, float32(np.inf)
            for motion in range(_MOTIONS):
                misfit = misfits[within(row - 1, rows), motion] + misfits[row, motion]
                misfit += misfits[within(row + 1, rows), motion]
                if misfit < least:
                    best, least = motion, misfit
            cells = contrast[row, int(bottom[row] + 0.5) :]
            for cell in range(count):
                cells[cell] -= changes[cell, best]
