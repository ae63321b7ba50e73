"""Puts samples on one standard scale, whatever law the sonar or the exporting program applied.

A power law only scales log amplitude, and a logarithm is the limit of a power law. So one exponent,
which gives every seabed the same spread, undoes both. Inverted and equalised data are told from the
picture itself.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.scalars import fast_log
from onboard.swath.echoes import Echoes
from onboard.swath.polarity import inversion_evidence, ringing_cells

STANDARD_SPREAD = 0.28  # of log amplitude between cells, as one-look speckle has in samples of 5 cm
_SPREAD_LAG_ROWS = 4
_LEAST_EXPONENT, _MOST_EXPONENT = 0.25, 16.0  # of the power that makes samples linear
_REMEMBERED_TILES = 12
_WATER_CELLS = 4
_FLOOR_SHARE = 1e-3
_FAINTEST_COUNTS = 2.8  # with the floor; fainter seabed is all rounding
_EQUALISED_BEND = 0.95  # 1 would send white to infinity
_EQUALISED_BINS = np.linspace(0.2, 0.98, 5)
_EQUALISED_FILL = 0.5  # of a flat histogram's share, in the emptiest bin
# In tiles. A sonar's law seldom changes, so the wait grows with the run.
_FIRST_JUDGED_TILES, _SHORTEST_WAIT, _LONGEST_WAIT = 2, 64, 512


class Curve(NamedTuple):
    """Level = exponent * (log(a / (1 - bend * a) + floor) - reference), with a = black + sign * sample."""

    black: float = 0.0
    sign: float = 1.0
    bend: float = 0.0
    quantum: float = 0.0  # one count, for samples that are whole numbers
    exponent: float = 1.0
    reference: float = 0.0

    def levels(self, samples: np.ndarray) -> np.ndarray:
        """Of float32 samples."""
        return to_levels(samples, tuple(map(float, self)))

    @property
    def faintest_level(self) -> float:
        """Seabed below this level holds nothing but rounding."""
        return self.exponent * (math.log(max(_FAINTEST_COUNTS * self.quantum, 1e-29)) - self.reference)


@kernel
def to_levels(samples: np.ndarray, curve: tuple[float, ...]) -> np.ndarray:
    """`Curve`'s equation, given its fields. The floor keeps black cells finite."""
    black, sign, bend = float32(curve[0]), float32(curve[1]), float32(curve[2])
    quantum, exponent, reference = float32(curve[3]), float32(curve[4]), float32(curve[5])
    levels = np.empty_like(samples)
    source, cells = samples.reshape(-1), levels.reshape(-1)
    total = float32(0)
    for index in range(len(cells)):
        amplitude = max(black + sign * source[index], float32(0))
        cells[index] = amplitude / max(float32(1) - bend * amplitude, float32(1 - _EQUALISED_BEND))
        total += cells[index]
    floor = max(quantum, float32(_FLOOR_SHARE) * total / float32(len(cells)), float32(1e-30))
    for index in range(len(cells)):
        cells[index] = exponent * (fast_log(cells[index] + floor) - reference)
    return levels


