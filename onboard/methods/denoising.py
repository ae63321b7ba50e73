"""Paper B on a picture: non-local denoising, and three classes found by QSFLA-NSM."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from drivers.records import InputError
from onboard.compiled.medians import quantile_of_rows
from onboard.compiled.scalars import random_state
from onboard.detect import nonlocal_means as filtering
from onboard.detect.segmentation import PAPER_SCHEDULE, classify, find_centres, running_sums
from onboard.methods.pictures import unit_scaled

_TINY_H, _HUGE_H = 1e-6, 1e6
_MEDIAN_BAND_ROWS = 64


def _median_patch_distance(padded: np.ndarray) -> np.ndarray:
    """A band of rows at a time, since each pixel has 120 distances."""
    border, radius, width = filtering.BORDER, filtering.SEARCH_RADIUS, padded.shape[1]
    shifts = [
        shift
        for down in range(radius + 1)
        for right in range(-radius, radius + 1)
        if (shift := down * width + right) > 0
    ]
    medians = np.zeros_like(padded)
    for top in range(0, len(padded) - 2 * border, _MEDIAN_BAND_ROWS):
        band = padded[top : top + _MEDIAN_BAND_ROWS + 2 * border]
        work, stack = np.empty((3, band.size), np.float32), np.zeros((2 * len(shifts), band.size), np.float32)
        for index, shift in enumerate(shifts):
            filtering.patch_distances(band, shift, work, stack[2 * index])
            stack[2 * index + 1, shift:] = stack[2 * index, :-shift]
        medians[top + border : top + len(band) - border] = quantile_of_rows(stack, 0.5).reshape(band.shape)[
            border:-border
        ]
    return medians


def denoise(picture: ArrayLike, h: Literal["clipped", "mean", "median"] = "clipped") -> np.ndarray:
    """Eq. 1-8. The result is on a scale of 0 to 1, as the limits on h assume."""
    padded = np.pad(unit_scaled(picture), filtering.BORDER, "edge")
    if h == "clipped":
        return filtering.denoise_inside(padded)
    if h not in ("mean", "median"):
        raise InputError(f"h must be clipped, mean or median, not {h!r}")
    distances = filtering.mean_patch_distance(padded) if h == "mean" else _median_patch_distance(padded)
    return filtering.non_local_means(padded, distances, _TINY_H, _HUGE_H)


def segment(picture: ArrayLike, smallest_class: float = 0.002, seed: int = 0) -> np.ndarray:
    """Eq. 9-18: 0 for shadow, 1 for background and 2 for highlight. Denoise the picture first.

    Each class must hold `smallest_class` of the pixels. If no three can, all is background.
    """
    scaled = unit_scaled(picture)
    bounds = np.array([[scaled.min()] * 3, [scaled.max()] * 3], float)
    centres, cost = find_centres(
        running_sums(scaled), smallest_class * scaled.size, bounds, PAPER_SCHEDULE, random_state(seed)
    )
    return classify(scaled, centres) if np.isfinite(cost) else np.ones(scaled.shape, np.uint8)
