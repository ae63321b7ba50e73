"""The core gives the same answer however it is fed, and survives what sonars really do."""

import gc
import math
import weakref
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from drivers.records import Ping, PingBlock, in_arrival_order
from drivers.simulator.survey import survey_with_objects
from onboard import Contact, ContactChip, Coverage, Detector, DetectSettings, InputError, Settings
from onboard.core.detector import Watchers
from onboard.swath.still import picture_tiles
from tests.support import (
    assert_finds,
    assert_finds_by_range,
    detected,
    messages_of,
    pings_only,
    with_poses,
    without,
)

EVERYTHING = Settings(detect=DetectSettings(min_score=0))


def coverage_of(records):
    return [message for message in messages_of(records) if isinstance(message, Coverage)]


def in_random_blocks(records, random):
    for record in records:
        if not isinstance(record, PingBlock):
            yield record
            continue
        start = 0
        while start < len(record):
            yield record[start : (start := start + random.integers(1, 40))]


def by_side(messages):
    """Ids depend on which side reports first."""
    kept = [
        msgspec.structs.replace(m, id=0) if isinstance(m, Contact) else m
        for m in messages
        if not isinstance(m, ContactChip)
    ]
    return sorted(kept, key=lambda message: message.side)


def test_batching_changes_nothing(records):
    expected = by_side(messages_of(records))
    assert by_side(messages_of(in_arrival_order(records))) == expected
    assert by_side(messages_of(in_random_blocks(records, np.random.default_rng(0)))) == expected
    assert sum(isinstance(message, Contact) for message in expected) >= 4


@pytest.mark.parametrize("law", ["linear", "decibel"])
@pytest.mark.parametrize(
    "value",
    [np.uint8(0), np.uint8(77), np.uint16(65535), np.float32("nan"), np.float32("inf"), np.float32(-3)],
)
def test_constant_black_and_saturated_pings_give_no_contact(value, law):
    messages = messages_of(
        [Ping("port", number / 10, np.full(300, value), 30, law=law) for number in range(150)], EVERYTHING
    )
    assert messages
    assert all(
        isinstance(message, Coverage) and message.state == "gap" and math.isfinite(message.clutter)
        for message in messages
    )


@pytest.mark.parametrize("seed", range(25))
def test_any_size_and_any_noise_gives_finite_numbers(seed):
    random = np.random.default_rng(seed)
    samples = random.lognormal(
        0, random.uniform(0.1, 4), (random.integers(1, 400), int(16 * 200 ** random.random()))
    )
    samples[random.random(len(samples)) < 0.1] = random.choice((0, 1e9))
    range_m, interval_s = 2000 ** random.random(), 0.01 * 100 ** random.random()
    pings = [Ping("starboard", number * interval_s, row, range_m) for number, row in enumerate(samples)]
    for message in messages_of(pings, EVERYTHING):
        assert all(
            math.isfinite(value) for value in msgspec.structs.astuple(message) if isinstance(value, float)
        )


@pytest.mark.parametrize(
    ("ping", "cause"),
    [
        (Ping("left", 0, np.ones(99), 30), "side"),
        (Ping("port", 0, np.ones(3), 30), "samples"),
        (Ping("port", 0, np.ones(99), 9000), "span"),
        (Ping("port", math.nan, np.ones(99), 30), "time"),
    ],
)
def test_an_unusable_ping_is_refused(ping, cause):
    with pytest.raises(InputError, match=cause):
        Detector().feed(ping)


@pytest.mark.parametrize("change", [{"samples": 300}, {"range_m": 40, "samples": 800}])
def test_a_change_of_range_or_sample_count(change, survey, records):
    later = list(replace(survey, **change).records())
    assert_finds(detected(records[:24] + later[24:]), survey.truth())


def test_first_and_last_pings_at_half_the_range(survey, records):
    singles = list(in_arrival_order(records))
    for index in (1, 2, -2, -1):
        singles[index] = replace(singles[index], samples=singles[index].samples[:300], range_m=15)
    assert_finds(detected(singles), survey.truth())


def test_a_gap_is_reported_and_the_rest_is_searched(survey, records):
    broken = records[:24] + records[27:]
    assert_finds(detected(broken), survey.truth())
    assert [round(stretch.length_m) for stretch in coverage_of(broken) if stretch.state == "gap"] == [5, 5]


def test_coverage_accounts_for_the_whole_line(survey, records):
    port = [stretch for stretch in coverage_of(records) if stretch.side == "port"]
    assert sum(stretch.length_m for stretch in port) == pytest.approx(survey.length_m, abs=0.3)
    assert {stretch.state for stretch in port} == {"searched"}
    assert [stretch.altitude_m for stretch in port] == pytest.approx([4] * len(port), abs=0.4)
    assert [stretch.far_m for stretch in port] == pytest.approx([29.7] * len(port), abs=0.1)


