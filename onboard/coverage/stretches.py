"""Describes what each tile searched and what each hole missed."""

import math
import operator
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from drivers.records import EARLIEST_UNIX_S, Mount, Side
from onboard.coverage.conditions import Conditions, Geometry
from onboard.geo.geodesy import offset_m
from onboard.schema.messages import Band, Coverage, CoverageState
from onboard.swath.beam import abeam
from onboard.swath.navigation import Fix, Navigator
from onboard.swath.passage import Passage
from onboard.swath.stream import Hole
from onboard.swath.tile import Tile

# The far edge of the inner swath stands still at 1. Beyond this it sweeps backwards fast enough to smear.
_TURNING = 2.0
_NADIR_GAP = 0.25  # of the altitude: ground this near has no range resolution to speak of
_NO_BOTTOM_QUALITY, _TURNING_QUALITY = 0.5, 0.3  # factors on `quality`
_COURSE_WANDER_RAD = 1.0  # a course from fixes swings by this much on a straight line
_TURN_LEVER_M = 30.0  # at longer ranges ordinary yaw would count as a turn
_JUMP_RATIO, _JUMP_SLACK_M = 1.3, 3.0  # a path this much longer than the track holds a jump
HOLE_PIECE_S = 10.0  # a longer hole is reported in pieces, so that its footprint follows the track
_MOST_HOLE_PIECES = 200  # that the footprint of one dropout is cut into
_SHARES = [percent / 100 for percent in range(256)]


class Swath(Struct, frozen=True):
    """What one side's footprint is drawn from."""

    mount: Mount
    side: Side
    drop_m: float
    far_m: float
    fix: Fix | None  # at its end


def unix_time(clock_s: float, unix_offset_s: float) -> float | None:
    """None if the clock does not know the date."""
    return clock_s + unix_offset_s if clock_s + unix_offset_s > EARLIEST_UNIX_S else None


def turn_rad(passage: Passage, start_s: float, stop_s: float) -> float:
    """How far the vehicle turned to starboard between two times."""
    navigator, now_s = passage.navigator, passage.now_s
    first_deg, last_deg = (
        navigator.reading("heading_deg", start_s, now_s),
        navigator.reading("heading_deg", stop_s, now_s),
    )
    least_rad = 0.0
    if first_deg is None or last_deg is None:
        if not (first := navigator.fix(start_s, now_s)) or not (last := navigator.fix(stop_s, now_s)):
            return 0.0
        first_deg, last_deg, least_rad = first.heading_deg, last.heading_deg, _COURSE_WANDER_RAD
    turned_rad = math.radians((last_deg - first_deg + 180) % 360 - 180)
    return turned_rad if abs(turned_rad) >= least_rad else 0.0


def geometry_of(tile: Tile, side: Side) -> Geometry:
    """From its first return or, failing that, from navigation."""
    layout, passage, (start_m, stop_m) = tile.echoes.layout, tile.passage, tile.core_m
    drop_m = 0.0 if layout.is_ground_range else min(_altitude_m(tile) or 0.0, layout.range_m)
    pings, times_s = passage.trail.pings_between(start_m, stop_m)
    turned_rad = turn_rad(passage, times_s.item(0), times_s.item(-1))
    return Geometry(
        drop_m,
        max(math.sqrt(layout.range_m**2 - drop_m**2), 0.01),
        turned_rad / max(stop_m - start_m, 5.0) * (1 if side == "starboard" else -1),
        pings,
        times_s,
    )


