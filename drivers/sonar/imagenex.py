"""Imagenex 872 YellowFin: its .872 files, and the polled TCP link."""

import math
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from drivers.device import Connection, Device, SonarSetup
from drivers.framing import Framing, file_packets
from drivers.links import Address, Link
from drivers.navigation.nmea import poses_in
from drivers.reading import Notes, ReadOptions
from drivers.records import SIDES, InputError, Ping, Pose, Record, Side

SAMPLES = 1000
RECORD_BYTES, REPLY_BYTES, REPLY_HEADER_BYTES, REQUEST_BYTES = 4096, 1013, 12, 27
PERIODS_MS = {
    10: 57,
    20: 57,
    30: 63,
    40: 76,
    50: 90,
    60: 102,
    80: 129,
    100: 156,
    125: 190,
    150: 223,
    200: 290,
}
LONGEST_HIGH_FREQUENCY_M = 50
_FIRST_RANGE_INDEX = 5
_DEFAULT_GAIN, _EVEN_BALANCE = 40, 30
_SLOW_PERIOD_S = 1.0
_QUIET_S, _UNANSWERED_S = 0.1, 0.6
_MONTHS = b"janfebmaraprmayjunjulaugsepoctnovdec"


def _ping(side: Side, time_s: float, data: bytes, start: int, range_m: float, step: int = 1) -> Ping:
    return Ping(side, time_s, np.frombuffer(data, np.uint8, SAMPLES, start)[::step], range_m)


def _record_size(buffer: bytes, start: int) -> int:
    return RECORD_BYTES if struct.unpack_from(">HH", buffer, start + 8) == (RECORD_BYTES, SAMPLES) else 0


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is of this format."""
    return head.startswith(b"872") and len(head) >= 12 and _record_size(head, 0) > 0


@lru_cache(maxsize=4)
def _midnight_s(date: bytes) -> float:
    day, month, year = date.lower().split(b"-")
    return datetime(int(year), _MONTHS.index(month) // 3 + 1, int(day), tzinfo=UTC).timestamp()


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    notes.sonar = "Imagenex 872"
    notes.assume("the file's local time is taken as UTC")
    sentences = b""
    for record in file_packets(path, Framing(b"872", 12, _record_size), options, notes):
        try:
            hours, minutes, seconds = map(int, record[31:39].split(b":"))
            time_s = (
                _midnight_s(record[19:30])
                + 3600 * hours
                + 60 * minutes
                + seconds
                + float(record[40:44].strip(b"\0"))
            )
            range_m = record[71] or dict(enumerate(PERIODS_MS, _FIRST_RANGE_INDEX))[record[46]]
        except ValueError, KeyError:
            notes.damage["pings with an unreadable time or range"] += 1
            continue
        if record[3000:4094] != sentences:
            sentences = record[3000:4094]
            yield from poses_in(sentences, time_s, notes)
        yield _ping("port", time_s, record, 1000, range_m, step=-1)
        yield _ping("starboard", time_s, record, 2000, range_m)


def request(setup: SonarSetup, side: Side) -> bytes:
    """The bytes that ask for one ping."""
    command = bytearray(REQUEST_BYTES)
    command[0], command[1], command[3], command[26] = 0xFE, 0x44, round(setup.range_m), 0xFD
    command[7] = 0 if setup.frequency == "low" else 2 if setup.range_m <= LONGEST_HIGH_FREQUENCY_M else 1
    command[8] = _DEFAULT_GAIN if setup.gain is None else setup.gain
    command[10], command[18] = _EVEN_BALANCE, 2 * SIDES.index(side)
    return bytes(command)


class Imagenex(Device):
    """Each request gets one reply, which has no checksum and does not name its side."""

    can_ping_slowly = True

    def __init__(self, address: Address, notes: Notes, setup: SonarSetup) -> None:
        super().__init__(address, notes)
        self._setup = setup
        self._period_s: float | None = None
        self._awaited: Side | None = None
        self._next: Side = "port"
        self._ping_s = self._heard_s = -math.inf
        self._reply = b""
        # Bytes 0 and 2 and the last, as on the sister model, until a clean reply shows otherwise.
        self._signature = b"IX\xfc"

    def start(self, link: Link, is_slow: bool) -> None:
        self._period_s = _SLOW_PERIOD_S if is_slow else PERIODS_MS[round(self._setup.range_m)] / 1000

    def stop(self, link: Link) -> None:
        self._period_s = None

    def prompt(self, link: Link, now_s: float) -> float:
        if self._awaited or self._period_s is None:
            return _QUIET_S / 2
        if self._next == "port":
            if (wait_s := self._ping_s + self._period_s - now_s) > 0:
                return wait_s
            self._ping_s = now_s
        self._awaited, self._next = self._next, "starboard" if self._next == "port" else "port"
        self._reply, self._heard_s = b"", now_s
        link.write(request(self._setup, self._awaited))
        return _QUIET_S / 2

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        if self._awaited is None:
            return []
        if data:
            self._reply, self._heard_s = (self._reply + data)[-8 * REPLY_BYTES :], now_s
        reply, quiet_s = self._reply, now_s - self._heard_s
        if len(reply) == REPLY_BYTES and quiet_s > _QUIET_S:
            self._signature = bytes((reply[0], reply[2], reply[-1]))
        starts = range(len(reply) - REPLY_BYTES + 1)
        start = next(
            (
                at
                for at in starts
                if bytes((reply[at], reply[at + 2], reply[at + REPLY_BYTES - 1])) == self._signature
            ),
            None,
        )
        if start is None and quiet_s < (_QUIET_S if starts else _UNANSWERED_S):
            return []
        side, self._awaited = self._awaited, None
        if start is None:
            self.notes.damage["requests without a whole reply"] += 1
            return []
        return [_ping(side, self._ping_s, reply, start + REPLY_HEADER_BYTES, self._setup.range_m)]


def connections(setup: SonarSetup) -> list[Connection]:
    """Raises InputError if this sonar cannot be run so."""
    if setup.is_listen_only:
        raise InputError(
            "sonar.listen_only cannot work with an Imagenex 872, which only answers requests; "
            "pass its pings in "
            "with the zeromq driver"
        )
    setup.check("address")
    if setup.range_m not in PERIODS_MS:
        raise InputError(
            f"sonar.range_m must be one of {', '.join(map(str, PERIODS_MS))} for an Imagenex 872"
        )
    make = partial(Imagenex, setup.address("address", "tcp"), setup=setup)
    return [Connection("sonar", setup.addresses["address"], make)]
