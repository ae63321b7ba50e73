"""Simulated scenes like paper A's, and the rule that scores a method on them."""

from dataclasses import replace

import numpy as np

from benchmarks.pictures import SCENE_PIXEL_M, SCENE_START_M, Picture, scene_pixels, scene_survey
from drivers.simulator.scene import SeabedObject
from onboard import methods

NEAR_M = 0.4


def scene(seed, count=1, bed="flat", height_m=0.4, floats=False):
    random = np.random.default_rng(seed)
    targets = [
        SeabedObject(
            ("box", "dome", "cylinder")[(seed + index) % 3],
            east_m=random.uniform(10, 16),
            north_m=1 + 10 * (index + random.uniform(0.35, 0.65)) / count,
            length_m=random.uniform(0.8, 1.2),
            width_m=random.uniform(0.5, 0.7),
            height_m=height_m,
            orientation_deg=random.uniform(0, 180),
        )
        for index in range(count)
    ]
    # A height field cannot float, so a floating target's far-off shadow is a patch that returns nothing.
    shadows = [replace(item, east_m=item.east_m + 2.2, reflectivity=0.1) for item in targets if floats]
    survey, boxes = scene_survey(bed, targets + shadows, seed), []
    for item in targets:
        slant_m = np.hypot(item.east_m, survey.altitude_m) - SCENE_START_M
        edges_m = np.array([item.north_m] * 2 + [slant_m] * 2) + item.length_m / 2 * np.array([-1, 1, -1, 1])
        boxes.append(edges_m / SCENE_PIXEL_M)
    return Picture(scene_pixels(survey), SCENE_PIXEL_M, boxes)


def hits_and_false_centres(picture, method):
    centres, near = methods.find_targets(picture.pixels, method).centres, NEAR_M / picture.pixel_m
    free = list(picture.boxes)
    for row, column, _ in centres:
        for index, (top, bottom, left, right) in enumerate(free):
            if top - near <= row <= bottom + near and left - near <= column <= right + near:
                del free[index]
                break
    hits = len(picture.boxes) - len(free)
    return hits, len(centres) - hits
