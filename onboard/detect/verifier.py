"""A small convolutional network that judges candidates by their chips."""

import hashlib
import io
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy import float32

from drivers.records import InputError
from onboard.compiled.images import add_scaled, copy
from onboard.compiled.jit import helper, kernel
from onboard.compiled.matmul import multiply_windows

SHIPPED_WEIGHTS = Path(__file__).with_name("verifier.npz")
FORMAT_VERSION = 1
CHIP_ROWS, CHIP_COLUMNS = 32, 64
CHIP_LEAD = 20  # columns before the candidate; the rest is room for its shadow
CHIP_SIGMAS = 8.0  # contrast is squeezed into -1 to 1, and this much reaches one half
# Kernel size, stride and output channels. Each layer pads by one cell and ends in a ReLU.
LAYERS = ((4, 2, 16), (3, 2, 32), (3, 2, 32), (3, 1, 32), (3, 2, 48))
HIDDEN = 32
FEATURES = 2 * 4 * LAYERS[-1][2]
_LARGEST_FILE_BYTES = 1 << 20


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Each matrix has a row for each input, in order of row, column and channel, then one of biases."""
    shapes: dict[str, tuple[int, ...]] = {}
    channels = 1
    for index, (size, _, outputs) in enumerate(LAYERS):
        shapes[f"convolution{index}"], channels = (size * size * channels + 1, outputs), outputs
    return shapes | {"hidden": (FEATURES + 1, HIDDEN), "output": (HIDDEN + 1, 1)}


@kernel
def cut_chips(standard: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The network's view of each candidate. Beyond the tile is zero, like any gap."""
    rows, columns = standard.shape
    chips = np.zeros((len(cells), CHIP_ROWS, CHIP_COLUMNS), float32)
    for index in range(len(cells)):
        top, left = 2 * cells[index, 0] + 1 - CHIP_ROWS // 2, 2 * cells[index, 1] - CHIP_LEAD
        for row in range(max(top, 0), min(top + CHIP_ROWS, rows)):
            source = standard[row, max(left, 0) : min(left + CHIP_COLUMNS, columns)]
            target = chips[index, row - top, max(-left, 0) :]
            for column in range(len(source)):
                target[column] = source[column] / (abs(source[column]) + float32(CHIP_SIGMAS))
    return chips


@kernel
def convolve(padded: np.ndarray, weights: np.ndarray, size: int, stride: int) -> np.ndarray:
    """One layer on an image of rows, columns and channels. Both ends carry a border of zeros."""
    height, width, channels = padded.shape
    rows, columns, outputs = (height - size) // stride + 1, (width - size) // stride + 1, weights.shape[1]
    starts, offsets = np.empty(rows * columns, np.intp), np.empty(len(weights) - 1, np.intp)
    for row in range(rows):
        for column in range(columns):
            starts[row * columns + column] = (row * width + column) * stride * channels
    for down in range(size):
        for cell in range(size * channels):
            offsets[down * size * channels + cell] = down * width * channels + cell
    sums = np.empty((rows * columns, outputs), float32)
    multiply_windows(padded, starts, offsets, weights[:-1], sums)
    biases = np.empty((columns, outputs), float32)
    for column in range(columns):
        copy(weights[-1], biases[column])
    out = np.zeros((rows + 2, columns + 2, outputs), float32)
    sources, targets, bias = sums.reshape(rows, -1), out.reshape(rows + 2, -1), biases.reshape(-1)
    for row in range(rows):
        source, target = sources[row], targets[row + 1, outputs:]
        for index in range(len(source)):
            target[index] = max(source[index] + bias[index], float32(0))
    return out


@helper
def _head(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> float:
    sums = hidden[len(hidden) - 1].copy()
    index = 0
    for row in range(1, features.shape[0] - 1):
        for column in range(1, features.shape[1] - 1):
            for value in features[row, column]:
                if value > 0:
                    add_scaled(sums, hidden[index], value)
                index += 1
    logit = output[len(sums), 0]
    for unit in range(len(sums)):
        logit += max(sums[unit], float32(0)) * output[unit, 0]
    return float(logit)


@kernel
def run_network(chips: np.ndarray, weights: tuple[np.ndarray, ...]) -> np.ndarray:
    logits = np.empty(len(chips), float32)
    padded = np.zeros((CHIP_ROWS + 2, CHIP_COLUMNS + 2, 1), float32)
    for index in range(len(chips)):
        for row in range(CHIP_ROWS):
            copy(chips[index, row], padded.reshape(CHIP_ROWS + 2, -1)[row + 1, 1 : CHIP_COLUMNS + 1])
        features = padded
        for layer in range(len(LAYERS)):
            features = convolve(features, weights[layer], LAYERS[layer][0], LAYERS[layer][1])
        logits[index] = _head(features, weights[len(LAYERS)], weights[len(LAYERS) + 1])
    return logits


def save_weights(path: Path, weights: dict[str, np.ndarray]) -> None:
    arrays = {name: weights[name].astype(float32) for name in weight_shapes()}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, version=np.array(FORMAT_VERSION), **arrays)


class Verifier:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                content = file.read(_LARGEST_FILE_BYTES)
            with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as stored:
                if (version := int(stored["version"])) != FORMAT_VERSION:
                    raise ValueError(f"format version {version} needs a newer sidewatch")
                self.weights = {name: np.ascontiguousarray(stored[name], float32) for name in weight_shapes()}
            for name, shape in weight_shapes().items():
                if self.weights[name].shape != shape or not np.isfinite(self.weights[name]).all():
                    raise ValueError(f"{name} is damaged")
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: not usable as verifier weights ({error})") from error
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        self._matrices = tuple(self.weights.values())

    def logits(self, chips: np.ndarray) -> np.ndarray:
        return run_network(chips, self._matrices)


@cache
def shipped_verifier() -> Verifier:
    return Verifier(SHIPPED_WEIGHTS)
