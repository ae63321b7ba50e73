"""The vehicle service over ten simulated hours, and on a core too slow for full effort."""

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.inputs import endless_line, joined_frames
from benchmarks.tiles import tile_times_s
from benchmarks.timing import memory_mb, show
from onboard import Coverage
from onboard.budget import Governor
from onboard.config import config_of
from onboard.detect.effort import FULL_EFFORT
from onboard.vehicle.service import Service
from onboard.warm_up import warm_up
from tests.support import free_endpoint
from tests.vehicle.rig import Rig

PINGS_AN_HOUR = 20 * 3600
LEVELS = range(FULL_EFFORT + 1)

# The core's work takes this many times as long as it would: it sleeps for the difference.
_SLOWED_SERVICE = """
import sys, time
from onboard import cli, spotter, warm_up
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


def fly_slowed(folder, slowdown, frames):
    folder.mkdir()
    sweeps = list(joined_frames(frames))
    with Rig(folder, "omniscan450") as rig:
        rig.start([sys.executable, "-c", _SLOWED_SERVICE, str(slowdown)])
        rig.play(sweeps, speed=4)
        rig.hear_until(rig.played.is_set, 3600)
        rig.hear_status()
        return rig.of("status"), Counter(tile["effort"] for tile in rig.of("coverage") if tile["clutter"])


def throttled(folder):
    """Real frames through a simulated Omniscan at four times their speed."""
    statuses, _ = fly_slowed(folder / "unslowed", 1, 5)
    loads = [status["tile_s"] / status["budget_s"] for status in statuses if status["tiles"]]
    slowdown = 1 / np.percentile(loads, 90)
    statuses, efforts = fly_slowed(folder / "slowed", slowdown, 12)
    last = statuses[-1]
    row = [f"{slowdown:.0f}", last["tiles"], last["late_tiles"], last["dropped_pings"]]
    heading = ["slowdown", "tiles", "late", "pings dropped", *(f"at effort {level}" for level in LEVELS)]
    show("The service on a core that would miss 1 tile in 10", heading, [row + [efforts[n] for n in LEVELS]])


def ladder(_):
    """The real governor, on a clock that advances by each tile's measured cost at the level it chose."""
    records = [record for sweep in joined_frames(40) for record in (sweep.pose, *sweep.pings)]
    costs_s = np.min([[tile_times_s(records, level) for level in LEVELS] for _ in range(5)], axis=0)
    tile, rows = Coverage(state="searched", source="", side="port", time=None, duration_s=1.0, effort=0), []
    for percent in (97, 95, 90, 80):
        ticks_s = []
        governor = Governor(np.percentile(costs_s[FULL_EFFORT], percent), ticks_s.pop)
        for tile_s in costs_s.T:
            ticks_s += [tile_s[governor.level], 0.0]
            governor.timed(list, [tile])
        rows.append([percent, f"{100 - 100 * governor.late_tiles / governor.tiles:.1f}"])
    show(f"% of {costs_s.shape[1]} tiles inside their budget", ["at full effort", "with the ladder"], rows)


def main():
    parts = {part.__name__: part for part in (ten_hours, ladder, throttled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
