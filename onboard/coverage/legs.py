"""Suggests where to look next: lines that fill the gaps of an area, or a pass to see a contact again."""

import cmath
import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from onboard.compiled.scalars import random_state
from onboard.coverage import routing
from onboard.coverage.conditions import BANDS
from onboard.coverage.forecast import Profile, seabed_of
from onboard.coverage.map import CoverageMap
from onboard.coverage.overlay import CHANCE
from onboard.geo.geodesy import Point
from onboard.schema.requests import Frame

if TYPE_CHECKING:
    from onboard.coverage.area import Region

_SETTLING_RANGES = 1.0  # what each leg costs beyond the straight way to it
_SPARE = 0.002  # of probability, so that the target is passed and not just neared
_LEAST_WORTH = 0.01  # of a line over unsearched seabed; none is flown for less
_LOYALTY = 0.05  # a new draft must be shorter by this share, since much of a forecast is chance
_LEAST_LEANING = 0.05  # in spreads
_DRAFT_WORK, _FINAL_WORK = 900_000, 4_000_000
_RUN_IN_M, _RUN_OUT_M = 25.0, 10.0
_ASPECTS = 24  # bearings tried for a second look

Leg = tuple[complex, complex]
NO_LEGS = np.empty((0, 2), complex)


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


def _needs(seabed: routing.Seabed, missed: np.ndarray, most_missed: float) -> np.ndarray:
    """How many more looks each point wants, if all are to end with like chances of a miss."""
    level = missed.max()
    for _ in range(8):
        level *= (most_missed / np.minimum(missed, level).sum()) ** 1.5
    return np.log(np.maximum(missed / level, 1)) / (seabed.chances + 0.3)


def _lawnmower(
    seabed: routing.Seabed, needs: np.ndarray, along: complex, start: complex
) -> Callable[[int, float], np.ndarray]:
    """Makes any number of parallel lines, closer where the need is greater, and moved aside by any metres."""
    turned, needs = seabed.places[needs > 0] / along, needs[needs > 0]
    order = turned.imag.argsort()
    turned, needs = turned[order], needs[order]
    # A short row needs as many lines as a long one, so each point counts by the length of its row.
    first, stop = (turned.imag.searchsorted(turned.imag + way * seabed.far_m / 4) for way in (-1, 1))
    sums = (needs / (stop - first)).cumsum()

    def route_of(count: int, aside_m: float) -> np.ndarray:
        edges = sums.searchsorted(np.linspace(1e-9, 1 - 1e-9, 2 * count + 1) * sums[-1])
        lows, highs = (end.reduceat(turned.real, edges[:-1:2]) for end in (np.minimum, np.maximum))
        slack_m = np.maximum(seabed.far_m - (highs - lows), 0) / 2
        lines = np.column_stack((lows - slack_m, highs + slack_m))
        lines = along * (lines + 1j * (turned.imag[edges[1::2], None] + aside_m))
        routes = [one.copy() for one in (lines, lines[::-1], lines[:, ::-1], lines[::-1, ::-1])]
        for route in routes:
            route[1::2] = route[1::2, ::-1].copy()
        return min(routes, key=lambda route: np.nan_to_num(abs(route[0, 0] - start)))

    return route_of


def _drafts(seabed: routing.Seabed, most_missed: float, along: complex, start: complex) -> list[np.ndarray]:
    """The fewest lines that way that give the gain, and one fewer."""
    points = np.arange(len(seabed.places))
    if not (needs := _needs(seabed, routing.missed_after(seabed, NO_LEGS, points), most_missed)).any():
        return []
    route_of, width_m = _lawnmower(seabed, needs, along, start), np.ptp((seabed.places / along).imag)
    # A strip that is narrower than the swath is better seen from beside it than from above.
    asides_m = (0.0, seabed.far_m / 2) if width_m < 2 * seabed.far_m else (0.0,)

    @cache
    def best_of(count: int) -> tuple[float, np.ndarray]:
        routes = (route_of(count, aside_m) for aside_m in asides_m)
        plans = [(float(routing.missed_after(seabed, route, points).sum()), route) for route in routes]
        return min(plans, key=lambda plan: plan[0])

    counts = range(1, min(math.ceil(4 * width_m / seabed.far_m) + 2, routing.MOST_LEGS))
    count = 1 + bisect_left(counts, True, key=lambda count: best_of(count)[0] <= most_missed)
    return [best_of(own)[1] for own in (count, count - 1) if own]


