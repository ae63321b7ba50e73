"""QSFLA-NSM as a general minimiser."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from drivers.records import InputError
from onboard.compiled.scalars import random_state
from onboard.detect.frog_leaping import Schedule, leap


def minimise(
    cost: Callable[[np.ndarray], float],
    low: ArrayLike,
    high: ArrayLike,
    *,
    frogs: int = 50,
    groups: int = 5,
    local_rounds: int = 20,
    global_rounds: int = 200,
    seed: int = 0,
) -> tuple[np.ndarray, float]:
    """The best point found between `low` and `high`, and its cost. The defaults are paper B's."""
    bounds = np.array(np.broadcast_arrays(np.atleast_1d(low), np.atleast_1d(high)), float)
    if bounds.ndim != 2 or not (np.isfinite(bounds).all() and (bounds[0] <= bounds[1]).all()):
        raise InputError("low and high must be finite vectors, with low no greater than high")
    if not 1 <= groups <= frogs:
        raise InputError("groups must be from 1 to the number of frogs")

    def checked_cost(point: np.ndarray, _: None) -> float:
        value = float(cost(point.copy()))
        return math.inf if math.isnan(value) else value

    # The kernel's own source, run by the interpreter so that it can call any Python function.
    interpreted = leap.py_func  # type: ignore[attr-defined]
    point, least = interpreted(
        checked_cost, None, bounds, Schedule(frogs, groups, local_rounds, global_rounds), random_state(seed)
    )
    return point, float(least)
