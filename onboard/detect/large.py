"""Outlines a large candidate, on a picture that is flattened over a span long enough to leave it standing."""

import math
from itertools import pairwise

import numpy as np

from onboard.compiled.images import BLOCK, box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median, quantile_of_rows
from onboard.detect.effort import Effort
from onboard.detect.finding import Chip, Finding
from onboard.detect.morphology import row_spans
from onboard.detect.outline import fill_to_shadow, largest_part, longest_runs, three_classes
from onboard.detect.pyramid import ALTITUDE_CHANGE, BRIGHT, DEEP_SHADOW, CoarseLevel
from onboard.detect.regions import Region
from onboard.detect.segmentation import HIGHLIGHT, SHADOW
from onboard.swath.gain import blank_water, remove_profiles

_BRIGHT_RATIO, _DECK_RATIO = 1.4, 1.22  # times the seabed's level
_WIDEST_CONTRAST = 20.0  # in log amplitude; black cells of a steep law would overflow
# In cells of 48 cm.
_CHIP_MARGIN = 4
_WIDEST_DECK = 24  # coarse cells
_CONTEXT_ROWS = 64
_LOW_END = 4  # how far a hull may reach beyond its shadow
_EDGE_RADIUS = 6  # what juts out of a hull over fewer rows than this is an object of its own
_MOST_DENOISED_CELLS = 6000  # a large object is outlined again with each tile, and coarse cells are smooth


@kernel
def add_decks(ratio: np.ndarray, kinds: np.ndarray, mask: np.ndarray, is_bright: np.ndarray) -> None:
    """In place: take in the bright run that casts each row's first deep shadow."""
    for row in range(len(mask)):
        for column in range(mask.shape[1]):
            if mask[row, column] and kinds[row, column] == DEEP_SHADOW:
                dull = 0
                for nearer in range(column - 1, max(column - _WIDEST_DECK, 0), -1):
                    dull = 0 if ratio[row, nearer] > _DECK_RATIO else dull + 1
                    if dull > 1:
                        break
                    mask[row, nearer], is_bright[row, nearer] = True, dull == 0
                break


def _flattened(coarse: CoarseLevel, region: Region, rows: slice, altitude: float) -> np.ndarray:
    first = max(region.top - max(2 * (region.bottom - region.top), _CONTEXT_ROWS), 0)
    span = slice(first, coarse.rows)
    level = coarse.level[span] * np.float32(coarse.curve.exponent)
    bottom, is_valid = coarse.bottom[span], coarse.is_valid[span]
    is_clear = is_valid & (np.abs(bottom - altitude) <= ALTITUDE_CHANGE * altitude)
    is_clear[region.top - first : region.bottom - first] = False
    contrast = remove_profiles(level, bottom, is_clear if is_clear.sum() >= BLOCK else is_valid, 2)
    outside = np.where(region.mask[span], np.float32(0), contrast)[:, : coarse.columns]
    contrast -= quantile_of_rows(outside.T.copy(), 0.5).clip(-0.7, 0.7)[:, None]
    blank_water(contrast, level, bottom, is_valid, coarse.columns, -1e30)
    return np.exp(contrast[rows.start - first : rows.stop - first].clip(-_WIDEST_CONTRAST, _WIDEST_CONTRAST))


def _without_bumps(spans: np.ndarray) -> np.ndarray:
    """Each row's span, drawn in where it juts out towards the sonar."""
    rows = np.flatnonzero(spans[:, 1])
    if len(rows):
        usual = local_median(spans[rows, :1].astype(np.float32), _EDGE_RADIUS, 0)[:, 0]
        spans[rows, 0] = np.minimum(np.maximum(spans[rows, 0], usual), spans[rows, 1] - 1)
    return spans


def _trim_end(end: np.ndarray) -> None:
    """In place, on rows that lead away from a hull's shadow: the hull stops at its first break."""
    end[_LOW_END:] = False
    for last, row in pairwise(end[:_LOW_END]):
        row &= (np.convolve(last, (1, 1, 1), "same") * row).any()


