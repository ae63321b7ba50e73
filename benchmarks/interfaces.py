"""Every other way in and out, small and large, beside the detection that it serves."""

from collections import deque
from contextlib import closing
from itertools import islice

import zmq
from msgspec import msgpack
from msgspec.structs import replace

from benchmarks.inputs import endless_line
from benchmarks.timing import run_here, show, side_by_side
from drivers.reading import Notes, ReadOptions
from onboard import Detector
from onboard.bus.publisher import Publisher
from onboard.desk import exports
from onboard.desk.tracks import Log, records_of
from onboard.schema.config import PublishConfig
from tests.formats import writers
from tests.support import free_endpoint

PINGS = (1000, 10_000)
CONTACTS = (100, 10_000)


def readers(folder):
    sweeps, rows = list(islice(endless_line(600), max(PINGS))), []
    for write in (*writers.NAVIGATED, writers.png):
        row = [write.__name__]
        for pings in PINGS:
            path = write(folder / f"{write.__name__}-{pings}", sweeps[:pings])
            reading_s, replay_s = side_by_side(
                lambda path=path: deque(records_of(Log("", path), ReadOptions(), Notes()), 0),
                lambda path=path: run_here("replay", path),
                rounds=3,
            )
            row += [f"{1e6 * time_s / pings:.1f}" for time_s in (reading_s, replay_s)]
        rows.append(row)
    row = ["Python API, a pose and two pings at a time"]
    for pings in PINGS:
        (time_s,) = side_by_side(lambda pings=pings: detected(sweeps[:pings]), rounds=3)
        row += ["-", f"{1e6 * time_s / pings:.1f}"]
    heading = [f"{what}, {pings} pings" for pings in PINGS for what in ("reading", "all")]
    show("Microseconds for each ping of 2 x 600 samples", ["", *heading], [*rows, row])


def detected(sweeps):
    detector = Detector()
    for sweep in sweeps:
        for record in (sweep.pose, *sweep.pings):
            detector.feed(record)
    return detector.contacts()


def snapshot_s(contacts):
    """Both ends, over loopback."""
    with (
        closing(Publisher(PublishConfig(endpoint=free_endpoint(), requests=free_endpoint()))) as publisher,
        zmq.Context.instance().socket(zmq.REQ) as socket,
    ):
        socket.connect(publisher.requests)

        def fetch():
            socket.send(msgpack.encode({"request": "snapshot"}))
            publisher.serve(10, {"snapshot": lambda: publisher.snapshot(contacts)})
            assert len(msgpack.decode(socket.recv())["contacts"]) == len(contacts)

        return side_by_side(fetch, rounds=3)[0]


def outputs(folder):
    contact = detected(islice(endless_line(600), 1000))[0]
    lists = [[replace(contact, id=number) for number in range(count)] for count in CONTACTS]
    rows = [["snapshot", *(f"{1000 * snapshot_s(contacts):.1f}" for contacts in lists)]]
    for write in (exports.write_csv, exports.write_geojson, exports.write_kml, exports.write_gpx):
        works = (
            lambda write=write, contacts=contacts: write(folder / "export", contacts) for contacts in lists
        )
        times_s = side_by_side(*works, rounds=3)
        rows.append([write.__name__.removeprefix("write_"), *(f"{1000 * time_s:.1f}" for time_s in times_s)])
    show("Milliseconds for a list of contacts", ["", *map(str, CONTACTS)], rows)
