"""What training casts into seabed."""

import numpy as np
import pytest

from onboard.desk.learning import dazzle, decoys, grafts, scenes, terrain, trials
from onboard.desk.learning.strips import Kind, Patch, Strip

ROWS, COLUMNS, PIXEL_M, BOTTOM = 200, 500, 0.06, 60


def flat():
    pixels = np.where(np.arange(COLUMNS) < BOTTOM, 4, 40) * np.ones((ROWS, 1))
    return Strip(pixels.astype(np.float32), PIXEL_M, np.full(ROWS, BOTTOM, np.float32))


@pytest.mark.parametrize("seed", range(4))
def test_objects_among_ripples_are_labelled_where_they_echo_and_shade(seed):
    scenes.furnish_with_ripples(strip := flat(), 10, np.random.default_rng(seed))
    assert {patch.kind for patch in strip.patches} == {Kind.CAST_OBJECT}
    lit, dark = (
        strip.pixels[*np.vstack([getattr(patch, part) for patch in strip.patches]).astype(int).T]
        for part in ("lit", "dark")
    )
    assert np.median(dark) < 40 < np.median(lit)


@pytest.mark.parametrize("seed", range(4))
def test_coarse_ground_glints_and_keeps_the_seabeds_level(seed):
    gain = terrain.coarse_ground((ROWS, COLUMNS), PIXEL_M, np.random.default_rng(seed))
    assert gain.mean() == pytest.approx(1, abs=1e-3)
    assert gain.min() > 0
    assert gain.max() > 2


def test_heave_moves_the_first_return_and_hardly_the_far_seabed():
    strip = flat()
    strip.pixels[:, 400:] = 80
    decoys.add_heave(strip.pixels, PIXEL_M, strip.bottom, np.random.default_rng(0))
    assert np.ptp((strip.pixels > 20).argmax(axis=1)) >= 2
    assert set((strip.pixels > 60).argmax(axis=1)) == {400}


@pytest.mark.parametrize("seed", range(4))
def test_outcrops_raise_the_first_return_to_where_the_strip_then_has_it(seed):
    strip = flat()
    decoys.add_outcrops(strip.pixels, PIXEL_M, strip.bottom, np.random.default_rng(seed))
    assert strip.bottom.min() < BOTTOM - 1
    assert (strip.pixels > 4).argmax(axis=1) == pytest.approx(strip.bottom, abs=2)
    assert np.quantile(strip.pixels[:, 100:], 0.95) > 1.5 * np.quantile(strip.pixels[:, 100:], 0.05)


def test_a_matt_object_is_dull_only_on_the_seabed_under_the_track():
    strip = flat()
    trial = trials.Trial(strip.pixels, strip.pixels + 100, PIXEL_M, [])
    trial.pasted[1] = 0
    trials.dull_at_nadir(trial, strip.bottom)
    highlights = (trial.pasted - trial.bare)[0]
    assert highlights[[BOTTOM - 5, BOTTOM - 1, 2 * BOTTOM - 1, -1]] == pytest.approx(
        [100, 0, 93.75, 100], abs=0.1
    )
    assert not trial.pasted[1].any()


def test_a_glint_rings_away_from_the_sonar_and_no_further_than_is_said():
    ends = []
    for seed in range(12):
        amplitude = np.zeros((ROWS, COLUMNS), np.float32)
        ends.append(end := dazzle.add_dazzle(amplitude, (5, 200), 4.0, PIXEL_M, np.random.default_rng(seed)))
        assert amplitude[:, :190].max() < 0.01
        assert amplitude[:, end + 10 :].max() < 0.01
        assert (amplitude[5, 210:].max() > 0.05) == (end > 200)
    assert min(ends) == 200
    assert max(ends) > 200 + 2 / PIXEL_M


def test_a_tail_is_not_taught_as_seabed(monkeypatch):
    monkeypatch.setattr(scenes, "_HARD_SHARE", 1.0)
    monkeypatch.setattr(scenes, "_COARSE_SHARE", 0.0)
    monkeypatch.setattr(scenes, "_SCOURED_SHARE", 0.0)
    tails_m = []
    for seed in range(12):
        scenes.furnish(strip := flat(), 0, 1, np.random.default_rng(seed), may_ring=True)
        for patch in strip.patches:
            last = np.flatnonzero((strip.pixels > 48).any(axis=0)).max(initial=0)
            assert last < patch.end + 0.5 / PIXEL_M
            tails_m.append((last - patch.far) * PIXEL_M)
    assert max(tails_m) > 1


def with_a_labelled_object(near=200):
    side = flat()
    side.pixels *= np.random.default_rng(0).uniform(0.8, 1.2, side.pixels.shape).astype(np.float32)
    side.pixels[90:104, near : near + 8] *= 4
    side.pixels[90:104, near + 8 : near + 38] *= 0.2
    return side, Patch(Kind.REAL_OBJECT, 88, 106, near - 2, near + 10, near + 40)


@pytest.mark.parametrize("seed", range(4))
def test_a_graft_takes_the_level_of_its_new_seabed_and_is_labelled_where_it_lies(seed):
    strip, graft = flat(), grafts.cut(*with_a_labelled_object())
    strip.pixels *= 3
    grafts.add_graft(strip, graft, np.random.default_rng(seed))
    (patch,) = strip.patches
    lit, dark = (np.median(strip.pixels[*points.astype(int).T]) for points in (patch.lit, patch.dark))
    assert dark < 120 / 2 and lit > 120 * 1.5
    assert patch.lit[:, 1].mean() < patch.dark[:, 1].mean()
    assert (strip.pixels[:, :BOTTOM] == 12).all()


def test_a_graft_never_covers_another_object():
    strip = flat()
    strip.patches.append(Patch(Kind.REAL_OBJECT, 0, ROWS, BOTTOM, COLUMNS, COLUMNS))
    grafts.add_graft(strip, grafts.cut(*with_a_labelled_object()), np.random.default_rng(0))
    assert len(strip.patches) == 1 and (strip.pixels == flat().pixels).all()


def test_an_object_at_the_first_return_is_not_cut_out():
    assert grafts.cut(*with_a_labelled_object(near=BOTTOM)) is None
