"""The report's waterfall: one side's tiles, evened out for the eye and saved as strips."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import float32
from PIL import Image

from drivers.records import Side
from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.medians import quantile_of_rows
from onboard.compiled.scalars import fast_exp
from onboard.swath.tile import Tile

_STRIP_ROWS = 1024
SEABED_GREY = 100.0
_FASTEST_PROFILE_CHANGE = 0.15  # in a tile. The detector's own flattening would erase a wreck
_CHANGE_A_CLIMB = 3.0  # for each factor of e in the altitude
_STRONGEST_BAND = 0.5
_QUALITY = 80
_LARGEST_CROP = 1200


@dataclass
class Strip:
    """Rows run along track and columns away from the vehicle, on either side."""

    file: str
    side: Side
    along_m: float
    length_m: float
    range_m: float
    cell_m: float


@kernel
def paint(levels: np.ndarray, before: np.ndarray, after: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Grey levels, with a range profile that moves from `before` to `after` so that no seam shows."""
    rows, columns = levels.shape
    out = np.empty((rows, columns), np.uint8)
    for row in range(rows):
        share, band, source, target = float32((row + 1) / rows), bands[row], levels[row], out[row]
        for column in range(columns):
            seabed = before[column] + share * (after[column] - before[column]) + band
            ratio = fast_exp(source[column] - seabed)
            # Highlights roll off instead of clipping.
            target[column] = np.uint8(
                float32(255) * (float32(1) - fast_exp(ratio * float32(np.log(1 - SEABED_GREY / 255))))
            )
    return out


def crop(
    folder: Path, strips: list[Strip], corner_m: tuple[float, float], size_m: tuple[float, float]
) -> Image.Image:
    """Part of one side's waterfall. Each pair is along track, and then in slant range."""
    (along_m, slant_m), (length_m, width_m) = corner_m, size_m
    strips = [
        one for one in strips if one.along_m < along_m + length_m and along_m < one.along_m + one.length_m
    ]
    cell_m = max(min((one.cell_m for one in strips), default=0.1), max(size_m) / _LARGEST_CROP)
    out = Image.new("L", (max(round(width_m / cell_m), 1), max(round(length_m / cell_m), 1)))
    for strip in strips:
        with Image.open(folder / strip.file) as picture:
            size = (max(round(strip.range_m / cell_m), 1), max(round(strip.length_m / cell_m), 1))
            out.paste(
                picture.resize(size), (round(-slant_m / cell_m), round((strip.along_m - along_m) / cell_m))
            )
    return out


class Waterfall:
    """One side of one track, written strip by strip."""

    def __init__(self, folder: Path, track: int, side: Side) -> None:
        self.strips: list[Strip] = []
        self._folder, self._track, self._side = folder, track, side
        self._parts: list[np.ndarray] = []
        self._start_m = self._cell_m = self._grid_m = self._drop = self._exponent = 0.0
        self._profile = np.empty(0, float32)

    def add(self, tile: Tile) -> None:
        """Paint the tile's own rows."""
        core = slice(tile.core_start, tile.core_stop)
        is_fresh, self._grid_m = tile.number == 0 or tile.cell_m != self._grid_m, tile.cell_m
        if is_fresh:
            self.save()
        zoom = 2 if tile.echoes.sample_m < 0.75 * tile.cell_m else 1
        if not self._parts:
            self._start_m, self._cell_m = tile.core_m[0], tile.cell_m / zoom
        first = min(int(tile.bottom.max()) + 4, tile.columns - 3)
        level = tile.level[:, first : tile.columns - 2]
        sampled = level[tile.is_valid if tile.is_valid.any() else slice(None)][::6].copy()
        seen = np.pad(box_mean(quantile_of_rows(sampled, 0.5)[None], 0, 6)[0], (first, 2), "edge")
        drop = float(np.median(tile.bottom)) + 1
        before = seen if is_fresh else self._profile * float32(tile.curve.exponent / self._exponent)
        # The beam's pattern moves with the altitude, and the profile must then keep up.
        fastest = _FASTEST_PROFILE_CHANGE + _CHANGE_A_CLIMB * abs(math.log(drop / (self._drop or drop)))
        change, self._drop, self._exponent = seen - before, drop, tile.curve.exponent
        shift = np.sort(change)[len(change) * 2 // 3]
        self._profile = before + shift + np.clip(change - shift, -fastest, fastest)
        shares = np.arange(1, len(level[core]) + 1, dtype=float32)[:, None] / len(level[core])
        excess = level[core] - (before + shares * (self._profile - before))[:, first:-2]
        bands = np.clip(excess, -_STRONGEST_BAND, _STRONGEST_BAND).mean(axis=1)
        levels = tile.fine_levels(tile.core_m[0], 0.0, self._cell_m, (zoom * len(bands), zoom * tile.columns))
        self._parts.append(
            paint(
                levels,
                before.repeat(zoom),
                self._profile.repeat(zoom),
                bands.repeat(zoom),
            )
        )
        if sum(map(len, self._parts)) >= _STRIP_ROWS:
            self.save()

    def save(self) -> None:
        """Write what has been painted as one strip."""
        if self._parts:
            pixels, self._parts = np.vstack(self._parts), []
            # A review names its pictures, and must never find another's under the same name.
            mark = hashlib.sha1(pixels[::7].tobytes(), usedforsecurity=False).hexdigest()[:10]
            file = f"report/{self._track}-{self._side}-{len(self.strips):05d}-{mark}.jpg"
            Image.fromarray(pixels).save(self._folder / file, quality=_QUALITY)
            self.strips.append(
                Strip(
                    file,
                    self._side,
                    self._start_m,
                    len(pixels) * self._cell_m,
                    pixels.shape[1] * self._cell_m,
                    self._cell_m,
                )
            )
