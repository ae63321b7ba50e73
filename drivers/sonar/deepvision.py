"""DeepVision: .dvs files, and the DSSP serial protocol."""

import math
import struct
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from drivers.device import Connection, Device, SonarSetup
from drivers.framing import READ_BYTES, Framer, Framing, byte_sum
from drivers.links import Address, Link, SerialLink
from drivers.reading import Notes, ReadOptions
from drivers.records import (
    MAX_RANGE_M,
    MAX_SAMPLES,
    MIN_SAMPLES,
    SIDES,
    InputError,
    Ping,
    PingBlock,
    Pose,
    PoseBlock,
    Record,
)

RESET, PULSE, PERIODS, SAMPLING, SAMPLE_COUNT, START = 0xAB, 0x11, 0x12, 0x21, 0x25, 0x01
DECIMATION_STEP_M = 0.1781303e-3
BAUD_CODES = {115_200: 694, 230_400: 347, 460_800: 173, 921_600: 86, 1_000_000: 80}
DEFAULT_SAMPLES, MOST_SAMPLES = 500, 4000
PACKET_HEADER = struct.Struct(">2sHBBBH")
_COMMAND_BAUD = 9600
_RESET_KEY = 0x05060708
_RESET_SETTLE_S = 0.1
# Start and sweep in Hz of the two transducer families, and periods in the pulse.
_PULSES = {"low": (320_000, 40_000), "high": (640_000, 60_000)}
_PULSE_PERIODS = 32
_BOTH_SIDES_PEAK = 0b11001
_FILE_HEADER = struct.Struct("<IffiBB")
_FILE_POSE = [("latitude", "<f8"), ("longitude", "<f8"), ("speed_m_s", "<f4"), ("heading_deg", "<f4")]


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is of this format."""
    if len(head) < _FILE_HEADER.size:
        return False
    version, sample_m, rate_hz, count, left, right = _FILE_HEADER.unpack_from(head)
    is_sane = (
        MIN_SAMPLES <= count <= MAX_SAMPLES and 0 < sample_m * count <= MAX_RANGE_M and 0 <= rate_hz < 1000
    )
    return version == 1 and is_sane and left + right in (1, 2) and max(left, right) == 1


def _looks_like_fix(data: bytes, start: int) -> bool:
    if len(data) < start + 16:
        return False
    return all(1e-5 < abs(radians) <= math.pi for radians in struct.unpack_from("<dd", data, start))


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    notes.sonar = "DeepVision"
    notes.assume("the file has no clock: pings are timed by its stated rate, and contacts have no time")
    with path.open("rb") as file:
        head = file.read(64)
        _, sample_m, rate_hz, count, *present = _FILE_HEADER.unpack_from(head)
        sides = [side for side, is_present in zip(SIDES, present, strict=True) if is_present]
        pings = np.dtype([*_FILE_POSE, *((side, "u1", count) for side in sides)])
        # One open-source logger leaves out the header's padding and writes starboard first.
        fixes = [_looks_like_fix(head, start) for start in (_FILE_HEADER.size, _FILE_HEADER.size + 2)]
        is_unpadded = (
            fixes[0]
            if fixes[0] != fixes[1]
            else (path.stat().st_size - _FILE_HEADER.size) % pings.itemsize == 0
        )
        if is_unpadded:
            notes.assume("the header is unpadded, so starboard is taken to come first")
            pings = np.dtype([*_FILE_POSE, *((side, "u1", count) for side in reversed(sides))])
        file.seek(_FILE_HEADER.size + (0 if is_unpadded else 2))
        first = 0
        while piece := file.read(max(READ_BYTES // pings.itemsize, 1) * pings.itemsize):
            notes.bytes_read += len(piece)
            if len(piece) % pings.itemsize:
                notes.damage["bytes outside any whole packet"] += len(piece) % pings.itemsize
            rows = np.frombuffer(piece, pings, len(piece) // pings.itemsize)
            if not len(rows):
                break
            times_s = np.arange(first, first + len(rows)) / (rate_hz or 750 / (sample_m * count))
            first += len(rows)
            with np.errstate(all="ignore"):
                columns = {
                    name: np.degrees(rows[name], dtype=float)
                    for name in ("latitude", "longitude", "heading_deg")
                }
                speeds = np.where(rows["speed_m_s"] > 0, rows["speed_m_s"].astype(float), np.nan)
            yield PoseBlock({"time_s": times_s, "speed_m_s": speeds} | columns)
            for side in sides:
                yield PingBlock.unscaled(
                    Ping(side, float(times_s[0]), rows[side][0], sample_m * count), times_s, rows[side]
                )
            if options.skim:
                break


def command(register: int, value: int) -> bytes:
    """One command, framed for the wire."""
    body = struct.pack(">BHI", 0xF5, register, value)
    return body + bytes([sum(body) % 256])


def decimation(setup: SonarSetup) -> int:
    """The sampling step, in the sonar's own units."""
    return max(round(setup.range_m / (setup.samples or DEFAULT_SAMPLES) / DECIMATION_STEP_M), 1)


