"""Cuts the verifier's view of a candidate from the full-resolution pings."""

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, within
from onboard.compiled.jit import kernel
from onboard.detect.maps import Maps
from onboard.detect.ranks import rank_table
from onboard.detect.texture import soften
from onboard.detect.weights import View
from onboard.swath.tile import Tile

_SIGMAS_A_LOG_ODDS = float32(2.2)  # so that both channels span about as much


@kernel
def in_local_sigmas(
    fine: np.ndarray,
    level: np.ndarray,
    contrast: np.ndarray,
    gains: np.ndarray,
    corner: tuple[int, int],
    zoom: int,
) -> None:
    """In place: treat fine levels as the tile's cells under them were treated. Beyond the tile is blank."""
    top, left = corner
    offsets, scales = np.empty(fine.shape[1], float32), np.empty(fine.shape[1], float32)
    gain = gains[
        within((top + len(fine) // zoom // 2) // BLOCK, len(gains)),
        within((left + fine.shape[1] // zoom // 2) // BLOCK, gains.shape[1]),
    ]
    for coarse_row in range(len(fine) // zoom):
        row = top + coarse_row
        offsets[:], scales[:] = 0, 0
        if 0 <= row < len(level):
            for column in range(max(left, 0), min(left + len(offsets) // zoom, level.shape[1])):
                for at in range((column - left) * zoom, (column - left + 1) * zoom):
                    offsets[at] = contrast[row, column] - level[row, column]
                    scales[at] = gain * float32(contrast[row, column] != 0)
        for fine_row in range(coarse_row * zoom, (coarse_row + 1) * zoom):
            cells = fine[fine_row]
            for at in range(len(cells)):
                cells[at] = soften(cells[at] + offsets[at]) * scales[at]


@kernel
def with_ranks(
    levels: np.ndarray,
    standard: np.ndarray,
    table: np.ndarray,
    scale: tuple[float, float, float],
    corner: tuple[int, int],
    zoom: int,
    size: tuple[int, int],
) -> np.ndarray:
    """`standard`, then `levels` looked up in a `rank_table`. Beyond a tile of this size is blank."""
    (top, left), (first, density, fade), (rows, columns) = corner, scale, levels.shape
    out, firsts = np.zeros((rows, columns, 2), float32), np.empty(columns, float32)
    for at in range(columns):
        firsts[at] = first + fade * (left + at / zoom) / 2
    start, stop = max(-left * zoom, 0), min((size[1] - left) * zoom, columns)
    for row in range(max(-top * zoom, 0), min((size[0] - top) * zoom, rows)):
        for at in range(columns):
            out[row, at, 0] = standard[row, at]
        for at in range(np.uint64(start), np.uint64(max(stop, 0))):
            step = within(int((levels[row, at] - firsts[at]) * float32(density)), len(table))
            out[row, at, 1] = _SIGMAS_A_LOG_ODDS * table[np.uint64(step)]
    return out


class Viewer:
    """Cuts views from one tile."""

    def __init__(self, tile: Tile, maps: Maps, view: View) -> None:
        self._tile, self._gains, self._view = tile, maps.gains, view
        self._ranks = (
            rank_table(tile.level, maps.pooled, tile.bottom, tile.columns // 2)
            if view.channels == 2
            else None
        )

    def at(self, row: int, column: int) -> np.ndarray:
        """Rows, columns and channels, round a cell of the 24 cm grid."""
        tile, view = self._tile, self._view
        top, left = corner = 2 * row + 1 - view.rows // view.zoom // 2, 2 * column - view.lead // view.zoom
        along_m, slant_m = tile.start_m + top * tile.cell_m, left * tile.cell_m
        levels = tile.fine_levels(along_m, slant_m, tile.cell_m / view.zoom, (view.rows, view.columns))
        standard = levels.copy()
        in_local_sigmas(standard, tile.level, tile.contrast, self._gains, corner, view.zoom)
        if self._ranks is None:
            return standard[..., None]
        return with_ranks(levels, standard, *self._ranks, corner, view.zoom, (len(tile.level), tile.columns))
