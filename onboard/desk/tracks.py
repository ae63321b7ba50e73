"""From a user's paths to tracks: runs of logs whose time stamps say that they continue each other."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from drivers.logs import format_of, read_head, read_log
from drivers.makes import LOG_SUFFIXES
from drivers.reading import Notes, ReadOptions
from drivers.records import EARLIEST_UNIX_S, InputError, Ping, PingBlock
from onboard.desk.result_folder import files_of_result
from onboard.schema.controls import Input
from onboard.vehicle import recording

_LONGEST_JOIN_S, _LONGEST_OVERLAP_S = 2.5, 1.0


@dataclass
class Log:
    """One file to replay."""

    name: str  # the path as given
    path: Path
    header: recording.Header | None = None
    span_s: tuple[float, float] | None = None


@dataclass
class Track:
    """Logs that continue each other."""

    logs: list[Log] = field(default_factory=list)


def _log(name: str) -> Log:
    return Log(os.fsencode(name).decode(errors="replace"), Path(name))


def _logs_under(folder: str, complaints: list[str]) -> Iterator[Log]:
    def complain(error: OSError) -> None:
        complaints.append(f"{_log(error.filename).name}: {error.strerror}, so any logs in it were not read")

    results: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=complain):
        # An earlier result's chips and waterfalls are pictures, but no survey.
        results |= {Path(parent, name) for name in files_of_result(Path(parent))}
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(name for name in files if Path(parent, name) not in results):
            log = _log(os.path.join(parent, name))
            if name.startswith(".") or not log.path.is_file():
                continue
            try:
                head = read_head(log.path)
            except InputError:
                yield log
                continue
            if (
                log.path.suffix.lower() in (*LOG_SUFFIXES, ".mcap")
                or recording.recognises(head)
                or format_of(head)
            ):
                yield log


def find_logs(names: Iterable[str]) -> tuple[list[Log], list[str]]:
    """Each log once, and a complaint for each folder that holds none or cannot be read."""
    logs: dict[Path, Log] = {}
    complaints: list[str] = []
    for name in names:
        found = list(_logs_under(name, complaints)) if os.path.isdir(name) else [_log(name)]
        if not found:
            complaints.append(f"{name}: this folder holds no sonar log")
        for log in found:
            logs.setdefault(log.path.resolve(), log)
    return list(logs.values()), complaints


def is_recording(log: Log) -> bool:
    """Whether sidewatch itself wrote it."""
    return recording.recognises(read_head(log.path))


def records_of(log: Log, options: ReadOptions, notes: Notes) -> Iterator[Input]:
    """Its records, whether it is a sonar's log or a recording."""
    return recording.read(log.path, notes) if is_recording(log) else read_log(log.path, options, notes)


def _span_s(log: Log, options: ReadOptions) -> tuple[float, float] | None:
    if format_of(read_head(log.path)) == "picture":
        return None
    times_s: list[float] = []
    for record in read_log(log.path, replace(options, skim=True)):
        if isinstance(record, Ping | PingBlock):
            times_s += [record.time_s] if isinstance(record, Ping) else record.times_s[[0, -1]].tolist()
    return (times_s[0], times_s[-1]) if times_s[0] > EARLIEST_UNIX_S else None


def _continues(earlier: Log, later: Log) -> bool:
    if earlier.header and later.header:
        return (earlier.header.track, earlier.header.part + 1) == (later.header.track, later.header.part)
    if earlier.span_s and later.span_s and earlier.span_s[0] < later.span_s[0]:
        return -_LONGEST_OVERLAP_S <= later.span_s[0] - earlier.span_s[1] <= _LONGEST_JOIN_S
    return False


def plan_tracks(logs: list[Log], options: ReadOptions) -> list[Track]:
    """Logs without times keep the order given, and the rest follow in time order."""
    for log in logs:
        try:
            if is_recording(log):
                log.header = recording.read_header(log.path)
            elif len(logs) > 1:
                log.span_s = _span_s(log, options)
        except InputError:
            continue  # reading it in earnest will say why
    tracks: list[Track] = []
    for log in sorted(
        logs,
        key=lambda log: (
            log.span_s or (0.0, 0.0),
            (log.header.mission, log.header.number, log.header.track, log.header.part)
            if log.header
            else ("", 0, "", 0),
        ),
    ):
        track = next((track for track in reversed(tracks[-8:]) if _continues(track.logs[-1], log)), None)
        if track is None:
            tracks.append(track := Track())
        track.logs.append(log)
    return tracks
