"""Cuts a byte stream into packets, and finds its place again after damage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from zlib import adler32

import numpy as np

from drivers.compressed import GZIP_MARK, unzipped
from drivers.reading import Notes, ReadOptions

READ_BYTES = 1 << 21
SKIM_BYTES = 1 << 19
_SUMMED_BYTES = 256
_PACKETS_TO_A_RUN, _LONGEST_RUN = 16, 511


@dataclass(frozen=True)
class Framing:
    """How a format's packets are found in a stream of bytes."""

    marker: bytes
    header_bytes: int
    # The size of the whole packet that starts at this offset, or 0 if the header is implausible.
    size_of: Callable[[bytes, int], int]
    is_intact: Callable[[bytes, int, int], bool] | None = None
    # With no checksum, the header bytes that settle a packet's size. Runs that share them are taken at once.
    size_bytes: tuple[int, ...] = ()


class Framer:
    """Holds back at most one unfinished packet, so its memory is bounded by `size_of`."""

    def __init__(self, framing: Framing, notes: Notes) -> None:
        self._framing = framing
        self._notes = notes
        self._rest = b""

    def split(self, data: bytes, is_last: bool = False) -> tuple[bytes, list[int], list[int]]:
        """A buffer, and the starts and the ends of the whole packets in it."""
        buffer = self._rest + data
        framing, length = self._framing, len(buffer)
        marker, size_of, is_at = framing.marker, framing.size_of, buffer.startswith
        is_intact, is_checked = framing.is_intact or self._is_not_cut_short, framing.is_intact is not None
        last_header = length - framing.header_bytes
        starts: list[int] = []
        ends: list[int] = []
        start = used = 0
        wait = due = _PACKETS_TO_A_RUN if framing.size_bytes else -1
        is_marked = is_at(marker)
        while start <= last_header:
            size = size_of(buffer, start) if is_marked else 0
            end = start + size
            if end > length and not is_last:
                break
            is_marked = is_at(marker, end)
            if size and end <= length and ((is_marked and not is_checked) or is_intact(buffer, start, end)):
                starts.append(start)
                ends.append(end)
                if len(ends) == due:
                    edges = range(end, start + size * self._run_length(buffer, start, size), size)
                    starts += edges[:-1]
                    ends += edges[1:]
                    # Where packets of several sizes take turns, runs are sought less and less often.
                    wait = _PACKETS_TO_A_RUN if len(edges) > 1 else 2 * wait
                    end, due = ends[-1], len(ends) + wait
                    is_marked = is_at(marker, end)
                used += end - start
                start = end
            else:
                found = buffer.find(marker, start + 1)
                start, is_marked = (
                    found if found >= 0 else max(start + 1, length - len(marker) + 1),
                    found >= 0,
                )
        if is_last:
            start = len(buffer)
        if start > used:
            self._notes.damage["bytes outside any whole packet"] += start - used
        self._rest = buffer[start:]
        return buffer, starts, ends

    def packets(self, data: bytes, is_last: bool = False) -> list[bytes]:
        """The whole packets that this data completes."""
        buffer, starts, ends = self.split(data, is_last)
        return [buffer[start:end] for start, end in zip(starts, ends, strict=True)]

    def _run_length(self, buffer: bytes, start: int, size: int) -> int:
        """How many packets in a row, from this one, begin alike."""
        stop = start + _LONGEST_RUN * size
        offsets = (*range(len(self._framing.marker)), *self._framing.size_bytes)
        columns = (buffer[start + offset : stop : size] for offset in offsets)
        return min(len(column) - len(column.lstrip(column[:1])) for column in columns)

    def _is_not_cut_short(self, buffer: bytes, start: int, end: int) -> bool:
        """With no checksum, a packet is doubted only when the next one seems to begin inside it."""
        framing = self._framing
        if end + len(framing.marker) > len(buffer):
            return True
        inner = buffer.find(framing.marker, start + 1, end)
        while 0 <= inner <= len(buffer) - framing.header_bytes:
            size = framing.size_of(buffer, inner)
            if size and (inner + size >= len(buffer) or buffer.startswith(framing.marker, inner + size)):
                return False
            inner = buffer.find(framing.marker, inner + 1, end)
        return True


def _unzipped_pieces(file: BinaryIO, options: ReadOptions, notes: Notes) -> Iterator[tuple[bytes, bool]]:
    """There is no seeking to the end, so a skim unzips everything and passes on only both ends."""
    passed, tail = 0, b""
    for piece in unzipped(file, notes, READ_BYTES):
        if options.skim and passed >= SKIM_BYTES:
            tail = (tail + piece)[-SKIM_BYTES:]
        else:
            passed += len(piece)
            yield piece, False
    yield b"", len(tail) == SKIM_BYTES
    yield tail, True


def file_pieces(
    path: Path, options: ReadOptions, notes: Notes, start: int = 0
) -> Iterator[tuple[bytes, bool]]:
    """A file's bytes from `start`, each piece with whether it is the last of an unbroken run."""
    with path.open("rb") as file:
        if file.peek(len(GZIP_MARK)).startswith(GZIP_MARK):
            yield from _unzipped_pieces(file, options, notes)
            return
        file.seek(start)
        while piece := file.read(SKIM_BYTES if options.skim else READ_BYTES):
            notes.bytes_read += len(piece)
            tail = path.stat().st_size - SKIM_BYTES if options.skim else 0
            yield piece, tail > file.tell()
            file.seek(max(tail, file.tell()))
    yield b"", True


def file_packets(
    path: Path, framing: Framing, options: ReadOptions, notes: Notes, start: int = 0
) -> Iterator[bytes]:
    """Each whole packet of a file, from byte `start`."""
    framer = Framer(framing, notes)
    for piece, is_last in file_pieces(path, options, notes, start):
        yield from framer.packets(piece, is_last)


def layout(size: int, /, **fields: tuple[int, str]) -> np.dtype:
    """A binary record of `size` bytes, from each field's offset and type."""
    return np.dtype(
        {
            "names": list(fields),
            "offsets": [offset for offset, _ in fields.values()],
            "formats": [kind for _, kind in fields.values()],
            "itemsize": size,
        }
    )


def gather(buffer: bytes, offsets: np.ndarray, dtype: np.dtype, count: int = 1) -> np.ndarray:
    """`count` values of `dtype` from each offset, one row for each."""
    size = dtype.itemsize * count
    # As one opaque value, a row is copied several times sooner.
    windows = np.ndarray(len(buffer) - size + 1, f"V{size}", buffer, strides=(1,))
    return np.ndarray((len(offsets), count), dtype, windows[offsets])


def byte_sum(buffer: bytes, start: int, end: int) -> int:
    """The plain sum of these bytes, for a checksum."""
    # The low half of Adler-32 is the plain sum, for so few bytes. numpy takes longer just to start.
    total = 0
    for first in range(start, end - _SUMMED_BYTES, _SUMMED_BYTES):
        total += adler32(buffer[first : (start := first + _SUMMED_BYTES)], 0) & 0xFFFF
    return total + (adler32(buffer[start:end], 0) & 0xFFFF)
