"""QSFLA-NSM, the quantum-inspired shuffled frog leaping search (paper B, eq. 15-18, reconstructed)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from onboard.compiled.jit import template
from onboard.compiled.scalars import fast_log, uniform

_FIRST_BETA, _LAST_BETA = 1.0, 0.5  # the quantum step contracts from one to the other


class Schedule(NamedTuple):
    frogs: int = 12
    groups: int = 6
    local_rounds: int = 5
    global_rounds: int = 10


@template
def leap(
    cost: Callable[[np.ndarray, Any], float],
    data: Any,
    bounds: np.ndarray,
    schedule: Schedule,
    state: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Minimise `cost(point, data)` within `bounds`, which has a row of lows and a row of highs."""
    count, dimensions = schedule.frogs, bounds.shape[1]
    frogs, costs = np.empty((count, dimensions)), np.empty(count)
    trial, ranking = np.empty(dimensions), np.empty(count, np.int64)
    best, best_cost = np.empty(dimensions), np.inf
    for frog in range(count):
        for axis in range(dimensions):
            trial[axis] = frogs[frog, axis] = bounds[0, axis] + uniform(state) * (
                bounds[1, axis] - bounds[0, axis]
            )
        costs[frog] = cost(trial, data)
        if frog == 0 or costs[frog] < best_cost:
            best_cost = costs[frog]
            for axis in range(dimensions):
                best[axis] = trial[axis]
    for _ in range(schedule.global_rounds):
        for frog in range(count):
            rank = 0
            for other in range(count):
                rank += costs[other] < costs[frog] or (costs[other] == costs[frog] and other < frog)
            ranking[rank] = frog
        for group in range(schedule.groups):
            for step in range(schedule.local_rounds):
                beta = _FIRST_BETA - (_FIRST_BETA - _LAST_BETA) * step / schedule.local_rounds
                leader = worst = ranking[group]
                for rank in range(group, count, schedule.groups):
                    frog = ranking[rank]
                    leader = frog if costs[frog] < costs[leader] else leader
                    worst = frog if costs[frog] >= costs[worst] else worst
                # Follow the group's best, else the best of all, else start afresh.
                for attempt in range(3):
                    for axis in range(dimensions):
                        low, high = bounds[0, axis], bounds[1, axis]
                        if attempt == 2:
                            trial[axis] = low + uniform(state) * (high - low)
                            continue
                        guide = frogs[leader, axis] if attempt == 0 else best[axis]
                        own, shared, draw = uniform(state), uniform(state), 2 * uniform(state) - 1
                        attractor = (own * frogs[leader, axis] + shared * best[axis]) / (own + shared)
                        jump = -beta * abs(guide - frogs[worst, axis]) * fast_log(np.float32(abs(draw)))
                        trial[axis] = min(max(attractor + (jump if draw > 0 else -jump), low), high)
                    trial_cost = cost(trial, data)
                    if trial_cost < costs[worst] or attempt == 2:
                        break
                costs[worst] = trial_cost
                for axis in range(dimensions):
                    frogs[worst, axis] = trial[axis]
                    best[axis] = trial[axis] if trial_cost < best_cost else best[axis]
                best_cost = min(best_cost, trial_cost)
    return best, best_cost
