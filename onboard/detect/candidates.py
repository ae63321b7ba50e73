"""Picks the few cells of a tile worth a closer look, and gathers each stage's evidence about them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, within
from onboard.compiled.jit import helper, kernel
from onboard.detect.clutter import blank_share, continuation
from onboard.detect.diffusion import Ring, dissimilarity
from onboard.detect.fractal import fractal_dimension
from onboard.detect.morphology import peaks
from onboard.detect.shadow import shadow_end

EVIDENCE = (
    "highlight",
    "shadow",
    "sparsity",
    "dissimilarity",
    "fractal",
    "continuation",
    "blank",
    "roughness",
)
_PEAKS_TRIED = 24
_USUAL_SIGMA, _LEAST_ROUGHNESS, _MOST_ROUGHNESS = 0.11, -0.6, 1.4
# A weaker peak this near a stronger one, or in its shadow, is the same object. In 24 cm cells.
_SAME_ROWS, _SAME_COLUMNS = 3, 5
_RING = Ring(inner=8, outer=12, step=4, neighbours=2)


class Maps(NamedTuple):
    """A tile after stages 1 to 3. The first two are on the 12 cm grid, the rest on the 24 cm grid."""

    standard: np.ndarray  # contrast in local sigmas
    truth: np.ndarray
    pooled: np.ndarray
    smoothed: np.ndarray
    highlight: np.ndarray
    shadow: np.ndarray
    sparsity: np.ndarray
    coordinates: np.ndarray


@kernel
def saliency(
    highlight: np.ndarray, shadow: np.ndarray, sparsity: np.ndarray, density_weight: float
) -> np.ndarray:
    """A highlight with a shadow behind it counts most, but either alone, or any rare patch, can suffice."""
    out = np.empty_like(highlight)
    lights, darks, rarities, cells = (
        highlight.reshape(-1),
        shadow.reshape(-1),
        sparsity.reshape(-1),
        out.reshape(-1),
    )
    for index in range(len(cells)):
        light, dark = max(lights[index], float32(0)), darks[index]
        rarity = float32(density_weight) * math.sqrt(max(rarities[index], float32(0)))
        cells[index] = math.sqrt(light * dark) + float32(0.35) * light + float32(0.1) * dark + rarity
    return out


@kernel
def pick(
    scores: np.ndarray, smoothed: np.ndarray, first_row: int, last_row: int, floor: float, most: int
) -> np.ndarray:
    """Row, column and shadow's end of the strongest separate peaks, strongest first."""
    found = peaks(scores, first_row, last_row, floor, _PEAKS_TRIED + 4 * most)
    picked = np.empty((most, 3), np.int64)
    count = 0
    for index in range(len(found)):
        row, column = found[index, 0], found[index, 1]
        is_new = count < most
        for earlier in range(count):
            is_beside = abs(row - picked[earlier, 0]) <= _SAME_ROWS
            last_column = max(picked[earlier, 1] + _SAME_COLUMNS, picked[earlier, 2] + 1)
            is_new &= not (is_beside and picked[earlier, 1] - _SAME_COLUMNS <= column <= last_column)
        if is_new:
            picked[count, 0], picked[count, 1], picked[count, 2] = (
                row,
                column,
                shadow_end(smoothed, row, column),
            )
            count += 1
    return picked[:count]


@helper
def _log_peak(image: np.ndarray, row: int, column: int) -> float:
    highest = float32(0)
    for near_row in range(row - 1, row + 2):
        for near_column in range(column - 1, column + 2):
            highest = max(highest, image[within(near_row, len(image)), within(near_column, image.shape[1])])
    return math.log1p(highest)


@kernel
def gather_evidence(maps: Maps, sigmas: np.ndarray, columns: int, picked: np.ndarray) -> np.ndarray:
    """One row for each candidate, in the order of `EVIDENCE`."""
    evidence = np.empty((len(picked), len(EVIDENCE)), float32)
    for index in range(len(picked)):
        row, column = picked[index, 0], picked[index, 1]
        evidence[index, 0] = _log_peak(maps.highlight, row, column)
        evidence[index, 1] = _log_peak(maps.shadow, row, column)
        evidence[index, 2] = _log_peak(maps.sparsity, row, column)
        evidence[index, 3] = math.log1p(dissimilarity(maps.coordinates, maps.sparsity, row, column, _RING))
        evidence[index, 4] = fractal_dimension(maps.truth, 2 * row, 2 * column + 3) - 2
        evidence[index, 5] = continuation(maps.sparsity, columns, row, column)
        evidence[index, 6] = blank_share(maps.pooled, row, column)
        # Contrast in sigmas alone would flatter every blemish on the smoothest sand.
        sigma = sigmas[within(2 * row // BLOCK, len(sigmas)), 2 * column // BLOCK]
        evidence[index, 7] = min(max(math.log(sigma / _USUAL_SIGMA), _LEAST_ROUGHNESS), _MOST_ROUGHNESS)
    return evidence
