"""Writes the recording on its own thread, so that nothing waits for the disk."""

import contextlib
import logging
import os
import shutil
import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from drivers.records import Ping, Pose, Side
from onboard.schema.config import StorageConfig
from onboard.schema.controls import (
    Control,
    GiveVerdict,
    NameSource,
    NoteOrders,
    SetClock,
    SetEffort,
    SetThreshold,
)
from onboard.schema.messages import Coverage
from onboard.vehicle.files import sync_folder
from onboard.vehicle.journal import Filed
from onboard.vehicle.recording import Entry, Header, RecordingWriter, Report

_log = logging.getLogger(__name__)
_WRITE_EVERY_S = 0.55
_SYNC_EVERY_S = 0.2  # at the most; each contact asks for a write of its own
_RETRY_S = 10.0
_QUEUE_BYTES = 32 << 20
_ENTRY_BYTES = 400
_CLOSE_S, _PATIENCE_S = 5.0, 0.1


@dataclass(frozen=True)
class NewTrack:
    """What follows goes in a new file, in this folder."""

    folder: Path
    header: Header


@dataclass(frozen=True)
class MoveTrack:
    """The track's files, those already written too, belong in this folder."""

    folder: Path


Item = Entry | Report | NewTrack | MoveTrack


def weight_bytes(entry: object) -> int:
    """Roughly what it takes in a queue."""
    return _ENTRY_BYTES + (entry.samples.nbytes if isinstance(entry, Ping) else 0)


