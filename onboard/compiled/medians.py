"""Medians by sorting network: whole rows are compared at once, so it vectorises where selection would not."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32

from onboard.compiled.images import copy, within
from onboard.compiled.jit import kernel

_LANES = 16


def _emit_exchange(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    cells = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    kind = ir.VectorType(ir.FloatType(), _LANES).as_pointer()
    lower, upper = (builder.bitcast(builder.gep(cells, [index]), kind) for index in arguments[1:])
    first, second = builder.load(lower, align=4), builder.load(upper, align=4)
    # Of a plain choice LLVM makes a masked store, and some processors are slow at those.
    for name, place in (("minnum", lower), ("maxnum", upper)):
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(first.type, (first.type,) * 2), f"llvm.{name}.v{_LANES}f32"
        )
        builder.store(builder.call(function, (first, second), fastmath=("nnan",)), place, align=4)


@intrinsic  # type: ignore[untyped-decorator]
def _exchange(context: Any, cells: Any, lower: Any, upper: Any) -> Any:
    """Put the lesser of each pair of lanes at `lower`. numba's own loops are slow on rows this short."""
    return types.void(cells, types.intp, types.intp), _emit_exchange


@kernel
def _sorted_quantile(stack: np.ndarray, share: float) -> np.ndarray:
    """Batcher's merge exchange, in place, on rows that are a whole number of vectors long."""
    count, width = stack.shape
    span = 1
    while span < count:
        gap = span
        while gap >= 1:
            start = gap if gap < span else 0
            while start < count - gap:
                for low in range(start, min(start + gap, count - gap)):
                    if low ^ (low + gap) < 2 * span:
                        for vector in range(width // _LANES):
                            at = low * width + vector * _LANES
                            _exchange(stack, at, at + gap * width)
                start += 2 * gap
            gap //= 2
        span *= 2
    out = np.zeros(width, float32)
    if count:
        rank = share * (count - 1)
        lower, upper, part = stack[int(rank)], stack[min(int(rank) + 1, count - 1)], float32(rank - int(rank))
        for column in range(width):
            out[column] = lower[column] + part * (upper[column] - lower[column])
    return out


@kernel
def quantile_of_rows(rows: np.ndarray, share: float) -> np.ndarray:
    """That quantile of each column; zeros if there are no rows."""
    count, width = rows.shape
    stack = np.zeros((count, -(-width // _LANES) * _LANES), float32)
    for row in range(count):
        copy(rows[row], stack[row, :width])
    return _sorted_quantile(stack, share)[:width]


@kernel
def local_median(image: np.ndarray, row_radius: int, column_radius: int) -> np.ndarray:
    """A median filter whose window slides inwards at the edges, so it keeps its size."""
    rows, columns = image.shape
    height, width = min(2 * row_radius + 1, rows), min(2 * column_radius + 1, columns)
    inner_rows, inner_columns = rows - height + 1, columns - width + 1
    count = inner_rows * columns - width + 1
    flat = image.reshape(rows * columns)
    stack = np.zeros((height * width, -(-count // _LANES) * _LANES), float32)
    for down in range(height):
        for right in range(width):
            copy(flat[down * columns + right :], stack[down * width + right, :count])
    medians = _sorted_quantile(stack, 0.5)
    out = np.empty((rows, columns), float32)
    lead = min(column_radius, columns - inner_columns)
    for row in range(rows):
        source, target = medians[within(row - row_radius, inner_rows) * columns :], out[row]
        copy(source, target[lead : lead + inner_columns])
        for column in range(lead):
            target[column] = source[0]
        for column in range(lead + inner_columns, columns):
            target[column] = source[inner_columns - 1]
    return out
