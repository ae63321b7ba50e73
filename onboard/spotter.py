"""The first half of the core: pings and poses in, looks at objects and coverage out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from drivers.records import CLOCK_RESET_S, SIDES, InputError, Ping, PingBlock, Pose, PoseBlock, Side
from onboard.compiled.memory import keep_freed_memory
from onboard.contacts.coverage import altitude_at, hole_coverage, tile_coverage, turn_rad, unix_time
from onboard.contacts.locate import Look, orientation_deg, place_of
from onboard.contacts.measure import Shape, measure
from onboard.contacts.stitch import Piece, Stitcher
from onboard.controls import Control, Flush, Input, NameSource, SetClock, SetEffort
from onboard.detect.effort import FULL_EFFORT, LADDER
from onboard.detect.finding import Finding
from onboard.detect.pipeline import Pipeline
from onboard.detect.search import Method
from onboard.detect.weights import load_weights, shipped_weights
from onboard.messages import Coverage
from onboard.settings import Settings
from onboard.swath.navigation import Navigator
from onboard.swath.stream import Hole, SideStream
from onboard.swath.tile import Tile


@dataclass(slots=True)
class Sighting:
    look: Look
    absorbed: list[str]  # keys of earlier looks that turned out to be parts of this one
    finding: Finding
    shape: Shape


_TURN_SPAN_M, _NOTICEABLE_STRETCH = 5.0, 0.2
_PINGS = (Ping, PingBlock)
Event = Sighting | Coverage
TileWatcher = Callable[[Side, Tile, SideStream], None]


def method_of(settings: Settings) -> Method:
    """Loads the weights that these settings name."""
    detect = settings.detect
    weights = load_weights(Path(detect.weights)) if detect.weights else shipped_weights()
    return Method(detect.min_score, weights, has_network=detect.verifier)


def _curvature(stream: SideStream, side: Side, along_m: float, slant_m: float) -> float:
    """The track's, in radians a metre towards this side; 0 where it hardly stretches the picture."""
    start_m, stop_m = along_m - _TURN_SPAN_M / 2, min(along_m + _TURN_SPAN_M / 2, stream.trail.end_m)
    turned_rad = turn_rad(stream, stream.trail.time_at(start_m), stream.trail.time_at(stop_m))
    curvature = turned_rad / max(stop_m - start_m, 1.0) * (1 if side == "starboard" else -1)
    return curvature if abs(curvature) * slant_m > _NOTICEABLE_STRETCH else 0.0


@dataclass(slots=True)
class _Lane:
    stream: SideStream
    pipeline: Pipeline
    stitcher: Stitcher
    source: str = ""


