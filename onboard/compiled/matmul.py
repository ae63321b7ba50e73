"""Matrix products inside kernels, with no BLAS and so no hidden threads.

numba will not keep a tile of sums in registers, so the innermost step is written as generic LLVM
vectors. LLVM lowers those to NEON, AVX2 or AVX-512 alike.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from onboard.compiled.jit import kernel

TILE_ROWS = 8
TILE_COLUMNS = 16
NO_FLOOR = -np.inf
_VECTOR = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
# Rows whose sums fit in the registers at once. More of them need fewer loads for each product.
_FEW_ROWS, _MANY_ROWS = (8, 12) if binding.get_host_cpu_features().get("avx512f") else (4, 6)


def _emit_tile(count: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    cells, starts, offsets, right, out, *layer = (
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args[2:], arguments[2:], strict=True)
    )
    row, column = arguments[:2]
    (depth,), width = (
        cgutils.unpack_tuple(builder, offsets.shape),
        cgutils.unpack_tuple(builder, right.shape)[1],
    )
    zeros, lane_zero = (
        ir.Constant(_VECTOR, None),
        ir.Constant(ir.VectorType(ir.IntType(32), TILE_COLUMNS), None),
    )

    def element(pointer: Any, index: Any) -> Any:
        return builder.load(builder.gep(pointer, [index]))

    def lanes(array: Any, start: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [builder.add(start, column)]), _VECTOR.as_pointer())

    def spread(value: Any) -> Any:
        vector = builder.insert_element(zeros, value, ir.IntType(32)(0))
        return builder.shuffle_vector(vector, vector, lane_zero)

    rows = [builder.add(row, row.type(offset)) for offset in range(count)]
    windows = [builder.gep(cells.data, [element(starts.data, at_row)]) for at_row in rows]
    biases = builder.load(lanes(right, builder.mul(depth, width)), align=4) if layer else zeros
    sums = [cgutils.alloca_once_value(builder, biases) for _ in rows]
    with cgutils.for_range(builder, depth) as loop:
        factors = builder.load(lanes(right, builder.mul(loop.index, width)), align=4)
        offset = element(offsets.data, loop.index)
        for window, total in zip(windows, sums, strict=True):
            product = builder.fmul(spread(element(window, offset)), factors, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for at_row, total in zip(rows, sums, strict=True):
        value, target = builder.load(total), builder.mul(at_row, width)
        if layer:
            target, floor = element(layer[0].data, at_row), spread(layer[1])
            value = builder.select(builder.fcmp_ordered(">", value, floor), value, floor)
        builder.store(value, lanes(out, target), align=4)


def _are_laid_out(*arrays: Any) -> bool:
    kinds = (types.float32, types.intp, types.intp, types.float32, types.float32, types.intp)
    return all(
        array.dtype == kind and array.layout == "C" for array, kind in zip(arrays, kinds, strict=False)
    )


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_tile(
    context: Any, row: Any, column: Any, cells: Any, starts: Any, offsets: Any, right: Any, out: Any
) -> Any:
    arrays = (cells, starts, offsets, right, out)
    signature = types.void(types.intp, types.intp, *arrays)
    return (signature, partial(_emit_tile, _FEW_ROWS)) if _are_laid_out(*arrays) else None


def _layer_tile(count: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def tile(
        context: Any,
        row: Any,
        column: Any,
        cells: Any,
        starts: Any,
        offsets: Any,
        right: Any,
        out: Any,
        targets: Any,
        floor: Any,
    ) -> Any:
        arrays = (cells, starts, offsets, right, out, targets)
        signature = types.void(types.intp, types.intp, *arrays, types.float32)
        return (signature, partial(_emit_tile, count)) if _are_laid_out(*arrays) else None

    return tile


_short_tile, _tall_tile = _layer_tile(_FEW_ROWS), _layer_tile(_MANY_ROWS)


@kernel
def apply_layer(
    cells: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    floor: float,
) -> None:
    """left @ right, plus the last row of `right`, and at least `floor`.

    left[i, k] is cells[starts[i] + offsets[k]], and is never built. `places` has a row of those starts, and
    a row of where in `out` each product goes.
    """
    starts, targets = places[0], places[1]
    if len(starts) % TILE_ROWS or right.shape[1] % TILE_COLUMNS or len(right) != len(offsets) + 1:
        raise ValueError("a product needs whole tiles of matching shapes")
    rest = len(starts) - len(starts) % (2 * _MANY_ROWS)
    for column in range(0, right.shape[1], TILE_COLUMNS):
        for row in range(0, rest, _MANY_ROWS):
            _tall_tile(row, column, cells, starts, offsets, right, out, targets, np.float32(floor))
        for row in range(rest, len(starts), _FEW_ROWS):
            _short_tile(row, column, cells, starts, offsets, right, out, targets, np.float32(floor))


@kernel
def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right. All is float32, and `out` is a whole number of tiles."""
    (rows, depth), columns = left.shape, out.shape[1]
    if rows % TILE_ROWS or columns % TILE_COLUMNS or (len(out), depth, columns) != (rows, *right.shape):
        raise ValueError("a product needs whole tiles of matching shapes")
    layout = np.empty(rows + depth, np.intp)
    for index in range(len(layout)):
        layout[index] = index * depth if index < rows else index - rows
    starts, offsets = layout[:rows], layout[rows:]
    for column in range(0, columns, TILE_COLUMNS):
        for row in range(0, rows, _FEW_ROWS):
            _multiply_tile(row, column, left, starts, offsets, right, out)
