"""Clocks and tables for the benchmarks."""

import contextlib
import io
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onboard.cli import main
from onboard.desk.text import table

COMMAND = [sys.executable, "-m", "onboard"]


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def keep_to_one_core():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_s(work):
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def in_turns(*works, rounds=7):
    """The CPU time of each, in each round. They take turns, so that a busy spell hits all alike."""
    return np.array([[cpu_s(work) for work in works] for _ in range(rounds)])


def side_by_side(*works, rounds=7):
    """The median CPU time of each."""
    return np.median(in_turns(*works, rounds=rounds), axis=0).tolist()


def run_here(*arguments):
    """A command in this process, so that start-up is left out."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if main([str(argument) for argument in arguments]):
            raise RuntimeError(errors.getvalue())


# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
started_s = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.monotonic() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


def run_apart(*arguments, **environment):
    command = [sys.executable, "-c", _MEASURE, *COMMAND, *map(str, arguments)]
    return Usage(*map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def show(title, heading, rows):
    print(f"\n{title}\n{table(heading, rows)}", flush=True)


def memory_mb(key, process="self"):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e6
