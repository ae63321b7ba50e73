from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from onboard.detect.network import SQUEEZE_SIGMAS, Layer, Network
from tests.kernels.naive import noise


def convolved(features, layer, matrix):
    padded = np.pad(features, ((layer.padding,) * 2,) * 2 + ((0, 0),))
    out = np.empty((*layer.shape_after(*features.shape[:2]), layer.outputs))
    for row, column in np.ndindex(out.shape[:2]):
        rest = padded[row * layer.stride :: layer.dilation, column * layer.stride :: layer.dilation]
        out[row, column] = rest[: layer.rows, : layer.columns].ravel() @ matrix[:-1] + matrix[-1]
    return out


@pytest.mark.parametrize("rows", [3, 4, 5, 10, 16, 23])
@pytest.mark.parametrize(
    "middle",
    [
        Layer(3, 3, 16, padding=1),
        Layer(3, 3, 20, padding=2, dilation=2),
        Layer(3, 5, 7, padding=4, dilation=3),
        Layer(3, 1, 7, padding=2),
        Layer(3, 3, 32),
        Layer(4, 2, 9, stride=2, padding=1),
    ],
)
@pytest.mark.parametrize("last", [Layer(1, 1, 1), Layer(1, 3, 2, stride=2)])
def test_a_network_is_its_convolutions_in_turn(rows, middle, last):
    layers, random = [Layer(3, 3, 5, padding=1), middle, last], np.random.default_rng(rows)
    standard, matrices = 5 * noise(rows, 13), []
    expected = (standard / (np.abs(standard) + SQUEEZE_SIGMAS))[..., None]
    for layer in layers:
        before = np.maximum(expected, 0) if matrices else expected
        matrices.append(
            random.normal(0, 0.3, (layer.rows * layer.columns * before.shape[2] + 1, layer.outputs))
        )
        expected = convolved(before, layer, matrices[-1])
    network = Network(layers, matrices)
    logits, features = network.run(standard)
    assert_allclose(logits, expected[..., 0], atol=1e-4)
    assert_allclose(features[..., : middle.outputs], before[: (len(logits) - 1) * last.stride + 1], atol=1e-4)
    for first, stop in combinations(range(len(logits) + 1), 2):
        part, _ = network.run(standard, rows=(first, stop))
        assert_allclose(part, expected[first:stop, :, 0], atol=1e-4)
