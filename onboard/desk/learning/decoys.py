"""Clutter that is painted into a picture, not ray-cast: from the water, the vehicle, instruments and rock.

Pictures are one side, with nadir at the left. Each kind of `add_clutter` returns a gain for every
pixel, given the along-track and slant-range grids in metres.
"""

import numpy as np
from numpy.random import Generator

from onboard.desk.learning.degrade import smooth_noise
from onboard.desk.learning.noise import log_uniform, noise


def _wander(along_m: np.ndarray, period_m: float, random: Generator) -> np.ndarray:
    return smooth_noise((len(along_m), 1), period_m / (along_m[1, 0] - along_m[0, 0]), 1, random)


def _patchiness(along_m: np.ndarray, slant_m: np.ndarray, size_m: float, random: Generator) -> np.ndarray:
    step = size_m / (along_m[1, 0] - along_m[0, 0])
    return smooth_noise((len(along_m), slant_m.shape[1]), step, step, random)


def _surface_return(along_m: np.ndarray, slant_m: np.ndarray, random: Generator) -> np.ndarray:
    """A thin bright line along track, which waves push about."""
    path_m = slant_m.max() * random.uniform(0.2, 0.9) + along_m * random.normal(0, 0.04)
    path_m = path_m + random.uniform(0.02, 0.35) * _wander(along_m, random.uniform(0.5, 3), random)
    gain = np.ones((len(along_m), slant_m.shape[1]))
    for strand in range(random.integers(1, 4)):
        centre_m = path_m + (strand > 0) * 0.2 * np.abs(_wander(along_m, 1.0, random))
        strength = (
            random.uniform(0.6, 3)
            / (1 + strand)
            * np.exp(random.uniform(0.2, 0.6) * _wander(along_m, 0.7, random))
        )
        gain += strength * np.exp(-(((slant_m - centre_m) / random.uniform(0.05, 0.14)) ** 2))
    return gain


def _interference(along_m: np.ndarray, slant_m: np.ndarray, random: Generator) -> np.ndarray:
    """Another instrument's pulses: dashes in single pings."""
    is_hit = random.random(along_m.shape) < random.uniform(0.02, 0.15)
    start_m = (along_m * random.normal(0, 3) + random.uniform(0, 30)) % slant_m.max()
    return np.asarray(
        1 + random.uniform(1, 4) * (is_hit & (np.abs(slant_m - start_m) < random.uniform(0.15, 1.5)))
    )


def _dropout(along_m: np.ndarray, slant_m: np.ndarray, random: Generator) -> np.ndarray:
    """A stretch of pings at another gain, as at a gap or a seam."""
    is_inside = np.abs(along_m - random.uniform(0, along_m.max())) < random.uniform(0.1, 2.5)
    return np.where(
        is_inside, random.uniform(0.05, 0.7) ** (1 + random.uniform(-0.5, 1) * slant_m / slant_m.max()), 1.0
    )


def _grids_m(side: np.ndarray, pixel_m: float) -> tuple[np.ndarray, np.ndarray]:
    along, slant = np.ogrid[: len(side), : side.shape[1]]
    return (along * pixel_m).astype(np.float32), (slant * pixel_m).astype(np.float32)


def add_roll(side: np.ndarray, pixel_m: float, altitude_m: float, random: Generator) -> None:
    """In place: the beam's edge and side lobes swing over the near seabed as the vehicle rolls."""
    along_m, slant_m = _grids_m(side, pixel_m)
    swing = _wander(along_m, random.uniform(0.6, 3), random)
    roll_rad = log_uniform(random, 0.015, 0.07) * swing * np.abs(swing) ** random.uniform(0, 1)
    angle_rad = np.arccos(np.minimum(altitude_m / (slant_m + 1e-3), 1)) + roll_rad
    edge_rad, lobe_rad = random.uniform(0.5, 1.0), random.uniform(0.08, 0.25)
    inside = 0.5 + 0.5 * np.tanh((angle_rad - edge_rad) / random.uniform(0.03, 0.12))
    lobes = (
        1 - random.uniform(0.1, 0.9) * np.cos(np.pi * (angle_rad - edge_rad + lobe_rad / 2) / lobe_rad) ** 2
    )
    # Range gain has levelled the main lobe, whose slope turns roll into bands that fade with range.
    slope = random.uniform(-4, 6) * np.exp(-np.maximum(angle_rad - edge_rad, 0) / random.uniform(0.1, 0.6))
    beam = inside * np.exp(slope * roll_rad) + (1 - inside) * random.uniform(0.3, 0.9) * lobes
    side *= beam.astype(np.float32)


