"""Judges contrast against the local seabed, so that rough ground needs more of it than smooth."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.blocks import blend_block_rows, block_means, spread_blocks
from onboard.compiled.images import BLOCK
from onboard.compiled.jit import helper, kernel
from onboard.compiled.medians import local_median
from onboard.compiled.scalars import clamp, fast_exp

_RADIUS_BLOCKS = 2
_WIDEST_CONTRAST = float32(2.2)
_SMOOTHEST = float32(0.025)  # in log amplitude; a noiseless picture must not magnify its rounding
_DEVIATION_TO_SIGMA = 1.2533  # the root of pi / 2, for a normal distribution
USUAL_SIGMA = float32(0.12)
_POWER = float32(0.3)


@helper
def soften(contrast: float32) -> float32:
    """Box-Cox of the amplitude ratio. A plain logarithm flattens highlights and magnifies shadow noise."""
    ratio = fast_exp(_POWER * clamp(contrast, -_WIDEST_CONTRAST, _WIDEST_CONTRAST))
    return (ratio - float32(1)) * (float32(1) / _POWER)


@kernel
def softened(contrast: np.ndarray) -> np.ndarray:
    """`soften` on each cell. Blank cells stay 0."""
    out = np.empty_like(contrast)
    cells, target = contrast.reshape(-1), out.reshape(-1)
    for index in range(len(cells)):
        target[index] = soften(cells[index]) * float32(cells[index] != 0)
    return out


@kernel
def roughness(contrast: np.ndarray, smoothed: np.ndarray) -> np.ndarray:
    """For each block, the standard deviation of `smoothed` over the seabed round it.

    Blanked cells do not count, and the median over blocks keeps an object out of its own measure.
    """
    rows, columns = contrast.shape
    count = columns // BLOCK
    deviation = np.empty((max(rows // BLOCK, 1), count), float32)
    shares = np.empty_like(deviation)
    sums, filled = np.empty(columns, float32), np.empty(columns, float32)
    for block_row in range(len(deviation)):
        sums[:], filled[:] = 0, 0
        for row in range(block_row * BLOCK, min((block_row + 1) * BLOCK, rows)):
            cells, means = contrast[row], smoothed[row]
            for column in range(columns):
                is_seabed = float32(cells[column] != 0)
                sums[column] += abs(means[column]) * is_seabed
                filled[column] += is_seabed
        block_means(sums, deviation[block_row])
        block_means(filled, shares[block_row])
    total, seen = 0.0, 1e-6
    for block_row in range(len(deviation)):
        for block in range(count):
            deviation[block_row, block] *= _DEVIATION_TO_SIGMA / max(shares[block_row, block], 1e-6)
            if shares[block_row, block] > BLOCK / 2:
                total, seen = total + deviation[block_row, block], seen + 1
    for block_row in range(len(deviation)):
        beyond = total / seen
        for block in range(count - 1, -1, -1):
            if shares[block_row, block] > BLOCK / 2:
                beyond = deviation[block_row, block]
            deviation[block_row, block] = max(beyond, _SMOOTHEST)
    return local_median(deviation, _RADIUS_BLOCKS, _RADIUS_BLOCKS)


@kernel
def gains_of(sigmas: np.ndarray) -> np.ndarray:
    """What contrast is multiplied by. Rough ground is discounted only in part: a shadow can only be black."""
    gains = np.empty_like(sigmas)
    source, target = sigmas.reshape(-1), gains.reshape(-1)
    for index in range(len(target)):
        target[index] = math.sqrt(math.sqrt(source[index] / USUAL_SIGMA)) / source[index]
    return gains


@kernel
def standardise(contrast: np.ndarray, block_gains: np.ndarray) -> np.ndarray:
    """`contrast` in local sigmas."""
    gains = spread_blocks(block_gains)
    gain = np.empty(contrast.shape[1], float32)
    out = np.empty_like(contrast)
    for row in range(len(contrast)):
        blend_block_rows(gains, row, gain)
        cells, target = contrast[row], out[row]
        for column in range(len(gain)):
            target[column] = cells[column] * gain[column]
    return out


@kernel
def robust_sigma(image: np.ndarray) -> float:
    """The standard deviation of the cells that are not blank, with outliers held in."""
    flat = image.reshape(-1)
    ceiling = float32(1e30)
    for _ in range(2):
        total = count = float32(1e-6)
        for index in range(len(flat)):
            total += min(abs(flat[index]), ceiling)
            count += float32(flat[index] != 0)
        ceiling = float32(3) * total / count
    return _DEVIATION_TO_SIGMA * float(total / count)
