"""The coarse level, its regions, and the compiled ray caster."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from drivers.simulator.raycast import bin_by_range, cast
from onboard.desk.learning.render import cast_rows
from onboard.detect import large, pyramid, regions, texture
from onboard.detect.candidate import CANDIDATE
from tests.kernels import naive
from tests.kernels.naive import noise

IMAGE, OTHER = noise(40, 64), noise(40, 64, seed=1)
NO_WATER, ALL_VALID = np.zeros(40, np.float32), np.ones(40, bool)


def test_coarse_cells():
    contrast, _, bottom, _ = pyramid.coarsen(IMAGE, OTHER, OTHER[:, 0].copy(), ALL_VALID, 2)
    assert_allclose(contrast, IMAGE[2:38].reshape(9, 4, 16, 4).mean(axis=(1, 3)), atol=1e-5)
    assert_allclose(bottom, OTHER[4:38:4, 0] / 4)
    contrast, sigmas = IMAGE * np.linspace(0.05, 0.4, 64, dtype=np.float32), np.full(8, 0.2, np.float32)
    standard, seen = pyramid.in_remembered_sigmas(contrast, sigmas), texture.roughness(contrast, contrast)[0]
    assert_allclose(standard, contrast / seen.clip(0.15, 0.208).repeat(8), rtol=1e-5)
    is_odd = (np.abs(standard) > 3.2) & (np.abs(contrast) > 0.22)
    assert_array_equal(
        pyramid.odd_cells(standard, contrast, NO_WATER + 50),
        is_odd * (1 + ((IMAGE > 0) & (np.arange(64) > 55))),
    )


def test_an_odd_cell_stays_so_only_if_the_landmarks_do_not_explain_it():
    standard, landmarks = (
        IMAGE * np.where(np.arange(64) > 50, np.float32(2), np.float32(1)),
        np.empty((16, 18), np.float32),
    )
    kinds = (np.abs(standard) > 2).astype(np.uint8)
    cells = np.argwhere(kinds)
    pyramid.clear_explained(standard, landmarks, (0, 16, 0, True), kinds)
    width = np.median(np.median(naive.squared_distances(landmarks, landmarks), axis=0))
    patches = np.array([naive.patch(standard, *cell) for cell in cells])
    is_sparse = -np.log(np.exp(-naive.squared_distances(patches, landmarks) / width).mean(axis=1)) > 2
    assert_array_equal(np.argwhere(kinds), cells[is_sparse])
    assert 0 < is_sparse.sum() < len(cells)


def test_a_rows_gain_is_found_whether_most_of_it_is_shaded_or_lit():
    expected = np.zeros_like(IMAGE)
    expected[10:20, 20:], expected[30, 24:] = -2, 1
    level = expected + OTHER[0] + 0.1 * IMAGE[:, :1]
    assert_allclose(pyramid.residuals_of(level, OTHER[0].copy()), expected, atol=1e-5)


def test_a_hull_is_marked_hardly_remembered_and_claims_its_deck_but_a_smooth_change_is_not():
    level, kinds, memory = (
        np.zeros_like(IMAGE),
        np.zeros(IMAGE.shape, np.uint8),
        np.float32([[0], [0.1]]).repeat(64, 1),
    )
    level[:, 30:45], level[:, 26:30] = -2, 0.7
    level[:, 48:] = -0.6 * np.sin(np.linspace(0, np.pi, 16))
    pyramid.mark_lasting(level, NO_WATER, ALL_VALID, memory, np.zeros_like(IMAGE), kinds)
    assert_array_equal(kinds, (level == -2) * pyramid.DEEP_SHADOW + (level > 0.5) * pyramid.BRIGHT)
    assert np.abs(memory[0, 26:45]).max() < 0.04
    is_bright = np.zeros(IMAGE.shape, bool)
    large.add_decks(np.exp(level), kinds, level == -2, is_bright)
    assert_array_equal(is_bright, level > 0.5)


@pytest.mark.parametrize(("gap", "is_joined"), [(12, True), (13, False)])
def test_earlier_parts_are_sought_as_far_back_as_they_can_join_a_new_one(gap, is_joined):
    kinds = np.zeros((100, 32), np.uint8)
    kinds[88:, 4:10] = kinds[76 - gap : 88 - gap, 4:10] = kinds[:12, 4:10] = pyramid.BRIGHT
    coarse = SimpleNamespace(kinds=kinds, standard=np.float32(5) * kinds, rows=100, fresh=90)
    (region,) = regions.find_regions(coarse)
    assert (region.top, region.bottom) == (76 - gap if is_joined else 88, 100)
    assert_array_equal(region.mask, (kinds > 0) & (np.arange(100) >= region.top)[:, None])
    assert region.candidate["wholeness"] == (0.5 if is_joined else 1)


@pytest.mark.parametrize(
    ("gap", "debris_column", "is_joined"), [(24, 7, True), (25, 7, False), (24, 25, False)]
)
def test_debris_joins_parts_that_lie_twice_as_far_apart(gap, debris_column, is_joined):
    kinds = np.zeros((100, 32), np.uint8)
    kinds[88:, 4:10] = kinds[76 - gap : 88 - gap, 4:10] = pyramid.BRIGHT
    kinds[90 - gap : 86 : 4, debris_column] = pyramid.ODD
    coarse = SimpleNamespace(kinds=kinds, standard=np.float32(5) * kinds, rows=100, fresh=90)
    (region,) = regions.find_regions(coarse)
    assert (region.top, region.mask.sum()) == ((76 - gap, 144) if is_joined else (88, 72))


def test_a_speck_beyond_a_hulls_end_is_no_part_of_it():
    classes = np.ones((30, 20), np.uint8)
    classes[10:20, 8:16], classes[10:27, 4:8] = 0, 2
    classes[9, 7] = classes[8, 8] = classes[7, 3] = classes[6, 3] = 2
    highlight, _ = large.large_object(classes, np.ones((30, 20), bool), np.zeros((30, 20), bool))
    assert np.flatnonzero(highlight.any(axis=1)).tolist() == list(range(8, 24))


def test_a_hull_is_as_long_as_the_shadow_beside_it():
    classes = np.ones((30, 20), np.uint8)
    classes[5:25, 8:16], classes[15:25, 4:8] = 0, 2
    classes[25:27, 14:19] = 0  # a mast's shadow, which starts far from the hull
    highlight, _ = large.large_object(classes, np.ones((30, 20), bool), np.zeros((30, 20), bool))
    assert np.flatnonzero(highlight.any(axis=1)).tolist() == list(range(5, 25))
    assert np.flatnonzero(highlight.any(axis=0)).tolist() == list(range(4, 8))


def test_large_parts_and_their_features():
    kinds = ((IMAGE > 0.45) * np.where(OTHER > 0, pyramid.BRIGHT, pyramid.DEEP_SHADOW)).astype(np.uint8)
    expected = np.zeros(IMAGE.shape)
    for cell in np.argwhere(kinds):
        if not expected[tuple(cell)]:
            part = naive.connected(kinds > 0, *cell, 1)
            lit_runs = (part & (kinds == pyramid.BRIGHT)).any(axis=0).tobytes().split(b"\0")
            extent = max(1 + np.ptp(np.nonzero(part)[0]), *map(len, lit_runs))
            expected[part] = part.sum() if part.sum() >= 18 and extent >= 9 else -1
    parts, candidate = regions.large_parts(kinds, 0), np.zeros(1, CANDIDATE)
    assert_array_equal(parts, expected.clip(0))
    assert not len(regions.large_parts(kinds * (np.arange(40) < 30)[:, None].astype(np.uint8), 30))

    regions.describe(parts, kinds, 9 * OTHER, (0, 40), candidate)
    is_bright = (parts > 0) & (OTHER > 0)
    features = {
        "brightness": math.log1p(((np.minimum(9 * OTHER[is_bright], 15) - 3.2) ** 2).sum()),
        "deep_shadow": math.log1p(np.sum((parts > 0) & (OTHER < 0))),
        "wholeness": parts.max() / np.count_nonzero(parts),
        "lit": is_bright.any(axis=1).mean(),
    }
    assert {name: candidate[name][0] for name in features} == pytest.approx(features, rel=1e-4)


def test_the_compiled_ray_caster_is_the_simulators():
    ground_m = 0.06 * np.arange(400)
    heights_m = np.float32([0.4 * np.exp(-((ground_m - 12) ** 2) / 0.2) + 0.02 * np.sin(5 * ground_m)])
    bed, echo = cast_rows(heights_m, heights_m > 0.1, np.float32([4]), 0.06)
    slant_m, energy = cast(ground_m, 4 - heights_m)
    for ours, is_part in ((bed, heights_m <= 0.1), (echo, heights_m > 0.1)):
        theirs = bin_by_range(slant_m, energy * is_part / 0.06, 0.06, 400)
        assert_allclose(ours.cumsum()[85:390], theirs.cumsum()[85:390], atol=0.75)
    assert not (bed + echo)[0, 215:230].any()
