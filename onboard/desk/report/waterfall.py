"""The report's waterfall: one side's tiles, evened out for the eye and saved as strips."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy import float32
from PIL import Image

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.medians import quantile_of_rows
from onboard.compiled.scalars import fast_exp
from onboard.swath.tile import Tile

_STRIP_ROWS = 1024
_SEABED_GREY = 100.0
_FASTEST_PROFILE_CHANGE = 0.15  # in a tile. The detector's own flattening would erase a wreck
_STRONGEST_BAND = 0.5
_QUALITY = 80


@dataclass
class Strip:
    """Rows run along track and columns away from the vehicle, on either side."""

    file: str
    side: str
    along_m: float
    length_m: float
    range_m: float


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
                float32(255) * (float32(1) - fast_exp(ratio * float32(np.log(1 - _SEABED_GREY / 255))))
            )
    return out


class Waterfall:
    """One side of one track, written strip by strip."""

    def __init__(self, folder: Path, track: int, side: str) -> None:
        self.strips: list[Strip] = []
        self._folder, self._track, self._side = folder, track, side
        self._parts: list[np.ndarray] = []
        self._start_m = self._cell_m = self._grid_m = 0.0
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
        before = seen if is_fresh else self._profile
        change = seen - before
        shift = np.sort(change)[len(change) * 2 // 3]
        self._profile = (
            before + shift + np.clip(change - shift, -_FASTEST_PROFILE_CHANGE, _FASTEST_PROFILE_CHANGE)
        )
        bands = np.clip(level[core] - seen[first:-2], -_STRONGEST_BAND, _STRONGEST_BAND).mean(axis=1)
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
            file = f"report/{self._track}-{self._side}-{len(self.strips):05d}.jpg"
            Image.fromarray(pixels).save(self._folder / file, quality=_QUALITY)
            self.strips.append(
                Strip(
                    file,
                    self._side,
                    self._start_m,
                    len(pixels) * self._cell_m,
                    pixels.shape[1] * self._cell_m,
                )
            )
