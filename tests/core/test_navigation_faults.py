"""Navigation that jumps, freezes, jitters, disagrees or arrives late. All surveys are simulated."""

import math
from dataclasses import replace

import numpy as np
import pytest

from drivers.clock import ClockAligner, SharedOffset
from drivers.records import METRES_A_DEGREE, Pose, in_arrival_order
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from drivers.simulator.sweeps import sweeps_of
from onboard import Coverage
from onboard.schema.settings import NavigationSettings
from onboard.swath import screening
from onboard.swath.navigation import Navigator
from tests.formats.test_dialects import patched_xtf
from tests.support import (
    GEOD,
    apart_m,
    assert_finds,
    assert_finds_by_range,
    detected,
    messages_of,
    replayed,
    with_poses,
    without,
)


def moved_north(records, metres_at):
    start_s = records[0].columns["time_s"][0]
    return with_poses(
        records,
        lambda c: c | {"latitude": c["latitude"] + metres_at(c["time_s"] - start_s) / METRES_A_DEGREE},
    )


def test_the_filter_is_a_kalman_filter():
    random, state = np.random.default_rng(0), np.zeros(screening.STATE_SHAPE)
    times_s = np.cumsum(random.uniform(0.2, 1, 40))
    fixes = np.column_stack((times_s, np.outer(times_s, (1, -0.5)) + random.normal(0, 0.5, (40, 2))))
    _, east_m, north_m, _, _, jitters_m, _ = screening.screen(state, fixes, 10.0)
    mean, covariance = np.array([fixes[0, 1:], (0, 0)]), np.diag((4.0, 36.0))
    for index, step_s in enumerate(np.diff(times_s), 1):
        step = np.array([[1, step_s], [0, 1]])
        noise = 0.1 * np.array([[step_s**3 / 3, step_s**2 / 2], [step_s**2 / 2, step_s]])
        mean, covariance = step @ mean, step @ covariance @ step.T + noise
        gain = covariance[:, 0] / (covariance[0, 0] + jitters_m[index - 1] ** 2)
        mean, covariance = (
            mean + np.outer(gain, fixes[index, 1:] - mean[0]),
            covariance - np.outer(gain, covariance[0]),
        )
        assert (east_m[index], north_m[index]) == pytest.approx(mean[0])
    assert jitters_m[-1] == pytest.approx(0.5, rel=0.4)


