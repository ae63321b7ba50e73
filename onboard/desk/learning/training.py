"""From labelled frames to verifier weights whose scores are calibrated."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from drivers.records import InputError
from onboard.desk.learning import network
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.examples import CLUTTER, PLAIN_CLUTTER, REAL_OBJECT, Examples, examples_of
from onboard.desk.learning.frames import Frame
from onboard.detect.scoring import NETWORK_WEIGHT, blended
from onboard.detect.verifier import shipped_verifier

STEPS, ADAPTING_STEPS = 6000, 600
# Time and memory are bounded by these totals, however many frames there are.
_STRIPS_IN_ALL, _MOST_STRIPS = 15_000, 40
_VIEWS_IN_ALL, _MOST_VIEWS = 17_000, 50
# On the training frames the score is one half at this many false alarms a frame.
_CALIBRATION_RATE = 0.25
_FEWEST_CALIBRATION_FRAMES = 40


def _examples(numbered: tuple[int, Frame], strips: int, views: int, seed: int) -> Examples:
    index, frame = numbered
    return examples_of(frame, strips, views, seed * 1_000_003 + index)


def gather_examples(frames: Sequence[Frame], seed: int, jobs: int) -> Iterator[Examples]:
    boxes = max(sum(len(frame.boxes) + len(frame.rejected) for frame in frames), 1)
    strips, views = (
        min(math.ceil(_STRIPS_IN_ALL / len(frames)), _MOST_STRIPS),
        min(math.ceil(_VIEWS_IN_ALL / boxes), _MOST_VIEWS),
    )
    return in_parallel(
        partial(_examples, strips=strips, views=views, seed=seed), list(enumerate(frames)), jobs
    )


def train(
    frames: Sequence[Frame],
    parts: list[Examples],
    steps: int,
    is_adapting: bool,
    seed: int,
    on_step: Callable[[], object],
) -> dict[str, np.ndarray]:
    examples = Examples.joined(parts)
    if (
        not np.isin(examples.kinds, (CLUTTER, PLAIN_CLUTTER)).any()
        or not (examples.kinds == REAL_OBJECT).any()
    ):
        raise InputError(
            f"{frames[0].path.parent}: training needs some labelled objects that the detector can "
            "see, and some seabed without any"
        )
    fitted = network.fit(examples, steps, seed, shipped_verifier().weights if is_adapting else None, on_step)
    weights = fitted.matrices()
    counted = sum(frame.is_fully_labelled for frame in frames)
    plain = np.flatnonzero(examples.kinds == PLAIN_CLUTTER)
    if counted >= _FEWEST_CALIBRATION_FRAMES and len(plain) > _CALIBRATION_RATE * counted:
        logits = map(blended, network.predict(fitted, examples, plain), examples.plain_logits[plain])
        weights["output"][-1] -= (
            sorted(logits, reverse=True)[int(_CALIBRATION_RATE * counted)] / NETWORK_WEIGHT
        )
    return weights
