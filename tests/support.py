"""What many tests share: running the core or a command, and comparing contacts with the truth."""

import contextlib
import io
import json
import math
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import msgspec
from pyproj import Geod

from drivers.records import PingBlock, PoseBlock
from drivers.simulator.sweeps import sweeps_of
from drivers.simulator.xtf_writer import xtf_bytes
from onboard import Detector
from onboard.cli import main

COMMAND = [sys.executable, "-m", "onboard"]
GEOD = Geod(ellps="WGS84")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def contacts(self):
        return [json.loads(line) for line in self.out.splitlines()]


def sidewatch(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.getvalue(), err.getvalue())


def replayed(*arguments):
    result = sidewatch("replay", "--json", "--jobs", 1, *arguments)
    assert result.status == 0, result.err
    return result.contacts


@contextlib.contextmanager
def started(*arguments, **options):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def messages_of(records, settings=None):
    detector = Detector(settings)
    return [message for record in records for message in detector.feed(record)] + detector.flush()


def detected(records, settings=None):
    detector = Detector(settings)
    for record in records:
        detector.feed(record)
    detector.flush()
    return [msgspec.structs.asdict(contact) for contact in detector.contacts()]


def with_poses(records, change):
    """`change` takes and returns a pose block's columns."""
    return [PoseBlock(change(dict(r.columns))) if isinstance(r, PoseBlock) else r for r in records]


def without(records, *names):
    return with_poses(records, lambda columns: {k: v for k, v in columns.items() if k not in names})


def pings_only(records):
    return [record for record in records if isinstance(record, PingBlock)]


def write_xtf(path, records):
    path.write_bytes(b"".join(xtf_bytes(sweeps_of(records))))
    return path


def apart_m(first, second):
    return GEOD.inv(first["longitude"], first["latitude"], second["longitude"], second["latitude"])[2]


def assert_finds(contacts, truth, within_m=0.6):
    """Each object once, on its own side, and nothing else."""
    assert len(contacts) == len(truth)
    for item in truth:
        nearest = min(contacts, key=lambda contact: apart_m(item, contact))
        assert apart_m(item, nearest) < within_m
        assert nearest["side"] == item["side"]


def assert_finds_by_range(contacts, truth):
    """For sources with no navigation."""
    contacts = sorted(contacts, key=lambda contact: contact["ping"])
    assert [contact["side"] for contact in contacts] == [item["side"] for item in truth]
    for contact, item in zip(contacts, truth, strict=True):
        assert math.isclose(contact["ground_range_m"], item["ground_range_m"], abs_tol=0.7)


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def wait_until(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return value
