"""The kernels of coverage, legs and the mosaic, against slow and obvious twins."""

import math

import numpy as np
import pytest

from onboard.compiled.scalars import random_state
from onboard.coverage import conditions, overlay, routing
from onboard.coverage.map import CoverageMap, Stretch
from onboard.desk import mosaic
from onboard.detect.chances import BAND_FEATURES, FEATURES
from onboard.detect.weights import shipped_weights
from onboard.schema.messages import Coverage


def novelty(turn_rad, first_m, second_m):
    turn_deg = abs(math.degrees(turn_rad) + 180) % 360 - 180
    return 0.8 * (
        1 - math.exp(-((turn_deg / 45) ** 2) - (math.log((first_m + 1) / (second_m + 1)) / 0.5) ** 2)
    )


def test_the_model_of_coverage():
    model = shipped_weights().chances
    terms, features = (
        model.terms,
        np.random.default_rng(0).normal(0, 1, (50, len(FEATURES))).astype(np.float32),
    )
    held = np.column_stack((np.clip(features, terms.lowest, terms.highest), np.ones(50)))
    units = np.column_stack((np.maximum(held @ np.transpose(terms.hidden), 0), np.ones(50)))
    logits = (units @ terms.raised, units @ terms.scored - 0.7 * terms.steepness)
    assert model.chances(features, 0.7) == pytest.approx(
        math.prod(1 / (1 + np.exp(-one)) for one in logits), abs=1e-4
    )


def test_overlay_combines_the_looks_that_hold_each_point():
    random, coverage, swaths = np.random.default_rng(0), CoverageMap(), []
    for _ in range(7):
        start, beam = complex(*random.uniform(-15, 15, 2)), np.exp(1j * random.uniform(0, 7))
        corners = [start + beam * step for step in (0, 30, 30 + 25j, 25j)]
        footprint, percents = [(one.real, one.imag) for one in corners], random.integers(100, size=20)
        stretch = Coverage(
            state="searched",
            source="",
            side="port",
            time=None,
            duration_s=1,
            near_m=0,
            far_m=30,
            footprint=footprint,
            frame="local",
        )
        coverage.add(Stretch(stretch, bytes(percents.tolist())))
        swaths.append((start, beam, percents))
    xs, ys = np.meshgrid(*random.uniform(-90, 90, (2, 60)).cumsum(axis=1) % 70 - 35)
    xs, ys = np.sort(xs, axis=1), np.sort(ys, axis=0)
    expected = []
    for point in (xs + 1j * ys).ravel():
        seen = [((point - start) / beam, beam, percents) for start, beam, percents in swaths]
        looks = [
            (own[int(at.real / 1.5)] / 100, np.angle(beam), at.real)
            for at, beam, own in seen
            if 0 <= at.real < 30 and 0 <= at.imag <= 25
        ]
        looks.sort(key=lambda look: -look[0])
        worths = [
            min([1, *(novelty(abs(one[1] - other[1]), one[2], other[2]) for other in looks[:at])])
            for at, one in enumerate(looks)
        ]
        expected.append(
            1 - math.prod(1 - worth * one[0] for worth, one in zip(worths, looks, strict=True))
            if looks
            else math.nan
        )
    # The kernel's swaths are a hair wider, so that no point falls between two.
    assert np.isclose(coverage.probabilities(xs, ys, False).ravel(), expected, equal_nan=True).mean() > 0.99
    assert 0.2 < np.isnan(expected).mean() < 0.8


def test_the_beam_through_a_point_of_a_twisted_swath():
    random = np.random.default_rng(1)
    for _ in range(100):
        far, end, end_far = 30 + 0j, complex(random.normal(), 8), 30 * np.exp(1j * random.uniform(-0.6, 0.9))
        along, out = random.random(2)
        point = along * end + out * (far + along * (end_far - end - far))
        along, out = overlay.beam_through(point, far, end, end_far)
        assert along * end + out * (far + along * (end_far - end - far)) == pytest.approx(point, abs=0.05)


