"""The most recent pings of one side at full resolution, to be resampled on demand."""

import math

import numpy as np
from msgspec import Struct
from numpy import float32
from numpy.typing import DTypeLike

from drivers.records import Ping, PingBlock
from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import fast_exp
from onboard.swath.resample import resample

SAMPLE_KINDS = tuple(map(np.dtype, (np.uint8, np.uint16, float32)))  # that are converted as they are
_NEPERS_A_DECIBEL = float32(math.log(10) / 20)
_SPARE_PINGS = 16
_ROOMY_SAMPLES = 1 << 19  # narrow pings are given this much room, and so are seldom moved
_SAMPLES_AT_ONCE = 1 << 18
_MOST_SAMPLES = 2048  # finer pings are averaged on the way in
_ALIGNED_SAMPLES = 0.01  # a sample that is out of place by less is not resampled
_CLOSEST_PINGS_M = 0.01  # closer pings are thinned, so a crawl cannot fill the memory


@kernel
def ping_positions(edges_m: np.ndarray, along_m: float, cell_m: float, rows: int) -> np.ndarray:
    """The edges of rows of cells, in pings, given the edges of pings in metres."""
    positions, ping = np.empty(rows + 1), 0
    for row in range(rows + 1):
        at_m = along_m + row * cell_m
        while ping < len(edges_m) - 2 and edges_m[ping + 1] <= at_m:
            ping += 1
        share = (at_m - edges_m[ping]) / max(edges_m[ping + 1] - edges_m[ping], 1e-9)
        positions[row] = ping + min(max(share, 0.0), 1.0)
    return positions


@kernel
def _sample(
    amplitudes: np.ndarray, edges_m: np.ndarray, place: tuple[float, float, float, float], out: np.ndarray
) -> None:
    along_m, cell_m, first_edge, step = place
    resample(amplitudes, ping_positions(edges_m, along_m, cell_m, len(out)), first_edge, step, out)


@kernel
def _space_evenly(edges_m: np.ndarray, start: int, stop: int, spacing_m: float) -> None:
    first_m = edges_m[start]
    for step in range(1, stop - start + 1):
        edges_m[start + step] = first_m + step * spacing_m


@helper
def _size(value: float32) -> float32:
    return abs(value) if abs(value) < float32(1e30) else float32(0)


@kernel
def to_amplitudes(
    samples: np.ndarray, scales: np.ndarray, offsets: np.ndarray, how: tuple[bool, bool], out: np.ndarray
) -> None:
    """|sample x scale + offset|, or 0 if that is not finite. `how` is: in decibels, and far end first."""
    is_decibel, is_backwards = how
    last = np.uint64(samples.shape[1] - 1)
    for row in range(len(out)):
        source, target, scale, offset = samples[row], out[row], scales[row], offsets[row]
        if is_decibel:
            for column in range(len(target)):
                level = float32(source[last - np.uint64(column) if is_backwards else np.uint64(column)])
                target[column] = level * scale + offset
            for column in range(len(target)):
                level = target[column]
                target[column] = _size(fast_exp(level * _NEPERS_A_DECIBEL)) if level > -np.inf else float32(0)
        elif is_backwards:
            for column in range(len(target)):
                target[column] = _size(float32(source[last - np.uint64(column)]) * scale + offset)
        else:
            for column in range(len(target)):
                target[column] = _size(float32(source[column]) * scale + offset)


def amplitudes_of(block: PingBlock, out: np.ndarray | None = None) -> np.ndarray:
    """Linear amplitudes as float32: finite, and never negative. A narrower `out` takes the nearest."""
    # Port is often stored far to near.
    is_backwards = block.samples.strides[1] < 0
    samples = block.samples[:, ::-1] if is_backwards else block.samples
    out = np.empty(samples.shape, float32) if out is None else out
    # Each other kind of array would be compiled for, perhaps in flight.
    kind = samples.dtype if samples.dtype in SAMPLE_KINDS else float32
    to_amplitudes(
        _plain(samples, kind),
        _plain(block.scales, float32),
        _plain(block.offsets, float32),
        (block.first.law == "decibel", is_backwards),
        out,
    )
    return out


