"""Measures what each stage has to say about a tile's candidates."""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, within
from onboard.compiled.jit import helper, kernel
from onboard.detect.candidate import PROPOSED
from onboard.detect.clutter import blank_share, continuation, crowd
from onboard.detect.fractal import fractal_dimension
from onboard.detect.maps import Maps
from onboard.detect.ridge import ridge
from onboard.detect.texture import USUAL_SIGMA


@helper
def _highest(image: np.ndarray, row: int, columns: tuple[int, int], sign: float) -> float:
    highest = float32(-1e30)
    for near_row in range(row - 1, row + 2):
        for column in range(columns[0], columns[1]):
            value = image[within(near_row, len(image)), within(column, image.shape[1])]
            highest = max(highest, float32(sign) * value)
    return float(highest)


@helper
def _log_peak(image: np.ndarray, row: int, column: int) -> float:
    return math.log1p(max(_highest(image, row, (column - 1, column + 2), 1.0), 0.0))


@helper
def _darkest_behind(standard: np.ndarray, row: int, column: int) -> float:
    """Of the 24 cm cells within a metre beyond this one. `Maps.pooled` would hold it within limits."""
    darkest = float32(0)
    for near_row in range(max(row - 1, 0), min(row + 2, len(standard) // 2)):
        upper, lower = standard[2 * near_row], standard[2 * near_row + 1]
        for at in range(2 * column + 1, min(2 * column + 9, len(upper) - 1)):
            darkest = min(darkest, upper[at] + upper[at + 1] + lower[at] + lower[at + 1])
    return float(darkest) / -4


@kernel
def _gather(
    images: tuple[np.ndarray, ...],
    bottom: np.ndarray,
    columns: int,
    places: np.ndarray,
    candidates: np.ndarray,
) -> None:
    maps = Maps(*images)
    for index in range(len(places)):
        row, column, end = places[index, 0], places[index, 1], places[index, 2]
        candidate = candidates[index]
        candidate["row"], candidate["column"], candidate["shadow_end"] = row, column, end
        candidate["saliency"] = maps.saliency[row, column]
        highlight, shadow = _log_peak(maps.highlight, row, column), _log_peak(maps.shadow, row, column)
        candidate["highlight"], candidate["shadow"] = highlight, shadow
        candidate["pair"] = min(highlight, shadow)
        glare = max(_highest(maps.smoothed, row, (column - 1, column + 2), 1.0), 0.0)
        candidate["glow"], candidate["glare"] = math.log1p(glare), glare
        candidate["shadow_length"] = math.log1p(end - column)
        candidate["dark_before"] = math.log1p(
            max(_highest(maps.smoothed, row, (column - 5, column - 1), -1.0), 0.0)
        )
        doubt = 0.0
        for fine_row in range(2 * row - 1, 2 * row + 3):
            for fine_column in range(2 * column - 1, 2 * column + 3):
                at_row, at_column = (
                    within(fine_row, len(maps.truth)),
                    within(fine_column, maps.truth.shape[1]),
                )
                doubt += maps.indeterminacy[at_row, at_column] / 16
        candidate["indeterminacy"] = doubt
        candidate["fractal"] = fractal_dimension(maps.truth, 2 * row, 2 * column + 3) - 2
        darkest = min(column + 1, columns - 1)
        for behind in range(column + 2, min(column + 5, columns)):
            darkest = behind if maps.smoothed[row, behind] < maps.smoothed[row, darkest] else darkest
        candidate["bright_line"] = continuation(maps.highlight, columns, row, column, 1.0)
        candidate["dark_line"] = continuation(maps.smoothed, columns, row, darkest, -1.0)
        breadth = 0.0
        for near_row in range(max(row - 4, 0), min(row + 5, len(maps.saliency))):
            strongest = 0.0
            for near_column in range(max(column - 3, 0), min(column + 4, maps.saliency.shape[1])):
                strongest = max(strongest, maps.saliency[near_row, near_column])
            breadth += min(strongest / maps.saliency[row, column], 1.0) ** 2
        candidate["breadth"] = math.log(breadth)
        candidate["crowd"] = crowd(maps.saliency, columns, row, column)
        candidate["blank"] = blank_share(maps.pooled, row, column)
        block = within(2 * row // BLOCK, len(maps.sigmas)), 2 * column // BLOCK
        candidate["roughness"] = math.log(maps.sigmas[block] / USUAL_SIGMA)
        candidate["blackness"] = _darkest_behind(maps.standard, row, column) / maps.gains[block]
        candidate["ridge"] = math.log1p(ridge(maps.standard, 2 * row, 2 * column))
        # The sine of the grazing angle: above 1 is in the water, and near 1 nothing casts a shadow.
        sine = bottom[2 * row] / (2 * column + 1)
        candidate["nadir"], candidate["water"] = min(sine, 1.0) ** 2, min(max(4 * (sine - 1), 0.0), 1.0)
        candidate["bottom"], candidate["steep"] = bottom[2 * row], candidate["nadir"] ** 2
        candidate["nadir_shadow"] = candidate["nadir"] * shadow
        candidate["nadir_dark_before"] = candidate["nadir"] * candidate["dark_before"]


def gather_evidence(
    maps: Maps, bottom: np.ndarray, columns: int, places: np.ndarray, candidates: np.ndarray
) -> None:
    """Fill in the features of stages 1 and 2, and those that tell clutter. `columns` are of 24 cm."""
    # numba takes longer to recognise a named tuple than to do all this.
    _gather(tuple(maps), bottom, columns, places, candidates)


@kernel
def peak_proposals(
    heat: np.ndarray, top: int, places: np.ndarray, features: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Fill in the proposer's highest logit beside each candidate. Returns its features there, as columns.

    Its output starts at row `top` of the 48 cm grid.
    """
    chosen = np.empty((features.shape[2], len(places)), float32)
    for index in range(len(places)):
        row, column = within(places[index, 0] // 2 - top, len(heat)), places[index, 1] // 2
        best_row, best_column = row, column
        for near_row in range(max(row - 1, 0), min(row + 2, len(heat))):
            for near_column in range(max(column - 1, 0), min(column + 2, heat.shape[1])):
                if heat[near_row, near_column] > heat[best_row, best_column]:
                    best_row, best_column = near_row, near_column
        candidates[index]["depth"] = PROPOSED
        candidates[index]["proposal"] = heat[best_row, best_column]
        for channel in range(len(chosen)):
            chosen[channel, index] = features[best_row, best_column, channel]
    return chosen
