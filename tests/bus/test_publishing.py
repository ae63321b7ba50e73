import json
import os
import subprocess
import threading
from contextlib import closing, contextmanager

import msgpack
import pytest
import zmq

from onboard import InputError, Subscriber
from onboard.bus.acoustic import decode_contact, encode_contact
from onboard.bus.publisher import Publisher
from onboard.schema.config import PublishConfig
from onboard.schema.requests import Snapshot
from tests.support import detected, free_endpoint, replayed, sidewatch, started, wait_until


def test_a_plain_subscriber_hears_every_contact_of_a_replay(simulated_log):
    endpoint, heard = free_endpoint(), {"detection": [], "chip": [], "coverage": [], "status": []}
    with (
        started("replay", simulated_log, "--publish", endpoint, "--wait") as process,
        zmq.Context.instance().socket(zmq.SUB) as socket,
    ):
        socket.rcvtimeo = 120_000
        socket.connect(endpoint)
        socket.subscribe("")
        while not heard["status"] or heard["status"][-1]["state"] != "finished":
            topic, body = socket.recv_multipart()
            heard[topic.decode()].append(msgpack.unpackb(body))
        assert process.wait(30) == 0
    latest = {message["id"]: message for message in heard["detection"]}
    assert all(contact.items() <= latest[contact["id"]].items() for contact in replayed(simulated_log))
    assert {len(chip["pixels"]) - chip["rows"] * chip["columns"] for chip in heard["chip"]} == {0}
    for messages in heard.values():
        assert [(m["schema"], m["sequence"]) for m in messages] == [(1, n + 1) for n in range(len(messages))]


def test_listen_prints_json_in_a_pipe_and_a_table_in_a_terminal(simulated_log):
    endpoint, (screen, terminal), shown = free_endpoint(), os.openpty(), b""
    with started("listen", endpoint, stdout=subprocess.PIPE) as piped:
        sidewatch("replay", simulated_log, "--publish", endpoint, "--wait")
        assert next(line for line in map(json.loads, piped.stdout) if line["topic"] == "detection")["id"] == 1
    with started("listen", endpoint, stdout=terminal):
        os.close(terminal)
        sidewatch("replay", simulated_log, "--publish", endpoint, "--wait")
        while b"finished, 4 contacts" not in shown:
            shown += os.read(screen, 9999)
    os.close(screen)


def test_demo():
    result = sidewatch("demo")
    assert (result.status, result.out.splitlines()[-1]) == (0, "Found 8 of 8 objects, with 0 other contacts.")


@contextmanager
def serving(publisher, contacts):
    """Answers snapshots and sends a status now and then, as the service does."""
    stopping = threading.Event()

    def serve():
        while not stopping.is_set():
            publisher.serve(0.05, {Snapshot: lambda _: publisher.snapshot(contacts)})
            publisher.send("status", publisher.announcement())

    (thread := threading.Thread(target=serve)).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def test_a_stalled_subscriber_heals_itself():
    contacts = [
        {"id": number, "revision": 1, "state": "active", "source": "x" * 2000} for number in range(20_000)
    ]
    with (
        closing(Publisher(PublishConfig(endpoint="tcp://127.0.0.1:*"))) as publisher,
        Subscriber(publisher.endpoint) as subscriber,
    ):
        publisher.wait_for_subscriber({})
        for contact in contacts:
            publisher.send("detection", contact)
        while subscriber.receive(0.3):
            pass
        assert 0 < len(subscriber.contacts) < len(contacts)
        with serving(publisher, contacts):
            wait_until(lambda: subscriber.receive(1) and len(subscriber.contacts) == len(contacts))


def test_only_a_subscriber_with_the_keys_hears(tmp_path):
    assert [sidewatch("keys", tmp_path / name).status for name in ("ours", "theirs", "ours")] == [0, 0, 1]
    assert (tmp_path / "ours" / "server.key_secret").stat().st_mode & 0o077 == 0
    (tmp_path / "theirs" / "server.key").write_bytes((tmp_path / "ours" / "server.key").read_bytes())
    with (
        closing(
            Publisher(PublishConfig(endpoint="tcp://127.0.0.1:*", keys=str(tmp_path / "ours")))
        ) as publisher,
        serving(publisher, []),
    ):
        with Subscriber(publisher.endpoint, tmp_path / "ours") as subscriber:
            assert subscriber.receive(30)
            assert subscriber.request("snapshot", 30)["contacts"] == []
            assert "error" in subscriber.request("format the disk", 30)
        for keys in (None, tmp_path / "theirs"):
            with Subscriber(publisher.endpoint, keys) as stranger:
                assert stranger.receive(0.5) is None


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0"])
def test_binding_beyond_loopback_is_refused_without_keys(host):
    with pytest.raises(InputError, match=r"publish\.keys"):
        Publisher(PublishConfig(endpoint=f"tcp://{host}:*"))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"latitude": -89.9999999, "longitude": 179.9999999, "state": "merged", "merged_into": 70_000},
        {"latitude": None, "longitude": None, "easting_m": -512_345.67, "northing_m": 9_876_543.21},
        {"latitude": None, "longitude": None, "uncertainty_m": None, "height_m": None, "length_m": 300},
    ],
)
def test_the_acoustic_encoding(change, records):
    contact = detected(records)[0] | change
    data = encode_contact(contact)
    assert len(data) == 24
    for key, value in decode_contact(data).items():
        is_size = key in ("length_m", "width_m", "height_m", "uncertainty_m") and value is not None
        assert value == pytest.approx(
            contact[key],
            abs={"score": 1e-3, "orientation_deg": 0.5}.get(key, 1e-7),
            rel=0.023 if is_size else None,
        )
    with pytest.raises(InputError, match="checksum"):
        decode_contact(bytes([data[0] ^ 1]) + data[1:])
