"""Fits the scorer, its floors and its threshold, on seabed that the networks were not trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from drivers.records import InputError
from onboard.desk.learning.examples import OBJECTS, TARGETS, Examples
from onboard.desk.learning.strips import Kind
from onboard.detect.candidate import DEPTHS, GEOMETRY_FEATURES, VERIFIED
from onboard.detect.scorer import Floors, Scorer, Terms

_NEWTON_STEPS = 25
_RIDGES = {"stages": 0.001, "proposed": 0.02, "verified": 0.02, "large": 0.01}
# Geometry must be free to make up for the evidence that nadir lacks.
# So must the echo's rank, which no network sees.
_FREE_FEATURES, _FREE_SHARE = (*GEOMETRY_FEATURES, "echo_rank"), 0.02  # of the ridge
# The verifier has seen the shadow. Counted again, it would lift furrows above objects.
_LEFT_OUT = {"verified": ("shadow", "shadow_length", "nadir_shadow", "nadir_dark_before")}
# A miss costs 1 + this x the sine of the grazing angle, so that the near swath is not given up for the far.
_NADIR_MISS_COST = 2.5
_REFITS = 4
_REAL_OBJECT_WEIGHT = 2.0  # they are few, and the cast ones are only a likeness
# For the floors of saliency, proposal and verifying: the share of the objects that falls below each,
# and the lowest that the vehicle has time for.
_SHARES_BELOW, _LOWEST_FLOORS = (0.005, 0.005, 0.07), (0.0, -3.4, -1.5)
# The score is one half where the held-out scenes give this many false alarms in a frame's area.
_FALSE_ALARMS_A_FRAME = 1.0
_FALSE_ALARMS_WITHOUT_NETWORKS = 0.75  # the stages alone are fooled more often by real seabed
_FALSE_ALARMS_ALONE = {"stages alone": 0.4, "verifier alone": 0.7}  # against 1 for all evidence together
_MOST_FALSE_ALARMS = 4.0  # a user may lower the threshold this far, and the floors allow for it
_FRAME_M2 = 3600.0

# Until it is fitted, candidates are ranked by the deepest evidence that they have, and few are passed over.
UNFITTED = Scorer(
    {
        "stages": Terms(0.0, {"highlight": 1.0, "shadow": 1.0}),
        "proposed": Terms(0.0, {"proposal": 1.0}),
        "verified": Terms(0.0, {"verdict": 1.0}),
        "large": Terms(0.0, {}),
    },
    Floors(saliency=10.0, proposal=-4.0, verifying=-4.0),
)


def logistic(features: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridges: ArrayLike) -> np.ndarray:
    """The slope of each column, and then the bias. The ridges act on standardised features."""
    means, spreads = features.mean(axis=0), features.std(axis=0) + 1e-3
    design = np.column_stack(((features - means) / spreads, np.ones(len(features))))
    penalty = np.diag([*np.broadcast_to(ridges, features.shape[1]) * weights.sum(), 1e-6])
    fitted = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = 0.5 + 0.5 * np.tanh(design @ fitted / 2)
        curvature = design.T * (weights * chances * (1 - chances) + 1e-6) @ design + penalty
        fitted -= np.linalg.solve(curvature, design.T @ (weights * (chances - targets)) + penalty @ fitted)
    slopes = fitted[:-1] / spreads
    return np.append(slopes, fitted[-1] - slopes @ means)


def _columns(candidates: np.ndarray, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([candidates[name] for name in names]).astype(float)


def _logits(terms: Terms, candidates: np.ndarray) -> np.ndarray:
    return _columns(candidates, list(terms.weights)) @ list(terms.weights.values()) + terms.bias


def fit_terms(depth: str, examples: Examples) -> Terms:
    """One row of the scorer.

    The ridge shares weight between features that agree, since on a new sonar they err differently.
    Objects that no weighting could lift above the clutter are let go. A last fit restores the scale.
    """
    candidates, kinds = examples.candidates, examples.kinds
    names = [name for name in DEPTHS[depth] if name not in _LEFT_OUT.get(depth, ())]
    targets = np.array([TARGETS[kind] for kind in kinds.tolist()])
    weights = np.where(kinds == Kind.REAL_OBJECT, _REAL_OBJECT_WEIGHT, 1.0)
    if depth == "large":
        weights = np.where(targets > 0.5, 1 - targets.mean(), targets.mean())
    weights *= np.where(targets > 0.5, 1 + _NADIR_MISS_COST * np.sqrt(candidates["nadir"]), 1.0)
    features = _columns(candidates, names)
    ridges = [_RIDGES[depth] * (_FREE_SHARE if name in _FREE_FEATURES else 1) for name in names]
    slopes = logistic(features, targets, weights, ridges)[:-1]
    for _ in range(_REFITS * (depth != "large")):
        margins = features @ slopes - _threshold(features @ slopes, examples)
        within_reach = np.where(targets > 0.5, 0.5 + 0.5 * np.tanh(margins / 2), 1.0)
        slopes = logistic(features, targets, weights * within_reach, ridges)[:-1]
    scale, bias = logistic((features @ slopes)[:, None], targets, weights, 1e-5)
    return Terms(float(bias), dict(zip(names, (scale * slopes).tolist(), strict=True)))


def _threshold(logits: np.ndarray, examples: Examples, rate: float = _FALSE_ALARMS_A_FRAME) -> float:
    false_alarms = np.sort(np.append(logits[examples.kinds == Kind.CLUTTER], logits.min()))[::-1]
    return float(false_alarms[min(int(rate * examples.area_m2 / _FRAME_M2), len(false_alarms) - 1)])


def _lowered(terms: Terms, logit: float) -> Terms:
    return Terms(terms.bias - logit, terms.weights)


def fit_scorer(plain: Examples, networked: Examples, large: Examples) -> Scorer:
    """From candidates found without the networks, with them, and by the coarse level."""
    is_verified = networked.candidates["depth"] == VERIFIED
    if not is_verified.any() or not len(large.kinds):
        raise InputError("the networks have learnt nothing: train for more steps, or on more frames")
    examined = replace(
        networked, candidates=networked.candidates[is_verified], kinds=networked.kinds[is_verified]
    )
    taught = {"stages": plain, "proposed": networked, "verified": examined, "large": large}
    terms = {depth: fit_terms(depth, examples) for depth, examples in taught.items()}
    level = _threshold(_logits(terms["verified"], examined.candidates), examined)
    witnesses = {"stages alone": terms["stages"], "verifier alone": UNFITTED.terms["verified"]}
    for (name, own), seen in zip(witnesses.items(), (networked, examined), strict=True):
        own_level = _threshold(_logits(own, seen.candidates), seen, _FALSE_ALARMS_ALONE[name])
        terms[name] = _lowered(own, own_level - level)
    logits = Scorer(terms, UNFITTED.floors).logits(networked.candidates)
    threshold = _threshold(logits, networked)
    terms |= {name: _lowered(terms[name], threshold) for name in ("proposed", "verified", *witnesses)}
    terms["stages"] = _lowered(
        terms["stages"],
        _threshold(_logits(terms["stages"], plain.candidates), plain, _FALSE_ALARMS_WITHOUT_NETWORKS),
    )
    is_object = np.isin(networked.kinds, OBJECTS)
    # Time is wasted on an object that would stay below any threshold in use.
    is_found = is_object & is_verified & (logits > _threshold(logits, networked, _MOST_FALSE_ALARMS))
    is_found = is_found if is_found.any() else is_object
    proposals = networked.candidates["proposal"][is_found]
    values = plain.candidates["saliency"][np.isin(plain.kinds, OBJECTS)], proposals, proposals
    lowest = [float(np.quantile(*pair)) for pair in zip(values, _SHARES_BELOW, strict=True)]
    return Scorer(terms, Floors(*map(max, lowest, _LOWEST_FLOORS, strict=True)))
