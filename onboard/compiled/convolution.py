"""One layer of a network, on rows, columns and channels of float32.

A `layer` is its kernel's rows and columns, its outputs, stride, padding and dilation. Its `weights` have a
row for each input, in order of row, column and channel, and then one of biases.
"""

import numpy as np
from numpy import float32

from onboard.compiled.blocks import block_product
from onboard.compiled.images import BLOCK
from onboard.compiled.jit import helper, kernel
from onboard.compiled.matmul import NO_FLOOR, TILE_ROWS, apply_layer

# Winograd's F(4, 3): four rows of output from six products in place of twelve.
_KERNEL_MIX = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
# Each mixes five neighbouring rows of the six: the first five, and in the last row of a table the last five.
_INPUT_MIX = np.array(
    [
        [4, 0, -5, 0, 1],
        [0, -4, -4, 1, 1],
        [0, 4, -4, -1, 1],
        [0, -2, -1, 2, 1],
        [0, 2, -1, -2, 1],
        [4, 0, -5, 0, 1],
    ],
    float32,
)
_OUTPUT_MIX = np.array([[1, 1, 1, 1, 1], [0, 1, -1, 2, -2], [0, 1, 1, 4, 4], [1, -1, 8, -8, 1]], float32)
PRODUCTS = len(_KERNEL_MIX)


@helper
def _offsets(kernel_rows: int, layer: np.ndarray, width: int, channels: int) -> np.ndarray:
    """Of each input, from the first."""
    offsets = np.empty(kernel_rows * layer[1] * channels, np.intp)
    for down in range(kernel_rows):
        for right in range(layer[1]):
            first = (down * layer[1] + right) * channels
            for channel in range(channels):
                offsets[first + channel] = (down * width + right) * layer[5] * channels + channel
    return offsets


@kernel
def _bordered(shape: tuple[int, int, int], layer: np.ndarray, border: int) -> tuple[np.ndarray, int, int]:
    """Room for the output of an input of this shape, inside a border of zeros; and its rows and columns."""
    rows = (shape[0] - (layer[0] - 1) * layer[5] - 1) // layer[3] + 1
    columns = (shape[1] - (layer[1] - 1) * layer[5] - 1) // layer[3] + 1
    out = np.empty((rows + 2 * border, columns + 2 * border, layer[2]), float32)
    out[:border], out[border + rows :] = 0, 0
    for row in range(border, border + rows * (border > 0)):
        out[row, :border], out[row, border + columns :] = 0, 0
    return out, rows, columns


@kernel
def _places(rows: int, columns: int, steps: tuple[int, int, int, int], first_target: int) -> np.ndarray:
    """For `apply_layer`. `steps` are of a row and of a cell, in the input and then the output."""
    places = np.empty((2, -(-rows * columns // TILE_ROWS) * TILE_ROWS), np.intp)
    for row in range(rows):
        starts, targets = places[0, row * columns :], places[1, row * columns :]
        for column in range(columns):
            starts[column] = row * steps[0] + column * steps[1]
            targets[column] = first_target + row * steps[2] + column * steps[3]
    # Cells beyond the last fill up its tile, and repeat the first.
    for cell in range(rows * columns, places.shape[1]):
        places[0, cell], places[1, cell] = 0, first_target
    return places


@kernel
def convolve(
    padded: np.ndarray, weights: np.ndarray, layer: np.ndarray, border: int, floor: float
) -> np.ndarray:
    """max(weights * padded + bias, floor), inside a `border` of zeros."""
    (_, width, channels), outputs, stride = padded.shape, layer[2], layer[3]
    out, rows, columns = _bordered(padded.shape, layer, border)
    steps = (stride * width * channels, stride * channels, out.shape[1] * outputs, outputs)
    places = _places(rows, columns, steps, border * (steps[2] + outputs))
    apply_layer(padded, places, _offsets(layer[0], layer, width, channels), weights, out, floor)
    return out


@kernel
def first_output(padded: np.ndarray, weights: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """The first channel of weights * padded + bias."""
    if layer[0] * layer[1] * layer[3] > 1 or padded.shape[2] % BLOCK:
        return convolve(padded, weights, layer, 0, NO_FLOOR)[:, :, 0].copy()
    out, factors = np.empty(padded.shape[:2], float32), weights[:, 0].copy()
    logits, channels = out.reshape(-1), padded.shape[2]
    for cell in range(len(logits)):
        total = factors[channels]
        for first in range(0, channels, BLOCK):
            total += block_product(padded, cell * channels + first, factors, first)
        logits[cell] = total
    return out


def mixed_weights(weights: np.ndarray) -> np.ndarray:
    """For `convolve_mixed`: each product's in turn. The second adds to every row, so it takes the bias."""
    mixed = np.einsum("pr,rio->pio", _KERNEL_MIX, weights[:-1].reshape(3, -1, weights.shape[1]))
    biases = np.outer(np.arange(PRODUCTS) == 1, weights[-1])[:, None]
    return np.concatenate((mixed, biases), axis=1, dtype=float32).reshape(-1, weights.shape[1])


@kernel
def _mix(lines: np.ndarray, row: int, step: int, shares: np.ndarray, floor: float, out: np.ndarray) -> None:
    """A weighted sum of five lines. One beyond the last could only reach output that is not wanted."""
    last, (one, two, three, four, five) = len(lines) - 1, shares
    first, second, third = (
        lines[min(row, last)],
        lines[min(row + step, last)],
        lines[min(row + 2 * step, last)],
    )
    fourth, fifth = lines[min(row + 3 * step, last)], lines[min(row + 4 * step, last)]
    for at in range(len(out)):
        total = one * first[at] + two * second[at] + three * third[at] + four * fourth[at] + five * fifth[at]
        out[at] = max(total, float32(floor))


@kernel
def convolve_mixed(
    padded: np.ndarray, weights: np.ndarray, layer: np.ndarray, border: int, floor: float
) -> np.ndarray:
    """`convolve` in half the multiplications, for a kernel of three rows and a stride of 1."""
    (height, width, channels), outputs, step = padded.shape, layer[2], layer[5]
    out, rows, columns = _bordered(padded.shape, layer, border)
    lines, targets, depth = padded.reshape(height, -1), out.reshape(len(out), -1), len(weights) // PRODUCTS
    places, offsets = _places(1, columns, (0, channels, 0, outputs), 0), _offsets(1, layer, width, channels)
    mixed, products = (
        np.empty((1, width, channels), float32),
        np.empty((PRODUCTS, 1, columns, outputs), float32),
    )
    line, sums = mixed.reshape(-1), products.reshape(PRODUCTS, -1)
    for phase in range(step):
        for top in range(phase, rows, 4 * step):
            for index in range(PRODUCTS):
                _mix(lines, top + step * (index == 5), step, _INPUT_MIX[index], NO_FLOOR, line)
                own = weights[index * depth : (index + 1) * depth]
                apply_layer(mixed, places, offsets, own, products[index], NO_FLOOR)
            for index, row in enumerate(range(top, min(top + 4 * step, rows), step)):
                target = targets[row + border, border * outputs : (border + columns) * outputs]
                _mix(sums, int(index == 3), 1, _OUTPUT_MIX[index], floor, target)
    return out
