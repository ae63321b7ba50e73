"""From a tile's findings to looks: measured, joined across tiles, and put on the chart."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from drivers.records import Ping, Side
from onboard.contacts.locate import Look, orientation_deg, place_of
from onboard.contacts.measure import Shape, measure
from onboard.contacts.stitch import Piece, Stitcher
from onboard.coverage.stretches import turn_rad, unix_time
from onboard.detect.finding import Finding
from onboard.swath.lines import Lines
from onboard.swath.passage import Passages
from onboard.swath.tile import Tile

_TURN_SPAN_M, _NOTICEABLE_STRETCH = 5.0, 0.2  # a turn is ignored until it stretches lengths by this share


@dataclass(slots=True)
class Sighting:
    """A look, with its picture."""

    look: Look
    absorbed: list[str]  # keys of earlier looks that turned out to be parts of this one
    finding: Finding
    shape: Shape


class Sighter:
    """Follows one side of one track."""

    def __init__(self, track: str, side: Side) -> None:
        self._prefix, self._side = f"{track}/{side}/", side
        self._stitcher, self._passages = Stitcher(), Passages()

    def sightings(
        self, tile: Tile, findings: Iterable[Finding], lines: Lines, unix_offset_s: float
    ) -> Iterator[Sighting]:
        """Those findings that are new objects, or better views."""
        self._passages.add(tile.passage)
        layout = tile.echoes.layout
        for finding in findings:
            chip, (row, column) = finding.chip, finding.seed
            along_m = chip.along_m + row * chip.cell_m
            altitude_m = finding.altitude_m or self._passages.at(along_m).reading_at("altitude_m", along_m)
            curvature = self._curvature(along_m, chip.slant_m + column * chip.cell_m)
            shape = measure(finding, altitude_m, layout.is_ground_range, curvature)
            if stitched := self._stitcher.add(finding, shape, len(tile.level) * tile.cell_m):
                piece, absorbed = stitched
                look = self._look(layout, piece, altitude_m, lines, unix_offset_s)
                yield Sighting(
                    look, [f"{self._prefix}{number}" for number in absorbed], piece.best_view, piece.shape
                )

    def _curvature(self, along_m: float, slant_m: float) -> float:
        """The track's, in radians a metre towards this side; 0 where it hardly stretches the picture."""
        passage = self._passages.at(along_m)
        start_m, stop_m = (
            max(along_m - _TURN_SPAN_M / 2, passage.start_m),
            min(along_m + _TURN_SPAN_M / 2, passage.trail.end_m),
        )
        turned_rad = turn_rad(passage, passage.trail.time_at(start_m), passage.trail.time_at(stop_m))
        curvature = turned_rad / max(stop_m - start_m, 1.0) * (1 if self._side == "starboard" else -1)
        return curvature if abs(curvature) * slant_m > _NOTICEABLE_STRETCH else 0.0

    def _look(
        self, layout: Ping, piece: Piece, altitude_m: float | None, lines: Lines, unix_offset_s: float
    ) -> Look:
        shape, side = piece.shape, self._side
        passage = self._passages.at(shape.along_m)
        clock_s = passage.trail.time_at(shape.along_m)
        source, ping = passage.trail.origin_at(shape.along_m)
        fix = passage.navigator.fix(clock_s, passage.now_s)
        return Look(
            key=f"{self._prefix}{piece.number}",
            track=lines.clock,
            line=lines.at(clock_s),
            clock_s=clock_s,
            speed_m_s=passage.speed_m_s,
            score=piece.score,
            evidence=shape.evidence,
            source=source,
            side=side,
            ping=ping,
            time=unix_time(clock_s, unix_offset_s),
            slant_range_m=math.hypot(shape.slant_m, altitude_m or 0)
            if layout.is_ground_range
            else shape.slant_m,
            ground_range_m=shape.ground_m,
            place=place_of(shape, fix, layout.mount, side, altitude_m or 0.0) if fix else None,
            length_m=shape.length_m,
            width_m=shape.width_m,
            height_m=shape.height_m,
            orientation_deg=orientation_deg(shape, fix, side),
            shadow_length_m=shape.shadow_length_m,
            altitude_m=altitude_m,
            is_height_lower_bound=shape.is_height_lower_bound,
            is_size_distorted=bool(self._curvature(shape.along_m, shape.slant_m)),
        )
