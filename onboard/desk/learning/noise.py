"""Smooth random fields, cut from a few that are made once: making them is most of a scene's cost."""

import math
from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image

_SIDE = 1280
_STEPS_AN_OCTAVE = 3
_LARGEST_GRAIN = 128.0


def log_uniform(random: Generator, low: float, high: float) -> float:
    """As likely in each octave between the two."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


@cache
def _field(step: int) -> np.ndarray:
    white = np.random.default_rng(step).standard_normal((_SIDE, _SIDE))
    radius = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE)) * 2 ** (step / _STEPS_AN_OCTAVE)
    field = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-3 * radius**2)) if step else white
    return ((field - field.mean()) / field.std()).astype(np.float32)


def noise(shape: tuple[int, ...], grain: float, random: Generator, stretch: float = 1.0) -> np.ndarray:
    """Unit noise that varies over `grain` pixels, and over `stretch` times that down the rows."""
    rows, columns = shape
    field = _field(round(_STEPS_AN_OCTAVE * math.log2(min(max(grain, 1.0), _LARGEST_GRAIN))))
    taken = max(round(rows / stretch), 1)
    top, left = (random.integers(max(_SIDE - size, 1)) for size in (taken, columns))
    part = field[top : top + taken, left : left + columns]
    if part.shape != (taken, columns):
        part = np.pad(part, ((0, taken - len(part)), (0, columns - part.shape[1])), "wrap")
    if taken != rows:
        part = np.asarray(Image.fromarray(part).resize((columns, rows), Image.Resampling.BILINEAR))
    return part[:: random.choice((-1, 1))] * np.float32(random.choice((-1, 1)))
