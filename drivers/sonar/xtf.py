"""Streaming reader for Triton XTF. Packets are decoded megabytes at a time, as arrays."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from drivers.framing import Framer, Framing, file_pieces, gather
from drivers.reading import Notes, ReadOptions
from drivers.records import (
    CLOCK_RESET_S,
    SOUND_SPEED_M_S,
    InputError,
    Mount,
    Ping,
    PingBlock,
    Record,
    Side,
)
from drivers.sonar import xtf_layout as xtf
from drivers.sonar.orientation import reversed_sides
from drivers.sonar.xtf_navigation import PACKET_TYPES, XtfNavigation, calendar_s

_MAX_PACKET_BYTES = 1 << 22
_MAX_CHANNELS = 64
_LARGEST_WEIGHT = 30  # some writers leave garbage in the field
_RANGE_JITTER = 1e-3
_ABSENT_PINGS = 3
_ABSENT_S = 1.5  # a band with no ping this near in time is absent
_SIDES: dict[int, Side] = {xtf.PORT: "port", xtf.STARBOARD: "starboard"}
_PADS_EACH_CHANNEL = {str(version).encode() for version in range(303, 313)}
_size_field = struct.Struct("<10xI").unpack_from


def _packet_size(buffer: bytes, start: int) -> int:
    (size,) = _size_field(buffer, start)
    return size if 14 <= size <= _MAX_PACKET_BYTES else 0


FRAMING = Framing(xtf.PACKET_MARKER, 14, _packet_size, size_bytes=(10, 11, 12, 13))


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is of this format."""
    if len(head) < xtf.HEADER_STEP_BYTES or head[0] != xtf.FILE_MARK:
        return False
    header = np.frombuffer(head, xtf.FILE_HEADER, 1)[0]
    return 0 < int(header["sonar_channels"]) + int(header["bathymetry_channels"]) <= _MAX_CHANNELS


def read(path: Path, options: ReadOptions, notes: Notes) -> Iterator[Record]:
    """The log's pings and poses, in order. What is skipped or assumed goes in `notes`."""
    with path.open("rb") as file:
        decoder = _Decoder(file.read(16 * xtf.HEADER_STEP_BYTES), options, notes)
    framer = Framer(FRAMING, notes)
    for piece, is_last in file_pieces(path, options, notes, decoder.header_bytes):
        buffer, starts, ends = framer.split(piece, is_last)
        if starts:
            with np.errstate(all="ignore"):
                records = list(decoder.decode(buffer, np.fromiter(starts, int), np.fromiter(ends, int)))
            yield from records


def _ibm_to_float(words: np.ndarray) -> np.ndarray:
    exponents = ((words >> 24) & 0x7F).astype(np.int32) - 64
    return np.ldexp((words & 0xFFFFFF).astype(np.float32), 4 * exponents - 24)


def _period_s(times_s: np.ndarray) -> float:
    steps_s = np.diff(np.unique(times_s))
    return float(np.median(steps_s)) if len(steps_s) else np.inf


