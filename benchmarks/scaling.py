"""Time and memory as the job grows, and the time to start."""

import shutil
from itertools import islice
from statistics import median

from benchmarks.inputs import endless_line, write_xtf
from benchmarks.timing import run_apart, run_here, show, side_by_side

PACKET_BYTES = 256 + 2 * (64 + 2 * 1200)


def lengths(folder):
    rows = []
    for size_mb in (100, 1000):
        pings = size_mb * 1_000_000 // PACKET_BYTES
        path = write_xtf(folder / "long.xtf", islice(endless_line(), pings))
        row = [size_mb, f"{pings / 20 / 3600:.1f}"]
        for options in ((), ("--out", folder / "out"), ("--out", folder / "out", "--mosaic")):
            usage = run_apart("replay", path, *options)
            row += [f"{usage.wall_s:.1f}", f"{usage.peak_mb:.0f}"]
            shutil.rmtree(folder / "out", ignore_errors=True)
        rows.append(row)
        path.unlink()
    heading = ["MB", "hours", "s", "peak MB", "with --out: s", "peak MB", "and --mosaic: s", "peak MB"]
    show("Simulated logs of 2 x 1200 samples, start-up included", heading, rows)


def samples(folder):
    rows, pings = [], 4000
    for count in (512, 2048, 8192, 16_384):
        path = write_xtf(folder / "wide.xtf", islice(endless_line(count, 2, length_m=30), pings))
        (time_s,) = side_by_side(lambda path=path: run_here("replay", path), rounds=3)
        rows.append(
            [count, f"{1000 * time_s * 1024 / pings:.1f}", f"{run_apart('replay', path).peak_mb:.0f}"]
        )
    show("Samples a side", ["samples", "ms for 1024 pings", "peak MB"], rows)


def start_up(folder):
    path = write_xtf(folder / "short.xtf", islice(endless_line(600, 1, length_m=30), 400))
    cold = run_apart("replay", path, SIDEWATCH_CACHE=str(folder / "empty-cache"))
    rows = [
        ["--help", f"{median(run_apart('--help').wall_s for _ in range(5)):.2f}"],
        ["replay of a 30 m log, warm", f"{median(run_apart('replay', path).wall_s for _ in range(5)):.2f}"],
        ["the same with an empty cache", f"{cold.wall_s:.0f}"],
    ]
    show("Start-up", ["", "s"], rows)
