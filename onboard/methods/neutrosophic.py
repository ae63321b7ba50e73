"""Paper A's neutrosophic transform as printed, scaled by the picture's own extremes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onboard.compiled.images import box_mean
from onboard.detect.neutrosophic import adaptive_beta, enhance, indeterminacy_of, truth_of
from onboard.methods.pictures import as_picture


class NeutrosophicImage(NamedTuple):
    truth: np.ndarray
    indeterminacy: np.ndarray
    falsity: np.ndarray
    beta: float


def _indeterminacy(grey: np.ndarray, local_mean: np.ndarray) -> np.ndarray:
    distances = np.abs(grey - local_mean)
    return indeterminacy_of(grey, local_mean, float(distances.min()), float(distances.max()))


def neutrosophic(picture: ArrayLike, radius: int = 2, is_enhanced: bool = True) -> NeutrosophicImage:
    """Eq. 1-5, over a window of 2 * radius + 1 pixels."""
    grey = as_picture(picture)
    local_mean = box_mean(grey, radius, radius)
    truth = truth_of(local_mean, float(local_mean.min()), float(local_mean.max()))
    indeterminacy = _indeterminacy(grey, local_mean)
    beta = adaptive_beta(indeterminacy, 1)
    if is_enhanced:
        enhance(truth, indeterminacy, beta)
        indeterminacy = _indeterminacy(truth, box_mean(truth, radius, radius))
    return NeutrosophicImage(truth, indeterminacy, 1 - truth, beta)
