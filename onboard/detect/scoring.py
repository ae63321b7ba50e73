"""Turns evidence into scores that mean the same on every seabed and sonar. Logit 0 is score 0.5."""

import math
from collections import deque

from onboard.detect.search import Candidates
from onboard.detect.verifier import Verifier, cut_chips

# Scores spread over 0 to 1 more usefully than probabilities would.
_LOGIT_SCALE = 2.0
# Candidates with less evidence than this are not worth the network's time.
WORTH_VERIFYING = -4.5
_UNVERIFIED_LOGIT = -7.0
NETWORK_WEIGHT, _EVIDENCE_WEIGHT = 0.75, 0.5
# The network has not seen every kind of object. Evidence this strong is reported whatever it says.
_BEYOND_VETO = 3.0
_BEYOND_VETO_SLOPE = 0.15
_SHADOWLESS_TO, _SHADOWED_FROM = 1.4, 2.2  # slant range, in altitudes
_NADIR_DOUBT = 0.3
_WATER_TO, _WATER_TRUST = 1.1, 0.25
_CROWD_SPAN_M, _NEAR_SPAN_M = 360.0, 60.0
# Strong candidates in those spans, for each 30 m of range.
_CROWD_ALLOWANCE, _NEAR_ALLOWANCE = 36, 12


def score_of(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / _LOGIT_SCALE / 2)


def blended(network_logit: float, plain_logit: float) -> float:
    """The network and the pipeline's evidence err differently, so together they beat either."""
    logit = NETWORK_WEIGHT * network_logit + _EVIDENCE_WEIGHT * plain_logit
    return (
        max(logit, _BEYOND_VETO_SLOPE * (plain_logit - _BEYOND_VETO)) if plain_logit > _BEYOND_VETO else logit
    )


def verified_logits(candidates: Candidates, verifier: Verifier) -> list[float]:
    chosen = [index for index, logit in enumerate(candidates.logits) if logit > WORTH_VERIFYING]
    chips = cut_chips(candidates.maps.standard, candidates.cells.take(chosen, axis=0))
    verdicts = dict(zip(chosen, verifier.logits(chips).tolist(), strict=True))
    return [
        blended(verdicts.get(index, _UNVERIFIED_LOGIT), logit)
        for index, logit in enumerate(candidates.logits)
    ]


def allowing_for_nadir(logit: float, slant: float, altitude: float) -> float:
    """Evidence near nadir counts for less, either way. It never crosses a score of 0.5."""
    if slant >= _SHADOWED_FROM * altitude:
        return logit
    if logit >= 0:
        # Fish, and the first bottom return itself, are as bright as any object.
        return logit * _WATER_TRUST if slant < _WATER_TO * altitude else logit
    # Even a real object casts little shadow here.
    return logit * (
        1 - _NADIR_DOUBT * min((_SHADOWED_FROM - slant / altitude) / (_SHADOWED_FROM - _SHADOWLESS_TO), 1)
    )


class Crowding:
    """On a reef or boulder field, only what stands out from its neighbours is worth reporting."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()

    def bar(self, along_m: float, range_m: float, logits: list[float]) -> float:
        """The logit to subtract. The further a crowd exceeds its allowance, the fewer of it pass."""
        recent, widths = self._recent, max(range_m / 30, 1)
        recent.extend((along_m, logit) for logit in logits if logit > 0)
        while recent and recent[0][0] < along_m - _CROWD_SPAN_M:
            recent.popleft()
        allowance = round(_CROWD_ALLOWANCE * widths)
        # Ordinary seabed beyond a boulder field is judged as usual.
        if len(recent) <= allowance or recent[-round(_NEAR_ALLOWANCE * widths)][0] < along_m - _NEAR_SPAN_M:
            return 0.0
        passing = max(2 * allowance - len(recent), allowance // 2)
        return sorted(logit for _, logit in recent)[-passing - 1]
