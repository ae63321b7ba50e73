"""Stages 1 to 3 on one tile: from corrected contrast to ranked candidates."""

import math
from dataclasses import dataclass
from operator import mul

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean, halve
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp
from onboard.detect.background import Background
from onboard.detect.candidates import EVIDENCE, Maps, gather_evidence, pick, saliency
from onboard.detect.effort import Effort
from onboard.detect.neutrosophic import adaptive_beta, enhance, indeterminacy_of, truth_of
from onboard.detect.shadow import is_lit_seabed, shadow_behind
from onboard.detect.texture import capped, roughness, softened, standardise
from onboard.swath.tile import Tile

# T and I are scaled in local sigmas, not by the tile's extremes, so that tiles stay comparable.
_TRUTH_SIGMAS = 20.0
_INDETERMINACY_SIGMAS = 6.0
_ENTROPY_STRIDE = 11
_POOLED_SIGMAS = 10.0
_COLUMNS_IN_30_M = 250
_RENEWED_LANDMARKS = 0.5
EIGENVECTOR_ITERATIONS = 4


@dataclass(frozen=True)
class Recipe:
    """How the stages are weighed. The ablation benchmark varies it; users do not."""

    power: float = 0.3
    smoothing_radius: int = 1
    is_enhanced: bool = True
    is_shadow_gated: bool = True
    density_weight: float = 4.0
    saliency_floor: float = 9.5
    highlight: float = 2.2
    shadow: float = 2.8
    sparsity: float = 2.0
    dissimilarity: float = 0.5
    fractal: float = 3.0
    continuation: float = -2.6
    blank: float = -2.0
    roughness: float = 1.5
    bias: float = -12.1


@dataclass(slots=True)
class Candidates:
    maps: Maps
    cells: np.ndarray  # row, column and shadow's end, on the 24 cm grid
    evidence: np.ndarray
    logits: list[float]  # from the evidence alone, with nothing trained
    roughness: float  # the seabed's sigma, in log amplitude


@kernel
def pool(truth: np.ndarray, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """To the 24 cm grid, in sigmas: the highest T of each square, and its mean contrast within limits."""
    pooled = halve(standard)
    highlight, limit = np.empty(pooled.shape, float32), float32(_POOLED_SIGMAS)
    for row in range(len(pooled)):
        upper, lower, lights, means = truth[2 * row], truth[2 * row + 1], highlight[row], pooled[row]
        for column in range(len(lights)):
            left, right = 2 * column, 2 * column + 1
            highest = max(max(upper[left], upper[right]), max(lower[left], lower[right]))
            lights[column] = (highest - float32(0.5)) * float32(2 * _TRUTH_SIGMAS)
        for column in range(len(means)):
            means[column] = clamp(means[column], -limit, limit)
    return highlight, pooled


@kernel
def neutrosophic_maps(
    contrast: np.ndarray, altitude_cells: float, power: float, radius: int, is_enhanced: bool
) -> tuple[np.ndarray, ...]:
    """Stage 1 in one call, since handing each step's array back to Python costs as much as the step."""
    contrast = softened(contrast, power)
    local_mean = box_mean(contrast, radius, radius)
    sigmas = roughness(contrast, local_mean)
    standard = standardise(contrast, local_mean, capped(sigmas, altitude_cells))
    truth = truth_of(local_mean, -_TRUTH_SIGMAS, _TRUTH_SIGMAS)
    if is_enhanced:
        indeterminacy = indeterminacy_of(standard, local_mean, 0.0, _INDETERMINACY_SIGMAS)
        enhance(truth, indeterminacy, adaptive_beta(indeterminacy, _ENTROPY_STRIDE))
    highlight, pooled = pool(truth, standard)
    return sigmas, standard, truth, highlight, pooled, box_mean(pooled, 1, 1)


class Search:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._weights = [getattr(recipe, name) for name in EVIDENCE]
        self._background = Background(_RENEWED_LANDMARKS, EIGENVECTOR_ITERATIONS)

    def run(self, tile: Tile, is_ordinary: np.ndarray, effort: Effort) -> Candidates:
        """`is_ordinary` is the coarse level's verdict on each 24 cm cell, which steers the sampling."""
        recipe = self._recipe
        sigmas, standard, truth, highlight, pooled, smoothed = neutrosophic_maps(
            tile.contrast, float(tile.bottom.max()), recipe.power, recipe.smoothing_radius, recipe.is_enhanced
        )
        if recipe.is_shadow_gated:
            is_ordinary = is_ordinary & is_lit_seabed(pooled, smoothed)
            shadow = shadow_behind(pooled, tile.bottom)
        else:
            shadow = np.zeros_like(pooled)

        stride = effort.row_stride
        rows = range(stride // 2, len(pooled) + stride // 2, stride)
        sparsity, coordinates = self._background.score(
            pooled, is_ordinary, rows, effort.landmarks, tile.number
        )
        sparsity = sparsity.repeat(stride, 0)[: len(pooled)]
        maps = Maps(standard, truth, pooled, smoothed, highlight, shadow, sparsity, coordinates)
        scores = saliency(highlight, shadow, sparsity, recipe.density_weight)
        most = math.ceil(effort.candidates * max(tile.columns / _COLUMNS_IN_30_M, 0.7))
        cells = pick(scores, smoothed, tile.core_start // 2, tile.core_stop // 2, recipe.saliency_floor, most)
        evidence = gather_evidence(maps, sigmas, tile.columns // 2, cells)
        logits = [sum(map(mul, row, self._weights), recipe.bias) for row in evidence.tolist()]
        return Candidates(
            maps, cells, evidence, logits, sum(sigmas[len(sigmas) // 2].tolist()) / sigmas.shape[1]
        )
