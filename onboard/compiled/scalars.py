"""Arithmetic for inner loops. The C library's exp and log would stop them vectorising."""

import numpy as np
from numpy import float32, int32, uint64

from onboard.compiled.jit import helper

LOG2_E = float32(1.44269504)


@helper
def fast_exp2(exponent: float32) -> float32:
    """2 to this power, to 1e-5. The caller holds it within -126 to 126."""
    whole = np.floor(exponent)
    part = exponent - whole
    series = float32(0.05201146) + part * float32(0.01353417)
    series = float32(0.69300383) + part * (float32(0.24144276) + part * series)
    bits = float32(float32(1.0000026) + part * series).view(int32)
    return int32(bits + int32(int32(whole) << int32(23))).view(float32)


@helper
def fast_exp(x: float32) -> float32:
    """exp(x) to 1e-5, for x held within -80 to 80."""
    return fast_exp2(min(max(x, float32(-80)), float32(80)) * LOG2_E)


@helper
def fast_log(x: float32) -> float32:
    """log(x) to 1e-4, for positive x."""
    bits = float32(x).view(int32)
    part = int32((bits & int32(0x7FFFFF)) | int32(0x3F800000)).view(float32) - float32(1)
    series = float32(0.21641044) - part * float32(0.05486285)
    series = float32(0.99542733) + part * (part * series - float32(0.46407258))
    return (
        float32(int32((bits >> int32(23)) - int32(127))) * float32(0.69314718)
        + part * series
        + float32(1.4e-4)
    )


@helper
def clamp(x: float32, low: float32, high: float32) -> float32:
    return min(max(x, low), high)


@helper
def uniform(state: np.ndarray) -> float:
    """The next number in (0, 1) from SplitMix64. `state` is one uint64, so a seed is explicit."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return (np.float64((mixed ^ (mixed >> uint64(31))) >> uint64(12)) + 0.5) / 4503599627370496.0


def random_state(seed: int) -> np.ndarray:
    return np.array([seed], uint64)
