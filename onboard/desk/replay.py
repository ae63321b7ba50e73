"""Replays tracks, in parallel or onto the bus, and gathers their contacts in one list."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from drivers.records import SIDES, Side
from onboard.bus.advisor import Advisor
from onboard.bus.publisher import Fields, Handlers, Publisher
from onboard.contacts.book import ContactBook, Filing
from onboard.core.detector import Watchers
from onboard.desk.flown import Flown
from onboard.desk.review import Mark
from onboard.desk.trace import Trace
from onboard.desk.track_run import Job, LogResult, TrackRun
from onboard.desk.tracks import Track
from onboard.desk.workers import worker_pool
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.messages import Contact, Coverage, Message
from onboard.schema.requests import Area, Snapshot
from onboard.schema.settings import Settings
from onboard.schema.status import Status
from onboard.swath.tile import Tile
from onboard.vehicle.journal import Filed

if TYPE_CHECKING:
    from onboard.desk.report.artist import Artwork

Progress = Callable[[int], object]  # told how many more bytes have been read


@dataclass
class TrackResult:
    """What one track gave."""

    logs: list[LogResult]
    filings: list[Filing] = field(default_factory=list)
    stretches: range = range(0)  # its part of the survey's map
    artwork: Artwork | None = None
    is_as_flown: bool = False
    area: Area | None = None
    settings: Settings | None = None
    unix_offset_s: float = 0.0
    trace: Trace = field(default_factory=Trace)

    def key_of(self, source: str) -> str:
        """What a review knows this source's log by. A recording's sources all share its track's name."""
        return next((log.key for log in self.logs if log.name == source), self.logs[0].key)


@dataclass
class Survey:
    """What all the tracks gave together."""

    book: ContactBook
    contacts: list[Contact]
    tracks: list[TrackResult]
    area: Area | None = None  # that the vehicle was last given
    marks: dict[int, Mark] = field(default_factory=dict)  # of a review, by contact
    unrecorded: int = 0  # contacts that come from the vehicle's store, since their pings were not recorded

    def coverage_of(self, track: TrackResult) -> Iterator[Coverage]:
        """Its `coverage` messages."""
        return (
            one.message() for one in self.book.coverage.stretches(track.stretches.start, track.stretches.stop)
        )


def _run_track(
    track: Track,
    number: int,
    job: Job,
    progress: Progress | None = None,
    broadcast: Broadcast | None = None,
    book: ContactBook | None = None,
) -> TrackResult:
    """With no book to file in, it returns its filings."""
    artist, told = None, 0
    filings: list[Filing] = []
    if job.folder:
        from onboard.desk.report.artist import Artist

        artist = Artist(job.folder, number)
    trace = Trace()

    def on_tile(side: Side, tile: Tile) -> None:
        trace.add(side, tile)
        if artist:
            artist.draw_tile(side, tile)

    watchers = Watchers(
        on_tile if artist or job.is_reviewed else None,
        artist.draw_sighting if artist else None,
        None if book else filings.append,
    )
    run = TrackRun(track, number, job, watchers, book)
    result = TrackResult(run.results, filings, settings=job.settings_for(track), trace=trace)
    for message in run.messages(broadcast.wait) if broadcast else run.messages():
        if broadcast:
            broadcast.send(message, run)
        if progress and run.bytes_read > told:
            progress(run.bytes_read - told)
            told = run.bytes_read
    result.artwork, result.is_as_flown = artist.finish() if artist else None, run.is_as_flown
    result.area, result.unix_offset_s = run.area, run.unix_offset_s
    return result


def _in_parallel(tracks: list[Track], job: Job, workers: int, progress: Progress) -> Iterator[TrackResult]:
    with worker_pool(workers) as pool:
        futures = [pool.submit(_run_track, track, number, job) for number, track in enumerate(tracks)]
        for track, future in zip(tracks, futures, strict=True):
            try:
                result = future.result()
            except BrokenProcessPool:
                cause = "not replayed, because a worker was killed; try fewer --jobs"
                result = TrackResult(
                    [LogResult(log.name, error=f"{log.name}: {cause}") for log in track.logs]
                )
            progress(sum(log.notes.bytes_read for log in result.logs))
            yield result