def add_heave(side: np.ndarray, pixel_m: float, bottom: np.ndarray, random: Generator) -> None:
    """In place: the first return and its bands waver, as over swell or a lumpy seabed."""
    along_m, _ = _grids_m(side, pixel_m)
    swing = _wander(along_m, random.uniform(0.6, 2.5), random)
    rise = log_uniform(random, 0.03, 0.16) / pixel_m * swing * np.abs(swing) ** random.uniform(0, 0.7)
    _lift(side, bottom, rise)


def add_outcrops(side: np.ndarray, pixel_m: float, bottom: np.ndarray, random: Generator) -> None:
    """In place, `bottom` too: rock or coral, brighter than the sand round it, and high under the track."""
    size = log_uniform(random, 1.5, 7) / pixel_m
    field = noise(side.shape, size, random, log_uniform(random, 0.5, 1.5))
    field += 0.5 * noise(side.shape, size / 3, random) + 0.25 * noise(side.shape, size / 8, random)
    level = random.uniform(0.4, 1.1) * np.tanh(random.uniform(0.5, 2.5) * (field - random.uniform(0, 0.8)))
    level += (
        random.uniform(0, 0.5) * noise(side.shape, random.uniform(0.3, 0.9) / pixel_m, random) * (level > 0)
    )
    side *= np.exp(level * (np.arange(side.shape[1]) > bottom[:, None]))
    under = field[np.arange(len(side)), np.minimum(bottom.astype(int), side.shape[1] - 1)]
    rise = np.minimum(log_uniform(random, 0.15, 1.0) / pixel_m * np.maximum(under, 0), 0.4 * bottom)
    _lift(side, bottom, rise[:, None])
    bottom -= rise * (1 - rise / bottom)


def _lift(side: np.ndarray, bottom: np.ndarray, rise: np.ndarray) -> None:
    """In place: bring each row's first return nearer by about so many pixels, and its far seabed by less."""
    columns = np.arange(side.shape[1], dtype=np.float32)
    share = np.minimum(columns / bottom[:, None], (bottom[:, None] / (columns + 1)) ** 3)
    sources = np.clip(np.rint(columns + rise * share).astype(int), 0, side.shape[1] - 1)
    side[:] = np.take_along_axis(side, sources, axis=1)


def add_blotches(side: np.ndarray, pixel_m: float, random: Generator) -> None:
    """In place: lone patches of mud or of shell, with soft edges and no relief."""
    size = log_uniform(random, 0.7, 2.5) / pixel_m
    field = noise(side.shape, size, random, log_uniform(random, 0.6, 1.3))
    field += random.uniform(0.1, 0.35) * noise(side.shape, size / 3.5, random)
    inside = np.clip((field - random.uniform(1.5, 2.6)) * log_uniform(random, 0.8, 3), 0, 1)
    side *= np.exp(inside * (random.uniform(-2, -0.6) if random.random() < 0.8 else random.uniform(0.3, 0.8)))


def add_fish(side: np.ndarray, pixel_m: float, altitude_m: float, random: Generator) -> None:
    """In place: echoes in the water, or just over the seabed, that cast no shadow."""
    along_m, slant_m = _grids_m(side, pixel_m)
    seabed = float(np.median(side[:, side.shape[1] // 3 :]))
    for _ in range(random.integers(1, 4)):
        size_m = log_uniform(random, 0.16, 1.3)
        down = (along_m - random.uniform(0, along_m.max())) / size_m
        out = (slant_m - random.uniform(0.4, 0.95) * altitude_m) / size_m * random.uniform(
            0.7, 2
        ) + random.normal(0, 0.4) * down
        texture = np.exp(random.uniform(0, 0.7) * _patchiness(along_m, slant_m, 0.15, random))
        side += (
            random.uniform(1, 3)
            * seabed
            * np.exp(-((down**2 + out**2) ** 2))
            * texture
            * (slant_m < altitude_m + size_m)
        )


def add_clutter(side: np.ndarray, pixel_m: float, random: Generator) -> None:
    """In place: a surface return, interference or a dropout."""
    along_m, slant_m = _grids_m(side, pixel_m)
    kinds = (*[_surface_return] * 3, _interference, _dropout)
    side *= kinds[random.integers(len(kinds))](along_m, slant_m, random).astype(np.float32)
