import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from drivers.records import Ping, PingBlock
from onboard.desk.report.waterfall import paint
from onboard.swath import amplitude, bottom, echoes, gain, polarity
from onboard.swath.amplitude import Curve
from onboard.swath.resample import resample
from onboard.swath.series import Series
from tests.kernels import naive
from tests.kernels.naive import noise

ROWS, COLUMNS = 64, 128
ALL_VALID, NO_WATER = np.ones(ROWS, bool), np.zeros(ROWS, np.float32)


def seabed(first_returns):
    return 0.1 * noise(ROWS, COLUMNS) + np.float32(3) * (np.arange(COLUMNS) >= first_returns[:, None])


@pytest.mark.parametrize("step", [0.12, 0.7, 1.0, 2.05, 9.3])
@pytest.mark.parametrize("first_edge", [-700.0, -3.2, 0.0, 11.6, 700.0])
def test_resample(step, first_edge):
    source, out = noise(20, 90), noise(11, 37)
    row_edges = np.cumsum(np.abs(noise(12)) * 2.5, dtype=float) - 1
    resample(source, row_edges, first_edge, step, out)
    across = naive.area_weights(first_edge + step * np.arange(38), 90)
    assert_allclose(out, naive.area_weights(row_edges, 20) @ source @ across.T, atol=5e-3)


def test_ping_positions():
    edges_m = np.cumsum(np.abs(noise(30)), dtype=float)
    assert_allclose(
        echoes.ping_positions(edges_m, -1.0, 0.7, 50), np.interp(0.7 * np.arange(51) - 1, edges_m, range(30))
    )


@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("law", ["linear", "decibel"])
@pytest.mark.parametrize("step", [1, -1, 2])
def test_amplitudes(kind, law, step):
    samples = (60 * np.abs(noise(3, 82))).astype(kind)[:, ::step]
    if samples.dtype.kind == "f":
        samples[0, :3] = np.nan, np.inf, -np.inf
    block = PingBlock(Ping("port", 0, samples[0], 30, law=law), np.arange(3.0), samples, *noise(2, 3) / 2)
    assert_allclose(echoes.amplitudes_of(block), block.amplitudes(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("count", "range_m"), [(100, 10.0), (104, 10.4), (96, 9.6), (104, 10.0), (100, 10.4)]
)
@pytest.mark.parametrize("step", [1, -1])
def test_pings_of_another_range_keep_their_echoes_in_place(count, range_m, step):
    samples = np.abs(noise(3, count))[:, ::step]
    buffer = echoes.EchoBuffer(Ping("port", 0, np.zeros(100), 10.0), 0.0)
    buffer.append(PingBlock.unscaled(Ping("port", 0, samples[0], range_m), np.arange(3.0), samples), 0.1)
    weights = naive.area_weights(np.arange(101) * 0.1 * count / range_m, count)
    assert_allclose(buffer.kept().samples, samples @ weights.T, atol=5e-3)


@pytest.mark.parametrize("kind", ["u1", "u2"])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("later_kind", "law", "scale", "offset"),
    [
        (None, "linear", 0.3, 0),
        (None, "linear", 0.6, 0),
        (None, "linear", 0.3, -9),
        (None, "decibel", 0.3, 0),
        ("u2", "linear", 0.3, 0),
        ("f4", "linear", 0.3, 0),
    ],
)
def test_counts_give_their_amplitudes_whatever_follows_them(kind, step, later_kind, law, scale, offset):
    def block(kind, count, *how):
        samples = (60 * np.abs(noise(5, count))).clip(0, 255).astype(kind)[:, ::step]
        return PingBlock.of([Ping("port", 0, row, count / 10, 0.0, *how) for row in samples]), samples

    buffer, expected = None, []
    for one, samples in (
        block(kind, 100, "linear", 0.3, 0),
        block(later_kind or kind, 104, law, scale, offset),
    ):
        one.samples = samples  # still far end first
        buffer = buffer or echoes.EchoBuffer(one.first, 0.0)
        buffer.append(one, 0.1)
        expected.append(one.amplitudes()[:, :100])
        out = np.empty((5 * len(expected), 100), np.float32)
        buffer.kept().sample(0.0, 0.0, 0.1, out)
        assert_allclose(out, np.vstack(expected), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "curve", [Curve(), Curve(quantum=1, exponent=2.5, reference=3), Curve(255, -1, 0.95 / 255, 1, 0.5, 4)]
)
def test_levels(curve):
    samples = np.clip(60 + 50 * noise(5, 40), 0, 255)
    amplitudes = curve.black + curve.sign * samples
    amplitudes /= 1 - curve.bend * amplitudes
    expected = curve.exponent * (
        np.log(amplitudes + max(curve.quantum, amplitudes.mean() / 1000)) - curve.reference
    )
    assert_allclose(curve.levels(samples), expected, atol=1e-3)


