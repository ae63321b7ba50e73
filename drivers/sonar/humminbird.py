"""Humminbird recordings: NAME.DAT, with one .SON file for each beam in the folder NAME."""

import heapq
import math
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drivers.framing import Framing, file_packets
from drivers.reading import Notes, ReadOptions
from drivers.records import EARLIEST_UNIX_S, MAX_SAMPLES, InputError, Ping, Pose, Record, Side

MARKER = b"\xc0\xde\xab\x21"
TIME_MS, EASTING, NORTHING, HEADING, SPEED, DEPTH, SAMPLE_COUNT, _END = (
    0x81,
    0x82,
    0x83,
    0x84,
    0x85,
    0x87,
    0xA0,
    0x21,
)
EARTH_RADIUS_M, FLATTENING_FACTOR = 6_378_388.0, 1.0067642927
SAMPLE_M = 0.0188
_BEAMS: dict[Side, str] = {"port": "b002.son", "starboard": "b003.son"}
_LONGEST_HEADER = 160
_SMALLEST_DAT, _LARGEST_DAT, _LARGEST_ONIX_DAT = 48, 512, 4096
_FIRST_BYTES, _LITTLE_ENDIAN_SIZES, _ONIX_MARK = (0xC1, 0xC3, 0xC4), (96, 100), b"BeamMask="


def recognises(head: bytes) -> bool:
    """Whether this is the whole of a .DAT file."""
    return (_SMALLEST_DAT <= len(head) <= _LARGEST_DAT and head[0] in _FIRST_BYTES) or (
        _ONIX_MARK in head and len(head) <= _LARGEST_ONIX_DAT
    )


def _start_s(content: bytes, notes: Notes) -> int:
    """Unix time, or 0 where the file has none. An Onix keeps its beam mask in that place."""
    (start_s,) = struct.unpack_from(
        "<I" if len(content) in _LITTLE_ENDIAN_SIZES else ">I", content.ljust(24), 20
    )
    if _ONIX_MARK in content or start_s < EARLIEST_UNIX_S or start_s.to_bytes(4).endswith(bytes(3)):
        notes.assume("the start time is not stored, so contacts have no time")
        return 0
    return int(start_s)


class _Headers:
    """Models differ in their tags. One header is walked, and its layout reused while it fits."""

    def __init__(self) -> None:
        self._tags: tuple[int, ...] = ()
        self._layout = struct.Struct("")

    def values(self, buffer: bytes, start: int) -> tuple[dict[int, int], int] | None:
        """Each tag's value, and the header's size."""
        fits = self._tags and len(buffer) - start >= self._layout.size
        fields = self._layout.unpack_from(buffer, start) if fits else ()
        if not fields or fields[::2] != self._tags:
            at, tags, codes = start + len(MARKER), [], ">4x"
            while at < min(start + _LONGEST_HEADER, len(buffer)) and buffer[at] != _END:
                tags.append(buffer[at])
                codes, at = (codes + "Bi", at + 5) if buffer[at] >= 0x80 else (codes + "BB", at + 2)
            if at >= len(buffer) or buffer[at] != _END or not {TIME_MS, SAMPLE_COUNT} <= set(tags):
                return None
            self._tags, self._layout = (*tags, _END), struct.Struct(codes + "B")
            fields = self._layout.unpack_from(buffer, start)
        return dict(zip(fields[::2], fields[1::2], strict=False)), self._layout.size

    def size(self, buffer: bytes, start: int) -> int:
        header = self.values(buffer, start)
        return (
            header[1] + header[0][SAMPLE_COUNT]
            if header and 0 < header[0][SAMPLE_COUNT] <= MAX_SAMPLES
            else 0
        )


def _pose(values: dict[int, int], time_s: float) -> Pose:
    pose = Pose(time_s, altitude_m=values.get(DEPTH, 0) / 10 or None)
    if values.get(EASTING) or values.get(NORTHING):
        spherical = 2 * math.atan(math.exp(values.get(NORTHING, 0) / EARTH_RADIUS_M)) - math.pi / 2
        pose.latitude = math.degrees(math.atan(FLATTENING_FACTOR * math.tan(spherical)))
        pose.longitude = math.degrees(values.get(EASTING, 0) / EARTH_RADIUS_M)
        pose.heading_deg = (values[HEADING] & 0xFFFF) / 10 if HEADING in values else None
        pose.speed_m_s = (values.get(SPEED, 0) & 0xFFFF) / 10 or None
    return pose


def _records(path: Path, options: ReadOptions, notes: Notes) -> Iterator[tuple[dict[int, int], np.ndarray]]:
    headers = _Headers()
    for packet in file_packets(path, Framing(MARKER, _LONGEST_HEADER, headers.size), options, notes):
        if header := headers.values(packet, 0):
            values, size = header
            yield values, np.frombuffer(packet, np.uint8, values[SAMPLE_COUNT], size)


def _beam(
    path: Path, side: Side, start_s: int, options: ReadOptions, notes: Notes
) -> Iterator[tuple[Ping, dict[int, int]]]:
    sample_m = SAMPLE_M
    if options.range_m:
        # A stated range is that of the usual ping. The first few are often shorter.
        counts = Counter(len(samples) for _, samples in _records(path, ReadOptions(skim=True), Notes()))
        sample_m = options.range_m / counts.most_common(1)[0][0] if counts else SAMPLE_M
    for values, samples in _records(path, options, notes):
        yield Ping(side, start_s + values[TIME_MS] / 1000, samples, sample_m * len(samples)), values


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    notes.sonar = "Humminbird"
    if options.range_m is None:
        notes.assume(
            f"the range is not stored: samples are taken as {100 * SAMPLE_M:g} cm apart; set it with --range"
        )
    start_s = _start_s(path.read_bytes(), notes)
    folders = [
        folder
        for folder in path.parent.iterdir()
        if folder.name.lower() == path.stem.lower() and folder.is_dir()
    ]
    files = {file.name.lower(): file for folder in folders for file in folder.iterdir()}
    beams = [
        _beam(files[name], side, start_s, options, notes) for side, name in _BEAMS.items() if name in files
    ]
    if not beams:
        raise InputError(
            f"its pings should be in {path.stem}/B002.SON and B003.SON beside it, and neither is there"
        )
    for side, name in _BEAMS.items():
        if name not in files:
            notes.assume(f"{path.stem}/{name.upper()} is missing, so {side} was not searched")
    posed_s = math.nan
    for ping, values in heapq.merge(*beams, key=lambda item: item[0].time_s):
        if ping.time_s != posed_s:
            posed_s = ping.time_s
            yield _pose(values, posed_s)
        yield ping
