"""Runs one track's logs through the core."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import msgspec

from drivers.reading import Notes, ReadOptions
from drivers.records import (
    CENTRED,
    EARLIEST_UNIX_S,
    InputError,
    Mount,
    Ping,
    PingBlock,
    Pose,
    in_arrival_order,
)
from onboard.contacts.book import ContactBook
from onboard.core.budget import Governor
from onboard.core.detector import Detector, Watchers
from onboard.core.spotter import method_of
from onboard.desk.review import key_of
from onboard.desk.tracks import Log, Track, records_of
from onboard.schema.controls import Control, Input, NameSource, NoteOrders, SetClock, SetEffort, SetThreshold
from onboard.schema.messages import Coverage, Message
from onboard.schema.requests import Area
from onboard.schema.settings import Settings
from onboard.vehicle import recording

if TYPE_CHECKING:
    from onboard.desk.projection import Projection

_LONGEST_PAUSE_S = 5.0
_DATA = {Ping, Pose}


@dataclass(frozen=True)
class Job:
    """How every track of one replay is to be run."""

    settings: Settings
    options: ReadOptions
    is_configured: bool = False  # if not, a recording runs with the settings that flew
    min_score: float | None = None
    mount: Mount = CENTRED
    crs: str | None = None
    budget_share: float | None = None
    speed: float | None = None
    folder: Path | None = None
    has_mosaic: bool = False
    is_reviewed: bool = False
    time_zone: str | None = None  # of the logs' time stamps, if it is not UTC

    def projection(self) -> Projection | None:
        """None unless a coordinate system was named."""
        if self.crs is None:
            return None
        from onboard.desk.projection import Projection

        return Projection(self.crs)

    def settings_for(self, track: Track) -> Settings:
        """What this track is searched with."""
        header = track.logs[0].header
        settings = header.settings if header and not self.is_configured else self.settings
        if self.min_score is None:
            return settings
        return msgspec.structs.replace(
            settings, detect=msgspec.structs.replace(settings.detect, min_score=self.min_score)
        )


@dataclass
class LogResult:
    """What came of reading one log."""

    name: str
    notes: Notes = field(default_factory=Notes)
    error: str | None = None
    key: str = ""  # what a review knows it by


class TrackRun:
    """Drives one `Detector` through a track's logs."""

    def __init__(
        self, track: Track, number: int, job: Job, watchers: Watchers, book: ContactBook | None = None
    ) -> None:
        self.results = [LogResult(log.name) for log in track.logs]
        self.governor = Governor(job.budget_share) if job.budget_share else None
        self.is_as_flown = False
        self.area: Area | None = None
        self.unix_offset_s = 0.0
        self._track, self._number, self._job, self._watchers, self._book = track, number, job, watchers, book

    @property
    def bytes_read(self) -> int:
        """So far."""
        return sum(result.notes.bytes_read for result in self.results)

    def messages(self, wait: Callable[[float], object] = time.sleep) -> Iterator[Message]:
        """A log that fails keeps what it had given, and the others go on."""
        detector: Detector | None = None
        for log, result in zip(self._track.logs, self.results, strict=True):
            try:
                if self._job.folder or self._job.is_reviewed:
                    result.key = log.header.track if log.header else key_of(log.path)
                detector = detector or self._detector(log, result.notes)
                yield from self._noted(self._log_messages(detector, log, result.notes, wait), result.notes)
            except InputError as error:
                result.error = str(error) if str(log.path) in str(error) else f"{log.name}: {error}"
            except OSError as error:
                result.error = f"{log.name}: {error.strerror}"
            except Exception as error:
                result.error = f"{log.name}: sidewatch failed on this log ({type(error).__name__}: {error})"
                detector = None
        if detector:
            yield from self._noted(detector.flush(), self.results[-1].notes)

    def _detector(self, log: Log, notes: Notes) -> Detector:
        settings = self._job.settings_for(self._track)
        method = replace(method_of(settings), keeps_stages=self._job.folder is not None)
        detector = Detector(
            settings, track=str(self._number), book=self._book, method=method, watchers=self._watchers
        )
        if header := log.header:
            is_alike = (header.weights, header.software) == (method.weights.digest, version("sidewatch"))
            self.is_as_flown = is_alike and settings == header.settings
            if not is_alike:
                notes.assume(
                    "the vehicle flew with another release or other weights, so its contacts may differ"
                )
            later = self._track.logs[self._track.logs.index(log) :]
            changes = [change for one in later for change in recording.effort_changes(one.path)]
            state = [SetEffort(one.level) for one in header.state if isinstance(one, SetEffort)]
            for control in (*state, *([] if self.governor else changes)):
                detector.feed(control)
        return detector

    def _heeds(self, control: Control) -> bool:
        """Notes what a recorded control says. False if this replay has its own word on that."""
        match control:
            case SetEffort(after=after):
                return not (after or self.governor)  # one that names its place was fed at the start
            case SetThreshold():
                return not self._job.is_configured and self._job.min_score is None
            case NoteOrders(orders):
                self.area = orders.area
            case SetClock(unix_offset_s):
                self.unix_offset_s = unix_offset_s
        return True

    def _noted(self, messages: Iterable[Message], notes: Notes) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Coverage) and message.is_speed_nominal:
                speed_m_s = self._job.settings.navigation.nominal_speed_m_s
                notes.assume(
                    f"where there is no navigation, a nominal speed ({speed_m_s:g} m/s, or the last "
                    "known) sets lengths along track"
                )
            yield message

    def _log_messages(
        self, detector: Detector, log: Log, notes: Notes, wait: Callable[[float], object]
    ) -> Iterator[Message]:
        job, governor = self._job, self.governor
        records: Iterable[Input] = records_of(log, job.options, notes)
        if log.header is None:
            detector.feed(NameSource(log.name))
            records = _zoned(records, ZoneInfo(job.time_zone), notes) if job.time_zone else records
        else:
            # A full disk may have left a hole before this file.
            kept = (control for control in log.header.state if not isinstance(control, SetEffort))
            records = chain(kept, records)
        if projection := job.projection():
            records = map(projection.to_degrees, records)
        if job.mount != CENTRED:
            records = _mounted(records, job.mount)
        if job.speed or governor:
            records = in_arrival_order(records)
        if job.speed:
            records = _paced(records, job.speed, wait)
        for record in records:
            if type(record) not in _DATA and isinstance(record, msgspec.Struct) and not self._heeds(record):
                continue
            if governor:
                level = governor.level
                yield from governor.timed(detector.feed, record)
                if governor.level != level:
                    detector.feed(SetEffort(governor.level))
            elif messages := detector.feed(record):
                yield from messages


