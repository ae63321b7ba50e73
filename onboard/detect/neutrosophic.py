"""Stage 1: the neutrosophic transform and its adaptive beta enhancement (paper A, eq. 1-5)."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import copy
from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import clamp

_ALPHA_MIN, _ALPHA_MAX = 0.01, 0.1  # beta runs from 1 - the least to 1 - the most
_GREY_LEVELS = 256  # of the histogram that gives the entropy


@helper
def _scaled(value: float32, low: float, high: float) -> float32:
    return clamp((value - float32(low)) * float32(1 / max(high - low, 1e-20)), float32(0), float32(1))


@kernel
def truth_of(local_mean: np.ndarray, low: float, high: float) -> np.ndarray:
    """Eq. 1: T is the local mean, scaled from `low` to `high`. F is 1 - T."""
    truth = np.empty_like(local_mean)
    means, out = local_mean.reshape(-1), truth.reshape(-1)
    for index in range(len(out)):
        out[index] = _scaled(means[index], low, high)
    return truth


@kernel
def indeterminacy_of(grey: np.ndarray, local_mean: np.ndarray, low: float, high: float) -> np.ndarray:
    """Eq. 1 and 4: I is each cell's distance from its local mean, scaled from `low` to `high`."""
    indeterminacy = np.empty_like(grey)
    cells, means, out = grey.reshape(-1), local_mean.reshape(-1), indeterminacy.reshape(-1)
    for index in range(len(out)):
        out[index] = _scaled(abs(cells[index] - means[index]), low, high)
    return indeterminacy


@kernel
def adaptive_beta(indeterminacy: np.ndarray, stride: int) -> float:
    """Eq. 5: beta falls as the entropy of I rises. The histogram takes every `stride`-th cell."""
    flat = indeterminacy.reshape(-1)
    counts = np.zeros(_GREY_LEVELS, np.int32)
    for index in range(0, len(flat), stride):
        counts[np.uint8(flat[index] * float32(_GREY_LEVELS - 1))] += 1
    taken, entropy = -(-len(flat) // stride), 0.0
    for count in counts:
        if count:
            entropy -= count / taken * math.log2(count / taken)
    return 1 - _ALPHA_MIN - (_ALPHA_MAX - _ALPHA_MIN) * entropy / math.log2(max(len(flat), 2))


@kernel
def enhance(truth: np.ndarray, indeterminacy: np.ndarray, beta: float) -> None:
    """Eq. 2 and 3, in place: where I >= beta, push T away from one half."""
    cells, doubts = truth.reshape(-1), indeterminacy.reshape(-1)
    one, two = float32(1), float32(2)
    for index in range(len(cells)):
        value = cells[index]
        pushed = two * value * value if value <= float32(0.5) else one - two * (one - value) * (one - value)
        cells[index] = pushed if doubts[index] >= float32(beta) else value


@kernel
def without_specks(grey: np.ndarray, slack: float) -> np.ndarray:
    """Each cell, held to `slack` above the most that two opposite neighbours both reach.

    A thin highlight has such neighbours. A speck has none, and would lend support to all the cells round it.
    """
    width, cells, held = grey.shape[1], grey.reshape(-1), np.empty_like(grey)
    flat, last = held.reshape(-1), max(len(cells) - width - 1, 0)
    copy(cells, flat[: width + 1])
    copy(cells[last:], flat[last:])
    out = flat[width + 1 : last]
    above, beside, below = cells, cells[width:], cells[2 * width :]
    for index in range(len(out)):
        straight = max(min(beside[index], beside[index + 2]), min(above[index + 1], below[index + 1]))
        slanting = max(min(above[index], below[index + 2]), min(above[index + 2], below[index]))
        out[index] = min(beside[index + 1], max(straight, slanting, float32(0)) + float32(slack))
    return held


@kernel
def line_support(grey: np.ndarray) -> np.ndarray:
    """The mean of each cell's brightest pair of opposite neighbours; 0 in the first and last row.

    It takes the place of the local mean in eq. 4. Speckle has no such support, and a thin highlight has.
    """
    width, cells = grey.shape[1], grey.reshape(-1)
    support = np.empty_like(grey)
    flat = support.reshape(-1)
    flat[: width + 1], flat[max(len(cells) - width - 1, 0) :] = 0, 0
    out = flat[width + 1 : len(cells) - width - 1]
    above, beside, below = cells, cells[width:], cells[2 * width :]
    for index in range(len(out)):
        straight = max(beside[index] + beside[index + 2], above[index + 1] + below[index + 1])
        slanting = max(above[index] + below[index + 2], above[index + 2] + below[index])
        out[index] = float32(0.5) * max(straight, slanting)
    return support


@kernel
def line_truth(
    grey: np.ndarray, support: np.ndarray, indeterminacy: np.ndarray, beta: float, low: float, high: float
) -> np.ndarray:
    """Eq. 1 and 2 along lines: T is the mean along the brightest line, less any cell whose I >= beta."""
    truth = np.empty_like(grey)
    cells, pairs, doubts, out = (
        grey.reshape(-1),
        support.reshape(-1),
        indeterminacy.reshape(-1),
        truth.reshape(-1),
    )
    for index in range(len(out)):
        share = float32(1 / 3) * float32(doubts[index] < float32(beta))
        mean = (pairs[index] + share * (cells[index] - pairs[index])) * float32(cells[index] != 0)
        out[index] = _scaled(mean, low, high)
    return truth
