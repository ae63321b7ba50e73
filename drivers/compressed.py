"""Streams a gzipped log, as far as it can be read."""

import contextlib
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from drivers.reading import Notes

GZIP_MARK = b"\x1f\x8b\x08"
_READ_BYTES, _SALVAGE_BYTES = 1 << 16, 256
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


def unzipped(file: BinaryIO, notes: Notes, most_bytes: int) -> Iterator[bytes]:
    """Pieces of at most `most_bytes`, through every member. A cut or damaged one gives what came before."""
    stream, data, is_inside = zlib.decompressobj(_GZIP_WINDOW), b"", False
    while True:
        if not data:
            data = file.read(_READ_BYTES)
            notes.bytes_read += len(data)
        before = stream.copy()
        try:
            piece = stream.decompress(data, most_bytes)
        except zlib.error:
            # The failed call gave nothing, not even what came before the damage.
            with contextlib.suppress(zlib.error):
                for start in range(0, len(data), _SALVAGE_BYTES):
                    yield before.decompress(data[start : start + _SALVAGE_BYTES])
            if is_inside or data.strip(b"\0"):
                notes.damage["compressed stretches that are damaged"] += 1
            while (found := data.find(GZIP_MARK, 1)) < 0 and (more := file.read(_READ_BYTES)):
                data = data[-len(GZIP_MARK) :] + more
            if found < 0:
                return
            stream, data, is_inside = zlib.decompressobj(_GZIP_WINDOW), data[found:], False
            continue
        if not data and not piece:
            break
        yield piece
        data, is_inside = stream.unconsumed_tail, not stream.eof
        if stream.eof:
            stream, data = zlib.decompressobj(_GZIP_WINDOW), stream.unused_data
    if is_inside:
        notes.damage["unfinished ending of the compressed stream"] += 1
