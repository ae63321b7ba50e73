"""Replays tracks, in parallel or onto the bus, and gathers their contacts in one list."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from onboard.bus.publisher import Publisher
from onboard.contacts.book import ContactBook
from onboard.contacts.locate import Look
from onboard.desk.track_run import Job, LogResult, TrackRun
from onboard.desk.tracks import Track
from onboard.detect.effort import FULL_EFFORT
from onboard.detector import enter
from onboard.messages import Contact, Coverage
from onboard.spotter import Event, Sighting
from onboard.topics import STATUS

if TYPE_CHECKING:
    from onboard.desk.report.artist import Artwork

Progress = Callable[[int], object]  # told how many more bytes have been read


@dataclass
class TrackResult:
    logs: list[LogResult]
    looks: list[tuple[Look, list[str]]] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    artwork: "Artwork | None" = None


@dataclass
class Survey:
    book: ContactBook
    contacts: list[Contact]
    tracks: list[TrackResult]


def _run_track(
    track: Track,
    number: int,
    job: Job,
    progress: Progress | None = None,
    broadcast: "Broadcast | None" = None,
) -> TrackResult:
    artist = None
    if job.folder:
        from onboard.desk.report.artist import Artist

        artist = Artist(job.folder, number)
    run = TrackRun(track, number, job, artist.draw_tile if artist else None)
    result, told = TrackResult(run.results), 0
    for event in run.events(broadcast.wait) if broadcast else run.events():
        if broadcast:
            broadcast.send(event, run)
        if isinstance(event, Sighting):
            result.looks.append((event.look, event.absorbed))
            if artist:
                artist.draw_sighting(event)
        elif artist:
            result.coverage.append(event)
        if progress and run.bytes_read > told:
            progress(run.bytes_read - told)
            told = run.bytes_read
    result.artwork = artist.finish() if artist else None
    return result


def _in_parallel(tracks: list[Track], job: Job, workers: int, progress: Progress) -> Iterator[TrackResult]:
    # Forked workers inherit the kernels already loaded.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(_run_track, track, number, job) for number, track in enumerate(tracks)]
        try:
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
        finally:
            pool.shutdown(cancel_futures=True)


class Broadcast:
    """Publishes a replay as the vehicle would."""

    def __init__(self, publisher: Publisher, job: Job) -> None:
        self._publisher, self._book = publisher, ContactBook()
        self._finished = (
            projection.with_metres if (projection := job.projection()) else lambda contact: contact
        )
        self._status: dict[str, object] = {"effort": FULL_EFFORT, "tile_s": None, "budget_s": None}
        self._status_s = -math.inf
        self.handlers = {
            "snapshot": lambda: publisher.snapshot(
                self._finished(entry.contact) for entry in self._book.entries.values()
            )
        }

    def wait(self, duration_s: float) -> None:
        self._publisher.serve(min(duration_s, 0.5), self.handlers)
        if time.monotonic() - self._status_s >= 1:
            self.send_status("replaying")

    def send(self, event: Event, run: TrackRun) -> None:
        for message in enter(self._book, [event]):
            self._publisher.publish(self._finished(message) if isinstance(message, Contact) else message)
        if governor := run.governor:
            self._status = {
                "effort": governor.level,
                "tile_s": governor.tile_s,
                "budget_s": governor.deadline_s,
            }
        self.wait(0)

    def send_status(self, state: str) -> None:
        self._status_s = time.monotonic()
        status = {"state": state, "time": time.time(), "contacts": len(self._book.active())}
        self._publisher.send(STATUS, status | self._status | self._publisher.announcement())


def replay(
    tracks: list[Track], job: Job, workers: int, progress: Progress, broadcast: Broadcast | None = None
) -> Survey:
    """The contacts do not depend on the number of workers."""
    results: Iterable[TrackResult]
    if workers > 1 and len(tracks) > 1 and not broadcast and not job.speed:
        results = _in_parallel(tracks, job, min(workers, len(tracks)), progress)
    else:
        results = (_run_track(track, number, job, progress, broadcast) for number, track in enumerate(tracks))
    survey = Survey(ContactBook(), [], [])
    for result in results:
        for look, absorbed in result.looks:
            survey.book.add(look, absorbed)
        result.looks.clear()
        survey.tracks.append(result)
    projection = job.projection()
    survey.contacts = [
        projection.with_metres(contact) if projection else contact for contact in survey.book.active()
    ]
    if broadcast:
        broadcast.send_status("finished")
    return survey
