"""Casts each ping's fan over a height profile and bins the echoes by slant range."""

import numpy as np

# Seabed scatter falls more slowly towards grazing than Lambert's law says.
DIFFUSE_SHARE = 0.08


def bin_by_range(slant_m: np.ndarray, weights: np.ndarray, sample_m: float, samples: int) -> np.ndarray:
    """Sum each row's weights into range samples, sharing each between its two nearest."""
    pings = len(slant_m)
    position = np.clip(slant_m / sample_m + 0.5, 0, samples + 1)
    nearer = position.astype(np.int64)
    farther_weights = (weights * (position - nearer)).ravel()
    stride = samples + 3
    index = (nearer + stride * np.arange(pings)[:, None]).ravel()
    sums = np.bincount(index, weights.ravel() - farther_weights, pings * stride)
    sums += np.bincount(index + 1, farther_weights, pings * stride)
    return sums.reshape(pings, stride)[:, 1 : samples + 1]


def cast(ground_m: np.ndarray, drop_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slant range and echo energy of each facet of the profiles, `drop_m` below the transducer.

    A facet returns the share of the fan that it intercepts, which is none where nearer relief
    hides it, times the cosine of its angle of incidence.
    """
    slant_m = np.hypot(ground_m, drop_m)
    horizon = np.maximum.accumulate(np.arctan2(ground_m, drop_m), axis=1)
    lit_m = np.diff(horizon, axis=1, prepend=horizon[:, :1]) * slant_m
    step_m = ground_m[1] - ground_m[0]
    facet_m = np.hypot(step_m, np.diff(drop_m, axis=1, prepend=drop_m[:, :1]))
    incidence = np.minimum(lit_m / facet_m, 1)
    return slant_m, lit_m * (incidence + DIFFUSE_SHARE)
