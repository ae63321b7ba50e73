"""Writes a site's picture as a tiled, compressed GeoTIFF with overviews, one tile at a time."""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import tifffile

from drivers.records import InputError
from onboard.desk.sites import Site

TILE = 256
_MOST_TILES = 2_000_000  # in the box round a site; an empty one takes 100 bytes
_PREVIEW_PIXELS = 2048
_BIG_BYTES = 3 << 30
_PIXEL_SCALE, _TIE_POINT, _GEO_KEYS, _NO_DATA = 33550, 33922, 34735, 42113
_MODEL_TYPE, _RASTER_TYPE, _PROJECTED_SYSTEM = 1024, 1025, 3072

Key = tuple[int, int]  # a tile's row from the north, and its column from the west


class Preview(NamedTuple):
    """The whole picture, small enough for a page."""

    pixels: np.ndarray
    corner: complex  # north-west
    cell_m: float


class Sheet:
    """The tiles that some four-cornered patches touch. `patches` lists those on each tile."""

    def __init__(self, corners: np.ndarray, cell_m: float) -> None:
        self.cell_m = cell_m
        self.corner = cell_m * complex(corners.real.min() // cell_m, corners.imag.max() // cell_m + 1)
        pixels = self.pixels_of(corners)
        self.shape = int(pixels.imag.max()) + 1, int(pixels.real.max()) + 1
        if (self.shape[0] // TILE + 1) * (self.shape[1] // TILE + 1) > _MOST_TILES:
            raise InputError(f"a site spans {max(self.shape) * cell_m / 1000:.0f} km: replay it in parts")
        self.patches: dict[Key, list[int]] = {}
        ends = [
            (end(axis, 1) // TILE).astype(int).tolist()
            for axis in (pixels.imag, pixels.real)
            for end in (np.min, np.max)
        ]
        for number, (top, bottom, left, right) in enumerate(zip(*ends, strict=True)):
            for key in product(range(top, bottom + 1), range(left, right + 1)):
                self.patches.setdefault(key, []).append(number)

    def pixels_of(self, places: np.ndarray) -> np.ndarray:
        """Columns, plus i rows."""
        return np.conj(places - self.corner) / self.cell_m

    def corner_of(self, key: Key) -> complex:
        """A tile's north-west corner."""
        return self.corner + complex(key[1], -key[0]) * TILE * self.cell_m


class _Level:
    """One scale's tiles, waiting on the disk."""

    def __init__(self, file: IO[bytes], shape: tuple[int, int], kind: type) -> None:
        self.shape, self.offsets = shape, dict[Key, int]()
        self._file, self._kind = file, np.dtype(kind)

    def put(self, key: Key, tile: np.ndarray) -> None:
        if tile.any():
            self.offsets[key] = self._file.seek(0, 2)
            self._file.write(tile.astype(self._kind).tobytes())

    def get(self, key: Key) -> np.ndarray | None:
        if key not in self.offsets:
            return None
        self._file.seek(self.offsets[key])
        return np.frombuffer(self._file.read(TILE * TILE * self._kind.itemsize), self._kind).reshape(
            TILE, TILE
        )

    def compressed_tiles(self) -> Iterator[bytes]:
        """Empty ones too, since few readers but GDAL allow a tile to be left out."""
        empty = zlib.compress(bytes(TILE * TILE * self._kind.itemsize), 9)
        for key in product(range(-(-self.shape[0] // TILE)), range(-(-self.shape[1] // TILE))):
            yield empty if (tile := self.get(key)) is None else zlib.compress(tile.tobytes(), 1)

    def joined(self, top: int, left: int, rows: int, columns: int) -> np.ndarray:
        out = np.zeros((rows * TILE, columns * TILE), self._kind)
        for row, column in product(range(rows), range(columns)):
            if (tile := self.get((top + row, left + column))) is not None:
                out[row * TILE :, column * TILE :][:TILE, :TILE] = tile
        return out

    def halved(self) -> _Level:
        """In a picture an empty pixel is left out of the mean. A probability of 0 is not."""
        level = _Level(self._file, (-(-self.shape[0] // 2), -(-self.shape[1] // 2)), self._kind.type)
        for row, column in sorted({(row // 2, column // 2) for row, column in self.offsets}):
            whole = self.joined(2 * row, 2 * column, 2, 2)
            parts = [
                whole[down::2, across::2].astype(np.float32) for down, across in product((0, 1), repeat=2)
            ]
            counts = 4 if self._kind.kind == "f" else np.maximum(sum(np.sign(part) for part in parts), 1)
            level.put((row, column), np.asarray(sum(parts) / counts + 0.5 * (self._kind.kind != "f")))
        return level


def write_geotiff(
    path: Path, site: Site, sheet: Sheet, kind: type, paint: Callable[[Key], np.ndarray]
) -> Preview:
    """`paint` gives each tile that the sheet has. 0 is no data."""
    cell, corner = sheet.cell_m / site.unit_m, sheet.corner / site.unit_m
    keys = [(_RASTER_TYPE, 0, 1, 1)]
    keys = [(_MODEL_TYPE, 0, 1, 1), *keys, (_PROJECTED_SYSTEM, 0, 1, site.epsg)] if site.epsg else keys
    directory = [1, 1, 0, len(keys), *(number for key in keys for number in key)]
    placing = [
        (_PIXEL_SCALE, "d", 3, (cell, cell, 0), True),
        (_TIE_POINT, "d", 6, (0, 0, 0, corner.real, corner.imag, 0), True),
        (_GEO_KEYS, "H", len(directory), directory, True),
    ]
    with tempfile.TemporaryFile(dir=path.parent) as file:
        levels = [_Level(file, sheet.shape, kind)]
        for key in sorted(sheet.patches):
            levels[0].put(key, paint(key))
        while max(levels[-1].shape) > TILE:
            levels.append(levels[-1].halved())
        with tifffile.TiffWriter(path, bigtiff=file.seek(0, 2) > _BIG_BYTES) as tiff:
            for level in levels:
                tiff.write(
                    level.compressed_tiles(),
                    shape=level.shape,
                    dtype=kind,
                    tile=(TILE, TILE),
                    photometric="minisblack",
                    compression="zlib",
                    subfiletype=int(level is not levels[0]),
                    metadata=None,
                    software="sidewatch",
                    extratags=[*placing * (level is levels[0]), (_NO_DATA, "s", 0, "0", True)],
                )
        step, level = next(one for one in enumerate(levels) if max(one[1].shape) <= _PREVIEW_PIXELS)
        rows, columns = level.shape
        pixels = level.joined(0, 0, -(-rows // TILE), -(-columns // TILE))[:rows, :columns]
    return Preview(pixels, sheet.corner, sheet.cell_m * 2**step)
