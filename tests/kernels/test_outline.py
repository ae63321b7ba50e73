"""Stage 4, which is paper B, and the measurements that follow."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onboard.compiled.scalars import random_state
from onboard.contacts.measure import footprint, measure, tightest_rectangle, unlit_body
from onboard.detect import outline, segmentation, small, streaks
from onboard.detect.chips import chip_bytes, chip_window, divide_by_seabed, to_ratios
from onboard.detect.finding import Chip, Finding
from onboard.detect.morphology import grow, row_spans
from onboard.methods import denoise
from tests.kernels import naive
from tests.kernels.naive import noise

CLASSES = np.ones((30, 50), np.uint8)
CLASSES[10:20, 10:16], CLASSES[10:20, 16:36] = 2, 0
CHIP = np.float32([0.1, 0.5, 0.9])[CLASSES] + 0.03 * noise(30, 50)
MASK = noise(20, 30) > 0.6


@pytest.mark.parametrize(
    ("name", "h_of"),
    [
        ("clipped", lambda distances: np.clip(distances.mean(), 0.01, 0.05)),
        ("mean", np.mean),
        ("median", lambda distances: np.median(np.delete(distances, 60))),
    ],
)
def test_non_local_means(name, h_of):
    image = CHIP[4:24, 4:30].clip(0, 1)
    assert_allclose(denoise(image, name), naive.non_local_means(image, h_of), atol=1e-3)


def test_davies_bouldin_and_classes():
    centres = np.array([0.85, 0.12, 0.5])
    index = segmentation.davies_bouldin(centres, (segmentation.running_sums(CHIP), 0.0))
    assert index == pytest.approx(naive.davies_bouldin(CHIP.ravel(), centres), rel=0.01)
    assert_array_equal(
        segmentation.classify(CHIP, centres), np.abs(CHIP[..., None] - np.sort(centres)).argmin(axis=2)
    )


def test_the_frogs_match_exhaustive_search():
    sums, bounds = segmentation.running_sums(CHIP), segmentation.CHIP_BOUNDS
    grid = itertools.product(*(np.arange(low, high, 1 / 128) for low, high in bounds.T))
    least = min(segmentation.davies_bouldin(np.array(centres), (sums, 0.0)) for centres in grid)
    found = [
        segmentation.find_centres(sums, 0.0, bounds, segmentation.PAPER_SCHEDULE, random_state(seed))[1]
        for seed in range(40)
    ]
    assert np.mean(np.array(found) < 1.01 * least) >= 0.95


@pytest.mark.parametrize("reach", [1, 2])
def test_connected_parts(reach):
    parts = [naive.connected(MASK, *cell, reach) for cell in np.argwhere(MASK[:4, :6])]
    region, (rows, columns) = np.zeros_like(MASK), np.nonzero(parts[0])
    found = grow(MASK, *np.argwhere(MASK[:4, :6])[0], reach, region)
    assert found == (len(rows), rows.min(), rows.max() + 1, columns.min(), columns.max() + 1)
    assert_array_equal(region, parts[0])
    assert_array_equal(
        outline.largest_part(MASK.view(np.uint8), 1, (0, 4, 0, 6), reach), max(parts, key=np.sum)
    )


def test_runs_and_spans():
    assert_array_equal(row_spans(MASK), [naive.runs(row, 99)[0] for row in MASK])
    assert_array_equal(outline.longest_runs(MASK, 1), [max(naive.runs(row, 1), key=np.ptp) for row in MASK])


def test_a_ripple_trough_is_trimmed_from_a_shadow():
    shadow = CLASSES == 0
    shadow[:, 20:23] = True
    assert outline.trim_shadow(shadow) == (10, 20)
    assert_array_equal(shadow, CLASSES == 0)


@pytest.mark.parametrize(("longest_top", "width"), [(5, 6), (4, 2)])
def test_a_dull_top_joins_its_highlight_unless_it_is_too_long(longest_top, width):
    highlight, expected = CLASSES == 2, CLASSES == 2
    highlight[:, 12:] = expected[:, 10 + width :] = False
    outline.fill_to_shadow(highlight, CLASSES == 0, longest_top)
    assert_array_equal(highlight, expected)


def test_a_chip_is_put_over_its_seabed_and_scaled():
    ratio, seabed, contrast = np.float32([0.2, 1, 2.2])[CLASSES], noise(30, 50), np.ones((30, 50), np.float32)
    amplitudes, contrast[0] = np.log(np.float32(1.1) * ratio) + seabed, 0
    divide_by_seabed(amplitudes, seabed, contrast)
    assert_allclose(amplitudes, ratio, rtol=1e-3)
    scaled = outline.scale_chip(ratio + 0.001 * noise(30, 50), CLASSES != 1)
    assert (scaled[15, 25], scaled[2, 2], scaled[15, 12]) == pytest.approx(
        (0, 0.5, 0.5 + 0.5 / 0.8), abs=0.01
    )


def test_a_chip_takes_its_seabed_from_its_own_window_of_the_tile():
    level, contrast, fine = noise(40, 64), noise(40, 64, seed=1), noise(30, 50, seed=2)
    down, across = (naive.area_weights(0.4 * np.arange(5 * size + 1), 2 * size) for size in (6, 10))
    under = (np.float32(down @ one[6:18, 10:30] @ across.T) for one in (level - contrast, contrast))
    divide_by_seabed(expected := fine.copy(), *under)
    to_ratios(fine, level, contrast, (3, 9, 5, 15), 0.4)
    assert_allclose(fine, expected, rtol=1e-3)


@pytest.mark.parametrize(("is_long", "left"), [(False, 22), (True, 15)])
def test_a_chip_holds_the_whole_anomaly_and_a_margin(is_long, left):
    smoothed = np.zeros((48, 128), np.float32)
    assert chip_window(smoothed, (20, 30, 30), 125, False) == (14, 26, 24, 41)
    smoothed[12:27, 25:32], smoothed[12:27, 33:50], smoothed[40:, 25:32] = 3, -3, 3
    assert chip_window(smoothed, (20, 30, 45), 125, is_long) == (9, 30, left, 53)


def test_a_chip_as_bytes():
    greys, classes = chip_bytes(3 * CHIP, CLASSES == 2, CLASSES == 0, 100)
    assert_allclose(greys, np.minimum(300 * CHIP, 255).ravel(), atol=1)
    assert_array_equal(classes, CLASSES.ravel())


def test_only_a_clear_shadow_bounds_its_highlight_and_a_speck_is_then_none():
    highlight, shadow = CLASSES == 2, CLASSES == 0
    assert not small.bound_by_shadow(highlight, shadow & (np.arange(50) < 19), CLASSES, (12, 18), 0.06)
    assert_array_equal(highlight, CLASSES == 2)
    assert small.bound_by_shadow(highlight, shadow, CLASSES, (12, 18), 0.06)
    assert np.flatnonzero(highlight.any(axis=1)).tolist() == list(range(12, 18))
    assert small.bound_by_shadow(highlight, shadow, CLASSES, (12, 13), 0.06)
    assert not highlight.any()


@pytest.mark.parametrize(("top_ratio", "width"), [(1.4, 6), (1.2, 2)])
def test_a_long_top_joins_its_highlight_only_if_it_is_lit(top_ratio, width):
    ratio, highlight = np.full(CHIP.shape, top_ratio, np.float32), (CLASSES == 2) & (np.arange(50) < 12)
    expected = (CLASSES == 2) & (np.arange(50) < 10 + width)
    assert_array_equal(small.with_top(ratio, highlight, CLASSES == 0, 0.4), expected)


def test_an_unlit_body_lies_before_its_shadow_or_else_round_its_seed():
    runs = np.array([[0, 0], [7, 9], [8, 12], [0, 0]])
    assert unlit_body(runs, (5, 6), 3.0).tolist() == [[1, 4, 7], [2, 5, 8]]
    assert unlit_body(0 * runs, (5, 6), 5.0).tolist() == [[row, 3.5, 8.5] for row in range(3, 8)]


@pytest.mark.parametrize("angle_deg", [0, 30, 100])
def test_tightest_rectangle(angle_deg):
    corners = (
        np.array([2 + 0.5j, 2 - 0.5j, -2 + 0.5j, -2 - 0.5j, 0]) * np.exp(1j * np.radians(angle_deg)) + 7 + 3j
    )
    assert tightest_rectangle(np.column_stack((corners.real, corners.imag))) == pytest.approx(
        (7, 3, 4, 1, np.radians(angle_deg))
    )
    found = footprint(np.column_stack((corners.real, corners.imag)))[0] @ (1, 1j)
    assert_allclose(found, corners[[0, 1, 3, 2]])


@pytest.mark.parametrize(
    ("has_light", "has_shadow", "evidence"),
    [(True, True, "both"), (True, False, "highlight"), (False, True, "shadow"), (False, False, "highlight")],
)
def test_measurements(has_light, has_shadow, evidence):
    finding = Finding(
        1, Chip(100, 20, 0.1, CHIP), (CLASSES == 2) & has_light, (CLASSES == 0) & has_shadow, (15, 13), 4, 30
    )
    shape = measure(finding, 4.0)
    assert shape.evidence == evidence
    assert (shape.height_m, shape.shadow_length_m) == (
        pytest.approx((4 * 2 / 23.6, 2)) if has_shadow else (None, None)
    )
    assert (shape.along_m, shape.slant_m) == pytest.approx((101.5, 21.35), abs=0.11)
    if has_light:
        assert (shape.length_m, shape.width_m) == pytest.approx((1, 0.6), abs=0.16)


def test_darkness_on_the_sonars_side_is_not_the_shadow():
    classes = CLASSES.copy()
    classes[8:22, :10], classes[:, 19:] = 0, 1
    highlight, shadow = small.one_object(CHIP, classes, (15, 11), 0.06)
    assert_array_equal(highlight, CLASSES == 2)
    assert_array_equal(shadow, (classes == 0) & (np.arange(50) > 15))


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_streak_stands_out_of_ripples_as_strong_as_itself(sign):
    rows, columns = np.indices((60, 100))
    ratio, is_hidden = (1 + 0.4 * np.sin((rows + columns) * 0.42)).astype(np.float32), columns % 99 == 0
    assert not streaks.streak_cells(ratio, is_hidden, (25, 35, 20, 60), sign, 0.05).size
    ratio[26:34, 30:70] = 1 + 0.41 * sign
    means = naive.box_mean(sign * (ratio - 1) * ~is_hidden, 2, 9)
    usual = np.delete(means, range(18, 42), axis=0)[:, 9:-9].mean()
    cells = streaks.streak_cells(ratio, is_hidden, (25, 35, 20, 60), sign, 0.05)
    assert_array_equal(cells, means > (means[25:35, 20:60].max() + max(usual, 0)) / 2)
    assert cells[26:34, 30:70].mean() > 0.75
    assert cells[25:35, 25:75].sum() == cells.sum()


@pytest.mark.parametrize(("face", "length"), [(30, 40), (68, 2)])
def test_a_dull_top_lies_behind_a_face_and_bright_seabed_lies_before_one(face, length):
    ratio, classes = 1 + 0.1 * noise(60, 120), np.ones((60, 120), np.uint8)
    ratio[26:34, 30:70], ratio[26:34, face : face + 2], ratio[26:34, 70:100] = 1.3, 3, 0.2
    classes[ratio > 2], classes[ratio < 0.3] = 2, 0
    highlight, _ = small.one_object(ratio, classes, (30, 68), 0.05)
    assert highlight[30].sum() == pytest.approx(length, rel=0.15)


def test_height_is_that_of_the_longest_shadow_that_is_more_than_speckle():
    shadow = CLASSES == 0
    shadow[12:15, 36:42] = shadow[18, 36:49] = True
    shape = measure(Finding(1, Chip(100, 20, 0.05, CHIP), CLASSES == 2, shadow, (15, 13), 4, 30), 4.0)
    assert shape.height_m == pytest.approx(4 * 26 / 442)
