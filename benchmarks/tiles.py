"""What a tile costs: on each real log, at its worst, and stage by stage."""

import itertools
import signal
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inputs import joined_frames, real_data, write_xtf
from benchmarks.timing import run_here, show
from drivers.records import in_arrival_order
from drivers.simulator.scene import SeabedObject
from drivers.simulator.survey import Survey, survey_with_objects
from onboard import Coverage, Detector, DetectSettings, Settings, read_log
from onboard.compiled.memory import less_collecting
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.controls import SetEffort
from onboard.vehicle.service import DEFAULT_BUDGET_SHARE

LOGS = ("scotsman-iver2.xtf", "Demowreck.xtf", "barbados-iver2.logdoc", "humminbird/test.DAT")
# A sample belongs to the innermost of these files that is on the stack.
STAGES = {
    "reading": ("logs",),
    "navigation, resampling and gain": ("stream", "navigation"),
    "coarse level and large objects": ("pyramid", "regions", "large"),
    "neutrosophic transform, shadows, diffusion map and scorer": ("search", "maps"),
    "networks": ("network", "view"),
    "chips, denoising and segmentation": ("chips", "outline", "pipeline"),
    "the probability of detection": ("conditions", "chances"),
    "footprints, the map and contacts": ("spotter", "book"),
}
TILES, SLOWER = 1000, 10
_SAMPLE_S = 0.0007


class Timed(NamedTuple):
    """For each tile: all the CPU time since the last, and the time that its pings took."""

    costs_s: np.ndarray
    durations_s: np.ndarray


@less_collecting()  # as in the service, or a tile would pay to search the benchmark's own objects
def timed_tiles(records, effort=FULL_EFFORT, settings=None):
    detector, costs_s, durations_s, started_s = Detector(settings), [], [], time.process_time()
    detector.feed(SetEffort(effort))
    for record in records:
        messages = detector.feed(record)
        if messages and (
            own := [one.duration_s for one in messages if isinstance(one, Coverage) and one.bands]
        ):
            now_s = time.process_time()
            costs_s += [(now_s - started_s) / len(own)] * len(own)
            durations_s += own
            started_s = now_s
    return Timed(np.array(costs_s), np.array(durations_s))


def enough_tiles(records, effort=FULL_EFFORT, settings=None):
    """A short log is run again from its start, until there are so many. Every run counts."""
    runs = []
    while sum(len(run.costs_s) for run in runs) < TILES:
        runs.append(timed_tiles(records, effort, settings))
    return Timed(*map(np.concatenate, zip(*runs, strict=True)))


def tiles(folder):
    rows = []
    for path in (
        *(real_data() / "logs" / name for name in LOGS),
        write_xtf(folder / "frames.xtf", joined_frames(80)),
    ):
        records = list(in_arrival_order(read_log(path)))
        full, lowest = enough_tiles(records), enough_tiles(records, 0)
        loads = [one.costs_s.sum() / one.durations_s.sum() for one in (full, lowest)]
        milliseconds = (f"{1000 * one:.1f}" for one in np.percentile(full.costs_s, (50, 99, 100)))
        rows.append([path.name, len(full.costs_s), *milliseconds, f"{100 * loads[1] / loads[0]:.0f}"])
    show("Tiles, fed one ping at a time", ["log", "tiles", "median ms", "p99", "most", "% at effort 0"], rows)


def crowded(_):
    field = Survey(length_m=40)
    places = itertools.product(np.arange(8, 22, 3), np.arange(5, 35, 3), (-1, 1))
    field.scene.objects += [
        SeabedObject("box", way * out, along, 1.2, 0.7, 0.4, 7 * along) for out, along, way in places
    ]
    rocks, rows = survey_with_objects(8, "rocks", length_m=200), []
    for name, survey, min_score in (
        ("100 objects", field, 0.5),
        ("rocks", rocks, 0.5),
        ("rocks, min_score 0.05", rocks, 0.05),
    ):
        settings = Settings(detect=DetectSettings(min_score=min_score))
        costs_s, durations_s = enough_tiles(list(in_arrival_order(survey.records())), settings=settings)
        per_km_s = 2000 * costs_s.sum() / (durations_s.sum() * survey.speed_m_s)
        worst = np.max(SLOWER * costs_s / (DEFAULT_BUDGET_SHARE * durations_s))
        rows.append([name, f"{1000 * np.median(costs_s):.1f}", f"{per_km_s:.2f}", f"{100 * worst:.0f}"])
    show(
        "Simulated crowds",
        ["", "median ms", "CPU s a km", f"% of its budget for the worst tile, x{SLOWER}"],
        rows,
    )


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
