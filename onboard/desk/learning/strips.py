"""A strip: part of one side with nadir at the left, and what is known to lie in it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from drivers.records import SIDES
from onboard.compiled.images import box_mean
from onboard.desk.learning.degrade import resized
from onboard.desk.learning.frames import Frame, pixels_of
from onboard.desk.learning.noise import log_uniform, noise
from onboard.detect.maps import maps_of
from onboard.detect.morphology import peaks
from onboard.swath.still import picture_tiles

FINEST_PIXEL_M = 0.06
_SHORTEST_BODY_M = 1.2
# In a partly labelled survey, only what is less salient than this is surely seabed.
_SURELY_SEABED = 32.0


class Kind(IntEnum):
    """What a patch, or an example, is."""

    CLUTTER = 0
    REAL_OBJECT = 1
    CAST_OBJECT = 2
    CAST_STONE = 3
    UNKNOWN = 4
    REJECTED = 5  # by a reviewer


class Patch(NamedTuple):
    """In pixels. An object's body lies from `near` to `far`, and its shadow ends at `end`."""

    kind: Kind
    top: float
    bottom: float
    near: float
    far: float
    end: float
    # For a cast object, the row and column of some pixels of its highlight and of its shadow.
    lit: np.ndarray | None = None
    dark: np.ndarray | None = None

    def moved(self, down: float, out: float, stretch: float = 1.0, widening: float = 1.0) -> Patch:
        """Shifted, and then scaled."""
        top, bottom = ((edge + down) * stretch for edge in (self.top, self.bottom))
        near, far, end = ((edge + out) * widening for edge in (self.near, self.far, self.end))
        lit, dark = (
            None if at is None else np.add(at, (down, out)) * (stretch, widening)
            for at in (self.lit, self.dark)
        )
        return Patch(self.kind, top, bottom, near, far, end, lit, dark)

    def is_within(self, gap: float, other: Patch) -> bool:
        """Whether it, or its shadow, comes this near the other or its shadow."""
        is_abreast = self.top - gap < other.bottom and other.top - gap < self.bottom
        return is_abreast and self.near - gap < other.end and other.near - gap < self.end


@dataclass
class Strip:
    """Amplitudes in square pixels."""

    pixels: np.ndarray
    pixel_m: float
    bottom: np.ndarray  # the first return's column in each row; 0 where it is not known
    patches: list[Patch] = field(default_factory=list)
    grain: float = 1.0  # the sonar's resolution, in pixels

    def crop(self, top: int, rows: int) -> Strip:
        """A copy of these rows, in float32."""
        part = slice(top, top + rows)
        patches = [
            patch.moved(-top, 0) for patch in self.patches if patch.bottom > top and patch.top < top + rows
        ]
        return replace(
            self, pixels=self.pixels[part].astype(np.float32), bottom=self.bottom[part], patches=patches
        )


def _survey(strip: Strip, is_fully_labelled: bool) -> None:
    """In place: find the first return and, where labels are incomplete, whatever may be an object."""
    bottoms: list[float] = []
    rows: list[float] = []
    origin_m = None
    for tile in picture_tiles(strip.pixels, strip.pixel_m * strip.pixels.shape[1]):
        origin_m = tile.start_m if origin_m is None else origin_m
        scale, first = tile.cell_m / strip.pixel_m, (tile.start_m - origin_m) / strip.pixel_m
        bottoms += (tile.bottom[tile.core_start : tile.core_stop] * scale).tolist()
        rows += (first + scale * np.arange(tile.core_start, tile.core_stop)).tolist()
        if not is_fully_labelled:
            saliency = maps_of(tile).saliency
            for row, column in peaks(
                saliency, tile.core_start // 2, tile.core_stop // 2, _SURELY_SEABED, 200
            ):
                patch = Patch(Kind.UNKNOWN, row - 1, row + 2, column - 1, column + 2, column + 5)
                strip.patches.append(patch.moved(first / scale / 2, 0, 2 * scale, 2 * scale))
    if rows:
        strip.bottom = np.interp(np.arange(len(strip.pixels)), rows, bottoms).astype(np.float32)