class _Decoder:
    def __init__(self, head: bytes, options: ReadOptions, notes: Notes) -> None:
        header = np.frombuffer(head, xtf.FILE_HEADER, 1)[0]
        channel_count = int(header["sonar_channels"]) + int(header["bathymetry_channels"])
        used_bytes = xtf.FILE_HEADER.itemsize + channel_count * xtf.CHANNEL_INFO.itemsize
        self.header_bytes = -(-used_bytes // xtf.HEADER_STEP_BYTES) * xtf.HEADER_STEP_BYTES
        if len(head) < self.header_bytes:
            raise InputError("the XTF header is cut short")
        slots = (self.header_bytes - xtf.FILE_HEADER.itemsize) // xtf.CHANNEL_INFO.itemsize
        self._infos = np.frombuffer(head, xtf.CHANNEL_INFO, slots, xtf.FILE_HEADER.itemsize)
        self._notes = notes
        self._is_padded = header["program"].startswith(b"Isis") and header["version"] in _PADS_EACH_CHANNEL
        self._navigation = XtfNavigation(header["navigation_units"] != xtf.NAVIGATION_IN_METRES, notes)
        self._ranked = self._rank_channels(options, channel_count)
        self._heard_s: dict[int, float] = {}
        self._reversed: set[Side] | None = None
        self._ranges_m: dict[int, float] = {}
        notes.sonar = header["sonar"].partition(b"\0")[0].decode("latin-1").strip()
        notes.assume("XTF records no time zone: times are taken as UTC")

    def _rank_channels(self, options: ReadOptions, declared: int) -> list[list[int]]:
        """Each side's channels, the wanted band first."""
        infos, sides = self._infos, []
        for kind, side in _SIDES.items():
            channels = np.flatnonzero((infos["kind"] == kind) & np.isin(infos["sample_bytes"], (1, 2, 4)))
            # Slots past the declared count serve only where the count leaves a side out.
            channels = channels[channels < declared] if (channels < declared).any() else channels
            rising = sorted(channels.tolist(), key=lambda channel: infos["frequency_khz"][channel])
            ranked = rising[::-1] if options.frequency == "high" else rising
            sides += [ranked] if ranked else []
            for channel in rising:
                use = "used" if channel == ranked[0] else "used only where that is absent"
                self._notes.channels.append(f"{side} {infos['frequency_khz'][channel]:g} kHz ({use})")
        if not sides:
            raise InputError("the XTF header declares no side-scan channel")
        return sides

    def _best_band(self, ranked: list[int], channels: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        """The rows of the wanted band and, wherever that is absent, of the next."""
        is_taken, heard_s = channels == ranked[0], np.array([-np.inf, np.inf])
        for better, channel in pairwise(ranked):
            own_s = np.append(self._heard_s.get(better, -np.inf), times_s[channels == better])
            self._heard_s[better], heard_s = float(own_s[-1]), np.sort(np.append(heard_s, own_s))
            rows = np.flatnonzero(channels == channel)
            after = np.searchsorted(heard_s, times_s[rows])
            absent_s = min(_ABSENT_PINGS * max(map(_period_s, (own_s[1:], times_s[rows]))), _ABSENT_S)
            is_absent = (
                np.minimum(times_s[rows] - heard_s[after - 1], heard_s[after] - times_s[rows]) > absent_s
            )
            if is_absent.any():
                # Next to the wanted band too, or its start and end would each leave a hole.
                is_absent |= ~np.isin(times_s[rows], heard_s) & (np.diff(heard_s)[after - 1] > 2 * absent_s)
                is_taken[rows[is_absent]] = True
                self._notes.assume(
                    f"{self._infos['frequency_khz'][channel]:g} kHz is searched where the other is absent"
                )
        return np.flatnonzero(is_taken)

    def _near_first(self, blocks: list[PingBlock]) -> list[PingBlock]:
        """Port is meant to be stored far to near, and starboard near to far. Not every converter does so."""
        if self._reversed is None:
            self._reversed = reversed_sides(
                {block.first.side: block.samples for block in sorted(blocks, key=len)}
            )
        for block in blocks:
            if block.first.side in (self._reversed or ()):
                block.samples, block.first.samples = block.samples[:, ::-1], block.first.samples[::-1]
                self._notes.assume(
                    f"{block.first.side} is stored the wrong way round, as its water column shows"
                )
        return blocks

    def decode(self, buffer: bytes, starts: np.ndarray, ends: np.ndarray) -> Iterator[Record]:
        kinds = np.frombuffer(buffer, np.uint8)[starts + 2]
        is_ping = (kinds == xtf.SONAR) & (ends - starts >= xtf.PING_HEADER.itemsize)
        ping_starts, ping_ends = starts[is_ping], ends[is_ping]
        pings: list[Record] = []
        if len(ping_starts):
            headers = gather(buffer, ping_starts, xtf.PING_HEADER)[:, 0]
            times_s = calendar_s(headers) + headers["hundredths"] / 100
            # Poses run ahead of their pings, so they must not run past a reset of the clock.
            resets = np.flatnonzero(np.diff(times_s) < -CLOCK_RESET_S) + 1
            for first, last in pairwise([0, *resets.tolist(), len(times_s)]):
                part = slice(first, last)
                pings.append(self._navigation.from_pings(headers[part], times_s[part]))
                blocks = self._channels(
                    buffer, ping_starts[part], ping_ends[part], headers["channels"][part], times_s[part]
                )
                pings += self._near_first(list(blocks))
        for kind in sorted(set(kinds[~is_ping].tolist())):
            packets = starts[(kinds == kind) & (ends - starts >= 64) & ~is_ping]
            poses = None
            if kind in PACKET_TYPES and len(packets):
                poses = self._navigation.from_packets(buffer, packets, kind)
            if poses is None:
                self._notes.unused[f"packets of type {kind}"] += int(np.sum(kinds[~is_ping] == kind))
            else:
                yield poses
        yield from pings

    def _channels(
        self, buffer: bytes, starts: np.ndarray, ends: np.ndarray, counts: np.ndarray, times_s: np.ndarray
    ) -> Iterator[PingBlock]:
        """Walk the channels of all packets side by side."""
        packets = np.arange(len(starts))
        offsets = starts + xtf.PING_HEADER.itemsize
        found = []
        for position in range(min(int(counts.max()), _MAX_CHANNELS)):
            has_more = (counts[packets] > position) & (offsets + xtf.CHANNEL_HEADER.itemsize <= ends[packets])
            packets, offsets = packets[has_more], offsets[has_more]
            headers = gather(buffer, offsets, xtf.CHANNEL_HEADER)[:, 0]
            channels = np.minimum(headers["channel"], len(self._infos) - 1)
            samples = headers["samples"].astype(np.int64)
            samples = np.where(samples > 0, samples, self._infos["legacy_samples"][channels])
            offsets = offsets + xtf.CHANNEL_HEADER.itemsize
            stops = offsets + samples * self._infos["sample_bytes"][channels]
            fits = (stops <= ends[packets]) & (channels == headers["channel"])
            if not fits.all():
                self._notes.damage["channels that overrun their packet"] += int(np.sum(~fits))
            ranges_m = headers["slant_range_m"]
            ranges_m = np.where(ranges_m > 0, ranges_m, headers["duration_s"] * SOUND_SPEED_M_S / 2)
            is_ground = self._infos["correction"][channels] == xtf.ALREADY_GROUND_RANGE
            ranges_m = np.where(
                is_ground & (headers["ground_range_m"] > 0), headers["ground_range_m"], ranges_m
            )
            columns = (packets, channels, offsets, samples, ranges_m, headers["weight"])
            found.append([column[fits] for column in columns])
            if self._is_padded:
                stops += (starts[packets] - stops) % 64
            packets, offsets = packets[fits], stops[fits]
        if not found:
            return
        packets, channels, offsets, samples, ranges_m, weights = map(np.concatenate, zip(*found, strict=True))
        for ranked in self._ranked:
            rows = self._best_band(ranked, channels, times_s[packets])
            rows = rows[np.argsort(packets[rows], kind="stable")]
            holds_range = np.abs(np.diff(ranges_m[rows])) <= _RANGE_JITTER * ranges_m[rows[1:]]
            is_alike = holds_range & (np.diff(samples[rows]) == 0) & (np.diff(channels[rows]) == 0)
            changes = np.flatnonzero(~is_alike) + 1
            for run in np.split(rows, changes) if len(rows) else ():
                channel = int(channels[run[0]])
                block = self._block(
                    channel,
                    float(ranges_m[run[0]]),
                    times_s[packets[run]],
                    self._samples(buffer, offsets[run], int(samples[run[0]]), channel),
                )
                weight = np.where(np.abs(weights[run].astype(np.int32)) > _LARGEST_WEIGHT, 0, weights[run])
                block.scales[:] = np.exp2(-weight.astype(np.float32))
                yield block

    def _samples(self, buffer: bytes, offsets: np.ndarray, count: int, channel: int) -> np.ndarray:
        info = self._infos[channel]
        size = int(info["sample_bytes"])
        is_ieee = size == 4 and info["sample_format"] == xtf.IEEE_FLOAT
        samples = gather(buffer, offsets, np.dtype("<f4" if is_ieee else f"<u{size}"), count)
        if size == 4 and info["sample_format"] == xtf.IBM_FLOAT:
            samples = _ibm_to_float(samples)
        return samples[:, ::-1] if info["kind"] == xtf.PORT else samples

    def _block(self, channel: int, range_m: float, times_s: np.ndarray, samples: np.ndarray) -> PingBlock:
        info = self._infos[channel]
        if not abs(range_m - self._ranges_m.get(channel, 0.0)) <= _RANGE_JITTER * range_m:
            self._ranges_m[channel] = range_m
        offsets = [float(info[name]) for name in ("forward_m", "starboard_m", "yaw_deg")]
        first = Ping(
            _SIDES[int(info["kind"])],
            float(times_s[0]),
            samples[0],
            self._ranges_m.get(channel, range_m),
            mount=Mount(*(offset if abs(offset) < 1000 else 0.0 for offset in offsets)),
            is_ground_range=bool(info["correction"] == xtf.ALREADY_GROUND_RANGE),
        )
        return PingBlock.unscaled(first, times_s, samples)
