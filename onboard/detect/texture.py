"""Judges contrast against the local seabed, so that rough ground needs more of it than smooth."""

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, blend_block_rows, block_means, spread_blocks
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median
from onboard.compiled.scalars import clamp, fast_exp

_RADIUS_BLOCKS = 2
_WIDEST_CONTRAST = float32(2.2)
_SMOOTHEST = float32(0.025)  # in log amplitude; a noiseless picture must not magnify its rounding
_DEVIATION_TO_SIGMA = 1.2533
_ROUGHEST, _CAPPED_FROM_ALTITUDES = float32(0.45), 2.5


@kernel
def softened(contrast: np.ndarray, power: float) -> np.ndarray:
    """Box-Cox of the amplitude ratio. A plain logarithm flattens highlights and magnifies shadow noise."""
    out = np.empty_like(contrast)
    cells, target = contrast.reshape(-1), out.reshape(-1)
    for index in range(len(cells)):
        ratio = fast_exp(float32(power) * clamp(cells[index], -_WIDEST_CONTRAST, _WIDEST_CONTRAST))
        target[index] = (ratio - float32(1)) * float32(1 / power) * float32(cells[index] != 0)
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
def capped(sigmas: np.ndarray, altitude_cells: float) -> np.ndarray:
    """A shadow can only be black, and must still stand out from strong ripples. Nadir has no shadows."""
    out = sigmas.copy()
    for row in range(len(out)):
        for block in range(int(_CAPPED_FROM_ALTITUDES * altitude_cells) // BLOCK, out.shape[1]):
            out[row, block] = min(out[row, block], _ROUGHEST)
    return out


@kernel
def standardise(contrast: np.ndarray, smoothed: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """`contrast` over the local sigma. `smoothed` is divided in place."""
    gains = spread_blocks(float32(1) / sigmas)
    gain = np.empty(contrast.shape[1], float32)
    out = np.empty_like(contrast)
    for row in range(len(contrast)):
        blend_block_rows(gains, row, gain)
        cells, means, target = contrast[row], smoothed[row], out[row]
        for column in range(len(gain)):
            target[column] = cells[column] * gain[column]
        for column in range(len(gain)):
            means[column] *= gain[column]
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
