"""Rolls one unbroken run of pings into overlapping tiles."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from drivers.records import Ping, PingBlock
from onboard.compiled.images import BLOCK
from onboard.schema.settings import SwathSettings
from onboard.swath.amplitude import Leveller
from onboard.swath.bottom import (
    GROUP_ROWS,
    HINT_TOLERANCE,
    MIN_CONFIRMED_RISE,
    MIN_LASTING_RISE,
    MIN_RISE,
    MOST_COLUMNS,
    SURE_RISE,
    lasting_rise,
    track_bottom,
    without_bumps,
)
from onboard.swath.echoes import LARGEST_SCALE, EchoBuffer
from onboard.swath.gain import blank_water, remove_banding, remove_profiles, rows_with_seabed
from onboard.swath.passage import Passage
from onboard.swath.roll import remove_roll_bands
from onboard.swath.tile import Tile

CELL_M = 0.12
_FEWEST_COLUMNS = 32
_FEWEST_ROWS = 8
_DEEPEST_BOTTOM_SHARE = 0.8  # of the range
_STRONGEST_BAND = 1.3  # in log level; a ping that differs by more holds something real


class Grain(NamedTuple):
    """Of a tile, against the finest."""

    cell_factor: float
    hop_factor: float  # in cells; a longer tile wastes less on its margins, but reports later


FINEST = Grain(1.0, 1.0)


class Tiler:
    """Corrects each tile as it is cut. `grain` gives the next one's."""

    def __init__(
        self,
        layout: Ping,
        start_m: float,
        settings: SwathSettings,
        leveller: Leveller,
        grain: Callable[[], Grain] = lambda: FINEST,
    ) -> None:
        self._leveller, self._next_grain = leveller, grain
        self._echoes = EchoBuffer(layout, start_m)
        self._range_m, self._finest_m = layout.range_m, max(CELL_M, layout.range_m / MOST_COLUMNS)
        self._start_m = self._end_m = start_m
        self._hop_m = settings.hop_m
        self._margin = BLOCK * max(round(settings.margin_m / CELL_M / BLOCK), 1)
        self._quantum = self.cell_m = 0.0
        self._rows_searched = self._tiles_made = 0
        self._lay_grid(FINEST)

    def _lay_grid(self, grain: Grain) -> None:
        """The search goes on exactly where it stopped."""
        self.grain, cell_m = grain, self._finest_m * grain.cell_factor
        self._hop = BLOCK * max(round(grain.hop_factor * self._hop_m / CELL_M / BLOCK), 1)
        margin = min(self._margin, 2 * int(self._rows_searched * self.cell_m / cell_m / 2))
        self._start_m += self._rows_searched * self.cell_m - margin * cell_m
        self.cell_m, self._rows_made, self._rows_searched = cell_m, 0, margin
        self._columns = round(self._range_m / cell_m)
        width = max(-(-self._columns // _FEWEST_COLUMNS), 1) * _FEWEST_COLUMNS
        self._cells = np.empty((0, width), np.float32)
        self._bottom = np.empty(0, np.float32)
        self._merits = np.zeros(max(int(self._columns * _DEEPEST_BOTTOM_SHARE), 8), np.float32)

    @property
    def distance_wanted_m(self) -> float:
        """How much further the vehicle must go to complete the next tile."""
        rows = max(self._rows_searched, self._margin) + self._hop + self._margin
        # Half a cell more, because a row is interpolated from the pings on both sides of it.
        return self._start_m + (rows + 0.5) * self.cell_m - self._end_m

    @property
    def is_empty(self) -> bool:
        """Whether it has made no tile."""
        return self._tiles_made == 0

    def append(self, block: PingBlock, spacing_m: float) -> None:
        """These pings, evenly spaced along track."""
        self._echoes.append(block, spacing_m)
        self._end_m += spacing_m * len(block)
        is_counted = block.samples.dtype.kind != "f" and block.first.law == "linear"
        self._quantum = min(abs(float(block.scales[-1])), LARGEST_SCALE) if is_counted else 0.0

    def tiles(self, passage_from: Callable[[float], Passage], is_ending: bool) -> Iterator[Tile]:
        """Every tile that is complete and, at the end of the run, one for the rows left over."""
        while self.distance_wanted_m <= 0:
            # Asked only when a tile is due, so that a replay changes grid at the same ping.
            if (grain := self._next_grain()) != self.grain:
                self._lay_grid(grain)
                continue
            core_stop = max(self._rows_searched, self._margin) + self._hop
            yield self._cut(core_stop, core_stop + self._margin, passage_from)
        # Rounded up, so that the very last ping is searched.
        rows = math.ceil((self._end_m - self._start_m) / self.cell_m / 2 - 1e-3) * 2
        if is_ending and rows >= _FEWEST_ROWS:
            yield self._cut(rows, rows, passage_from)

    def _cut(self, core_stop: int, stop: int, passage_from: Callable[[float], Passage]) -> Tile:
        added = stop - self._rows_made
        # A run's only tile is rounded up, and may be longer than the usual one.
        rows = max(min(self._hop + 2 * self._margin, stop), added)
        kept = rows - added
        cells, bottom = np.empty((rows, self._cells.shape[1]), np.float32), np.empty(rows, np.float32)
        cells[:kept], bottom[:kept] = (
            self._cells[len(self._cells) - kept :],
            self._bottom[len(self._bottom) - kept :],
        )
        along_m = self._start_m + self._rows_made * self.cell_m
        start_m = self._start_m + (stop - rows) * self.cell_m
        echoes, passage = self._echoes.kept(), passage_from(start_m)
        if added:
            echoes.sample(along_m, 0.0, self.cell_m, cells[kept:])
        level = self._leveller.levels(cells, self._columns, echoes, self._quantum)
        if added:
            hint_m = passage.reading_at("altitude_m", along_m + added * self.cell_m / 2) or 0.0
            rise = track_bottom(level[kept:], hint_m / self.cell_m, self._merits, bottom[kept:])
            is_confirmed = abs(float(bottom[-1]) * self.cell_m - hint_m) < HINT_TOLERANCE * hint_m
            is_found = rise >= (MIN_CONFIRMED_RISE if is_confirmed else MIN_RISE) and (
                is_confirmed
                or rise > SURE_RISE
                or lasting_rise(level[kept:], bottom[kept:]) > MIN_LASTING_RISE
            )
            if not is_found or echoes.layout.is_ground_range:
                bottom[kept:] = 0
        self._cells, self._bottom = cells, bottom
        bottom = without_bumps(bottom)
        is_valid = rows_with_seabed(level)
        contrast = remove_profiles(level, bottom, is_valid, GROUP_ROWS)
        remove_roll_bands(contrast, level, bottom, is_valid)
        remove_banding(contrast, bottom, is_valid, _STRONGEST_BAND)
        blank_water(contrast, level, bottom, is_valid, self._columns, self._leveller.curve.faintest_level)
        first_row = stop - rows
        tile = Tile(
            number=self._tiles_made,
            start_m=start_m,
            cell_m=self.cell_m,
            columns=self._columns,
            core_start=self._rows_searched - first_row,
            core_stop=core_stop - first_row,
            level=level,
            contrast=contrast,
            bottom=bottom,
            is_valid=is_valid,
            passage=passage,
            echoes=echoes,
            curve=self._leveller.curve,
        )
        self._echoes.forget_before(tile.start_m)
        self._rows_made, self._rows_searched = stop, core_stop
        self._tiles_made += 1
        return tile
