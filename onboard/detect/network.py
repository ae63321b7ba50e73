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
_ALL_ROWS = (0, 1 << 30)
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


@helper
def _rows_needed(layers: np.ndarray, rows: int, wanted: tuple[int, int]) -> np.ndarray:
    """For each layer's input, and then the output: the first and the stop of the rows that reach `wanted`."""
    spans = np.zeros((len(layers) + 1, 2), np.intp)
    spans[0, 1] = rows
    for index in range(len(layers)):
        layer = layers[index]
        spans[index + 1, 1] = (spans[index, 1] + 2 * layer[4] - (layer[0] - 1) * layer[5] - 1) // layer[3] + 1
    first, stop = wanted
    for index in range(len(layers), -1, -1):
        first = min(max(first, 0), spans[index, 1] - 1)
        stop = min(max(stop, first + 1), spans[index, 1])
        spans[index, 0], spans[index, 1], layer = first, stop, layers[max(index - 1, 0)]
        first = first * layer[3] - layer[4]
        stop = (stop - 1) * layer[3] + (layer[0] - 1) * layer[5] + 1 - layer[4]
    return spans


@helper
def _input_of(padded: np.ndarray, layer: np.ndarray, top: int, span: np.ndarray) -> np.ndarray:
    """The rows that give this span of output. `padded` has row `top` just inside its border."""
    return padded[span[0] * layer[3] - top : (span[1] - 1) * layer[3] + (layer[0] - 1) * layer[5] + 1 - top]


@kernel
def run_layers(
    picture: np.ndarray,
    place: tuple[float, float],
    wanted: tuple[int, int],
    layers: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted rows of the last layer's first channel, and that layer's input for them."""
    spans = _rows_needed(layers, len(picture), wanted)
    rows, (_, columns, channels), border = spans[0, 1] - spans[0, 0], picture.shape, layers[0, 4]
    features = np.zeros((rows + 2 * border, columns + 2 * border, channels), float32)
    sources, lines = picture.reshape(len(picture), -1), features.reshape(len(features), -1)
    for row in range(rows):
        source, target = sources[spans[0, 0] + row], lines[row + border, border * channels :]
        for at in range(len(source)):
            target[at] = source[at] / (abs(source[at]) + float32(SQUEEZE_SIGMAS))
    first, last = 0, len(layers) - 1
    for index in range(last):
        layer, border = layers[index], layers[index + 1, 4]
        size, is_mixed = layer[6], layer[7]
        matrix = weights[first : first + size].reshape(-1, layer[2])
        features = _input_of(features, layer, spans[index, 0], spans[index + 1])
        if is_mixed:
            features = convolve_mixed(features, matrix, layer, border, 0.0)
        else:
            features = convolve(features, matrix, layer, border, 0.0)
        if layer[8]:
            inside = features[border : len(features) - border, border : features.shape[1] - border]
            _put_sines(inside[:, :, layer[8]], place[0], place[1], columns)
        first += size
    features = _input_of(features, layers[last], spans[last, 0], spans[last + 1])
    return first_output(features, weights[first:].reshape(-1, layers[last, 2]), layers[last]), features


class Network:
    """Each matrix has a row for each input, in order of row, column and channel, then one of biases."""

    def __init__(self, layers: Sequence[Layer], matrices: Sequence[np.ndarray]) -> None:
        self.layers, self.matrices = tuple(layers), tuple(matrices)
        table, parts = [], []
        self.inputs = max((len(matrices[0]) - 1) // (layers[0].rows * layers[0].columns), 1)  # channels
        inputs = padded_inputs = self.inputs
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
        self, picture: np.ndarray, bottom: float = 0.0, left: float = 0.0, rows: tuple[int, int] = _ALL_ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        """A logit for each output cell in these `rows`, and the features that gave it.

        Any channels are the picture's last axis.
        The first return, if known, and the picture's near edge lie so many of its columns from the sonar.
        """
        cells = picture.reshape(*picture.shape[:2], self.inputs)
        return run_layers(cells, (bottom, left), rows, self._table, self._weights)
