"""Places in the logs are model-labelled, to about 10 pings and 1 m."""

import pytest

from drivers.simulator.sweeps import sweeps_of
from onboard import read_log
from onboard.desk.learning.curve import Curve
from onboard.desk.learning.evaluation import outcome_of
from onboard.desk.learning.frames import find_frames
from onboard.settings import DetectSettings, Settings
from tests.support import detected, replayed


def within(contacts, side, pings, slants_m):
    return [
        c
        for c in contacts
        if c["side"] == side
        and pings[0] <= c["ping"] <= pings[1]
        and slants_m[0] <= c["slant_range_m"] <= slants_m[1]
    ]


def test_scotsman(real_data):
    contacts = replayed(real_data / "logs" / "scotsman-iver2.xtf")
    wreck = within(contacts, "starboard", (165, 390), (4.5, 16.5))
    assert 1 <= len(wreck) <= 3
    assert 15 <= max(contact["length_m"] for contact in wreck) <= 35
    small = [
        within(contacts, "port", (ping - 12, ping + 12), (slant_m - 1.5, slant_m + 1.5))
        for ping, slant_m in ((242, 26), (276, 18), (342, 6.5), (355, 9))
    ]
    assert sum(map(bool, small)) >= 3
    assert len(contacts) <= 15


@pytest.mark.parametrize("skipped", range(7, 70, 7))
def test_the_scotsman_is_whole_wherever_the_tiles_fall(skipped, real_data):
    sweeps = list(sweeps_of(read_log(real_data / "logs" / "scotsman-iver2.xtf")))[skipped::2]
    contacts = detected(record for sweep in sweeps for record in (sweep.pose, *sweep.pings))
    assert 20 < max(contact["length_m"] for contact in contacts) < 30


def test_demowreck(real_data):
    contacts = replayed(real_data / "logs" / "Demowreck.xtf")
    assert max(contact["length_m"] for contact in within(contacts, "starboard", (180, 700), (21, 48))) > 20
    assert sum(contact["side"] == "port" for contact in contacts) <= 2


@pytest.mark.parametrize("name", ["barbados-iver2.logdoc", "humminbird/test.DAT"])
def test_a_reef_and_a_boulder_field_give_a_short_list(name, real_data):
    assert 1 <= len(replayed(real_data / "logs" / name)) <= 30


@pytest.mark.parametrize(("has_verifier", "least"), [(True, (0.86, 0.93)), (False, (0.7, 0.87))])
def test_detection_has_not_dropped(has_verifier, least, real_data):
    """A guard on every third frame, and no measure: the shipped weights were trained on them."""
    settings = Settings(detect=DetectSettings(verifier=has_verifier))
    curve = Curve(
        [outcome_of(frame, settings) for frame in find_frames([real_data / "frames"], ["2015"])[::3]]
    )
    assert curve.detection_rate(0.25) >= least[0]
    assert curve.detection_rate(1) >= least[1]
    assert curve.at_score(0.5)[1] < 1
