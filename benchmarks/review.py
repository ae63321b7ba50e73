"""Does training on a review help? Half of a held-out survey is reviewed, and the other half is scored."""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.accuracy import JOBS, Trial, outcome_of, row, show_rows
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", type=Path, default=Path("build/folds"), help="trained if they are not there"
    )
    trial = Trial(parser.parse_args().folds)
    frames, before = [frame for frame in trial.frames() if frame.survey == SURVEY], trial.method()
    halves, outcomes = (frames[: len(frames) // 2], frames[len(frames) // 2 :]), {"before": [], "after": []}
    rows = []
    for name, (seen, scored) in (("second half", halves), ("first half", halves[::-1])):
        review = in_parallel(partial(reviewed, trial=trial, method=trial.method(0.5)), seen, JOBS)
        taught, _ = split([frame for frame in review if frame.boxes or frame.rejected])
        after = replace(before, weights=train(taught, Plan(ADAPTING_STEPS, before.weights, jobs=JOBS)))
        for when, method in (("before", before), ("after", after)):
            own = list(in_parallel(partial(outcome_of, trial=trial, method=method), scored, JOBS))
            outcomes[when] += own
            rows.append(
                row(f"{name}, {sum(len(frame.boxes) for frame in scored)} objects, {when}", Curve(own))
            )
    rows += [row(f"both, {when}", Curve(own)) for when, own in outcomes.items()]
    show_rows(f"Survey {SURVEY}: each half, before and after training on a review of the other", rows)


if __name__ == "__main__":
    main()
