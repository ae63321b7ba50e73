"""Stages 1 and 2 on a whole tile: the maps that candidates are picked from and judged by."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean, halve
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp
from onboard.detect.neutrosophic import (
    adaptive_beta,
    indeterminacy_of,
    line_support,
    line_truth,
    truth_of,
    without_specks,
)
from onboard.detect.shadow import SHADOW_BOXES, shadow_behind
from onboard.detect.texture import gains_of, roughness, softened, standardise
from onboard.swath.tile import Tile

# T and I are scaled in local sigmas, not by the tile's extremes, so that tiles stay comparable.
TRUTH_SIGMAS = 20.0
_INDETERMINACY_SIGMAS = 6.0
_SLACK_SIGMAS = 4.0  # how far a cell may stand above its neighbours along a line
_ENTROPY_STRIDE = 23  # one cell in so many is counted
_POOLED_SIGMAS = 10.0


class Maps(NamedTuple):
    """A tile in local sigmas."""

    sigmas: np.ndarray  # for each block
    gains: np.ndarray
    standard: np.ndarray  # on the 12 cm grid
    truth: np.ndarray
    indeterminacy: np.ndarray
    pooled: np.ndarray  # on the 24 cm grid
    smoothed: np.ndarray
    highlight: np.ndarray
    shadow: np.ndarray
    saliency: np.ndarray


@kernel
def pool(truth: np.ndarray, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """To the 24 cm grid, in sigmas: the mean T of each square, and its mean contrast within limits."""
    highlight, pooled, limit = halve(truth), halve(standard), float32(_POOLED_SIGMAS)
    lights, means = highlight.reshape(-1), pooled.reshape(-1)
    for index in range(len(means)):
        lights[index] = max((lights[index] - float32(0.5)) * float32(2 * TRUTH_SIGMAS), float32(0))
        means[index] = clamp(means[index], -limit, limit)
    return highlight, pooled


@kernel
def saliency_of(highlight: np.ndarray, shadow: np.ndarray) -> np.ndarray:
    """(1 + highlight)(1 + shadow): the two together count most, but either alone can suffice."""
    out = np.empty_like(highlight)
    lights, darks, cells = highlight.reshape(-1), shadow.reshape(-1), out.reshape(-1)
    for index in range(len(cells)):
        cells[index] = (float32(1) + lights[index]) * (float32(1) + darks[index])
    return out


@kernel
def stage_arrays(
    contrast: np.ndarray, bottom: np.ndarray, is_neutrosophic: bool, shadow_boxes: int
) -> tuple[np.ndarray, ...]:
    """`Maps`' fields in one call, since handing each step's array to Python costs as much as the step."""
    contrast = softened(contrast)
    local_mean = box_mean(contrast, 1, 1)
    sigmas = roughness(contrast, local_mean)
    gains = gains_of(sigmas)
    standard = standardise(contrast, gains)
    if is_neutrosophic:
        held = without_specks(standard, _SLACK_SIGMAS)
        support = line_support(held)
        indeterminacy = indeterminacy_of(standard, support, 0.0, _INDETERMINACY_SIGMAS)
        beta = adaptive_beta(indeterminacy, _ENTROPY_STRIDE)
        truth = line_truth(held, support, indeterminacy, beta, -TRUTH_SIGMAS, TRUTH_SIGMAS)
    else:
        truth, indeterminacy = truth_of(standard, -TRUTH_SIGMAS, TRUTH_SIGMAS), np.zeros_like(standard)
    highlight, pooled = pool(truth, standard)
    shadow, smoothed = shadow_behind(pooled, bottom, shadow_boxes), box_mean(pooled, 1, 1)
    saliency = saliency_of(highlight, shadow)
    return sigmas, gains, standard, truth, indeterminacy, pooled, smoothed, highlight, shadow, saliency


def maps_of(tile: Tile, is_neutrosophic: bool = True, shadow_boxes: int = SHADOW_BOXES) -> Maps:
    """With the neutrosophic stage, and this many sizes of shadow."""
    return Maps(*stage_arrays(tile.contrast, tile.bottom, is_neutrosophic, shadow_boxes))
