"""Random objects to lay on the seabed, each made of the simulator's solids.

The simulator's wedges and crosses are left out, so that they can test what was never taught.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from drivers.simulator.scene import SeabedObject, Shape
from onboard.desk.learning.noise import log_uniform

_SHAPES: tuple[Shape, ...] = ("box", "box", "cylinder", "dome", "cone", "ring")
Parts = list[SeabedObject]


def _along(angle_deg: float, along_m: float, across_m: float = 0.0) -> tuple[float, float]:
    sine, cosine = math.sin(math.radians(angle_deg)), math.cos(math.radians(angle_deg))
    return along_m * sine + across_m * cosine, along_m * cosine - across_m * sine


def cylinder(random: Generator) -> Parts:
    """Thick or thin, proud or half buried, at any angle."""
    width_m = log_uniform(random, 0.12, 0.6)
    length_m = log_uniform(random, max(2 * width_m, 0.8), 2.4 if random.random() < 0.88 else 6.0)
    height_m = width_m * random.uniform(0.3, 1)
    # End on, a cylinder looks like nothing else, and would seldom be drawn.
    angle_deg = random.normal(90, 12) if width_m > 0.25 and random.random() < 0.45 else random.uniform(0, 180)
    return [SeabedObject("cylinder", 0, 0, length_m, width_m, height_m, angle_deg)]


def simple_solid(random: Generator) -> Parts:
    """A box, a dome, a cone or a tyre."""
    shape: Shape = ("box", "box", "dome", "cone", "ring")[random.integers(5)]
    length_m = log_uniform(random, 0.5, 3.0 if shape == "box" else 1.7)
    width_m = length_m * random.uniform(0.3 if shape == "box" else 0.75, 1)
    height_m = min(width_m * log_uniform(random, 0.2, 1.0), 1.1)
    return [SeabedObject(shape, 0, 0, length_m, width_m, height_m, random.uniform(0, 180))]


def stone(random: Generator) -> Parts:
    """Something so small that it may as well be a stone."""
    size_m = random.uniform(0.16, 0.45)
    shape: Shape = "box" if random.random() < 0.5 else "dome"
    return [
        SeabedObject(shape, 0, 0, size_m, size_m, size_m * random.uniform(0.3, 1), random.uniform(0, 180))
    ]


def plate(random: Generator) -> Parts:
    """Too flat to cast a shadow."""
    length_m = log_uniform(random, 0.7, 2.0 if random.random() < 0.7 else 4.5)
    shape = _SHAPES[random.integers(5)]
    return [
        SeabedObject(shape, 0, 0, length_m, length_m * random.uniform(0.4, 0.9), 0.02, random.uniform(0, 180))
    ]


def frame(random: Generator) -> Parts:
    """Open bars, as of a trap."""
    length_m, width_m, bar_m = random.uniform(0.7, 1.8), random.uniform(0.5, 1.2), random.uniform(0.1, 0.25)
    height_m, angle_deg = random.uniform(0.15, 0.6), random.uniform(0, 180)
    bars = [(angle_deg, side * width_m / 2, length_m) for side in (1, -1)]
    bars += [(angle_deg + 90, side * length_m / 2, width_m) for side in (1, -1)]
    return [
        SeabedObject("box", *_along(turn_deg, 0, out_m), span_m, bar_m, height_m, turn_deg)
        for index, (turn_deg, out_m, span_m) in enumerate(bars)
        if index == 0 or random.random() < 0.8
    ]


def jumble(random: Generator) -> Parts:
    """Debris, or something with limbs."""
    size_m, axis_deg = log_uniform(random, 1.1, 3.0), random.uniform(0, 180)
    return [
        SeabedObject(
            _SHAPES[random.integers(5)],
            *_along(axis_deg, size_m * random.uniform(-0.36, 0.36), size_m * random.normal(0, 0.1)),
            size_m * random.uniform(0.3, 0.6),
            size_m * random.uniform(0.07, 0.25),
            size_m * random.uniform(0.05, 0.2),
            axis_deg + random.normal(0, 30),
        )
        for _ in range(random.integers(3, 8))
    ]


def rope(random: Generator) -> Parts:
    """A line with floats or weights along it."""
    length_m, angle_deg = random.uniform(3, 10), random.uniform(0, 180)
    width_m = log_uniform(random, 0.08, 0.35)
    float_m = width_m + random.uniform(0.15, 0.35)
    line = SeabedObject("cylinder", 0, 0, length_m, width_m, random.uniform(0.1, 0.3), angle_deg, 0.3)
    places_m = np.linspace(-0.5, 0.5, random.integers(2, 6)) * length_m * random.uniform(0.6, 1)
    return [line] + [
        SeabedObject(
            "dome",
            *_along(angle_deg, at_m),
            float_m,
            float_m,
            line.height_m + float_m * random.uniform(0.1, 0.4),
        )
        for at_m in places_m.tolist()
    ]


def hull(random: Generator) -> Parts:
    """A wreck, whole or broken up."""
    length_m, angle_deg = log_uniform(random, 8, 60), random.normal(0, 35)
    width_m = length_m * random.uniform(0.13, 0.3)
    height_m = log_uniform(random, 0.3, 2.5)
    parts = [SeabedObject("wreck", 0, 0, length_m, width_m, height_m, angle_deg)] * int(random.random() < 0.6)
    scatter = random.uniform(0.3, 0.9)
    return parts + [
        SeabedObject(
            _SHAPES[random.integers(4)],
            *_along(
                angle_deg, length_m * random.uniform(-0.4, 0.4), width_m * random.uniform(-scatter, scatter)
            ),
            length_m * random.uniform(0.08, 0.3),
            width_m * random.uniform(0.1, 0.5),
            height_m * random.uniform(0.5, 1.4),
            angle_deg + random.normal(0, 25),
            random.uniform(1, 3.5),
        )
        for _ in range(random.integers(0, 14) if parts else random.integers(10, 20))
    ]


def pipe(random: Generator) -> Parts:
    """A length of pipe, or a container."""
    is_pipe = random.random() < 0.6
    width_m = random.uniform(0.4, 1.2) if is_pipe else random.uniform(2, 4)
    length_m = log_uniform(random, 8, 35) if is_pipe else random.uniform(4, 13)
    height_m = width_m * random.uniform(0.6, 1) if is_pipe else log_uniform(random, 0.3, 2.5)
    return [
        SeabedObject(
            "cylinder" if is_pipe else "box", 0, 0, length_m, width_m, height_m, random.normal(0, 55)
        )
    ]


def wreckage(random: Generator) -> Parts:
    """A spread of plating or rubble, too low to cast a shadow."""
    size_m = log_uniform(random, 4.5, 15)
    return [
        SeabedObject(
            "dome",
            random.normal(0, size_m / 7),
            random.normal(0, size_m / 7),
            size_m * random.uniform(0.4, 0.8),
            size_m * random.uniform(0.3, 0.6),
            0.04,
            random.uniform(0, 180),
        )
        for _ in range(random.integers(2, 6))
    ]


def reference(size_m: float, height_m: float, random: Generator) -> Parts:
    """What coverage is stated for: a dome, a cone or a drum of this size. A box is easier to see."""
    shape: Shape = ("dome", "cone", "cylinder")[random.integers(3)]
    width_m = size_m * (random.uniform(0.5, 1) if shape == "cylinder" else 1)
    return [SeabedObject(shape, 0, 0, size_m, width_m, height_m, random.uniform(0, 180))]


Maker = Callable[[Generator], Parts]
SMALL: dict[Maker, float] = {
    cylinder: 0.42,
    simple_solid: 0.19,
    stone: 0.08,
    plate: 0.07,
    frame: 0.04,
    jumble: 0.09,
    rope: 0.11,
}
HOLLOW = (cylinder, simple_solid, plate, frame, jumble)  # those that may be of metal, and ring
SMOOTH: dict[Maker, float] = {cylinder: 0.8, simple_solid: 0.2}
LARGE: dict[Maker, float] = {hull: 0.5, pipe: 0.3, wreckage: 0.2}


def choose(makers: dict[Maker, float], random: Generator) -> Maker:
    """One of them, by its share."""
    return list(makers)[random.choice(len(makers), p=list(makers.values()))]
