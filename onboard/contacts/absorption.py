"""Where a small object would be taken for a part of a large one, and so not be reported."""

from collections.abc import Sequence

import numpy as np

from onboard.contacts.stitch import absorbing_spans_m
from onboard.coverage.conditions import BANDS, Geometry
from onboard.detect.finding import Finding

_PLACES_ALONG, _PLACES_A_BAND = 6, 3


def absorbed_shares(
    large: Sequence[Finding], core_m: tuple[float, float], geometry: Geometry, size_m: float
) -> np.ndarray:
    """Of each band of a tile, for an object of this size."""
    grounds_m = (np.arange(BANDS * _PLACES_A_BAND) + 0.5) * geometry.far_m / (BANDS * _PLACES_A_BAND)
    slants_m, is_absorbed = (
        np.hypot(grounds_m, geometry.drop_m),
        np.zeros((_PLACES_ALONG, len(grounds_m)), bool),
    )
    for place, row in enumerate(is_absorbed):
        along_m = core_m[0] + (core_m[1] - core_m[0]) * (place + 0.5) / _PLACES_ALONG
        for finding in large:
            span_m = (along_m - size_m / 2, along_m + size_m / 2)
            for front_m, back_m in absorbing_spans_m(finding, finding.score, span_m):
                row |= (front_m - size_m / 2 < slants_m) & (slants_m < back_m + size_m / 2)
    return is_absorbed.reshape(_PLACES_ALONG, BANDS, _PLACES_A_BAND).mean(axis=(0, 2))
