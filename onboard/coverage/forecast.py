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
_NEIGHBOURHOODS_RANGES = (1.0, 0.2)  # wide first
_PRIOR_SHARE = 0.1  # of a neighbourhood, that the wider one counts for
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


def _ease(looks: np.ndarray, profile: Profile, cell_m: float) -> np.ndarray:
    """How far above the usual each cell's seabed lies, in spreads. Unseen seabed is like the nearest seen."""
    bands = np.minimum(np.nan_to_num(looks[..., overlay.RANGE_M]) / profile.far_m * BANDS, BANDS - 1).astype(
        int
    )
    spreads = profile.spreads[bands] * np.isfinite(looks[..., overlay.CHANCE])
    excess = (np.nan_to_num(looks[..., overlay.CHANCE] - profile.chances[bands]) * spreads).sum(axis=2)
    weights, ease, doubt = (spreads**2).sum(axis=2), np.zeros(excess.shape), np.ones(excess.shape)
    for ranges in _NEIGHBOURHOODS_RANGES:
        reach = round(ranges * profile.far_m / cell_m)
        prior = _PRIOR_SHARE * (2 * reach + 1) ** 2 * np.mean(profile.spreads**2)
        total = _round_about(weights, reach) + prior
        ease, doubt = (_round_about(excess, reach) + prior * ease) / total, prior / total * (1 + doubt) / 2
    # Several looks at a mix of easy and hard seabed miss more than as many at the mean of the two.
    signs = 1 - 2 * (np.indices(ease.shape).sum(axis=0) % 2)
    return ease + signs * np.sqrt(doubt)


def seabed_of(region: "Region", coverage: CoverageMap, profile: Profile) -> Seabed:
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
    chances = profile.chances + _ease(looks, profile, cell_m)[is_inside][:, None] * profile.spreads
    return Seabed(
        places[is_inside],
        np.nan_to_num(looks[is_inside]),
        chances.clip(0, profile.best),
        float(profile.far_m),
        area_m2,
    )
