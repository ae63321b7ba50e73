"""Makes a strip look like another sonar's: resolution, speckle, motion and amplitude law."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from onboard.compiled.images import box_mean
from onboard.desk.learning import degrade
from onboard.desk.learning.frames import Box
from onboard.desk.learning.noise import log_uniform, noise
from onboard.desk.learning.strips import Kind, Strip

_GAIN_KEEPS_UP_SHARE = 0.4  # of the sonars whose echo sinks into noise


def faded(strip: Strip, random: Generator) -> Strip:
    """With its real objects fainter."""
    rows, columns = strip.pixels.shape
    boxes = [
        Box(
            (p.near + p.end) / 2 / columns,
            (p.top + p.bottom) / 2 / rows,
            (p.end - p.near) / columns,
            (p.bottom - p.top) / rows,
        )
        for p in strip.patches
        if p.kind == Kind.REAL_OBJECT and p.top >= 0 and p.bottom < rows
    ]
    pixels = degrade.with_faded_objects(
        strip.pixels, boxes, random.uniform(0.45, 0.9), random.uniform(0.3, 1)
    )
    return replace(strip, pixels=pixels.astype(np.float32))


def smeared(strip: Strip, random: Generator) -> Strip:
    """As on the inside of a turn, where many pings see the same seabed. Objects there are not taught."""
    rows, stretch = len(strip.pixels), log_uniform(random, 2.5, 10)
    pixels = degrade.resized(strip.pixels[: max(round(rows / stretch), 2)], rows, strip.pixels.shape[1])
    patches = [patch.moved(0, 0, stretch)._replace(kind=Kind.UNKNOWN) for patch in strip.patches]
    pixels *= np.exp(random.uniform(0.02, 0.25) * noise(pixels.shape, 1, random))
    return replace(strip, pixels=pixels, patches=patches)


def fading_into_noise(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """The echo sinks under the sonar's noise, which its gain may raise with range, or may not."""
    shape, grain = pixels.shape, random.uniform(1, 1.4)
    out = np.arange(shape[1], dtype=np.float32) / shape[1]
    hiss = (noise(shape, grain, random) ** 2 + noise(shape, grain, random) ** 2) / 2
    usual = np.median(pixels[::4, ::4])
    if random.random() < _GAIN_KEEPS_UP_SHARE:
        share = 0.5 + 0.5 * np.tanh((out - random.uniform(0.3, 1.1)) * random.uniform(2, 8))
        kept, floor = 1 - share, (usual * random.uniform(0.2, 1.1)) ** 2 * share
    else:
        kept, floor = np.exp(-random.uniform(0, 7) * out), (usual * log_uniform(random, 0.08, 0.6)) ** 2
        hiss = hiss if random.random() < 0.5 else box_mean(hiss.astype(np.float32), 0, 1)
    return np.sqrt(pixels**2 * kept + floor * hiss).astype(np.float32)


def _usual(pixels: np.ndarray) -> float:
    """The seabed's amplitude, even where most of the strip is black."""
    sampled = pixels[::5, ::5]
    return float(np.median(sampled[sampled >= 0.3 * sampled.mean()])) + 1e-3


def _in_another_law(pixels: np.ndarray, random: Generator) -> np.ndarray:
    law, usual = random.random(), _usual(pixels)
    if law < 0.1:
        knee = usual * log_uniform(random, 0.02, 0.5)
        return np.log1p(pixels / knee) * (200 / math.log1p(4 * usual / knee))
    if law < 0.18:
        counts = degrade.as_counts(pixels * (50 / usual))
        return (np.bincount(counts[::3].ravel(), minlength=256).cumsum() * (255 / counts[::3].size)).astype(
            np.float32
        )[counts]
    pixels = (pixels / usual) ** np.float32(log_uniform(random, 0.6, 1.4))
    return pixels * (random.uniform(110, 200) if law < 0.3 else log_uniform(random, 25, 100))


def through_another_sonar(strip: Strip, random: Generator) -> Strip:
    """In eight bits, and in pixels of 3 to 15 cm."""
    pixels, pixel_m, chance = strip.pixels, strip.pixel_m, random.random
    rows, columns = pixels.shape
    if chance() < 0.4:
        pixels = degrade.with_roll_banding(
            pixels, random.uniform(0.05, 0.35), random.uniform(0.5, 5) / pixel_m, random
        )
    if chance() < 0.1:
        pixels = pixels + random.uniform(0.1, 0.6) * _usual(pixels)
    if chance() < 0.3 and strip.grain < 2:
        coarse_m = max(random.uniform(0.08, 0.15), pixel_m)
        along_m = coarse_m * (1 if chance() < 0.75 else random.uniform(1, 2))
        pixels = degrade.resized(pixels, round(rows * pixel_m / along_m), round(columns * pixel_m / coarse_m))
        pixel_m *= columns / pixels.shape[1]
    if chance() < 0.18:
        pixels = pixels * np.exp(
            random.uniform(0.1, 0.45) * noise(pixels.shape, random.uniform(1, 1.7), random)
        )
    pixels = _in_another_law(pixels, random).astype(np.float32)
    widening = pixels.shape[1] / columns
    if len(pixels) != round(rows * widening):
        pixels = degrade.resized(pixels, round(rows * widening), pixels.shape[1])
    left = int(random.uniform(0.2, 0.6) * columns) if chance() < 0.08 else 0
    patches = [patch.moved(0, -left, widening, widening) for patch in strip.patches]
    counts = degrade.as_counts(pixels[:, round(left * widening) :])
    return Strip(counts, pixel_m, np.zeros(len(counts), np.float32), patches)