def _tracked_m(tile: Tile) -> float:
    return float(tile.bottom[(tile.core_start + tile.core_stop) // 2]) * tile.cell_m


def _altitude_m(tile: Tile) -> float | None:
    return _tracked_m(tile) or tile.passage.reading_at("altitude_m", tile.core_m[0])


@lru_cache(256)
def _edges_m(far_cm: int, count: int) -> list[float]:
    return [round(far_cm * band / count) / 100 for band in range(count + 1)]


def bands_of(far_m: float, percents: bytes) -> list[Band]:
    """Equal bands, from under the vehicle out to `far_m`."""
    edges_m = _edges_m(round(100 * far_m), len(percents) or 1)
    return list(map(Band, edges_m, edges_m[1:], map(_SHARES.__getitem__, percents), strict=False))


def _locate(coverage: Coverage, swath: Swath, first: Fix | None, first_drop_m: float) -> float:
    """In place: its footprint and path, up to the swath's fix. Returns the path's length."""
    if not (first and (last := swath.fix) and first.is_geographic == last.is_geographic):
        return 0.0
    near_m, far_m = coverage.near_m, coverage.far_m = _NADIR_GAP * swath.drop_m, swath.far_m
    coverage.footprint = [
        *abeam(first, swath.mount, swath.side, first_drop_m, near_m, far_m),
        *abeam(last, swath.mount, swath.side, swath.drop_m, far_m, near_m),
    ]
    coverage.path = [(first.x, first.y), (last.x, last.y)]
    coverage.frame = "wgs84" if first.is_geographic else "local"
    return math.hypot(*offset_m(coverage.path[0], coverage.path[1], first.is_geographic))


def tile_coverage(
    tile: Tile,
    side: Side,
    geometry: Geometry,
    conditions: Conditions,
    chances: np.ndarray,
    before: Swath | None,
    unix_offset_s: float,
) -> tuple[Coverage, bytes, Swath]:
    """The stretch, which begins where the swath `before` ended; each band's percent; and its own swath."""
    layout, passage, (start_m, stop_m) = tile.echoes.layout, tile.passage, tile.core_m
    start_s, stop_s, tracked_m = geometry.times_s.item(0), geometry.times_s.item(-1), _tracked_m(tile)
    quality, trust = conditions.heard_share, 100.0
    state: CoverageState = "searched" if quality > 0.5 else "gap"
    if not tracked_m and not layout.is_ground_range:
        # With no altitude either, it may all be open water.
        trust *= 1.0 if 0 < geometry.drop_m < geometry.far_m else _NO_BOTTOM_QUALITY
        state, quality = "no_bottom" if state == "searched" else state, quality * _NO_BOTTOM_QUALITY
    if state != "gap" and abs(geometry.curvature) * min(geometry.far_m, _TURN_LEVER_M) > _TURNING:
        state, quality = "turning", quality * _TURNING_QUALITY
    source, first_ping = passage.trail.origin_of(geometry.pings[0])
    last_source, last_ping = passage.trail.origin_of(geometry.pings[-1])
    coverage = Coverage(
        state=state,
        source=source,
        side=side,
        first_ping=first_ping,
        last_ping=last_ping if last_source == source else None,
        time=unix_time(start_s, unix_offset_s),
        duration_s=stop_s - start_s,
        length_m=stop_m - start_m,
        near_m=_NADIR_GAP * geometry.drop_m,
        far_m=geometry.far_m,
        altitude_m=tracked_m or _altitude_m(tile),
        clutter=conditions.roughness,
        quality=quality,
        is_speed_nominal=passage.is_speed_nominal,
        along_m=start_m,
    )
    swath = Swath(
        layout.mount, side, geometry.drop_m, geometry.far_m, passage.navigator.fix(stop_s, passage.now_s)
    )
    if not (tile.number and before and before.fix):
        before = replace(swath, fix=passage.navigator.fix(start_s, passage.now_s))
    path_m = _locate(coverage, swath, before.fix, before.drop_m)
    if path_m > _JUMP_RATIO * coverage.length_m + _JUMP_SLACK_M:
        trust *= coverage.length_m / path_m
    trust *= geometry.drop_m < layout.range_m
    shares = map(operator.mul, conditions.seen_shares, chances.tolist(), strict=True)
    # A share that is not a number counts as unsearched.
    return coverage, bytes([int(trust * share + 0.5) if share > 0 else 0 for share in shares]), swath


def hole_coverage(
    hole: Hole, side: Side, source: str, swath: Swath | None, navigator: Navigator, unix_offset_s: float
) -> Iterator[Coverage]:
    """For a stretch that made no tile. Its footprint is that of the latest `swath`."""
    duration_s = hole.stop_s - hole.start_s
    is_moving = hole.reason != "stopped"
    is_followed = swath and is_moving and navigator.fix(hole.start_s + duration_s / 2, hole.stop_s)
    pieces = min(max(int(duration_s / HOLE_PIECE_S), 1), _MOST_HOLE_PIECES) if is_followed else 1
    for piece in range(pieces):
        start_s = hole.start_s + duration_s * piece / pieces
        coverage = Coverage(
            state=hole.reason,
            source=source,
            side=side,
            time=unix_time(start_s, unix_offset_s),
            duration_s=duration_s / pieces,
            length_m=hole.length_m / pieces,
            along_m=hole.along_m + hole.length_m * piece / pieces,
        )
        if swath and is_followed:
            first, last = (navigator.fix(start_s + end * coverage.duration_s, hole.stop_s) for end in (0, 1))
            coverage.length_m = (
                _locate(coverage, replace(swath, fix=last), first, swath.drop_m) or coverage.length_m
            )
        yield coverage
