"""Paper A on one picture: a score map and target centres, as printed or as the product does it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from drivers.sonar.picture import pings_of
from onboard.compiled.images import box_mean, halve
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median
from onboard.core.detector import Detector
from onboard.detect.diffusion import LANDMARK_STEP, Ring, diffusion_map, dissimilarity, extend, patch_features
from onboard.detect.fractal import fractal_dimension
from onboard.detect.maps import maps_of
from onboard.detect.morphology import grow
from onboard.methods.neutrosophic import neutrosophic
from onboard.methods.pictures import as_picture, unit_scaled
from onboard.schema.settings import DetectSettings, Settings
from onboard.swath.still import picture_tiles

_ITERATIONS = 40
_STEERING_QUANTILE = 0.95
_WINDOW_PATCHES = 3  # the ring of neighbours reaches this many patch widths
_CREST_BINS = 64
_SMALLEST_TARGET_PIXELS = 12


@dataclass(frozen=True)
class Multiscale:
    """The published algorithm. Tuples run from the finest level to the coarsest."""

    is_neutrosophic: bool = True
    gates_shadows: bool = True
    patch_sizes: tuple[int, ...] = (8, 4, 2)
    coordinates: tuple[int, ...] = (6, 6, 3)
    sampled_shares: tuple[float, ...] = (0.1, 0.33, 0.5)
    most_landmarks: int = 1024
    neighbours: int = 64
    fractal_weight: float = 0.25
    threshold: float = 0.75
    seed: int = 0


@dataclass(frozen=True)
class Product:
    """The detector itself, on one side with nadir at the left."""

    pixel_m: float = 0.06
    detect: DetectSettings = DetectSettings()  # noqa: RUF009


PAPER = Multiscale()
PLAIN_DIFFUSION = Multiscale(is_neutrosophic=False, gates_shadows=False, fractal_weight=0.0)


class Targets(NamedTuple):
    """A score for each pixel, and each target's row, column and score."""

    scores: np.ndarray  # for each pixel
    centres: list[tuple[float, float, float]]  # row, column and score, strongest first


def first_crest(picture: np.ndarray) -> float:
    """Step 2's shadow threshold: the grey level of the histogram's first crest."""
    counts, edges = np.histogram(picture, _CREST_BINS)
    smooth = np.convolve(counts, np.ones(3), "same")
    return float(
        edges[1 + np.argmax(np.append(smooth[1:] < smooth[:-1], True) & (smooth > picture.size / 200))]
    )


@kernel
def _dissimilarities(coordinates: np.ndarray, ring: Ring) -> np.ndarray:
    no_sparsity = np.zeros_like(coordinates[0])
    out = np.empty_like(no_sparsity)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = dissimilarity(coordinates, no_sparsity, row, column, ring)
    return out


@kernel
def _fractal_dimensions(truth: np.ndarray) -> np.ndarray:
    out = np.empty_like(truth)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = fractal_dimension(truth, row, column)
    return out