def _add_casters(highlight: np.ndarray, shadow: np.ndarray) -> None:
    """In place: a hull is as long as the shadow that starts beside it, even where it is too dull to show."""
    starts, reach = longest_runs(shadow, 1)[:, 0], row_spans(highlight)[:, 1].max() + 1
    rows = np.flatnonzero((starts > 0) & (starts <= reach) & ~highlight.any(axis=1))
    highlight[rows, starts[rows] - 1] = True


def large_object(
    classes: np.ndarray, region: np.ndarray, is_bright: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The highlight and shadow within a region. `is_bright` adds thin edges that denoising dims."""
    highlight = region & (is_bright | (classes == HIGHLIGHT))
    whole = (0, len(region), 0, region.shape[1])
    shadow = largest_part(np.where(region & ~highlight, classes, HIGHLIGHT), SHADOW, whole, 2)
    if np.count_nonzero(shadow) > np.count_nonzero(highlight):
        rows = np.flatnonzero(shadow.any(axis=1))
        for end in (highlight[: rows[0]][::-1], highlight[rows[-1] + 1 :]):
            _trim_end(end)
        # What is bright beyond the shadow is seabed.
        starts = np.interp(np.arange(len(region)), rows, longest_runs(shadow, 1)[rows, 0])
        highlight &= np.arange(region.shape[1]) < starts[:, None] + _LOW_END * ~shadow.any(
            axis=1, keepdims=True
        )
        _add_casters(highlight, shadow)
    fill_to_shadow(highlight, shadow, math.inf)
    return highlight, shadow


def outline_region(coarse: CoarseLevel, region: Region, score: float, effort: Effort, seed: int) -> Finding:
    """Stage 4 on a large candidate."""
    rows = slice(max(region.top - _CHIP_MARGIN, 0), min(region.bottom + _CHIP_MARGIN, coarse.rows))
    altitude = float(quantile_of_rows(coarse.bottom[region.top : region.bottom].reshape(-1, 1), 0.5)[0])
    ratio = _flattened(coarse, region, rows, altitude)
    mask = box_mean(region.mask[rows].astype(np.float32), 1, 1) > 0.01
    is_bright = (coarse.kinds[rows] == BRIGHT) & (ratio > _BRIGHT_RATIO)
    add_decks(ratio, coarse.kinds[rows], mask, is_bright)
    columns = np.flatnonzero(mask.any(axis=0))
    window = np.s_[
        :, max(int(columns[0]) - _CHIP_MARGIN, 0) : min(int(columns[-1]) + _CHIP_MARGIN, coarse.columns)
    ]
    chip = Chip(
        coarse.start_m + rows.start * coarse.cell_m,
        window[1].start * coarse.cell_m,
        coarse.cell_m,
        ratio[window].copy(),
    )
    mask = mask[window].copy()
    is_denoised = effort.chips > 0 and mask.size <= _MOST_DENOISED_CELLS
    smooth, classes = three_classes(chip.ratio, mask, is_denoised, effort.frog_rounds, seed)
    # Smoothing fills in the narrow shadow of a pipe or a mast.
    classes[(coarse.kinds[rows][window] == DEEP_SHADOW) & (chip.ratio < 1 / _BRIGHT_RATIO)] = SHADOW
    spans = _without_bumps(row_spans(mask))
    mask &= np.arange(mask.shape[1]) >= spans[:, :1]
    highlight, shadow = large_object(classes, mask, is_bright[window])
    return Finding(
        score,
        chip,
        highlight,
        shadow,
        seed=(len(mask) // 2, mask.shape[1] // 2),
        altitude_m=altitude * coarse.cell_m,
        range_m=coarse.columns * coarse.cell_m,
        spans=spans + (spans[:, 1:] > 0) * (1, 0),  # the mask has a margin of one cell
        stages={
            "corrected": chip.ratio / 2.5,
            "diffusion": mask * 1.0,
            "denoised": smooth,
            "classes": classes / 2,
        },
    )
