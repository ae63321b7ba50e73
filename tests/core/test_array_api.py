import numpy as np
import pytest

from onboard import InputError, methods

CLEAN = np.full((96, 128), 0.4)
CLEAN[40:56, 50:60], CLEAN[40:56, 60:85] = 0.9, 0.08
NOISY = (CLEAN + np.random.default_rng(0).normal(0, 0.05, CLEAN.shape)).clip(0, 1)


def test_neutrosophic_sets():
    truth, indeterminacy, falsity, beta = methods.neutrosophic(255 * NOISY)
    assert (truth.min(), truth.max(), indeterminacy.min(), indeterminacy.max()) == pytest.approx(
        (0, 1, 0, 1), abs=1e-5
    )
    assert truth[48, 55] > 0.9 > 0.1 > falsity[48, 55]
    assert 0.9 < beta < 0.99


@pytest.mark.parametrize("method", [methods.PAPER, methods.Product()], ids=["paper", "product"])
def test_the_strongest_target_is_the_object(method):
    scores, ((row, column, _), *_) = methods.find_targets(NOISY, method)
    assert scores.shape == NOISY.shape
    assert 40 < row < 56
    assert 50 < column < 85


@pytest.mark.parametrize("method", [methods.PAPER, methods.PLAIN_DIFFUSION, methods.Product()])
@pytest.mark.parametrize("shape", [(16, 17), (31, 67)])
def test_a_constant_picture_has_no_target(method, shape):
    scores, centres = methods.find_targets(np.full(shape, 9), method)
    assert np.isfinite(scores).all()
    assert centres == []


def test_denoise_then_segment():
    smooth = methods.denoise(NOISY)
    assert (smooth - CLEAN).std() < 0.35 * (NOISY - CLEAN).std()
    assert np.mean(methods.segment(smooth) == np.digitize(CLEAN, (0.2, 0.6))) > 0.995


def test_minimise():
    point, cost = methods.minimise(lambda x: ((x - (1, -2)) ** 2).sum(), [-5, -5], [5, 5], global_rounds=10)
    assert (*point, cost) == pytest.approx((1, -2, 0), abs=1e-3)


@pytest.mark.parametrize(
    "picture", [np.ones(50), np.ones((4, 50)), np.ones((30, 30, 3)), np.full((30, 30), np.nan)]
)
def test_what_is_no_picture_is_refused(picture):
    with pytest.raises(InputError, match="picture"):
        methods.denoise(picture)
