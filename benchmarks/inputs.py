"""What the benchmarks run on: real frames and logs, and simulated lines of any length."""

import os
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from drivers.records import Ping, Pose
from drivers.simulator.survey import survey_with_objects
from drivers.simulator.sweeps import Sweep, sweeps_of
from drivers.simulator.xtf_writer import xtf_bytes
from onboard.desk.learning.frames import find_frames, pixels_of

SPEED_M_S = 1.5
DEGREE_M = 111_170.0  # of latitude, at 47 degrees


def real_data():
    if not os.environ.get("SIDEWATCH_DATA"):
        raise SystemExit(
            "This benchmark needs real data: set SIDEWATCH_DATA to a folder with frames/ and logs/."
        )
    return Path(os.environ["SIDEWATCH_DATA"])


@cache
def real_frames():
    return find_frames([real_data() / "frames"], ["2015"])


def northward(rows, spacing_m, range_m):
    """Sweeps along a straight line, from pairs of port and starboard samples."""
    for number, (port, starboard) in enumerate(rows):
        time_s = 1_780_000_000 + number * spacing_m / SPEED_M_S
        pose = Pose(time_s, 47 + number * spacing_m / DEGREE_M, -5.0, heading_deg=0.1, speed_m_s=SPEED_M_S)
        yield Sweep(
            pose, [Ping("port", time_s, port, range_m), Ping("starboard", time_s, starboard, range_m)]
        )


def joined_frames(wanted):
    """That many full-size frames, drawn evenly from the surveys, as one line with square pixels."""
    frames = [frame for frame in real_frames() if Image.open(frame.path).size == (1024, 1024)]
    chosen = (frames[index] for index in np.linspace(0, len(frames) - 1, wanted).astype(int))
    rows = ((row[511::-1], row[512:]) for frame in chosen for row in pixels_of(frame))
    return northward(rows, 30 / 512, 30.0)


def endless_line(samples=1200, objects=8, length_m=200):
    """Simulated sand ripples at 20 pings a second, flown over and over without turning back."""
    sweeps = list(
        sweeps_of(survey_with_objects(objects, "ripples", samples=samples, length_m=length_m).records())
    )
    rows = ([ping.samples for ping in sweep.pings] for _ in count() for sweep in sweeps)
    for sweep in northward(rows, SPEED_M_S / 20, 30.0):
        yield Sweep(replace(sweep.pose, altitude_m=4.0), sweep.pings)


def write_xtf(path, sweeps):
    with path.open("wb") as file:
        file.writelines(xtf_bytes(sweeps))
    return path
