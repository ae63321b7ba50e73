"""Pings and samples to square cells, by area."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, within
from onboard.compiled.jit import helper, kernel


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
    columns = out.shape[1]
    taps = math.ceil(max(step, 1.0)) + 1
    origin = math.floor(_window(first_edge, first_edge + step)[0])
    starts = np.empty(columns, np.uint32)
    weights = np.empty((taps, columns), float32)
    for column in range(columns):
        low, high = _window(first_edge + column * step, first_edge + (column + 1) * step)
        first = math.floor(low)
        starts[column] = first - origin
        for tap in range(taps):
            weights[tap, column] = max(min(high, first + tap + 1) - max(low, first + tap), 0.0) / (high - low)
    line = np.empty(starts[columns - 1] + taps, float32)
    lead = within(-origin, len(line))
    first_source = within(origin, source_columns)
    inner = line[lead : lead + source_columns - first_source]
    for row in range(out.shape[0]):
        low, high = _window(row_edges[row], row_edges[row + 1])
        inner[:] = 0
        for ping in range(math.floor(low), math.ceil(high)):
            share = (min(high, ping + 1) - max(low, ping)) / (high - low)
            add_scaled(inner, source[within(ping, source_rows), first_source:], float32(share))
        line[:lead] = inner[0]
        line[lead + len(inner) :] = inner[len(inner) - 1]
        target = out[row]
        target[:] = 0
        for tap in range(taps):
            shifted, weight = line[tap:], weights[tap]
            for column in range(columns):
                target[column] += weight[column] * shifted[starts[column]]
