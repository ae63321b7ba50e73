"""Objects that are many, long, tall, close together or seen in a turn. All are simulated."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulated import cylinders_found, field_of, found_once
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from onboard import Contact, Coverage, DetectSettings, Settings
from onboard.detect.small import one_object
from tests.support import apart_m, assert_finds, detected, messages_of


def line(*objects, length_m=80, **sonar):
    return Survey(Scene(objects=list(objects)), length_m=length_m, **sonar)


def box(east_m, north_m, size_m=0.9, height_m=0.4):
    return SeabedObject("box", east_m, north_m, size_m, size_m, height_m)


def longest(contacts):
    return max(contacts, key=lambda contact: contact["length_m"])


def test_every_box_of_a_field_is_reported():
    survey = line(
        *(box(8 + 4 * column, 10 + 4 * row) for row in range(17) for column in range(5)), length_m=85
    )
    assert_finds(detected(survey.records()), survey.truth())


@pytest.mark.parametrize("has_network", [True, False])
def test_a_hundred_objects_three_metres_apart(has_network):
    survey = field_of(100, 3.0, seed=1)
    contacts = detected(survey.records(), Settings(detect=DetectSettings(verifier=has_network)))
    assert found_once(survey, contacts) >= 95
    assert longest(contacts)["length_m"] < 2.5


def test_a_row_of_boxes_at_mixed_ranges_is_no_wreck():
    ranges_m = np.random.default_rng(0).uniform(9, 20, 12)
    survey = line(*(box(east_m, 20 + 3 * index, 1.0, 0.5) for index, east_m in enumerate(ranges_m)))
    assert_finds(detected(survey.records()), survey.truth())
    assert {message.state for message in messages_of(survey.records()) if isinstance(message, Contact)} == {
        "active"
    }


@pytest.mark.parametrize("gap_m", [2, 2.5, 3])
def test_a_box_in_front_of_a_wreck(gap_m):
    survey = line(SeabedObject("wreck", 16, 45, 25, 6, 1.2, 0, 2.0), box(12.5 - gap_m, 44, 1.0, 0.5))
    contacts = detected(survey.records())
    assert_finds(contacts, survey.truth(), within_m=1.5)
    assert sorted(contact["length_m"] for contact in contacts) == pytest.approx([1, 25], rel=0.25)


@pytest.mark.parametrize("angle_deg", [0, 10, 30, 60, 85])
def test_a_pipe_is_one_contact(angle_deg):
    (pipe,) = detected(line(SeabedObject("cylinder", 17, 45, 20, 0.6, 0.6, angle_deg)).records())
    assert pipe["length_m"] == pytest.approx(20, rel=0.2)


@pytest.mark.parametrize("east_m", [9, 14])
def test_a_tall_wreck_is_whole_and_its_shadow_is_no_gap(east_m):
    records = list(line(SeabedObject("wreck", east_m, 50, 30, 6, 2.5, 0, 2.0), length_m=90).records())
    (wreck,) = detected(records)
    assert wreck["length_m"] == pytest.approx(30, rel=0.15)
    assert "gap" not in {message.state for message in messages_of(records) if isinstance(message, Coverage)}


def deckhouse(altitude_m):
    parts = (
        SeabedObject("wreck", 12, 45, 24, 5, 1.0, 0, 2.0),
        SeabedObject("box", 12, 45, 4, 2.5, 3.5, 0, 2.0),
    )
    (wreck,) = detected(line(*parts, altitude_m=altitude_m).records())
    return wreck


def test_height_is_the_highest_point():
    wreck = deckhouse(altitude_m=9)
    assert wreck["height_m"] == pytest.approx(3.5, rel=0.15)
    assert not wreck["is_height_lower_bound"]


def test_a_shadow_that_runs_off_the_swath_gives_a_lower_bound():
    wreck = deckhouse(altitude_m=4.5)
    assert 2 < wreck["height_m"] < 3.5
    assert wreck["is_height_lower_bound"]


@pytest.mark.parametrize("out_m", [-8, -14, 4.5])
def test_sizes_in_a_turn_are_corrected_and_flagged(out_m):
    """The vehicle circles to starboard at 10 m from a point to its east."""
    bearing_deg = 100
    radius_m, bearing = 10 - out_m, math.radians(bearing_deg)
    item = SeabedObject(
        "box", 10 - radius_m * math.cos(bearing), radius_m * math.sin(bearing), 1.8, 1.8, 0.5, bearing_deg
    )
    survey = line(item, length_m=40, altitude_m=3, turn_deg_m=math.degrees(1 / 10))
    contact = min(detected(survey.records()), key=lambda contact: apart_m(survey.truth()[0], contact))
    assert contact["is_size_distorted"]
    assert contact["length_m"] == pytest.approx(1.8, rel=0.25)
    assert not detected(replace(line(box(14, 20, 1.8), length_m=40), turn_deg_m=0).records())[0][
        "is_size_distorted"
    ]


def test_a_dull_top_starts_at_its_face():
    ratio = np.random.default_rng(0).normal(1, 0.05, (160, 120)).astype(np.float32)
    ratio[68:92, 40:48], ratio[68:92, 48:80], ratio[68:92, 80:105] = 5, 1.25, 0.1
    classes = np.digitize(ratio, (0.5, 3)).astype(np.uint8)
    highlight, _ = one_object(ratio, classes, (80, 70), 0.04)
    assert np.flatnonzero(highlight[80])[[0, -1]] == pytest.approx((40, 79), abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_a_dull_top_reaches_a_face_that_lies_just_before_its_streak(seed):
    ratio = np.random.default_rng(seed).normal(1, 0.05, (160, 140)).astype(np.float32)
    ratio[70:90, 20:40], ratio[70:90, 40:42], ratio[70:90, 42:80], ratio[70:90, 80:120] = 0.5, 3, 1.3, 0.1
    highlight, _ = one_object(ratio, np.digitize(ratio, (0.3, 2.5)).astype(np.uint8), (80, 76), 0.05)
    assert np.flatnonzero(highlight[80])[[0, -1]] == pytest.approx((40, 79), abs=1)


def test_among_ripples_a_broad_shadow_gives_a_box_its_width_and_height():
    objects = [SeabedObject("box", 15 + step, 10 + 9 * step, 1.9, 0.9, 0.7, 12 * step) for step in range(4)]
    contacts = detected(Survey(Scene("ripples", objects), length_m=50).records())
    assert [(one["width_m"], one["height_m"]) for one in contacts] == [pytest.approx((0.9, 0.7), rel=0.3)] * 4


def test_among_ripples_a_cylinder_has_its_length_end_on_and_its_height_far_out():
    objects = [
        SeabedObject("cylinder", *place, 2, 0.5, 0.5, angle) for *place, angle in ((12, 10, 90), (20, 20, 60))
    ]
    survey = Survey(Scene("ripples", objects), length_m=30)
    assert_finds(contacts := detected(survey.records()), survey.truth())
    for contact in contacts:
        assert (contact["length_m"], contact["height_m"]) == pytest.approx((2, 0.5), rel=0.25)


@pytest.mark.parametrize("angle_deg", [0, 45, 75, 120, 150])
def test_cylinders_among_ripples(angle_deg):
    assert cylinders_found(angle_deg, count=14) >= 0.85
