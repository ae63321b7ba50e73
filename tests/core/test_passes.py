"""One contact for one object, over several lines. All surveys are simulated."""

from dataclasses import replace
from itertools import permutations

import msgspec
import numpy as np
import pytest

from benchmarks import navigation
from drivers.records import METRES_A_DEGREE
from drivers.simulator import NAVIGATION_FAULTS
from drivers.simulator.faults import Spoiler
from drivers.simulator.lawnmower import lawnmower_with_objects
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from onboard import Contact, Detector
from onboard.contacts.fusion import fuse
from onboard.geo.grid import Grid
from tests.core.test_navigation import second_pass
from tests.support import GEOD, apart_m, detected, messages_of, replayed, sidewatch, with_poses, without

COARSE = {"samples": 400, "ping_rate_hz": 12}


def box(east_m, north_m, length_m=1.6, height_m=0.5):
    return SeabedObject("box", east_m, north_m, length_m, min(length_m, 0.9), height_m, 10)


def line(objects, number, east_m, error_m=0j, length_m=70):
    """North or south by turns, with this error east and north in its navigation."""
    survey = Survey(
        Scene(objects=objects),
        length_m,
        course_deg=180 * (number % 2),
        start_east_m=east_m,
        start_north_m=length_m * (number % 2),
        start_time_s=Survey.start_time_s + 200 * number,
        **COARSE,
    )
    steps = {"latitude": error_m.imag, "longitude": error_m.real / np.cos(np.radians(47))}
    return with_poses(
        survey.records(), lambda c: c | {name: c[name] + m / METRES_A_DEGREE for name, m in steps.items()}
    )


def test_a_contact_is_described_by_a_look_that_saw_all_of_it():
    detector = Detector()
    for record in line([box(12, 20)], 0, 0, length_m=40):
        detector.feed(record)
    (look,) = detector.book.looks_of("0")
    looks = {
        key: msgspec.structs.replace(look, key=key, line=key, score=score, length_m=length_m)
        for key, score, length_m in (("part", 0.9, 18.0), ("whole", 0.8, 35.0), ("faint", 0.6, 37.0))
    }
    entry = fuse(1, looks)
    assert (entry.best_key, entry.contact.length_m) == ("whole", 35)
    assert entry.contact.score == pytest.approx(1 - 0.1 * 0.6 * 0.7)


def test_three_lines_that_drift_apart():
    objects = [
        box(8, 12),
        box(14, 33, 2.2),
        box(11, 55, 1.0),
        box(33, 18),
        box(28, 40, 2.0),
        box(36, 60, 1.2),
    ]
    records = line(objects, 0, 0) + line(objects, 1, 22, 3 + 4j) + line(objects, 2, 44, 3 + 4j + 7j)
    contacts = detected(records)
    assert len(contacts) == 6
    assert all(contact["looks"] >= 2 and not contact["misses"] for contact in contacts)
    assert min(contact["uncertainty_m"] for contact in contacts) > 2


def test_drift_that_adds_up_stays_within_the_uncertainty():
    places = [(east + 22 * gap, north) for gap in range(3) for east, north in ((8, 12), (14, 33), (11, 55))]
    objects = [box(*place, 1.0 + 0.5 * (index % 3)) for index, place in enumerate([*places, (84, 30)])]
    records = [one for number in range(4) for one in line(objects, number, 22 * number, 5j * number)]
    contacts = detected(records)
    assert len(contacts) == len(objects)
    last = max(contacts, key=lambda contact: contact["longitude"])
    assert (last["latitude"] - 47) * METRES_A_DEGREE == pytest.approx(30 + 15, abs=1)
    assert 15 < navigation.CIRCLE_SIGMAS * last["uncertainty_m"] < 30


def test_a_drift_wider_than_the_objects_lie_apart_pairs_each_with_its_own():
    random = np.random.default_rng(0)
    objects = [box(12 + random.uniform(-3, 3), 8 + 5 * step + random.uniform(0, 1)) for step in range(11)]
    messages = messages_of(line(objects, 0, 0) + line(objects, 1, 24, 7j))
    latest = {one.id: one for one in messages if isinstance(one, Contact)}
    active = [one for one in latest.values() if one.state == "active"]
    assert [(one.id, one.looks) for one in active] == [(number, 2) for number in range(1, 12)]
    assert all(latest[one.merged_into].state == "active" for one in latest.values() if one.state == "merged")
    norths_m = [(one.latitude - 47) * METRES_A_DEGREE for one in active]
    assert sorted(norths_m) == pytest.approx([item.north_m + 3.5 for item in objects], abs=1)


def test_unlike_objects_that_each_line_sees_alone_stay_two():
    objects = [box(27, 30, 2.4, 0.7), box(32, 30, 0.9, 0.3)]
    contacts = detected(line(objects, 0, 0) + line(objects, 1, 59))
    assert [(contact["looks"], contact["misses"]) for contact in contacts] == [(1, 0), (1, 0)]


