"""Stage 4b: three grey-level classes, found by the frogs (paper B, eq. 9-13, reconstructed)."""

import numpy as np

from onboard.compiled.jit import helper, kernel
from onboard.detect.frog_leaping import Schedule, leap

SHADOW, SEABED, HIGHLIGHT = 0, 1, 2
LEVELS = 256  # of grey
PAPER_SCHEDULE = Schedule()
# A chip is mostly seabed, which free centres would split. Chips put seabed at one half, so each
# centre can be held to its own part of the scale.
CHIP_BOUNDS = np.array([[0.0, 0.45, 0.8], [0.2, 0.55, 1.0]])


@kernel
def running_sums(image: np.ndarray) -> np.ndarray:
    """For each grey level, the count and the sum of the values below it."""
    sums = np.zeros((2, LEVELS + 1))
    counts = np.zeros(LEVELS, np.int32)
    cells = image.reshape(-1)
    for index in range(len(cells)):
        counts[
            np.uint8(min(max(cells[index] * np.float32(LEVELS), np.float32(0)), np.float32(LEVELS - 1)))
        ] += 1
    for level in range(LEVELS):
        sums[0, level + 1] = sums[0, level] + counts[level]
        sums[1, level + 1] = sums[1, level] + counts[level] * (level + 0.5) / LEVELS
    return sums


@helper
def _spread(sums: np.ndarray, low: float, centre: float, high: float) -> tuple[float, float]:
    """Eq. 10: the mean distance from `centre` of the values from `low` to `high`, and their count."""
    first, middle, last = (
        np.uint64(low * LEVELS + 0.5),
        np.uint64(centre * LEVELS + 0.5),
        np.uint64(high * LEVELS + 0.5),
    )
    excess = sums[0, last] - 2 * sums[0, middle] + sums[0, first]
    count = sums[0, last] - sums[0, first]
    return (sums[1, last] - 2 * sums[1, middle] + sums[1, first] - centre * excess) / max(count, 1.0), count


@helper
def _in_order(centres: np.ndarray) -> tuple[float, float, float]:
    dark, bright = min(centres[0], centres[1], centres[2]), max(centres[0], centres[1], centres[2])
    return dark, centres[0] + centres[1] + centres[2] - dark - bright, bright


@helper
def davies_bouldin(centres: np.ndarray, data: tuple[np.ndarray, float]) -> float:
    """Eq. 10-13, EV: each class's worst ratio of spread to separation, averaged. Less is better.

    The index favours tiny classes, so `data` holds the running sums and the fewest cells allowed.
    """
    sums, fewest = data
    dark, middle, bright = _in_order(centres)
    lower, upper = (dark + middle) / 2, (middle + bright) / 2
    dark_spread, dark_count = _spread(sums, 0.0, dark, lower)
    middle_spread, middle_count = _spread(sums, lower, middle, upper)
    bright_spread, bright_count = _spread(sums, upper, bright, 1.0)
    if (
        min(middle - dark, bright - middle) < 1 / LEVELS
        or min(dark_count, middle_count, bright_count) < fewest
    ):
        return np.inf
    below = (dark_spread + middle_spread) / (middle - dark)
    above = (middle_spread + bright_spread) / (bright - middle)
    across = (dark_spread + bright_spread) / (bright - dark)
    return (max(below, across) + max(below, above) + max(above, across)) / 3


@kernel
def find_centres(
    sums: np.ndarray, fewest: float, bounds: np.ndarray, schedule: Schedule, state: np.ndarray
) -> tuple[np.ndarray, float]:
    return leap(davies_bouldin, (sums, fewest), bounds, schedule, state)


@kernel
def classify(image: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each cell's nearest centre: SHADOW, SEABED or HIGHLIGHT."""
    dark, middle, bright = _in_order(centres)
    lower, upper = np.float32((dark + middle) / 2), np.float32((middle + bright) / 2)
    classes = np.empty(image.shape, np.uint8)
    cells, out = image.reshape(-1), classes.reshape(-1)
    for index in range(len(out)):
        out[index] = np.uint8(cells[index] >= lower) + np.uint8(cells[index] >= upper)
    return classes


@kernel
def segment_chip(image: np.ndarray, rounds: int, state: np.ndarray) -> np.ndarray:
    """The classes of a chip whose seabed is at one half, after so many global rounds."""
    frogs, groups, local_rounds, _ = PAPER_SCHEDULE
    schedule = Schedule(frogs, groups, local_rounds, rounds)
    centres, _ = find_centres(running_sums(image), 0.0, CHIP_BOUNDS.copy(), schedule, state)
    return classify(image, centres)
