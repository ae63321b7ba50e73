"""What a tile costs: on each real log, at its worst, and stage by stage."""

import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.inputs import joined_frames, real_data, write_xtf
from benchmarks.timing import run_here, show, side_by_side
from drivers.records import in_arrival_order
from onboard import Detector, read_log
from onboard.core.budget import Governor
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.controls import SetEffort

LOGS = ("scotsman-iver2.xtf", "Demowreck.xtf", "barbados-iver2.logdoc", "humminbird/test.DAT")
# A sample belongs to the innermost of these files that is on the stack.
STAGES = {
    "reading": ("logs",),
    "navigation, resampling and gain": ("stream", "navigation"),
    "coarse level and large objects": ("pyramid", "regions", "large"),
    "neutrosophic transform, shadows, diffusion map and scorer": ("search", "maps"),
    "networks": ("network", "view"),
    "chips, denoising and segmentation": ("chips", "outline", "pipeline"),
    "contacts and coverage": ("spotter", "book"),
}
_SAMPLE_S = 0.0007


def tile_times_s(records, effort=FULL_EFFORT):
    """The CPU time of each tile, as the time budget counts it."""
    detector, governor, times_s = Detector(), Governor(1, time.process_time), []
    detector.feed(SetEffort(effort))
    for record in records:
        governor.timed(detector.feed, record)
        times_s += [governor.tile_s] * (governor.tiles - len(times_s))
    return times_s


def tiles(folder):
    rows = []
    for path in (
        *(real_data() / "logs" / name for name in LOGS),
        write_xtf(folder / "frames.xtf", joined_frames(24)),
    ):
        records = list(in_arrival_order(read_log(path)))
        times_s = np.min([tile_times_s(records) for _ in range(7)], axis=0)
        lowest_s = np.min([tile_times_s(records, 0) for _ in range(7)], axis=0)
        (replay_s,) = side_by_side(lambda path=path: run_here("replay", path))
        median_s, worst_s = np.percentile(times_s, (50, 99))
        stamps_s = [record.time_s for record in records]
        rows.append(
            [
                path.name,
                len(times_s),
                *(f"{1000 * value_s:.2f}" for value_s in (median_s, worst_s)),
                f"{worst_s / median_s:.1f}",
                f"{100 * lowest_s.sum() / times_s.sum():.0f}",
                f"{np.ptp(stamps_s) / replay_s:.0f}",
            ]
        )
    heading = [
        "log",
        "tiles",
        "median ms",
        "p99 ms",
        "ratio",
        "% at effort 0",
        "replay, x real time",
    ]
    show("Tiles, fed one ping at a time", heading, rows)


def stages(folder):
    path, samples = write_xtf(folder / "frames.xtf", joined_frames(64)), Counter()
    stage_of = {name: stage for stage, names in STAGES.items() for name in names}

    def sample(_, frame):
        while frame and Path(frame.f_code.co_filename).stem not in stage_of:
            frame = frame.f_back
        samples[stage_of[Path(frame.f_code.co_filename).stem] if frame else "other"] += 1

    run_here("replay", path)
    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, _SAMPLE_S, _SAMPLE_S)
    for _ in range(4):
        run_here("replay", path)
    signal.setitimer(signal.ITIMER_REAL, 0)
    rows = [[stage, f"{100 * samples[stage] / samples.total():.0f}"] for stage in (*STAGES, "other")]
    show("Time by stage, replaying the joined frames", ["stage", "%"], rows)
