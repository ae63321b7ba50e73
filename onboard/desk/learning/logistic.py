"""Fits one row of the scorer."""

from collections.abc import Sequence

import numpy as np

from onboard.detect.scorer import Terms

_NEWTON_STEPS = 25


def fit_terms(candidates: np.ndarray, targets: np.ndarray, names: Sequence[str], ridge: float) -> Terms:
    """Logistic regression on standardised features.

    The ridge shares weight between features that agree. On a new sonar they err differently, so that
    is safer than trusting whichever was best in training.
    """
    features = np.column_stack([candidates[name] for name in names]).astype(float)
    means, spreads = features.mean(axis=0), features.std(axis=0) + 1e-3
    design = np.column_stack(((features - means) / spreads, np.ones(len(features))))
    penalty = np.diag([ridge * len(design)] * len(names) + [1e-6])
    weights = np.zeros(len(names) + 1)
    for _ in range(_NEWTON_STEPS):
        chances = 0.5 + 0.5 * np.tanh(design @ weights / 2)
        curvature = design.T * (chances * (1 - chances) + 1e-6) @ design + penalty
        weights -= np.linalg.solve(curvature, design.T @ (chances - targets) + penalty @ weights)
    slopes = weights[:-1] / spreads
    return Terms(float(weights[-1] - slopes @ means), dict(zip(names, slopes.tolist(), strict=True)))
