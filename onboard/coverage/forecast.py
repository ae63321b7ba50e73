"""Foretells what another look would see of an area, from what this sonar has achieved so far."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from drivers.records import InputError
from onboard.coverage import overlay
from onboard.coverage.conditions import BANDS
from onboard.coverage.map import CoverageMap
from onboard.coverage.routing import Seabed

if TYPE_CHECKING:
    from onboard.coverage.area import Region

_RECENT_STRETCHES = 400  # that the sonar's profile is taken from
_UNTRIED = 0.7  # what is hoped of a sonar that has searched nothing yet
_FIRST_HOPE, _TELLING_STRETCHES = 0.8, 200  # the share that this has at first, and how long it lasts
_CELLS_A_RANGE, _FEWEST_POINTS, _MOST_POINTS = 5, 800, 8000
_KEPT_LOOKS = 5
_NEIGHBOURHOODS_RANGES = (5.0, 1.0, 0.2)  # wide first
_PRIOR_SHARE = 0.1  # of a neighbourhood up to two ranges wide, that the wider one counts for
_ASPECT_SHARE = 0.5  # of the variance between looks, that is expected to come from their bearings
_LEAST_SPREAD = 0.01
_PLASTIC = 1.324718  # its powers spread points evenly over a square


class Profile(NamedTuple):
    """The probability that this sonar has lately achieved in each band."""

    far_m: float
    chances: np.ndarray  # the mean
    spreads: np.ndarray  # the standard deviation, from one seabed to another
    best: np.ndarray


def profile_of(coverage: CoverageMap, range_m: float | None) -> Profile:
    """Raises InputError if nothing has been searched, and no range is known."""
    rows, percents = (table[-_RECENT_STRETCHES:] for table in coverage.rows)
    is_useful = percents.max(axis=1, initial=0) > 0
    if is_useful.any():
        fars_m = rows[is_useful, overlay.FAR_M]
        is_alike = abs(fars_m / np.median(fars_m[-5:]) - 1) < 0.15
        if is_alike.any():
            chances = percents[is_useful][is_alike] / 100
            # The first line or two may have met the best or the worst of the seabed.
            hope, means = _FIRST_HOPE * max(1 - len(chances) / _TELLING_STRETCHES, 0.0), chances.mean(axis=0)
            variances = (1 - hope) * (chances.var(axis=0) + hope * (means - _UNTRIED) ** 2) + _LEAST_SPREAD**2
            means += hope * (_UNTRIED - means)
            best = np.maximum(chances.max(axis=0), means)
            return Profile(float(fars_m[is_alike].mean()), means, np.sqrt(variances), best)
    if not range_m:
        raise InputError("nothing has been searched yet, and sonar.range_m is not set")
    chances = np.full(BANDS, _UNTRIED)
    return Profile(range_m, chances, np.full(BANDS, _LEAST_SPREAD), chances)


def _round_about(values: np.ndarray, reach: int) -> np.ndarray:
    """The sum over so many rows and columns on each side."""
    for axis in (0, 1):
        sums, places = np.insert(values.cumsum(axis), 0, 0, axis), np.arange(values.shape[axis])
        values = sums.take(np.minimum(places + reach + 1, len(places)), axis) - sums.take(
            np.maximum(places - reach, 0), axis
        )
    return values


def _eases(looks: np.ndarray, profile: Profile, cell_m: float) -> np.ndarray:
    """How far above the usual each cell lies, in spreads: e0 + e1 cos(2 bearing) + e2 sin(2 bearing).

    Ripples hide much when they face the sonar, and little when it looks along their crests. Each
    neighbourhood is fitted by least squares, drawn towards a wider one, so unseen seabed is like the nearest.
    """
    chances, bearings_rad, ranges_m = np.moveaxis(np.nan_to_num(looks), -1, 0)
    bands = np.minimum(ranges_m / profile.far_m * BANDS, BANDS - 1).astype(int)
    spreads = profile.spreads[bands] * np.isfinite(looks[..., overlay.CHANCE])
    scales = np.sqrt((1 - _ASPECT_SHARE, _ASPECT_SHARE, _ASPECT_SHARE))
    terms = np.stack((np.ones(bands.shape), np.cos(2 * bearings_rad), np.sin(2 * bearings_rad)), -1)
    terms *= scales * spreads[..., None]
    excess = terms.swapaxes(-1, -2) @ (chances - profile.chances[bands])[..., None]
    weights, eases, doubt = terms.swapaxes(-1, -2) @ terms, np.zeros(excess.shape), np.eye(3)
    for ranges in _NEIGHBOURHOODS_RANGES:
        reach = round(ranges * profile.far_m / cell_m)
        prior = _PRIOR_SHARE * (2 * min(reach, profile.far_m / cell_m) + 1) ** 2 * np.mean(profile.spreads**2)
        inverse = np.linalg.inv(_round_about(weights, reach) + prior * np.eye(3))
        eases = inverse @ (_round_about(excess, reach) + prior * eases)
        doubt = prior * inverse @ (np.eye(3) + doubt) / 2
    # Several looks at a mix of easy and hard seabed miss more than as many at the mean of the two.
    rows, columns = 1 - 2 * (np.indices(bands.shape[:2]) % 2)
    signs = np.stack((rows * columns, rows, columns), -1)[..., None]
    root = np.linalg.cholesky((doubt + doubt.swapaxes(-1, -2)) / 2 + _LEAST_SPREAD * np.eye(3))
    return scales * (eases + root @ signs)[..., 0]


def seabed_of(region: Region, coverage: CoverageMap, profile: Profile) -> Seabed:
    """A point in each cell of a table, off its centre, so that no line's edge runs along a row of them."""
    area_m2 = region.shape.area
    cell_m = min(profile.far_m / _CELLS_A_RANGE, math.sqrt(area_m2 / _FEWEST_POINTS))
    cell_m = max(cell_m, math.sqrt(region.envelope_m2 / _MOST_POINTS))
    places, is_inside = region.table(region.length_way, cell_m, cell_m)
    steps = np.arange(places.size).reshape(places.shape)
    places = places + sum(
        (steps / _PLASTIC**power % 1 - 0.5) * (corner - places[0, 0])
        for power, corner in ((1, places[0, 1]), (2, places[1, 0]))
    )
    is_inside |= not is_inside.any()
    looks = region.looks_at(coverage, places, _KEPT_LOOKS)[..., 1:].reshape(*places.shape, _KEPT_LOOKS, 3)
    return Seabed(
        places[is_inside],
        np.nan_to_num(looks[is_inside]),
        _eases(looks, profile, cell_m)[is_inside],
        np.array((profile.chances, profile.spreads, profile.best)),
        float(profile.far_m),
        area_m2,
    )
