"""Stage 1: the neutrosophic transform and its adaptive beta enhancement (paper A, eq. 1-5)."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp

_ALPHA_MIN, _ALPHA_MAX = 0.01, 0.1
_GREY_LEVELS = 256


@kernel
def truth_of(local_mean: np.ndarray, low: float, high: float) -> np.ndarray:
    """Eq. 1: T is the local mean, scaled from `low` to `high`. F is 1 - T."""
    truth = np.empty_like(local_mean)
    means, out = local_mean.reshape(-1), truth.reshape(-1)
    origin, gain = float32(low), float32(1 / max(high - low, 1e-20))
    for index in range(len(out)):
        out[index] = clamp((means[index] - origin) * gain, float32(0), float32(1))
    return truth


@kernel
def indeterminacy_of(grey: np.ndarray, local_mean: np.ndarray, low: float, high: float) -> np.ndarray:
    """Eq. 1 and 4: I is each cell's distance from its local mean, scaled from `low` to `high`."""
    indeterminacy = np.empty_like(grey)
    cells, means, out = grey.reshape(-1), local_mean.reshape(-1), indeterminacy.reshape(-1)
    origin, gain = float32(low), float32(1 / max(high - low, 1e-20))
    for index in range(len(out)):
        out[index] = clamp((abs(cells[index] - means[index]) - origin) * gain, float32(0), float32(1))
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
