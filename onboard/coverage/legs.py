"""Suggests where to look next: lines that fill the gaps of an area, or a pass to see a contact again."""

import cmath
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct

from drivers.records import InputError
from onboard.coverage import overlay, sweeping
from onboard.coverage.conditions import BANDS
from onboard.coverage.map import CoverageMap
from onboard.geo.geodesy import Point
from onboard.schema.requests import Frame

if TYPE_CHECKING:
    from onboard.coverage.area import Region

_RECENT_STRETCHES = 400  # that the sonar's profile is taken from
_UNTRIED, _UNTRIED_BANDS = 0.85, slice(3, -1)  # what is hoped of a sonar that has searched nothing yet
# The planning table's fineness across and along the lines, and its limits.
_ROWS_A_RANGE, _COLUMNS_A_RANGE, _MOST_COLUMNS, _MOST_CELLS = 20, 6, 100, 400_000
_TURN_RANGES = (1.5, 5.0)  # what getting to a line may cost; a plan is made for each
_SETTLING_RANGES = 0.5  # what each leg costs beyond the straight way to it, in choosing between plans
_SPARE = 0.003  # of probability, so that the target is passed and not just neared
_GOOD_SHARE, _PRIOR_SHARE = 0.3, 0.05  # of the stretches; and of a neighbourhood, in judging its ease
_RUN_IN_M, _RUN_OUT_M = 25.0, 10.0
_ASPECTS = 24  # bearings tried for a second look

Leg = tuple[complex, complex]


class Legs(Struct):
    """The reply to `legs`."""

    frame: Frame
    legs: list[tuple[Point, Point]]  # in the order to fly them, each from its start to its end
    length_m: float  # with the way between them
    probability: float  # that is expected once they are flown

    @property
    def waypoints(self) -> list[Point]:
        """The ends of every leg."""
        return [point for leg in self.legs for point in leg]


class Profile(NamedTuple):
    """The probability that this sonar has lately achieved in each band, on the better of this seabed."""

    far_m: float
    chances: np.ndarray
    ease: float = 1.0  # the whole seabed's mean, over theirs

    def at(self, ranges_m: np.ndarray) -> np.ndarray:
        """0 beyond the swath."""
        return np.append(self.chances, 0)[np.minimum(ranges_m / self.far_m * BANDS, BANDS).astype(int)]


def profile_of(coverage: CoverageMap, range_m: float | None) -> Profile:
    """Raises InputError if nothing has been searched, and no range is known."""
    rows, percents = (table[-_RECENT_STRETCHES:] for table in coverage.rows)
    is_useful = percents.max(axis=1, initial=0) > 0
    if is_useful.any():
        fars_m = rows[is_useful, overlay.FAR_M]
        is_alike = abs(fars_m / np.median(fars_m[-5:]) - 1) < 0.15
        if is_alike.any():
            chances = percents[is_useful][is_alike] / 100
            good = chances[np.argsort(chances.sum(axis=1))[-math.ceil(_GOOD_SHARE * len(chances)) :]]
            return Profile(
                float(fars_m[is_alike].mean()), good.mean(axis=0), float(chances.mean() / good.mean())
            )
    if not range_m:
        raise InputError("nothing has been searched yet, and sonar.range_m is not set")
    chances = np.zeros(BANDS)
    chances[_UNTRIED_BANDS] = _UNTRIED
    return Profile(range_m, chances)


def in_order(legs: Sequence[Leg], start: complex | None) -> tuple[list[Leg], float]:
    """Nearest end first, or across the area from one side, whichever is shorter. Returns its length too."""

    def flown(order: Sequence[Leg], is_fixed: bool) -> tuple[float, list[Leg]]:
        left, route, length_m = list(order), [], 0.0
        here = left[0][0] if start is None else start
        while left:
            ways = [
                (abs(leg[end] - here), index, end)
                for index, leg in enumerate(left[:1] if is_fixed else left)
                for end in (0, 1)
            ]
            step_m, index, end = min(ways)
            leg = left.pop(index)
            route.append((leg[end], leg[1 - end]))
            length_m, here = length_m + step_m + abs(leg[1] - leg[0]), leg[1 - end]
        return length_m, route

    if not legs:
        return [], 0.0
    length_m, route = min(
        (flown(legs, True), flown(legs[::-1], True), flown(legs, False)), key=lambda one: one[0]
    )
    return route, length_m


def _round_about(values: np.ndarray, reaches: tuple[int, int]) -> np.ndarray:
    """The sum over so many rows and columns on each side."""
    for axis, reach in enumerate(reaches):
        sums, places = np.insert(values.cumsum(axis), 0, 0, axis), np.arange(values.shape[axis])
        values = sums.take(np.minimum(places + reach + 1, len(places)), axis) - sums.take(
            np.maximum(places - reach, 0), axis
        )
    return values


def _ease(best: np.ndarray, usual: np.ndarray, profile: Profile) -> np.ndarray:
    """What was achieved, over what good seabed gives. Unseen seabed is like the nearest that was seen."""
    ease = np.full(best.shape, profile.ease)
    for ranges in (1.0, 0.2):
        reaches = round(ranges * _ROWS_A_RANGE), round(ranges * _COLUMNS_A_RANGE)
        prior = _PRIOR_SHARE * (2 * reaches[0] + 1) * (2 * reaches[1] + 1)
        ease = (_round_about(best, reaches) + prior * ease) / (_round_about(usual, reaches) + prior)
    return np.minimum(ease, 1)


