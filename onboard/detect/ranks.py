"""Ranks a candidate's echo and shadow among all of its tile's seabed, before the gain is evened out.

Contrast is judged against the seabed close by, which makes much of a speck on dull mud and little of a
hard object on gravel. A rank is the same under any amplitude law. A steep fade with range is the sonar's
doing, not the seabed's, and is taken out first.
"""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import halve, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import fast_log

_RAREST_SHARE = 0.004  # about what one object covers
_RAREST_CELL_SHARE = 0.002
_STEPS, _NARROWEST_LEVELS = 256, 0.1
_SHADOW_CELLS = 7
_GENTLE_FADE = 1.0  # in level, over the whole range: about what a good range gain leaves


@helper
def _rarity(seabed: np.ndarray, level: float32, sign: float32) -> float:
    beyond = float32(0)
    for index in range(len(seabed)):
        # Clipped cells tie, and count as half.
        beyond += float32(sign * seabed[index] > level) + float32(sign * seabed[index] >= level)
    return -math.log(beyond / (2 * len(seabed)) + _RAREST_SHARE)


@helper
def _extreme(levels: np.ndarray, row: int, columns: tuple[int, int], sign: float32) -> float32:
    most = float32(-1e30)
    for near_row in range(row - 1, row + 2):
        for column in range(columns[0], columns[1]):
            most = max(most, sign * levels[within(near_row, len(levels)), column])
    return most


@helper
def _level_off(levels: np.ndarray, pooled: np.ndarray, bottom: np.ndarray, columns: int) -> float32:
    """In place: take out as much of the seabed's least-squares slope with range as is more than gentle."""
    sums, counts = np.zeros(columns, float32), np.zeros(columns, float32)
    for row in range(len(pooled)):
        cells, marks, first = levels[row], pooled[row], int(bottom[2 * row]) // 2 + 1
        for column in range(columns):
            is_seabed = float32((marks[column] != 0) & (column >= first))
            sums[column] += cells[column] * is_seabed
            counts[column] += is_seabed
    count, middle, product, spread = 1e-6, 0.0, 0.0, 1e-6
    for column in range(columns):
        count, middle = count + counts[column], middle + counts[column] * column
    for column in range(columns):
        out = column - middle / count
        product, spread = product + sums[column] * out, spread + counts[column] * out * out
    gentle = _GENTLE_FADE / columns
    excess = float32(product / spread - min(max(product / spread, -gentle), gentle))
    for row in range(len(levels) * (excess != 0)):
        cells = levels[row]
        for column in range(columns):
            cells[column] -= excess * float32(column)
    return excess


@kernel
def _seabed_of(
    levels: np.ndarray, pooled: np.ndarray, bottom: np.ndarray, columns: int
) -> tuple[np.ndarray, float32]:
    """Levels off `levels` in place. Returns every other cell of its seabed, and the slope taken out."""
    fade = _level_off(levels, pooled, bottom, columns)
    seabed, count = np.empty(pooled.size // 2 + len(pooled), float32), 0
    for row in range(len(pooled)):
        first = int(bottom[2 * row]) // 2 + 1
        for column in range(first + (first + row) % 2, columns, 2):
            seabed[count] = levels[row, np.uint64(column)]
            count += pooled[row, np.uint64(column)] != 0
    return seabed[:count], fade


@kernel
def rank_table(
    level: np.ndarray, pooled: np.ndarray, bottom: np.ndarray, columns: int
) -> tuple[np.ndarray, tuple[float, float, float]]:
    """log(share of the seabed that is darker / share that is brighter), for even steps of level.

    Then the first step's level, the steps in a unit of level, and the fade over a 24 cm cell.
    """
    levels = np.empty(pooled.shape, float32)
    for row in range(len(levels)):
        source, target = level[2 * row], levels[row]
        for column in range(len(target)):
            target[column] = source[2 * column]
    seabed, fade = _seabed_of(levels, pooled, bottom, columns)
    table = np.zeros(_STEPS, float32)
    if not len(seabed):
        return table, (0.0, 0.0, 0.0)
    lowest = highest = seabed[0]
    for index in range(len(seabed)):
        lowest, highest = min(lowest, seabed[index]), max(highest, seabed[index])
    # One step at each end is left for what lies beyond all the seabed.
    density = (_STEPS - 3) / max(highest - lowest, _NARROWEST_LEVELS)
    first = lowest - 1.5 / density
    for index in range(len(seabed)):
        table[within(int((seabed[index] - first) * density), _STEPS)] += 1
    darker, rarest = float32(0), float32(_RAREST_CELL_SHARE * len(seabed))
    for step in range(_STEPS):
        # Clipped cells tie, and count as half.
        table[step], darker = darker + table[step] / 2, darker + table[step]
    for step in range(_STEPS):
        table[step] = fast_log((table[step] + rarest) / (darker - table[step] + rarest))
    return table, (first, density, float(fade))


@kernel
def rank_echoes(
    level: np.ndarray, pooled: np.ndarray, bottom: np.ndarray, columns: int, candidates: np.ndarray
) -> None:
    """Fill in -log(share of the seabed that is brighter than the echo), and the like for the shadow.

    `pooled`, and `columns`, are on the 24 cm grid.
    """
    if not len(candidates):
        return
    levels = halve(level)
    seabed, _ = _seabed_of(levels, pooled, bottom, columns)
    for index in range(len(candidates) * (len(seabed) > 0)):
        candidate = candidates[index]
        row, column = int(candidate["row"]), min(int(candidate["column"]), columns - 1)
        echo = _extreme(levels, row, (max(column - 1, 0), min(column + 2, columns)), float32(1))
        behind = min(column + 1, columns - 1), min(column + 1 + _SHADOW_CELLS, columns)
        candidate["echo_rank"] = _rarity(seabed, echo, float32(1))
        candidate["shadow_rank"] = _rarity(seabed, _extreme(levels, row, behind, float32(-1)), float32(-1))
