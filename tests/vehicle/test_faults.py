"""The service, when its messages, disk, clock, cache or neighbours go wrong."""

import math
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from itertools import islice
from operator import itemgetter

import msgpack
import numpy as np
import pytest
import zmq

from drivers.records import Ping
from drivers.wire import encode_ping
from onboard.compiled import location
from onboard.vehicle import journal, ledger, store
from tests.support import COMMAND, free_endpoint
from tests.vehicle import campaign
from tests.vehicle.campaign import FaultyRig, endless_sweeps
from tests.vehicle.rig import Rig

DAY_S = 86_400


@pytest.fixture
def rig(tmp_path):
    with FaultyRig(tmp_path) as rig:
        yield rig


def fly(rig, contacts=3):
    rig.start()
    rig.play(endless_sweeps(), campaign.SPEED)
    rig.hear_until(lambda: len(rig.contacts) >= contacts)


def next_new_contact(rig):
    """Of the run that has just been started."""
    runs = {message["run"] for _, message in rig.heard}
    # The new run's snapshot repeats what it had stored. A reused id would name another sighting.
    sighting = itemgetter("id", "side", "ping", "slant_range_m", "score", "latitude")
    known = set(map(sighting, rig.of("detection")))

    def new():
        firsts = [one for one in rig.of("detection") if one["run"] not in runs and one["revision"] == 1]
        return [one for one in firsts if sighting(one) not in known]

    rig.hear_until(new)
    return new()[0]


def test_a_campaign_of_mixed_faults_loses_nothing(tmp_path):
    counts = campaign.run_campaign(tmp_path, faults=30, seed=0)
    assert counts["contacts"] > 10
    assert counts["pings"] > 1000


def ping_with(**fields):
    return msgpack.packb(msgpack.unpackb(encode_ping(Ping("port", 0, np.ones(99, np.uint8), 30))) | fields)


@pytest.mark.parametrize(
    "payload",
    [bytes(2 << 20), bytes(20 << 20), ping_with(mount={"forward_m": math.nan})],
    ids=["2 MB", "20 MB", "NaN in the mount"],
)
def test_a_bad_message_is_counted_and_pings_go_on(payload, rig):
    def sweeps():
        for number, sweep in enumerate(endless_sweeps()):
            if number == 50:
                rig.player.sonar.send(b"ping", payload)
            yield sweep

    rig.start()
    rig.play(sweeps(), campaign.SPEED)
    rig.hear_status(lambda status: status["pings"]["port"] > 300 and rig.contacts)
    assert rig.status["links"]["sonar"]["damage"] == 1


def test_a_second_service_on_one_folder_is_refused(rig):
    fly(rig, 1)
    (other := rig.folder / "other.toml").write_text(
        rig.config.read_text().replace(rig.endpoint, free_endpoint())
    )
    second = subprocess.run([*COMMAND, "run", "--config", other], capture_output=True, text=True, timeout=100)
    assert second.returncode == 1
    assert "another sidewatch service is using it" in second.stderr


def test_a_restart_on_a_full_disk_resumes_the_mission(rig):
    fly(rig)
    rig.fill_disk()
    rig.hear_until(lambda: not rig.of("detection")[-1]["stored"])
    rig.kill()
    rig.hear_for(0.1)
    last = max(contact["id"] for contact in rig.of("detection"))
    rig.start()
    contact = next_new_contact(rig)
    assert (contact["id"] > last, contact["mission"]) == (True, rig.mission.name)


def test_a_clock_that_is_set_late_dates_the_early_contacts_and_splits_nothing(rig):
    rig.set_clock(-time.time())
    fly(rig)
    assert {contact["time"] for contact in rig.contacts} == {None}
    rig.set_clock(0)
    rig.hear_until(lambda: all(contact["time"] for contact in rig.contacts))
    assert min(rig.stored().keys()) == 1
    assert all(abs(contact["time"] - time.time()) < 60 for contact in rig.contacts)
    rig.kill()
    rig.start()
    assert next_new_contact(rig)["mission"] == rig.mission.name


