"""The closed loop against the best fixed lawnmower, over simulated boxes."""

import argparse
import os
from functools import cache, partial

import numpy as np

from benchmarks.timing import show
from drivers.simulator.box import LENGTH_M, WIDTH_M, search_box
from onboard import Subscriber
from onboard.core.warm_up import warm_up
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.rehearsal import SimulatedVehicle
from onboard.desk.steering import cover

TARGET = 0.9
HOPELESS = 0.015  # of probability: more than any of these spreads makes up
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
def lawnmower(seed, lines, spacing_m, is_across=False):
    length_m, width_m = (WIDTH_M, LENGTH_M) if is_across else (LENGTH_M, WIDTH_M)

    def steer(_, fly, box):
        for line in range(lines):
            out_m = width_m / 2 + (line - (lines - 1) / 2) * spacing_m
            places = [(along_m, out_m) if is_across else (out_m, along_m) for along_m in (0, length_m)]
            ends = [[float(one) for one in box.survey.degrees(*place)[::-1]] for place in places]
            fly(*ends[:: 1 - 2 * (line % 2)])

    return flown(seed, steer)


def best_lawnmower(is_across, seeds, shortest_m):
    """The fewest lines, and then the closest, that reach the target in every box."""
    length_m, width_m = (WIDTH_M, LENGTH_M) if is_across else (LENGTH_M, WIDTH_M)
    for lines in range(int((shortest_m - width_m) / length_m), 30):
        if lawnmower(seeds[0], lines, width_m / lines, is_across)[2] < TARGET - HOPELESS:
            continue
        for spacing_m in sorted(width_m / lines * spread for spread in SPREADS):
            results = []
            for seed in seeds:
                results.append(lawnmower(seed, lines, spacing_m, is_across))
                if results[-1][2] < TARGET:
                    seeds = [seed, *(other for other in seeds if other != seed)]
                    break
            else:
                return f"lawnmower {'across' if is_across else 'along'}, {spacing_m:.1f} m apart", results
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
    # The hardest boxes come first. The search for a spacing begins below the loop's own mean track.
    hardest = [seed for _, seed in sorted(zip(steered, seeds, strict=True), reverse=True)]
    search = partial(best_lawnmower, seeds=hardest, shortest_m=np.mean(steered, axis=0)[0])
    rows = []
    for name, results in (("following legs", steered), *in_parallel(search, (False, True), arguments.jobs)):
        tracks_m, legs, means = np.transpose(results)
        figures = (tracks_m.mean(), tracks_m.max(), legs.mean())
        rows.append([name, *(f"{one:.0f}" for one in figures), f"{means.min():.4f}", f"{means.mean():.3f}"])
    heading = ["", "mean track m", "longest", "legs", "lowest probability", "mean"]
    show(f"{len(seeds)} simulated boxes", heading, rows)


if __name__ == "__main__":
    main()
