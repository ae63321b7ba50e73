"""Removes what the sonar and the vehicle put into the picture: range gain, beam pattern, roll."""

import numpy as np
from numpy import float32

from onboard.compiled.blocks import blend_block_rows, block_means, spread_blocks
from onboard.compiled.images import BLOCK, add_scaled, copy, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.medians import local_median, quantile_of_rows
from onboard.compiled.scalars import clamp

# All levels here are natural logarithms of amplitude.
_GAP_DROP = 1.1  # a row this far below its neighbours holds no seabed
_BAND_RADIUS_BLOCKS = 7
_BAND_BEND = float32(0.25)  # how far a band may differ along its row; more is a shadow
_ROLL_RIDGE = 1e-3  # keeps the fit of roll steady where a ping has little seabed
_SEABED_RADIUS_BLOCKS = 2
_WATER_MARGIN = float32(0.6)
_SEABED_MARGIN = float32(1.3)
_PULSE_CELLS = 8
_NADIR_CELLS = 56
_RIDGE_RADIUS_CELLS = 5
_LEAST_RIDGE = float32(0.04)


@kernel
def rows_with_seabed(level: np.ndarray) -> np.ndarray:
    """False for blank rows, for rows far darker than the rest even at their brightest, and beside either.

    A hull may shade most of a row, but the seabed before it stays lit.
    """
    rows, columns = level.shape
    means, brightest = np.empty(rows, float32), np.empty(rows, float32)
    blocks, is_blank = np.empty(columns // BLOCK, float32), np.empty(rows, np.bool_)
    usual, count = 0.0, 0
    for row in range(rows):
        block_means(level[row], blocks)
        beyond_pulse = blocks[len(blocks) // 8 :]
        total, low, high = float32(0), beyond_pulse[0], beyond_pulse[0]
        for value in beyond_pulse:
            total, low, high = total + value, min(low, value), max(high, value)
        means[row], is_blank[row] = total / len(beyond_pulse), high - low < 1e-3
        brightest[row] = max(high, blocks[max(len(blocks) // 8 - 1, 0)])
        usual, count = usual + means[row] * (not is_blank[row]), count + (not is_blank[row])
    lit_mean, lit_brightest, lit_count = 0.0, 0.0, 0
    for row in range(rows):
        if not is_blank[row] and means[row] * count >= usual:
            lit_mean, lit_brightest = lit_mean + means[row], lit_brightest + brightest[row]
            lit_count += 1
    is_valid = np.ones(rows, np.bool_)
    for row in range(rows):
        is_dark = (means[row] + _GAP_DROP) * lit_count < lit_mean
        if is_blank[row] or (is_dark and (brightest[row] + _GAP_DROP / 2) * lit_count < lit_brightest):
            is_valid[max(row - 1, 0) : row + 2] = False
    return is_valid


@kernel
def _shifted_median(
    image: np.ndarray, shifts: np.ndarray, is_valid: np.ndarray, group_rows: int, width: int
) -> np.ndarray:
    """The median, over groups of rows, of `width` cells from each row's shift."""
    rows, columns = image.shape
    stack = np.zeros((-(-rows // group_rows), width), float32)
    groups = 0
    for start in range(0, rows, group_rows):
        stop = min(start + group_rows, rows)
        count = 0
        for row in range(start, stop):
            count += is_valid[row]
        for row in range(start, stop):
            if is_valid[row]:
                whole = int(shifts[row])
                share = shifts[row] - whole
                inner = stack[groups, : columns - whole - (share > 0)]
                add_scaled(inner, image[row, whole:], float32((1 - share) / count))
                if share > 0:
                    add_scaled(inner, image[row, whole + 1 :], float32(share / count))
                for column in range(len(inner), width):
                    stack[groups, column] += image[row, columns - 1] / count
        groups += count > 0
    return quantile_of_rows(stack[:groups], 0.5)


@kernel
def remove_profiles(
    level: np.ndarray, bottom: np.ndarray, is_valid: np.ndarray, group_rows: int
) -> np.ndarray:
    """Subtract the median profile measured from the first return, then that of each range.

    The first holds the near-nadir bands, which move with altitude; the second holds range gain
    and any line along track.
    """
    rows, columns = level.shape
    lowest = float32(columns)
    for row in range(rows):
        lowest = min(lowest, bottom[row]) if is_valid[row] else lowest
    shifts = np.empty(rows, float32)
    for row in range(rows):
        shifts[row] = clamp(bottom[row] - lowest, float32(0), float32(columns - 2))
    near = min(int(lowest) + _NADIR_CELLS, columns)
    profile = np.empty(columns, float32)
    copy(_shifted_median(level, shifts, is_valid, group_rows, near), profile[:near])
    profile[near:] = profile[near - 1]
    contrast = np.empty_like(level)
    for row in range(rows):
        whole = int(shifts[row])
        share = float32(shifts[row] - whole)
        cells, levels = contrast[row, whole + 1 :], level[row, whole + 1 :]
        for column in range(len(cells)):
            cells[column] = (
                levels[column] - (float32(1) - share) * profile[column + 1] - share * profile[column]
            )
        for column in range(whole + 1):
            contrast[row, column] = level[row, column] - profile[0]
        shifts[row] = 0
    profile = _shifted_median(contrast, shifts, is_valid, group_rows, columns)
    # A bright line that wavers must leave no dark ghost where it usually runs.
    ridges = local_median(profile.reshape(1, columns), 0, _RIDGE_RADIUS_CELLS)[0]
    for column in range(columns):
        ridges[column] = max(profile[column] - ridges[column] - _LEAST_RIDGE, float32(0))
    for row in range(rows):
        cells = contrast[row]
        for column in range(columns):
            residual = cells[column] - profile[column]
            cells[column] = max(residual, min(residual + ridges[column], float32(1e-3)))
    return contrast


@helper
def _add_roll_response(band: np.ndarray, observed: np.ndarray, roll: np.ndarray) -> None:
    """Roll acts most at the beam's edge, near nadir: fit each range's own share of it."""
    product, power = float32(0), float32(_ROLL_RIDGE * len(band))
    for row in range(len(band)):
        signal = clamp(roll[row], -_BAND_BEND, _BAND_BEND)
        product += signal * clamp(observed[row] - band[row], -_BAND_BEND, _BAND_BEND)
        power += signal * signal
    for row in range(len(band)):
        band[row] += product / power * clamp(roll[row], -_BAND_BEND, _BAND_BEND)


@kernel
def remove_banding(contrast: np.ndarray, bottom: np.ndarray, is_valid: np.ndarray, limit: float) -> None:
    """In place: subtract each ping's own gain, up to `limit`, then the level of the seabed round about."""
    rows, columns = contrast.shape
    count, block_rows = columns // BLOCK, max(rows // BLOCK, 1)
    means = np.empty((rows, count), float32)
    by_range = np.empty((count, rows), float32)
    for row in range(rows):
        block_means(contrast[row], means[row])
        first = within(int(bottom[row]) // BLOCK + 1, count)
        for block in range(count):
            # Water borrows from the seabed beside it.
            by_range[block, row] = means[row, max(block, within(2 * first - block, count))] * is_valid[row]
    bands = local_median(by_range, _BAND_RADIUS_BLOCKS, 0)
    whole_rows = quantile_of_rows(by_range, 0.5)
    for block in range(count):
        band = bands[block]
        for row in range(rows):
            bent = clamp(band[row], whole_rows[row] - _BAND_BEND, whole_rows[row] + _BAND_BEND)
            band[row] = clamp(bent, float32(-limit), float32(limit))
        _add_roll_response(band, by_range[block], whole_rows)
    seabed = np.zeros((block_rows, count), float32)
    for row in range(rows):
        for block in range(count):
            means[row, block] = bands[block, row]
            if row < block_rows * BLOCK:
                seabed[row // BLOCK, block] += (by_range[block, row] - means[row, block]) * float32(1 / BLOCK)
    seabed = local_median(seabed, _SEABED_RADIUS_BLOCKS, _SEABED_RADIUS_BLOCKS)
    blended = np.empty(count, float32)
    for row in range(rows):
        blend_block_rows(seabed, row, blended)
        for block in range(count):
            means[row, block] += clamp(blended[block], float32(-limit), float32(limit))
    add_scaled(contrast.reshape(-1), spread_blocks(means).reshape(-1), float32(-1))


@kernel
def blank_water(
    contrast: np.ndarray,
    level: np.ndarray,
    bottom: np.ndarray,
    is_valid: np.ndarray,
    columns: int,
    faintest_level: float,
) -> None:
    """In place: zero gaps, padding, black ground and water, except echoes that rival the seabed's."""
    faintest = float32(faintest_level)
    for row in range(len(contrast)):
        cells, levels = contrast[row], level[row]
        cells[columns if is_valid[row] else 0 :] = 0
        water = min(int(bottom[row] + 1), columns - 1) if bottom[row] > 0 and is_valid[row] else 0
        seabed = float32(0)
        for column in range(water, water + 2 * BLOCK):
            at = min(column, columns - 1)
            seabed += (levels[at] - cells[at]) * float32(1 / (2 * BLOCK))
        ground, ground_levels = cells[water:], levels[water:]
        for column in range(len(ground)):
            ground[column] *= float32(ground_levels[column] - ground[column] > faintest)
        for column in range(water):
            excess = min(cells[column] - _WATER_MARGIN, levels[column] - seabed + _SEABED_MARGIN)
            cells[column] = max(excess, float32(0)) * (column >= _PULSE_CELLS and seabed > faintest)
