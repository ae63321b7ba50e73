"""A box of seabed to be searched, with sand, ripples, rocks, a wreck and some small objects."""

from typing import NamedTuple

import numpy as np

from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey, small_object

LENGTH_M, WIDTH_M = 200.0, 150.0
_OBJECTS = 10
_CLEAR_M = 4.0


class SearchBox(NamedTuple):
    """Its south-west corner is the survey's origin, and its long side runs north."""

    survey: Survey
    corners: list[tuple[float, float]]  # longitude and latitude


def search_box(seed: int) -> SearchBox:
    """Another seabed for each seed."""
    random = np.random.default_rng([seed, 14])
    east_m, north_m = random.uniform(0.2, 0.8, 2) * (WIDTH_M, LENGTH_M)
    length_m = random.uniform(20, 40)
    objects = [
        SeabedObject(
            "wreck",
            east_m,
            north_m,
            length_m,
            length_m / 5,
            random.uniform(1, 2),
            random.uniform(0, 180),
            2.0,
        )
    ]
    while len(objects) <= _OBJECTS:
        east_m, north_m = random.uniform(0.03, 0.97, 2) * (WIDTH_M, LENGTH_M)
        item = small_object(len(objects), east_m, north_m, random)
        if all(
            np.hypot(item.east_m - one.east_m, item.north_m - one.north_m) > one.reach_m + _CLEAR_M
            for one in objects
        ):
            objects.append(item)
    survey = Survey(Scene("mixed", objects, seed), samples=400, ping_rate_hz=12)
    latitudes, longitudes = survey.degrees(
        WIDTH_M * np.array((0, 1, 1, 0)), LENGTH_M * np.array((0, 0, 1, 1))
    )
    return SearchBox(survey, list(zip(longitudes.tolist(), latitudes.tolist(), strict=True)))
