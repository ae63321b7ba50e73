"""Stages 1 to 3: paper A."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onboard.detect import background, clutter, diffusion, evidence, maps, neutrosophic, shadow, texture
from onboard.detect.candidate import CANDIDATE
from onboard.detect.fractal import fractal_dimension
from onboard.detect.morphology import peaks
from onboard.detect.proposals import pick
from onboard.detect.ranks import rank_echoes, rank_table
from onboard.detect.ridge import ridge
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


def test_truth_along_lines_keeps_a_thin_highlight_and_drops_a_speck():
    steps = ((0, 1), (1, 0), (1, 1), (1, -1))
    pairs = [(np.roll(IMAGE, step, (0, 1)) + np.roll(IMAGE, np.negative(step), (0, 1))) / 2 for step in steps]
    support, doubt = neutrosophic.line_support(IMAGE), np.abs(OTHER) / 2
    assert_allclose(support[1:-1, 1:-1], np.max(pairs, axis=0)[1:-1, 1:-1], atol=1e-6)
    expected = np.where(doubt < 0.9, (IMAGE + 2 * support) / 3, support)
    assert_allclose(
        neutrosophic.line_truth(IMAGE, support, doubt, 0.9, -9.0, 9.0), (expected + 9) / 18, atol=1e-6
    )

    grey = np.full((40, 64), 1e-3, np.float32)
    grey[10, 10], grey[range(20, 30), range(20, 30)] = 9, 9
    support = neutrosophic.line_support(grey)
    truth = neutrosophic.line_truth(
        grey, support, neutrosophic.indeterminacy_of(grey, support, 0.0, 6.0), 0.9, 0.0, 9.0
    )
    assert (truth[10, 10], truth[25, 25]) == pytest.approx((0, 1), abs=0.01)


def test_a_speck_is_held_down_and_a_thin_highlight_is_not():
    steps = ((0, 1), (1, 0), (1, 1), (1, -1))
    pairs = [
        np.minimum(np.roll(IMAGE, step, (0, 1)), np.roll(IMAGE, np.negative(step), (0, 1))) for step in steps
    ]
    expected = np.minimum(IMAGE, np.max(pairs, axis=0).clip(0) + 0.5)
    assert_allclose(neutrosophic.without_specks(IMAGE, 0.5)[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-6)

    grey = np.zeros((40, 64), np.float32)
    grey[10, 10], grey[range(20, 30), range(20, 30)] = 30, 30
    held = neutrosophic.without_specks(grey, 4.0)
    assert (held[10, 10], held[25, 25]) == (4, 30)


def test_texture():
    assert_allclose(texture.softened(IMAGE), np.expm1(0.3 * IMAGE.clip(-2.2, 2.2)) / 0.3, atol=1e-4)
    assert texture.robust_sigma(IMAGE**3) == pytest.approx(naive.robust_sigma(IMAGE**3), rel=1e-3)
    sigmas = texture.roughness(IMAGE, OTHER)
    assert_allclose(
        sigmas,
        naive.local_median(1.2533 * naive.blocks(np.abs(OTHER), 8, 8).mean(axis=(1, 3)), 2, 2),
        rtol=1e-4,
    )
    gains = texture.gains_of(sigmas)
    assert_allclose(gains, 1 / (sigmas**0.75 * 0.12**0.25), rtol=1e-4)
    assert_allclose(
        texture.standardise(IMAGE, gains), IMAGE * naive.from_block_centres(gains, 40, 64), rtol=1e-4
    )


def test_pooling():
    highlight, pooled = maps.pool(IMAGE, 20 * OTHER)
    assert_allclose(highlight, (40 * naive.blocks(IMAGE, 2, 2).mean(axis=(1, 3)) - 20).clip(0), atol=1e-4)
    assert_allclose(pooled, naive.blocks(20 * OTHER, 2, 2).mean(axis=(1, 3)).clip(-10, 10), atol=1e-4)


def test_shadow_evidence():
    expected = np.zeros(IMAGE.shape)
    for row_radius, column_radius, gap in ((0, 1, 2), (1, 1, 2), (0, 3, 3), (1, 3, 4)):
        means = naive.box_mean(IMAGE, row_radius, column_radius)
        for row, column in np.ndindex(IMAGE.shape):
            behind = means[row, column + column_radius + 1 :][: gap + 1] / naive.robust_sigma(means)
            expected[row, column] = max(expected[row, column], -behind.min(initial=0))
    assert_allclose(shadow.shadow_behind(IMAGE, np.zeros(80, np.float32), 4), expected, atol=1e-3)


def test_a_shadow_ends_at_the_first_long_stretch_of_seabed():
    smoothed = np.zeros((5, 40), np.float32)
    smoothed[2, [*range(8, 12), 14, 15, 25]] = -3
    assert shadow.shadow_end(smoothed, 2, 5) == 15


def test_patches_and_landmarks():
    features, padded = diffusion.patch_features(IMAGE, 3, 6, -1, 39, 2, 1), np.pad(IMAGE, ((1, 1), (1, 4)))
    assert_array_equal(
        features.T, [padded[r : r + 3, c : c + 6].ravel() for r in range(0, 40, 2) for c in range(64)]
    )
    blanked = IMAGE * (IMAGE > -1)
    cells, landmarks = (
        background.seabed_cells(blanked, 3 * OTHER, 32, 1, True),
        np.empty((32, 18), np.float32),
    )
    assert all(IMAGE[row, column] > -1 and 3 * OTHER[row, column] > -2 for row, column in cells)
    background.renew_patches(landmarks, IMAGE, cells, 16)
    assert_array_equal(np.roll(landmarks, 16, 0), [naive.patch(IMAGE, *cell) for cell in cells])
    features = noise(20, 32, 18)
    background.renew_features(landmarks, features, cells, 0)
    assert_array_equal(landmarks, features[tuple(cells.T // 2)])


def test_the_map_that_ships_judges_candidates_as_the_exact_one_does():
    """With its own few landmarks and iterations."""
    image = naive.box_mean(IMAGE, 1, 1).astype(np.float32) * 3
    places = np.random.default_rng(0).integers(2, 38, (60, 3))
    landmarks = np.float32(
        [naive.patch(image, *cell) for cell in background.seabed_cells(image, image, 32, 0, False)]
    )
    candidates = np.zeros(len(places), CANDIDATE)
    background.judge_patches(landmarks, (image, image), (0, 0, 0, True), places, candidates)
    width = np.median(np.median(naive.squared_distances(landmarks, landmarks), axis=0))
    values, vectors = naive.diffusion_map(landmarks, width)
    distances = []
    for (row, column, _), candidate in zip(places, candidates, strict=True):
        patches = np.array([naive.patch(image, row, column + shift) for shift in (-1, 0, 1)])
        kernel = min(np.exp(-naive.squared_distances(patches, landmarks) / width), key=np.sum)
        assert candidate["sparsity"] == pytest.approx(math.log1p(-math.log(kernel.mean())), abs=1e-3)
        apart = vectors[1:7] @ kernel / kernel.sum() - (values[1:7, None] * vectors[1:7]).T
        distances.append(math.log1p(np.linalg.norm(apart, axis=1).min()))
    assert np.corrcoef(candidates["diffusion_distance"], distances)[0, 1] > 0.9

    points = noise(18, len(places))
    background.judge_rarity(landmarks, (image, image), (0, 0, 0, True), noise(20, 32, 18), points, candidates)
    degrees = np.exp(-naive.squared_distances(points.T, landmarks) / width).mean(axis=1)
    assert_allclose(candidates["rarity"], np.log1p(-np.log(degrees)), atol=1e-3)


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
    assert_allclose(maps.saliency_of(IMAGE, OTHER), (1 + IMAGE) * (1 + OTHER), atol=1e-5)
    inside = [
        (r, c)
        for r, c in np.ndindex(30, 64)
        if IMAGE[r, c] == IMAGE[:30][max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2].max()
    ]
    assert_array_equal(peaks(IMAGE, 0, 30, 0.5, 20), sorted(inside, key=lambda cell: -IMAGE[cell])[:20])


def test_a_peak_beside_a_stronger_one_or_in_its_shadow_is_not_picked():
    scores, smoothed = np.zeros_like(IMAGE), np.zeros_like(IMAGE)
    scores[10, 10], scores[12, 13], scores[10, 24], scores[20, 24], smoothed[10, 12:26] = 9, 8, 7, 6, -3
    no_heat, heat = np.empty((0, 0), np.float32), np.zeros((20, 32), np.float32)
    assert pick(no_heat, scores, smoothed, (0, 40), (1.0, 1.0), (0, 6)).tolist() == [
        [10, 10, 25],
        [20, 24, 24],
    ]
    heat[15, 20], heat[10, 12], scores[31, 41] = 3, 2, 0.5
    assert pick(heat, scores, smoothed, (0, 40), (1.0, 1.0), (6, 1)).tolist() == [
        [31, 41, 41],
        [20, 24, 24],
        [10, 10, 25],
    ]


@pytest.mark.parametrize(("rows", "expected"), [(slice(None), 3), (slice(17, 24), 0), (slice(20, None), 0)])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_line_continues_both_ways_and_an_object_does_not(rows, expected, sign):
    image = np.zeros_like(IMAGE)
    image[rows, 30] = 3 * sign
    assert clutter.continuation(image, 64, 20, 30, sign) == pytest.approx(expected, abs=1e-3)
    assert clutter.continuation(image, 64, 20, 30, -sign) == 0


@pytest.mark.parametrize(("row", "column"), [(20, 30), (0, 0), (38, 62), (5, 58), (36, 6)])
def test_ridge(row, column):
    image = 4 * IMAGE
    padded, best = np.pad(np.clip(image, -8, 8), 8), 0

    def cell(at):
        return np.array([round(at.real), round(at.imag)])

    for heading in np.exp(1j * np.pi * np.arange(8) / 8):
        line, flank = np.array([cell(step * heading) for step in range(-3, 4)]), cell(2j * heading)
        for middle in np.argwhere(np.ones((6, 6))) + (row + 6, column + 6):  # noqa: RUF005
            means = [padded[*(middle + line + side * flank).T].mean() for side in (0, 1, -1)]
            best = max(best, means[0] - max(means[1:]))
    assert ridge(image, row, column) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "expected"), [(np.s_[16:26, 30], 5), (np.s_[20, 26:36], 5), (np.s_[:, 30:], 0)]
)
def test_a_thin_line_is_a_ridge_and_an_edge_is_not(cells, expected):
    image = np.zeros_like(IMAGE)
    image[cells] = 5
    assert ridge(image, 20, 30) == pytest.approx(expected)


def test_evidence():
    pooled, truth = IMAGE * (np.arange(64) > 24).astype(np.float32), np.abs(noise(80, 128)) / 4
    sigmas, saliency, candidates = (
        np.full((10, 16), 0.18, np.float32),
        1 + np.abs(OTHER),
        np.zeros(1, CANDIDATE),
    )
    standard = noise(80, 128, seed=3)
    tile = maps.Maps(sigmas, sigmas, standard, truth, truth, pooled, -IMAGE, IMAGE, OTHER, saliency)
    places = np.array([[20, 30, 35]])
    evidence.gather_evidence(tile, np.full(80, 30.5, np.float32), 64, places, candidates)
    heat, features = noise(20, 32, seed=2), noise(20, 32, 16)
    chosen = evidence.peak_proposals(heat[4:], 4, places, features[4:], candidates)
    peak = {
        name: math.log1p(image[19:22, 29:32].max())
        for name, image in (("highlight", IMAGE), ("shadow", OTHER), ("glow", -IMAGE))
    }
    expected = peak | {
        "pair": min(peak["highlight"], peak["shadow"]),
        "glare": math.expm1(peak["glow"]),
        "shadow_length": math.log(6),
        "dark_before": math.log1p(IMAGE[19:22, 25:29].max()),
        "indeterminacy": truth[39:43, 59:63].mean(),
        "crowd": np.log(saliency[[*range(8, 16), *range(25, 33)], 18:42].max(axis=1)).mean(),
        "breadth": math.log(
            (np.minimum(saliency[16:25, 27:34].max(axis=1) / saliency[20, 30], 1) ** 2).sum()
        ),
        "blank": 5 / 11,
        "roughness": math.log(1.5),
        "nadir": 0.25,
        "steep": 0.0625,
        "nadir_dark_before": 0.25 * math.log1p(IMAGE[19:22, 25:29].max()),
        "ridge": math.log1p(ridge(standard, 40, 60)),
        "blackness": -min(
            standard[row : row + 2, column : column + 2].mean()
            for row in (38, 40, 42)
            for column in range(61, 69)
        )
        / 0.18,
        "water": 0,
        "proposal": heat[9:12, 14:17].max(),
    }
    assert {name: candidates[name][0] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert_array_equal(chosen[:, 0], features[heat == expected["proposal"]][0])


def ranked(level, pooled, bottom, places):
    candidates = np.zeros(len(places), CANDIDATE)
    candidates["row"], candidates["column"] = np.transpose(places)
    rank_echoes(level, pooled, np.full(len(level), bottom, np.float32), 60, candidates)
    return np.column_stack((candidates["echo_rank"], candidates["shadow_rank"]))


@pytest.mark.parametrize("fade", [0, 9, -5])
def test_ranks(fade):
    level = np.minimum(np.rint(8 * noise(80, 128, seed=4)), 2).astype(np.float32)
    if fade:
        level += noise(80, 128, seed=5) - np.arange(128, dtype=np.float32) * fade / 120
    pooled, places = IMAGE * (np.arange(40) != 7)[:, None], [(20, 30), (0, 0), (39, 59), (5, 55)]
    means, (rows, columns) = level.reshape(40, 2, 64, 2).mean((1, 3)), np.indices(IMAGE.shape)
    is_seabed = (pooled != 0) & (2 * columns > 21) & (columns < 60)
    slope = np.polyfit(columns[is_seabed] / 60, means[is_seabed], 1)[0]
    means = means - (slope - np.clip(slope, -1, 1)) * columns / 60
    seabed = means[is_seabed & ((rows + columns) % 2 == 0)]
    for (row, column), found in zip(places, ranked(level, pooled, 21, places), strict=True):
        near = means[max(row - 1, 0) : row + 2, :60]
        echo = near[:, max(column - 1, 0) : column + 2].max()
        shadow = near[:, min(column + 1, 59) : column + 8].min()
        shares = (
            np.mean(seabed > echo) + np.mean(seabed == echo) / 2,
            np.mean(seabed < shadow) + np.mean(seabed == shadow) / 2,
        )
        assert_allclose(found, -np.log(np.add(shares, 0.004)), atol=1e-5)


@pytest.mark.parametrize("fade", [0, 5])
def test_the_table_of_ranks(fade):
    level = np.minimum(noise(80, 128, seed=4), 1) - np.arange(128, dtype=np.float32) * fade / 120
    table, (first, density, slope) = rank_table(level, IMAGE, np.full(80, 21, np.float32), 60)
    cells, (rows, columns) = level[::2, ::2], np.indices(IMAGE.shape)
    is_seabed = (2 * columns > 21) & (columns < 60)
    fitted = np.polyfit(columns[is_seabed] / 60, cells[is_seabed], 1)[0]
    assert 60 * slope == pytest.approx(fitted - np.clip(fitted, -1, 1), abs=1e-3)
    steps = np.floor(((cells - slope * columns)[is_seabed & ((rows + columns) % 2 == 0)] - first) * density)
    assert (steps.min(), steps.max()) == (1, len(table) - 2)
    darker = np.array([np.mean(steps < step) + np.mean(steps == step) / 2 for step in range(len(table))])
    assert_allclose(table, np.log((darker + 0.002) / (1.002 - darker)), atol=0.01)


def test_a_far_object_keeps_its_rank_on_a_sonar_with_no_range_gain():
    level = noise(80, 128, seed=4) / 4
    level[40:42, 110:112] += 2
    fading = level - np.arange(128, dtype=np.float32) * 5 / 120
    assert ranked(fading, IMAGE, 21, [(20, 55)])[0, 0] > 5


def test_a_tile_with_no_seabed_ranks_nothing():
    assert not ranked(noise(80, 128), IMAGE, 127, [(20, 30)]).any()
    assert not rank_table(noise(80, 128), IMAGE, np.full(80, 127, np.float32), 60)[0].any()
