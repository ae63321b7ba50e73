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
from onboard.detect.segmentation import SEABED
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


@kernel
def chip_window(
    smoothed: np.ndarray, place: tuple[int, int, int], columns: int, is_long: bool
) -> tuple[int, int, int, int]:
    """Top, bottom, left and right of the whole anomaly at a row and column, with its shadow and a margin."""
    (row, column, shadow_end), is_joined = place, np.empty(smoothed.shape, np.bool_)
    cells, flags = smoothed.reshape(-1), is_joined.reshape(-1)
    for index in range(len(flags)):
        flags[index] = abs(cells[index]) > _JOINED_SIGMAS
    _, top, bottom, left, right = grow(is_joined, row, column, 2, np.zeros(is_joined.shape, np.bool_))
    top = max(max(min(top, row - _LEAST_ROWS), row - _MOST_ROWS) - _MARGIN, 0)
    bottom = min(min(max(bottom, row + _LEAST_ROWS), row + _MOST_ROWS) + _MARGIN, len(is_joined))
    left = max(max(min(left * (not is_long), column - _LEAST_BEFORE), column - _MOST_BEFORE) - _MARGIN, 0)
    right = max(min(right, shadow_end + _MOST_BEFORE), shadow_end, column + _LEAST_BEHIND) + _MARGIN
    return top, bottom, left, min(right, max(columns, column + 1))


@kernel
def to_ratios(
    fine: np.ndarray, level: np.ndarray, contrast: np.ndarray, window: tuple[int, int, int, int], step: float
) -> None:
    """`divide_by_seabed`, by the tile's own seabed in this window. A fine cell is `step` of the tile's."""
    top, bottom, left, right = window
    coarse = np.empty((2, 2 * (bottom - top), 2 * (right - left)), float32)
    for row in range(coarse.shape[1]):
        levels, contrasts = level[2 * top + row, 2 * left :], contrast[2 * top + row, 2 * left :]
        for column in range(coarse.shape[2]):
            coarse[0, row, column], coarse[1, row, column] = (
                levels[column] - contrasts[column],
                contrasts[column],
            )
    row_edges, under = np.empty(len(fine) + 1), np.empty((2, *fine.shape), float32)
    for row in range(len(row_edges)):
        row_edges[row] = row * step
    for layer in range(2):
        resample(coarse[layer], row_edges, 0.0, step, under[layer])
    divide_by_seabed(fine, under[0], under[1])


@kernel
def chip_bytes(
    ratio: np.ndarray, highlight: np.ndarray, shadow: np.ndarray, seabed_grey: int
) -> tuple[np.ndarray, np.ndarray]:
    """The grey and the class of each cell, row by row."""
    cells, lit, dark = ratio.reshape(-1), highlight.reshape(-1), shadow.reshape(-1)
    greys, classes = np.empty(len(cells), np.uint8), np.empty(len(cells), np.uint8)
    for index in range(len(cells)):
        greys[index] = np.int32(min(cells[index] * float32(seabed_grey), float32(255)))
        classes[index] = SEABED + lit[index] - dark[index]
    return greys, classes


def cut_chip(
    tile: Tile, maps: Maps, place: tuple[int, int, int], zoom: int, is_long: bool
) -> tuple[Chip, tuple[int, int]]:
    """A chip that holds the whole anomaly at a place on the 24 cm grid, and that place's cell in it.

    One that `is_long` starts as near to the sonar as any may.
    """
    window = top, bottom, left, right = chip_window(maps.smoothed, place, tile.columns // 2, is_long)
    grid_m = 2 * tile.cell_m
    area_m2 = (bottom - top) * (right - left) * grid_m**2
    cell_m = max(tile.echoes.sample_m, tile.cell_m / zoom, math.sqrt(area_m2 / _MOST_CELLS))
    cell_m = min(cell_m, tile.cell_m)
    shape = (int((bottom - top) * grid_m / cell_m), int((right - left) * grid_m / cell_m))
    along_m, slant_m = tile.start_m + top * grid_m, left * grid_m
    chip = Chip(along_m, slant_m, cell_m, tile.fine_levels(along_m, slant_m, cell_m, shape))
    to_ratios(chip.ratio, tile.level, tile.contrast, window, cell_m / tile.cell_m)
    seed = (int((place[0] + 0.5 - top) * grid_m / cell_m), int((place[1] + 0.5 - left) * grid_m / cell_m))
    return chip, (min(seed[0], shape[0] - 1), min(seed[1], shape[1] - 1))