@kernel
def spread_of(levels: np.ndarray, columns: int, faintest: float) -> float:
    """The seabed's standard deviation, from differences along track. 0 if there is no seabed to judge by."""
    ceiling, least = float32(1e30), float32(faintest)
    for _ in range(2):
        total = count = float32(0)
        for row in range(0, len(levels) - _SPREAD_LAG_ROWS, 3):
            early, late = levels[row, columns // 4 : columns], levels[row + _SPREAD_LAG_ROWS, columns // 4 :]
            for column in range(len(early)):
                step = abs(early[column] - late[column])
                is_seabed = float32((min(early[column], late[column]) > least) & (step > float32(1e-5)))
                total, count = total + min(step, ceiling) * is_seabed, count + is_seabed
        if count < columns:
            return 0.0
        ceiling = float32(2.5) * total / count
    return float(total / count) * math.sqrt(math.pi) / 2


@kernel
def emptiest_fill(samples: np.ndarray, white: float) -> float:
    """The emptiest bin of every third row's histogram, as a share of what a flat one would hold."""
    below = np.zeros(len(_EQUALISED_BINS), np.int64)
    for row in range(0, len(samples), 3):
        for index in range(len(below)):
            cells, edge, count = samples[row], float32(white * _EQUALISED_BINS[index]), float32(0)
            for column in range(len(cells)):
                count += float32(cells[column] < edge)
            below[index] += int(count)
    fewest = samples.size
    for index in range(len(below) - 1):
        fewest = min(fewest, below[index + 1] - below[index])
    return float(
        fewest / (-(-len(samples) // 3) * samples.shape[1]) / (_EQUALISED_BINS[1] - _EQUALISED_BINS[0])
    )


class Leveller:
    """Learns one side's curve from its tiles, and follows it as the seabed changes."""

    def __init__(self) -> None:
        self.curve = Curve()
        self._tiles = self._spread_tiles = self._judged_tiles = self._due = 0
        self._white = self._inversion = self._fill = 0.0
        self._ringing_share = 0.0  # of the range

    def levels(self, cells: np.ndarray, columns: int, echoes: Echoes, quantum: float) -> np.ndarray:
        """A tile's mean samples as log amplitudes. `echoes` are some of those that made it."""
        if is_due := self._tiles == self._due:
            self._due += min(max(self._due, _SHORTEST_WAIT), _LONGEST_WAIT)
        if is_due or self._spread_tiles < _FIRST_JUDGED_TILES:
            self._judge(cells[:, :columns], echoes)
        self._tiles += 1
        curve = self.curve if quantum == self.curve.quantum else self.curve._replace(quantum=quantum)
        levels = curve.levels(cells)
        if spread := spread_of(levels, columns, curve.faintest_level):
            self._spread_tiles += 1
            rate = 1 / min(self._spread_tiles, _REMEMBERED_TILES)
            exponent = curve.exponent * (STANDARD_SPREAD / spread) ** rate
            exponent = min(max(exponent, _LEAST_EXPONENT), _MOST_EXPONENT)
            if self._spread_tiles == 1:
                shift = float(levels.mean())
                levels -= float32(shift)
                curve = curve._replace(reference=curve.reference + shift / curve.exponent)
            levels *= float32(exponent / curve.exponent)
            curve = Curve(curve.black, curve.sign, curve.bend, quantum, exponent, curve.reference)
        self.curve = curve
        if ringing := math.ceil(self._ringing_share * columns):
            # The bottom is sought after dark water, so the ringing is made as dark as what follows it.
            after = levels[:, ringing : ringing + _WATER_CELLS].mean()
            np.minimum(levels[:, :ringing], after, out=levels[:, :ringing])
        return levels

    def _judge(self, cells: np.ndarray, echoes: Echoes) -> None:
        samples = echoes.samples
        if not samples.size or (most := float(samples.max())) == samples.min():
            return
        self._judged_tiles += 1
        rate = 1 / min(self._judged_tiles, _REMEMBERED_TILES)
        white = self._white = max(self._white, most * echoes.scale)
        self._inversion += rate * (inversion_evidence(cells / float32(white)) - self._inversion)
        self._fill += rate * (emptiest_fill(samples, white / echoes.scale) - self._fill)
        self._ringing_share = ringing_cells(cells) / cells.shape[1]
        is_inverted, is_equalised = self._inversion > 0, self._fill > _EQUALISED_FILL
        if (is_inverted, is_equalised) != (self.curve.sign < 0, self.curve.bend > 0):
            self._spread_tiles = 0
        self.curve = self.curve._replace(
            black=white * is_inverted,
            sign=-1.0 if is_inverted else 1.0,
            bend=_EQUALISED_BEND / white * is_equalised,
        )