def test_one_side_only(survey, records):
    assert_finds(
        detected(r for r in records if not isinstance(r, PingBlock) or r.first.side == "port"),
        survey.truth()[::2],
    )


def test_no_navigation_gives_null_positions_and_says_so(survey, records):
    contacts = detected(pings_only(records))
    assert_finds_by_range(contacts, survey.truth())
    assert {
        (contact["latitude"], contact["easting_m"], contact["uncertainty_m"]) for contact in contacts
    } == {(None,) * 3}
    assert all(stretch.is_speed_nominal for stretch in coverage_of(pings_only(records)))


@pytest.mark.parametrize("count", range(200, 207))
def test_the_last_ping_of_a_run_is_searched(count):
    samples = np.random.default_rng(0).rayleigh(50, (count, 200))
    pings = [Ping("port", number / 20, row, 15) for number, row in enumerate(samples)]
    assert coverage_of(pings)[-1].last_ping == count - 1


def test_a_stopped_vehicle_searches_nothing_new(records):
    stopped = with_poses(
        without(records, "latitude", "longitude"), lambda c: c | {"speed_m_s": 0 * c["speed_m_s"]}
    )
    assert {message.state for message in messages_of(stopped)} == {"stopped"}


def test_a_turn_is_reported(records):
    turning = with_poses(records, lambda columns: columns | {"heading_deg": 12 * columns["time_s"] % 360})
    assert [stretch.state for stretch in coverage_of(turning)].count("turning") >= 16


@pytest.mark.parametrize("factor", [-1, 0, 0.3, 5])
def test_a_wrong_logged_altitude_is_only_a_hint(factor, records):
    contacts = detected(
        with_poses(records, lambda columns: columns | {"altitude_m": factor * columns["altitude_m"]})
    )
    assert [contact["altitude_m"] for contact in contacts] == pytest.approx([4] * 4, abs=0.4)


def test_the_bottom_is_found_on_both_sides_in_shallow_water():
    survey = survey_with_objects(0, length_m=30, altitude_m=1.2)
    altitudes_m = [stretch.altitude_m for stretch in coverage_of(without(survey.records(), "altitude_m"))]
    assert altitudes_m == pytest.approx([1.2] * len(altitudes_m), abs=0.35)


def test_a_picture_that_fades_with_range(survey, records):
    fade = np.geomspace(1, 0.02, survey.samples)
    assert_finds(
        detected(replace(r, samples=r.samples * fade) if isinstance(r, PingBlock) else r for r in records),
        survey.truth(),
    )


def test_a_caller_may_reuse_one_buffer_for_every_ping(records):
    def through_one_buffer():
        buffer = np.empty(600, np.uint16)
        for record in in_arrival_order(records):
            if isinstance(record, Ping):
                buffer[:] = record.samples
                record.samples = buffer
            yield record

    assert detected(through_one_buffer()) == detected(records) != []


def test_ripples_are_not_mistaken_for_a_first_return():
    along, across = np.mgrid[:160, :160]
    picture = (
        80
        * (1 + 0.7 * np.sin((across + 0.7 * along) / 2))
        * np.random.default_rng(0).gamma(9, 1 / 9, along.shape)
    )
    # Only the very first trough could as well be shallow water.
    assert max(tile.bottom.max() * tile.cell_m for tile in picture_tiles(picture, 12.0)) < 1.5


@pytest.mark.parametrize("spacing_m", [0.05, 0.12])
def test_a_run_of_any_length_is_searched_to_its_end(spacing_m):
    samples = np.random.default_rng(0).rayleigh(50, (500, 100)).astype(np.float32)
    for count in range(round(1.5 / spacing_m), round(21 / spacing_m)):
        first = Ping("port", 0.0, samples[0], 10.0, spacing_m=spacing_m)
        messages = messages_of([PingBlock.unscaled(first, np.arange(count) / 20, samples[:count])])
        searched_m = sum(one.length_m for one in messages if isinstance(one, Coverage))
        assert searched_m == pytest.approx(count * spacing_m, abs=0.25)


def test_a_detector_that_is_dropped_frees_its_pings_with_no_collection():
    stores = []
    watchers = Watchers(on_tile=lambda _, tile: stores.append(weakref.ref(tile.echoes.samples.base)))
    detector = Detector(watchers=watchers)
    gc.disable()
    try:
        for record in survey_with_objects(1, "flat", length_m=20).records():
            detector.feed(record)
        assert any(store() is not None for store in stores)
        del detector
        assert all(store() is None for store in stores)
    finally:
        gc.enable()
