import shutil
import socket
import sys
import time
from itertools import cycle

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from drivers.reading import Notes
from drivers.records import Ping
from drivers.simulator.survey import survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from onboard import Subscriber
from onboard.vehicle import recording
from tests.support import assert_finds, free_endpoint, sidewatch, wait_until
from tests.vehicle.rig import Rig


@pytest.fixture(scope="module")
def busy_sweeps():
    return list(sweeps_of(survey_with_objects(20, length_m=100, samples=300).records()))


def pings_in(path):
    return [entry for entry in recording.read(path, Notes()) if isinstance(entry, Ping)]


def test_twenty_kills_lose_no_contact_and_under_a_second_of_recording(busy_sweeps, tmp_path):
    random, kills_s = np.random.default_rng(0), []
    with Rig(tmp_path, "zeromq") as rig:
        rig.play(cycle(busy_sweeps), 7)
        for _ in range(20):
            rig.start()
            rig.hear_for(random.uniform(1.0, 2.0))
            kills_s.append(time.monotonic())
            rig.kill()
            rig.hear_for(0.05)
            stored = rig.stored()
            for contact in rig.of("detection"):
                assert stored[contact["id"]]["revision"] >= contact["revision"] or not contact["stored"]
        rig.player.stopping.set()
        rig.start()
        rig.stop()
    assert len(rig.of("detection")) > 20
    active = {number: contact for number, contact in rig.stored().items() if contact["state"] == "active"}
    assert active.keys() == rig.subscriber.contacts.keys()
    assert all(
        contact.items() <= rig.subscriber.contacts[number].items() for number, contact in active.items()
    )

    *files, gaps_only = sorted((tmp_path / "data").glob("*/[0-9]*.mcap"))
    assert (len(files), pings_in(gaps_only)) == (20, [])
    for path, killed_s in zip(files, kills_s, strict=True):
        pings, content = pings_in(path), path.read_bytes()
        assert killed_s - pings[-1].time_s < 1
        # A power cut leaves any part of what followed the last sync, or zeros in its place.
        cut = int(random.uniform(0.2, 1) * len(content))
        path.write_bytes(content[:cut] + bytes(random.choice((0, 4096))))
        assert len(pings_in(path)) > cut / len(content) * len(pings) - 10
    assert sidewatch("replay", tmp_path / "data").status == 0


def test_a_late_subscriber_gets_the_list_and_a_new_mission_clears_it(busy_sweeps, tmp_path):
    with Rig(tmp_path, "zeromq") as rig:
        rig.start()
        rig.play(busy_sweeps[:400], 7)
        rig.hear_until(rig.played.is_set)
        rig.hear_for(2.5)
        with Subscriber(rig.endpoint) as late:
            wait_until(lambda: late.receive(0.1) and late.contacts.keys() == rig.subscriber.contacts.keys())
        assert len(rig.contacts) >= 5
        assert len(sidewatch("request", "snapshot", rig.endpoint).contacts[0]["contacts"]) >= len(
            rig.contacts
        )
        assert sidewatch("request", "new_mission", rig.endpoint).status == 0
        rig.hear_status(lambda status: status["mission"].startswith("0002"))
        assert rig.contacts == []
        assert len(list((tmp_path / "data").glob("0001*/contacts.sqlite"))) == 1


def test_a_long_idle_time_ends_the_mission(busy_sweeps, tmp_path):
    with Rig(tmp_path, "zeromq", tables="mission_idle_s = 2") as rig:
        rig.start()
        rig.play(busy_sweeps[:100])
        rig.hear_status(lambda status: status["mission"].startswith("0002"))
        assert rig.status["pings"]["port"] == 100


def test_detection_goes_on_with_no_disk_and_storing_catches_up(survey, records, tmp_path):
    (tmp_path / "data").write_text("a file where the folder should be")
    with Rig(tmp_path, "zeromq") as rig:
        rig.start()
        rig.play(sweeps_of(records), 7)
        rig.hear_until(lambda: len(rig.contacts) == 4 and rig.played.is_set())
        assert_finds(rig.contacts, survey.truth(), within_m=1.5)
        assert not any(contact["stored"] for contact in rig.contacts)
        assert not rig.status["disk"]["recording"]
        assert rig.status["disk"]["store_error"]
        (tmp_path / "data").unlink()
        rig.hear_until(lambda: all(contact["stored"] for contact in rig.contacts))
        assert len(rig.stored()) == 4
    assert "NOT RECORDING" in (tmp_path / "stderr").read_text()


def test_recording_keeps_the_reserve_free_and_contacts_are_still_stored(busy_sweeps, tmp_path):
    with Rig(tmp_path, "zeromq", tables=f"reserve_mb = {shutil.disk_usage(tmp_path).total // 10**6}") as rig:
        rig.start()
        rig.play(busy_sweeps, 7)
        rig.hear_until(lambda: rig.contacts)
        rig.stop()
    assert "reserve" in rig.status["disk"]["recording_error"]
    assert rig.stored()
    assert not list((tmp_path / "data").glob("*/*.mcap"))


HANGS_AT_THE_FIRST_TILE = """
import sys, time
from onboard.cli import main
from onboard.vehicle import service
service.Service._report = lambda self, events: events and time.sleep(600)
sys.exit(main())
"""


def test_a_hung_detector_starves_the_watchdog_while_recording_goes_on(busy_sweeps, tmp_path):
    with Rig(tmp_path, "zeromq") as rig:
        rig.start([sys.executable, "-c", HANGS_AT_THE_FIRST_TILE])
        wait_until(lambda: b"WATCHDOG=1" in rig.notices())
        rig.play(busy_sweeps[:700], 7)
        wait_until(lambda: rig.player.sweeps_played > 400)
        rig.notices()
        wait_until(lambda: sum(map(len, map(pings_in, (tmp_path / "data").glob("*/[0-9]*.mcap")))) == 1400)
        assert rig.notices() == []


def test_the_depth_gate_follows_mavlink_over_udp(records, tmp_path):
    port, autopilot = int(free_endpoint().rpartition(":")[2]), mavlink.MAVLink(None, 1, 1)
    tables = f'[[navigation.inputs]]\ndriver = "mavlink"\naddress = "udp://127.0.0.1:{port}"'
    with (
        Rig(tmp_path, "omniscan450", "min_depth_m = 1", tables) as rig,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):

        def pings_at(depth_m):
            message = autopilot.global_position_int_encode(
                int(time.monotonic() * 1000), 470_000_000, 10, 0, -1000 * depth_m, 0, 0, 0, 0
            )
            sender.sendto(message.pack(autopilot), ("127.0.0.1", port))
            return rig.player.sonar.is_pinging

        rig.start()
        rig.play(sweeps_of(records), 1)
        wait_until(lambda: pings_at(3))
        wait_until(lambda: not pings_at(0))
        wait_until(lambda: pings_at(2))
