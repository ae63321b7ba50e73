"""Chooses parallel lines that raise a table's mean probability to a target, with little track.

Rows run along the lines. A cell holds its chance of a miss, and its best look so far.
"""

import math
from typing import NamedTuple

import numpy as np

from onboard.compiled.jit import kernel
from onboard.coverage.overlay import novelty

# Bearings are from the side on which rows rise. Ease is how this seabed compares with the usual.
MISSED, BEST, BEARING_RAD, RANGE_M, EASE = range(5)
_ROUNDS, _NUDGES = 3, 2  # of laying lines, and of moving each one in a round
_SLACK = 0.01  # a line is not added for the last of the gain
_LEAST_WORTH = 0.03  # of a line over unsearched seabed
_MOST_LINES, _FEWEST_COLUMNS = 200, 4  # in a plan, and in a line


class Line(NamedTuple):
    """Along one row, from one column up to another."""

    row: int
    start: int
    stop: int


@kernel
def sweep(
    cells: np.ndarray, profile: np.ndarray, cell_m: float, line: tuple[int, int, int], is_flown: bool
) -> np.ndarray:
    """Gain = sum of missed x ease x profile(range) x novelty, in each column. If flown, the cells change."""
    track, start, stop = line
    gains = np.zeros(cells.shape[1])
    for row in range(max(track - len(profile) + 1, 0), min(track + len(profile), len(cells))):
        usual, range_m, bearing_rad = (
            profile[abs(row - track)],
            abs(row - track) * cell_m,
            math.pi * (row < track),
        )
        for column in range(start, stop):
            cell = cells[row, column]
            chance = usual * cell[EASE]
            missed = cell[MISSED] * (1 - chance)
            if cell[BEST] > 0 and cell[MISSED] > 0:
                # The lesser of two looks is the one that is discounted.
                worth = novelty(bearing_rad - cell[BEARING_RAD], range_m, cell[RANGE_M])
                missed = cell[MISSED] * (1 - worth * chance)
                if chance > cell[BEST]:
                    missed = cell[MISSED] * (1 - chance) * (1 - worth * cell[BEST]) / (1 - cell[BEST])
            gains[column] += cell[MISSED] - missed
            if is_flown:
                cell[MISSED] = missed
                if chance > cell[BEST]:
                    cell[BEST], cell[BEARING_RAD], cell[RANGE_M] = chance, bearing_rad, range_m
    return gains


@kernel
def best_span(gains: np.ndarray, overhead: float, wanted: float) -> tuple[float, int, int]:
    """The columns that give most for their cost: min(gain, wanted) / (length + overhead)."""
    best, best_start, best_stop, shortest = 0.0, 0, 0, min(_FEWEST_COLUMNS, len(gains))
    for start in range(len(gains)):
        total = 0.0
        for stop in range(start + 1, len(gains) + 1):
            total += gains[stop - 1]
            worth = min(total, wanted) / (stop - start + overhead) * (stop - start >= shortest)
            if worth > best:
                best, best_start, best_stop = worth, start, stop
    return best, best_start, best_stop


class Sweeper:
    """`profile` is the probability at each number of rows away. A line costs `overhead` more columns."""

    def __init__(self, cells: np.ndarray, profile: np.ndarray, cell_m: float, overhead: float) -> None:
        self._cells, self._profile, self._cell_m, self._overhead = cells, profile, cell_m, overhead

    def plan(self, gain: float) -> tuple[list[Line], float]:
        """Lines that give about this gain, and what they do give. They are laid greedily, and then spread."""
        lines: list[Line] = []
        before = float(self._cells[..., MISSED].sum())
        most_missed, slack = before - gain, _SLACK * gain
        plans = []
        for _ in range(_ROUNDS):
            lines, missed = self._completed(lines, most_missed, slack)
            plans.append((max(missed, most_missed + slack), self._cost(lines), lines, before - missed))
            if len(lines) < 2:
                break
            lines = self._spread(lines)
            # Whatever spreading has gained, the last line need no longer make up.
            lines = lines[:-1]
            while lines and self._after(lines)[..., MISSED].sum() <= most_missed:
                lines = lines[:-1]
        return min(plans)[2:]

    def _cost(self, lines: list[Line]) -> float:
        return sum(line.stop - line.start + self._overhead for line in lines)

    def _after(self, lines: list[Line], first: int = 0, stop: int | None = None) -> np.ndarray:
        cells = self._cells[first:stop].copy()
        for line in lines:
            sweep(cells, self._profile, self._cell_m, (line.row - first, line.start, line.stop), True)
        return cells

    def _completed(self, lines: list[Line], most_missed: float, slack: float) -> tuple[list[Line], float]:
        cells, lines, reach = self._after(lines), list(lines), 2 * len(self._profile)
        gains, stale = np.zeros(cells.shape[:2]), range(len(cells))
        spans = [(0.0, 0, 0)] * len(cells)
        while (wanted := float(cells[..., MISSED].sum()) - most_missed) > slack and len(lines) < _MOST_LINES:
            for row in stale:
                gains[row] = sweep(cells, self._profile, self._cell_m, (row, 0, cells.shape[1]), False)
            for row in range(len(cells)) if gains.sum(axis=1).max() > wanted else stale:
                spans[row] = best_span(gains[row], self._overhead, wanted)
            row = max(range(len(cells)), key=lambda row: spans[row][0])
            line = Line(row, *spans[row][1:])
            gain = gains[row, line.start : line.stop].sum()
            if gain < wanted and spans[row][0] < _LEAST_WORTH * 2 * self._profile.sum():
                break
            lines.append(line)
            sweep(cells, self._profile, self._cell_m, (row, line.start, line.stop), True)
            stale = range(max(row - reach, 0), min(row + reach, len(cells)))
        return lines, float(cells[..., MISSED].sum())

    def _spread(self, lines: list[Line]) -> list[Line]:
        """Each line in turn moves to the nearby row that gives most, with all the others flown."""
        lines, reach = list(lines), len(self._profile)
        for index in [*range(len(lines))] * _NUDGES:
            row, start, stop = lines[index]
            first = max(row - 2 * reach, 0)
            cells = self._after(lines[:index] + lines[index + 1 :], first, row + 2 * reach)
            rows = range(max(row - reach // 2, 0), min(row + reach // 2 + 1, len(self._cells)))
            gains = [
                sweep(cells, self._profile, self._cell_m, (one - first, start, stop), False).sum()
                for one in rows
            ]
            lines[index] = Line(rows[int(np.argmax(gains))], start, stop)
        return lines