def _joined_up(route: list[Leg], along: complex, start: complex | None) -> list[Leg]:
    """The vehicle must cover the way along to the next leg in any case, so a leg takes that in."""
    joined: list[Leg] = []
    for index, (first, last) in enumerate(route):
        way = along if ((last - first) / along).real > 0 else -along
        before = joined[-1][1] if joined else start
        after = route[index + 1][0] if index + 1 < len(route) else None
        lead_m = 0.0 if before is None else ((first - before) / way).real
        tail_m = 0.0 if after is None else ((after - last) / way).real
        first, last = first - way * max(lead_m, 0), last + way * max(tail_m, 0)
        if joined and abs(first - joined[-1][1]) < 0.01 and ((first - joined[-1][0]) / way).real > 0:
            first, _ = joined.pop()
        joined.append((first, last))
    return joined


def _plans(
    region: "Region", coverage: CoverageMap, profile: Profile, along: complex, wanted: float
) -> Iterator[tuple[list[Leg], float]]:
    """Lines that would raise the mean by about this much, and by how much they would."""
    extent = np.ptp((np.array(region.shape.exterior.coords).view(complex) / along).view(float), axis=0)
    across_m = profile.far_m / _ROWS_A_RANGE
    columns = min(_MOST_COLUMNS, _MOST_CELLS * across_m / extent[1])
    places, is_inside = region.table(
        along, max(profile.far_m / _COLUMNS_A_RANGE, extent[0] / columns), across_m
    )
    step, across_m = complex(places[0, 1] - places[0, 0]), abs(complex(places[1, 0] - places[0, 0]))
    looks = region.looks_at(coverage, places)
    chances, bearings_rad, ranges_m, best = np.moveaxis(np.nan_to_num(looks), 2, 0)
    ease = _ease(best, profile.at(ranges_m) * (best > 0), profile)
    rising_rad = math.pi / 2 - cmath.phase(1j * along)
    cells = np.dstack(
        ((1 - chances) * is_inside, np.minimum(best, 0.99), bearings_rad - rising_rad, ranges_m, ease)
    )
    usual = np.minimum(profile.at(np.arange(0, profile.far_m, across_m)), 0.99)
    inside = int(is_inside.sum()) or 1
    for turn_ranges in _TURN_RANGES:
        sweeper = sweeping.Sweeper(cells, usual, across_m, turn_ranges * profile.far_m / abs(step))
        lines, gain = sweeper.plan(wanted * inside)
        yield (
            [
                (complex(places[row, start]) - step / 2, complex(places[row, stop - 1]) + step / 2)
                for row, start, stop in sorted(lines)
            ],
            gain / inside,
        )


def legs_over(
    region: "Region", coverage: CoverageMap, profile: Profile, target: float, start: complex | None
) -> Legs:
    """Along the area or across it, whichever needs less track. There are none once its mean is on target."""
    _, is_inside, chances = region.sample(coverage)
    mean = float(chances[is_inside].sum()) / (int(is_inside.sum()) or 1)
    if mean >= target:
        return Legs(region.frame, [], 0.0, round(mean, 4))
    plans: list[tuple[float, float, int, list[Leg], complex, float]] = []
    for along in (region.length_way, 1j * region.length_way):
        for lines, gain in _plans(region, coverage, profile, along, target + _SPARE - mean):
            route, length_m = in_order(lines, start)
            cost_m = length_m + len(route) * _SETTLING_RANGES * profile.far_m
            plans.append((-min(mean + gain, target - _SPARE), cost_m, len(plans), route, along, gain))
    *_, route, along, gain = min(plans)
    route = _joined_up(
        route, along, start if start is not None and region.is_near(start, profile.far_m) else None
    )
    points = [point for leg in route for point in leg]
    length_m = sum(
        abs(last - first) for first, last in pairwise([start, *points] if start is not None else points)
    )
    legs = [(region.point(first), region.point(last)) for first, last in route]
    return Legs(region.frame, legs, round(length_m, 1), round(mean + gain, 4))


def pass_for(
    beams: Sequence[complex], size_m: float, profile: Profile, start: complex | None
) -> tuple[Leg, float]:
    """Past an object at the origin that these beams have seen, and the probability at the range chosen."""
    # Navigation may be out by a band or two.
    steady = np.convolve(profile.chances, np.ones(5) / 5, "same")
    best = np.flatnonzero(steady >= steady.max() - 0.02)
    band = int(best[len(best) // 2])
    range_m = max((band + 0.5) * profile.far_m / BANDS, min(size_m, profile.far_m / 2))

    def newness(beam: complex) -> float:
        """A look from the opposite side shows the same outline, so one at right angles is newer."""
        turns = [abs(cmath.phase(beam / earlier)) for earlier in beams if earlier]
        return round(min((min(turn, math.pi - turn) + turn / 4 for turn in turns), default=0.0), 1)

    aspects = [cmath.rect(1, 2 * math.pi * step / _ASPECTS) for step in range(_ASPECTS)]
    newest = max(map(newness, aspects))
    passes = [
        (
            -beam * range_m - way * beam * (_RUN_IN_M + size_m / 2),
            -beam * range_m + way * beam * (_RUN_OUT_M + size_m / 2),
        )
        for beam in aspects
        if newness(beam) == newest
        for way in (1j, -1j)
    ]
    return min(passes, key=lambda leg: abs(leg[0] - (start or 0))), round(float(profile.chances[band]), 2)
