"""Stage 4a: non-local denoising with a clipped, adaptive h (paper B, eq. 1-8, reconstructed)."""

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import LOG2_E, fast_exp2

SEARCH_RADIUS, PATCH_RADIUS = 5, 2  # pixels
SMALLEST_H, LARGEST_H = 0.01, 0.05  # the limits of the smoothing parameter h
BORDER = SEARCH_RADIUS + PATCH_RADIUS
# Eq. 5 and 6 weigh a patch as half the mean over its 3 x 3 and half that over its 5 x 5.
_INNER_WEIGHT, _OUTER_WEIGHT = float32(0.5 / 9), float32(0.5 / 25)
_LEAST_POWER = float32(-60)  # of two, in a weight


@kernel
def patch_distances(padded: np.ndarray, shift: int, work: np.ndarray, out: np.ndarray) -> None:
    """Eq. 4 between each cell of the flattened image and the one `shift` further on.

    On the flattened image each step is one long loop. What wraps round lands in the border.
    """
    width, cells = padded.shape[1], padded.reshape(-1)
    squares, inners, outers = work[0], work[1], work[2]
    moved = cells[shift:]
    for index in range(len(moved)):
        squares[index] = (cells[index] - moved[index]) * (cells[index] - moved[index])
    count = len(moved) - 4 * width
    second, third, fourth, fifth = (
        squares[width:],
        squares[2 * width :],
        squares[3 * width :],
        squares[4 * width :],
    )
    # Sums down the patch's five rows, already weighted for its outer and its inner columns.
    for index in range(count):
        middle = second[index] + third[index] + fourth[index]
        outers[index] = _OUTER_WEIGHT * (squares[index] + middle + fifth[index])
        inners[index] = outers[index] + _INNER_WEIGHT * middle
    centred = out[2 * width + 2 :]
    for index in range(count - 4):
        centred[index] = (
            outers[index] + inners[index + 1] + inners[index + 2] + inners[index + 3] + outers[index + 4]
        )


@kernel
def mean_patch_distance(padded: np.ndarray) -> np.ndarray:
    """Eq. 7: the mean of eq. 4 over the search window, from the window's first two moments."""
    squares = np.empty_like(padded)
    cells, spread = padded.reshape(-1), squares.reshape(-1)
    for index in range(len(cells)):
        spread[index] = cells[index] * cells[index]
    means = box_mean(padded, SEARCH_RADIUS, SEARCH_RADIUS).reshape(-1)
    mean_squares = box_mean(squares, SEARCH_RADIUS, SEARCH_RADIUS).reshape(-1)
    for index in range(len(cells)):
        spread[index] += mean_squares[index] - 2 * cells[index] * means[index]
    inner, outer = (
        box_mean(squares, 1, 1).reshape(-1),
        box_mean(squares, PATCH_RADIUS, PATCH_RADIUS).reshape(-1),
    )
    for index in range(len(cells)):
        spread[index] = float32(0.5) * (inner[index] + outer[index])
    return squares


@kernel
def non_local_means(padded: np.ndarray, h: np.ndarray, smallest_h: float, largest_h: float) -> np.ndarray:
    """Eq. 1-3 with weights exp(-D / h), and h held within limits (eq. 8). Drops the border."""
    width, cells = padded.shape[1], padded.reshape(-1)
    first = BORDER * width + BORDER
    count = len(cells) - 2 * first
    rates, weights, totals = np.empty(count, float32), np.empty(count, float32), np.empty(count, float32)
    own_h, own = h.reshape(-1)[first:], cells[first:]
    for index in range(count):
        rates[index] = -LOG2_E / min(max(own_h[index], float32(smallest_h)), float32(largest_h))
        weights[index], totals[index] = 1, own[index]
    work, distances = np.empty((3, len(cells)), float32), np.zeros(len(cells), float32)
    for down in range(SEARCH_RADIUS + 1):
        for right in range(-SEARCH_RADIUS if down else 1, SEARCH_RADIUS + 1):
            shift = down * width + right
            patch_distances(padded, shift, work, distances)
            # One set of distances serves the neighbour ahead and the one behind.
            ahead, behind = distances[first:], distances[first - shift :]
            values_ahead, values_behind = cells[first + shift :], cells[first - shift :]
            for index in range(count):
                forward, backward = (
                    fast_exp2(max(ahead[index] * rates[index], _LEAST_POWER)),
                    fast_exp2(max(behind[index] * rates[index], _LEAST_POWER)),
                )
                weights[index] += forward + backward
                totals[index] += forward * values_ahead[index] + backward * values_behind[index]
    out = np.empty((len(padded) - 2 * BORDER, width - 2 * BORDER), float32)
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = totals[row * width + column] / weights[row * width + column]
    return out


def denoise_inside(image: np.ndarray) -> np.ndarray:
    """An image on a scale of 0 to 1, with the clipped adaptive h. Its border serves only as context."""
    return non_local_means(image, mean_patch_distance(image), SMALLEST_H, LARGEST_H)
