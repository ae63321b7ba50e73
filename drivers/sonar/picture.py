"""A waterfall picture as a log: rows are pings and pixels are square."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from drivers.reading import Notes, ReadOptions
from drivers.records import InputError, Ping, PingBlock, Side

DEFAULT_RANGE_M = 30.0
# A picture has no clock. Its rows are timed at this speed, so that --speed and budgets work.
_SPEED_M_S = 1.5
_BLOCK_ROWS = 256
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is of this format."""
    return head.startswith(_SIGNATURES)


def load(path: Path) -> np.ndarray:
    """Brightness, at its own depth, turned as displayed. Transparent pixels are black, like any gap."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=("PNG", "JPEG", "TIFF")) as image,
        ):
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith(("I", "F")):
                return np.asarray(image)
            if not image.has_transparency_data:
                return np.asarray(image.convert("L"))
            grey, alpha = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), 2, 0)
            return grey * (alpha > 0)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"the picture cannot be decoded ({error})") from error


def pings_of(pixels: np.ndarray, range_m: float, side: Side | None = None) -> Iterator[PingBlock]:
    """A picture's rows as pings, one pixel apart."""
    half = pixels.shape[1] // 2
    sides: dict[Side, np.ndarray]
    if side is None:
        sides = {"port": pixels[:, :half][:, ::-1], "starboard": pixels[:, pixels.shape[1] - half :]}
    else:
        sides = {side: pixels[:, ::-1] if side == "port" else pixels}
    for start in range(0, len(pixels), _BLOCK_ROWS):
        for name, samples in sides.items():
            rows = samples[start : start + _BLOCK_ROWS]
            pixel_m = range_m / max(rows.shape[1], 1)
            times_s = np.arange(start, start + len(rows)) * (pixel_m / _SPEED_M_S)
            first = Ping(name, float(times_s[0]), rows[0], range_m, spacing_m=pixel_m)
            yield PingBlock.unscaled(first, times_s, rows)


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[PingBlock]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    pixels = load(path)
    notes.bytes_read = path.stat().st_size
    if options.range_m is None:
        notes.assume(f"a range of {DEFAULT_RANGE_M:g} m a side; set it with --range")
    if options.side is None:
        notes.assume("nadir is the centre column; mark a one-sided picture with --side")
    notes.assume("pixels are square, and the top row is the first ping")
    yield from pings_of(pixels, options.range_m or DEFAULT_RANGE_M, options.side)
