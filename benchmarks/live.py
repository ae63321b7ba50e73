"""The vehicle service as a process of its own, fed by a simulated Omniscan on loopback."""

import time
from itertools import islice
from pathlib import Path

from benchmarks.inputs import endless_line
from benchmarks.timing import memory_mb, show
from onboard import Pose
from tests.vehicle.rig import Rig

_LIVE_S, _SILENT_S = 40, 15


def cpu_s_of(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def core_percent(rig, duration_s):
    before_s, started_s = cpu_s_of(rig.process), time.monotonic()
    rig.hear_for(duration_s)
    return 100 * (cpu_s_of(rig.process) - before_s) / (time.monotonic() - started_s)


def live(folder):
    sweeps = list(islice(endless_line(), 20 * (_LIVE_S + 7)))
    for sweep in sweeps[1::2]:
        sweep.pose = Pose(sweep.pose.time_s)
    (folder / "live").mkdir()
    with Rig(folder / "live", "omniscan450") as rig:
        started_s = time.monotonic()
        rig.start()
        ready_s = time.monotonic() - started_s
        rig.play(sweeps, speed=1)
        rig.hear_for(5)
        busy, status = core_percent(rig, _LIVE_S), rig.status
        assert min(status["pings"].values()) >= 20 * _LIVE_S, status
        assert status["disk"]["recording"] and status["contacts"], status
        rig.hear_for(7)
        rows = [
            ["seconds until ready", f"{ready_s:.2f}"],
            ["% of a core, pinging", f"{busy:.2f}"],
            ["% of a core, silent", f"{core_percent(rig, _SILENT_S):.2f}"],
            ["peak MB", f"{memory_mb('VmHWM', rig.process.pid):.0f}"],
        ]
    show("sidewatch run: 2 x 1200 samples at 20 Hz, NMEA at 10 Hz, recording and publishing", ["", ""], rows)
