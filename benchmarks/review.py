"""Does training on a review help? Half of a held-out survey is reviewed, and the other half is scored."""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import JOBS, RATES, SEEDS, Trial, figures, outcome_of
from benchmarks.timing import show
from onboard.desk.learning.curve import Curve
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.frames import Box
from onboard.desk.learning.holdout import split
from onboard.desk.learning.training import ADAPTING_STEPS, Plan, train

SURVEY, BOX = "2018", 0.03


def reviewed(frame, trial, method):
    """The survey's labels stand in for the analyst, who accepts or adds each object and rejects the rest."""
    rejected = [
        Box(mark.x + math.copysign(BOX / 4, mark.x - 0.5), mark.y, BOX, BOX)
        for mark in outcome_of(frame, trial, method).false_alarms
    ]
    return replace(frame, rejected=tuple(rejected), is_fully_labelled=False)


def before_and_after(trial, halves):
    """Each half is scored by weights that were adapted on the other."""
    before, outcomes = trial.method(), {"before": [], "after": []}
    for seen, scored in (halves, halves[::-1]):
        review = in_parallel(partial(reviewed, trial=trial, method=trial.method(0.5)), seen, JOBS)
        taught, _ = split([frame for frame in review if frame.boxes or frame.rejected])
        after = replace(before, weights=train(taught, Plan(ADAPTING_STEPS, before.weights, jobs=JOBS)))
        for when, method in (("before", before), ("after", after)):
            outcomes[when] += in_parallel(partial(outcome_of, trial=trial, method=method), scored, JOBS)
    return outcomes


def measures(curve):
    found, false_alarms = curve.at_score(0.5)
    whole = np.mean([curve.detection_rate(rate) for rate in np.geomspace(0.125, 4, 21)])
    return [*figures(curve), 100 * whole, 100 * found, false_alarms]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", type=Path, default=Path("build/folds"), help="trained if they are not there"
    )
    folds, curves = parser.parse_args().folds, {"before": [], "after": []}
    for seed in SEEDS:
        trial = Trial(folds, seed=seed)
        frames = [frame for frame in trial.frames() if frame.survey == SURVEY]
        halves = frames[: len(frames) // 2], frames[len(frames) // 2 :]
        for when, outcomes in before_and_after(trial, halves).items():
            curves[when].append(Curve(outcomes))
    rows = []
    for when, own in curves.items():
        each = [measures(curve) for curve in own]
        named = {f"{when}, seed {seed}": one for seed, one in zip(SEEDS, each, strict=True)}
        named[f"{when}, mean"] = np.mean(each, axis=0)
        rows += [[name, *(f"{value:.2f}" for value in values)] for name, values in named.items()]
    title = f"Survey {SURVEY}: each half, before and after training on a review of the other"
    show(title, ["", *RATES, "whole curve", "by default", "false alarms"], rows)


if __name__ == "__main__":
    main()
