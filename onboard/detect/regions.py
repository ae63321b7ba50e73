"""Large candidates: sizeable joined patches of the coarse level's odd cells."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import helper, kernel
from onboard.detect.candidate import CANDIDATE, LARGE
from onboard.detect.morphology import grow, round_about
from onboard.detect.pyramid import BRIGHT, DEEP_SHADOW, ODD_SIGMAS, ORDINARY, CoarseLevel

# In cells of 48 cm. What is smaller than this fits the fine level.
_SHORTEST, _FEWEST = 9, 18
_JOINING_RADII = (6, 3)  # along track, and in range
_BRIDGED_RADII, _DEBRIS_RADII = (12, 6), (2, 2)  # debris between two parts lets them lie further apart
_SURROUNDINGS = 64  # coarse rows before a region, that show how odd the seabed was already


@dataclass(slots=True)
class Region:
    """Rows `top` to `bottom` of the coarse level's history."""

    candidate: np.ndarray
    top: int
    bottom: int
    mask: np.ndarray  # on the whole history


@helper
def _flood(
    kinds: np.ndarray, start: tuple[int, int], is_seen: np.ndarray, cells: np.ndarray, is_lit: np.ndarray
) -> tuple[int, bool]:
    """List the odd cells that touch this one. Returns their count, and whether they make something large."""
    rows, columns = kinds.shape
    (cells[0, 0], cells[0, 1]), done, count = start, 0, 1
    is_seen[start] = True
    top, bottom, is_lit[:] = rows, 0, False
    while done < count:
        row, column, done = cells[done, 0], cells[done, 1], done + 1
        top, bottom = min(top, row), max(bottom, row + 1)
        is_lit[column] |= kinds[row, column] == BRIGHT
        for near_row in round_about(row, 1, rows):
            for near_column in round_about(column, 1, columns):
                if kinds[near_row, near_column] != ORDINARY and not is_seen[near_row, near_column]:
                    is_seen[near_row, near_column] = True
                    cells[count, 0], cells[count, 1], count = near_row, near_column, count + 1
    # In range it must be bright without a break, or it is small objects strung together by their shadows.
    run = longest = 0
    for column in range(columns * (count >= _FEWEST)):
        run = (run + 1) * is_lit[column]
        longest = max(longest, run)
    return count, count >= _FEWEST and max(bottom - top, longest) >= _SHORTEST


@kernel
def large_parts(kinds: np.ndarray, first_row: int) -> np.ndarray:
    """In each cell of a large joined part, its size. Empty, unless one reaches `first_row` or beyond.

    It is given only for the last rows, as far back as parts are near enough to join those.
    """
    rows, columns = kinds.shape
    parts, is_lit, marks = np.empty((0, columns), float32), np.empty(columns, np.bool_), 0
    for kind in kinds[first_row:].reshape(-1):
        marks |= kind
    if marks == ORDINARY:
        return parts
    is_seen, cells = np.zeros(kinds.shape, np.bool_), np.empty((kinds.size, 2), np.int32)
    for row in range(rows - 1, -1, -1):
        if row < first_row:
            break
        marked, seen = kinds[row], is_seen[row]
        for column in range(columns):
            if marked[column] != ORDINARY and not seen[column]:
                count, is_large = _flood(kinds, (row, column), is_seen, cells, is_lit)
                if is_large and len(parts) == 0:
                    parts = np.zeros((len(kinds), columns), float32)
                for index in range(count * is_large):
                    parts[cells[index, 0], cells[index, 1]] = count
                    first_row = min(first_row, max(cells[index, 0] - 2 * _BRIDGED_RADII[0] - 1, 0))
    return parts[first_row:]


@kernel
def describe(
    parts: np.ndarray, kinds: np.ndarray, standard: np.ndarray, rows: tuple[int, int], out: np.ndarray
) -> None:
    """Fill in the features of the region in which `parts`, of the last rows, is not 0."""
    brightness, deep, cells, lit, paired, largest = 0.0, 0, 0, 0, 0, 0.0
    left, right = parts.shape[1], 0
    for row in range(rows[0], rows[1]):
        sizes, is_lit, is_paired = parts[row - len(kinds)], False, False
        for column in range(parts.shape[1]):
            if sizes[column]:
                left, right, largest = min(left, column), max(right, column + 1), max(largest, sizes[column])
                cells, deep = cells + 1, deep + (kinds[row, column] == DEEP_SHADOW)
                if kinds[row, column] == BRIGHT:
                    is_lit = True
                    brightness += float(min(standard[row, column], 15.0) - ODD_SIGMAS) ** 2
                elif standard[row, column] < 0:
                    is_paired = is_lit
        lit, paired = lit + is_lit, paired + is_paired
    odd, around = 1, 100
    # Debris lies beside a wreck, so its surroundings are judged by the seabed that came before.
    for row in range(max(rows[0] - _SURROUNDINGS, 0), max(rows[0] - _JOINING_RADII[0], 0)):
        for column in range(left, right):
            if standard[row, column] != 0:
                odd, around = odd + (kinds[row, column] != ORDINARY), around + 1
    length, candidate = rows[1] - rows[0], out[0]
    candidate["depth"] = LARGE
    candidate["brightness"], candidate["deep_shadow"] = math.log1p(brightness), math.log1p(deep)
    candidate["largest_part"], candidate["wholeness"] = math.log(largest), largest / cells
    candidate["lit"], candidate["paired"] = lit / length, paired / length
    candidate["surroundings"] = math.log(odd / around + 0.01)


def _widened(mask: np.ndarray, radii: tuple[int, int]) -> np.ndarray:
    return box_mean(mask.astype(float32), *radii) > 1e-3


def find_regions(coarse: CoarseLevel) -> list[Region]:
    """Those that reach the newest rows, each with all its history. Parts close together are one region."""
    kinds, recent = coarse.kinds[: coarse.rows], max(coarse.fresh - 1, 0)
    parts = large_parts(kinds, recent)
    if not len(parts):
        return []
    top, is_part = len(kinds) - len(parts), parts > 0
    is_near = _widened(is_part, _JOINING_RADII)
    is_near |= _widened(is_part, _BRIDGED_RADII) & _widened(kinds[top:] != ORDINARY, _DEBRIS_RADII)
    seeds, regions = is_part[recent - top :].copy(), []
    while seeds.any():
        row, column = divmod(int(seeds.argmax()), seeds.shape[1])
        mask = np.zeros(kinds.shape, bool)
        grow(is_near, recent - top + row, column, 1, own := mask[top:])
        own &= is_part
        seeds[mask[recent:]] = False
        rows = top + np.flatnonzero(own.any(axis=1))
        region = Region(np.zeros(1, CANDIDATE), int(rows[0]), int(rows[-1]) + 1, mask)
        describe(parts * own, kinds, coarse.standard, (region.top, region.bottom), region.candidate)
        regions.append(region)
    return regions
