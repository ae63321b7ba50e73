"""Stages 1 to 3: paper A."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onboard.compiled.scalars import random_state
from onboard.detect import candidates, clutter, diffusion, neutrosophic, pyramid, search, shadow, texture
from onboard.detect.fractal import fractal_dimension
from onboard.detect.morphology import peaks
from tests.kernels import naive
from tests.kernels.naive import noise

IMAGE, OTHER = noise(40, 64), noise(40, 64, seed=1)


def test_neutrosophic_transform():
    truth, doubt = (
        neutrosophic.truth_of(OTHER, -2.0, 3.0),
        neutrosophic.indeterminacy_of(IMAGE, OTHER, 0.0, 3.0),
    )
    assert_allclose(truth, np.clip((OTHER + 2) / 5, 0, 1), atol=1e-6)
    assert_allclose(doubt, np.minimum(np.abs(IMAGE - OTHER) / 3, 1), atol=1e-6)
    shares = np.unique((doubt * 255).astype(int), return_counts=True)[1] / doubt.size
    beta = neutrosophic.adaptive_beta(doubt, 1)
    assert beta == pytest.approx(0.99 + 0.09 * (shares * np.log2(shares)).sum() / math.log2(doubt.size))
    expected = np.where(doubt < beta, truth, np.where(truth <= 0.5, 2 * truth**2, 1 - 2 * (1 - truth) ** 2))
    neutrosophic.enhance(truth, doubt, beta)
    assert_allclose(truth, expected, atol=1e-6)


def test_sigmas_are_capped_only_beyond_nadir():
    sigmas = np.abs(IMAGE)
    expected = np.hstack((sigmas[:, :5], sigmas[:, 5:].clip(max=0.45)))
    assert_allclose(texture.capped(sigmas, 2.0 * texture.BLOCK), expected)


def test_texture():
    assert_allclose(texture.softened(IMAGE, 0.3), np.expm1(0.3 * IMAGE.clip(-2.2, 2.2)) / 0.3, atol=1e-4)
    assert texture.robust_sigma(IMAGE**3) == pytest.approx(naive.robust_sigma(IMAGE**3), rel=1e-3)
    sigmas = texture.roughness(IMAGE, OTHER)
    assert_allclose(
        sigmas,
        naive.local_median(1.2533 * naive.blocks(np.abs(OTHER), 8, 8).mean(axis=(1, 3)), 2, 2),
        rtol=1e-4,
    )
    gains, smoothed = naive.from_block_centres(1 / sigmas, 40, 64), OTHER.copy()
    assert_allclose(texture.standardise(IMAGE, smoothed, sigmas), IMAGE * gains, rtol=1e-4)
    assert_allclose(smoothed, OTHER * gains, rtol=1e-4)


def test_pooling():
    highlight, pooled = search.pool(IMAGE, 20 * OTHER)
    assert_allclose(highlight, 40 * naive.blocks(IMAGE, 2, 2).max(axis=(1, 3)) - 20, atol=1e-4)
    assert_allclose(pooled, naive.blocks(20 * OTHER, 2, 2).mean(axis=(1, 3)).clip(-10, 10), atol=1e-4)


def test_shadow_gate_and_evidence():
    assert_array_equal(shadow.is_lit_seabed(IMAGE.round(), 2 * OTHER), (IMAGE.round() != 0) & (OTHER > -1))
    expected = np.zeros(IMAGE.shape)
    for row_radius, column_radius, gap in ((0, 1, 2), (1, 1, 2), (0, 3, 3), (1, 3, 4)):
        means = naive.box_mean(IMAGE, row_radius, column_radius)
        for row, column in np.ndindex(IMAGE.shape):
            behind = means[row, column + column_radius + 1 :][: gap + 1] / naive.robust_sigma(means)
            expected[row, column] = max(expected[row, column], -behind.min(initial=0))
    assert_allclose(shadow.shadow_behind(IMAGE, np.zeros(80, np.float32)), expected, atol=1e-3)


def test_a_shadow_ends_at_the_first_long_stretch_of_seabed():
    smoothed = np.zeros((5, 40), np.float32)
    smoothed[2, [*range(8, 12), 14, 15, 25]] = -3
    assert shadow.shadow_end(smoothed, 2, 5) == 15


def test_patches_and_landmarks():
    features, padded = diffusion.patch_features(IMAGE, 3, 6, -1, 39, 2, 1), np.pad(IMAGE, ((1, 1), (1, 4)))
    assert_array_equal(
        features.T, [padded[r : r + 3, c : c + 6].ravel() for r in range(0, 40, 2) for c in range(64)]
    )
    is_allowed, landmarks = features[7] > -0.5, np.empty((32, 18), np.float32)
    diffusion.draw_landmarks(features, is_allowed.reshape(20, 64), random_state(1), landmarks)
    assert not naive.squared_distances(landmarks, features.T[is_allowed]).min(axis=1).any()


def test_diffusion_map_and_its_extension():
    points = noise(300, 5) * np.float32([5, 3, 2, 1, 0.5])
    landmarks = points[:64].copy()
    width, values, vectors = diffusion.diffusion_map(landmarks, 200)
    assert width == pytest.approx(
        np.median(np.median(naive.squared_distances(landmarks, landmarks), axis=0)), rel=1e-4
    )
    true_values, true_vectors = naive.diffusion_map(landmarks, width)
    assert_allclose(values[:7], true_values[:7], atol=1e-3)
    assert_allclose(np.abs(vectors[:7]), np.abs(true_vectors[:7]), atol=0.02)

    sparsity, coordinates = diffusion.extend(points.T.copy(), landmarks, width, vectors)
    kernel = np.exp(-naive.squared_distances(landmarks, points) / width)
    assert_allclose(sparsity, -np.log(kernel.mean(axis=0)), atol=1e-3)
    assert_allclose(coordinates, vectors[1:7] @ kernel / kernel.sum(axis=0), atol=1e-3)
    # From a fifth of the points, the first coordinate is nearly that of the full decomposition.
    assert abs(np.corrcoef(coordinates[0], naive.diffusion_map(points, width)[1][1])[0, 1]) > 0.95


@pytest.mark.parametrize("stride", [1, 2])
def test_dissimilarity(stride):
    coordinates, sparsity, found = noise(6, 40 // stride, 64), np.abs(OTHER), []
    points = np.vstack((coordinates.repeat(stride, 1), np.sqrt(sparsity)[None]))
    for down, right in np.ndindex(9, 9):
        down, right = 2 * down - 8, 2 * right - 8
        if max(abs(down), abs(right)) >= 4 and down >= -5:
            found.append(
                (np.linalg.norm(points[:, 5, 30] - points[:, 5 + down, 30 + right]), math.hypot(down, right))
            )
    expected = np.mean([distance / (1 + 3 * apart / 8) for distance, apart in sorted(found)[:5]])
    assert diffusion.dissimilarity(coordinates, sparsity, 5, 30, diffusion.Ring(4, 8, 2, 5)) == pytest.approx(
        expected, rel=1e-4
    )


def test_fractal_dimension():
    truth, sizes = np.abs(IMAGE) / 4, np.array([2, 3, 4, 6])
    boxes = [
        (np.ptp(naive.blocks(truth[4:16, 14:26], size, size), axis=(1, 3)) * 12 / size + 1).sum()
        for size in sizes
    ]
    assert fractal_dimension(truth, 10, 20) == pytest.approx(
        np.polyfit(-np.log(sizes), np.log(boxes), 1)[0], rel=1e-5
    )
    assert fractal_dimension(0 * truth, 10, 20) == pytest.approx(2)


def test_saliency_and_peaks():
    light, dark = np.maximum(IMAGE, 0), np.abs(OTHER)
    expected = np.sqrt(light * dark) + 0.35 * light + 0.1 * dark + 4 * np.sqrt(dark)
    assert_allclose(candidates.saliency(IMAGE, dark, dark, 4.0), expected, atol=1e-5)
    inside = [
        (r, c)
        for r, c in np.ndindex(30, 64)
        if IMAGE[r, c] == IMAGE[:30][max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2].max()
    ]
    assert_array_equal(peaks(IMAGE, 0, 30, 0.5, 20), sorted(inside, key=lambda cell: -IMAGE[cell])[:20])


def test_a_peak_beside_a_stronger_one_or_in_its_shadow_is_not_picked():
    scores, smoothed = np.zeros_like(IMAGE), np.zeros_like(IMAGE)
    scores[10, 10], scores[12, 13], scores[10, 24], scores[20, 24], smoothed[10, 12:26] = 9, 8, 7, 6, -3
    assert candidates.pick(scores, smoothed, 0, 40, 1.0, 6).tolist() == [[10, 10, 25], [20, 24, 24]]


@pytest.mark.parametrize(
    ("rows", "expected"), [(slice(None), math.log(10)), (slice(17, 24), 0), (slice(20, None), 0)]
)
def test_a_line_continues_both_ways_and_an_object_does_not(rows, expected):
    sparsity = np.zeros_like(IMAGE)
    sparsity[rows, 30] = 9
    assert clutter.continuation(sparsity, 64, 20, 30) == pytest.approx(expected, abs=1e-3)


def test_evidence():
    sparsity, pooled, truth = (
        np.abs(OTHER),
        IMAGE * (np.arange(64) > 24).astype(np.float32),
        np.abs(noise(80, 128)) / 4,
    )
    maps = candidates.Maps(truth, truth, pooled, pooled, IMAGE, OTHER, sparsity, noise(6, 40, 64))
    sigmas = np.full((10, 16), 0.165, np.float32)
    named = dict(
        zip(
            candidates.EVIDENCE,
            candidates.gather_evidence(maps, sigmas, 64, np.array([[20, 30, 35]]))[0],
            strict=True,
        )
    )
    for name, image in (("highlight", IMAGE), ("shadow", OTHER), ("sparsity", sparsity)):
        assert named[name] == pytest.approx(math.log1p(image[19:22, 29:32].max()))
    assert (named["blank"], named["roughness"]) == pytest.approx((5 / 11, math.log(1.5)))


def test_coarse_cells():
    sigmas, seen = np.full(8, 0.2, np.float32), np.linspace(0.05, 0.4, 8, dtype=np.float32)
    standard, is_plain = pyramid.in_remembered_sigmas(IMAGE, seen, sigmas)
    assert_allclose(standard, IMAGE / seen.clip(0.15, 0.208).repeat(8), rtol=1e-5)
    assert_array_equal(is_plain, np.abs(standard) < 3.2)

    kinds = np.empty(IMAGE.shape, np.uint8)
    pyramid.mark_odd_cells(standard, IMAGE, np.full(40, 10, np.float32), kinds)
    assert_array_equal(kinds, ~is_plain * (1 + ((IMAGE > 0) & (np.arange(64) > 15))))
    patches, cleared = noise(18, kinds.size), kinds.copy()
    assert_array_equal(pyramid.odd_patches(patches, kinds), patches[:, kinds.ravel() > 0])
    pyramid.clear_explained(3 * OTHER[kinds > 0], cleared)
    assert_array_equal(cleared, kinds * (3 * OTHER > 2))
    contrast, _, bottom, _ = pyramid.coarsen(IMAGE, OTHER, OTHER[:, 0].copy(), np.ones(40, bool), 2)
    assert_allclose(contrast, IMAGE[2:38].reshape(9, 4, 16, 4).mean(axis=(1, 3)), atol=1e-5)
    assert_allclose(bottom, OTHER[4:38:4, 0] / 4)

    crowd, is_seeded = pyramid.crowd_of(kinds)
    assert_allclose(crowd, naive.box_mean(1.0 * (kinds > 0), 3, 3), atol=1e-6)
    assert (is_seeded, pyramid.crowd_of(0 * kinds)[1]) == (crowd.max() > 0.36, False)
    assert_array_equal(pyramid.ordinary_cells(kinds, 1, 81)[1:], np.kron(kinds == 0, np.ones((2, 2))))


def test_a_deep_shadow_is_marked_hardly_remembered_and_claims_its_deck():
    level, profile, kinds = (
        np.full(IMAGE.shape, 0.5, np.float32),
        np.zeros(64, np.float32),
        np.zeros(IMAGE.shape, np.uint8),
    )
    level[:, 30:45], level[:, 26:30] = -2, 1
    pyramid.mark_deep_shadow(level, np.zeros(40, np.float32), np.ones(40, bool), profile, kinds)
    assert_array_equal(kinds == pyramid.DEEP_SHADOW, level < 0)
    assert_allclose(profile, level[0] * np.where(level[0] < 0, 0.02, 0.3), atol=1e-5)
    is_bright = np.zeros(IMAGE.shape, bool)
    pyramid.add_decks(np.exp(level - 0.5), kinds, level < 0, is_bright)
    assert_array_equal(is_bright, level == 1)
