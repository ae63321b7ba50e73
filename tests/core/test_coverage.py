"""The probability of detection says what was really seen. All but the last survey are simulated."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from drivers.records import Ping, in_arrival_order
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey, survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from onboard import Coverage, Detector, DetectSettings, Settings, read_log
from onboard.coverage.totals import totals_of
from onboard.schema.controls import Flush, SetEffort
from onboard.schema.settings import CoverageSettings
from tests.core.test_passes import COARSE, line
from tests.support import (
    apart_m,
    assert_finds,
    detected,
    messages_of,
    pings_only,
    sidewatch,
    with_poses,
    write_xtf,
)


def map_of(records, settings=None):
    detector = Detector(settings)
    for record in records:
        detector.feed(record)
    detector.flush()
    return detector.book.coverage


def chances_at(coverage, east_m, north_m):
    latitudes, longitudes = Survey().degrees(*np.meshgrid(np.array(east_m, float), np.array(north_m, float)))
    return coverage.probabilities(longitudes, latitudes, True)


def stretches_of(records):
    return [message for message in messages_of(records) if isinstance(message, Coverage)]


def cones(survey, places):
    return replace(survey, scene=Scene(objects=[SeabedObject("cone", *place, 1, 1, 0.4) for place in places]))


def share_found(survey, records):
    contacts = detected(records)
    return np.mean(
        [
            any(apart_m(item, one) < 2.5 and one["side"] == item["side"] for one in contacts)
            for item in survey.truth()
        ]
    )


@pytest.fixture(scope="module")
def sand():
    return line([], 0, 0)


def test_open_sand_reads_high_and_nothing_lies_beyond_the_swath(sand):
    chances = chances_at(map_of(sand), [-31, *range(-26, -5), *range(6, 27), 31], range(1, 70))
    assert chances[:, 1:-1].min() > 0.75
    assert chances[:, 1:-1].mean() >= 0.85
    assert np.isnan(chances[:, [0, -1]]).all()
    for stretch in stretches_of(sand):
        edges_m = [0, *(band.far_m for band in stretch.bands)]
        assert [band.near_m for band in stretch.bands] == edges_m[:-1]
        assert edges_m[-1] == pytest.approx(stretch.far_m, abs=0.01)


def test_a_hulls_shadow_is_not_searched():
    hull = SeabedObject("wreck", 11, 50, 40, 6, 2.0, 0, 2.0)
    coverage = map_of(line([hull], 0, 0, length_m=90))
    assert chances_at(coverage, range(17, 25), range(42, 58)).mean() <= 0.2
    assert chances_at(coverage, range(17, 25), [5, 15, 85]).mean() >= 0.8


def test_seabed_where_an_object_would_pass_for_part_of_a_wreck_is_not_searched():
    hull = SeabedObject("wreck", 11, 50, 40, 4, 0.8, 0, 2.0)
    beyond = [SeabedObject("cone", east_m, north_m, 1, 1, 0.4) for east_m, north_m in ((17.5, 50), (24, 56))]
    # The nearer cone is plain enough to stay a contact. A fainter one would not, so little is promised.
    contacts = detected(line([hull, *beyond], 0, 0, length_m=90))
    assert sorted(round(one["ground_range_m"]) for one in contacts)[1:] == [17, 24]
    near, far = chances_at(map_of(line([hull], 0, 0, length_m=90)), [17.5, 24], range(45, 60)).mean(axis=0)
    assert near <= 0.2
    assert far >= 0.8


def test_nadir_reads_as_low_as_the_objects_there_show_and_a_second_line_raises_it():
    survey = Survey(length_m=130, altitude_m=8, **COARSE)
    places = [((2 + step % 3 / 2) * (-1) ** step, 5 + 3 * step) for step in range(40)]
    found = share_found(strewn := cones(survey, places), strewn.records())
    first = list(survey.records())
    once = chances_at(map_of(first), [-3, -2.5, -2, 2, 2.5, 3], range(5, 125)).mean()
    assert once == pytest.approx(found, abs=0.2)
    assert once < 0.7
    later = replace(survey, start_time_s=survey.start_time_s + 300)
    again, beside = (
        chances_at(
            map_of([*first, *replace(later, start_east_m=east_m).records()]), [-2.5, 2.5], range(5, 125)
        ).mean()
        for east_m in (0, 17)
    )
    assert again < once + 0.1
    assert beside > 0.85


def with_stalls(survey):
    """1.2 s of every 2 are lost."""
    records = in_arrival_order(survey.records())
    return [
        one for one in records if not isinstance(one, Ping) or (one.time_s - survey.start_time_s) % 2 < 0.8
    ]


def test_lost_pings_read_as_low_as_the_objects_there_show():
    survey = Survey(length_m=130, **COARSE)
    places = [((9 + step % 5 * 3) * (-1) ** step, 5 + 2.03 * step) for step in range(60)]
    found = share_found(strewn := cones(survey, places), with_stalls(strewn))
    bare = with_stalls(survey)
    assert chances_at(map_of(bare), range(9, 22), range(5, 125)).mean() == pytest.approx(found, abs=0.2)
    assert {one.state for one in stretches_of(bare)[:-2]} == {"gap"}
    assert found < 0.7


@pytest.mark.parametrize("stamp_s", [0.5, 1.0])
def test_coarse_time_stamps_are_not_lost_pings(stamp_s, records):
    stamped = [
        replace(one, time_s=one.time_s // stamp_s * stamp_s) if isinstance(one, Ping) else one
        for one in in_arrival_order(records)
    ]
    assert {(one.state, one.quality) for one in stretches_of(stamped)} == {("searched", 1)}


def test_whatever_makes_an_object_harder_to_report_lowers_it():
    records = list(survey_with_objects(0, "rocks", length_m=40, **COARSE).records())

    def mean(first=(), **settings):
        totals = totals_of(map_of([*first, *records], Settings(**settings)))
        return totals.probability_m2 / totals.area_m2

    usual = mean()
    assert mean(detect=DetectSettings(min_score=0.8)) < usual - 0.05
    assert mean(detect=DetectSettings(min_score=0.2)) > usual + 0.05
    assert mean(coverage=CoverageSettings(size_m=0.5, height_m=0.15)) < usual - 0.05
    assert mean([SetEffort(0)]) < usual - 0.05


@pytest.mark.parametrize("run", [1, 10])
def test_a_range_that_flips_is_searched_out_to_the_shorter(run):
    near = survey_with_objects(4, length_m=70, samples=600, ping_rate_hz=15)
    both = zip(*(sweeps_of(survey.records()) for survey in (near, replace(near, range_m=40))), strict=True)
    records = [
        one
        for number, pair in enumerate(both)
        for sweep in [pair[number // run % 2]]
        for one in (sweep.pose, *sweep.pings)
    ]
    assert_finds(detected(records), near.truth())
    stretches = stretches_of(records)
    assert sum(one.length_m for one in stretches if one.state == "searched") == pytest.approx(140, abs=1)
    assert max(one.far_m for one in stretches) < 30


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("silence_s", [(10, 40), (20, 99)])
def test_a_dropout_is_accounted_for_with_its_footprint(silence_s, is_live, survey, records):
    kept, is_flushed = [], False
    for one in in_arrival_order(records):
        elapsed_s = one.time_s - survey.start_time_s
        if not isinstance(one, Ping) or not silence_s[0] < elapsed_s < silence_s[1]:
            kept.append(one)
        elif is_live and elapsed_s > silence_s[0] + 2 and not is_flushed:
            kept, is_flushed = [*kept, Flush("port"), Flush("starboard")], True
    port = [one for one in stretches_of(kept) if one.side == "port"]
    gaps = [one for one in port if one.state == "gap"]
    assert sum(one.length_m for one in port) == pytest.approx(80, abs=0.5)
    assert sum(one.length_m for one in gaps) == pytest.approx(
        1.5 * (min(silence_s[1], 53.3) - silence_s[0]), abs=0.5
    )
    assert len(gaps) > 1
    assert not any(one.bands for one in gaps)
    assert (
        shapely.union_all([shapely.Polygon(one.footprint).buffer(2e-6) for one in port]).geom_type
        == "Polygon"
    )


def test_a_jump_marks_no_more_seabed_than_was_seen(sand):
    jumped = with_poses(
        sand, lambda c: c | {"latitude": c["latitude"] + 5e-4 * (c["time_s"] > Survey.start_time_s + 22)}
    )
    steady, totals = (totals_of(map_of(records)) for records in (sand, jumped))
    assert totals.probability_m2 < 1.1 * steady.probability_m2


def test_with_no_position_it_runs_along_track(sand):
    port = [one for one in stretches_of(pings_only(sand)) if one.side == "port"]
    assert [one.along_m for one in port[1:]] == pytest.approx(np.cumsum([one.length_m for one in port[:-1]]))
    totals = totals_of(map_of(pings_only(sand)))
    assert totals.area_m2 == totals.unplaced_m2 == pytest.approx(70 * 59.5, rel=0.02)


def test_replay_says_what_was_not_searched_and_why(survey, records, tmp_path):
    said = sidewatch("replay", write_xtf(tmp_path / "stalls.xtf", with_stalls(survey))).err
    assert "searched 0.4" in said
    assert "m of swath, since pings were missing" in said
    still = with_poses(records, lambda c: {"time_s": c["time_s"], "speed_m_s": 0 * c["time_s"] + 0.01})
    said = sidewatch("replay", write_xtf(tmp_path / "still.xtf", still)).err
    assert "no seabed was searched" in said
    assert "since the vehicle stood still" in said


def test_an_area_is_the_union_of_its_swaths(real_data):
    totals = totals_of(map_of(read_log(real_data / "logs" / "barbados-iver2.logdoc")))
    assert totals.area_m2 == pytest.approx(6900, rel=0.04)
