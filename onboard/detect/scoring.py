"""Turns evidence into scores that mean the same on every seabed and sonar. Logit 0 is score 0.5."""

import math
from collections import deque

import numpy as np

from onboard.detect.search import Candidates
from onboard.detect.verifier import Verifier, cut_chips

# Scores spread over 0 to 1 more usefully than probabilities would.
_LOGIT_SCALE = 2.0
# Candidates with less evidence than this are not worth the network's time.
WORTH_VERIFYING = -5.0
_UNVERIFIED_LOGIT = -7.0
NETWORK_WEIGHT, _EVIDENCE_WEIGHT = 0.75, 0.5
# The network has not seen every kind of object. Evidence this strong is reported whatever it says.
_BEYOND_VETO = 3.0
_BEYOND_VETO_SLOPE = 0.15
_CROWD_SPAN_M = 60.0
_CROWD_ALLOWANCE = 14  # in that span, for each 30 m of range


def score_of(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / _LOGIT_SCALE / 2)


def blended(network_logits: np.ndarray, plain_logits: np.ndarray) -> np.ndarray:
    """The network and the pipeline's evidence err differently, so together they beat either."""
    return NETWORK_WEIGHT * network_logits + _EVIDENCE_WEIGHT * plain_logits


def verified_logits(candidates: Candidates, verifier: Verifier) -> np.ndarray:
    plain = candidates.logits
    network = np.full(len(plain), _UNVERIFIED_LOGIT, np.float32)
    if (is_chosen := plain > WORTH_VERIFYING).any():
        network[is_chosen] = verifier.logits(cut_chips(candidates.maps.standard, candidates.cells[is_chosen]))
    logits = blended(network, plain)
    return np.where(
        plain > _BEYOND_VETO, np.maximum(logits, _BEYOND_VETO_SLOPE * (plain - _BEYOND_VETO)), logits
    )


class Crowding:
    """On a reef or boulder field, only what stands out from its neighbours is worth reporting."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()

    def bar(self, along_m: float, range_m: float, logits: list[float]) -> float:
        """The logit to subtract: that of the first recent candidate beyond the allowance."""
        self._recent.extend((along_m, logit) for logit in logits if logit > 0)
        while self._recent and self._recent[0][0] < along_m - _CROWD_SPAN_M:
            self._recent.popleft()
        allowance = round(_CROWD_ALLOWANCE * max(range_m / 30, 1))
        if len(self._recent) <= allowance:
            return 0.0
        return sorted(logit for _, logit in self._recent)[-allowance - 1]