@pytest.mark.parametrize("fix_s", [0.05, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_one_fix_in_seven_far_off(seed, fix_s, survey, records):
    random = np.random.default_rng(seed)
    spikes_m = (random.random(2000) < 1 / 7) * random.uniform(10, 100, 2000) * random.choice((-1, 1), 2000)
    spiked = moved_north(records, lambda times_s: spikes_m[(times_s / fix_s + 0.01).astype(int)])
    contacts = detected(without(spiked, "speed_m_s"))
    assert_finds(contacts, survey.truth(), within_m=1)
    lengths_m = [[contact["length_m"] for contact in found] for found in (contacts, detected(records))]
    assert lengths_m[0] == pytest.approx(lengths_m[1], rel=0.2)


def test_a_lasting_jump_is_followed_with_doubt_and_stretches_nothing():
    survey = Survey(Scene(objects=[SeabedObject("wreck", 16, 45, 25, 6, 1.2, 0, 2.0)]), length_m=80)
    (wreck,) = detected(
        without(moved_north(list(survey.records()), lambda times_s: 30 * (times_s > 24)), "speed_m_s")
    )
    assert wreck["length_m"] == pytest.approx(25, rel=0.1)
    assert apart_m(wreck, survey.truth()[0]) == pytest.approx(30, abs=1.5)
    assert wreck["uncertainty_m"] > 30 / 2.45


def test_a_frozen_position_is_searched_at_the_nominal_speed(survey, records):
    frozen = with_poses(
        records,
        lambda c: (
            c
            | {
                name: 0 * c[name] + value
                for name, value in (("latitude", 47), ("longitude", -5), ("speed_m_s", 0))
            }
        ),
    )
    contacts = detected(frozen)
    assert_finds_by_range(contacts, survey.truth())
    assert {contact["latitude"] for contact in contacts} == {None}


@pytest.mark.parametrize("has_speed", [True, False])
def test_hovering_with_jittery_fixes_searches_nothing(has_speed, records):
    jitters_m = np.random.default_rng(0).normal(0, 0.7, (2, 60))

    def hovering(columns):
        east_m, north_m = jitters_m[:, (columns["time_s"] % 60).astype(int)]
        return {"time_s": columns["time_s"], "easting_m": east_m, "northing_m": north_m} | (
            {"speed_m_s": 0 * east_m} if has_speed else {}
        )

    stretches = [one for one in messages_of(with_poses(records, hovering)) if isinstance(one, Coverage)]
    searched_m = sum(one.length_m for one in stretches if one.state == "searched" and one.side == "port")
    # With no speed, it takes some fixes to tell jitter from travel.
    assert searched_m <= (0 if has_speed else 15)


def test_going_backwards_mirrors_nothing():
    survey = Survey(Scene(objects=[SeabedObject("cylinder", 14, 20, 2.5, 0.5, 0.5, 30)]), length_m=40)
    astern = [
        replace(one, heading_deg=one.heading_deg + 180)
        if isinstance(one, Pose)
        else replace(one, side="port" if one.side == "starboard" else "starboard")
        for one in in_arrival_order(survey.records())
    ]
    (contact,) = detected(astern)
    assert apart_m(contact, survey.truth()[0]) < 0.6
    assert contact["orientation_deg"] == pytest.approx(30, abs=10)


@pytest.mark.parametrize("stuck_deg", [0, 130])
def test_a_stuck_heading_gives_way_to_the_course(stuck_deg, survey, records):
    contacts = detected(with_poses(records, lambda c: c | {"heading_deg": 0 * c["time_s"] + stuck_deg}))
    assert_finds(contacts, survey.truth(), within_m=1)


def test_a_tow_point_that_a_missing_heading_put_due_south(survey, records, tmp_path):
    def antenna(pose):
        return GEOD.fwd(pose.longitude, pose.latitude, survey.course_deg, 12.5)[:2]

    sweeps = list(sweeps_of(records))
    content = bytearray(patched_xtf(tmp_path / "log.xtf", sweeps, each=[(212, "<f", 0)]).read_bytes())
    for packet, sweep in zip(
        np.frombuffer(content, "<f8", offset=1024).reshape(len(sweeps), -1), sweeps, strict=True
    ):
        longitude, latitude = antenna(sweep.pose)
        packet[[16, 17, 20, 21]] = latitude, longitude, latitude - 12.5 / METRES_A_DEGREE, longitude
    (tmp_path / "log.xtf").write_bytes(content)
    assert_finds(replayed(tmp_path / "log.xtf"), survey.truth(), within_m=1)


def test_pitch_swings_the_beam_along_track(survey, records, tmp_path):
    sweeps = list(sweeps_of(records))
    level, diving = (
        replayed(patched_xtf(tmp_path / "log.xtf", sweeps, each=[(204, "<f", pitch)])) for pitch in (0, -22)
    )
    for before, after in zip(level, diving, strict=True):
        bearing_deg, _, metres = GEOD.inv(
            after["longitude"], after["latitude"], before["longitude"], before["latitude"]
        )
        assert bearing_deg == pytest.approx(survey.course_deg, abs=5)
        assert metres == pytest.approx(before["altitude_m"] * math.sin(math.radians(22)), abs=0.05)


def test_of_two_inputs_the_first_is_used_while_it_lasts_and_their_disagreement_counts():
    navigator = Navigator(NavigationSettings())
    for time_s in np.arange(0, 40, 0.2).tolist():
        for rank, east_m in ((1, 10.0), (0, 0.0)):
            north_m = min(time_s, 20) if rank == 0 else time_s
            navigator.add(
                Pose(time_s + 0.01 * (rank == 0), easting_m=east_m, northing_m=north_m, input_rank=rank)
            )
    early, late = navigator.fix(15, 40), navigator.fix(35, 40)
    assert (early.x, early.y, late.x, late.y) == pytest.approx((0, 15, 10, 35), abs=0.2)
    assert min(early.uncertainty_m, late.uncertainty_m) > 4
    assert navigator.status(39.9).state == "good" != navigator.status(50).state


def two_inputs(easts_m, stated_m):
    navigator = Navigator(NavigationSettings())
    for step in range(200):
        for rank in (0, 1):
            time_s = step / 5 + rank / 100
            navigator.add(
                Pose(
                    time_s,
                    easting_m=easts_m(step)[rank],
                    northing_m=time_s,
                    uncertainty_m=stated_m[rank],
                    input_rank=rank,
                )
            )
    return navigator


@pytest.mark.parametrize(
    ("stated_m", "east_m", "uncertainty_m"),
    [((2, 2), 1, 2), ((4, 1), 2 * 16 / 17, 20 / 17), ((1, 4), 2 / 17, 20 / 17), ((None, 1), 1.6, 1.2)],
)
def test_inputs_that_agree_are_weighed_by_their_own_accuracy(stated_m, east_m, uncertainty_m):
    navigator = two_inputs(lambda _: (0.0, 2.0), stated_m)
    for fix in (navigator.fix(30, 40), navigator.between(25, 35).fix(30, 40)):
        assert (fix.x, fix.y, fix.uncertainty_m) == pytest.approx((east_m, 30, uncertainty_m), abs=0.02)


def test_spikes_in_a_second_input_move_nothing_and_add_no_doubt():
    navigator = two_inputs(lambda step: (0.0, 50.0 * (step % 7 == 6)), (1, 1))
    fixes = [navigator.fix(time_s, 40) for time_s in np.arange(20, 30, 0.1).tolist()]
    assert max(abs(fix.x) for fix in fixes) < 0.01
    assert max(fix.uncertainty_m for fix in fixes) < 1.05


def test_a_true_heading_beats_a_magnetic_one_which_takes_the_declination():
    navigator = Navigator(NavigationSettings(declination_deg=-15))
    navigator.add(Pose(0, heading_deg=100, magnetic_heading_deg=120))
    navigator.add(Pose(20, magnetic_heading_deg=120))
    assert [navigator.reading("heading_deg", time_s, 20) for time_s in (0, 20)] == [100, 105]


@pytest.mark.parametrize("stall_s", [11, 20, 120])
def test_a_backlog_is_no_clock_reset(stall_s):
    true_s, aligner = np.arange(0, 200, 0.05), ClockAligner()
    arrivals_s = np.where(true_s > 50, np.maximum(true_s, 50 + stall_s + (true_s - 50) / 50), true_s)
    aligned_s = [
        aligner.host_time(stamp_s, arrival_s)
        for stamp_s, arrival_s in zip(true_s + 900, arrivals_s, strict=True)
    ]
    assert np.abs(aligned_s - true_s).max() < 0.15


def test_a_device_clock_that_stood_still_is_aligned_again():
    aligner = ClockAligner()
    aligned_s = [aligner.host_time(step / 10, step / 10 + 60 * (step > 100)) for step in range(200)]
    assert aligned_s[-1] == pytest.approx(19.9 + 60)


def test_late_poses_on_the_pings_clock_take_its_offset_and_others_do_not():
    shared = SharedOffset(100.0)
    assert [ClockAligner(leader=shared).host_time(stamp_s, 107) for stamp_s in (5, 9000)] == [105, 107]
