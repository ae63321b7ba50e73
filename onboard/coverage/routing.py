"""Shortens a route of straight legs, by annealing, while it still raises an area's probability enough.

The area is a sample of points. A route has a row for each leg: its start and its end, as east + north j.
"""

import math
from typing import NamedTuple

import numpy as np

from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import uniform
from onboard.coverage.overlay import BEARING_RAD, CHANCE, MOST_LOOKS, RANGE_M, missed_by_all, rank_look

MOST_LEGS = 200
_SHORTEST_LEG_RANGES = 0.7
_STEP_RANGES, _HEAT_RANGES = 0.6, 0.05  # the usual size of a move, and of a loss that is accepted at first
_ROUNDS, _LAST_ROUNDS = 24, 6
_LOOK_WORK = 5  # what each earlier look adds to the work of a point, against one leg
_STIFFNESS = 3.0  # how fast the price follows what is lacking
_LAST_RISE = 1.6  # of the price, in each of the last rounds
# A leg's row: its start, direction and length, the bearing of its port beam, and cos and sin of twice that.
_EAST, _NORTH, _WAY_EAST, _WAY_NORTH, _LENGTH_M, _PORT_RAD, _COS_TWICE, _SIN_TWICE = range(8)
USUAL, SPREAD, BEST = range(3)


class Seabed(NamedTuple):
    """What has been seen of each point, and what another look would see."""

    places: np.ndarray
    looks: np.ndarray  # as the overlay gives them, best first; a chance of 0 is no look
    eases: np.ndarray  # spreads above the usual chance: the terms in 1, cos(2 bearing) and sin(2 bearing)
    bands: np.ndarray  # the usual chance in each, its spread, and the best
    far_m: float
    area_m2: float

    @property
    def chances(self) -> np.ndarray:
        """Of a new look at each point, on the mean of all ranges and bearings."""
        usual, spread, best = self.bands.mean(axis=1)
        return np.clip(usual + spread * self.eases[:, 0], 0, best)


class Costs(NamedTuple):
    """All in metres of track."""

    start: complex  # NaN if the route may begin anywhere
    leg_m: float  # for each leg, beyond the straight way to it
    price_m: float  # of each point's worth of probability that is lacking, at first
    highest_price_m: float


@helper
def _table(route: np.ndarray) -> np.ndarray:
    legs = np.empty((len(route), 8))
    for index in range(len(route)):
        start, step, leg = route[index, 0], route[index, 1] - route[index, 0], legs[index]
        leg[_EAST], leg[_NORTH], leg[_LENGTH_M] = start.real, start.imag, max(abs(step), 1e-9)
        leg[_WAY_EAST], leg[_WAY_NORTH] = step.real / leg[_LENGTH_M], step.imag / leg[_LENGTH_M]
        leg[_PORT_RAD] = math.atan2(-step.imag, step.real)
        leg[_COS_TWICE] = leg[_WAY_EAST] ** 2 - leg[_WAY_NORTH] ** 2
        leg[_SIN_TWICE] = -2 * leg[_WAY_EAST] * leg[_WAY_NORTH]
    return legs


@helper
def _to_port_m(legs: np.ndarray, leg: int, place: complex) -> float:
    """Infinite for a place that the leg does not pass."""
    east_m, north_m = place.real - legs[leg, _EAST], place.imag - legs[leg, _NORTH]
    along_m = east_m * legs[leg, _WAY_EAST] + north_m * legs[leg, _WAY_NORTH]
    port_m: float = north_m * legs[leg, _WAY_EAST] - east_m * legs[leg, _WAY_NORTH]
    return port_m if (along_m >= 0) & (along_m < legs[leg, _LENGTH_M]) else math.inf


