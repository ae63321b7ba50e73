"""Where every source's records meet, in the one order that both the core and the recording see."""

import math
import threading
import time
from collections import deque

from drivers.records import SIDES, Ping, Pose, Side
from onboard.schema.controls import Flush, NameSource
from onboard.vehicle.recorder import MoveTrack, NewTrack, Recorder, weight_bytes
from onboard.vehicle.recording import Entry, Report

QUEUE_BYTES = 32 << 20
_RESUME_SHARE = 0.5
_RESERVE_SHARE = 1.25  # poses are small and precious, so they are refused last; controls never are


class Intake:
    """A bounded queue to the core. Whatever enters it is recorded."""

    def __init__(self, recorder: Recorder, queue_bytes: int = QUEUE_BYTES) -> None:
        self.pings = dict.fromkeys(SIDES, 0)
        self.dropped = dict.fromkeys(SIDES, 0)
        self.heard_s = dict.fromkeys(SIDES, -math.inf)
        self.depth_s = -math.inf
        self.depth_m = 0.0
        self._recorder, self._queue_bytes = recorder, queue_bytes
        self._lock = threading.Lock()
        self._queue: deque[Entry | NewTrack] = deque()
        self._bytes = 0
        self._sources: dict[Side, str] = {}
        self._is_shedding = False

    def put(self, *entries: Entry | NewTrack, source: str = "") -> None:
        """Queue these with nothing between them. Never waits for the core or the disk."""
        with self._lock:
            for entry in entries:
                if isinstance(entry, Ping):
                    self._put_ping(entry, source)
                elif isinstance(entry, NewTrack):
                    self._sources.clear()
                    self._queue_up(entry)
                elif not isinstance(entry, Pose) or self._bytes <= _RESERVE_SHARE * self._queue_bytes:
                    if isinstance(entry, Pose):
                        self._notice(entry)
                    self._queue_up(entry)

    def record(self, *entries: Entry | Report | MoveTrack) -> None:
        """For the recording alone: what the core has said, or has already been told."""
        with self._lock:
            for entry in entries:
                self._recorder.put(entry)

    def take(self) -> Entry | NewTrack | None:
        """The oldest entry, if there is one."""
        with self._lock:
            if not self._queue:
                return None
            self._bytes -= weight_bytes(self._queue[0])
            return self._queue.popleft()

    def __len__(self) -> int:
        return len(self._queue)

    def _notice(self, pose: Pose) -> None:
        if pose.depth_m is not None and math.isfinite(pose.depth_m):
            self.depth_m, self.depth_s = pose.depth_m, time.monotonic()

    def _queue_up(self, entry: Entry | NewTrack) -> None:
        self._bytes += weight_bytes(entry)
        self._queue.append(entry)
        self._recorder.put(entry)

    def _put_ping(self, ping: Ping, source: str) -> None:
        side, index = ping.side, self.pings[ping.side]
        self.pings[side], self.heard_s[side] = index + 1, time.monotonic()
        # One long hole costs less than pings thinned at random, which would spoil every tile.
        self._is_shedding = self._bytes > self._queue_bytes * (_RESUME_SHARE if self._is_shedding else 1)
        if self._is_shedding:
            if self._sources.pop(side, None) is not None:
                self._queue_up(Flush(side, is_overloaded=True))
            self.dropped[side] += 1
            self._recorder.put(ping, is_dropped=True)
            return
        if self._sources.get(side) != source:
            self._sources[side] = source
            self._queue_up(NameSource(source, side, index))
        self._queue_up(ping)
