"""The slow, obvious twin of each kernel, in float64."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def box_mean(image, row_radius, column_radius):
    padded = np.pad(image.astype(float), ((row_radius,) * 2, (column_radius,) * 2), "edge")
    return sliding_window_view(padded, (2 * row_radius + 1, 2 * column_radius + 1)).mean(axis=(2, 3))


def local_median(image, *radii):
    out = np.empty(image.shape)
    for cell in np.ndindex(image.shape):
        starts = [
            max(min(at - r, size - 2 * r - 1), 0)
            for at, r, size in zip(cell, radii, image.shape, strict=True)
        ]
        out[cell] = np.median(
            image[tuple(slice(start, start + 2 * r + 1) for start, r in zip(starts, radii, strict=True))]
        )
    return out


def blocks(image, rows, columns):
    """Axes 1 and 3 run within a block."""
    return image.reshape(len(image) // rows, rows, -1, columns).astype(float)


def from_block_centres(values, rows, columns):
    """Linear interpolation from blocks that are 8 wide, and as tall as `rows` makes them."""

    def stretch(line, size):
        return np.interp(np.arange(size) + 0.5, (np.arange(len(line)) + 0.5) * size / len(line), line)

    return np.apply_along_axis(stretch, 0, np.apply_along_axis(stretch, 1, values, columns), rows)


def area_weights(edges, count):
    weights = np.zeros((len(edges) - 1, count))
    for row, (start, stop) in enumerate(itertools.pairwise(edges)):
        width = max(stop - start, 1)
        points = (start + stop) / 2 + width * ((np.arange(4000) + 0.5) / 4000 - 0.5)
        np.add.at(weights[row], np.clip(np.floor(points).astype(int), 0, count - 1), 1 / 4000)
    return weights


def robust_sigma(image):
    sizes = np.abs(image[image != 0])
    return math.sqrt(math.pi / 2) * np.minimum(sizes, 3 * sizes.mean()).mean()


def squared_distances(first, second):
    return ((first[:, None].astype(float) - second[None]) ** 2).sum(axis=2)


def diffusion_map(points, width):
    """Eigenvalues and right eigenvectors of P, largest first, with unit variance."""
    affinity = np.exp(-squared_distances(points, points) / width)
    degrees = affinity.sum(axis=1)
    values, vectors = np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))
    return values[::-1], vectors.T[::-1] * np.sqrt(degrees.sum() / degrees)


def patch_distances(padded, row, column):
    """To each of the 11 x 11 neighbours."""
    weights = np.pad(np.full((3, 3), 0.075556), 1, constant_values=0.02)
    patches = sliding_window_view(padded[row - 7 : row + 8, column - 7 : column + 8].astype(float), (5, 5))
    return ((patches - patches[5, 5]) ** 2 * weights).sum(axis=(2, 3))


def non_local_means(image, h_of):
    padded, out = np.pad(image, 7, "edge"), np.empty(image.shape)
    for row, column in np.ndindex(image.shape):
        distances = patch_distances(padded, row + 7, column + 7)
        out[row, column] = np.average(
            padded[row + 2 : row + 13, column + 2 : column + 13], weights=np.exp(-distances / h_of(distances))
        )
    return out


def davies_bouldin(values, centres):
    labels = np.abs(values[:, None] - centres).argmin(axis=1)
    spreads = [np.abs(values[labels == index] - centre).mean() for index, centre in enumerate(centres)]
    return np.mean(
        [
            max((spreads[i] + spreads[j]) / abs(centres[i] - centres[j]) for j in range(3) if j != i)
            for i in range(3)
        ]
    )


def connected(is_allowed, row, column, reach):
    region = np.zeros_like(is_allowed)
    region[row, column] = True
    while ((grown := region | is_allowed & (box_mean(region, reach, reach) > 0)) != region).any():
        region = grown
    return region


def runs(row, bridged):
    at = np.flatnonzero(row)
    return [
        (part[0], part[-1] + 1)
        for part in np.split(at, np.flatnonzero(np.diff(at) > bridged + 1) + 1)
        if len(part)
    ]


def patch(image, row, column):
    return np.pad(image, 8, "edge")[row + 7 : row + 10, column + 7 : column + 13].ravel()


def convolution(image, weights, layer):
    padded = np.pad(image, ((layer.padding,) * 2, (layer.padding,) * 2, (0, 0)))
    spans = [(size - 1) * layer.dilation + 1 for size in (layer.rows, layer.columns)]
    windows = sliding_window_view(padded, spans, axis=(0, 1))
    windows = windows[:: layer.stride, :: layer.stride, :, :: layer.dilation, :: layer.dilation]
    kernels = weights[:-1].reshape(layer.rows, layer.columns, image.shape[2], -1)
    return np.einsum("rcdyx,yxdo->rco", windows, kernels) + weights[-1]


def network(layers, matrices, standard, bottom=0.0, left=0.0):
    features = np.atleast_3d(standard / (np.abs(standard) + 8)).astype(float)
    for index, (layer, weights) in enumerate(zip(layers, matrices, strict=True)):
        features = convolution(np.maximum(features, 0) if index else features, weights, layer)
        if layer.adds_angle:
            rows, columns, _ = features.shape
            slants = left + (np.arange(columns) + 0.5) / columns * standard.shape[1]
            sines = np.minimum(bottom / np.maximum(slants, 1), 1.25)
            features = np.dstack((features, np.tile(sines, (rows, 1))))
    return features[..., 0]
