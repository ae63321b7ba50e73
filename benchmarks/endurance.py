"""The vehicle service over ten simulated hours, and on a core too slow for full effort."""

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.inputs import endless_line, joined_frames
from benchmarks.timing import memory_mb, show
from onboard.config import config_of
from onboard.vehicle.service import Service
from onboard.warm_up import warm_up
from tests.support import free_endpoint
from tests.vehicle.rig import Rig

PINGS_AN_HOUR = 20 * 3600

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
    if events:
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
    statuses, _ = fly_slowed(folder / "unslowed", 1, 2)
    loads = sorted(status["tile_s"] / status["budget_s"] for status in statuses if status["tiles"])
    rows = []
    for full_load in (0.5, 1.0):
        slowdown = full_load / loads[len(loads) // 2]
        statuses, efforts = fly_slowed(folder / str(full_load), slowdown, 20)
        last = statuses[-1]
        rows.append(
            [
                full_load,
                f"{slowdown:.0f}",
                last["tiles"],
                f"{100 - 100 * last['late_tiles'] / last['tiles']:.1f}",
                last["dropped_pings"],
                ", ".join(f"{count} at {level}" for level, count in sorted(efforts.items())),
            ]
        )
    heading = ["median full-effort tile / budget", "slowdown", "tiles", "% in budget", "dropped", "efforts"]
    show("A slowed core", heading, rows)


def main():
    parts = {part.__name__: part for part in (ten_hours, throttled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
