"""Paper A's experiments: plain diffusion, NS + diffusion as printed, and the product."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from benchmarks.degradations import salt_and_pepper
from benchmarks.pictures import (
    SCENE_PIXEL_M,
    SCENE_START_M,
    Picture,
    real_crops,
    real_seabed,
    scene_pixels,
    scene_survey,
)
from benchmarks.timing import show
from drivers.simulator.scene import SeabedObject
from onboard import DetectSettings, methods
from onboard.compiled.images import halve
from onboard.desk.learning.degrade import as_counts
from onboard.detect.diffusion import COORDINATES, diffusion_map, extend, patch_features
from tests.kernels import naive

SCENES, CROPS = 8, 24
NEAR_M = 0.4
METHODS = {
    "plain diffusion": lambda _: methods.PLAIN_DIFFUSION,
    "printed, no fractal": lambda _: replace(methods.PAPER, fractal_weight=0.0),
    "printed": lambda _: methods.PAPER,
    "product, no verifier": lambda pixel_m: methods.Product(pixel_m, DetectSettings(verifier=False)),
    "product": methods.Product,
}
SPOILERS = {
    "Gaussian noise": lambda pixels, random: pixels + random.normal(0, 25, pixels.shape),
    "salt and pepper": lambda pixels, random: salt_and_pepper(pixels, random, 0.05),
    "reduced contrast": lambda pixels, _: 100 + 0.25 * (pixels - pixels.mean()),
}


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


def experiments():
    def scenes(**options):
        return [scene(seed, **options) for seed in range(SCENES)]

    def spoilt(pictures):
        for name, spoil in SPOILERS.items():
            random = np.random.default_rng(0)
            yield name, [p._replace(pixels=as_counts(spoil(p.pixels * 1.0, random))) for p in pictures]

    single, real = scenes(), real_crops(CROPS)
    return {
        "one target": single,
        **{f"one target, {name}": pictures for name, pictures in spoilt(single)},
        "five targets with shadows": scenes(count=5),
        "five targets without": scenes(count=5, height_m=0.02),
        "floating target": scenes(height_m=0.02, floats=True),
        "sand waves and a target": scenes(bed="ripples"),
        "sand waves alone": scenes(count=0, bed="ripples"),
        "real crops": real,
        **{f"real crops, {name}": pictures for name, pictures in spoilt(real)},
    }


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


def targets():
    rows = []
    for name, pictures in experiments().items():
        totals = (
            np.sum([hits_and_false_centres(p, method_for(p.pixel_m)) for p in pictures], axis=0)
            for method_for in METHODS.values()
        )
        rows.append(
            [name, sum(len(p.boxes) for p in pictures), *(f"{hit} / {false}" for hit, false in totals)]
        )
    show("Targets found / false centres", ["", "targets", *METHODS], rows)


def nystrom_errors(picture, counts, random):
    """The share of the exact embedding that is spanned, and the rank correlation of the degree."""
    image = halve(methods.neutrosophic(picture.pixels).truth)[14:62, 14:62].copy()
    features = patch_features(image - image.mean(), 3, 6, 0, len(image), 1, 0)
    points = features.T.astype(float)
    squared = naive.squared_distances(points, points)
    affinity = np.exp(-squared / np.median(squared))
    degrees = affinity.sum(axis=1)
    _, vectors = np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))
    exact = np.linalg.qr(vectors[:, -2 : -2 - COORDINATES : -1])[0]
    for count in counts:
        landmarks = np.ascontiguousarray(points[random.choice(len(points), count, replace=False)], np.float32)
        width, _, leading = diffusion_map(landmarks, 40)
        sparsity, coordinates = extend(features, landmarks, width, leading)
        approximate = np.linalg.qr(coordinates.T * np.sqrt(degrees)[:, None])[0]
        yield np.sum((exact.T @ approximate) ** 2) / COORDINATES, spearmanr(sparsity, -degrees)[0]


def nystrom():
    counts, random = (1024, 256, 64, 32, 16), np.random.default_rng(0)
    errors = np.hstack(
        [
            np.median([list(nystrom_errors(picture, counts, random)) for picture in pictures], axis=0)
            for pictures in (real_seabed(6), real_crops(6))
        ]
    )
    rows = [[count, *(f"{value:.2f}" for value in row)] for count, row in zip(counts, errors, strict=True)]
    heading = ["landmarks", "seabed: embedding", "degree", "with an object: embedding", "degree"]
    show("Nystrom against the full eigendecomposition of 2304 real patches", heading, rows)
