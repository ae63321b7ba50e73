"""Takes steps of a logging computer's clock out of a log, where navigation shows that no time passed."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from drivers.reading import Notes
from drivers.records import CLOCK_RESET_S, METRES_A_DEGREE, Ping, PingBlock, Pose, PoseBlock, Record

_LEAST_STEP_ON_S = 10.0
_CONTEXT_ROWS, _CONTEXT_RECORDS = 1200, 6
_SPEED_WINDOW_S = 8.0
_UNDER_WAY_M_S = 0.3  # a vehicle that holds station may really have paused
_LONGEST_FIX_S = 4.0
_SINGLES = (Ping, Pose)


def _stream_and_times(record: Record) -> tuple[object, np.ndarray]:
    if isinstance(record, PoseBlock):
        return tuple(record.columns), record.columns["time_s"]
    if isinstance(record, PingBlock):
        return record.first.side, record.times_s
    return getattr(record, "side", None), np.array([record.time_s])


def _is_jump(step_s: np.ndarray | float) -> np.ndarray | bool:
    return (step_s > _LEAST_STEP_ON_S) | (step_s < -CLOCK_RESET_S)


def _fixes(records: Iterable[Record]) -> np.ndarray:
    """Rows of time, and of metres east and north, one for each new position."""
    poses = (
        pose
        for record in records
        if isinstance(record, Pose | PoseBlock)
        for pose in ([record] if isinstance(record, Pose) else record)
    )
    rows: list[tuple[float, float, float]] = []
    east_scale = 0.0
    for pose in poses:
        if pose.latitude is not None and pose.longitude is not None and abs(pose.latitude) <= 90:
            east_scale = east_scale or METRES_A_DEGREE * math.cos(math.radians(pose.latitude))
            rows.append((pose.time_s, pose.longitude * east_scale, pose.latitude * METRES_A_DEGREE))
        elif pose.easting_m is not None and pose.northing_m is not None:
            rows.append((pose.time_s, pose.easting_m, pose.northing_m))
    fixes = np.array(rows).reshape(-1, 3)
    return fixes[np.diff(fixes[:, 1:], axis=0, prepend=np.nan).any(axis=1)]


def _steps_s(fixes: np.ndarray) -> list[float]:
    """Each jump in time across which the vehicle went on as if there had been none."""
    steps_s, jumps_s = [], np.diff(fixes[:, 0])
    jumps = np.flatnonzero(_is_jump(jumps_s)).tolist()
    for earlier, index in zip([-1, *jumps], jumps, strict=False):
        before = fixes[earlier + 1 : index + 1]
        before = before[before[:, 0] >= fixes[index, 0] - _SPEED_WINDOW_S]
        if len(before) > 1 and (elapsed_s := before[-1, 0] - before[0, 0]) > 0:
            speed_m_s = math.dist(before[0, 1:], before[-1, 1:]) / elapsed_s
            passed_s = math.dist(fixes[index, 1:], fixes[index + 1, 1:]) / max(speed_m_s, 1e-9)
            if speed_m_s > _UNDER_WAY_M_S and passed_s < _LONGEST_FIX_S:
                steps_s.append(float(jumps_s[index] - passed_s))
    return steps_s


def _with_times(record: Record, times_s: np.ndarray) -> Record:
    if isinstance(record, PoseBlock):
        return PoseBlock(record.columns | {"time_s": times_s})
    if isinstance(record, PingBlock):
        return replace(record, times_s=times_s)
    return replace(record, time_s=float(times_s[0]))


class _Clock:
    def __init__(self, notes: Notes) -> None:
        self.latest_s: dict[object, float] = {}
        self.offsets_s: dict[object, float] = {}
        self._steps_s: list[float] = []
        self._notes = notes

    def release(self, past: Iterable[Record], held: list[Record]) -> Iterator[Record]:
        with np.errstate(all="ignore"):
            self._steps_s = [*self._steps_s[-8:], *_steps_s(_fixes([*past, *held]))]
        for record in held:
            stream, times_s = _stream_and_times(record)
            offsets_s = np.full(len(times_s), self.offsets_s.get(stream, 0.0))
            jumps_s = np.diff(times_s, prepend=self.latest_s.get(stream, times_s[0]))
            for index in np.flatnonzero(_is_jump(jumps_s)):
                for step_s in [
                    step_s for step_s in self._steps_s if abs(step_s - jumps_s[index]) < _LONGEST_FIX_S
                ][-1:]:
                    offsets_s[index:] -= step_s
                    self._notes.assume(
                        f"its clock was stepped by {step_s:.0f} s under way; later times follow the old clock"
                    )
            self.latest_s[stream], self.offsets_s[stream] = float(times_s[-1]), float(offsets_s[-1])
            yield _with_times(record, times_s + offsets_s) if offsets_s.any() else record


def without_clock_steps(records: Iterable[Record], notes: Notes) -> Iterator[Record]:
    """The same records in the same order. After a jump in time, some wait for the next fixes."""
    clock, held_rows = _Clock(notes), 0
    latest_s, offsets_s = clock.latest_s, clock.offsets_s
    held: list[Record] = []
    poses: deque[Record] = deque(maxlen=_CONTEXT_ROWS // 3)
    blocks: deque[Record] = deque(maxlen=2)
    for record in records:
        if isinstance(record, _SINGLES):
            stream: object = record.side if isinstance(record, Ping) else None
            last_s, rows = record.time_s, 1
            step_s = last_s - latest_s.get(stream, last_s)
            is_jump = step_s > _LEAST_STEP_ON_S or step_s < -CLOCK_RESET_S
        else:
            stream, times_s = _stream_and_times(record)
            last_s, rows = float(times_s[-1]), len(times_s)
            first_s = float(times_s[0])
            is_jump = bool(_is_jump(first_s - latest_s.get(stream, first_s)))
            is_jump = is_jump or bool(np.any(_is_jump(times_s[1:] - times_s[:-1])))
        if held or is_jump:
            held.append(record)
            held_rows += rows
            if held_rows >= _CONTEXT_ROWS and len(held) >= _CONTEXT_RECORDS:
                yield from clock.release([*blocks, *poses], held)
                poses.clear()
                blocks.clear()
                poses.extend(one for one in held if isinstance(one, Pose))
                blocks.extend(one for one in held if isinstance(one, PoseBlock))
                held, held_rows = [], 0
            continue
        latest_s[stream] = last_s
        if stream is None:
            poses.append(record)
        elif type(record) is PoseBlock:
            blocks.append(record)
        offset_s = offsets_s and offsets_s.get(stream)
        yield _with_times(record, _stream_and_times(record)[1] + offset_s) if offset_s else record
    yield from clock.release([*blocks, *poses], held) if held else ()
