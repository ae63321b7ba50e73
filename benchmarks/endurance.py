"""The vehicle service under faults, over ten simulated hours, and on a core too slow for full effort."""

import argparse
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.inputs import endless_line, joined_frames
from benchmarks.tiles import timed_tiles
from benchmarks.timing import memory_mb, show
from onboard import Coverage
from onboard.core.budget import Governor
from onboard.core.warm_up import warm_up
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.config import config_of
from onboard.vehicle.service import Service
from tests.support import free_endpoint
from tests.vehicle.campaign import run_campaign
from tests.vehicle.rig import Rig

FAULTS = 1000
PINGS_AN_HOUR = 20 * 3600
LEVELS = range(FULL_EFFORT + 1)
AT_FULL_EFFORT, LADDER_RUNS = (95, 90, 80), 5

# The core's work takes this many times as long as it would: it sleeps for the difference.
_SLOWED_SERVICE = """
import sys, time
from onboard import cli
from onboard.core import budget, spotter, warm_up
warm_up.warm_up()
warm_up.warm_up = lambda: None
slowdown, feed = float(sys.argv.pop(1)), spotter.Spotter.feed
owed_s = 0.0
def slow_feed(self, record):
    global owed_s
    started_s = time.thread_time()
    events = feed(self, record)
    owed_s += (time.thread_time() - started_s) * (slowdown - 1)
    if events or owed_s > 0.005:
        time.sleep(owed_s)
        owed_s = 0.0
    return events
spotter.Spotter.feed = slow_feed
is_pinned, judge = sys.argv.pop(1) == "True", budget.Governor._judge
def noted_judge(self, load, tiles):
    print("load", load, file=sys.stderr, flush=True)
    judge(self, load, tiles)
    self.level = budget.FULL_EFFORT if is_pinned else self.level
budget.Governor._judge = noted_judge
sys.exit(cli.main())
"""


def ten_hours(folder):
    """Records go straight to the intake, at up to 250 times their speed."""
    tables = {
        "sonar": {"driver": "zeromq", "address": free_endpoint()},
        "publish": {"endpoint": "tcp://127.0.0.1:*"},
        "storage": {"directory": str(folder)},
    }
    warm_up()
    service, sweeps, rows = Service(config_of(tables)), endless_line(), []
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        for hour in range(1, 11):
            for number, sweep in enumerate(islice(sweeps, PINGS_AN_HOUR)):
                while len(service.intake) > 3000:
                    time.sleep(0.01)
                if number % 200 == 0:
                    time.sleep(0.04)  # or the disk could not keep up
                service.intake.put(sweep.pose, *sweep.pings, source="simulator")
            rows.append([hour, f"{memory_mb('VmRSS'):.0f}", sum(service.intake.dropped.values())])
            for finished in sorted(folder.glob("*/*.mcap"))[:-1]:
                finished.unlink()
    finally:
        service.stop()
        thread.join()
    show("Ten simulated hours of 2 x 1200 samples at 20 Hz", ["hour", "resident MB", "pings dropped"], rows)


def fly_slowed(folder, slowdown, is_pinned):
    """Each tile's share of its budget, the last status, and the tiles at each effort."""
    folder.mkdir()
    sweeps = list(joined_frames(12))
    with Rig(folder, "omniscan450") as rig:
        rig.start([sys.executable, "-c", _SLOWED_SERVICE, str(slowdown), str(is_pinned)])
        rig.play(sweeps, speed=4)
        rig.hear_until(rig.played.is_set, 3600)
        rig.hear_status()
        loads = list(map(float, re.findall(r"^load (.+)$", (folder / "stderr").read_text(), re.MULTILINE)))
        return loads, rig.status, Counter(tile["effort"] for tile in rig.of("coverage") if tile["clutter"])


def throttled(folder):
    """Real frames through a simulated Omniscan at four times their speed."""
    trial, rows = 50, []
    slowdown = trial / np.percentile(fly_slowed(folder / "trial", trial, True)[0], 95)
    for name, is_pinned in (("held at full effort", True), ("with the ladder", False)):
        _, last, efforts = fly_slowed(folder / name, slowdown, is_pinned)
        rows.append(
            [name, last["tiles"], last["late_tiles"], last["dropped_pings"], *(efforts[n] for n in LEVELS)]
        )
    heading = ["", "tiles", "late", "pings dropped", *(f"at effort {level}" for level in LEVELS)]
    show(f"The service on a core slowed {slowdown:.0f} times, to miss 1 tile in 20", heading, rows)


def kept_in_budget(records):
    """The real governor, on a clock that advances by the measured cost at the level that it chose."""
    runs = [timed_tiles(records, level) for level in LEVELS]
    # The lowest level's tiles are longer, so costs are taken for each second of pings, at the same place.
    places_s = runs[FULL_EFFORT].durations_s.cumsum()
    loads = np.array(
        [np.interp(places_s, one.durations_s.cumsum(), one.costs_s / one.durations_s) for one in runs]
    )
    tile = Coverage(state="searched", source="", side="port", time=None, duration_s=1.0, effort=0)
    for percent in AT_FULL_EFFORT:
        ticks_s = []
        governor = Governor(np.percentile(loads[FULL_EFFORT], percent), ticks_s.pop)
        for tile_s in loads.T:
            ticks_s += [tile_s[governor.level], 0.0]
            governor.timed(list, [tile])
        yield 100 - 100 * governor.late_tiles / governor.tiles


def ladder(_):
    records = [record for sweep in joined_frames(80) for record in (sweep.pose, *sweep.pings)]
    runs = np.array([list(kept_in_budget(records)) for _ in range(LADDER_RUNS)])
    rows = [
        [percent, f"{np.median(kept):.2f}", f"{kept.min():.2f}"]
        for percent, kept in zip(AT_FULL_EFFORT, runs.T, strict=True)
    ]
    heading = ["at full effort", "with the ladder: median", "worst"]
    show(f"% of tiles inside their budget, in {LADDER_RUNS} runs", heading, rows)


def faults(folder):
    """Raises AssertionError if anything is lost."""
    show(f"{FAULTS} faults, and nothing lost", ["", "count"], run_campaign(folder, FAULTS, seed=1).items())


def main():
    parts = {part.__name__: part for part in (faults, ten_hours, ladder, throttled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
