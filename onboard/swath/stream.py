"""One side's pings to tiles: gives each ping its distance along track, and breaks runs at gaps."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drivers.records import CLOCK_RESET_S, SOUND_SPEED_M_S, Ping, PingBlock
from onboard.schema.settings import Settings
from onboard.swath.amplitude import Leveller
from onboard.swath.loose import LoosePings
from onboard.swath.navigation import STOPPED_M_S, Navigator
from onboard.swath.passage import Passage
from onboard.swath.tile import Tile
from onboard.swath.tiling import FINEST, Grain, Tiler
from onboard.swath.trail import Trail

# Pings are placed a stretch at a time, each at one speed. A stretch ends by the data alone,
# never by how pings were batched.
_STRETCH_S = 4.0  # for the usual tile; a longer one has longer stretches
_FIRST_STRETCH_PINGS = 32
_MOST_STRETCH_PINGS = 256
_INTERVAL_STRETCHES = 4  # runs of pings that the ping interval is averaged over
_SHORTEST_GAP_S = 1.5
_GAP_INTERVALS = 4  # of silence end a run of pings
_LONGEST_INTERVAL_S = 5.0
_RANGE_TOLERANCE = 0.05  # a share; within it, a range has not changed
_SAMPLES_TOLERANCE = 0.25  # likewise for the number of samples
_LONGEST_SKIP_M = 1000.0
_LONGEST_SILENCE_S = 86_400.0  # after longer, the two times are on different clocks
# A range that flips to and fro is searched out to the shorter one, if that is at least half the longer.
_FLIP_PINGS, _FLIP_RATIO = 32, 2.0


@dataclass(slots=True)
class Hole:
    """A time during which this side saw no new seabed."""

    reason: Literal["gap", "stopped", "overload"]
    start_s: float
    stop_s: float
    length_m: float = 0.0
    along_m: float = 0.0
    pings: range = range(0)  # that came but were not searched, by the trail's count


class SideStream:
    """Pings in; tiles, and holes between them, out."""

    def __init__(self, settings: Settings, navigator: Navigator) -> None:
        self.navigator = navigator
        self.trail = Trail()
        self.now_s = -math.inf  # the latest ping that has been placed
        self.speed_m_s = settings.navigation.nominal_speed_m_s
        self.is_speed_nominal = False
        self._settings = settings
        self._tiler: Tiler | None = None
        self.grain: Callable[[], Grain] = lambda: FINEST
        self._leveller = Leveller()
        self._layout: Ping | None = None
        self.loose: LoosePings | None = None  # its `take` is the quickest way in for the next ping
        self._stretch: list[PingBlock] = []
        self._stretch_pings = 0
        self._wanted_pings = _FIRST_STRETCH_PINGS
        self._latest_s = -math.inf
        self._interval_s = self._run_start_m = 0.0
        self._is_overloaded = False
        self._run_start_ping = 0
        self._cropped_pings = 0  # in a row
        self._marks: deque[tuple[int, float]] = deque(maxlen=_INTERVAL_STRETCHES)

    def name_source(self, name: str, first_index: int = 0) -> bool:
        """Pings from now on belong to this source, and count from `first_index`. True if that is news."""
        waiting = self._stretch_pings + (self.loose.count if self.loose else 0)
        return self.trail.name_source(name, self.trail.ping_count + waiting, first_index)

    def expect_overload(self) -> None:
        """The time until the next ping was lost to overload, however short it is."""
        self._is_overloaded = True

    def hold_first(self, ping: Ping) -> bool:
        """Take one ping cheaply, if none is waiting. If False, pass it to `add` instead."""
        if is_held := not self.loose and self._stretch_pings + 1 < self._wanted_pings:
            self.loose = LoosePings(ping, self._wanted_pings - self._stretch_pings, _SHORTEST_GAP_S)
        return is_held

    def add(self, pings: Ping | PingBlock) -> Iterator[Tile | Hole]:
        """Yields each tile and hole that they complete."""
        if isinstance(pings, Ping):
            if self.loose and pings.shares_layout(self.loose.first):
                self.loose.add(pings)
            else:
                yield from self._add_loose()
                self.loose = LoosePings(pings, 1, _SHORTEST_GAP_S)
            yield from self._add_loose()
        else:
            yield from self._add_loose()
            yield from self._add_block(pings)

    def flush(self) -> Iterator[Tile | Hole]:
        """Search everything received. The next ping starts a new run."""
        yield from self._add_loose()
        yield from self._end_run()

    def skip_to(self, time_s: float, shortest_s: float) -> Iterator[Tile | Hole]:
        """After a flush: no ping has come up to this time. Nothing is said of a silence that is too short."""
        is_silent = self._layout is None and not self.loose
        if is_silent and shortest_s <= (gap_s := time_s - self._latest_s) < _LONGEST_SILENCE_S:
            yield from self._skip(gap_s)
            self._latest_s = time_s

    def _add_loose(self) -> Iterator[Tile | Hole]:
        if self.loose:
            block, self.loose = self.loose.block(), None
            yield from self._add_block(block)

    def _add_block(self, block: PingBlock) -> Iterator[Tile | Hole]:
        layout, ping = self._layout, block.first
        if layout and not _is_alike(layout, ping):
            is_longer = 1 + _RANGE_TOLERANCE < ping.range_m / layout.range_m <= _FLIP_RATIO
            cropped = min(_FLIP_PINGS - self._cropped_pings, len(block)) * (
                is_longer and ping.law == layout.law
            )
            if cropped:
                self._cropped_pings += cropped
                yield from self._join(block[:cropped])
            if not len(block := block[cropped:]):
                return
            yield from self._end_run()
            self._leveller = Leveller()
        self._cropped_pings = 0
        yield from self._join(block)

    def _join(self, block: PingBlock) -> Iterator[Tile | Hole]:
        times_s = block.times_s
        steps_s = times_s - np.concatenate(([self._latest_s], times_s[:-1]))
        suspects = deque(np.flatnonzero((steps_s > _SHORTEST_GAP_S) | (steps_s < -CLOCK_RESET_S)).tolist())
        if self._is_overloaded and 0 not in suspects:
            suspects.appendleft(0)
        start = 0
        while start < len(block):
            if suspects and suspects[0] == start:
                step_s = float(steps_s[suspects.popleft()])
                echo_s = 2 * block.first.range_m / SOUND_SPEED_M_S
                if self._is_overloaded or not 0 < step_s < _GAP_INTERVALS * max(self._interval_s, echo_s):
                    yield from self._skip(step_s)
            stop = min(
                start + self._wanted_pings - self._stretch_pings, suspects[0] if suspects else len(block)
            )
            self._layout = self._layout or block.first
            self._stretch.append(block[start:stop])
            self._stretch_pings += stop - start
            self._latest_s = float(times_s[stop - 1])
            start = stop
            if self._stretch_pings >= self._wanted_pings:
                yield from self._place(is_ending=False)

    def _skip(self, gap_s: float) -> Iterator[Tile | Hole]:
        yield from self._end_run()
        is_gap, along_m = 0 < gap_s < math.inf, self.trail.end_m
        skipped_m = min(gap_s * self.speed_m_s, _LONGEST_SKIP_M) if is_gap else _LONGEST_SKIP_M
        self.trail.extend(np.empty(0), skipped_m * (self.trail.ping_count > 0))
        if is_gap:
            yield Hole(
                "overload" if self._is_overloaded else "gap",
                self._latest_s,
                self._latest_s + gap_s,
                gap_s * self.speed_m_s,
                along_m,
            )
        self._is_overloaded = False

    def _end_run(self) -> Iterator[Tile | Hole]:
        yield from self._place(is_ending=True)
        self._tiler = self._layout = None
        self._marks.clear()
        self._wanted_pings = _FIRST_STRETCH_PINGS

    def _place(self, is_ending: bool) -> Iterator[Tile | Hole]:
        layout, blocks, count = self._layout, self._stretch, self._stretch_pings
        if layout is None:
            return
        if self._tiler is None:
            self._run_start_m, self._run_start_ping = self.trail.end_m, self.trail.ping_count
        tiler = self._tiler = self._tiler or Tiler(
            layout, self.trail.end_m, self._settings.swath, self._leveller, self.grain
        )
        spacing_m = 0.0
        if count:
            self._stretch, self._stretch_pings = [], 0
            block = _joined(blocks)
            times_s = (
                block[0].times_s if len(block) == 1 else np.concatenate([part.times_s for part in block])
            )
            spacing_m = self._spacing_m(layout, times_s)
            self.trail.extend(times_s, spacing_m * count)
            if spacing_m:
                for part in block:
                    tiler.append(part, spacing_m)
            else:
                pings = range(self.trail.ping_count - count, self.trail.ping_count)
                yield Hole("stopped", float(times_s[0]), self.now_s, 0.0, self.trail.end_m, pings)
        yield from tiler.tiles(self._passage_from, is_ending)
        if is_ending and tiler.is_empty and self.trail.end_m > self._run_start_m:
            # Too short to search.
            start_m, pings = self._run_start_m, range(self._run_start_ping, self.trail.ping_count)
            yield Hole(
                "gap", self.trail.time_at(start_m), self.now_s, self.trail.end_m - start_m, start_m, pings
            )
        wanted = (
            _STRETCH_S * tiler.grain.hop_factor / self._interval_s
            if self._interval_s
            else _FIRST_STRETCH_PINGS
        )
        if spacing_m:
            # Stretches divide the way to the next tile evenly, so the last ends just as it is due.
            remaining = tiler.distance_wanted_m / spacing_m + 1
            wanted = remaining / max(round(remaining / wanted), 1)
        self._wanted_pings = min(math.ceil(wanted), _MOST_STRETCH_PINGS)

    def _spacing_m(self, layout: Ping, times_s: np.ndarray) -> float:
        """Metres between pings. Time stamps are coarse, so the interval is taken over many."""
        self.now_s = float(times_s[-1])
        if not self._marks:
            self._marks.append((self.trail.ping_count + 1, float(times_s[0])))
        count = self.trail.ping_count + len(times_s)
        first_count, first_s = self._marks[0]
        self._marks.append((count, self.now_s))
        if self.now_s > first_s and count > first_count:
            self._interval_s = min((self.now_s - first_s) / (count - first_count), _LONGEST_INTERVAL_S)
        elif not self._interval_s:
            self._interval_s = 2 * layout.range_m / SOUND_SPEED_M_S
        if layout.spacing_m:
            return layout.spacing_m
        speed_m_s = self.navigator.speed_m_s(self.now_s)
        self.is_speed_nominal = speed_m_s is None
        if speed_m_s is not None and speed_m_s < STOPPED_M_S:
            return 0.0
        self.speed_m_s = speed_m_s or self.speed_m_s
        return self.speed_m_s * self._interval_s

    def _passage_from(self, along_m: float) -> Passage:
        trail = self.trail.since(along_m)
        navigator = self.navigator.between(trail.time_at(along_m), self.now_s)
        return Passage(along_m, trail, navigator, self.now_s, self.speed_m_s, self.is_speed_nominal)


def _is_alike(layout: Ping, ping: Ping) -> bool:
    """Whether a ping can join the run: small changes of range or sample count are resampled."""
    return (
        abs(ping.range_m - layout.range_m) <= _RANGE_TOLERANCE * layout.range_m
        and abs(len(ping.samples) - len(layout.samples)) <= _SAMPLES_TOLERANCE * len(layout.samples)
        and ping.law == layout.law
    )


def _joined(blocks: list[PingBlock]) -> list[PingBlock]:
    """Join neighbours of one layout, so that what follows cannot tell how pings were batched."""
    if len(blocks) == 1:
        return blocks
    runs = [[blocks[0]]]
    for block in blocks[1:]:
        if block.first.shares_layout(runs[-1][0].first):
            runs[-1].append(block)
        else:
            runs.append([block])
    return [
        PingBlock(
            run[0].first,
            *(
                np.concatenate([getattr(block, name) for block in run])
                for name in ("times_s", "samples", "scales", "offsets")
            ),
        )
        if len(run) > 1
        else run[0]
        for run in runs
    ]