def sides_of(frame: Frame) -> list[Strip]:
    """Each side of a frame, in pixels of about 6 cm and eight bits."""
    pixels = pixels_of(frame).astype(np.float32)
    if pixels.max() > 255:
        pixels *= 255 / np.quantile(pixels, 0.999)
    native = pixels.shape[1] if frame.side else pixels.shape[1] // 2
    width = min(round(frame.range_m / FINEST_PIXEL_M), 3 * native)
    width = native if 0.8 < width / native < 1.25 else width
    rows, pixel_m = round(len(pixels) * width / native), frame.range_m / width
    columns = width if frame.side else 2 * width
    groups = {Kind.REAL_OBJECT: frame.boxes, Kind.REJECTED: frame.rejected, Kind.UNKNOWN: frame.undecided}
    strips = []
    for side in [frame.side] if frame.side else SIDES:
        own = np.ascontiguousarray(pixels[:, native - 1 :: -1] if side == "port" else pixels[:, -native:])
        own = np.clip(resized(own, rows, width) + 0.5, 0, 255).astype(np.uint8)
        strip = Strip(own, pixel_m, np.zeros(rows, np.float32), grain=max(width / native, 1.0))
        for kind, boxes in groups.items():
            for box in boxes:
                centre = width - box.x * columns if side == "port" else box.x * columns - (columns - width)
                top, bottom = (box.y - box.height / 2) * rows, (box.y + box.height / 2) * rows
                near, end = centre - box.width * columns / 2, centre + box.width * columns / 2
                body = max(bottom - top, _SHORTEST_BODY_M / pixel_m, 0.7 * (end - near))
                if centre > 0:
                    strip.patches.append(Patch(kind, top, bottom, near, min(near + body, end), end))
        _survey(strip, frame.is_fully_labelled)
        strips.append(strip)
    return strips


def plain_seabed(rows: int, columns: int, pixel_m: float, random: Generator) -> Strip:
    """Featureless seabed as another sonar would show it: its own altitude, beam, range gain and speckle."""
    shape, slant = (rows, columns), np.arange(columns, dtype=np.float32) + 0.5
    altitude = min(max(log_uniform(random, 0.06, 0.36) * columns, 1.5 / pixel_m), columns / 2)
    heave = (
        log_uniform(random, 0.01, 0.25)
        / pixel_m
        * noise((rows, 1), log_uniform(random, 1, 8) / pixel_m, random)
    )
    bottom = altitude + heave + random.normal(0, 0.03) * np.arange(rows, dtype=np.float32)[:, None]
    bottom = np.maximum(bottom, 1 / pixel_m).astype(np.float32)
    beyond_m = (slant - bottom) * pixel_m
    band = np.exp(-np.maximum(beyond_m, 0) / log_uniform(random, 0.3, 3))
    lobes = 1 + random.uniform(0, 0.5) * band * np.cos(np.sqrt(np.abs(beyond_m)) * random.uniform(6, 20))
    seabed = (
        (1 + random.uniform(-0.5, 2.2) * band) * lobes * np.exp(random.uniform(-1.5, 0.2) * slant / columns)
    )
    water = log_uniform(random, 0.02, 0.35)
    level = water + seabed * np.clip(beyond_m / log_uniform(random, 0.05, 0.5) + 0.5, 0, 1)
    level[:, : round(random.uniform(0, 0.3) / pixel_m)] = 4
    grain = random.uniform(1, 2.2)
    power = noise(shape, grain, random) ** 2 + noise(shape, grain, random) ** 2
    if random.random() < 0.55:
        power = box_mean(np.ascontiguousarray(power), int(random.integers(2)), 1)
    return Strip((level * np.sqrt(power) * 40).astype(np.float32), pixel_m, bottom[:, 0].copy(), grain=grain)
