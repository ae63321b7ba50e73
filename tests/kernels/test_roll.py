"""The bands that roll sweeps over the near seabed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onboard.swath import gain, roll
from tests.kernels.naive import noise

ROWS, COLUMNS, ALTITUDE = 96, 128, 36
BOTTOM, ALL_VALID = np.full(ROWS, ALTITUDE, np.float32), np.ones(ROWS, bool)


def rolled(peak_rad):
    """Side lobes and the beam's edge, swung once to each side."""
    phase = (np.arange(ROWS)[:, None] - 48) / 5
    angle_rad = np.arccos(np.minimum(ALTITUDE / (np.arange(COLUMNS) + 1e-3), 1))
    angle_rad = angle_rad + peak_rad * np.sin(phase) * (np.abs(phase) < np.pi)
    beam = 0.4 * np.cos(angle_rad * 28) * (angle_rad < 0.73) + 0.5 * np.tanh((angle_rad - 0.8) / 0.08)
    return np.where(np.arange(COLUMNS) < ALTITUDE, -3, beam).astype(np.float32)


def corrected(level, bottom=BOTTOM, is_valid=ALL_VALID):
    before = gain.remove_profiles(level, bottom, is_valid, 4)
    roll.remove_roll_bands(after := before.copy(), level, bottom, is_valid)
    return before, after


def test_what_each_roll_and_heave_adds_to_a_profile():
    profile, cells = noise(1, 32)[0], np.arange(32)
    fade = np.minimum((32 - cells) / 8, 1)
    rolls, heaves = np.split(roll.rolled_profiles(profile, 30.0).T, [len(roll.ROLLS_RAD)])
    for change, heave in zip(heaves, roll.HEAVES_CELLS, strict=True):
        assert_allclose(change, fade * (np.interp(cells + heave, cells, profile) - profile), atol=1e-4)
    for change, roll_rad in zip(rolls, roll.ROLLS_RAD, strict=True):
        sources = 30 / np.cos(np.arccos(30 / (30 + cells)) + roll_rad) - 30
        known = cells[2:], profile[2:]
        assert_allclose(change, fade * (np.interp(sources, *known) - np.interp(cells, *known)), atol=1e-4)


def test_misfits():
    near, changes = noise(20, 24), noise(24, len(roll.ROLLS_RAD) + len(roll.HEAVES_CELLS), seed=1)
    padded = np.pad(near, ((1, 1), (0, 0)), "edge")
    differences = ((padded[:-2] + near + padded[2:]) / 3)[:, :, None] - changes
    expected = np.abs(differences - differences.mean(axis=1, keepdims=True)).sum(axis=1)
    assert_allclose(roll.misfits_of(near, changes), expected, rtol=1e-4)


@pytest.mark.parametrize("peak_rad", [0.04, 0.1])
def test_most_of_what_a_roll_adds_is_removed(peak_rad):
    before, after = corrected(rolled(peak_rad))
    near = np.s_[:, ALTITUDE + 3 : 2 * ALTITUDE]
    assert np.square(after[near]).sum() < 0.25 * np.square(before[near]).sum()


@pytest.mark.parametrize("cells", [-2, 1])
def test_most_of_what_a_quick_heave_adds_is_removed(cells):
    level = rolled(0)
    level[40:48] = np.roll(level[40:48], cells, axis=1)
    before, after = corrected(level)
    near = np.s_[:, ALTITUDE + 3 : 2 * ALTITUDE]
    assert np.square(after[near]).sum() < 0.25 * np.square(before[near]).sum()


@pytest.mark.parametrize("column", range(ALTITUDE, 2 * ALTITUDE - 8, 4))
def test_an_object_among_the_bands_stays(column):
    mark = np.zeros((ROWS, COLUMNS), np.float32)
    mark[10:17, column : column + 4], mark[10:17, column + 4 : column + 8] = 0.9, -1.2
    _, after = corrected(rolled(0.1) + mark + 0.2 * noise(ROWS, COLUMNS))
    assert (after * mark).sum() > 0.75 * np.square(mark).sum()


def test_speckle_is_not_taken_for_roll():
    before, after = corrected(rolled(0) + 0.3 * noise(ROWS, COLUMNS))
    assert (before != after).any(axis=1).mean() < 0.05


@pytest.mark.parametrize("bottom", [0, COLUMNS - 10])
def test_a_tile_with_no_first_return_or_no_room_beyond_it_is_left_alone(bottom):
    assert_array_equal(*corrected(rolled(0.1), np.full(ROWS, bottom, np.float32)))


def test_rows_with_no_seabed_are_left_alone():
    is_valid = np.arange(ROWS) < 50
    before, after = corrected(rolled(0.1), is_valid=is_valid)
    assert_array_equal((before != after).any(axis=1) & ~is_valid, False)
    assert (before != after).any()
