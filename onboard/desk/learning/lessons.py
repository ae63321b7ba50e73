"""Draws the strips that training learns from: real seabed, with simulated scenes cast into it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from onboard.desk.learning import decoys, grafts, solids, sonars
from onboard.desk.learning.degrade import resized
from onboard.desk.learning.noise import log_uniform
from onboard.desk.learning.scenes import furnish, furnish_with_ripples
from onboard.desk.learning.strips import Kind, Patch, Strip, plain_seabed

TILE_STRIP_M = 11.9  # one tile, and a little more
_LONG_STRIP_M = 80.0
_FEWEST_AMONG_RIPPLES = 5
_LABELLED_SHARE, _SIMULATED_SHARE, _NOISY_SHARE = 0.22, 0.22, 0.1
_GRAFTS_A_STRIP = 1.5
_RIPPLED_SHARE = 0.12  # of the strips with no labelled object


def _rescaled(strip: Strip, row: float, length_m: float, scale: float, random: Generator) -> Strip:
    """The stretch round a row, taken as `scale` times its true size, and flown at another speed."""
    pixel_m, stretch = strip.pixel_m * scale, float(np.exp(random.normal(0, 0.15)))
    rows = round(length_m / pixel_m)
    taken = min(round(rows / stretch), len(strip.pixels))
    top = int(np.clip(row - taken * random.uniform(0.15, 0.8), 0, len(strip.pixels) - taken))
    part = strip.crop(top, taken)
    stretch = min(rows / taken, 1.5)
    rows = round(taken * stretch)
    pixels = resized(part.pixels, rows, part.pixels.shape[1])
    bottom = np.interp(np.arange(rows) / stretch, np.arange(taken), part.bottom).astype(np.float32)
    patches = [patch.moved(0, 0, stretch) for patch in part.patches]
    if random.random() < 0.5:
        pixels, bottom = pixels[::-1].copy(), bottom[::-1].copy()
        patches = [patch._replace(top=rows - patch.bottom, bottom=rows - patch.top) for patch in patches]
    return Strip(pixels, pixel_m, bottom, patches, strip.grain)


def _add_decoys(strip: Strip, random: Generator) -> None:
    altitude_m = float(np.median(strip.bottom)) * strip.pixel_m
    if random.random() < 0.25:
        decoys.add_clutter(strip.pixels, strip.pixel_m, random)
    if altitude_m and random.random() < 0.07:
        decoys.add_fish(strip.pixels, strip.pixel_m, altitude_m, random)
    if altitude_m and random.random() < 0.25:
        decoys.add_roll(strip.pixels, strip.pixel_m, altitude_m, random)
    if strip.bottom.all() and random.random() < 0.2:
        decoys.add_heave(strip.pixels, strip.pixel_m, strip.bottom, random)


class Teacher:
    """Makes strips without end from the sides of some frames."""

    def __init__(self, sides: Sequence[Strip]) -> None:
        self.sides = sides
        self._labelled: list[tuple[Strip, Patch]] = [
            (side, patch)
            for side in sides
            for patch in side.patches
            if patch.kind in (Kind.REAL_OBJECT, Kind.REJECTED)
        ]
        cuts = (grafts.cut(side, patch) for side, patch in self._labelled if patch.kind == Kind.REAL_OBJECT)
        self._grafts = [graft for graft in cuts if graft is not None]

    def seabed(self, length_m: float, scale: float, random: Generator) -> Strip:
        """A stretch as it was seen, taken as `scale` times its true size. Some are simulated."""
        if random.random() < _SIMULATED_SHARE:
            pixel_m = 0.06 * scale
            return plain_seabed(round(length_m / pixel_m), 500, pixel_m, random)
        side = self.sides[int(random.integers(len(self.sides)))]
        return _rescaled(side, random.uniform(0, len(side.pixels)), length_m, scale, random)

    def tile_strip(self, random: Generator, may_ring: bool = True) -> Strip:
        """One tile's length, with small objects. If they `may_ring`, some are of metal."""
        if self._labelled and random.random() < _LABELLED_SHARE:
            side, patch = self._labelled[random.integers(len(self._labelled))]
            strip = _rescaled(
                side, (patch.top + patch.bottom) / 2, TILE_STRIP_M, log_uniform(random, 0.6, 1.35), random
            )
            if random.random() < 0.3:
                strip = sonars.faded(strip, random)
            kinds, count = 0, int(random.integers(4))
        else:
            strip = self.seabed(TILE_STRIP_M, log_uniform(random, 0.65, 1.3), random)
            kinds, count = int(random.choice(3, p=(0.5, 0.38, 0.12))), int(random.integers(9))
            is_rippled = random.random() < _RIPPLED_SHARE
            strip.patches = [
                p._replace(kind=Kind.UNKNOWN) if (kinds or is_rippled) and p.kind == Kind.REAL_OBJECT else p
                for p in strip.patches
            ]
            if is_rippled:
                furnish_with_ripples(strip, count + _FEWEST_AMONG_RIPPLES, random)
                kinds = count = 0
            elif random.random() < 0.2:
                decoys.add_blotches(strip.pixels, strip.pixel_m, random)
        if kinds or count:
            furnish(strip, kinds, count, random, may_ring=may_ring)
        for _ in range(random.poisson(_GRAFTS_A_STRIP) if self._grafts else 0):
            grafts.add_graft(strip, self._grafts[random.integers(len(self._grafts))], random)
        _add_decoys(strip, random)
        if random.random() < 0.03:
            strip = sonars.smeared(strip, random)
        elif random.random() < _NOISY_SHARE:
            strip.pixels = sonars.fading_into_noise(strip.pixels, random)
        return sonars.through_another_sonar(strip, random)

    def long_strip(self, random: Generator) -> Strip:
        """Many tiles' length. Some hold a large object, and some a field of small ones."""
        strip = self.seabed(_LONG_STRIP_M, log_uniform(random, 1.2, 2.2), random)
        strip = replace(
            strip,
            patches=[p._replace(kind=Kind.UNKNOWN) for p in strip.patches if p.kind == Kind.REAL_OBJECT],
        )
        kinds, what = int(random.choice(3, p=(0.35, 0.45, 0.2))), random.random()
        if what < 0.6:
            furnish(strip, kinds, 1, random, solids.LARGE)
        else:
            furnish(strip, kinds, int(random.integers(60)), random)
            strip.patches = [
                patch for patch in strip.patches if (patch.bottom - patch.top) * strip.pixel_m > 4
            ]
            strip.patches = [patch._replace(kind=Kind.UNKNOWN) for patch in strip.patches]
        _add_decoys(strip, random)
        return sonars.through_another_sonar(strip, random)
