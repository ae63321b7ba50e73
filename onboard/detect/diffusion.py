"""Stage 3: a diffusion map on landmark patches, Nystrom-extended to all (paper A, eq. 6-12)."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.images import add_scaled, copy
from onboard.compiled.jit import kernel
from onboard.compiled.matmul import TILE_COLUMNS, TILE_ROWS, matmul
from onboard.compiled.medians import quantile_of_rows
from onboard.compiled.scalars import fast_exp, fast_log

COORDINATES = 6  # leading eigenvectors that are kept
LANDMARK_STEP = TILE_COLUMNS  # the number of landmarks is a multiple of this
_VECTORS = TILE_ROWS  # the trivial eigenvector, the coordinates and one more to speed convergence
_BLOCK_PATCHES = 128  # extended together, in the cache
_NARROWEST_KERNEL = 1e-3  # a constant tile has no spread at all


@kernel
def patch_features(
    image: np.ndarray, height: int, width: int, first_row: int, last_row: int, stride: int, lead: int
) -> np.ndarray:
    """Feature-major patches from `lead` cells left of each cell of every `stride`-th row. Beyond is zero."""
    rows, columns = image.shape
    patch_rows = len(range(first_row, last_row, stride))
    features = np.zeros((height * width, patch_rows * columns), float32)
    for down in range(height):
        for right in range(width):
            feature = features[down * width + right]
            for index in range(patch_rows):
                row = first_row + index * stride + down
                skipped, blank = max(right - lead, 0), max(lead - right, 0)
                if 0 <= row < rows and max(skipped, blank) < columns:
                    copy(
                        image[row, skipped:],
                        feature[index * columns + blank : (index + 1) * columns - skipped],
                    )
    return features


@kernel
def _leading_eigenvectors(
    matrix: np.ndarray, first: np.ndarray, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Orthogonal iteration on a symmetric matrix whose top eigenvector, `first`, is known."""
    count = len(matrix)
    vectors, product = np.empty((_VECTORS, count), float32), np.empty((_VECTORS, count), float32)
    for index in range(_VECTORS):
        copy(matrix[index * count // _VECTORS], product[index])
    values = np.zeros(_VECTORS, float32)
    for _ in range(iterations):
        copy(first, product[0])
        for index in range(_VECTORS):
            vector = product[index]
            for earlier in range(index + 1):
                other = vectors[earlier] if earlier < index else vector
                overlap = float32(0)
                for element in range(count):
                    overlap += vector[element] * other[element]
                if earlier < index:
                    add_scaled(vector, other, -overlap)
            values[index] = math.sqrt(overlap)
            vectors[index] = 0
            if values[index] > 1e-4:
                add_scaled(vectors[index], vector, float32(1) / values[index])
        matmul(vectors, matrix, product)
    return values, vectors


@kernel
def squared_distances(landmarks: np.ndarray) -> tuple[np.ndarray, float]:
    """Between each two landmarks; and their median, which is the kernel's width in eq. 6."""
    count, dimensions = landmarks.shape
    by_feature = np.empty((dimensions, count), float32)
    for landmark in range(count):
        for feature in range(dimensions):
            by_feature[feature, landmark] = landmarks[landmark, feature]
    squares, norms = np.empty((count, count), float32), np.empty(count, float32)
    matmul(landmarks, by_feature, squares)
    for row in range(count):
        norms[row] = squares[row, row]
    for row in range(count):
        cells = squares[row]
        for column in range(count):
            cells[column] = norms[row] + norms[column] - float32(2) * cells[column]
    typical = quantile_of_rows(squares, 0.5)
    return squares, max(quantile_of_rows(typical.reshape(count, 1), 0.5)[0], _NARROWEST_KERNEL)


@kernel
def diffusion_map(landmarks: np.ndarray, iterations: int) -> tuple[float, np.ndarray, np.ndarray]:
    """Eq. 6-10 on the landmarks: the kernel width, the eigenvalues and the right eigenvectors of P.

    Eigenvectors are rows, the constant one first, with unit variance under the stationary distribution.
    """
    count = len(landmarks)
    affinity, width = squared_distances(landmarks)
    roots = np.empty(count, float32)
    volume = float32(0)
    for row in range(count):
        degree = float32(0)
        for column in range(count):
            affinity[row, column] = fast_exp(-affinity[row, column] / float32(width))
            degree += affinity[row, column]
        roots[row], volume = math.sqrt(degree), volume + degree
    for row in range(count):
        for column in range(count):
            affinity[row, column] /= roots[row] * roots[column]
    values, vectors = _leading_eigenvectors(affinity, roots, iterations)
    values[0] = 1
    for index in range(_VECTORS):
        for column in range(count):
            vectors[index, column] *= math.sqrt(volume) / roots[column]
    return width, values, vectors


@kernel
def extend(
    features: np.ndarray, landmarks: np.ndarray, width: float, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Nystrom extension: each patch's sparsity, and its coordinates lambda * phi at t = 1.

    Sparsity is minus the log of the degree (eq. 7) over the landmarks. It keeps how far out an
    outlier lies, which the row-normalised coordinates forget.
    """
    dimensions, patches = features.shape
    count = len(landmarks)
    # One product gives -|x - l|^2 / width from the features, |x|^2 and 1.
    weights = np.zeros((count, dimensions + 2), float32)
    for landmark in range(count):
        weights[landmark, dimensions] = -1 / width
        for feature in range(dimensions):
            weights[landmark, feature] = 2 * landmarks[landmark, feature] / width
            weights[landmark, dimensions + 1] -= landmarks[landmark, feature] ** 2 / width
    at_once = min(max(-(-patches // TILE_COLUMNS), 1) * TILE_COLUMNS, _BLOCK_PATCHES)
    block = np.zeros((dimensions + 2, at_once), float32)
    block[dimensions + 1] = 1
    kernels = np.empty((count, at_once), float32)
    sums = np.empty((_VECTORS, at_once), float32)
    flat, norms, degrees = kernels.reshape(-1), block[dimensions], sums[0]
    sparsity = np.empty(patches, float32)
    coordinates = np.empty((COORDINATES, patches), float32)
    for start in range(0, patches, at_once):
        taken = min(at_once, patches - start)
        norms[:] = 0
        for feature in range(dimensions):
            source, target = features[feature, start:], block[feature]
            for patch in range(taken):
                target[patch] = source[patch]
                norms[patch] += source[patch] * source[patch]
        matmul(weights, block, kernels)
        for index in range(len(flat)):
            flat[index] = fast_exp(flat[index])
        matmul(vectors, kernels, sums)
        target = sparsity[start:]
        for patch in range(taken):
            target[patch] = -fast_log(degrees[patch] * float32(1 / count))
            degrees[patch] = float32(1) / degrees[patch]
        for index in range(COORDINATES):
            source, target = sums[index + 1], coordinates[index, start:]
            for patch in range(taken):
                target[patch] = source[patch] * degrees[patch]
    return sparsity, coordinates


@kernel
def sparsity_among(features: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """`extend`'s sparsity alone (eq. 7), which needs only the constant eigenvector."""
    constant = np.ones((_VECTORS, len(landmarks)), float32)
    return extend(features, landmarks, squared_distances(landmarks)[1], constant)[0]


class Ring(NamedTuple):
    """Where a patch's neighbours are sought: every `step`-th cell from `inner` to `outer` cells away."""

    inner: int
    outer: int
    step: int
    neighbours: int


@kernel
def dissimilarity(coordinates: np.ndarray, sparsity: np.ndarray, row: int, column: int, ring: Ring) -> float:
    """The sum in eq. 13: mean diffusion distance (eq. 12) to the most similar patches nearby.

    Distances are discounted by 1 + 3 d, with d the separation as a share of the ring's reach. The
    root of sparsity joins the coordinates, to restore how far an outlier lies from every landmark.
    `coordinates` may hold only every second or third row.
    """
    rows, columns = sparsity.shape
    stride = -(-rows // coordinates.shape[1])
    nearest = np.full(ring.neighbours, np.inf, float32)
    separations = np.zeros(ring.neighbours, np.int64)
    own, own_row = math.sqrt(max(sparsity[row, column], float32(0))), row // stride
    for down in range(-ring.outer, ring.outer + 1, ring.step):
        other_row = (row + down) // stride
        for right in range(-ring.outer, ring.outer + 1, ring.step):
            if max(abs(down), abs(right)) < ring.inner or not (
                0 <= row + down < rows and 0 <= column + right < columns
            ):
                continue
            squared = (own - math.sqrt(max(sparsity[row + down, column + right], float32(0)))) ** 2
            for index in range(len(coordinates)):
                squared += (
                    coordinates[index, own_row, column] - coordinates[index, other_row, column + right]
                ) ** 2
            place = ring.neighbours - 1
            if squared < nearest[place]:
                while place > 0 and squared < nearest[place - 1]:
                    nearest[place], separations[place] = nearest[place - 1], separations[place - 1]
                    place -= 1
                nearest[place], separations[place] = squared, down * down + right * right
    total = 0.0
    for place in range(ring.neighbours):
        if separations[place]:
            total += math.sqrt(nearest[place]) / (1 + 3 * math.sqrt(separations[place]) / ring.outer)
    return total / ring.neighbours
