"""Steering a real service, through the shipped subscriber and the command line."""

import inspect
import json
import math
from itertools import chain, pairwise
from pathlib import Path

import pytest
import pyxtf
import shapely
from msgspec.structs import replace

from drivers.simulator.box import SearchBox
from drivers.simulator.survey import survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from onboard import Subscriber
from onboard.desk import steering
from onboard.desk.rehearsal import SimulatedVehicle
from onboard.geo.geodesy import offset_m
from onboard.schema.config import config_of
from onboard.schema.requests import Configure, Orders, Request
from onboard.schema.topics import REQUEST_NAMES
from onboard.vehicle import orders
from tests.support import apart_m, replayed, sidewatch
from tests.vehicle.rig import Rig

SURVEY = survey_with_objects(4, length_m=80, samples=400, ping_rate_hz=12)


def point(east_m, north_m):
    return [float(degrees) for degrees in SURVEY.degrees(east_m, north_m)[::-1]]


def metres(corner):
    return complex(*offset_m((-5, 47), corner, True))


BOX = [point(*corner) for corner in ((-30, 0), (70, 0), (70, 80), (-30, 80))]


@pytest.fixture(scope="module")
def one_line():
    with SimulatedVehicle(SearchBox(SURVEY, BOX)) as vehicle, Subscriber(vehicle.endpoint) as subscriber:
        subscriber.wait_for_status(10)
        vehicle.fly(point(0, 0), point(0, 80))
        yield vehicle, subscriber


def test_the_command_line_knows_every_request():
    assert {kind.__struct_config__.tag for kind in Request.__subclasses__()} == set(REQUEST_NAMES)


def test_gaps_are_what_the_line_left(one_line):
    _, subscriber = one_line
    subscriber.request("area", polygon=BOX)
    gaps = subscriber.request("gaps", probability=0.5)
    left = shapely.union_all(
        [
            shapely.Polygon([(metres(one).real, metres(one).imag) for one in rings[0]])
            for rings in gaps["polygons"]
        ]
    )
    assert (gaps["area_m2"], gaps["share_done"]) == pytest.approx((8000, 0.58), rel=0.06)
    assert left.contains(shapely.box(31, 1, 69, 79))
    assert left.area == pytest.approx(8000 * (1 - gaps["share_done"]), rel=0.02)
    assert 0.5 < gaps["mean_probability"] < 0.6


def test_legs_export_as_a_plan(one_line, tmp_path):
    vehicle, _ = one_line
    assert sidewatch("request", "area", f"polygon={BOX}", vehicle.endpoint).status == 0
    (reply,) = sidewatch(
        "request", "legs", vehicle.endpoint, "--plan", tmp_path / "a.plan", "--depth", 12
    ).contacts
    items = json.loads((tmp_path / "a.plan").read_text())["mission"]["items"]
    assert [item["params"][4:] for item in items] == [[y, x, -12] for x, y in chain(*reply["legs"])]
    assert 1 <= len(reply["legs"]) <= 2
    assert (
        "--overwrite" in sidewatch("request", "snapshot", vehicle.endpoint, "--plan", tmp_path / "a.plan").err
    )
    sidewatch("request", "snapshot", vehicle.endpoint, "--plan", tmp_path / "b.plan")
    assert len(json.loads((tmp_path / "b.plan").read_text())["mission"]["items"]) == 4


