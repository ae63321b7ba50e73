"""Cuts a chip round a candidate from the full-resolution pings, with the tile's gain taken out."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.medians import quantile_of_rows
from onboard.compiled.scalars import fast_exp
from onboard.detect.finding import Chip
from onboard.detect.maps import Maps
from onboard.detect.morphology import grow
from onboard.detect.texture import robust_sigma
from onboard.swath.resample import resample
from onboard.swath.tile import Tile

_MOST_CELLS = 9_000
# Extents on the 24 cm grid.
_MARGIN = 3
_LEAST_ROWS, _MOST_ROWS = 3, 16
_LEAST_BEFORE, _MOST_BEFORE, _LEAST_BEHIND = 3, 12, 8  # cells before and behind a candidate
_JOINED_SIGMAS = 2.0
_ONE_LOOK_SIGMA = 0.64  # of log amplitude


@kernel
def divide_by_seabed(levels: np.ndarray, seabed: np.ndarray, contrast: np.ndarray) -> None:
    """In place, from log levels to amplitude ratios. Blank cells, of contrast 0, become plain seabed."""
    cells, grounds, contrasts = levels.reshape(-1), seabed.reshape(-1), contrast.reshape(-1)
    for index in range(len(cells)):
        cells[index] = (cells[index] - grounds[index]) * float32(contrasts[index] != 0)
    # The standard scale is made for a tile's cells. No real speckle is wider than one look's.
    power = float32(min(_ONE_LOOK_SIGMA / (robust_sigma(levels) + 1e-6), 1.0))
    for index in range(len(cells)):
        cells[index] = fast_exp(cells[index] * power)
    # The mean of logarithms falls short of the mean by an amount that depends on the speckle.
    stack = np.empty((15, 16), float32)
    sampled = stack.reshape(-1)
    for index in range(len(sampled)):
        start = index * (len(cells) - 4) // len(sampled)
        sampled[index] = (cells[start] + cells[start + 1] + cells[start + 2] + cells[start + 3]) / 4
    gain = float32(1) / min(
        max(quantile_of_rows(quantile_of_rows(stack, 0.5).reshape(16, 1), 0.5)[0], float32(0.85)),
        float32(1.2),
    )
    for index in range(len(cells)):
        cells[index] = cells[index] * gain if contrasts[index] != 0 else float32(1)


def cut_chip(
    tile: Tile, maps: Maps, cell: tuple[int, int], shadow_end: int, zoom: int, is_long: bool
) -> tuple[Chip, tuple[int, int]]:
    """A chip that holds the whole anomaly at a cell of the 24 cm grid, and that cell's place in it.

    One that `is_long` starts as near to the sonar as any may.
    """
    row, column = cell
    is_joined = np.abs(maps.smoothed) > _JOINED_SIGMAS
    _, top, bottom, left, right = grow(is_joined, row, column, 2, np.zeros(is_joined.shape, bool))
    top = max(max(min(top, row - _LEAST_ROWS), row - _MOST_ROWS) - _MARGIN, 0)
    bottom = min(min(max(bottom, row + _LEAST_ROWS), row + _MOST_ROWS) + _MARGIN, len(is_joined))
    left = max(max(min(left * (not is_long), column - _LEAST_BEFORE), column - _MOST_BEFORE) - _MARGIN, 0)
    right = max(min(right, shadow_end + _MOST_BEFORE), shadow_end, column + _LEAST_BEHIND) + _MARGIN
    right = min(right, max(tile.columns // 2, column + 1))

    grid_m = 2 * tile.cell_m
    area_m2 = (bottom - top) * (right - left) * grid_m**2
    cell_m = max(tile.echoes.sample_m, tile.cell_m / zoom, math.sqrt(area_m2 / _MOST_CELLS))
    cell_m = min(cell_m, tile.cell_m)
    shape = (int((bottom - top) * grid_m / cell_m), int((right - left) * grid_m / cell_m))
    along_m, slant_m = tile.start_m + top * grid_m, left * grid_m
    chip = Chip(along_m, slant_m, cell_m, tile.fine_levels(along_m, slant_m, cell_m, shape))

    window = (slice(2 * top, 2 * bottom), slice(2 * left, 2 * right))
    step = cell_m / tile.cell_m
    row_edges = np.arange(shape[0] + 1) * step
    seabed, contrast = np.empty(shape, float32), np.empty(shape, float32)
    resample(tile.level[window] - tile.contrast[window], row_edges, 0.0, step, seabed)
    resample(tile.contrast[window].copy(), row_edges, 0.0, step, contrast)
    divide_by_seabed(chip.ratio, seabed, contrast)
    seed = (int((row + 0.5 - top) * grid_m / cell_m), int((column + 0.5 - left) * grid_m / cell_m))
    return chip, (min(seed[0], shape[0] - 1), min(seed[1], shape[1] - 1))
