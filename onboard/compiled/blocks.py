"""From rows of cells to blocks of eight, and back. numba's own loops are slow on runs this short."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import float32

from onboard.compiled.images import BLOCK
from onboard.compiled.jit import helper, kernel

_VECTOR = ir.VectorType(ir.FloatType(), BLOCK)


def _block_at(context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0) -> Any:
    cells = context.make_array(signature.args[at])(context, builder, arguments[at]).data
    return builder.bitcast(builder.gep(cells, [arguments[at + 1]]), _VECTOR.as_pointer())


def _lanes(*lanes: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)


def _emit_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values, count = builder.load(_block_at(context, builder, signature, arguments), align=4), BLOCK
    if len(arguments) > 2:
        factors = builder.load(_block_at(context, builder, signature, arguments, 2), align=4)
        values = builder.fmul(values, factors)
    while count := count // 2:
        halves = (builder.shuffle_vector(values, values, _lanes(*range(at, at + count))) for at in (0, count))
        values = builder.fadd(*halves)
    return builder.extract_element(values, ir.IntType(32)(0))


def _emit_ramp(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    starts, rises = (
        builder.shuffle_vector(
            one := builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0)), one, _lanes(*[0] * BLOCK)
        )
        for value in arguments[2:]
    )
    shares = ir.Constant(_VECTOR, [(cell + 0.5) / BLOCK for cell in range(BLOCK)])
    ramp = builder.fadd(starts, builder.fmul(rises, shares, flags=["contract"]), flags=["contract"])
    builder.store(ramp, _block_at(context, builder, signature, arguments), align=4)


def _is_plain(cells: Any) -> bool:
    return bool(cells.dtype == types.float32 and cells.layout == "C")


@intrinsic  # type: ignore[untyped-decorator]
def _block_sum(context: Any, cells: Any, first: Any) -> Any:
    return (types.float32(cells, types.intp), _emit_sum) if _is_plain(cells) else None


@intrinsic  # type: ignore[untyped-decorator]
def block_product(context: Any, cells: Any, first: Any, factors: Any, first_factor: Any) -> Any:
    """The dot product of one block of each, from these flat indices."""
    signature = types.float32(cells, types.intp, factors, types.intp)
    return (signature, _emit_sum) if _is_plain(cells) and _is_plain(factors) else None


@intrinsic  # type: ignore[untyped-decorator]
def _put_ramp(context: Any, cells: Any, first: Any, start: Any, rise: Any) -> Any:
    signature = types.void(cells, types.intp, types.float32, types.float32)
    return (signature, _emit_ramp) if _is_plain(cells) else None


@helper
def block_means(values: np.ndarray, out: np.ndarray) -> None:
    """The mean of each block of one row."""
    for block in range(min(len(out), len(values) // BLOCK)):
        out[block] = _block_sum(values, block * BLOCK) * float32(1 / BLOCK)


@kernel
def spread_blocks(blocks: np.ndarray) -> np.ndarray:
    """Interpolate values at the centres of blocks to every column."""
    rows, count = blocks.shape
    out = np.empty((rows, count * BLOCK), float32)
    for row in range(rows):
        source, target = blocks[row], out[row]
        _put_ramp(target, 0, source[0], float32(0))
        _put_ramp(target, (count - 1) * BLOCK, source[count - 1], float32(0))
        for block in range(count - 1):
            _put_ramp(target, block * BLOCK + BLOCK // 2, source[block], source[block + 1] - source[block])
    return out


@helper
def blend_block_rows(blocks: np.ndarray, row: int, out: np.ndarray) -> None:
    """Interpolate values at the centres of blocks to one row."""
    position = min(max((row + 0.5) / BLOCK - 0.5, 0.0), len(blocks) - 1.0)
    upper, lower = blocks[int(position)], blocks[min(int(position) + 1, len(blocks) - 1)]
    share = float32(position - int(position))
    for column in range(len(out)):
        out[column] = upper[column] + share * (lower[column] - upper[column])
