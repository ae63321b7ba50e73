import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from onboard.compiled import blocks, images, jit, medians, scalars
from onboard.compiled.matmul import matmul
from tests.kernels import naive
from tests.kernels.naive import noise

SHAPES = [(1, 1), (2, 40), (9, 3), (23, 37)]
RADII = [(0, 0), (0, 3), (1, 1), (2, 0), (3, 5)]


def test_exp_and_log():
    x = np.linspace(-79, 79, 2001, dtype=np.float32)
    assert_allclose([scalars.fast_exp(value) for value in x], np.exp(x.astype(float)), rtol=2e-5)
    assert_allclose([scalars.fast_log(value) for value in np.exp(x)], x, atol=2e-4)


def test_random_numbers_are_splitmix64():
    assert scalars.uniform(scalars.random_state(0)) == pytest.approx(0xE220A8397B1DCDAF / 2**64)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("radii", RADII)
def test_box_mean_and_local_median(shape, radii):
    image = noise(*shape)
    assert_allclose(images.box_mean(image, *radii), naive.box_mean(image, *radii), atol=1e-5)
    assert_allclose(medians.local_median(image, *radii), naive.local_median(image, *radii), atol=1e-6)


@pytest.mark.parametrize("share", [0, 0.5, 0.7, 1])
def test_quantiles_of_any_number_of_rows(share):
    for count in range(1, 70):
        rows = noise(count, 19, seed=count)
        assert_allclose(
            medians.quantile_of_rows(rows, float(share)), np.quantile(rows, share, axis=0), atol=1e-5
        )


def test_halve_and_spread():
    image = noise(6, 10)
    assert_allclose(images.halve(image), naive.blocks(image, 2, 2).mean(axis=(1, 3)), atol=1e-6)
    assert_allclose(blocks.spread_blocks(image), naive.from_block_centres(image, 6, 80), atol=1e-6)


def test_quarter():
    image = noise(9, 44)
    assert_allclose(images.quarter(image), naive.blocks(image[:8], 4, 4).mean(axis=(1, 3)), atol=1e-6)


def test_matmul():
    left, right, out = noise(24, 7), noise(7, 48), noise(24, 48)
    matmul(left, right, out)
    assert_allclose(out, left @ right, atol=1e-5)
    with pytest.raises(ValueError, match="whole tiles"):
        matmul(noise(5, 7), right, noise(5, 48))


def test_a_change_to_a_callee_moves_its_callers_cache(tmp_path, monkeypatch):
    (tmp_path / "onboard").mkdir()
    (tmp_path / "onboard" / "caller.py").write_text("from onboard.callee import step\n")
    monkeypatch.setattr(jit, "_PACKAGE_PARENT", tmp_path)
    digests = set()
    for source in ("step = 1", "step = 2"):
        (tmp_path / "onboard" / "callee.py").write_text(source)
        digests.add(jit.source_digest("onboard.caller"))
        jit.source_digest.cache_clear()
    assert len(digests) == 2


def test_other_numba_code_keeps_its_own_cache():
    assert "sidewatch" not in numba.config.CACHE_DIR
