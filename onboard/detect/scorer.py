"""Turns a candidate's features into its score. Every number in it comes from `sidewatch train`."""

import math

import numpy as np
from msgspec import Struct

from onboard.compiled.jit import helper, kernel
from onboard.detect.candidate import CANDIDATE, DEPTHS, FEATURES, MODELS, PROPOSED, VERIFIED

# Scores spread over 0 to 1 more usefully than probabilities would.
_LOGIT_SCALE = 2.0
_DEPTH_COLUMN = len(FEATURES)
_STAGES_ALONE, _VERIFIER_ALONE = range(len(DEPTHS), len(MODELS))


class Terms(Struct, frozen=True, forbid_unknown_fields=True):
    """A logistic model: the weight of each feature, by name."""

    bias: float
    weights: dict[str, float]


_NEVER = Terms(-1e30, {})


class Floors(Struct, frozen=True, forbid_unknown_fields=True):
    """Below these, few objects in training were lost by looking no further."""

    saliency: float
    proposal: float
    verifying: float  # a proposal


def score_of(logit: float) -> float:
    """From 0 to 1. Logit 0 is the default threshold, 0.5."""
    return 0.5 + 0.5 * math.tanh(logit / _LOGIT_SCALE / 2)


def logit_of(score: float) -> float:
    """The inverse of `score_of`, held finite."""
    return 2 * _LOGIT_SCALE * math.atanh(min(max(2 * score - 1, -0.9999), 0.9999))


@helper
def _logit(record: np.ndarray, weights: np.ndarray) -> np.float32:
    logit: np.float32 = weights[_DEPTH_COLUMN]
    for feature in range(_DEPTH_COLUMN):
        logit += weights[feature] * record[feature]
    return logit


@kernel
def weigh(records: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Logit = bias + weights . features, by the row for each record's depth, or else by a witness's."""
    logits = np.empty(len(records), np.float32)
    for index in range(len(records)):
        depth = int(records[index, _DEPTH_COLUMN])
        logits[index] = _logit(records[index], weights[depth])
        if depth in (PROPOSED, VERIFIED):
            logits[index] = max(logits[index], _logit(records[index], weights[_STAGES_ALONE]))
        if depth == VERIFIED:
            logits[index] = max(logits[index], _logit(records[index], weights[_VERIFIER_ALONE]))
    return logits


class Scorer:
    """One model for each depth of examination, and for each witness that it has, all on one scale."""

    def __init__(self, terms: dict[str, Terms], floors: Floors) -> None:
        if missing := DEPTHS.keys() - terms.keys():
            raise ValueError(f"the scorer lacks {min(missing)!r}")
        self.terms, self.floors = terms, floors
        self._weights = np.zeros((len(MODELS), len(FEATURES) + 1), np.float32)
        for row, (model, names) in zip(self._weights, MODELS.items(), strict=True):
            own = terms.get(model, _NEVER)
            if unknown := own.weights.keys() - set(names):
                raise ValueError(f"the scorer has an unknown feature, {min(unknown)!r}")
            row[:] = [*(own.weights.get(name, 0.0) for name in FEATURES), own.bias]

    def logits(self, candidates: np.ndarray) -> np.ndarray:
        """One for each candidate."""
        return weigh(
            np.ndarray((len(candidates), CANDIDATE.itemsize // 4), np.float32, candidates), self._weights
        )
