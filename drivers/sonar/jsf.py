"""EdgeTech JSF. The file and the live data stream are the same sequence of messages."""

import math
import struct
from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from drivers.framing import Framer, Framing, file_pieces
from drivers.navigation.nmea import poses_in
from drivers.reading import Notes, ReadOptions
from drivers.records import KNOT_M_S, SIDES, SOUND_SPEED_M_S, Ping, Pose, Record

HEADER = struct.Struct("<2sBxHBBB3xi")  # marker, protocol, type, command, subsystem, channel, size
MARKER = b"\x01\x16"
SONAR_DATA, OLD_SONAR_DATA, NMEA, ATTITUDE, SITUATION = 80, 82, 2002, 2020, 2091
LOW_FREQUENCY, HIGH_FREQUENCY = 20, 21
SIDE_SCAN_SUBSYSTEMS = (20, 21, 22)
DATA_HEADER_BYTES, _OLD_DATA_HEADER_BYTES = 240, 80
POSITION_VALID, SPEED_VALID, HEADING_VALID, ALTITUDE_VALID, DEPTH_VALID, INTERPOLATED = (
    1 << bit for bit in (0, 2, 3, 6, 9, 13)
)
MINUTES_OF_ARC, UNITS_A_DEGREE = 2, 600_000
_METRES_A_UNIT = {1: 0.001, 3: 0.1, 4: 0.01}
_LARGEST_MESSAGE = 1 << 21
_LARGEST_OTHER_MESSAGE = 100_000
_SAMPLE_COUNT = struct.Struct("<32xH96xH")
_MB_SYSTEM_COMMENT = 17_229
_ANALYTIC = 1
_UNFILTERED_FORMATS = {2: "raw", 9: "analytic"}
_LARGEST_WEIGHT = 60
_PINGS_TO_CHOOSE = 12
# A frequency is in use while this many of the latest pings are its own: one may be switched off.
_FEWEST_PINGS, _LATEST_PINGS = 2, 128
_DATA = struct.Struct("<iI8xH12xH2xh44xiih24xHI16xi4xif4xhh8xh2xH20xh4xI16xH6xf")
_OLD_DATA = struct.Struct("<8xH2xIIIh10xH2xIHH")
_SITUATION = struct.Struct("<12xI12xddff4xff12xf")


def _message_size(buffer: bytes, start: int) -> int:
    _, protocol, kind, command, _, _, size = HEADER.unpack_from(buffer, start)
    largest = _LARGEST_OTHER_MESSAGE
    # A damaged size would hold up a live link, so a ping's is bounded by its own sample count.
    if kind == SONAR_DATA:
        largest = _LARGEST_MESSAGE
        if len(buffer) >= start + _SAMPLE_COUNT.size:
            high_bits, count = _SAMPLE_COUNT.unpack_from(buffer, start)
            largest = min(DATA_HEADER_BYTES + 4 * (count + ((high_bits & 0xF00) << 8)), largest)
    is_sane = (
        0 <= size <= largest
        and protocol < 64
        and command < 16
        and (0 < kind < 10_000 or kind == _MB_SYSTEM_COMMENT)
    )
    return HEADER.size + size if is_sane else 0


