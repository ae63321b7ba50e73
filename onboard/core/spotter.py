"""The first half of the core: pings and poses in, looks at objects and coverage out."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from drivers.records import CLOCK_RESET_S, SIDES, InputError, Ping, PingBlock, Pose, PoseBlock, Side
from onboard.compiled.memory import keep_freed_memory
from onboard.contacts.absorption import absorbed_shares
from onboard.contacts.sighting import Sighter, Sighting
from onboard.coverage.conditions import Conditions, Gauge, Geometry
from onboard.coverage.map import Stretch
from onboard.coverage.stretches import HOLE_PIECE_S, Swath, geometry_of, hole_coverage, tile_coverage
from onboard.detect.effort import FULL_EFFORT, LADDER, Effort
from onboard.detect.finding import Finding
from onboard.detect.pipeline import Pipeline
from onboard.detect.scorer import logit_of
from onboard.detect.search import Method
from onboard.detect.weights import load_weights, shipped_weights
from onboard.geo.tie import Tie
from onboard.schema.controls import (
    Control,
    Flush,
    GiveVerdict,
    Input,
    NameSource,
    NoteOrders,
    SetClock,
    SetEffort,
    SetThreshold,
)
from onboard.schema.messages import Coverage
from onboard.schema.settings import Settings
from onboard.swath.lines import Lines
from onboard.swath.navigation import STOPPED_M_S, Navigator
from onboard.swath.stream import Hole, SideStream
from onboard.swath.tile import Tile

_TILES_AT_ONCE = 12  # each step's code stays in the cache for them all
_PINGS = (Ping, PingBlock)
_SILENCE_S = 2.0  # pings may be this late
Event = Sighting | Coverage | Stretch | Tie | GiveVerdict | Flush
TileWatcher = Callable[[Side, Tile], None]


def method_of(settings: Settings) -> Method:
    """Loads the weights that these settings name."""
    detect = settings.detect
    weights = load_weights(Path(detect.weights)) if detect.weights else shipped_weights()
    return Method(detect.min_score, weights, has_network=detect.verifier)


@dataclass(slots=True)
class _Rung:
    """Where one side stands on the ladder."""

    side: Side
    changes: deque[SetEffort]  # that are not yet due
    level: int = FULL_EFFORT
    searched_to: int = -1  # the index of the last ping that was searched

    def next_effort(self) -> Effort:
        while self.changes and self.changes[0].after.get(self.side, -1) <= self.searched_to:
            self.level = min(max(self.changes.popleft().level, 0), FULL_EFFORT)
        return LADDER[self.level]


@dataclass(slots=True)
class _Lane:
    side: Side
    stream: SideStream
    pipeline: Pipeline
    sighter: Sighter
    gauge: Gauge
    rung: _Rung
    source: str = ""
    swath: Swath | None = None  # of the latest tile
    is_silent: bool = False

    def __post_init__(self) -> None:
        rung = self.rung  # a stream that held its lane would keep its pings until the next collection
        self.stream.grain = lambda: rung.next_effort().grain


class _Examined(Struct, frozen=True):
    tile: Tile
    geometry: Geometry
    findings: list[Finding]
    conditions: Conditions


class Spotter:
    """Follows one track: an unbroken series of sources on one clock."""

    def __init__(
        self,
        settings: Settings,
        method: Method,
        track: str,
        on_tile: TileWatcher | None,
    ) -> None:
        keep_freed_memory()
        self._settings, self._track = settings, track
        self._on_tile, self._chances = on_tile, method.weights.chances
        self.navigator = Navigator(settings.navigation)
        self._lanes = {
            side: _Lane(
                side,
                SideStream(settings, self.navigator),
                Pipeline(method),
                Sighter(track, side),
                Gauge(settings.coverage, method.has_network),
                _Rung(side, deque()),
            )
            for side in SIDES
        }
        self._unix_offset_s = 0.0
        self._resets = 0
        self._lines = Lines(f"{track}/0")
        self._first_tie: Tie | None = None
        self._pose_times_s: dict[object, float] = {}

    def feed(self, record: Input) -> list[Event]:
        """Raises InputError for a ping or a pose that cannot be used."""
        if isinstance(record, Ping) and (lane := self._lanes.get(record.side)):
            # One that is like the last is as sound.
            if (loose := lane.stream.loose) and loose.take(record):
                return []
        elif isinstance(record, Pose):
            return self._add_pose(record)
        if isinstance(record, _PINGS):
            ping = record if isinstance(record, Ping) else record.first
            if fault := ping.fault():
                raise InputError(fault)
            lane = self._lanes[ping.side]
            stream, lane.is_silent = lane.stream, False
            if record is ping and stream.hold_first(ping):
                return []
            return list(self._search(ping.side, stream.add(record)))
        if isinstance(record, PoseBlock):
            times_s = record.columns["time_s"]
            events = self._notice_reset(tuple(record.columns), float(times_s[0]), float(times_s[-1]))
            self.navigator.add_block(record)
        else:
            events = self._apply(record)
        return events

    def _add_pose(self, pose: Pose) -> list[Event]:
        time_s, lanes = pose.time_s, self._lanes
        kind = pose.input_rank, pose.latitude is None, pose.easting_m is None, pose.heading_deg is None
        events = self._notice_reset(kind, time_s, time_s)
        self.navigator.add(pose)
        if lanes["port"].is_silent or lanes["starboard"].is_silent:
            events += self._silences(time_s - _SILENCE_S, HOLE_PIECE_S)
        return events

    def flush(self, side: Side | None = None) -> list[Event]:
        """Search the pings that are still waiting, on one side or both."""
        if side:
            self._lanes[side].is_silent = True
            return list(self._search(side, self._lanes[side].stream.flush()))
        events = [event for name in SIDES for event in self.flush(name)]
        if self._pose_times_s:
            events += self._silences(max(self._pose_times_s.values()), _SILENCE_S)
        return [*events, Flush()]

    def _silences(self, time_s: float, shortest_s: float) -> list[Event]:
        """The track that the vehicle has flown since a side fell silent."""
        return [
            event
            for side, lane in self._lanes.items()
            if lane.is_silent and (self.navigator.speed_m_s(time_s) or 0.0) >= STOPPED_M_S
            for event in self._search(side, lane.stream.skip_to(time_s, shortest_s))
        ]

    def searched_to(self) -> dict[Side, int]:
        """The index of each side's last ping that was searched."""
        return {side: lane.rung.searched_to for side, lane in self._lanes.items()}

    def _apply(self, control: Control) -> list[Event]:
        match control:
            case Flush(side, is_overloaded):
                events = self.flush(side)
                if side and is_overloaded:
                    self._lanes[side].stream.expect_overload()
                return events
            case SetEffort():
                for lane in self._lanes.values():
                    lane.rung.changes.append(control)
            case SetClock(unix_offset_s):
                self._unix_offset_s = unix_offset_s
            case SetThreshold(min_score):
                for lane in self._lanes.values():
                    lane.pipeline.min_score = min_score
            case GiveVerdict():
                return [control]
            case NoteOrders():
                pass
            case NameSource(name, side, first_index):
                for lane in [self._lanes[side]] if side else self._lanes.values():
                    if lane.stream.name_source(name, first_index):
                        lane.source, lane.rung.searched_to = name, max(lane.rung.searched_to, first_index - 1)
            case _:
                raise TypeError(f"expected a Ping or a Pose, not {type(control).__name__}")
        return []

    def _notice_reset(self, kind: object, first_s: float, last_s: float) -> list[Event]:
        """If navigation's clock steps back, finish with the old navigation and then forget it."""
        if not math.isfinite(first_s + last_s):
            raise InputError("a pose needs a finite time in seconds")
        events: list[Event] = []
        if first_s < self._pose_times_s.get(kind, -math.inf) - CLOCK_RESET_S:
            events = self.flush()
            self._pose_times_s.clear()
            self._resets += 1
            self._lines = Lines(f"{self._track}/{self._resets}")
            self.navigator = Navigator(self._settings.navigation)
            for lane in self._lanes.values():
                lane.stream.navigator = self.navigator
        self._pose_times_s[kind] = last_s
        return events

    def _search(self, side: Side, stretches: Iterable[Tile | Hole]) -> Iterator[Event]:
        """Tiles that come together take each step together, so that its code stays in the cache."""
        lane, cut = self._lanes[side], iter(stretches)
        # A change of effort names the tile that it follows, so while one is waiting no tile is cut early.
        while batch := list(islice(cut, 1 if lane.rung.changes else _TILES_AT_ONCE)):
            examined = iter(self._examine(lane, [one for one in batch if isinstance(one, Tile)]))
            for one in batch:
                if isinstance(one, Hole):
                    yield from self._report_hole(lane, one)
                else:
                    yield from self._report(lane, next(examined))

    def _examine(self, lane: _Lane, tiles: list[Tile]) -> list[_Examined]:
        if not tiles:
            return []
        effort, geometries = lane.rung.next_effort(), [geometry_of(tile, lane.side) for tile in tiles]
        findings, searches = lane.pipeline.findings(tiles, effort)
        conditions = map(lane.gauge.conditions, tiles, searches, repeat(effort), geometries)
        for tile, geometry in zip(tiles, geometries, strict=True):
            lane.rung.searched_to = max(
                lane.rung.searched_to, tile.passage.trail.origin_of(geometry.pings[-1])[1]
            )
        return list(map(_Examined, tiles, geometries, findings, conditions, strict=True))

    def _report_hole(self, lane: _Lane, hole: Hole) -> Iterator[Event]:
        for coverage in hole_coverage(
            hole, lane.side, lane.source, lane.swath, self.navigator, self._unix_offset_s
        ):
            if hole.pings:
                ends = map(lane.stream.trail.origin_of, (hole.pings[0], hole.pings[-1]))
                (coverage.source, coverage.first_ping), (last_source, last_ping) = ends
                coverage.last_ping = last_ping if last_source == coverage.source else None
            yield from (Stretch(coverage), coverage)

    def _report(self, lane: _Lane, examined: _Examined) -> Iterator[Event]:
        tile, geometry, findings, conditions = astuple(examined)
        chances = self._chances.chances(conditions.features, logit_of(lane.pipeline.min_score))
        if large := [finding for finding in findings if finding.spans is not None]:
            chances *= 1 - absorbed_shares(large, tile.core_m, geometry, self._settings.coverage.size_m)
        coverage, percents, lane.swath = tile_coverage(
            tile, lane.side, geometry, conditions, chances, lane.swath, self._unix_offset_s
        )
        passage, start_s, coverage.effort = tile.passage, geometry.times_s.item(0), lane.rung.level
        middle_s = start_s + coverage.duration_s / 2
        self._lines.advance(self.navigator, start_s, passage.now_s)
        if tie := passage.navigator.tie(middle_s, passage.now_s):
            self._first_tie = self._first_tie or tie
            yield tie.aligned(self._first_tie)
        # The map needs a stretch before its looks are matched. A subscriber hears of it after them.
        yield (stretch := Stretch(coverage, percents, self._lines.at(middle_s), middle_s))
        yield from lane.sighter.sightings(tile, findings, self._lines, self._unix_offset_s)
        if self._on_tile:
            self._on_tile(lane.side, tile)
        yield stretch.message()
