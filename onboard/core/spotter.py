"""The first half of the core: pings and poses in, looks at objects and coverage out."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from drivers.records import CLOCK_RESET_S, SIDES, InputError, Ping, PingBlock, Pose, PoseBlock, Side
from onboard.compiled.memory import keep_freed_memory
from onboard.contacts.coverage import hole_coverage, tile_coverage
from onboard.contacts.sighting import Sighter, Sighting
from onboard.detect.effort import FULL_EFFORT, LADDER, Effort
from onboard.detect.pipeline import Pipeline
from onboard.detect.search import Method
from onboard.detect.weights import load_weights, shipped_weights
from onboard.schema.controls import Control, Flush, Input, NameSource, SetClock, SetEffort
from onboard.schema.messages import Coverage
from onboard.schema.settings import Settings
from onboard.swath.navigation import Navigator
from onboard.swath.stream import Hole, SideStream
from onboard.swath.tile import Tile

_PINGS = (Ping, PingBlock)
Event = Sighting | Coverage
TileWatcher = Callable[[Side, Tile], None]


def method_of(settings: Settings) -> Method:
    """Loads the weights that these settings name."""
    detect = settings.detect
    weights = load_weights(Path(detect.weights)) if detect.weights else shipped_weights()
    return Method(detect.min_score, weights, has_network=detect.verifier)


@dataclass(slots=True)
class _Lane:
    side: Side
    stream: SideStream
    pipeline: Pipeline
    sighter: Sighter
    changes: deque[SetEffort]  # that are not yet due
    source: str = ""
    effort: int = FULL_EFFORT
    searched_to: int = -1  # the index of the last ping that was searched

    def __post_init__(self) -> None:
        self.stream.coarseness = lambda: self.next_effort().coarseness

    def next_effort(self) -> Effort:
        while self.changes and self.changes[0].after.get(self.side, -1) <= self.searched_to:
            self.effort = min(max(self.changes.popleft().level, 0), FULL_EFFORT)
        return LADDER[self.effort]


class Spotter:
    """Follows one track: an unbroken series of sources on one clock."""

    def __init__(
        self,
        settings: Settings,
        method: Method,
        track: str,
        on_tile: TileWatcher | None,
        wants_footprints: bool,
    ) -> None:
        keep_freed_memory()
        self._settings, self._track = settings, track
        self._on_tile, self._wants_footprints = on_tile, wants_footprints
        self.navigator = Navigator(settings.navigation)
        self._lanes = {
            side: _Lane(
                side, SideStream(settings, self.navigator), Pipeline(method), Sighter(track, side), deque()
            )
            for side in SIDES
        }
        self._unix_offset_s = 0.0
        self._resets = 0
        self._pose_times_s: dict[object, float] = {}

    def feed(self, record: Input) -> list[Event]:
        """Raises InputError for a ping or a pose that cannot be used."""
        if isinstance(record, _PINGS):
            ping = record if isinstance(record, Ping) else record.first
            if fault := ping.fault():
                raise InputError(fault)
            stream = self._lanes[ping.side].stream
            if record is ping and stream.hold(ping):
                return []
            return list(self._search(ping.side, stream.add(record)))
        if isinstance(record, Pose):
            kind: object = (
                record.input_rank,
                record.latitude is None,
                record.easting_m is None,
                record.heading_deg is None,
            )
            events = self._notice_reset(kind, record.time_s, record.time_s)
            self.navigator.add(record)
        elif isinstance(record, PoseBlock):
            times_s = record.columns["time_s"]
            events = self._notice_reset(tuple(record.columns), float(times_s[0]), float(times_s[-1]))
            self.navigator.add_block(record)
        else:
            events = self._apply(record)
        return events

    def flush(self, side: Side | None = None) -> list[Event]:
        """Search the pings that are still waiting, on one side or both."""
        sides = [side] if side else SIDES
        return [event for name in sides for event in self._search(name, self._lanes[name].stream.flush())]

    def searched_to(self) -> dict[Side, int]:
        """The index of each side's last ping that was searched."""
        return {side: lane.searched_to for side, lane in self._lanes.items()}

    def _apply(self, control: Control) -> list[Event]:
        match control:
            case Flush(side, is_overloaded):
                events = self.flush(side)
                if side and is_overloaded:
                    self._lanes[side].stream.expect_overload()
                return events
            case SetEffort():
                for lane in self._lanes.values():
                    lane.changes.append(control)
            case SetClock(unix_offset_s):
                self._unix_offset_s = unix_offset_s
            case NameSource(name, side, first_index):
                for lane in [self._lanes[side]] if side else self._lanes.values():
                    if lane.stream.name_source(name, first_index):
                        lane.source, lane.searched_to = name, max(lane.searched_to, first_index - 1)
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
            self.navigator = Navigator(self._settings.navigation)
            for lane in self._lanes.values():
                lane.stream.navigator = self.navigator
        self._pose_times_s[kind] = last_s
        return events

    def _search(self, side: Side, stretches: Iterable[Tile | Hole]) -> Iterator[Event]:
        lane, offset_s = self._lanes[side], self._unix_offset_s
        for tile in stretches:
            if isinstance(tile, Hole):
                yield hole_coverage(tile, side, lane.source, offset_s)
                continue
            findings = lane.pipeline.findings(tile, lane.next_effort())
            yield from lane.sighter.sightings(tile, findings, f"{self._track}/{self._resets}", offset_s)
            coverage = tile_coverage(tile, side, offset_s, self._wants_footprints)
            coverage.clutter, coverage.effort = lane.pipeline.roughness, lane.effort
            lane.searched_to = max(lane.searched_to, coverage.last_ping or 0)
            if self._on_tile:
                self._on_tile(side, tile)
            yield coverage
