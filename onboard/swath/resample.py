"""Pings and samples to square cells, by area."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import copy, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.matmul import NO_FLOOR, TILE_COLUMNS, TILE_ROWS, apply_layer


@helper
def _window(start: float, stop: float) -> tuple[float, float]:
    """Widen to one source step, which turns averaging into linear interpolation."""
    half = max(stop - start, 1.0) / 2
    return (start + stop) / 2 - half, (start + stop) / 2 + half


@helper
def _share(index: int, low: float, high: float) -> float32:
    return float32(max(min(high, index + 1) - max(low, index), 0.0) / (high - low))


@helper
def _add_pings(
    line: np.ndarray, source: np.ndarray, corner: tuple[int, int], window: tuple[float, float], is_first: bool
) -> None:
    """Three at once, by their shares of the window. Most cells lie over no more."""
    (ping, left), (low, high), last = corner, window, min(math.ceil(window[1]), len(source)) - 1
    one, two, three = _share(ping, low, high), _share(ping + 1, low, high), _share(ping + 2, low, high)
    first, second, third = (
        source[max(min(ping, last), 0), left:],
        source[max(min(ping + 1, last), 0), left:],
        source[max(min(ping + 2, last), 0), left:],
    )
    if is_first:
        for at in range(len(line)):
            line[at] = one * float32(first[at]) + two * float32(second[at]) + three * float32(third[at])
    else:
        for at in range(len(line)):
            line[at] += one * float32(first[at]) + two * float32(second[at]) + three * float32(third[at])


@kernel
def resample(
    source: np.ndarray, row_edges: np.ndarray, first_edge: float, step: float, out: np.ndarray
) -> None:
    """Average `source` over each cell of `out`. Beyond its edges, `source` repeats them.

    Rows lie between `row_edges`; columns are `step` wide from `first_edge`. Source element i
    covers i to i + 1.
    """
    source_columns = source.shape[1]
    rows, columns = out.shape
    origin = math.floor(_window(first_edge, first_edge + step)[0])
    depth = math.ceil(TILE_COLUMNS * step) + 3  # source columns under one tile's
    width = math.ceil(columns * step) + depth + 2
    lines = np.empty((rows, width), float32)
    lead, first_source = within(-origin, width), within(origin, source_columns)
    for row in range(rows):
        low, high = _window(row_edges[row], row_edges[row + 1])
        line = lines[row]
        inner, first = line[lead : lead + source_columns - first_source], math.floor(low)
        for ping in range(first, math.ceil(high), 3):
            _add_pings(inner, source, (ping, first_source), (low, high), ping == first)
        line[:lead] = inner[0]
        line[lead + len(inner) :] = inner[len(inner) - 1]

    # Across range it is a product with a banded matrix, which is far quicker than gathering.
    places, offsets = np.empty((2, -(-rows // TILE_ROWS) * TILE_ROWS), np.intp), np.arange(depth)
    weights, sums = np.empty((depth + 1, TILE_COLUMNS), float32), np.empty((rows, TILE_COLUMNS), float32)
    for left in range(0, columns * (rows > 0), TILE_COLUMNS):
        taken = min(TILE_COLUMNS, columns - left)
        nearest = max(
            math.floor(_window(first_edge + left * step, first_edge + (left + 1) * step)[0]), origin
        )
        weights.reshape(-1)[:] = 0
        for lane in range(taken):
            low, high = _window(first_edge + (left + lane) * step, first_edge + (left + lane + 1) * step)
            for sample in range(max(math.floor(low), nearest), math.ceil(high)):
                weights[sample - nearest, lane] = _share(sample, low, high)
        is_whole = taken == TILE_COLUMNS
        for index in range(places.shape[1]):
            row = min(index, rows - 1)
            places[0, index] = row * width + nearest - origin
            places[1, index] = row * columns + left if is_whole else row * TILE_COLUMNS
        apply_layer(lines, places, offsets, weights, out if is_whole else sums, NO_FLOOR)
        for row in range(rows * (not is_whole)):
            copy(sums[row], out[row, left:])