def test_lost_shares():
    times_s = np.arange(100) * 0.05
    assert conditions.lost_shares(times_s, 0.01, 0.3) == pytest.approx((0, 0), abs=1e-9)
    assert conditions.lost_shares(np.delete(times_s, range(40, 60)), 0.01, 0.3) == pytest.approx(
        (1 / 4.95, 0.7 / 4.95)
    )
    assert conditions.lost_shares(np.delete(times_s, range(5, 95, 10)), 0.01, 0.3) == pytest.approx(
        (0.45 / 4.95, 0)
    )


def test_the_measures_of_each_band():
    random = np.random.default_rng(0)
    level, standard = random.normal(0, 1.5, (2, 32, 256)).astype(np.float32)
    saliency, sigmas = random.uniform(1, 20, (16, 128)).astype(np.float32), np.full((4, 32), 0.2, np.float32)
    remembered = np.full(64, np.nan, np.float32)
    swath = (0.12, 4.0, 4.0, 30.0, 0.01, 0.4)
    smoothed = random.normal(0, 1, (16, 128)).astype(np.float32)
    level[:, 25:] = np.minimum(level[:, 25:], 1.0)
    maps = standard, smoothed, saliency, sigmas
    out = conditions.measure_bands(
        level, maps, np.ones(32, bool), remembered, (8, 24), swath, 0.0, (7.0, 9.0)
    )
    assert (out[:, len(BAND_FEATURES) :][:, :2] == (7, 9)).all()
    patches = level.reshape(8, 4, 64, 4).mean(axis=(1, 3))[2:6]
    for band in (3, 10, 18):
        ground_m, (left, right) = (
            1.5 * band + 0.75,
            (int(math.hypot(1.5 * edge, 4) / 0.48) for edge in (band, band + 1)),
        )
        own, peaks = patches[:, left : right + 1], saliency[4:12:2, 2 * left : 2 * right + 2 : 2]
        cells = standard[9:24:4, 4 * left : 4 * right + 4]
        darker = own.mean(axis=0) - own
        is_silent = (darker > 0.5) & (own < patches[:, 3:7].mean() + 0.3)
        signal = own.mean() - min(patches[:, 3:7].mean(), patches[:, 9:].mean(axis=0).min())
        ahead = standard[10:24:4, 4 * left : 4 * right + 4]
        expected = {
            "slope": math.log(ground_m / 4),
            "shadow": math.log(min(0.4 * math.hypot(ground_m, 4) / 3.6, 30 - ground_m)),
            "room": min(30 - ground_m, 4),
            "stretch": -math.log(1 - 0.01 * ground_m),
            "roughness": math.log(0.2),
            "grain": np.abs(cells[:, 1::4] - cells[:, 2::4]).sum() / np.abs(cells[:, 1::4]).sum(),
            "level": own.mean() - patches[:, 9:].mean(),
            "signal": signal,
            "echo": 1 - math.exp(-2 * signal),
            "headroom": 1.0 - own.mean(),
            "grain_along": np.abs(cells - ahead)[:, 1::4].sum() / np.abs(cells[:, 1::4]).sum(),
            "relief": np.abs(smoothed[4:12:2, 2 * left : 2 * right + 2 : 2]).mean(),
            "patchiness": own.std(),
            **{
                name: np.mean((darker > by) | is_silent)
                for name, by in (("dim", 0.5), ("dark", 1), ("black", 1.6))
            },
            "blank": 0,
            "water": math.log(max(patches[:, 9:].mean() - patches[:, 3:7].mean(), 0.1)),
            "clutter": np.log(peaks).mean(),
            "salient": np.mean(peaks > 12),
            "lead": min(math.hypot(ground_m, 3.6) - 4, 1),
            "past_bottom": math.log(math.hypot(ground_m, 4) - 3.9),
        }
        assert dict(zip(BAND_FEATURES, out[band].tolist(), strict=False)) == pytest.approx(expected, abs=2e-3)


