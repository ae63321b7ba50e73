from dataclasses import replace

import numpy as np
import pytest

from drivers.records import Mount, Pose, PoseBlock
from drivers.simulator.survey import survey_with_objects
from onboard.schema.settings import NavigationSettings
from onboard.swath.navigation import Navigator
from tests.support import apart_m, assert_finds, detected, pings_only, with_poses, without


@pytest.mark.parametrize(
    "line",
    [
        {"course_deg": 0},
        {"course_deg": 200, "mount": Mount(-2.5, 1.0)},
        {"course_deg": 90, "origin_longitude": 179.9997, "origin_latitude": -70},
    ],
    ids=["heading across north", "lever arm", "date line"],
)
def test_positions(line):
    survey = survey_with_objects(2, length_m=50, **line)
    assert_finds(detected(survey.records()), survey.truth())


def test_a_cross_current_needs_heading_not_course():
    survey = survey_with_objects(2, length_m=60, crab_deg=15)
    assert_finds(detected(survey.records()), survey.truth())
    with pytest.raises(AssertionError):
        assert_finds(detected(without(survey.records(), "heading_deg")), survey.truth())


def test_layback():
    survey = survey_with_objects(2, length_m=50, mount=Mount(-4.0))
    records = with_poses(survey.records(), lambda columns: columns | {"layback_m": 0 * columns["time_s"] + 4})
    for block in pings_only(records):
        block.first.mount = Mount()
    assert_finds(detected(records), survey.truth())


def held(values):
    return values[np.arange(len(values)) // 16 * 16]


def sometimes(values, wrong):
    return np.where(np.arange(len(values)) % 9 == 0, wrong, values)


@pytest.mark.parametrize(
    "change",
    [
        lambda c: {name: held(c[name]) for name in ("latitude", "longitude")},
        lambda c: {name: sometimes(c[name], 0) for name in ("latitude", "longitude")},
        lambda c: {"speed_m_s": np.random.default_rng(0).uniform(0, 25.6, len(c["time_s"]))},
        lambda c: {"speed_m_s": np.nan * c["time_s"]},
    ],
    ids=["held fixes", "zero fixes", "wild speeds", "no speed"],
)
def test_faulty_navigation(change, survey, records):
    assert_finds(detected(with_poses(records, lambda columns: columns | change(columns))), survey.truth())


def test_stale_navigation_gives_null_never_an_old_position(records):
    contacts = detected(
        record for index, record in enumerate(records) if index < 24 or not isinstance(record, PoseBlock)
    )
    assert [contact["latitude"] is None for contact in contacts] == [False, False, True, True]


def test_local_metres(survey, records):
    def in_metres(columns):
        easting_m, northing_m = survey.place((columns["time_s"] - survey.start_time_s) * survey.speed_m_s, 0)
        return columns | {"easting_m": easting_m, "northing_m": northing_m}

    contacts = detected(with_poses(without(records, "latitude", "longitude"), in_metres))
    for contact, item in zip(contacts, survey.truth(), strict=True):
        assert (contact["easting_m"], contact["northing_m"]) == pytest.approx(
            (item["east_m"], item["north_m"]), abs=0.5
        )
        assert contact["latitude"] is None


def test_heading_is_interpolated_the_short_way():
    navigator = Navigator(NavigationSettings())
    for time_s, heading_deg in enumerate((358, 4)):
        navigator.add(Pose(time_s, easting_m=0, northing_m=time_s, heading_deg=heading_deg))
    assert navigator.fix(0.5, 1).heading_deg == pytest.approx(1)


def second_pass(survey, drift_m=0.0, uncertainty_m=1.0):
    east_m, north_m = survey.place(survey.length_m, 0)
    back = replace(
        survey,
        course_deg=survey.course_deg + 180,
        start_east_m=east_m,
        start_north_m=north_m,
        start_time_s=survey.start_time_s + 300,
    )
    return with_poses(
        back.records(),
        lambda c: (
            c
            | {
                "latitude": c["latitude"] + drift_m / 111_000,
                "uncertainty_m": 0 * c["time_s"] + uncertainty_m,
            }
        ),
    )


def test_a_second_pass_improves_each_contact_and_adds_none(survey, records):
    once, twice = detected(records), detected(records + second_pass(survey))
    for before, after, item in zip(once, twice, survey.truth(), strict=True):
        assert apart_m(after, item) < 0.5
        assert (after["id"], after["looks"]) == (before["id"], 2)
        assert after["score"] > before["score"]
        assert after["uncertainty_m"] < before["uncertainty_m"]


@pytest.mark.parametrize(("drift_m", "uncertainty_m", "count"), [(8, 0.5, 4), (25, 0.5, 8), (25, 12, 4)])
def test_merging_is_gated_on_uncertainty_and_drift(drift_m, uncertainty_m, count, survey, records):
    assert len(detected(records + second_pass(survey, drift_m, uncertainty_m))) == count


def test_two_objects_seen_apart_in_one_pass_never_merge():
    survey = survey_with_objects(1, length_m=40)
    (first,) = survey.scene.objects
    survey.scene.objects.append(replace(first, north_m=first.north_m + 4))
    there = with_poses(
        survey.records(), lambda columns: columns | {"uncertainty_m": 0 * columns["time_s"] + 15}
    )
    assert [contact["looks"] for contact in detected(there + second_pass(survey, 0, 15))] == [2, 2]
