"""Cuts labelled objects out of their seabed, and sets them into other seabed.

A survey shows each object on one kind of ground only, and a network would learn the ground with it.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.random import Generator
from PIL import Image

from onboard.compiled.images import box_mean
from onboard.desk.learning.noise import log_uniform
from onboard.desk.learning.strips import Kind, Patch, Strip

_MARGIN_PIXELS, _SEABED_ROWS = 4, 24
_LIT_SIGMAS, _DARK_SIGMAS = 2.5, 2.2
_FEWEST_PIXELS = 6  # of highlight, and of shadow
_CLEARANCE_M, _LONGEST_M = 1.0, 5.0
_LEVEL_PIXELS = 8


class Graft(NamedTuple):
    """Amplitudes are over the seabed's. Each picture has the same shape."""

    amplitudes: np.ndarray
    seabed: np.ndarray  # from beside the object
    parts: np.ndarray  # 1 on its highlight, and -1 in its shadow
    pixel_m: float


def cut(side: Strip, patch: Patch) -> Graft | None:
    """None unless it shows a highlight and a shadow, and lies clear of the first return and the edges."""
    top, left = int(patch.top) - _MARGIN_PIXELS, int(patch.near) - _MARGIN_PIXELS
    bottom, right = int(patch.bottom) + _MARGIN_PIXELS, int(patch.end) + _MARGIN_PIXELS
    rows, reach = bottom - top, max(bottom - top, _SEABED_ROWS)
    if top < reach or bottom + reach > len(side.pixels) or right > side.pixels.shape[1]:
        return None
    if left <= side.bottom[top] or rows * side.pixel_m > _LONGEST_M:
        return None
    window = side.pixels[top - reach : bottom + reach, left:right].astype(float32) + 1
    is_beside = np.abs(np.arange(len(window)) - (len(window) - 1) / 2) > rows / 2
    window /= box_mean(window[is_beside].mean(axis=0, keepdims=True), 0, _LEVEL_PIXELS)
    parts = np.zeros((rows, right - left), float32)
    inner = np.s_[_MARGIN_PIXELS - 1 : 1 - _MARGIN_PIXELS]
    for sign, levels, sigmas in (
        (-1, box_mean(np.log(window), 1, 2), _DARK_SIGMAS),
        (1, box_mean(window, 1, 1), _LIT_SIGMAS),
    ):
        excess = sign * (levels - levels[is_beside].mean()) / (levels[is_beside].std() + 1e-6)
        is_part = excess[~is_beside][inner, inner] > sigmas
        if is_part.sum() < _FEWEST_PIXELS:
            return None
        parts[inner, inner][is_part] = sign
    return Graft(window[~is_beside], window[:rows].copy(), parts, side.pixel_m)


def _warped(graft: Graft, pixel_m: float, random: Generator) -> Graft:
    """At another size and angle. Rows slide along range, so that its shadow still lies behind it."""
    size = graft.pixel_m / pixel_m * log_uniform(random, 0.7, 1.25)
    down, out = (size * log_uniform(random, 0.8, 1.25) for _ in range(2))
    rows, slide = round(len(graft.parts) * down), random.uniform(-1, 1)
    columns = round(graft.parts.shape[1] * out + abs(slide) * rows)
    affine = (1 / out, -slide / out, min(slide, 0) * rows / out, 0, 1 / down, 0)
    turn = random.choice((-1, 1))
    amplitudes, seabed, parts = (
        np.array(
            Image.fromarray(picture).transform(
                (columns, rows), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR, fillcolor=fill
            )
        )[::turn]
        for picture, fill in ((graft.amplitudes, 1), (graft.seabed, 1), (graft.parts, 0))
    )
    return Graft(amplitudes, seabed, parts, pixel_m)


def _set_in(pixels: np.ndarray, amplitudes: np.ndarray, parts: np.ndarray, random: Generator) -> None:
    shares = np.minimum(2 * box_mean(np.abs(parts), 1, 2), 1)
    level = box_mean(pixels.mean(axis=0, keepdims=True), 0, _LEVEL_PIXELS)
    pixels += shares * (level * amplitudes ** float32(log_uniform(random, 0.5, 1.2)) - pixels)


def add_graft(strip: Strip, graft: Graft, random: Generator) -> None:
    """In place, where there is room. Its seabed goes in elsewhere, so that a seam is no sign of an object."""
    graft = _warped(graft, strip.pixel_m, random)
    (rows, columns), gap = graft.parts.shape, _CLEARANCE_M / strip.pixel_m
    first, last = int(strip.bottom.max()), strip.pixels.shape[1] - columns
    if first >= last or rows >= len(strip.pixels):
        return
    for amplitudes in (graft.seabed, graft.amplitudes):
        top = int(random.integers(len(strip.pixels) - rows))
        left = first + int((last - first) * random.random() ** 1.3)
        lit, dark = (np.argwhere(sign * graft.parts > 0.5) + np.add((top, left), 0.5) for sign in (1, -1))
        if not len(lit) or not len(dark):
            return
        both = np.vstack((lit, dark))
        (above, near), (below, end) = both.min(axis=0), both.max(axis=0)
        patch = Patch(Kind.CAST_OBJECT, above, below, near, float(lit[:, 1].max()), end, lit, dark)
        if not any(patch.is_within(gap, other) for other in strip.patches):
            _set_in(strip.pixels[top : top + rows, left : left + columns], amplitudes, graft.parts, random)
            if amplitudes is graft.amplitudes:
                strip.patches.append(patch)
