"""A survey of parallel lines, joined by half circles, in a current."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from drivers.simulator.scene import Bed, Scene
from drivers.simulator.survey import Survey, small_object

_TRIES_AN_OBJECT = 200


@dataclass
class Lawnmower(Survey):
    """Each line is `length_m` long, and lies `spacing_m` to starboard of the first line's course."""

    lines: int = 3
    spacing_m: float = 25.0
    current_m_s: complex = 0j  # east, plus i north

    @property
    def lap_m(self) -> float:
        """A line, and the turn after it."""
        return self.length_m + math.pi * self.spacing_m / 2

    @property
    def track_m(self) -> float:
        """From the start of the first line to the end of the last."""
        return (self.lines - 1) * self.lap_m + self.length_m

    def line_at(self, elapsed_s: np.ndarray) -> np.ndarray:
        """The number of the line being flown. It rises evenly through each turn."""
        line, along_m = np.divmod(elapsed_s * self.speed_m_s, self.lap_m)
        return line + np.maximum(along_m - self.length_m, 0) / (self.lap_m - self.length_m)

    def ground_track(self, elapsed_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """East, north, and the heading that holds the track against the current."""
        line, turned = np.divmod(self.line_at(elapsed_s), 1)
        way, radius_m = 1 - 2 * (line % 2), self.spacing_m / 2
        flown_m = np.minimum(elapsed_s * self.speed_m_s % self.lap_m, self.length_m)
        along_m = self.length_m * (line % 2) + way * (flown_m + radius_m * np.sin(np.pi * turned))
        east_m, north_m = self.place(along_m, self.spacing_m * line + radius_m * (1 - np.cos(np.pi * turned)))
        course_rad = np.radians(self.course_deg) + np.pi * (line % 2 + way * turned)
        through_water = self.speed_m_s * (np.sin(course_rad) + 1j * np.cos(course_rad)) - self.current_m_s
        return east_m, north_m, np.degrees(np.arctan2(through_water.real, through_water.imag))

    def sighting(self, along_m: float, starboard_m: float) -> dict[str, Any]:
        """Nothing, since several lines may pass an object."""
        return {}


def lawnmower_with_objects(
    count: int, bed: Bed = "flat", seed: int = 0, apart_m: float = 4.0, **plan: Any
) -> Lawnmower:
    """With up to `count` small objects strewn between the outer lines, and a little beyond them."""
    survey, random = Lawnmower(Scene(bed, seed=seed), **plan), np.random.default_rng(seed)
    objects, margin_m = survey.scene.objects, 0.6 * survey.range_m
    for _ in range(_TRIES_AN_OBJECT * count):
        if len(objects) == count:
            break
        east_m, north_m = survey.place(
            random.uniform(0.06, 0.94) * survey.length_m,
            random.uniform(-margin_m, (survey.lines - 1) * survey.spacing_m + margin_m),
        )
        if all(math.hypot(east_m - other.east_m, north_m - other.north_m) >= apart_m for other in objects):
            objects.append(small_object(len(objects), east_m, north_m, random))
    return survey
