"""Keeps part of a user's frames out of training, and tells whether training helped on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onboard.desk.learning.curve import MISSED, marks_on, match
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.frames import Frame, pixels_of
from onboard.desk.text import table
from onboard.detect.search import Method
from onboard.detect.weights import Weights
from onboard.schema.settings import Settings

_HELD_OUT_EVERY = 4


def split(frames: Sequence[Frame]) -> tuple[list[Frame], list[Frame]]:
    """Those to train on, and a quarter to judge by. Each kind of frame is shared out alike."""
    held_out: set[Frame] = set()
    for kind in {(bool(frame.boxes), bool(frame.rejected)) for frame in frames}:
        held_out.update(
            [one for one in frames if (bool(one.boxes), bool(one.rejected)) == kind][1::_HELD_OUT_EVERY]
        )
    judged = [frame for frame in frames if frame.boxes or frame.rejected]
    if len(judged) > 1 and held_out.isdisjoint(judged):
        held_out.add(judged[1])
    return [frame for frame in frames if frame not in held_out], [
        frame for frame in frames if frame in held_out
    ]


def _counts(frame: Frame, weights: Weights) -> list[int]:
    settings = Settings()
    marks = marks_on(frame, pixels_of(frame), settings, Method(settings.detect.min_score, weights))
    whole, rejected = match(frame, marks), match(replace(frame, boxes=frame.rejected), marks)
    found, reported = (sum(score != MISSED for score in one.object_scores) for one in (whole, rejected))
    return [found, reported, len(whole.false_alarms), len(marks)]


def comparison(frames: Sequence[Frame], before: Weights, after: Weights, jobs: int) -> str:
    """A table, at the default threshold."""
    counts = np.sum(
        list(in_parallel(lambda one: [_counts(one, before), _counts(one, after)], frames, jobs)), axis=0
    )
    totals = {
        "objects found, of {}": sum(len(frame.boxes) for frame in frames),
        "rejected contacts still reported, of {}": sum(len(frame.rejected) for frame in frames),
        "false alarms, in {} fully labelled frames": sum(frame.is_fully_labelled for frame in frames),
        "all contacts, in {} frames": len(frames),
    }
    rows = [
        [name.format(total), *counts[:, row]] for row, (name, total) in enumerate(totals.items()) if total
    ]
    return table(["On what was held out of training", "before", "after"], rows)
