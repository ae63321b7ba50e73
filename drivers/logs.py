"""Opens any log: recognises its format by content and streams only records that can be used."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from drivers.reading import Notes, ReadOptions
from drivers.records import InputError, Ping, PingBlock, Record
from drivers.sonar import deepvision, humminbird, imagenex, jsf, picture, starfish, svlog, xtf

HEAD_BYTES = 1 << 16


class LogFormat(Protocol):
    @property
    def recognises(self) -> Callable[[bytes], bool]: ...
    @property
    def read(self) -> Callable[[Path, ReadOptions, Notes], Iterator[Record]]: ...


FORMATS: Mapping[str, LogFormat] = {
    "XTF": xtf,
    "JSF": jsf,
    "svlog": svlog,
    "872": imagenex,
    "logdoc": starfish,
    "Humminbird": humminbird,
    "dvs": deepvision,
    "picture": picture,
}


def read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def format_of(head: bytes) -> str | None:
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
    has_pings = False
    try:
        for record in FORMATS[name].read(path, options or ReadOptions(), notes):
            if isinstance(record, Ping | PingBlock):
                ping, count = (record, 1) if isinstance(record, Ping) else (record.first, len(record))
                if fault := ping.fault():
                    notes.damage[f"pings skipped because {fault}"] += count
                    continue
                has_pings = True
            yield record
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    if not has_pings:
        causes = "".join(f"; {count} {cause}" for cause, count in notes.damage.items())
        raise InputError(f"{path}: this {name} file holds no readable side-scan ping{causes}")