@pytest.mark.parametrize("is_there_first", [True, False])
def test_a_pass_that_should_have_seen_a_contact_counts_as_a_miss(is_there_first):
    lasting, passing, aside = box(12, 15), box(13, 45), box(-20, 30)
    seen = [[lasting, passing, aside], [lasting, aside]][:: 1 if is_there_first else -1]
    contacts = detected(line(seen[0], 0, 0) + line(seen[1], 1, 25))
    by_north = sorted(contacts, key=lambda contact: contact["latitude"])
    assert [(contact["looks"], contact["misses"]) for contact in by_north] == [(2, 0), (1, 0), (1, 1)]


def test_an_object_under_the_track_is_one_contact():
    assert len(detected(line([SeabedObject("box", 0, 30, 2.4, 1.5, 0.7, 90)], 0, 0))) == 1


@pytest.mark.parametrize("local_first", [True, False])
def test_a_pass_in_metres_and_one_in_degrees_merge_once_both_are_known(local_first, survey, records):
    def with_metres(columns):
        count = len(columns["time_s"])
        bearings_deg, _, metres = GEOD.inv(
            [-5] * count, [47] * count, columns["longitude"], columns["latitude"]
        )
        places = 300 + np.exp(1j * np.radians(90 - np.array(bearings_deg))) * metres
        return columns | {"easting_m": places.real, "northing_m": places.imag}

    passes = [with_poses(one, with_metres) for one in (records, second_pass(survey))]
    passes[not local_first] = without(passes[not local_first], "latitude", "longitude")
    contacts = detected(passes[0] + passes[1])
    assert [contact["looks"] for contact in contacts] == [2] * 4
    for contact, item in zip(contacts, survey.truth(), strict=True):
        assert apart_m(contact, item) < 0.6
        assert contact["easting_m"] == pytest.approx(300 + item["east_m"], abs=0.6)


@pytest.fixture(scope="module")
def lawnmower():
    survey = lawnmower_with_objects(25, seed=3, length_m=70, current_m_s=0.2 + 0.1j, course_deg=70, **COARSE)
    return survey, list(survey.records())


@pytest.mark.parametrize("fault", NAVIGATION_FAULTS)
def test_a_lawnmower_under_each_fault(fault, lawnmower):
    survey, records = lawnmower
    score = navigation.score(survey, navigation.book_of(Spoiler(survey, [fault], 3, 0.5).records(records)))
    is_inside = np.less(score.errors_m, navigation.CIRCLE_SIGMAS * np.array(score.uncertainties_m))
    assert score.counts["seen"] >= 24
    assert is_inside.mean() > 0.8
    if fault not in ("jump", "freeze", "stuck-heading"):
        assert score.counts["joined"] == 0
        assert score.counts["seen"] - score.counts["once"] <= 2


def test_simulate_flies_a_lawnmower_with_faults(tmp_path):
    plan = ("--lines", 2, "--length", 60, "--current", 0.3, "--samples", 300, "--objects", 6)
    for name, faults in (("clean", ()), ("spoilt", ("--fault", "drift", "--fault", "spikes"))):
        assert sidewatch("simulate", tmp_path / f"{name}.xtf", *plan, *faults).status == 0
    clean, spoilt = (replayed(tmp_path / f"{name}.xtf") for name in ("clean", "spoilt"))
    assert len(clean) == len(spoilt) == 6
    # Ids follow the order of finding, which the faults may change.
    assert 1 < min(max(map(apart_m, clean, order, strict=True)) for order in permutations(spoilt)) < 9
    assert "--lines" in sidewatch("simulate", tmp_path / "one.xtf", "--fault", "drift").err


def test_a_lawnmower_holds_its_track_in_a_current(lawnmower):
    survey, _ = lawnmower
    times_s = np.arange(0, survey.track_m / survey.speed_m_s, 0.1)
    east_m, north_m, heading_deg = survey.ground_track(times_s)
    through_water = np.diff(east_m + 1j * north_m) / 0.1 - survey.current_m_s
    assert np.abs(through_water + survey.current_m_s) == pytest.approx(survey.speed_m_s, rel=1e-3)
    assert np.abs(np.angle(through_water * np.exp(1j * np.radians(heading_deg[1:] - 90)))).max() < 0.02
    assert replace(survey, lines=1).track_m == survey.length_m


@pytest.mark.parametrize("centre", [(0, 0), (180, -60), (40, 85)])
def test_the_index_finds_all_that_is_within_reach(centre):
    random, grid = np.random.default_rng(0), Grid()
    points = [GEOD.fwd(*centre, random.uniform(0, 360), random.uniform(0, 150))[:2] for _ in range(300)]
    for number, point in enumerate(points):
        grid.add(number, point, True)
    for point in points[:20]:
        within = {number for number, other in enumerate(points) if GEOD.inv(*point, *other)[2] <= 40}
        assert within <= set(grid.near(point, True, 40)) != set(range(300))
