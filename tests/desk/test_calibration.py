"""The scorer is fitted on candidates whose truth is known."""

import numpy as np
import pytest

from onboard.desk.learning.calibration import fit_scorer, logistic
from onboard.desk.learning.examples import Examples
from onboard.desk.learning.strips import Kind
from onboard.detect.candidate import CANDIDATE, FEATURES, VERIFIED

FRAMES, FRAME_M2 = 100, 3600
EVIDENCE = ("highlight", "shadow", "echo_rank", "proposal", "verdict")


def examples_of(seed):
    """One in ten is an object, which stands out by one and a half sigmas in each kind of evidence."""
    random, candidates = np.random.default_rng(seed), np.zeros(30 * FRAMES, CANDIDATE)
    is_object = np.arange(len(candidates)) % 10 == 0
    for name in FEATURES:
        candidates[name] = random.normal(1.5 * is_object * (name in EVIDENCE), 1)
    candidates["nadir"], candidates["depth"] = random.random(len(candidates)), VERIFIED
    kinds = np.where(is_object, Kind.CAST_OBJECT, Kind.CLUTTER)
    return Examples(candidates, kinds, np.empty(0, np.int8), FRAMES * FRAME_M2)


@pytest.fixture(scope="module")
def scorer():
    return fit_scorer(*[examples_of(0)] * 3)


def test_logistic_regression_recovers_its_weights():
    random = np.random.default_rng(0)
    features = random.normal(3, (1, 5), (20_000, 2))
    targets = random.random(20_000) < 1 / (1 + np.exp(-(features @ (1.5, -0.2) - 3)))
    assert logistic(features, targets, np.ones(20_000), 1e-6) == pytest.approx((1.5, -0.2, -3), rel=0.06)


@pytest.mark.parametrize(("seed", "tolerance"), [(0, 0.011), (1, 0.35)])
def test_the_default_threshold_gives_one_false_alarm_a_frame_witnesses_and_all(scorer, seed, tolerance):
    examples = examples_of(seed)
    is_reported = scorer.logits(examples.candidates) > 0
    assert is_reported[examples.kinds == Kind.CLUTTER].sum() / FRAMES == pytest.approx(1, abs=tolerance)
    assert is_reported[examples.kinds == Kind.CAST_OBJECT].mean() > 0.8


@pytest.mark.parametrize(
    ("evidence", "is_reported"),
    [
        ({"verdict": 4, "highlight": -3, "shadow": -3, "echo_rank": -3}, True),
        ({"verdict": -9, "proposal": -9, "highlight": 3, "shadow": 3, "echo_rank": 3}, True),
        ({"verdict": 1, "highlight": -3, "shadow": -3, "echo_rank": -3}, False),
    ],
)
def test_a_sure_witness_is_not_outvoted(scorer, evidence, is_reported):
    candidates = np.zeros(1, CANDIDATE)
    candidates[["depth", *evidence]] = VERIFIED, *evidence.values()
    assert (scorer.logits(candidates).item() > 0) == is_reported
