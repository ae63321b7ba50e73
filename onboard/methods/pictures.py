"""Checks a caller's array, and puts it in the form that kernels take."""

import numpy as np
from numpy.typing import ArrayLike

from drivers.records import InputError

SMALLEST_SIDE, MOST_PIXELS = 16, 1 << 24


def as_picture(values: ArrayLike) -> np.ndarray:
    picture = np.array(values, np.float32, order="C")
    if picture.ndim != 2 or min(picture.shape) < SMALLEST_SIDE or picture.size > MOST_PIXELS:
        raise InputError(
            f"a picture is a 2-D grey array, at least {SMALLEST_SIDE} a side and at most "
            f"{MOST_PIXELS} pixels, not {picture.shape}"
        )
    if not np.isfinite(picture).all():
        raise InputError("a picture must not hold NaN or infinity")
    return picture


def unit_scaled(values: ArrayLike) -> np.ndarray:
    """From 0 at the darkest pixel to 1 at the brightest, unless it already lies within that."""
    picture = as_picture(values)
    low, high = picture.min(), picture.max()
    return picture if low >= 0 and high <= 1 else (picture - low) / max(high - low, np.float32(1e-20))