def test_a_dive_that_boots_at_1970_does_not_join_yesterdays(rig):
    rig.set_clock(-DAY_S)
    fly(rig)
    rig.stop()
    yesterday, before = (
        rig.mission,
        {n for n, contact in rig.stored().items() if contact["state"] == "active"},
    )
    earlier = ledger.read_ledger(yesterday)
    earlier.active_at.boot = "another"
    ledger.write_ledger(yesterday, earlier)
    rig.process = None
    rig.set_clock(-time.time())
    rig.start()
    early = next_new_contact(rig)
    rig.set_clock(0)
    rig.hear_status(lambda status: status["mission"].startswith("0002"))
    rig.stop()
    kept, moved = (
        {n: one.contact for n, one in store.load(folder).contacts.items() if one.contact.state == "active"}
        for folder in sorted((rig.folder / "data").iterdir())
    )
    assert kept.keys() == before
    assert (moved[1].latitude, moved[1].time) == (early["latitude"], pytest.approx(time.time(), abs=60))


def test_after_a_kill_nothing_is_unaccounted_for_and_replay_keeps_the_ids(rig):
    fly(rig)
    for _ in range(2):
        rig.kill()
        rig.start()
        next_new_contact(rig)
    rig.stop()
    assert campaign.assert_every_ping_is_accounted_for(rig) > 500
    campaign.assert_replay_agrees(rig, rig.stored())


def test_an_emptied_store_reuses_no_id_and_is_made_again(rig):
    fly(rig)
    rig.kill()
    before = rig.stored()
    (rig.mission / store.FILE_NAME).write_bytes(b"")
    rig.start()
    assert next_new_contact(rig)["id"] > max(before)
    rig.stop()
    assert store.read_database(rig.mission / store.FILE_NAME).contacts.keys() > before.keys()


def test_with_both_copies_lost_no_id_is_reused(rig):
    fly(rig)
    rig.kill()
    last = max(rig.stored())
    for name in (store.FILE_NAME, journal.FILE_NAME):
        (rig.mission / name).write_bytes(b"")
    rig.start()
    assert next_new_contact(rig)["id"] > last


def test_the_store_copied_alone_after_a_kill_holds_its_contacts(rig):
    rig.start()
    rig.play(islice(endless_sweeps(), 500), campaign.SPEED)
    rig.hear_until(rig.played.is_set)
    rig.hear_for(2.5)
    rig.kill()
    with closing(sqlite3.connect(shutil.copy(rig.mission / store.FILE_NAME, rig.folder))) as database:
        stored = {number for (number,) in database.execute("SELECT id FROM contacts")}
    assert stored >= rig.subscriber.contacts.keys() != set()


def test_an_emptied_kernel_is_compiled_again_with_a_longer_start_limit(rig):
    # The cache holds a copy for each place that sidewatch has run from.
    paths = list(rig.own_cache().glob("onboard.detect.scorer-*/*/*.nbc"))
    for path in paths:
        path.write_bytes(b"")
    Rig.start(rig)
    assert rig.start_notices[0].startswith(b"EXTEND_TIMEOUT_USEC")
    assert b"Compiling" in rig.start_notices[1]
    sizes = [path.stat().st_size for path in paths if path.exists()]
    assert sizes
    assert all(sizes)


def test_another_processor_has_another_cache(monkeypatch):
    own = location.cache_root()
    monkeypatch.setattr(location.binding, "get_host_cpu_name", lambda: "cortex-a72")
    monkeypatch.setattr(location, "processor_digest", location.processor_digest.__wrapped__)
    assert location.cache_root() != own


def test_a_taken_address_stops_nothing_and_is_bound_when_it_is_free(rig):
    with socket.create_server(("127.0.0.1", int(rig.endpoint.rpartition(":")[2]))):
        rig.start()
        rig.play(endless_sweeps(), campaign.SPEED)
        rig.hear_until(rig.stored)
    rig.hear_until(lambda: 1 in rig.subscriber.contacts)


def test_a_request_with_an_unknown_argument_is_refused(rig):
    rig.start()
    rig.hear_status()
    with zmq.Context.instance().socket(zmq.REQ) as asker:
        asker.rcvtimeo = 30_000
        asker.connect(rig.status["requests"])
        asker.send(msgpack.packb({"request": "new_mission", "name": "second leg"}))
        assert "`name`" in msgpack.unpackb(asker.recv())["error"]
    rig.hear_status()
    assert rig.status["mission"].startswith("0001")