@kernel
def missed_after(seabed: Seabed, route: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The overlay's 1 - P at these points, with each leg's look among the earlier ones."""
    places, seen, eases, bands, far_m, _ = seabed
    legs, looks, missed = _table(route), np.empty((MOST_LOOKS + 1, 3)), np.empty(len(points))
    for index in range(len(points)):
        point, count = points[index], 0
        while count < seen.shape[1] and seen[point, count, CHANCE] > 0:
            for field in (CHANCE, BEARING_RAD, RANGE_M):
                looks[count, field] = seen[point, count, field]
            count += 1
        for leg in range(len(legs)):
            port_m = _to_port_m(legs, leg, places[point])
            if abs(port_m) < far_m:
                band = min(int(abs(port_m) / far_m * bands.shape[1]), bands.shape[1] - 1)
                ease = eases[point, 1] * legs[leg, _COS_TWICE] + eases[point, 2] * legs[leg, _SIN_TWICE]
                chance = bands[USUAL, band] + bands[SPREAD, band] * (eases[point, 0] + ease)
                chance = min(max(chance, 0.0), bands[BEST, band])
                count = rank_look(
                    looks, count, chance, legs[leg, _PORT_RAD] + math.pi * (port_m < 0), abs(port_m)
                )
        missed[index] = missed_by_all(looks, count)
    return missed


@kernel
def cost_m(route: np.ndarray, costs: Costs) -> float:
    """Its legs, the straight ways to them, and `leg_m` for each."""
    total_m, here = 0.0, costs.start
    for index in range(len(route)):
        total_m += 0.0 if math.isnan(here.real) else abs(route[index, 0] - here)
        total_m, here = total_m + abs(route[index, 1] - route[index, 0]) + costs.leg_m, route[index, 1]
    return total_m


@kernel
def _altered(
    route: np.ndarray, start: complex, goal: complex, far_m: float, state: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The route after one random move, and the legs that it loses and gains. A new leg heads for `goal`."""
    kind, leg = uniform(state), int(uniform(state) * len(route))
    size_m, turn_rad = (
        -_STEP_RANGES * far_m * uniform(state) * math.log(uniform(state)),
        2 * math.pi * uniform(state),
    )
    step, new = size_m * complex(math.cos(turn_rad), math.sin(turn_rad)), np.empty((2, 2), np.complex128)
    lost = gained = 1 + (kind < 0.4 and leg + 1 < len(route))
    for index in range(lost * (len(route) > 0)):
        new[index, 0], new[index, 1] = route[leg + index, 0], route[leg + index, 1]
    if kind > 0.92 or len(route) == 0:
        leg, lost, gained = len(route) if uniform(state) < 0.7 else leg, 0, int(len(route) < MOST_LEGS)
        here = route[leg - 1, 1] if leg else start
        new[0, 0] = goal + 4 * step if math.isnan(here.real) else here + (goal - here) * uniform(state) ** 3
        new[0, 1] = goal
    elif kind > 0.89:
        gained = 0
    elif kind > 0.88:
        new[0, 0], new[0, 1] = new[0, 1], new[0, 0]
    elif kind > 0.65:
        way = (new[0, 1] - new[0, 0]) / max(abs(new[0, 1] - new[0, 0]), 1e-9)
        new[0, 0], new[0, 1] = new[0, 0] + 1j * way * step.real, new[0, 1] + 1j * way * step.real
    elif lost == 1:
        new[0, int(2 * uniform(state))] += step
    elif kind > 0.1:
        new[0, 1], new[1, 0] = new[0, 1] + step, new[1, 0] + step
    else:
        closing = (new[1, 0] - new[0, 1]) * uniform(state) / 2
        new[0, 1], new[1, 0] = new[0, 1] + closing, new[1, 0] - closing
    trial, changed = (
        np.empty((len(route) - lost + gained, 2), np.complex128),
        np.empty((lost + gained, 2), np.complex128),
    )
    for end in range(2):
        for index in range(len(trial)):
            is_new = leg <= index < leg + gained
            trial[index, end] = (
                new[index - leg, end] if is_new else route[index + (lost - gained) * (index >= leg), end]
            )
        for index in range(len(changed)):
            changed[index, end] = route[leg + index, end] if index < lost else new[index - lost, end]
    for index in range(gained):
        if abs(new[index, 1] - new[index, 0]) < _SHORTEST_LEG_RANGES * far_m:
            return route, changed[:0]
    return trial, changed


@helper
def _points_under(legs: np.ndarray, seabed: Seabed, points: np.ndarray) -> np.ndarray:
    count = 0
    for point in range(len(seabed.places)):
        is_under = False
        for leg in range(len(legs)):
            is_under |= abs(_to_port_m(legs, leg, seabed.places[point])) < seabed.far_m
        points[count], count = point, count + is_under
    return points[:count]


@kernel
def shortened(
    seabed: Seabed, route: np.ndarray, most_missed: float, costs: Costs, work: int, state: np.ndarray
) -> tuple[np.ndarray, float]:
    """Least cost with missed <= most_missed, summed over the points, by an augmented Lagrangian.

    Returns the route, and that sum. `work` bounds the time, and not the clock, so that plans repeat.
    """
    points, price_m = np.arange(len(seabed.places)), costs.price_m
    missed = missed_after(seabed, route, points)
    total, length_m = 0.0, cost_m(route, costs)
    point_work = 2.0 * MOST_LOOKS
    for point in range(len(points)):
        total += missed[point]
        for look in range(seabed.looks.shape[1]):
            point_work += _LOOK_WORK * (seabed.looks[point, look, CHANCE] > 0) / len(points)
    for round_ in range(_ROUNDS):
        heat_m, done = _HEAT_RANGES * seabed.far_m * max(1 - 1.2 * round_ / _ROUNDS, 0.0), 0
        is_ending = round_ >= _ROUNDS - _LAST_ROUNDS
        while done < work // _ROUNDS:
            goal = 0
            for draw in range(4):
                point = int(uniform(state) * len(points))
                goal = point if draw == 0 or missed[point] > missed[goal] else goal
            trial, changed = _altered(route, costs.start, seabed.places[goal], seabed.far_m, state)
            under = _points_under(_table(changed), seabed, points)
            after, trial_total = missed_after(seabed, trial, under), total
            for index in range(len(under)):
                trial_total += after[index] - missed[under[index]]
            trial_m, done = (
                cost_m(trial, costs),
                done + len(points) + len(under) * (len(trial) + round(point_work)),
            )
            before, now = total / most_missed - 1, trial_total / most_missed - 1
            if is_ending:
                fine = max(now, 0.0) - max(before, 0.0)
            else:
                fine = (now - before) * max(1 + _STIFFNESS * (now + before), 0.0)
            loss_m = trial_m - length_m + price_m * most_missed * fine
            if loss_m < -heat_m * math.log(uniform(state)):
                route, total, length_m = trial, trial_total, trial_m
                for index in range(len(under)):
                    missed[under[index]] = after[index]
        rise = (
            _LAST_RISE if is_ending else math.exp(min(max(_STIFFNESS * (total / most_missed - 1), -0.2), 0.2))
        )
        price_m = min(price_m * rise, costs.highest_price_m)
    return route, total
