"""Matrix products inside kernels, with no BLAS and so no hidden threads.

numba will not keep a tile of sums in registers, so the innermost step is written as generic LLVM
vectors. LLVM lowers those to NEON, AVX2 or AVX-512 alike.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from onboard.compiled.jit import kernel

TILE_ROWS = 4
TILE_COLUMNS = 16


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    left, right, out = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
    )
    row, column = arguments[3:]
    depth, width = cgutils.unpack_tuple(builder, right.shape)
    vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
    lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), TILE_COLUMNS), None)

    def element(array: Any, at_row: Any, stride: Any, at_column: Any) -> Any:
        return builder.gep(array.data, [builder.add(builder.mul(at_row, stride), at_column)])

    def lanes(array: Any, at_row: Any) -> Any:
        return builder.bitcast(element(array, at_row, width, column), vector.as_pointer())

    rows = [builder.add(row, row.type(offset)) for offset in range(TILE_ROWS)]
    sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
    with cgutils.for_range(builder, depth) as loop:
        factors = builder.load(lanes(right, loop.index), align=4)
        for at_row, total in zip(rows, sums, strict=True):
            scalar = builder.load(element(left, at_row, depth, loop.index))
            spread = builder.insert_element(ir.Constant(vector, None), scalar, ir.IntType(32)(0))
            spread = builder.shuffle_vector(spread, spread, lane_zero)
            product = builder.fmul(spread, factors, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for at_row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), lanes(out, at_row), align=4)


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_tile(context: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    if all(array.dtype == types.float32 and array.layout == "C" for array in (left, right, out)):
        return types.void(left, right, out, types.intp, types.intp), _emit_tile
    return None


@kernel
def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right, in float32, where `out` is a whole number of tiles."""
    rows, columns = out.shape
    if rows % TILE_ROWS or columns % TILE_COLUMNS:
        raise ValueError("matmul needs whole tiles")
    if left.shape[0] != rows or right.shape[1] != columns or left.shape[1] != right.shape[0]:
        raise ValueError("matmul needs matching shapes")
    for column in range(0, columns, TILE_COLUMNS):
        for row in range(0, rows, TILE_ROWS):
            _multiply_tile(left, right, out, row, column)
