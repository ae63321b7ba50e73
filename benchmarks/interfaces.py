"""Every other way in and out, small and large, beside the detection that it serves."""

import time
from collections import deque
from functools import partial
from itertools import count, islice, zip_longest

import numpy as np
from msgspec.structs import replace

from benchmarks.inputs import endless_line
from benchmarks.navigation import elsewhere, survey_of
from benchmarks.timing import in_turns, run_here, show, side_by_side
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
    """The formats take turns, so that each is paired with XTF's time in the same round."""
    sweeps, formats = list(islice(endless_line(600), max(PINGS))), (*writers.NAVIGATED, writers.png)
    rows = [[name] for name in (*(write.__name__ for write in formats), "Python API, ping by ping")]
    for pings in PINGS:
        paths = [write(folder / f"{write.__name__}-{pings}", sweeps[:pings]) for write in formats]
        reading_s = side_by_side(*(partial(read_through, path) for path in paths), rounds=3)
        all_s = in_turns(
            *(partial(run_here, "replay", path) for path in paths), partial(detected, sweeps[:pings])
        )
        ratios = np.median(all_s / all_s[:, [formats.index(writers.xtf)]], axis=0)
        for row, read_s, whole_s, ratio in zip_longest(rows, reading_s, np.median(all_s, axis=0), ratios):
            row += [f"{1e6 * time_s / pings:.1f}" if time_s else "-" for time_s in (read_s, whole_s)]
            row.append(f"{ratio:.2f}")
    heading = [name for pings in PINGS for name in (f"{pings} pings: reading", "all", "against XTF")]
    show("Microseconds for each ping of 2 x 600 samples", ["", *heading], rows)


def read_through(path):
    deque(records_of(Log("", path), ReadOptions(), Notes()), 0)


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
