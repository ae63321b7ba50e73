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

_COUNT_KINDS = np.dtype(np.uint8), np.dtype(np.uint16)
SAMPLE_KINDS = (*_COUNT_KINDS, np.dtype(float32))  # that are converted as they are
_NEPERS_A_DECIBEL = float32(math.log(10) / 20)
_SPARE_PINGS = 16
_ROOMY_BYTES = 1 << 19  # narrow pings are given this much room, and so are seldom moved
_SAMPLES_AT_ONCE = 1 << 18
LARGEST_SCALE = 1e20  # of one count; more would overflow a sum of them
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
    samples: np.ndarray, edges_m: np.ndarray, place: tuple[float, ...], scale: float, out: np.ndarray
) -> None:
    along_m, cell_m, first_edge, step = place
    resample(samples, ping_positions(edges_m, along_m, cell_m, len(out)), first_edge, step, out)
    cells = out.reshape(-1)
    for index in range(len(cells) * (scale != 1)):
        cells[index] *= float32(scale)


@kernel
def _mirror(samples: np.ndarray, out: np.ndarray) -> None:
    last = np.uint64(samples.shape[1] - 1)
    for row in range(len(out)):
        source, target = samples[row], out[row]
        for column in range(len(target)):
            target[column] = source[last - np.uint64(column)]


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


def _copy_counts(samples: np.ndarray, out: np.ndarray) -> None:
    if samples.strides[1] < 0:
        _mirror(_plain(samples[:, ::-1], out.dtype), out)  # numpy would move them one by one
    else:
        out[:] = samples[:, : out.shape[1]]


def _plain(array: np.ndarray, kind: DTypeLike) -> np.ndarray:
    if array.flags.carray and array.dtype == kind:
        return array
    with np.errstate(all="ignore"):
        return np.array(array, kind, order="C")


class Echoes(Struct, frozen=True):
    """Some pings at full resolution, and where along track each one begins."""

    layout: Ping
    sample_m: float
    samples: np.ndarray
    scale: float  # from those to amplitudes
    edges_m: np.ndarray

    def sample(self, along_m: float, slant_m: float, cell_m: float, out: np.ndarray) -> None:
        """Fill `out` with mean amplitudes in square cells, from that corner."""
        first_edge = (slant_m - self.layout.start_m) / self.sample_m
        place = along_m, cell_m, first_edge, cell_m / self.sample_m
        _sample(self.samples, self.edges_m, place, self.scale, out)


class EchoBuffer:
    """Collects one run's pings, all in the layout of its first.

    While they are whole counts on one scale they are kept so, since moving floats costs more than the sums.
    """

    def __init__(self, layout: Ping, start_m: float) -> None:
        self.layout = layout
        self._width = math.ceil(len(layout.samples) / math.ceil(len(layout.samples) / _MOST_SAMPLES))
        self.sample_m = (layout.range_m - layout.start_m) / self._width
        kind, scale = layout.samples.dtype, float(float32(min(abs(layout.scale), LARGEST_SCALE)))
        is_counted = kind in _COUNT_KINDS and layout.law == "linear" and scale > 0
        self._store = np.empty((0, self._width), kind if is_counted else float32)
        self._scale = scale if is_counted else 1.0
        self._edges_m = np.full(1, start_m)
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
        drift = abs(first_edge) + abs(self.sample_m / sample_m - 1) * self._width
        is_aligned = drift < _ALIGNED_SAMPLES and len(ping.samples) >= self._width
        if self._store.dtype != float32 and not (is_aligned and self._is_counted_alike(block)):
            self._store, self._scale = self._store * float32(self._scale), 1.0
        if self._store.dtype != float32:
            _copy_counts(block.samples, self._store[start:stop])
        elif is_aligned:
            amplitudes_of(block, self._store[start:stop])
        else:
            at_once = max(_SAMPLES_AT_ONCE // len(ping.samples), 1)
            for first in range(0, added, at_once):
                part = amplitudes_of(block[first : first + at_once])
                rows, out = (
                    np.arange(len(part) + 1.0),
                    self._store[start + first :][: len(part)],
                )
                resample(part, rows, first_edge, self.sample_m / sample_m, out)
        _space_evenly(self._edges_m, start, stop, distance_m / added)
        self._count = stop

    def _is_counted_alike(self, block: PingBlock) -> bool:
        return (
            block.samples.dtype == self._store.dtype
            and block.first.law == "linear"
            and not np.count_nonzero(block.offsets)
            and not np.count_nonzero(block.scales != self._scale)
        )

    def forget_before(self, along_m: float) -> None:
        """No later tile reaches back beyond this."""
        self._first = max(int(self._edges_m[: self._count].searchsorted(along_m)) - 2, self._first)

    def kept(self) -> Echoes:
        """The pings that are not forgotten. Nothing later changes them."""
        first, count = self._first, self._count
        samples, edges_m = self._store[first:count], self._edges_m[first : count + 1]
        return Echoes(self.layout, self.sample_m, samples, self._scale, edges_m)

    def _make_room(self, added: int) -> None:
        if self._count + added <= len(self._store):
            return
        kept = self._count - self._first
        before = self.kept()
        # Tiles refer to the old arrays, so those are not written over.
        capacity = max(
            3 * (kept + added) // 2 + _SPARE_PINGS, _ROOMY_BYTES // (self._width * self._store.itemsize)
        )
        self._store, self._edges_m = (
            np.empty((capacity, self._width), self._store.dtype),
            np.empty(capacity + 1),
        )
        self._store[:kept], self._edges_m[: kept + 1] = before.samples, before.edges_m
        self._first, self._count = 0, kept