def test_a_second_look_is_from_a_new_aspect_at_a_good_range_with_a_run_in(one_line):
    _, subscriber = one_line
    contact = subscriber.request("snapshot")["contacts"][0]
    ((start, end),) = [list(map(metres, leg)) for leg in subscriber.request("legs", id=contact["id"])["legs"]]
    way = (end - start) / abs(end - start)
    abeam = (metres((contact["longitude"], contact["latitude"])) - start) / way
    assert abs(way.imag) < 0.3
    assert 8 < abs(abeam.imag) < 24
    assert 20 < abeam.real < abs(end - start) - 5


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("configure", {"min_score": 0.9, "range_m": 40}, "only listened to"),
        ("configure", {"min_score": 2}, "min_score"),
        ("configure", {"min_score": 0.9, "threshold": 1}, "unknown field"),
        ("area", {"polygon": [[0, 0], [50, 50], [50, 0], [0, 50]]}, "crosses itself"),
        ("area", {"polygon": [[0, 0], [50, 50]]}, "three corners"),
        ("area", {"polygon": [[0, 0], [9e5, 0], [0, 50]]}, "at most"),
        ("area", {"polygon": [[0, 0], [math.nan, 0], [0, 50]]}, "polygon"),
        ("legs", {"id": 99}, "no contact 99"),
        ("verdict", {"id": 99, "verdict": "accepted"}, "no contact 99"),
        ("verdict", {"id": 1, "verdict": "maybe"}, "verdict"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(name, keys, cause, one_line):
    _, subscriber = one_line
    before = [subscriber.request(own) for own in ("configure", "area", "snapshot")]
    assert cause in subscriber.request(name, **keys)["error"]
    assert [subscriber.request(own) for own in ("configure", "area", "snapshot")] == before


def test_an_area_in_the_other_frame_is_no_empty_map(one_line):
    _, subscriber = one_line
    assert subscriber.request("area", polygon=[[0, 0], [50, 0], [0, 50]])["frame"] == "local"
    assert "navigation is not" in subscriber.request("gaps")["error"]
    assert subscriber.request("area", polygon=[])["polygon"] is None
    assert "no area yet" in subscriber.request("legs")["error"]


def test_the_example_loop_covers_a_box_and_confirms_its_contacts():
    with SimulatedVehicle(SearchBox(SURVEY, BOX)) as vehicle, Subscriber(vehicle.endpoint) as subscriber:
        subscriber.wait_for_status(10)
        steering.cover(subscriber, vehicle.fly, BOX)
        assert subscriber.request("gaps")["mean_probability"] >= 0.9
        assert vehicle.legs <= 4
        steering.confirm(subscriber, vehicle.fly, 4)
        contacts = [one for one in subscriber.request("snapshot")["contacts"] if one["state"] == "active"]
    assert [one["verdict"] for one in contacts] == ["accepted"] * 4
    manual = (Path(__file__).parents[2] / "docs" / "autonomy.md").read_text()
    assert inspect.getsource(steering.cover) in manual


def test_orders_and_coverage_outlive_a_kill_and_a_replay_repeats_them(tmp_path):
    survey = survey_with_objects(10, length_m=130, range_m=40, samples=600, ping_rate_hz=15)
    with Rig(tmp_path, "omniscan450") as rig:
        rig.start()
        rig.play(sweeps_of(survey.records()), 7)
        rig.hear_until(lambda: len(rig.contacts) >= 2)
        assert "0 to 7" in rig.subscriber.request("configure", range_m=40, gain=50)["error"]
        assert "no frequency" in rig.subscriber.request("configure", frequency="low")["error"]
        reply = rig.subscriber.request("configure", range_m=40, min_score=0.3)
        assert (reply["range_m"], reply["min_score"], reply["gain"]) == (40, 0.3, None)
        rig.subscriber.request("area", polygon=BOX)
        assert rig.subscriber.request("verdict", id=1, verdict="rejected")["verdict"] == "rejected"
        rig.hear_until(rig.played.is_set)
        rig.hear_until(
            lambda: (
                max(one["last_ping"] or 0 for one in rig.of("coverage")) >= rig.status["pings"]["port"] - 2
            )
        )
        rig.hear_for(3.5)
        heard, contacts, gaps = rig.of("coverage"), rig.contacts, rig.subscriber.request("gaps")
        rig.kill()
        rig.start()
        with Subscriber(rig.endpoint) as late:
            messages = (message for topic, message in late if topic == "coverage" and message["bands"])
            recovered = [next(messages) for one in heard if one["bands"]]
            assert late.request("configure")["range_m"] == 40
            assert late.request("gaps")["mean_probability"] == gaps["mean_probability"] > 0.4
            assert late.contacts[1]["verdict"] == "rejected"
            grid = late.request("coverage")["grid"]
        rig.stop()
    envelope = dict.fromkeys(("run", "sequence"))
    assert [one | envelope for one in recovered] == [one | envelope for one in heard if one["bands"]]
    assert sum(percent != 255 for percent in grid["percents"]) * grid["cell_m"] ** 2 > 130 * 60

    port = [one for one in heard if one["side"] == "port" and one["bands"]]
    assert (round(port[0]["far_m"]), round(port[-1]["far_m"])) == (30, 40)
    assert sum(one["length_m"] for one in port) > 130 - 7.7
    assert all(0 <= later["first_ping"] - one["last_ping"] <= 1 for one, later in pairwise(port))
    (mission,) = (tmp_path / "data").iterdir()
    replay = replayed(mission)
    assert len(replay) == len(contacts) >= 10
    assert all(one.items() <= live.items() for one, live in zip(replay, contacts, strict=True))

    assert sidewatch("export", mission, tmp_path / "mission.xtf").status == 0
    _, packets = pyxtf.xtf_read(str(tmp_path / "mission.xtf"))
    pings = packets[pyxtf.XTFHeaderType.sonar]
    assert sum(len(ping.data) for ping in pings) > 2400
    assert pings[-1].SensorYcoordinate == pytest.approx(point(0, 130)[1], abs=2e-5)
    for contact in (one for one in contacts if one["score"] > 0.9):
        assert min(apart_m(contact, other) for other in replayed(tmp_path / "mission.xtf")) < 1.5


def test_an_edit_to_the_configuration_file_beats_an_earlier_request(tmp_path):
    config = config_of({"sonar": {"driver": "omniscan450", "port": "tcp://127.0.0.1:9", "range_m": 30}})
    orders.write_orders(tmp_path, orders.amended(Orders(), Configure(min_score=0.2, range_m=50), config))
    assert orders.read_orders(tmp_path, config).changes == Configure(0.2, 50)
    edited = replace(config, sonar=replace(config.sonar, range_m=20))
    assert orders.read_orders(tmp_path, edited).changes == Configure(0.2)