def _zoned(records: Iterable[Input], zone: ZoneInfo, notes: Notes) -> Iterator[Input]:
    """The zone's offset at a log's first ping holds to its end."""
    is_set = False
    for record in records:
        if not is_set and isinstance(record, Ping | PingBlock):
            is_set, time_s = True, record.time_s if isinstance(record, Ping) else float(record.times_s[0])
            if time_s > EARLIEST_UNIX_S:
                yield SetClock(datetime.fromtimestamp(time_s, UTC).replace(tzinfo=zone).timestamp() - time_s)
        yield record
    notes.assumptions[:] = [one.replace("as UTC", f"as {zone}") for one in notes.assumptions]


def _mounted(records: Iterable[Input], mount: Mount) -> Iterator[Input]:
    for record in records:
        if isinstance(record, Ping | PingBlock):
            (record if isinstance(record, Ping) else record.first).mount = mount
        yield record


def _paced(records: Iterable[Input], speed: float, wait: Callable[[float], object]) -> Iterator[Input]:
    due_s, latest_s = time.monotonic(), None
    for record in records:
        if isinstance(record, Ping):
            due_s += (
                min(max(record.time_s - latest_s, 0), _LONGEST_PAUSE_S) / speed if latest_s is not None else 0
            )
            is_jitter = latest_s is not None and 0 < latest_s - record.time_s < _LONGEST_PAUSE_S
            latest_s = latest_s if is_jitter else record.time_s
            while (left_s := due_s - time.monotonic()) > 0:
                wait(left_s)
        yield record
