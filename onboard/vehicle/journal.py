"""Journals of contacts and of coverage: one record to a line, each with its checksum."""

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from onboard.contacts.locate import Look
from onboard.schema.messages import Contact

FILE_NAME, COVERAGE_NAME = "contacts.journal", "coverage.journal"


class Filed(msgspec.Struct, tag=True):
    """One revision of a contact, with the looks that it rests on."""

    contact: Contact
    looks: list[Look]


def append(path: Path, records: Iterable[msgspec.Struct]) -> None:
    """Returns once they are on the disk. Each line starts afresh, in case the last was torn."""
    lines = (b"\n%08x %s" % (zlib.crc32(text), text) for text in map(msgspec.json.encode, records))
    with path.open("ab") as file:
        file.write(b"".join(lines))
        file.flush()
        os.fdatasync(file.fileno())


def read[Record](path: Path, kind: type[Record]) -> Iterator[Record]:
    """Every line that is whole."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        for line in file:
            checksum, _, text = line.strip(b"\0\r\n").partition(b" ")
            if checksum == b"%08x" % zlib.crc32(text):
                with contextlib.suppress(msgspec.DecodeError):
                    yield msgspec.json.decode(text, type=kind)
