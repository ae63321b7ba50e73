"""Matrix products inside kernels, with no BLAS and so no hidden threads.

numba will not keep a tile of sums in registers, so the innermost step is written as generic LLVM
vectors. LLVM lowers those to NEON, AVX2 or AVX-512 alike.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from onboard.compiled.jit import kernel

TILE_ROWS = 8
TILE_COLUMNS = 16
_VECTOR = ir.VectorType(ir.FloatType(), TILE_COLUMNS)


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    cells, starts, offsets, right, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:5], arguments[:5], strict=True)
    )
    row, column = arguments[5:]
    depth, width = cgutils.unpack_tuple(builder, right.shape)
    zeros, lane_zero = (
        ir.Constant(_VECTOR, None),
        ir.Constant(ir.VectorType(ir.IntType(32), TILE_COLUMNS), None),
    )

    def element(pointer: Any, index: Any) -> Any:
        return builder.load(builder.gep(pointer, [index]))

    def lanes(array: Any, at_row: Any) -> Any:
        first = builder.gep(array.data, [builder.add(builder.mul(at_row, width), column)])
        return builder.bitcast(first, _VECTOR.as_pointer())

    # Only 512-bit registers hold a whole tile; narrower ones take half at a time.
    at_once = TILE_ROWS if binding.get_host_cpu_features().get("avx512f") else TILE_ROWS // 2
    for first in range(0, TILE_ROWS, at_once):
        rows = [builder.add(row, row.type(first + offset)) for offset in range(at_once)]
        windows = [builder.gep(cells.data, [element(starts.data, at_row)]) for at_row in rows]
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            factors, offset = (
                builder.load(lanes(right, loop.index), align=4),
                element(offsets.data, loop.index),
            )
            for window, total in zip(windows, sums, strict=True):
                spread = builder.insert_element(zeros, element(window, offset), ir.IntType(32)(0))
                product = builder.fmul(
                    builder.shuffle_vector(spread, spread, lane_zero), factors, flags=["contract"]
                )
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for at_row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), lanes(out, at_row), align=4)


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_tile(
    context: Any, cells: Any, starts: Any, offsets: Any, right: Any, out: Any, row: Any, column: Any
) -> Any:
    arrays = (cells, starts, offsets, right, out)
    kinds = (types.float32, types.intp, types.intp, types.float32, types.float32)
    if all(array.dtype == kind and array.layout == "C" for array, kind in zip(arrays, kinds, strict=True)):
        return types.void(*arrays, types.intp, types.intp), _emit_tile
    return None


@kernel
def multiply_windows(
    cells: np.ndarray, starts: np.ndarray, offsets: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """out = left @ right, where left[i, k] is cells[starts[i] + offsets[k]] and is never built.

    All is float32, and `out` is a whole number of tiles.
    """
    rows, columns = out.shape
    if (
        rows % TILE_ROWS
        or columns % TILE_COLUMNS
        or (rows, len(offsets), columns) != (len(starts), *right.shape)
    ):
        raise ValueError("a product needs whole tiles of matching shapes")
    for column in range(0, columns, TILE_COLUMNS):
        for row in range(0, rows, TILE_ROWS):
            _multiply_tile(cells, starts, offsets, right, out, row, column)


@kernel
def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    rows, depth = left.shape
    layout = np.empty(rows + depth, np.intp)
    for index in range(len(layout)):
        layout[index] = index * depth if index < rows else index - rows
    multiply_windows(left, layout[:rows], layout[rows:], right, out)
