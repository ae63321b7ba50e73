"""Kinds of seabed relief, as heights in metres on a grid of rows along track and columns of ground range."""

import math

import numpy as np
from numpy import float32
from numpy.random import Generator

from onboard.desk.learning.noise import log_uniform, noise

Shape = tuple[int, int]


def _across_m(shape: Shape, pixel_m: float, angle: float) -> np.ndarray:
    """Distance from a line through the middle."""
    along, out = (np.arange(size, dtype=float32) - size / 2 for size in shape)
    return along[:, None] * float32(pixel_m * math.sin(angle)) + out * float32(pixel_m * math.cos(angle))


def _patches(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray | float:
    """From 0 to 1: where a kind of seabed lies. Often that is everywhere."""
    if random.random() < 0.45:
        return 1.0
    field = noise(shape, log_uniform(random, 2, 9) / pixel_m, random)
    return np.clip((field + random.uniform(-0.7, 1)) * log_uniform(random, 0.7, 6), 0, 1)


def ripples(shape: Shape, pixel_m: float, random: Generator, gentlest: float = 0.012) -> np.ndarray:
    """Sand ripples, whose crests wander, fork and fade. `gentlest` is the least height for a wavelength."""
    wavelength_m = log_uniform(random, 0.25, 2.2)
    phase = _across_m(shape, pixel_m, random.uniform(0, math.pi)) * (2 * math.pi / wavelength_m)
    grain, disorder = random.uniform(1.5, 5) * wavelength_m / pixel_m, log_uniform(random, 0.2, 2.5)
    first, second = 1 + disorder * noise(shape, grain, random), disorder * noise(shape, grain, random)
    phase += random.uniform(0, 2.5) * noise(shape, 3 * grain, random)
    wave = (first * np.sin(phase) + second * np.cos(phase)) / np.sqrt(first**2 + second**2 + 0.3)
    if random.random() < 0.5:
        wave += 0.35 * wave**2
    return wave * (wavelength_m * log_uniform(random, gentlest, 0.08)) * _patches(shape, pixel_m, random)


def hummocks(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """Relief at two scales, with no grain of its own."""
    size_m, slope = log_uniform(random, 0.25, 2.5), log_uniform(random, 0.015, 0.14)
    field = noise(shape, size_m / pixel_m, random, log_uniform(random, 0.7, 1.6))
    field += random.uniform(0.1, 0.4) * noise(shape, size_m / pixel_m / 3, random)
    return field * (slope * size_m / 1.7) * _patches(shape, pixel_m, random)


def stones(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """Gravel, or a field of boulders."""
    size_m = log_uniform(random, 0.12, 0.9)
    field = noise(shape, size_m / pixel_m, random) + 0.3 * noise(shape, size_m / pixel_m / 2.5, random)
    sparsest = 2.3 if size_m < 0.3 else 1.2
    rise = np.sqrt(np.maximum(field - random.uniform(0.3, sparsest), 0))
    return rise * (size_m * log_uniform(random, 0.08, 0.45)) * _patches(shape, pixel_m, random)


def reef(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """Outcrops with ragged edges and rough tops."""
    size = log_uniform(random, 1.8, 8) / pixel_m
    rough = noise(shape, random.uniform(0.3, 0.9) / pixel_m, random)
    field = noise(shape, size, random) + 0.4 * noise(shape, size / 3, random) + 0.2 * rough
    inside = np.clip((field - random.uniform(-0.4, 0.9)) * log_uniform(random, 0.7, 5), 0, 1)
    grit = noise(shape, 0.18 / pixel_m, random)
    return inside * (log_uniform(random, 0.05, 0.6) + log_uniform(random, 0.02, 0.12) * (rough + 0.3 * grit))


def scars(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """Trawl and anchor furrows, or a cable, right across the scene."""
    heights_m, angle = np.zeros(shape, float32), random.normal(math.pi / 2, 0.9)
    for _ in range(random.integers(1, 4)):
        angle += random.normal(0, 0.3)
        across_m = _across_m(shape, pixel_m, angle)
        across_m += random.uniform(-0.7, 0.7) * float(np.abs(across_m).max())
        across_m += log_uniform(random, 0.01, 0.4) * noise(shape, 7 / pixel_m, random)
        width_m = log_uniform(random, 0.06, 0.5)
        is_near = np.abs(across_m) < 5 * width_m
        lumps, clods = (
            noise(shape, log_uniform(random, *sizes_m) / pixel_m, random)[is_near]
            for sizes_m in ((0.4, 2.5), (0.15, 0.5))
        )
        spread = across_m[is_near] / width_m + random.uniform(0, 0.3) * clods
        # The spoil lies beside the furrow, or is thrown up in a ridge of clods.
        berm = np.exp(-((spread - random.choice((-1.8, 1.8))) ** 2)) * np.maximum(
            1 + random.uniform(0, 0.8) * clods, 0
        )
        profile = random.uniform(0, 1.2) * berm - random.uniform(0.1, 1) * np.exp(-(spread**2))
        depth_m = math.sqrt(width_m) * log_uniform(random, 0.05, 0.4)
        heights_m[is_near] += depth_m * profile * np.exp(random.uniform(0.1, 0.7) * lumps)
    return heights_m


def hollows(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """Pockmarks and feeding pits, which are dark before they are bright."""
    size_m = log_uniform(random, 0.5, 2.5)
    field = noise(shape, size_m / pixel_m, random) + 0.2 * noise(shape, size_m / pixel_m / 3, random)
    return np.maximum(field - random.uniform(1.0, 2.2), 0) * (-size_m * log_uniform(random, 0.04, 0.25))


_KINDS = (ripples, hummocks, stones, reef, scars, hollows)
_CHANCES = np.array([0.28, 0.17, 0.13, 0.1, 0.28, 0.04])


def relief(shape: Shape, pixel_m: float, kinds: int, random: Generator) -> np.ndarray:
    """That many kinds of relief, one on another."""
    heights_m = np.zeros(shape, float32)
    for index in random.choice(len(_KINDS), kinds, replace=False, p=_CHANCES):
        heights_m += _KINDS[index](shape, pixel_m, random)
    return heights_m


def coarse_ground(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """A gain for each pixel: shell, maerl or gravel, which glints far more than speckle does."""
    grain = random.uniform(0.08, 0.2) / pixel_m
    field = noise(shape, grain, random, random.uniform(0.9, 1.5))
    field += random.uniform(0.3, 0.9) * noise(shape, grain * random.uniform(2, 4), random)
    field += random.uniform(0.1, 0.5) * noise(shape, log_uniform(random, 0.7, 2.5) / pixel_m, random)
    gain = np.exp(field * (random.uniform(0.35, 0.85) / field.std()))
    gain = np.hypot(np.minimum(gain, random.uniform(3, 7)), random.uniform(0.1, 0.5))
    return np.asarray(gain / gain.mean())


def sediment(shape: Shape, pixel_m: float, random: Generator) -> np.ndarray:
    """A gain for each pixel: patches of mud, weed or shell, and the sparkle of shell fragments."""
    level = np.zeros(shape, float32)
    if random.random() < 0.45:
        size = log_uniform(random, 0.6, 7) / pixel_m
        field = noise(shape, size, random) + random.uniform(0.2, 0.6) * noise(shape, size / 4, random)
        edge = np.clip((field - random.uniform(-0.3, 1.2)) * log_uniform(random, 0.5, 6), 0, 1)
        level += edge * (
            random.uniform(-1.1, 0.5) + random.uniform(0, 0.35) * noise(shape, 0.12 / pixel_m, random)
        )
    if random.random() < 0.65:
        grain = random.uniform(0.07, 0.22) / pixel_m
        field = noise(shape, grain, random, random.uniform(0.8, 1.6))
        field += random.uniform(0, 0.5) * noise(shape, log_uniform(random, 0.4, 2) / pixel_m, random)
        sparkle = random.uniform(0.3, 1.3) * np.maximum(field - random.uniform(-0.3, 1.8), 0)
        level += (np.minimum(sparkle, 1.8) - sparkle.mean() + random.uniform(0, 0.3) * field) * _patches(
            shape, pixel_m, random
        )
    return np.exp(level)
