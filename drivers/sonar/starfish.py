"""Tritech StarFish Scanline logs (.logdoc)."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from drivers.framing import Framing, file_packets
from drivers.reading import Notes, ReadOptions
from drivers.records import SIDES, Ping, Pose, Record

if TYPE_CHECKING:
    from pyproj import Proj

SIGNATURE = b"StarfishScanlineLog"
FIRST_RECORD = 65_664
POSITION, HEADING, ALTITUDE, SPEED, PING = 0x21, 0x20, 0x29, 0x22, 0x26
HEADER = struct.Struct("<4sBBH4BH2xI")
_BLOCK_HEADER = struct.Struct("<12xfI")
_LARGEST_PAYLOAD = 1 << 18
_SCALARS = {HEADING: ("heading_deg", 1.0), ALTITUDE: ("altitude_m", 1.0), SPEED: ("speed_m_s", 1 / 3.6)}


def _record_size(buffer: bytes, start: int) -> int:
    _, version, *_, length = HEADER.unpack_from(buffer, start)
    return HEADER.size + length + 1 if version == 1 and length <= _LARGEST_PAYLOAD else 0


def _is_intact(buffer: bytes, start: int, end: int) -> bool:
    """The last byte is the XOR of those before it. Folding one big integer is quicker than a loop."""
    value, bits = int.from_bytes(buffer[start + 4 : end]), 8 << (end - start - 5).bit_length()
    while bits > 8:
        bits //= 2
        value = (value >> bits) ^ (value & ((1 << bits) - 1))
    return value == 0


def recognises(head: bytes) -> bool:
    return head.startswith(SIGNATURE)


@cache
def _utm(zone: int, is_south: bool) -> Proj:
    from pyproj import Proj

    if not 1 <= zone <= 60:
        raise ValueError("no such UTM zone")
    return Proj(proj="utm", zone=zone, south=is_south, ellps="WGS84")


@lru_cache(maxsize=4)
def _position(payload: bytes) -> tuple[float, float]:
    band, zone, northing_m, easting_m = struct.unpack_from("<cBdd", payload)
    longitude, latitude = _utm(zone, band.upper() < b"N")(easting_m, northing_m, inverse=True)
    return latitude, longitude


@lru_cache(maxsize=4)
def _minute_s(year: int, month: int, day: int, hour: int, minute: int) -> float:
    return datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp()


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    notes.sonar = "Tritech StarFish"
    notes.assume("times are taken as UTC, and samples as display values")
    framing = Framing(b"\xff" * 4, HEADER.size, _record_size, _is_intact)
    pose = Pose(0.0)
    for record in file_packets(path, framing, options, notes, FIRST_RECORD):
        _, _, kind, *minute, milliseconds, _ = HEADER.unpack_from(record)
        try:
            if kind == POSITION:
                pose.latitude, pose.longitude = _position(record[HEADER.size : HEADER.size + 18])
            elif kind in _SCALARS:
                name, factor = _SCALARS[kind]
                setattr(pose, name, struct.unpack_from("<d", record, HEADER.size)[0] * factor or None)
            elif kind == PING:
                time_s = pose.time_s = _minute_s(*minute) + milliseconds / 1000
                yield pose
                pose, at = Pose(0.0), HEADER.size
                for side in SIDES:
                    range_m, count = _BLOCK_HEADER.unpack_from(record, at)
                    at += _BLOCK_HEADER.size + count
                    yield Ping(side, time_s, np.frombuffer(record, np.uint8, count, at - count), range_m)
            else:
                notes.unused[f"records of kind {kind:#x}"] += 1
        except struct.error, ValueError:
            notes.damage["malformed records"] += 1