def test_spread_leaves_out_range_gain_black_cells_and_objects():
    levels = 0.3 * noise(ROWS, COLUMNS) + np.linspace(2, 0, COLUMNS, dtype=np.float32)
    levels[:, 100:], levels[30:33, 50:55] = -9, 6
    assert amplitude.spread_of(levels, COLUMNS, -5.0) == pytest.approx(0.3, rel=0.06)
    assert amplitude.spread_of(0 * levels, COLUMNS, -5.0) == 0


def test_water_step():
    profile = noise(COLUMNS) + np.float32(5) * (np.arange(COLUMNS) > 30)
    means = naive.box_mean(profile[None], 0, 3)[0]
    steps = [means[edge + 3] - means[min(edge // 3 + 3, edge - 4) : edge - 3].max() for edge in range(9, 99)]
    assert polarity.water_step(profile) == pytest.approx(max(steps), abs=1e-4)


def test_speckle_and_order():
    residuals = noise(ROWS, COLUMNS) ** 2 - 1
    residuals[20:26, 40:44], residuals[20:26, 44:56] = 9, -6
    smooth = naive.box_mean(residuals, 1, 1)
    grain = np.clip((residuals - smooth)[:, COLUMNS // 4 :] / 1.5, -3, 3)
    bright, dark = (np.maximum(sign * smooth / (1.25 * np.abs(smooth).mean()) - 2, 0) for sign in (1, -1))
    before, after = (
        sum((first[:, :-lag] * second[:, lag:]).mean() for lag in (3, 6, 9, 12))
        for first, second in ((bright, dark), (dark, bright))
    )
    expected = (grain**3).mean() / grain.std() ** 3, (before - after) / (before + after + 0.004)
    assert polarity.speckle_and_order(residuals, 1.5) == pytest.approx(expected, rel=1e-3)
    assert min(expected) > 0.5


def test_emptiest_fill():
    samples = np.abs(noise(ROWS, COLUMNS))
    shares, _ = np.histogram(samples[::3], 2 * np.linspace(0.2, 0.98, 5))
    assert amplitude.emptiest_fill(samples, 2.0) == pytest.approx(shares.min() / samples[::3].size / 0.195)


def test_a_series_takes_many_readings_as_it_takes_each():
    readings = np.array([np.cumsum(0.4 + noise(200), dtype=float), *noise(2, 200, seed=1)])
    readings[1, ::7] = np.nan
    each, many = Series(2), Series(2)
    for reading in readings.T[np.abs(readings[1]) <= 1]:
        each.append(*reading)
    for part in (readings[:, :90], readings[:, 90:]):
        many.extend(part.copy(), -1.0, 1.0)
    assert (many.times_s, many.columns) == (each.times_s, each.columns)
    assert 30 < len(each.times_s) < 110


def test_ringing_ends_at_one_range_and_the_white_water_of_an_inverted_picture_does_not():
    cells = np.exp(0.3 * noise(ROWS, COLUMNS))
    cells *= np.arange(COLUMNS) > 30 + 4 * np.sin(np.arange(ROWS) / 9)[:, None]
    assert polarity.ringing_cells(9 - cells) == 0
    cells += 0.05 * np.abs(noise(ROWS, COLUMNS))
    cells[:, :16] = 9
    assert polarity.ringing_cells(cells) == 17
    assert polarity.inversion_evidence(cells / 9) < 0 < polarity.inversion_evidence(1 - cells / 9)


def test_bottom_rise():
    profile = seabed(np.full(ROWS, 30))[0]
    amplitudes, expected = np.exp(profile.astype(float)), []
    for cell in range(4, COLUMNS - 5):
        after = min(amplitudes[cell : cell + 5].mean(), 2 * amplitudes[cell])
        step = np.log(after / amplitudes[cell - 4 : cell].mean())
        expected.append(
            min(step, np.log(after / amplitudes[int(0.4 * cell) : cell].mean())) + 0.2 * min(step, 2.5)
        )
    assert_allclose(bottom.bottom_rise(profile)[4:-5], expected, atol=1e-3)


def test_the_bottom_path_is_the_best_of_all_paths():
    level, tracked = seabed(np.linspace(20, 40, ROWS)), np.empty(ROWS, np.float32)
    bottom.track_bottom(level, 0.0, np.zeros(COLUMNS, np.float32), tracked)
    moves = np.minimum(0.07 * np.abs(np.subtract.outer(range(COLUMNS), range(COLUMNS))), 3)
    merits, paths = np.zeros(COLUMNS), [[]] * COLUMNS
    for group in level.reshape(-1, 4, COLUMNS).mean(axis=1):
        paths = [[*paths[before], cell] for cell, before in enumerate((merits - moves).argmax(axis=1))]
        merits = (merits - moves).max(axis=1) + np.clip(bottom.bottom_rise(group), 0, 2.5)
    assert_allclose(tracked.reshape(-1, 4).mean(axis=1), paths[merits.argmax()], atol=0.8)


def test_rounding_does_not_choose_between_bottom_paths():
    """A return so strong that two cells reach the highest merit: the one that rises more is taken."""
    beyond = np.arange(COLUMNS) - np.linspace(20, 40, ROWS)[:, None]
    level, path = np.float32(4 * np.tanh(beyond / 2) + 0.1 * noise(ROWS, COLUMNS)), np.empty(ROWS, np.float32)
    bottom.track_bottom(level, 0.0, np.zeros(COLUMNS, np.float32), path)
    rises = np.array([bottom.bottom_rise(group) for group in level.reshape(-1, 4, COLUMNS).mean(axis=1)])
    assert (rises > 2.5).sum(axis=1).min() >= 2
    assert_allclose(path.reshape(-1, 4).mean(axis=1)[1:-1], rises.argmax(axis=1)[1:-1], atol=0.75)


def test_lasting_rise():
    level = seabed(np.full(ROWS, 30))
    ratios = np.exp(level[:, 30:62]).mean(axis=1) / np.exp(level[:, 12:30]).mean(axis=1)
    assert abs(bottom.lasting_rise(level, np.full(ROWS, 30.5, np.float32)) - np.log(ratios).mean()) < 1e-3


def test_a_short_rise_in_the_first_return_is_bridged():
    bumpy = np.full(ROWS, 30, np.float32)
    bumpy[20:30] = 24
    assert_array_equal(bottom.without_bumps(bumpy), 30)


def test_blank_and_dark_rows_and_their_neighbours_hold_no_seabed():
    level = seabed(NO_WATER)
    level[10], level[40] = 3, level[40] - 2
    level[50, 32:] -= 3  # a hull's shadow
    assert np.flatnonzero(~gain.rows_with_seabed(level)).tolist() == [9, 10, 11, 39, 40, 41]


def test_profiles():
    level = seabed(NO_WATER) * np.float32(0.2) - np.linspace(0, 2, COLUMNS, dtype=np.float32)
    expected = level - np.median(level.reshape(-1, 4, COLUMNS).mean(axis=1), axis=0)
    assert_allclose(
        gain.remove_profiles(level, NO_WATER, ALL_VALID, 4)[:, 1:-8], expected[:, 1:-8], atol=0.02
    )


def test_near_nadir_bands_are_removed_as_altitude_moves_them():
    first_returns = np.arange(ROWS, dtype=np.float32) // 4 + 20
    past = np.arange(COLUMNS) - first_returns[:, None]
    level = (np.sin(past / 2) * np.exp(-np.abs(past) / 8)).astype(np.float32)
    assert np.abs(gain.remove_profiles(level, first_returns, ALL_VALID, 4)[past > 0]).max() < 0.02


def test_banding_goes_and_an_object_stays():
    expected = 0.05 * noise(ROWS, COLUMNS)
    expected[30:34, 60:66] += 1
    contrast = expected + 0.4 * noise(ROWS, 1, seed=1).clip(-2, 2)
    gain.remove_banding(contrast, NO_WATER, ALL_VALID, 1.3)
    assert_allclose(contrast, expected, atol=0.08)


def test_water_gaps_and_padding_are_blanked_but_not_an_echo_in_the_water():
    first_returns, is_valid = np.full(ROWS, 30, np.float32), np.arange(ROWS) != 5
    level, contrast = seabed(first_returns), 0.1 * noise(ROWS, COLUMNS)
    level[20, 25], contrast[20, 25] = 3, 3
    expected = (np.arange(COLUMNS) > 30) & (np.arange(COLUMNS) < 120) & is_valid[:, None]
    expected[20, 25] = True
    gain.blank_water(contrast, level, first_returns, is_valid, 120, -60.0)
    assert_array_equal(contrast != 0, expected)


def test_paint():
    amplitudes, before, after, bands = np.exp(noise(6, 20)), noise(20), noise(20, seed=1), noise(6)
    level = before + np.arange(1, 7)[:, None] / 6 * (after - before) + bands[:, None]
    expected = 255 * (1 - (155 / 255) ** (amplitudes / np.exp(level)))
    assert_allclose(paint(np.log(amplitudes), before, after, bands), expected, atol=1.1)
