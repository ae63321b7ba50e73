"""Pings and samples to square cells, by area."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, copy, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.matmul import TILE_COLUMNS, TILE_ROWS, multiply_windows


@helper
def _window(start: float, stop: float) -> tuple[float, float]:
    """Widen to one source step, which turns averaging into linear interpolation."""
    half = max(stop - start, 1.0) / 2
    return (start + stop) / 2 - half, (start + stop) / 2 + half


@kernel
def resample(
    source: np.ndarray, row_edges: np.ndarray, first_edge: float, step: float, out: np.ndarray
) -> None:
    """Average `source` over each cell of `out`. Beyond its edges, `source` repeats them.

    Rows lie between `row_edges`; columns are `step` wide from `first_edge`. Source element i
    covers i to i + 1.
    """
    source_rows, source_columns = source.shape
    rows, columns = out.shape
    origin = math.floor(_window(first_edge, first_edge + step)[0])
    depth = math.ceil(TILE_COLUMNS * step) + 3  # source columns under one tile's
    width = math.ceil(columns * step) + depth + 2
    lines = np.empty((-(-rows // TILE_ROWS) * TILE_ROWS, width), float32)
    lines[rows:] = 0
    lead, first_source = within(-origin, width), within(origin, source_columns)
    for row in range(rows):
        low, high = _window(row_edges[row], row_edges[row + 1])
        line = lines[row]
        line[:] = 0
        inner = line[lead : lead + source_columns - first_source]
        for ping in range(math.floor(low), math.ceil(high)):
            share = (min(high, ping + 1) - max(low, ping)) / (high - low)
            add_scaled(inner, source[within(ping, source_rows), first_source:], float32(share))
        line[:lead] = inner[0]
        line[lead + len(inner) :] = inner[len(inner) - 1]

    # Across range it is a product with a banded matrix, which is far quicker than gathering.
    starts, offsets = np.empty(len(lines), np.intp), np.arange(depth)
    weights, sums = np.empty((depth, TILE_COLUMNS), float32), np.empty((len(lines), TILE_COLUMNS), float32)
    for left in range(0, columns, TILE_COLUMNS):
        taken = min(TILE_COLUMNS, columns - left)
        nearest = max(
            math.floor(_window(first_edge + left * step, first_edge + (left + 1) * step)[0]), origin
        )
        weights[:] = 0
        for lane in range(taken):
            low, high = _window(first_edge + (left + lane) * step, first_edge + (left + lane + 1) * step)
            for sample in range(max(math.floor(low), nearest), math.ceil(high)):
                weights[sample - nearest, lane] = (min(high, sample + 1) - max(low, sample)) / (high - low)
        for row in range(len(lines)):
            starts[row] = row * width + nearest - origin
        multiply_windows(lines, starts, offsets, weights, sums)
        for row in range(rows):
            copy(sums[row], out[row, left : left + taken])
