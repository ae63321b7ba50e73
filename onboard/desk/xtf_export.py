"""A mission's recordings, or any logs, as the sweeps of one XTF file for other tools."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, starmap

import numpy as np

from drivers.records import CLOCK_RESET_S, SIDES, Ping, PingBlock, Pose, Side, in_arrival_order
from drivers.simulator.sweeps import Sweep, sweeps_of
from onboard.schema.controls import Input, SetClock
from onboard.schema.settings import NavigationSettings
from onboard.swath.navigation import Navigator

_WAITING_SWEEPS = 200
_UNFIXED_SWEEPS = 2000  # are held back, until a position shows which frame the file's header must name


def _plain(ping: Ping, kind: np.dtype) -> Ping:
    """Linear amplitudes from the transducer outwards, as XTF has them."""
    samples = PingBlock.of([ping]).amplitudes()[0]
    lead = round(len(samples) * ping.start_m / (ping.range_m - ping.start_m))
    samples = samples if kind.kind == "f" else np.minimum(samples, np.iinfo(kind).max)
    return Ping(
        ping.side,
        ping.time_s,
        np.pad(samples, (lead, 0)).astype(kind),
        ping.range_m,
        mount=ping.mount,
        is_ground_range=ping.is_ground_range,
    )


def _in_time_order(pings: Iterable[Ping]) -> Iterator[Ping]:
    """Each side of a live sonar arrives in bursts of its own."""
    waiting: dict[Side, deque[Ping]] = {side: deque() for side in SIDES}
    for ping in pings:
        waiting[ping.side].append(ping)
        while all(waiting.values()) or len(waiting[ping.side]) > _WAITING_SWEEPS:
            yield min(filter(None, waiting.values()), key=lambda queue: queue[0].time_s).popleft()
    yield from heapq.merge(*waiting.values(), key=lambda ping: ping.time_s)


def _on_one_clock(records: Iterable[Input]) -> Iterator[Iterator[Input]]:
    """A track, cut wherever its clock steps back."""
    resets, latest_s = 0, dict[Side, float]()

    def resets_by(record: Input) -> int:
        nonlocal resets
        if isinstance(record, Ping):
            if record.time_s < latest_s.get(record.side, -math.inf) - CLOCK_RESET_S:
                resets += 1
                latest_s.clear()
            latest_s[record.side] = record.time_s
        return resets

    return (run for _, run in groupby(in_arrival_order(records), resets_by))


def _track_sweeps(records: Iterable[Input], settings: NavigationSettings) -> Iterator[Sweep]:
    """Each with the screened navigation of its moment, in Unix time."""
    navigator, unix_offset_s, depth_m = Navigator(settings), 0.0, None

    def pings() -> Iterator[Ping]:
        nonlocal unix_offset_s, depth_m
        for record in records:
            if isinstance(record, Ping):
                yield record
            elif isinstance(record, Pose):
                navigator.add(record)
                depth_m = depth_m if record.depth_m is None else record.depth_m
            elif isinstance(record, SetClock):
                unix_offset_s = record.unix_offset_s

    def placed(sweep: Sweep, unix_offset_s: float, depth_m: float | None) -> Sweep:
        time_s = sweep.pose.time_s
        now_s = time_s + settings.stale_s
        pose = Pose(max(time_s + unix_offset_s, 0.0), depth_m=depth_m, speed_m_s=navigator.speed_m_s(time_s))
        for name in ("heading_deg", "altitude_m", "pitch_deg", "layback_m"):
            setattr(pose, name, navigator.reading(name, time_s, now_s))
        if fix := navigator.fix(time_s, now_s):
            names = ("longitude", "latitude") if fix.is_geographic else ("easting_m", "northing_m")
            for name, value in zip((*names, "heading_deg"), (fix.x, fix.y, fix.heading_deg), strict=True):
                setattr(pose, name, value)
        return Sweep(pose, sweep.pings)

    # A sweep waits for the fixes after it, as a tile does, so that its place is not a guess.
    waiting: list[tuple[Sweep, float, float | None]] = []
    for sweep in sweeps_of(_in_time_order(pings())):
        waiting.append((sweep, unix_offset_s, depth_m))
        if len(waiting) == 2 * _WAITING_SWEEPS:
            yield from starmap(placed, waiting[:_WAITING_SWEEPS])
            del waiting[:_WAITING_SWEEPS]
    yield from starmap(placed, waiting)


def export_sweeps(tracks: Iterable[Iterable[Input]], settings: NavigationSettings) -> Iterator[Sweep]:
    """All with one type of sample, and positions in one frame: that of the first."""
    kind, is_local = None, None
    held: list[Sweep] = []
    runs = (run for records in tracks for run in _on_one_clock(records))
    for sweep in (sweep for run in runs for sweep in _track_sweeps(run, settings)):
        first, pose = sweep.pings[0], sweep.pose
        is_counted = (first.law, first.scale, first.offset) == (
            "linear",
            1,
            0,
        ) and first.samples.dtype.kind == "u"
        kind = kind or np.dtype("<u2" if is_counted and first.samples.itemsize <= 2 else "<f4")
        if is_local is None and (
            pose.latitude is not None or pose.easting_m is not None or len(held) > _UNFIXED_SWEEPS
        ):
            is_local = pose.easting_m is not None
        held.append(Sweep(pose, [_plain(ping, kind) for ping in sweep.pings]))
        if is_local is not None:
            for one in held:
                if is_local:
                    one.pose = replace(
                        one.pose, latitude=None, longitude=None, easting_m=one.pose.easting_m or 0.0
                    )
                else:
                    one.pose = replace(one.pose, easting_m=None, northing_m=None)
                yield one
            held.clear()
    yield from held