def _plain(array: np.ndarray, kind: DTypeLike) -> np.ndarray:
    if array.flags.carray and array.dtype == kind:
        return array
    with np.errstate(all="ignore"):
        return np.array(array, kind, order="C")


class Echoes(Struct, frozen=True):
    """Some pings at full resolution, and where along track each one begins."""

    layout: Ping
    sample_m: float
    amplitudes: np.ndarray
    edges_m: np.ndarray

    def sample(self, along_m: float, slant_m: float, cell_m: float, out: np.ndarray) -> None:
        """Fill `out` with mean amplitudes in square cells, from that corner."""
        first_edge = (slant_m - self.layout.start_m) / self.sample_m
        _sample(self.amplitudes, self.edges_m, (along_m, cell_m, first_edge, cell_m / self.sample_m), out)


class EchoBuffer:
    """Collects one run's pings, all in the layout of its first."""

    def __init__(self, layout: Ping, start_m: float) -> None:
        self.layout = layout
        self._samples = math.ceil(len(layout.samples) / math.ceil(len(layout.samples) / _MOST_SAMPLES))
        self.sample_m = (layout.range_m - layout.start_m) / self._samples
        self._amplitudes = np.empty((256, self._samples), np.float32)
        self._edges_m = np.full(257, start_m)
        self._first = self._count = 0

    def append(self, block: PingBlock, spacing_m: float) -> None:
        """These pings, evenly spaced along track."""
        distance_m = spacing_m * len(block)
        if spacing_m < _CLOSEST_PINGS_M:
            block = block[:: math.ceil(_CLOSEST_PINGS_M / spacing_m)]
        added = len(block)
        self._make_room(added)
        start, stop = self._count, self._count + added
        ping, layout = block.first, self.layout
        sample_m = (ping.range_m - ping.start_m) / len(ping.samples)
        first_edge = (layout.start_m - ping.start_m) / sample_m
        # Some sonars vary their range by taking more samples of one length, and those need only be cut.
        drift = abs(first_edge) + abs(self.sample_m / sample_m - 1) * self._samples
        if drift < _ALIGNED_SAMPLES and len(ping.samples) >= self._samples:
            amplitudes_of(block, self._amplitudes[start:stop])
        else:
            at_once = max(_SAMPLES_AT_ONCE // len(ping.samples), 1)
            for first in range(0, added, at_once):
                part = amplitudes_of(block[first : first + at_once])
                rows, out = (
                    np.arange(len(part) + 1.0),
                    self._amplitudes[start + first :][: len(part)],
                )
                resample(part, rows, first_edge, self.sample_m / sample_m, out)
        _space_evenly(self._edges_m, start, stop, distance_m / added)
        self._count = stop

    def forget_before(self, along_m: float) -> None:
        """No later tile reaches back beyond this."""
        self._first = max(int(self._edges_m[: self._count].searchsorted(along_m)) - 2, self._first)

    def kept(self) -> Echoes:
        """The pings that are not forgotten. Nothing later changes them."""
        first, count = self._first, self._count
        return Echoes(
            self.layout, self.sample_m, self._amplitudes[first:count], self._edges_m[first : count + 1]
        )

    def _make_room(self, added: int) -> None:
        if self._count + added <= len(self._amplitudes):
            return
        kept = self._count - self._first
        amplitudes, edges_m = (
            self._amplitudes[self._first : self._count],
            self._edges_m[self._first : self._count + 1],
        )
        # Tiles refer to the old arrays, so those are not written over.
        capacity = max(3 * (kept + added) // 2 + _SPARE_PINGS, _ROOMY_SAMPLES // self._samples)
        self._amplitudes, self._edges_m = (
            np.empty((capacity, self._samples), np.float32),
            np.empty(capacity + 1),
        )
        self._amplitudes[:kept], self._edges_m[: kept + 1] = amplitudes, edges_m
        self._first, self._count = 0, kept
