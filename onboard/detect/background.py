"""Stage 3: the seabed's model, a diffusion map on landmarks that outlive their tile."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import copy, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import uniform
from onboard.detect.diffusion import COORDINATES, diffusion_map, extend, sparsity_among
from onboard.detect.shadow import SHADOW_SIGMAS

# Long in range, so that one patch spans a highlight and its shadow.
PATCH_ROWS, PATCH_COLUMNS = 3, 6
PATCH_LEAD = 1  # a patch starts this many columns before its cell, where a highlight lies
PATCH_SIZE = PATCH_ROWS * PATCH_COLUMNS
EIGENVECTOR_ITERATIONS = 4
_DRAWS = 12  # tries at a lit cell for each landmark
# The first landmark to renew, how many, a seed, and whether the shadow gate is on.
Draw = tuple[int, int, int, bool]


@helper
def copy_patch(image: np.ndarray, row: int, column: int, out: np.ndarray) -> None:
    """The patch at this cell, row by row. The image repeats its edges."""
    for down in range(PATCH_ROWS):
        for right in range(PATCH_COLUMNS):
            out[down * PATCH_COLUMNS + right] = image[
                within(row + down - PATCH_ROWS // 2, len(image)),
                within(column + right - PATCH_LEAD, image.shape[1]),
            ]


@kernel
def seabed_cells(
    pooled: np.ndarray, smoothed: np.ndarray, count: int, seed: int, is_gated: bool
) -> np.ndarray:
    """Row and column of random cells. The shadow gate keeps out those that are blank or in shadow."""
    cells, state = np.empty((count, 2), np.int64), np.empty(1, np.uint64)
    state[0] = seed
    for index in range(count):
        for _ in range(_DRAWS):
            row, column = int(uniform(state) * len(pooled)), int(uniform(state) * pooled.shape[1])
            if pooled[row, column] != 0 and (smoothed[row, column] > SHADOW_SIGMAS or not is_gated):
                break
        cells[index, 0], cells[index, 1] = row, column
    return cells


@kernel
def renew_patches(landmarks: np.ndarray, pooled: np.ndarray, cells: np.ndarray, first: int) -> None:
    """In place: from landmark `first` on, and round again, put in the patches at these cells."""
    for index in range(len(cells)):
        copy_patch(pooled, cells[index, 0], cells[index, 1], landmarks[(first + index) % len(landmarks)])


@kernel
def renew_features(landmarks: np.ndarray, features: np.ndarray, cells: np.ndarray, first: int) -> None:
    """The same, with the proposer's features. It has fewer rows, so those of the cells wrap round."""
    for index in range(len(cells)):
        source = features[cells[index, 0] // 2 % len(features), cells[index, 1] // 2]
        copy(source, landmarks[(first + index) % len(landmarks)])


@kernel
def judge_patches(
    landmarks: np.ndarray,
    images: tuple[np.ndarray, np.ndarray],
    draw: Draw,
    places: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Renew landmarks; fill in each candidate's sparsity, and its diffusion distance to the nearest (eq. 12).

    `images` are the pooled and the smoothed.
    """
    pooled, smoothed = images
    renew_patches(landmarks, pooled, seabed_cells(pooled, smoothed, draw[1], draw[2], draw[3]), draw[0])
    if not len(places):
        return
    shifts = 3
    patch, patches = np.empty(PATCH_SIZE, float32), np.empty((PATCH_SIZE, shifts * len(places)), float32)
    for index in range(patches.shape[1]):
        copy_patch(pooled, places[index // shifts, 0], places[index // shifts, 1] + index % shifts - 1, patch)
        for feature in range(PATCH_SIZE):
            patches[feature, index] = patch[feature]
    width, values, vectors = diffusion_map(landmarks, EIGENVECTOR_ITERATIONS)
    sparsity, coordinates = extend(patches, landmarks, width, vectors)
    for index in range(len(places)):
        sparsest = shifts * index
        for shifted in range(sparsest + 1, sparsest + shifts):
            sparsest = shifted if sparsity[shifted] > sparsity[sparsest] else sparsest
        nearest = math.inf
        for landmark in range(len(landmarks)):
            squared = 0.0
            for axis in range(COORDINATES):
                squared += (coordinates[axis, sparsest] - values[axis + 1] * vectors[axis + 1, landmark]) ** 2
            nearest = min(nearest, squared)
        candidates[index]["sparsity"] = math.log1p(max(sparsity[sparsest], 0.0))
        candidates[index]["diffusion_distance"] = math.log1p(math.sqrt(nearest))


@kernel
def judge_rarity(
    landmarks: np.ndarray,
    images: tuple[np.ndarray, np.ndarray],
    draw: Draw,
    features: np.ndarray,
    at_peaks: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """The same for minus the log of each one's degree (eq. 7), among this seabed's proposer features."""
    renew_features(
        landmarks, features, seabed_cells(images[0], images[1], draw[1], draw[2], draw[3]), draw[0]
    )
    if not len(candidates):
        return
    sparsity = sparsity_among(at_peaks, landmarks)
    for index in range(len(candidates)):
        candidates[index]["rarity"] = math.log1p(max(sparsity[index], 0.0))


class Landmarks:
    """A sample of the seabed lately passed. Each tile replaces its older half."""

    def __init__(self, count: int, size: int) -> None:
        self.points = np.zeros((count, size), float32)
        self._drawn = 0

    def next_draw(self, seed: int, is_gated: bool = True) -> Draw:
        """Which to replace now."""
        first, count = self._drawn, len(self.points) // 2 if self._drawn else len(self.points)
        self._drawn += count
        return first % len(self.points), count, seed, is_gated
