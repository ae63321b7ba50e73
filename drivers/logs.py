"""Opens any log: recognises its format by content and streams only records that can be used."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from drivers.clock_steps import without_clock_steps
from drivers.makes import MAKES, module_named
from drivers.reading import Notes, ReadOptions
from drivers.records import InputError, Ping, PingBlock, Record

HEAD_BYTES = 1 << 16
_PINGS = (Ping, PingBlock)


class LogFormat(Protocol):
    """What a format's module offers."""

    @property
    def recognises(self) -> Callable[[bytes], bool]: ...
    @property
    def read(self) -> Callable[[Path, ReadOptions, Notes], Iterator[Record]]: ...


FORMATS: Mapping[str, LogFormat] = {
    make.log_format: module_named(make.log_module) for make in MAKES if make.log_format
}


def read_head(path: Path) -> bytes:
    """The start of a file, which is enough to tell its format."""
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def format_of(head: bytes) -> str | None:
    """The format's name, or None if this is no log."""
    return next((name for name, kind in FORMATS.items() if kind.recognises(head)), None)


def read_log(
    path: str | Path, options: ReadOptions | None = None, notes: Notes | None = None
) -> Iterator[Record]:
    """Every usable record of a log, in order. `notes` fills as the log is read."""
    path, notes = Path(path), notes or Notes()
    head = read_head(path)
    if not head:
        raise InputError(f"{path}: the file is empty")
    name = format_of(head)
    if name is None:
        raise InputError(f"{path}: not a sonar log in a known format ({', '.join(FORMATS)})")
    notes.format = name
    options, has_pings = options or ReadOptions(), False
    try:
        for record in without_clock_steps(FORMATS[name].read(path, options, notes), notes):
            if isinstance(record, _PINGS):
                if fault := (record if isinstance(record, Ping) else record.first).fault():
                    notes.damage[f"pings skipped because {fault}"] += (
                        1 if isinstance(record, Ping) else len(record)
                    )
                    continue
                has_pings = True
            yield record
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    if not has_pings:
        causes = "".join(f"; {count} {cause}" for cause, count in notes.damage.items())
        raise InputError(f"{path}: this {name} file holds no readable side-scan ping{causes}")
