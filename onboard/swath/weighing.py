"""Weighs the positions that several navigation inputs give for one moment."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Squared distances, in standard deviations, that 95% and 99% of honest pairs stay within.
_AGREEING, _DISAGREEING = -2 * math.log(0.05), -2 * math.log(0.01)
_LEAST_SIGMA_M = 0.01


class Opinion(NamedTuple):
    """One input's position, in metres east + north j of the leading input's."""

    offset: complex
    sigma_m: float


def weighed(lead_sigma_m: float, others: Sequence[Opinion]) -> Opinion:
    """The mean, by the inverse of each variance, of the lead and the inputs that agree with it.

    Inputs often share a source, so their errors are taken as one and do not average out.
    If two disagree, either may be wrong: the lead stands, with half the distance as doubt.
    """
    lead_sigma_m = max(lead_sigma_m, _LEAST_SIGMA_M)
    total, offset, sigma_m, doubt_m = lead_sigma_m**-2, 0j, 1 / lead_sigma_m, 0.0
    for other in others:
        own_m = max(other.sigma_m, _LEAST_SIGMA_M)
        surprise = abs(other.offset) ** 2 / (lead_sigma_m**2 + own_m**2)
        # Trust fades by degrees, so that the track takes no step.
        trust = min(max((_DISAGREEING - surprise) / (_DISAGREEING - _AGREEING), 0.0), 1.0)
        weight = trust / own_m**2
        total, offset, sigma_m = total + weight, offset + weight * other.offset, sigma_m + weight * own_m
        doubt_m = max(doubt_m, (1 - trust) * abs(other.offset) / 2)
    return Opinion(offset / total, math.hypot(sigma_m / total, doubt_m))
