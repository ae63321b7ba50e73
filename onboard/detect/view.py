"""Cuts the verifier's view of a candidate from the full-resolution pings."""

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, within
from onboard.compiled.jit import kernel
from onboard.detect.texture import soften
from onboard.detect.weights import View
from onboard.swath.tile import Tile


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


def view_of(tile: Tile, gains: np.ndarray, view: View, row: int, column: int) -> np.ndarray:
    """Contrast in local sigmas, round a cell of the 24 cm grid."""
    top, left = 2 * row + 1 - view.rows // view.zoom // 2, 2 * column - view.lead // view.zoom
    along_m, slant_m = tile.start_m + top * tile.cell_m, left * tile.cell_m
    fine = tile.fine_levels(along_m, slant_m, tile.cell_m / view.zoom, (view.rows, view.columns))
    in_local_sigmas(fine, tile.level, tile.contrast, gains, (top, left), view.zoom)
    return fine