class Broadcast:
    """Publishes a replay as the vehicle would."""

    def __init__(self, publisher: Publisher, job: Job) -> None:
        self.advisor = Advisor(ContactBook())
        self.handlers: Handlers = {Snapshot: self._snapshot, **self.advisor.handlers}
        self._publisher, self._projection = publisher, job.projection()
        self._status = Status(state="replaying", time=0.0, contacts=0, effort=FULL_EFFORT)
        self._status_s = -math.inf

    @property
    def book(self) -> ContactBook:
        """Of what has been published."""
        return self.advisor.book

    def wait(self, duration_s: float) -> None:
        """Answer requests meanwhile."""
        self._publisher.serve(min(duration_s, 0.5), self.handlers)
        if time.monotonic() - self._status_s >= 1:
            self.send_status("replaying")

    def send(self, message: Message, run: TrackRun | None = None) -> None:
        """With the state of that run's budget."""
        self._publisher.publish(self._projected(message) if isinstance(message, Contact) else message)
        if run and (governor := run.governor):
            self._status = replace(
                self._status, effort=governor.level, tile_s=governor.tile_s, budget_s=governor.deadline_s
            )
        self.wait(0)

    def send_status(self, state: Literal["replaying", "finished"]) -> None:
        """At once."""
        self._status_s = time.monotonic()
        self._publisher.publish(
            replace(self._status, state=state, time=time.time(), contacts=self.book.active_count)
        )

    def _projected(self, contact: Contact) -> Contact:
        return self._projection.with_metres(contact) if self._projection else contact

    def _snapshot(self, _: Snapshot) -> Fields:
        return self._publisher.snapshot(
            self._projected(entry.contact) for entry in self.book.entries.values()
        )


def _unrecorded(flown: Flown, survey: Survey) -> Iterator[Filed]:
    """The vehicle's contacts that a replay cannot find, because their pings never reached the disk."""
    if not flown.is_whole or not all(track.is_as_flown for track in survey.tracks):
        return
    recorded_to: dict[tuple[str | None, str], list[range]] = {}
    for number, track in enumerate(survey.tracks):
        for side in SIDES:
            tiles = [
                one for one in survey.coverage_of(track) if one.side == side and one.last_ping and one.bands
            ]
            # The first and last tiles were cut short by the recording's ends, and were not so on the vehicle.
            spans = [range(one.first_ping or 0, (one.last_ping or 0) + 1) for one in tiles[1:-1]]
            recorded_to.setdefault((flown.name_of(number), side), []).extend(spans)
    for number, filed in flown.latest.items():
        spans_of = (recorded_to.get((look.key.partition("/")[0], look.side), []) for look in filed.looks)
        is_recorded = any(
            look.ping in span for look, spans in zip(filed.looks, spans_of, strict=True) for span in spans
        )
        if filed.contact.state == "active" and number not in survey.book.entries and not is_recorded:
            yield filed


def replay(
    tracks: list[Track], job: Job, workers: int, progress: Progress, broadcast: Broadcast | None = None
) -> Survey:
    """The contacts do not depend on the number of workers. Those of a mission have the vehicle's ids."""
    results: Iterable[TrackResult]
    flown = Flown(tracks)
    survey = Survey(ContactBook(flown.next_id, flown.ids_for), [], [])
    if broadcast:
        broadcast.advisor.book = survey.book
    if workers > 1 and len(tracks) > 1 and not broadcast and not job.speed:
        results = _in_parallel(tracks, job, min(workers, len(tracks)), progress)
    else:
        results = (
            _run_track(track, number, job, progress, broadcast, survey.book)
            for number, track in enumerate(tracks)
        )
    for result in results:
        for filing in result.filings:
            survey.book.file(filing)
        first = survey.tracks[-1].stretches.stop if survey.tracks else 0
        result.stretches = range(first, len(survey.book.coverage))
        result.filings.clear()
        survey.tracks.append(result)
        survey.area = result.area or survey.area
    for filed in list(_unrecorded(flown, survey)):
        survey.book.restore(filed.contact, filed.looks)
        survey.unrecorded += 1
        if broadcast:
            broadcast.send(filed.contact)
    survey.contacts = survey.book.active()
    if broadcast:
        broadcast.send_status("finished")
    return survey