FRAMING = Framing(MARKER, HEADER.size, _message_size)


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is of this format."""
    return head.startswith(MARKER) and len(head) >= HEADER.size and _message_size(head, 0) > 0


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    notes.sonar = "EdgeTech"
    parser = JsfParser(options.frequency == "high", notes)
    for piece, is_last in file_pieces(path, options, notes):
        yield from parser.parse(piece, is_last)


def _day_s(year: int, day: int) -> float:
    return datetime(year, 1, 1, tzinfo=UTC).timestamp() + (day - 1) * 86400 if 1980 < year < 2200 else 0.0


class JsfParser:
    """For a file or a live link."""

    def __init__(self, wants_high: bool, notes: Notes, sound_speed_m_s: float = SOUND_SPEED_M_S) -> None:
        self._choose = max if wants_high else min
        self._notes, self._sound_speed_m_s = notes, sound_speed_m_s
        self._framer = Framer(FRAMING, notes)
        self._latest: deque[int] = deque()
        self._counts: Counter[int] = Counter()
        self._used: set[int] = set()
        self._chosen: int | None = None
        # The first pings wait until every frequency has had a chance to appear.
        self._early: list[tuple[int, Ping | Pose]] | None = []
        self._has_position = self._has_heading = False
        self._posed = (0, 0.0, 0)  # the subsystem, time and validity of the last pose

    def parse(self, data: bytes, is_last: bool = False) -> list[Ping | Pose]:
        """The records of each message that this data completes."""
        buffer, starts, ends = self._framer.split(data, is_last)
        found = self._early if self._early is not None else []
        view = memoryview(buffer)
        for start, end in zip(starts, ends, strict=True):
            _, _, kind, _, subsystem, channel, _ = HEADER.unpack_from(buffer, start)
            body = view[start + HEADER.size : end]
            try:
                if (
                    kind in (SONAR_DATA, OLD_SONAR_DATA)
                    and subsystem in SIDE_SCAN_SUBSYSTEMS
                    and channel < len(SIDES)
                ):
                    if kind == OLD_SONAR_DATA:
                        found.append((subsystem, self._old_data(body, channel)))
                        continue
                    for record in self._data(body, subsystem, channel):
                        found.append((subsystem, record))
                elif kind in (NMEA, ATTITUDE, SITUATION):
                    found += [(0, pose) for pose in self._sensor(kind, body)]
                else:
                    self._notes.unused[f"messages of type {kind}"] += 1
            except struct.error, ValueError:
                self._notes.damage[
                    f"messages of type {kind} that are malformed or in an unknown sample format"
                ] += 1
        if self._early is not None:
            first = [subsystem for subsystem, record in found if isinstance(record, Ping)][:_PINGS_TO_CHOOSE]
            if not is_last and 0 < len(first) < _PINGS_TO_CHOOSE:
                found[:] = found[-16 * _PINGS_TO_CHOOSE :]
                return []
            self._early = None if first else []
            self._latest.extend(first)
            self._counts.update(first)
            self._chosen = None
        wanted = [
            record for subsystem, record in found if not subsystem or self._is_chosen(subsystem, record)
        ]
        self._notes.channels = [
            f"subsystem {number} ({'used' if number in self._used else 'not used'})"
            for number in sorted(self._counts)
        ]
        return wanted

    def _is_chosen(self, subsystem: int, record: Ping | Pose) -> bool:
        counts = self._counts
        if isinstance(record, Ping):
            self._latest.append(subsystem)
            counts[subsystem] += 1
            is_changed = counts[subsystem] == _FEWEST_PINGS
            if len(self._latest) > _LATEST_PINGS:
                counts[oldest := self._latest.popleft()] -= 1
                is_changed |= counts[oldest] == _FEWEST_PINGS - 1
            self._chosen = None if is_changed else self._chosen
        if self._chosen is None:
            self._chosen = self._choose((one for one in counts if counts[one] >= _FEWEST_PINGS), default=None)
            self._used.add(self._chosen or subsystem)
        return self._chosen in (subsystem, None)

    def _ping(
        self,
        data: memoryview,
        channel: int,
        time_s: float,
        kind: int,
        count: int,
        first: int,
        sample_m: float,
        weight: int,
    ) -> Ping:
        is_complex = kind == _ANALYTIC
        if not 0 <= kind <= 9 or len(data) != 2 * count * (1 + is_complex):
            raise ValueError("the samples do not fill the message")
        samples: np.ndarray = np.frombuffer(data, "<u2" if kind == 0 else "<i2")
        if is_complex:
            samples = np.abs(samples.astype(np.float32).view(np.complex64))
        scale = 2.0**-weight if abs(weight) <= _LARGEST_WEIGHT else 1.0
        return Ping(
            SIDES[channel], time_s, samples, (first + count) * sample_m, first * sample_m, scale=scale
        )

    def _data(self, body: memoryview, subsystem: int, channel: int) -> list[Ping | Pose]:
        (
            seconds, first, high_bits, validity, kind, x, y, unit, count, interval_ns, depth_mm, altitude_mm,
            sound_speed, year, day, weight, heading, tenths_knot, day_ms, packet, layback_m,
        ) = _DATA.unpack_from(body)  # fmt: skip
        if kind in _UNFILTERED_FORMATS:
            # Until the chirp is compressed, an echo is smeared over the whole length of the pulse.
            name = _UNFILTERED_FORMATS[kind]
            self._notes.damage[
                f"pings in data format {kind} ({name}, before matched filtering), which cannot be searched"
            ] += 1
            return []
        if packet > 1:
            raise ValueError("a ping split over several packets")
        time_s = seconds + day_ms % 1000 / 1000 if seconds else _day_s(year, day) + day_ms / 1000
        sound_speed = sound_speed if 1300 < sound_speed < 1800 else self._sound_speed_m_s
        count += (high_bits & 0xF00) << 8
        ping = self._ping(
            body[DATA_HEADER_BYTES:],
            channel,
            time_s,
            kind,
            count,
            first,
            interval_ns * 1e-9 * sound_speed / 2,
            weight,
        )
        # The two sides of a ping carry the same navigation.
        if not validity or self._posed == (subsystem, time_s, validity):
            return [ping]
        pose, self._posed = Pose(time_s), (subsystem, time_s, validity)
        if validity & POSITION_VALID and (x or y):
            self._has_position = True
            if unit == MINUTES_OF_ARC:
                pose.longitude, pose.latitude = x / UNITS_A_DEGREE, y / UNITS_A_DEGREE
            elif unit in _METRES_A_UNIT:
                pose.easting_m, pose.northing_m = x * _METRES_A_UNIT[unit], y * _METRES_A_UNIT[unit]
            pose.layback_m = None if validity & INTERPOLATED else layback_m
        if validity & HEADING_VALID:
            # It is the towfish's compass, unless a gyro feeds it.
            self._has_heading, pose.magnetic_heading_deg = True, heading / 100
        pose.speed_m_s = tenths_knot / 10 * KNOT_M_S if validity & SPEED_VALID else None
        pose.altitude_m = altitude_mm / 1000 if validity & ALTITUDE_VALID else None
        pose.depth_m = depth_mm / 1000 if validity & DEPTH_VALID else None
        return [pose, ping]

    def _old_data(self, body: memoryview, channel: int) -> Ping:
        _, count, interval_ns, first, weight, kind, day_ms, year, day = _OLD_DATA.unpack_from(body)
        time_s, sample_m = _day_s(year, day) + day_ms / 1000, interval_ns * 1e-9 * self._sound_speed_m_s / 2
        return self._ping(
            body[_OLD_DATA_HEADER_BYTES:], channel, time_s, int(kind == 1), count, first, sample_m, weight
        )

    def _sensor(self, kind: int, body: memoryview) -> list[Pose]:
        """Sensor messages supply only what the pings' own headers lack."""
        seconds, milliseconds = struct.unpack_from("<ii", body)
        time_s = seconds + milliseconds % 1000 / 1000
        if kind == NMEA:
            poses = poses_in(bytes(body[12:]), time_s, self._notes)
        elif kind == ATTITUDE:
            heading, validity = struct.unpack_from("<Hi", body, 34)
            poses = [Pose(time_s, magnetic_heading_deg=heading / 100 if validity & 1 << 9 else None)]
        else:
            validity, latitude, longitude, depth_m, altitude_m, *velocity, heading_deg = (
                _SITUATION.unpack_from(body)
            )
            values = {
                "longitude": (1, longitude),
                "latitude": (2, latitude),
                "depth_m": (3, depth_m),
                "altitude_m": (4, altitude_m),
                "speed_m_s": (6, math.hypot(*velocity)),
                "heading_deg": (10, heading_deg),
            }
            poses = [
                Pose(time_s, **{name: value for name, (bit, value) in values.items() if validity >> bit & 1})
            ]
        for pose in poses:
            if self._has_position:
                pose.latitude = pose.longitude = None
            if self._has_heading:
                pose.heading_deg = None
        return poses
