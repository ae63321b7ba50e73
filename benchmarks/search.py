"""The closed loop against the best fixed lawnmower, over simulated boxes."""

import argparse
import os
from functools import cache

import numpy as np

from benchmarks.timing import show
from drivers.simulator.box import LENGTH_M, WIDTH_M, search_box
from onboard import Subscriber
from onboard.core.warm_up import warm_up
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.rehearsal import SimulatedVehicle
from onboard.desk.steering import cover

TARGET = 0.9
SPREADS = (1.0, 0.92, 1.08, 0.84)  # of the spacing, against the width over the number of lines


def flown(seed, steer):
    """Track, legs and mean probability. The way between legs counts as straight."""
    box = search_box(seed)
    with SimulatedVehicle(box) as vehicle, Subscriber(vehicle.endpoint) as subscriber:
        subscriber.wait_for_status(10)
        subscriber.request("area", polygon=box.corners)
        steer(subscriber, vehicle.fly, box)
        return vehicle.track_m, vehicle.legs, subscriber.request("gaps")["mean_probability"]


def closed_loop(seed):
    return flown(seed, lambda subscriber, fly, box: cover(subscriber, fly, box.corners))


@cache
def lawnmower(seed, lines, spacing_m):
    def steer(_, fly, box):
        for line in range(lines):
            east_m = WIDTH_M / 2 + (line - (lines - 1) / 2) * spacing_m
            ends = [
                [float(one) for one in box.survey.degrees(east_m, north_m)[::-1]] for north_m in (0, LENGTH_M)
            ]
            fly(*ends[:: 1 - 2 * (line % 2)])

    return flown(seed, steer)


def best_lawnmower(seeds):
    """The fewest lines, and then the closest, that reach the target in every box."""
    for lines in range(3, 16):
        for spacing_m in sorted(WIDTH_M / lines * spread for spread in SPREADS):
            failed = next((seed for seed in seeds if lawnmower(seed, lines, spacing_m)[2] < TARGET), None)
            if failed is None:
                return spacing_m, [lawnmower(seed, lines, spacing_m) for seed in seeds]
            seeds = [failed, *(seed for seed in seeds if seed != failed)]
    raise AssertionError("no lawnmower reaches the target")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--first-seed", type=int, default=1000, help="seeds under 100 were used in development"
    )
    parser.add_argument("--boxes", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.boxes)
    warm_up()
    steered = list(in_parallel(closed_loop, seeds, arguments.jobs))
    spacing_m, fixed = best_lawnmower(
        [seed for _, seed in sorted(zip(steered, seeds, strict=True), reverse=True)]
    )
    rows = []
    for name, results in (("following legs", steered), (f"lawnmower, {spacing_m:.1f} m apart", fixed)):
        tracks_m, legs, means = np.transpose(results)
        figures = (tracks_m.mean(), tracks_m.max(), legs.mean())
        rows.append([name, *(f"{one:.0f}" for one in figures), f"{means.min():.3f}", f"{means.mean():.3f}"])
    heading = ["", "mean track m", "longest", "legs", "lowest probability", "mean"]
    show(f"{len(seeds)} simulated boxes", heading, rows)


if __name__ == "__main__":
    main()
