"""Runs one track's logs through the first half of the core."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from drivers.reading import Notes, ReadOptions
from drivers.records import CENTRED, InputError, Mount, Ping, PingBlock, in_arrival_order
from onboard.budget import Governor
from onboard.controls import Input, NameSource, SetEffort
from onboard.desk.tracks import Log, Track, records_of
from onboard.messages import Coverage
from onboard.settings import Settings
from onboard.spotter import Event, Spotter, TileWatcher, method_of

if TYPE_CHECKING:
    from onboard.desk.projection import Projection

_LONGEST_PAUSE_S = 5.0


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
    is_published: bool = False

    def projection(self) -> "Projection | None":
        if self.crs is None:
            return None
        from onboard.desk.projection import Projection

        return Projection(self.crs)

    def settings_for(self, track: Track) -> Settings:
        header = track.logs[0].header
        settings = header.settings if header and not self.is_configured else self.settings
        if self.min_score is None:
            return settings
        return msgspec.structs.replace(
            settings, detect=msgspec.structs.replace(settings.detect, min_score=self.min_score)
        )


@dataclass
class LogResult:
    name: str
    notes: Notes = field(default_factory=Notes)
    error: str | None = None


class TrackRun:
    def __init__(self, track: Track, number: int, job: Job, watcher: TileWatcher | None = None) -> None:
        self.results = [LogResult(log.name) for log in track.logs]
        self.governor = Governor(job.budget_share) if job.budget_share else None
        self._track, self._number, self._job, self._watcher = track, number, job, watcher

    @property
    def bytes_read(self) -> int:
        return sum(result.notes.bytes_read for result in self.results)

    def events(self, wait: Callable[[float], object] = time.sleep) -> Iterator[Event]:
        """A log that fails keeps what it had given, and the others go on."""
        spotter: Spotter | None = None
        for log, result in zip(self._track.logs, self.results, strict=True):
            try:
                if spotter is None:
                    spotter = self._spotter(log, result.notes)
                yield from self._noted(self._log_events(spotter, log, result.notes, wait), result.notes)
            except InputError as error:
                result.error = str(error) if str(log.path) in str(error) else f"{log.name}: {error}"
            except Exception as error:
                result.error = f"{log.name}: sidewatch failed on this log ({type(error).__name__}: {error})"
                spotter = None
        if spotter:
            yield from self._noted(spotter.flush(), self.results[-1].notes)

    def _spotter(self, log: Log, notes: Notes) -> Spotter:
        settings = self._job.settings_for(self._track)
        method = replace(method_of(settings), keeps_stages=self._job.folder is not None)
        spotter = Spotter(settings, method, str(self._number), self._watcher)
        spotter.is_charted = self._job.is_published or self._job.folder is not None
        if log.header:
            if log.header.weights != method.weights.digest:
                notes.assume("the vehicle flew with other weights, so its contacts may differ from these")
            for control in log.header.state:
                spotter.feed(control)
        return spotter

    def _noted(self, events: Iterable[Event], notes: Notes) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Coverage) and event.is_speed_nominal:
                speed_m_s = self._job.settings.navigation.nominal_speed_m_s
                notes.assume(
                    f"where there is no navigation, a nominal speed ({speed_m_s:g} m/s, or the last "
                    "known) sets lengths along track"
                )
            yield event

    def _log_events(
        self, spotter: Spotter, log: Log, notes: Notes, wait: Callable[[float], object]
    ) -> Iterator[Event]:
        job, governor = self._job, self.governor
        records: Iterable[Input] = records_of(log, job.options, notes)
        if log.header is None:
            spotter.feed(NameSource(log.name))
        if projection := job.projection():
            records = map(projection.to_degrees, records)
        if job.mount != CENTRED:
            records = _mounted(records, job.mount)
        if job.speed or governor:
            records = in_arrival_order(records)
        if job.speed:
            records = _paced(records, job.speed, wait)
        for record in records:
            if governor and not isinstance(record, SetEffort):
                spotter.effort = governor.level
                yield from governor.timed(spotter.feed, record)
            elif events := spotter.feed(record):
                yield from events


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