def start_commands(setup: SonarSetup, baud: int) -> list[bytes]:
    """In the order that they are sent."""
    start_hz, sweep_hz = _PULSES[setup.frequency]
    return [
        command(RESET, _RESET_KEY),
        command(PULSE, round(sweep_hz * 1.666667 / _PULSE_PERIODS) << 16 | round(start_hz * 0.0131072)),
        command(PERIODS, _PULSE_PERIODS << 16),
        command(SAMPLING, decimation(setup) << 16 | _BOTH_SIDES_PEAK),
        command(SAMPLE_COUNT, setup.samples or DEFAULT_SAMPLES),
        command(START, BAUD_CODES[baud]),
    ]


def _packet_size(buffer: bytes, start: int) -> int:
    _, size, mark, _, sides, _ = PACKET_HEADER.unpack_from(buffer, start)
    return size + 6 if mark == 0x11 and sides & 3 and MIN_SAMPLES <= size - 4 <= 2 * MOST_SAMPLES else 0


FRAMING = Framing(
    b"\xfe\x05",
    PACKET_HEADER.size,
    _packet_size,
    lambda buffer, start, end: byte_sum(buffer, start, end - 1) % 256 == buffer[end - 1],
)


class DeepVision(Device):
    """A serial sonar that sends both sides in each packet."""

    default_baud = 921_600
    clock_wrap_s = 65.536

    def __init__(self, address: Address, notes: Notes, setup: SonarSetup) -> None:
        super().__init__(address, notes)
        self._setup = setup
        self._framer = Framer(FRAMING, notes)
        self._sample_m: float | None = None
        self._stamp_ms = -1

    def start(self, link: Link, is_slow: bool) -> None:
        baud = self.address.baud or self.default_baud
        self.stop(link)
        time.sleep(_RESET_SETTLE_S)
        link.write(b"".join(start_commands(self._setup, baud)[1:]))
        if isinstance(link, SerialLink):
            link.set_baud(baud)
        self._sample_m = decimation(self._setup) * DECIMATION_STEP_M

    def stop(self, link: Link) -> None:
        if isinstance(link, SerialLink):
            link.set_baud(_COMMAND_BAUD)
        link.write(command(RESET, _RESET_KEY))

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        pings: list[Ping | Pose] = []
        for packet in self._framer.packets(data):
            *_, present, stamp_ms = PACKET_HEADER.unpack_from(packet)
            # The stamp is not confirmed to be a running clock.
            time_s, self._stamp_ms = stamp_ms / 1000 if stamp_ms != self._stamp_ms else math.nan, stamp_ms
            sides = [side for bit, side in enumerate(SIDES) if present >> bit & 1]
            samples = np.frombuffer(packet[PACKET_HEADER.size : -1], np.uint8)
            for index, side in enumerate(sides):
                own = samples[index :: len(sides)]
                pings.append(
                    Ping(
                        side,
                        time_s,
                        own,
                        self._sample_m * len(own) if self._sample_m else self._setup.range_m,
                    )
                )
        return pings


def connections(setup: SonarSetup) -> list[Connection]:
    """Raises InputError if this sonar cannot be run so."""
    setup.check("address")
    address = setup.address("address", "serial")
    if address.baud not in (None, *BAUD_CODES):
        raise InputError(
            f"sonar.address must have a baud of {', '.join(map(str, BAUD_CODES))} for a DeepVision"
        )
    return [Connection("sonar", setup.addresses["address"], partial(DeepVision, address, setup=setup))]