def some_seabed(count=300):
    random = np.random.default_rng(0)
    looks = random.uniform(0, (0.9, 6, 30), (count, 1, 3))
    looks[::2] = 0
    places = random.uniform(0, 100, 2 * count).view(complex)
    bands = random.uniform((0.68, 0.05, 0.93), (0.78, 0.12, 0.97), (6, 3)).T.copy()
    return routing.Seabed(places, looks, random.normal(size=(count, 3)), bands, 30.0, 1e4)


def test_a_route_gains_what_the_map_would():
    seabed, route = some_seabed(), np.array([[20, 30 + 90j], [45 + 90j, 40], [70j, 100 + 50j]])
    expected = []
    for place, seen, eases in zip(*seabed[:3], strict=True):
        looks = [tuple(look) for look in seen if look[0]]
        for start, end in route:
            way = (end - start) / abs(end - start)
            abeam = (place - start) / way
            if 0 <= abeam.real < abs(end - start) and abs(abeam.imag) < 30:
                beam = 1j * way * abeam.imag
                bearing = math.atan2(beam.real, beam.imag)
                usual, spread, best = seabed.bands[:, int(abs(beam) / 5)]
                chance = usual + spread * (eases @ (1, math.cos(2 * bearing), math.sin(2 * bearing)))
                looks.append((np.clip(chance, 0, best), bearing, abs(beam)))
        looks.sort(key=lambda look: -look[0])
        worths = [
            min((novelty(bearing - one[1], range_m, one[2]) for one in looks[:rank]), default=1)
            for rank, (_, bearing, range_m) in enumerate(looks)
        ]
        expected.append(math.prod(1 - worth * look[0] for worth, look in zip(worths, looks, strict=True)))
    assert routing.missed_after(seabed, route, np.arange(300)) == pytest.approx(expected, abs=1e-5)


def test_annealing_keeps_true_accounts_and_drops_what_is_useless():
    seabed, costs = some_seabed(), routing.Costs(0j, 15.0, 5.0, 100.0)
    draft = np.array([[20, 20 + 100j], [20 + 100j, 20], [500, 500 + 100j], [70, 70 + 100j]])
    assert routing.cost_m(draft, costs) == pytest.approx(20 + 400 + 480 + abs(430 + 100j) + 60)
    route, missed = routing.shortened(seabed, draft, 60.0, costs, 8_000_000, random_state(0))
    assert missed == pytest.approx(routing.missed_after(seabed, route, np.arange(300)).sum())
    assert missed == pytest.approx(60, abs=0.5)
    assert routing.cost_m(route, costs) < 300


def test_ground_range():
    pixels = np.random.default_rng(0).integers(10, 255, (3, 60), np.uint8)
    slants = np.maximum(np.hypot(np.arange(60) + 0.5, 12), 14)
    expected = [np.interp(slants - 0.5, range(60), row) for row in pixels]
    assert mosaic.in_ground_range(pixels, np.full(3, 12.0)) == pytest.approx(np.array(expected), abs=1.1)


def test_in_a_mosaic_the_better_look_wins():
    greys, merits = np.zeros((10, 70), np.uint8), np.zeros((10, 70), np.float32)
    for grey, track in ((50, 0), (200, 20)):
        corners, facts = track + np.array([[0, 40, 10j, 40 + 10j]]), np.array([[0, 10, 6, 6, 40, 40]], float)
        mosaic.lay(greys, merits, np.full((10, 40), grey, np.uint8), corners, facts)
    ranges = np.arange(70) + 0.5 - np.array([[0], [20]])
    first, second = (
        np.minimum((ranges + 1) / 10, 1) * (1 - (ranges / 40) ** 2 / 2) * ((ranges > 0) & (ranges < 40))
    )
    assert (greys == np.where(second > first, 200, 50) * (np.arange(70) < 60)).all()
