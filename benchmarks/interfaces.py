"""Every other way in and out, small and large, beside the detection that it serves."""

import time
from collections import deque
from itertools import count, islice

import numpy as np
from msgspec.structs import replace

from benchmarks.inputs import endless_line
from benchmarks.navigation import elsewhere, survey_of
from benchmarks.timing import run_here, show, side_by_side
from drivers.reading import Notes, ReadOptions
from drivers.simulator.box import search_box
from onboard import Detector, Subscriber
from onboard.core.detector import Watchers
from onboard.desk import exports
from onboard.desk.rehearsal import SimulatedVehicle
from onboard.desk.tracks import Log, records_of
from onboard.schema.requests import PAGE_STRETCHES
from tests.formats import writers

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


def requests(_):
    """Both ends, over loopback, to a real service that holds a long mission."""
    box, filings = search_box(0), []
    detector = Detector(watchers=Watchers(on_filing=filings.append))
    for record in survey_of(3).records():
        detector.feed(record)
    with SimulatedVehicle(box) as vehicle, Subscriber(vehicle.endpoint) as subscriber:
        subscriber.wait_for_status(10)
        book, copies = vehicle._service._mission.book, count()
        while len(book.active()) < max(CONTACTS):
            copy = next(copies)
            for filing in filings:
                book.file(elsewhere(filing, copy))
        asked = {
            "snapshot": {},
            "coverage": {"count": 0},
            "coverage, a page of stretches": {"grid": False, "count": PAGE_STRETCHES},
            "configure": {"min_score": 0.5},
            "area": {"polygon": box.corners},
            "gaps": {},
            "legs": {},
            "legs, for a contact": {"id": 1},
            "verdict": {"id": 1, "verdict": "accepted"},
        }
        rows = []
        for name, keys in asked.items():
            times_s = []
            for _ in range(7):
                started_s = time.perf_counter()
                assert "error" not in subscriber.request(name.partition(",")[0], **keys)
                times_s.append(time.perf_counter() - started_s)
            rows.append([name, f"{1000 * np.median(times_s):.1f}"])
        title = f"Milliseconds to answer, at {len(book.active())} contacts and {len(book.coverage)} stretches"
    show(title, ["", "ms"], rows)


def outputs(folder):
    contact = detected(islice(endless_line(600), 1000))[0]
    lists = [[replace(contact, id=number) for number in range(size)] for size in CONTACTS]
    rows = []
    for write in (exports.write_csv, exports.write_geojson, exports.write_kml, exports.write_gpx):
        works = (
            lambda write=write, contacts=contacts: write(folder / "export", contacts) for contacts in lists
        )
        times_s = side_by_side(*works, rounds=3)
        rows.append([write.__name__.removeprefix("write_"), *(f"{1000 * time_s:.1f}" for time_s in times_s)])
    show("Milliseconds for a list of contacts", ["", *map(str, CONTACTS)], rows)