class Spotter:
    """Follows one track: an unbroken series of sources on one clock."""

    def __init__(
        self, settings: Settings, method: Method, track: str, watcher: TileWatcher | None = None
    ) -> None:
        keep_freed_memory()
        self.effort = FULL_EFFORT
        self.unix_offset_s = 0.0
        self.is_charted = True  # whether anybody wants the footprint of each tile
        self._settings, self._track, self._watcher = settings, track, watcher
        self._navigator = Navigator(settings.navigation)
        self._lanes = {
            side: _Lane(SideStream(settings, self._navigator), Pipeline(method), Stitcher()) for side in SIDES
        }
        self._resets = 0
        self._pose_times_s: dict[object, float] = {}

    def feed(self, record: Input) -> list[Event]:
        if isinstance(record, _PINGS):
            ping = record if isinstance(record, Ping) else record.first
            if fault := ping.fault():
                raise InputError(fault)
            stream = self._lanes[ping.side].stream
            if record is ping and stream.hold(ping):
                return []
            return list(self._search(ping.side, stream.add(record)))
        if isinstance(record, Pose):
            kind: object = (record.latitude is None, record.easting_m is None, record.heading_deg is None)
            events = self._notice_reset(kind, record.time_s, record.time_s)
            self._navigator.add(record)
        elif isinstance(record, PoseBlock):
            times_s = record.columns["time_s"]
            events = self._notice_reset(tuple(record.columns), float(times_s[0]), float(times_s[-1]))
            self._navigator.add_block(record)
        else:
            events = self._obey(record)
        return events

    def _obey(self, control: Control) -> list[Event]:
        match control:
            case Flush(side, is_overloaded):
                events = self.flush(side)
                if side and is_overloaded:
                    self._lanes[side].stream.expect_overload()
                return events
            case SetEffort(level):
                self.effort = min(max(level, 0), FULL_EFFORT)
            case SetClock(unix_offset_s):
                self.unix_offset_s = unix_offset_s
            case NameSource(name, side, first_index):
                for lane in [self._lanes[side]] if side else self._lanes.values():
                    lane.source = name
                    lane.stream.name_source(name, first_index)
            case _:
                raise TypeError(f"expected a Ping or a Pose, not {type(control).__name__}")
        return []

    def flush(self, side: Side | None = None) -> list[Event]:
        sides = [side] if side else SIDES
        return [event for name in sides for event in self._search(name, self._lanes[name].stream.flush())]

    def _notice_reset(self, kind: object, first_s: float, last_s: float) -> list[Event]:
        """If navigation's clock steps back, finish with the old navigation and then forget it."""
        if not math.isfinite(first_s + last_s):
            raise InputError("a pose needs a finite time in seconds")
        events: list[Event] = []
        if first_s < self._pose_times_s.get(kind, -math.inf) - CLOCK_RESET_S:
            events = self.flush()
            self._pose_times_s.clear()
            self._resets += 1
            self._navigator = Navigator(self._settings.navigation)
            for lane in self._lanes.values():
                lane.stream.navigator = self._navigator
        self._pose_times_s[kind] = last_s
        return events

    def _search(self, side: Side, stretches: Iterable[Tile | Hole]) -> Iterator[Event]:
        lane = self._lanes[side]
        for stretch in stretches:
            if isinstance(stretch, Hole):
                yield hole_coverage(stretch, lane.stream, side, lane.source, self.unix_offset_s)
                continue
            coverage = tile_coverage(stretch, lane.stream, side, self.unix_offset_s, self.is_charted)
            for finding in lane.pipeline.findings(stretch, LADDER[self.effort]):
                if sighting := self._sighting(side, stretch, finding):
                    yield sighting
            coverage.clutter, coverage.effort = lane.pipeline.roughness, self.effort
            if self._watcher:
                self._watcher(side, stretch, lane.stream)
            yield coverage

    def _sighting(self, side: Side, tile: Tile, finding: Finding) -> Sighting | None:
        lane, layout = self._lanes[side], tile.echoes.layout
        altitude_m = altitude_at(
            lane.stream, finding.altitude_m, lane.stream.trail.time_at(finding.chip.along_m)
        )
        chip = finding.chip
        along_m, slant_m = (
            corner + cell * chip.cell_m
            for corner, cell in zip((chip.along_m, chip.slant_m), finding.seed, strict=True)
        )
        curvature = _curvature(lane.stream, side, along_m, slant_m)
        stitched = lane.stitcher.add(finding, measure(finding, altitude_m, layout.is_ground_range, curvature))
        if stitched is None:
            return None
        piece, absorbed = stitched
        keys = [self._key(side, number) for number in absorbed]
        return Sighting(self._look(side, layout, piece, altitude_m), keys, piece.portrait, piece.shape)

    def _key(self, side: Side, number: int) -> str:
        return f"{self._track}/{side}/{number}"

    def _look(self, side: Side, layout: Ping, piece: Piece, altitude_m: float | None) -> Look:
        stream, shape = self._lanes[side].stream, piece.shape
        clock_s = stream.trail.time_at(shape.along_m)
        source, ping = stream.trail.origin_at(shape.along_m)
        fix = stream.navigator.fix(clock_s, stream.now_s)
        return Look(
            key=self._key(side, piece.number),
            track=f"{self._track}/{self._resets}",
            clock_s=clock_s,
            speed_m_s=stream.speed_m_s,
            score=piece.score,
            evidence=shape.evidence,
            source=source,
            side=side,
            ping=ping,
            time=unix_time(clock_s, self.unix_offset_s),
            slant_range_m=math.hypot(shape.slant_m, altitude_m or 0)
            if layout.is_ground_range
            else shape.slant_m,
            ground_range_m=shape.ground_m,
            place=place_of(shape, fix, layout.mount, side) if fix else None,
            length_m=shape.length_m,
            width_m=shape.width_m,
            height_m=shape.height_m,
            orientation_deg=orientation_deg(shape, fix, side),
            shadow_length_m=shape.shadow_length_m,
            altitude_m=altitude_m,
            is_height_lower_bound=shape.is_height_lower_bound,
            is_size_distorted=bool(_curvature(stream, side, shape.along_m, shape.slant_m)),
        )