class Recorder:
    """`error` says why it is not recording."""

    def __init__(self, config: StorageConfig) -> None:
        self.error: str | None = None
        self.free_mb: float | None = None
        self.unrecorded = 0
        self._config = config
        self._queue: deque[tuple[Item, bool]] = deque()
        self._bytes_in = self._bytes_out = self._bytes_written = self._coverage_end = 0
        self._track: NewTrack | None = None
        self._file: BinaryIO | None = None
        self._writer: RecordingWriter | None = None
        self._part = 0
        self._synced_s = self._retry_s = self._checked_s = 0.0
        self._is_dirty = False
        self._state: dict[object, Control] = {}
        self._ping_counts: dict[Side | None, int] = {}
        self._is_closing = False
        self._wake, self._written = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def put(self, entry: Item, is_dropped: bool = False) -> None:
        """Never blocks. Callers take turns."""
        if isinstance(entry, NewTrack | MoveTrack) or self._bytes_in - self._bytes_out < _QUEUE_BYTES:
            self._bytes_in += weight_bytes(entry)
            self._queue.append((entry, is_dropped))
            if isinstance(entry, Coverage):
                self._coverage_end = self._bytes_in
        else:
            self.unrecorded += isinstance(entry, Ping)
            self._fail("the disk is not keeping up")

    @property
    def is_recording(self) -> bool:
        """Whether it is meant to, and can."""
        return self._config.record and self.error is None

    @property
    def has_written_coverage(self) -> bool:
        """Whether all that was put has been handed to the system, or given up."""
        return self._bytes_written >= self._coverage_end

    def catch_up(self) -> None:
        """Wait a moment for what has been put to be handed to the system, where a kill cannot lose it."""
        if self.is_recording:
            self._written.clear()
            wanted, deadline_s = self._bytes_in, time.monotonic() + _PATIENCE_S
            self._wake.set()
            while self._bytes_written < wanted and self._written.wait(deadline_s - time.monotonic()):
                self._written.clear()

    def close(self) -> None:
        """Write what is left, and finish the file."""
        self._is_closing = True
        self._wake.set()
        self._thread.join(_CLOSE_S)

    def _run(self) -> None:
        is_closing = False
        while not is_closing:
            self._wake.wait(_WRITE_EVERY_S)
            self._wake.clear()
            is_closing = self._is_closing
            try:
                self._watch_space()
                self._drain()
                self._sync()
                if is_closing:
                    self._finish_file()
            except OSError as error:
                self._fail(error.strerror or str(error))
                self._retry_s = time.monotonic() + _RETRY_S
                with contextlib.suppress(OSError):
                    self._drop_file()

    def _fail(self, cause: str) -> None:
        if cause != self.error:
            _log.error("NOT RECORDING: %s. Detection goes on.", cause)
        self.error = cause

    def _watch_space(self) -> None:
        if self._track is None or time.monotonic() - self._checked_s < 1:
            return
        self._checked_s = time.monotonic()
        folder = self._track.folder.absolute()
        self.free_mb = (
            shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e6
        )
        if self._config.record and self.free_mb < self._config.reserve_mb:
            self._finish_file()
            self._fail(f"less than the reserve of {self._config.reserve_mb:g} MB is free")
            self._retry_s = time.monotonic() + _RETRY_S

    def _drain(self) -> None:
        for _ in range(len(self._queue)):
            entry, is_dropped = self._queue.popleft()
            self._bytes_out += weight_bytes(entry)
            if isinstance(entry, NewTrack):
                self._track, self._part, self._checked_s, self._retry_s = entry, 0, 0.0, 0.0
                self._state.clear()
                self._finish_file()
                self._watch_space()
                continue
            if isinstance(entry, MoveTrack):
                self._move_track(entry.folder)
                continue
            try:
                # Controls are no reason to begin a file, since its header will carry them. Nor is a status.
                if (
                    self._writer is None
                    and isinstance(entry, Ping | Pose | Filed | Coverage | GiveVerdict)
                    and time.monotonic() >= self._retry_s
                ):
                    self._open_file()
                if self._writer:
                    self._writer.write(entry, is_dropped)
                    self._is_dirty = True
                else:
                    self.unrecorded += isinstance(entry, Ping) and self._config.record
            finally:
                self._remember(entry, is_dropped)
        if self._file and self._file.tell() >= self._config.file_mb * 1e6:
            self._finish_file()

    def _move_track(self, folder: Path) -> None:
        if earlier := self._track:
            self._track = NewTrack(folder, replace(earlier.header, mission=folder.name))
            folder.mkdir(parents=True, exist_ok=True)
            for path in earlier.folder.glob(f"{earlier.header.track}-*.mcap"):
                path.rename(folder / path.name)
            sync_folder(folder)

    def _remember(self, entry: Entry | Report, is_dropped: bool) -> None:
        if isinstance(entry, Ping):
            self._ping_counts[entry.side] = self._ping_counts.get(entry.side, 0) + (not is_dropped)
        elif isinstance(entry, NameSource):
            self._state[entry.side], self._ping_counts[entry.side] = entry, entry.first_index
        elif isinstance(entry, SetClock | SetEffort | SetThreshold | NoteOrders):
            self._state[type(entry)] = entry

    def _open_file(self) -> None:
        if self._track is None or not self._config.record:
            return
        folder, self._part = self._track.folder, self._part + 1
        state = [
            replace(control, first_index=self._ping_counts[control.side])
            if isinstance(control, NameSource)
            else control
            for control in self._state.values()
        ]
        header = replace(self._track.header, part=self._part, state=state)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{header.track}-{header.part:04d}.mcap"
        # The file takes its name only once its header is safe, so every recording opens.
        unnamed = path.with_name(f".{path.name}")
        self._file = unnamed.open("xb", buffering=1 << 18)
        self._writer = RecordingWriter(self._file, header)
        self._file.flush()
        os.fsync(self._file.fileno())
        unnamed.rename(path)
        sync_folder(folder)
        _log.info("recording to %s", path)

    def _sync(self, at_once: bool = False) -> None:
        if self._file and self._is_dirty:
            self._file.flush()
        self._bytes_written = self._bytes_out
        self._written.set()
        if self._file and self._is_dirty and (at_once or time.monotonic() - self._synced_s >= _SYNC_EVERY_S):
            self._synced_s = time.monotonic()
            os.fdatasync(self._file.fileno())
            self._is_dirty, self.error = False, None

    def _finish_file(self) -> None:
        if self._writer:
            self._writer.finish()
            self._is_dirty = True
            self._sync(at_once=True)
        self._drop_file()

    def _drop_file(self) -> None:
        file, self._file, self._writer = self._file, None, None
        if file:
            file.close()
