"""Paper A's experiments: plain diffusion, NS + diffusion as printed, and the product."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from benchmarks.degradations import salt_and_pepper
from benchmarks.pictures import (
    real_crops,
    real_seabed,
)
from benchmarks.targets import hits_and_false_centres, scene
from benchmarks.timing import show
from onboard import DetectSettings, methods
from onboard.compiled.images import halve
from onboard.desk.learning.degrade import as_counts
from onboard.detect.diffusion import COORDINATES, diffusion_map, extend, patch_features
from tests.kernels import naive

SCENES, CROPS = 8, 24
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
