"""Places in the logs are model-labelled, to about 10 pings and 1 m."""

import numpy as np
import pytest

from drivers.simulator.sweeps import sweeps_of
from onboard import read_log
from onboard.desk.learning.curve import Curve
from onboard.desk.learning.evaluation import outcome_of
from onboard.desk.learning.frames import find_frames
from onboard.schema.settings import DetectSettings, Settings
from tests import reference
from tests.support import detected, replayed


def within(contacts, side, pings, slants_m):
    return [
        c
        for c in contacts
        if c["side"] == side
        and pings[0] <= c["ping"] <= pings[1]
        and slants_m[0] <= c["slant_range_m"] <= slants_m[1]
    ]


@pytest.mark.parametrize("name", reference.LOGS)
def test_a_real_log_gives_its_reference_contacts(name, real_data):
    """After a change that is meant to alter them, `make reference` refreshes them."""
    assert (
        reference.differences(reference.contacts_of(real_data / "logs" / name), reference.stored(name)) == []
    )


def test_scotsman(real_data):
    contacts = replayed(real_data / "logs" / "scotsman-iver2.xtf")
    (wreck,) = within(contacts, "starboard", (165, 390), (4.5, 16.5))
    assert 22 <= wreck["length_m"] <= 27
    small = [
        within(contacts, "port", (ping - 12, ping + 12), (slant_m - 1.5, slant_m + 1.5))
        for ping, slant_m in ((242, 26), (276, 18), (342, 6.5), (355, 9))
    ]
    assert all(small)
    assert (small[1][0]["shadow_length_m"], small[1][0]["height_m"]) == pytest.approx((1, 0.2), rel=0.35)
    assert len(contacts) <= 8


def equalised(samples, usual):
    return np.searchsorted(np.sort(samples[::7], axis=None), samples) * (255 / samples[::7].size)


def ringing(samples, count, decay=0.01):
    return np.maximum(samples, 32767 * np.exp(-np.maximum(np.arange(samples.shape[1]) - count, 0) / decay))


LAWS = {
    "logarithmic": lambda samples, usual: np.log1p(samples) * 5900,
    "square root": lambda samples, usual: np.sqrt(samples) * 256,
    "squared": lambda samples, usual: np.minimum(samples / usual, 8) ** 2 * 1000,
    "equalised": equalised,
    "clipped": lambda samples, usual: np.minimum(samples / usual * 80, 255),
    "inverted": lambda samples, usual: 32767 - samples,
    "ringing for 2 m": lambda samples, usual: ringing(samples, 68),
    "ringing for 3 m": lambda samples, usual: ringing(samples, 102),
    "ringing that dies away": lambda samples, usual: ringing(samples, 25, 15),
    "ringing, logarithmic": lambda samples, usual: np.log1p(ringing(samples, 68)) * 5900,
    "ringing, inverted": lambda samples, usual: 32767 - ringing(samples, 68),
}


@pytest.mark.parametrize("law", LAWS)
def test_any_amplitude_law_gives_the_scotsmans_objects(law, real_data):
    sweeps = list(sweeps_of(read_log(real_data / "logs" / "scotsman-iver2.xtf")))
    pings = [ping for sweep in sweeps for ping in sweep.pings]
    samples = np.array([ping.samples for ping in pings], float)
    for ping, row in zip(pings, LAWS[law](samples, np.quantile(samples, 0.75)), strict=True):
        ping.samples = row.astype(np.uint16)
    contacts = detected(record for sweep in sweeps for record in (sweep.pose, *sweep.pings))
    (wreck,) = within(contacts, "starboard", (165, 390), (4.5, 16.5))
    assert 20 < wreck["length_m"] < 30
    for ping, slant_m in ((242, 26), (276, 18), (313, 28)):
        assert within(contacts, "port", (ping - 12, ping + 12), (slant_m - 1.5, slant_m + 1.5))
    assert len(contacts) <= 9


@pytest.mark.parametrize("skipped", range(7, 70, 7))
def test_the_scotsman_is_whole_wherever_the_tiles_fall(skipped, real_data):
    sweeps = list(sweeps_of(read_log(real_data / "logs" / "scotsman-iver2.xtf")))[skipped::2]
    contacts = detected(record for sweep in sweeps for record in (sweep.pose, *sweep.pings))
    assert 20 < max(contact["length_m"] for contact in contacts) < 30


def test_demowreck(real_data):
    contacts = replayed(real_data / "logs" / "Demowreck.xtf")
    (wreck,) = within(contacts, "starboard", (180, 700), (21, 48))
    assert wreck["length_m"] == pytest.approx(100, rel=0.1)
    assert within(contacts, "starboard", (925, 955), (24, 28))
    assert sum(contact["side"] == "port" for contact in contacts) <= 2


@pytest.mark.parametrize("skipped", range(4, 48, 8))
def test_the_broken_wreck_is_whole_wherever_the_tiles_fall(skipped, real_data):
    sweeps = list(sweeps_of(read_log(real_data / "logs" / "Demowreck.xtf")))[skipped:]
    contacts = detected(record for sweep in sweeps for record in (sweep.pose, *sweep.pings))
    assert max(contact["length_m"] for contact in contacts) == pytest.approx(100, rel=0.15)


@pytest.mark.parametrize("name", ["barbados-iver2.logdoc", "humminbird/test.DAT"])
def test_a_reef_and_a_boulder_field_give_a_short_list(name, real_data):
    assert 1 <= len(replayed(real_data / "logs" / name)) <= 30


@pytest.mark.parametrize(("has_verifier", "least"), [(True, (0.87, 0.94)), (False, (0.7, 0.87))])
def test_detection_has_not_dropped(has_verifier, least, real_data):
    """A guard on every third frame of four surveys, and no measure: the shipped weights saw them."""
    settings = Settings(detect=DetectSettings(verifier=has_verifier))
    frames = [frame for frame in find_frames([real_data / "frames"], ["2015"]) if frame.survey != "2018"]
    curve = Curve([outcome_of(frame, settings) for frame in frames[::3]])
    assert curve.detection_rate(0.25) >= least[0]
    assert curve.detection_rate(1) >= least[1]
    assert curve.at_score(0.5)[1] < 1
