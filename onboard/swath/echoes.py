"""The most recent pings of one side at full resolution, to be resampled on demand."""

import math
from dataclasses import dataclass, replace

import numpy as np

from drivers.records import Ping, PingBlock
from onboard.compiled.jit import kernel
from onboard.swath.resample import resample

_SPARE_PINGS = 16
_ROOMY_SAMPLES = 1 << 19  # narrow pings are given this much room, and so are seldom moved
_SAMPLES_AT_ONCE = 1 << 18
_MOST_SAMPLES = 2048  # finer pings are averaged on the way in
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
def mirror(rows: np.ndarray, out: np.ndarray) -> None:
    """Copy each row, far end first."""
    last = np.uint64(rows.shape[1] - 1)
    for row in range(len(rows)):
        source, target = rows[row], out[row]
        for column in range(len(target)):
            target[column] = source[last - np.uint64(column)]


@dataclass(frozen=True, slots=True)
class Echoes:
    """Some pings at full resolution, and where along track each one begins."""

    layout: Ping
    sample_m: float
    amplitudes: np.ndarray
    edges_m: np.ndarray

    def sample(self, along_m: float, slant_m: float, cell_m: float, out: np.ndarray) -> None:
        """Fill `out` with mean amplitudes in square cells, from that corner."""
        row_edges = ping_positions(self.edges_m, along_m, cell_m, len(out))
        first_edge = (slant_m - self.layout.start_m) / self.sample_m
        resample(self.amplitudes, row_edges, first_edge, cell_m / self.sample_m, out)


class EchoBuffer:
    """Collects one run's pings, all in the layout of its first."""

    def __init__(self, layout: Ping, start_m: float) -> None:
        self.layout = layout
        self._samples = math.ceil(len(layout.samples) / math.ceil(len(layout.samples) / _MOST_SAMPLES))
        self.sample_m = (layout.range_m - layout.start_m) / self._samples
        self._amplitudes = np.empty((256, self._samples), np.float32)
        self._edges_m = np.full(257, start_m)
        self._edge_numbers = np.arange(257.0)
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
        if (len(ping.samples), ping.start_m, ping.range_m) == (self._samples, layout.start_m, layout.range_m):
            # Port is often stored far to near, and numpy converts backwards at a fifth of the speed.
            if block.samples.strides[1] < 0:
                mirror(
                    replace(block, samples=block.samples[:, ::-1]).amplitudes(), self._amplitudes[start:stop]
                )
            else:
                block.amplitudes(self._amplitudes[start:stop])
        else:
            sample_m = (ping.range_m - ping.start_m) / len(ping.samples)
            first_edge = (layout.start_m - ping.start_m) / sample_m
            at_once = max(_SAMPLES_AT_ONCE // len(ping.samples), 1)
            for first in range(0, added, at_once):
                part = block[first : first + at_once].amplitudes()
                rows, out = (
                    self._edge_numbers[: len(part) + 1],
                    self._amplitudes[start + first :][: len(part)],
                )
                resample(part, rows, first_edge, self.sample_m / sample_m, out)
        self._edges_m[start + 1 : stop + 1] = (
            self._edge_numbers[1 : added + 1] * (distance_m / added) + self._edges_m[start]
        )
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
        self._edge_numbers = np.arange(capacity + 1.0)
        self._amplitudes[:kept], self._edges_m[: kept + 1] = amplitudes, edges_m
        self._first, self._count = 0, kept