def _ways(seabed: routing.Seabed, along: complex) -> list[complex]:
    """Along the area and across it; and the heading that suits its seabed, if that is neither."""
    wanted = 1 - seabed.looks[:, 0, CHANCE]
    leaning = complex(*(wanted @ seabed.eases[:, 1:])).conjugate() / wanted.sum()
    is_other = abs((leaning / along**2).imag) > _LEAST_LEANING
    return [along, 1j * along, *([cmath.sqrt(leaning / abs(leaning))] if is_other else [])]


def route_over(
    seabed: routing.Seabed, gain: float, along: complex, start: complex | None, earlier: np.ndarray = NO_LEGS
) -> tuple[np.ndarray, float]:
    """Legs that would raise the mean probability by this much, and by how much they would.

    What is left of an `earlier` route is a draft too, so that a vehicle that asks again keeps its course.
    """
    points, state = np.arange(len(seabed.places)), random_state(0)
    before = float(routing.missed_after(seabed, NO_LEGS, points).sum())
    most_missed = max(before - gain * len(points), 1e-3 * before)
    # A metre of line over unsearched seabed gains this much. Near the target it gains far less.
    area_m2 = max(seabed.area_m2, (2 * seabed.far_m) ** 2)
    worth = 2 * seabed.far_m * float(seabed.chances.mean()) * len(points) / area_m2 + 1e-9
    if start is not None:
        # The way to the area must be flown in any case.
        nearest = complex(seabed.places[abs(seabed.places - start).argmin()])
        start = nearest + (start - nearest) * min(2 * seabed.far_m / (abs(start - nearest) + 1e-9), 1)
    price_m = min(len(points) / most_missed, 1 / _LEAST_WORTH) / worth
    costs = routing.Costs(
        complex(math.nan if start is None else start),
        _SETTLING_RANGES * seabed.far_m,
        price_m,
        1 / _LEAST_WORTH / worth,
    )

    def cost_m(plan: tuple[np.ndarray, float], fine_m: float = 2 * price_m) -> float:
        return routing.cost_m(plan[0], costs) + fine_m * max(plan[1] - most_missed, 0)

    rests = [earlier[flown:] for flown in range(min(len(earlier), 4))] or [NO_LEGS]
    rest = min(rests, key=lambda route: cost_m((route, routing.missed_after(seabed, route, points).sum())))
    plans = [
        routing.shortened(seabed, draft, most_missed, costs, _DRAFT_WORK, state)
        for draft in (
            rest,
            *(one for way in _ways(seabed, along) for one in _drafts(seabed, most_missed, way, costs.start)),
        )
    ]
    best = min(plans, key=lambda plan: cost_m(plan) * (1 - _LOYALTY * (plan is plans[0] and len(rest) > 0)))
    final = routing.shortened(seabed, best[0], most_missed, costs, _FINAL_WORK, state)
    route, missed = min(final, best, key=lambda plan: cost_m(plan, costs.highest_price_m))
    return route, (before - missed) / len(points)


class Planner:
    """Plans the legs of an area, and remembers the last plan."""

    def __init__(self) -> None:
        self._origin: Point | None = None
        self._route = NO_LEGS

    def legs_over(
        self, region: Region, coverage: CoverageMap, profile: Profile, target: float, start: complex | None
    ) -> Legs:
        """There are none once its mean is on target."""
        _, is_inside, chances = region.sample(coverage)
        mean = float(chances[is_inside].sum()) / (int(is_inside.sum()) or 1)
        if mean >= target:
            return Legs(region.frame, [], 0.0, round(mean, 4))
        earlier = self._route if region.plane.origin == self._origin else NO_LEGS
        seabed = seabed_of(region, coverage, profile)
        route, gain = route_over(seabed, target + _SPARE - mean, region.length_way, start, earlier)
        self._origin, self._route = region.plane.origin, route
        length_m = np.abs(np.diff(route.ravel() if start is None else np.append(start, route))).sum()
        legs = [(region.point(first), region.point(last)) for first, last in route.tolist()]
        return Legs(region.frame, legs, round(float(length_m), 1), round(min(mean + gain, 1), 4))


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
