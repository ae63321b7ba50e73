from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.simulated import SIZES, SONARS, contacts_on_empty, measure_errors
from benchmarks.targets import hits_and_false_centres, scene
from drivers.records import Ping
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey, survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from drivers.sonar.picture import pings_of
from onboard import Contact, DetectSettings, Settings
from onboard.methods import Product
from tests.formats.writers import waterfall
from tests.support import assert_finds, assert_finds_by_range, detected, messages_of


@pytest.mark.parametrize("sonar", SONARS)
def test_position_size_and_latency(sonar):
    errors = measure_errors([survey_with_objects(10, seed=3, length_m=120, course_deg=130, **SONARS[sonar])])
    assert (len(errors.position_m), errors.extra_contacts) == (10, 0)
    assert np.median(errors.position_m) < 0.5
    assert np.percentile(errors.latency_m, 95) < 10
    assert all(np.mean(errors.is_within[size]) > 0.5 for size in SIZES)


@pytest.mark.parametrize("bed", ["flat", "ripples"])
def test_an_empty_kilometre(bed):
    assert contacts_on_empty(bed, 1000, samples=400, ping_rate_hz=15) <= 1


@pytest.mark.parametrize("along_m", np.arange(8.4, 11, 0.5))
def test_an_object_on_a_tile_edge_is_one_contact(along_m):
    survey = Survey(Scene(objects=[SeabedObject("cylinder", 14, along_m, 2.4, 0.6, 0.6, 10)]), length_m=22)
    contacts = detected(survey.records())
    assert_finds(contacts, survey.truth())
    assert contacts[0]["length_m"] == pytest.approx(2.4, rel=0.2)
    assert contacts[0]["orientation_deg"] == pytest.approx(10, abs=9)


def test_an_object_of_thirty_centimetres():
    survey = Survey(Scene(objects=[SeabedObject("box", 14, 12, 0.3, 0.3, 0.3)]), length_m=25, samples=1200)
    assert_finds(detected(survey.records()), survey.truth())


def test_a_low_object_on_strong_ripples_at_far_range():
    survey = Survey(Scene("ripples", objects=[SeabedObject("box", 21, 20, 2.1, 0.7, 0.4)]), length_m=40)
    assert_finds(detected(survey.records()), survey.truth())


def test_a_wreck_is_one_contact_and_its_early_pieces_are_merged_into_it():
    survey = Survey(Scene(objects=[SeabedObject("wreck", 14, 60, 40, 7, 1.3, 10, 2.0)]), length_m=110)
    latest = {
        message.id: message for message in messages_of(survey.records()) if isinstance(message, Contact)
    }
    (wreck,) = [contact for contact in latest.values() if contact.state == "active"]
    assert (wreck.length_m, wreck.ground_range_m) == pytest.approx((40, 14), rel=0.2)
    assert wreck.revision > 1
    assert all(contact.merged_into in latest for contact in latest.values() if contact is not wreck)


def painted(*patches):
    samples = np.random.default_rng(0).gamma(12, 5, (400, 500))
    samples[:, :70] *= 0.05
    for columns, factor in patches:
        samples[190:210, columns] *= factor
    return detected(Ping("port", number * 0.04, row, 30) for number, row in enumerate(samples))


def test_highlight_and_shadow_together_apart_or_alone():
    highlight, shadow, far_shadow = (slice(250, 262), 3), (slice(262, 295), 0.15), (slice(290, 320), 0.15)
    (both,), (lit,), (dark,) = painted(highlight, shadow), painted(highlight), painted(shadow)
    assert [contact["evidence"] for contact in (both, lit, dark)] == ["both", "highlight", "shadow"]
    assert lit["height_m"] is None
    assert dark["score"] < both["score"]
    (floating,) = painted(highlight, far_shadow)
    assert floating["slant_range_m"] == pytest.approx(15.4, abs=0.5)


def test_without_the_verifier(survey, records):
    assert_finds(detected(records, Settings(detect=DetectSettings(verifier=False))), survey.truth())


def test_heights_hold_at_another_altitude(survey):
    contacts = detected(replace(survey, altitude_m=6).records())
    assert [contact["height_m"] for contact in contacts] == pytest.approx(
        [item["height_m"] for item in survey.truth()], abs=0.15
    )


@pytest.mark.parametrize(
    "law",
    [
        lambda grey: 46 * np.log1p(grey),
        lambda grey: 255 * (grey / 255) ** 0.4,
        lambda grey: 255 - grey,
        lambda grey: 255 - 46 * np.log1p(grey),
        lambda grey: np.asarray(ImageOps.equalize(Image.fromarray(grey.astype(np.uint8)))),
        lambda grey: np.minimum(2 * grey, 255),
    ],
    ids=["logarithmic", "gamma", "inverted", "both", "equalised", "clipped"],
)
def test_a_picture_gives_the_same_objects_under_any_law(law, survey, records):
    grey = waterfall(list(sweeps_of(records))).astype(float)
    assert_finds_by_range(detected(pings_of(law(grey).astype(np.uint8), 30.0)), survey.truth())


def test_the_first_papers_shadowless_targets():
    assert (
        sum(hits_and_false_centres(scene(seed, 5, height_m=0.02), Product(0.075))[0] for seed in range(8))
        >= 38
    )


@pytest.mark.parametrize(
    "kept",
    [np.s_[192:], np.s_[:208], np.s_[:, :270]],
    ids=["first pings", "last pings", "end of the range"],
)
def test_faint_objects_at_the_edge_of_a_log_score_nearly_as_they_do_in_the_middle(kept):
    def best_score(samples):
        pings = pings_of(samples.astype(np.uint8), 0.06 * samples.shape[1], "starboard")
        return max((contact["score"] for contact in detected(pings)), default=0)

    logs = np.random.default_rng(0).gamma(12, 5, (8, 400, 500))
    logs[:, :, :70] *= 0.05
    logs[:, 195:205, 250:256] *= 1.7
    logs[:, 195:205, 256:270] *= 0.55
    at_edge, in_middle = (np.array([best_score(log[part]) for log in logs]) for part in (kept, np.s_[:]))
    assert at_edge.all()
    assert np.mean(in_middle - at_edge) < 0.18