def _enlarged(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (np.arange(size) * own // size for size, own in zip(shape, image.shape, strict=True))
    return image[np.ix_(rows, columns)]


def _level_scores(
    image: np.ndarray, is_lit: np.ndarray, is_suspect: np.ndarray, method: Multiscale, level: int
) -> np.ndarray:
    patch, (rows, columns) = method.patch_sizes[level], image.shape
    padded = np.pad(image - image.mean(), (patch // 2, patch - patch // 2), "symmetric")
    features = (
        patch_features(padded, patch, patch, 0, rows, 1, 0)
        .reshape(patch**2, rows, -1)[:, :, :columns]
        .reshape(patch**2, -1)
    )
    wanted = min(round(method.sampled_shares[level] * image.size), method.most_landmarks)
    count = max(wanted // LANDMARK_STEP, 1) * LANDMARK_STEP
    # What the coarser level suspects is sampled first, up to half of the sample. Shadows come last.
    priority = np.random.default_rng([method.seed, level]).random(image.size) - ~is_lit.ravel()
    suspects = np.flatnonzero(is_suspect.ravel() & is_lit.ravel())
    priority[suspects[np.argsort(priority[suspects])[: count // 2]]] += 1
    landmarks = np.ascontiguousarray(features[:, np.resize(np.argsort(-priority), count)].T)
    width, _, vectors = diffusion_map(landmarks, _ITERATIONS)
    _, coordinates = extend(np.ascontiguousarray(features), landmarks, width, vectors)
    ring = Ring(patch, _WINDOW_PATCHES * patch, max(patch // 2, 1), method.neighbours)
    distances = _dissimilarities(coordinates[: method.coordinates[level]].reshape(-1, rows, columns), ring)
    return np.asarray(1 - np.exp(-distances / (2 * distances.std() + np.float32(1e-6))))


def _centres(scores: np.ndarray, threshold: float) -> list[tuple[float, float, float]]:
    """Step 5: an opening sheds the thin edges of shadows, and each part that is left is a target."""
    eroded = box_mean((scores > threshold).astype(np.float32), 1, 1) > 0.99
    remaining = box_mean(eroded.astype(np.float32), 1, 1) > 0.01
    centres = []
    while remaining.any():
        part = np.zeros(scores.shape, bool)
        row, column = divmod(int(remaining.argmax()), scores.shape[1])
        grow(remaining, row, column, 1, part)
        remaining &= ~part
        rows, columns = np.nonzero(part)
        if len(rows) >= _SMALLEST_TARGET_PIXELS:
            centres.append((float(rows.mean()), float(columns.mean()), float(scores[part].max())))
    return centres


def _multiscale(picture: np.ndarray, method: Multiscale) -> Targets:
    image = neutrosophic(picture).truth if method.is_neutrosophic else picture
    smooth = box_mean(picture, 1, 1)
    is_lit = smooth >= first_crest(smooth) if method.gates_shadows else np.ones(picture.shape, bool)
    pyramid = [image]
    for _ in method.patch_sizes[1:]:
        pyramid.append(halve(pyramid[-1]))
    scores = np.zeros(pyramid[-1].shape, np.float32)
    for level, reduced in reversed(list(enumerate(pyramid))):
        is_suspect = _enlarged(scores > np.quantile(scores, _STEERING_QUANTILE), reduced.shape)
        scores = _level_scores(reduced, _enlarged(is_lit, reduced.shape), is_suspect, method, level)
    if method.fractal_weight:
        dimensions = _fractal_dimensions(image)
        scores += np.float32(method.fractal_weight) * (dimensions - np.median(dimensions))
    scores = local_median(np.ascontiguousarray(scores * is_lit), 2, 2)
    return Targets(scores, _centres(scores, method.threshold))


def _product(picture: np.ndarray, method: Product) -> Targets:
    settings, range_m = Settings(detect=method.detect), method.pixel_m * picture.shape[1]
    detector = Detector(settings)
    for block in pings_of(picture, range_m, "starboard"):
        detector.feed(block)
    detector.flush()
    parts = []
    for tile in picture_tiles(picture, range_m):
        scores = maps_of(tile).saliency
        parts.append(scores[tile.core_start // 2 : tile.core_stop // 2, : tile.columns // 2])
    centres = [
        (float(contact.ping), contact.slant_range_m / method.pixel_m, contact.score)
        for contact in detector.contacts()
    ]
    return Targets(_enlarged(np.vstack(parts), picture.shape) if parts else np.zeros_like(picture), centres)


def find_targets(picture: ArrayLike, method: Multiscale | Product = Product()) -> Targets:
    """Strongest first."""
    scores, centres = (
        _product(as_picture(picture), method)
        if isinstance(method, Product)
        else _multiscale(unit_scaled(picture), method)
    )
    return Targets(scores, sorted(centres, key=lambda centre: -centre[2]))
