"""Runs a stack of convolutions that a weights file describes."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy import float32

from onboard.compiled.convolution import convolve, convolve_mixed, first_output, mixed_weights
from onboard.compiled.jit import helper, kernel
from onboard.compiled.matmul import TILE_COLUMNS

_CACHE_LINE_BYTES = 64
STEEPEST_SINE = 1.25  # above 1 is in the water
SQUEEZE_SIGMAS = 8.0  # a network sees contrast squeezed into -1 to 1, and this much reaches one half


class Layer(Struct, frozen=True, forbid_unknown_fields=True):
    """One convolution. All but a network's last end in a ReLU."""

    rows: Annotated[int, Meta(ge=1, le=16)]
    columns: Annotated[int, Meta(ge=1, le=16)]
    outputs: Annotated[int, Meta(ge=1, le=256)]
    stride: Annotated[int, Meta(ge=1, le=4)] = 1
    padding: Annotated[int, Meta(ge=0, le=8)] = 0
    dilation: Annotated[int, Meta(ge=1, le=8)] = 1
    adds_angle: bool = False  # as one more channel, since it decides how long a shadow to expect

    @property
    def channels(self) -> int:
        """That the next layer takes."""
        return self.outputs + self.adds_angle

    def shape_after(self, rows: int, columns: int) -> tuple[int, int]:
        """The size of this layer's output."""
        reach = 2 * self.padding - 1
        return (
            (rows + reach - (self.rows - 1) * self.dilation) // self.stride + 1,
            (columns + reach - (self.columns - 1) * self.dilation) // self.stride + 1,
        )


@helper
def _put_sines(channel: np.ndarray, bottom: float, left: float, width: int) -> None:
    """Sine of the grazing angle = bottom / slant range, in columns spread evenly over the input's `width`."""
    for column in range(channel.shape[1]):
        slant = max(left + (column + 0.5) * width / channel.shape[1], 1.0)
        channel[:, column] = min(bottom / slant, STEEPEST_SINE)


@kernel
def run_layers(
    standard: np.ndarray, bottom: float, left: float, layers: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The last layer's first channel, and that layer's input."""
    rows, columns = standard.shape
    border = layers[0, 4]
    features = np.zeros((rows + 2 * border, columns + 2 * border, 1), float32)
    for row in range(rows):
        source, target = standard[row], features.reshape(rows + 2 * border, -1)[row + border, border:]
        for column in range(columns):
            target[column] = source[column] / (abs(source[column]) + float32(SQUEEZE_SIGMAS))
    first = 0
    for index in range(len(layers) - 1):
        layer, border = layers[index], layers[index + 1, 4]
        size, is_mixed = layer[6], layer[7]
        matrix = weights[first : first + size].reshape(-1, layer[2])
        if is_mixed:
            features = convolve_mixed(features, matrix, layer, border, 0.0)
        else:
            features = convolve(features, matrix, layer, border, 0.0)
        if layer[8]:
            inside = features[border : len(features) - border, border : features.shape[1] - border]
            _put_sines(inside[:, :, layer[8]], bottom, left, columns)
        first += size
    return first_output(features, weights[first:].reshape(-1, layers[-1, 2]), layers[-1]), features


class Network:
    """Each matrix has a row for each input, in order of row, column and channel, then one of biases."""

    def __init__(self, layers: Sequence[Layer], matrices: Sequence[np.ndarray]) -> None:
        self.layers, self.matrices = tuple(layers), tuple(matrices)
        table, parts, inputs, padded_inputs = [], [], 1, 1
        for number, (layer, matrix) in enumerate(zip(layers, matrices, strict=True)):
            area = layer.rows * layer.columns
            if matrix.shape != (area * inputs + 1, layer.outputs) or not np.isfinite(matrix).all():
                raise ValueError(f"layer {number} is damaged")
            # Products are made in whole vectors, so channels are filled up with zeros.
            outputs = -(-layer.channels // TILE_COLUMNS) * TILE_COLUMNS
            padded = np.zeros((area * padded_inputs + 1, outputs), float32)
            padded[:-1].reshape(area, padded_inputs, outputs)[:, :inputs, : layer.outputs] = matrix[
                :-1
            ].reshape(area, inputs, -1)
            padded[-1, : layer.outputs] = matrix[-1]
            # An unpadded layer's output is too small to repay the mixing.
            is_mixed = (layer.rows, layer.stride) == (3, 1) and layer.padding > 0 and number < len(layers) - 1
            parts.append((mixed_weights(padded) if is_mixed else padded).ravel())
            shape = (layer.rows, layer.columns, outputs, layer.stride, layer.padding, layer.dilation)
            table.append((*shape, len(parts[-1]), is_mixed, layer.outputs * layer.adds_angle))
            inputs, padded_inputs = layer.channels, outputs
        # A vector that straddles two cache lines takes two loads.
        size = sum(map(len, parts))
        room = np.empty(size + _CACHE_LINE_BYTES // 4, float32)
        self._weights = np.concatenate(parts, out=room[-room.ctypes.data % _CACHE_LINE_BYTES // 4 :][:size])
        self._table = np.array(table, np.intp)

    def shape_after(self, rows: int, columns: int) -> tuple[int, int]:
        """The size of the output; (0, 0) if the input is too small."""
        for layer in self.layers:
            rows, columns = layer.shape_after(rows, columns)
            if min(rows, columns) < 1:
                return 0, 0
        return rows, columns

    def run(
        self, standard: np.ndarray, bottom: float = 0.0, left: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """A logit for each output cell, and the features that gave it.

        The first return, if known, and the picture's near edge lie so many of its columns from the sonar.
        """
        return run_layers(standard, bottom, left, self._table, self._weights)
