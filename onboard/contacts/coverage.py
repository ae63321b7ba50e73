"""Describes what each tile searched and what each hole missed."""

import math

from drivers.records import EARLIEST_UNIX_S, Side
from onboard.contacts.locate import abeam
from onboard.schema.messages import Coverage, CoverageState
from onboard.swath.passage import Passage
from onboard.swath.stream import Hole
from onboard.swath.tile import Tile

# The far edge of the inner swath stands still at 1. Beyond this it sweeps backwards fast enough to smear.
_TURNING = 2.0
_NADIR_GAP = 0.25  # of the altitude: ground this near has no range resolution to speak of
_NO_BOTTOM_QUALITY, _TURNING_QUALITY = 0.5, 0.3
_COURSE_WANDER_RAD = 1.0  # a course from fixes swings by this much on a straight line
_TURN_LEVER_M = 30.0  # at longer ranges ordinary yaw would count as a turn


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


def tile_coverage(tile: Tile, side: Side, unix_offset_s: float, wants_footprint: bool) -> Coverage:
    """Its footprint is worked out only if `wants_footprint`."""
    layout, passage = tile.echoes.layout, tile.passage
    start_m, stop_m = tile.core_m
    start_s, stop_s = passage.trail.time_at(start_m), passage.trail.time_at(stop_m)
    tracked_m = float(tile.bottom[(tile.core_start + tile.core_stop) // 2]) * tile.cell_m
    altitude_m = tracked_m or passage.reading_at("altitude_m", start_m)
    drop_m = 0.0 if layout.is_ground_range else min(altitude_m or 0.0, layout.range_m)
    near_m, far_m = _NADIR_GAP * drop_m, math.sqrt(layout.range_m**2 - drop_m**2)

    valid_share = sum(tile.is_valid[tile.core_start : tile.core_stop].tolist()) / (
        tile.core_stop - tile.core_start
    )
    state: CoverageState = "searched" if valid_share > 0.5 else "gap"
    quality = valid_share
    if state == "searched" and not tracked_m and not layout.is_ground_range:
        state, quality = "no_bottom", quality * _NO_BOTTOM_QUALITY
    source, first_ping = passage.trail.origin_at(start_m)
    last_source, last_ping = passage.trail.origin_at(stop_m)
    coverage = Coverage(
        state=state,
        source=source,
        side=side,
        first_ping=first_ping,
        last_ping=last_ping if last_source == source else None,
        time=unix_time(start_s, unix_offset_s),
        duration_s=stop_s - start_s,
        length_m=stop_m - start_m,
        near_m=near_m,
        far_m=far_m,
        altitude_m=altitude_m,
        quality=quality,
        is_speed_nominal=passage.is_speed_nominal,
    )
    if abs(turn_rad(passage, start_s, stop_s)) * min(far_m, _TURN_LEVER_M) > _TURNING * max(
        coverage.length_m, 5.0
    ):
        coverage.state, coverage.quality = "turning", quality * _TURNING_QUALITY
    if wants_footprint:
        first, last = (passage.navigator.fix(time_s, passage.now_s) for time_s in (start_s, stop_s))
        if first and last and first.is_geographic == last.is_geographic:
            corners = ((first, near_m), (first, far_m), (last, far_m), (last, near_m))
            coverage.footprint = [
                abeam(fix, layout.mount, side, ground_m, drop_m) for fix, ground_m in corners
            ]
            coverage.path = [(fix.x, fix.y) for fix in (first, last)]
            coverage.frame = "wgs84" if first.is_geographic else "local"
    return coverage


def hole_coverage(hole: Hole, side: Side, source: str, unix_offset_s: float) -> Coverage:
    """For a stretch that made no tile."""
    return Coverage(
        state=hole.reason,
        source=source,
        side=side,
        time=unix_time(hole.start_s, unix_offset_s),
        duration_s=hole.stop_s - hole.start_s,
        length_m=hole.length_m,
    )
