"""SonarView's .svlog, and .svlz which is the same gzipped: Omniscan frames, with navigation between them."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from drivers.compressed import GZIP_MARK, unzipped
from drivers.framing import Framer, file_pieces
from drivers.navigation.mavlink import Autopilot
from drivers.navigation.nmea import poses_in
from drivers.reading import Notes, ReadOptions
from drivers.records import CLOCK_RESET_S, SIDES, InputError, Pose, Record, Side
from drivers.sonar import omniscan

_JSON_FAULTS = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    msgspec.DecodeError,
)
_ABEAM_DEG: dict[int, Side] = {90: "starboard", 270: "port"}
_HEAD_PIECES, _HEAD_PIECE_BYTES = 64, 1 << 12
_LONGEST_PAUSE_S = 6 * 3600


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is one."""
    if head.startswith(GZIP_MARK):
        head = b"".join(islice(unzipped(io.BytesIO(head), Notes(), _HEAD_PIECE_BYTES), _HEAD_PIECES))
    return head.startswith(b"BR") and bool(Framer(omniscan.FRAMING, Notes()).packets(head, is_last=True))


@lru_cache(16)
def _abeam(angle_deg: float, tolerance_deg: float) -> Side | None:
    abeam_deg = 90 if angle_deg % 360 < 180 else 270
    return _ABEAM_DEG[abeam_deg] if abs(angle_deg % 360 - abeam_deg) <= tolerance_deg else None


class _Log:
    def __init__(self, options: ReadOptions, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self.now_s, self._autopilot = 0.0, Autopilot()
        self._offsets_s: dict[Side, float] = {}
        self._declared: list[Side] = []

    def session(self, fields: dict[str, Any]) -> None:
        if not self._offsets_s and "timestamp" in fields:
            start = datetime.fromisoformat(fields["timestamp"])
            self.now_s = start.replace(tzinfo=start.tzinfo or UTC).timestamp()
        angles = [
            (device.get("options") or {}).get("transducer_deg", 0)
            for device in fields.get("session_devices") or ()
        ]
        self._declared = [side for angle in angles if (side := _abeam(float(angle), 45))]

    def pose(self, fields: dict[str, Any]) -> Pose | None:
        """The autopilot's clock is not the sonar's, so a pose takes its time from its place in the file."""
        return self._autopilot.pose_of(fields["message"]["type"], fields["message"], self.now_s)

    def place(self, profile: omniscan.Profile, source: int) -> None:
        """Give the ping its side, and move it from its device's clock to the log's."""
        ping = profile.ping
        side = (
            _abeam(profile.transducer_deg, 1)
            or (self._declared[0] if len(self._declared) == 1 else None)
            or self._options.side
        )
        side = side or (SIDES[profile.channel] if profile.channel < 2 else _abeam(profile.transducer_deg, 45))
        if side is None and source not in (1, 2):
            raise InputError("its pings do not say which side they look to; say so with --side")
        ping.side = side or SIDES[source - 1]
        offset_s = self._offsets_s.get(ping.side)
        if offset_s is None or not -CLOCK_RESET_S < ping.time_s + offset_s - self.now_s < _LONGEST_PAUSE_S:
            offset_s = self._offsets_s[ping.side] = self.now_s - ping.time_s
        ping.time_s += offset_s
        if ping.time_s > self.now_s:
            self.now_s = ping.time_s


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    notes.sonar = "Omniscan 450"
    notes.assume("navigation is matched to pings by its order in the file")
    log, framer = _Log(options, notes), Framer(omniscan.FRAMING, notes)
    for piece, is_last in file_pieces(path, options, notes):
        buffer, starts, ends = framer.split(piece, is_last)
        for start, end in zip(starts, ends, strict=True):
            message = omniscan.message_of(buffer, start)
            if message == omniscan.PROFILE:
                if profile := omniscan.profile_of(buffer, start, end, "port"):
                    log.place(profile, buffer[start + 6])
                    yield profile.ping
                else:
                    notes.damage["profiles shorter than they declare"] += 1
            elif message in (omniscan.SESSION, omniscan.MAVLINK_JSON):
                try:
                    fields = msgspec.json.decode(buffer[start + omniscan.HEADER.size : end - 2].rstrip(b"\0"))
                    if message == omniscan.SESSION:
                        log.session(fields)
                    elif pose := log.pose(fields):
                        yield pose
                except _JSON_FAULTS:
                    notes.damage["JSON messages that cannot be understood"] += 1
            elif message == omniscan.NMEA:
                yield from poses_in(buffer[start + omniscan.HEADER.size : end - 2], log.now_s, notes)
            else:
                notes.unused[f"messages with id {message}"] += 1
