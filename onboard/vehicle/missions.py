"""The storage directory: who may use it, which mission is current, and when the next one begins."""

import contextlib
import fcntl
import logging
import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from drivers.records import EARLIEST_UNIX_S, InputError
from onboard.schema.config import StorageConfig
from onboard.vehicle import store
from onboard.vehicle.ledger import Ledger, Moment, read_ledger
from onboard.vehicle.mission import Mission, now, seconds_between

_log = logging.getLogger(__name__)
# Missions are ordered by number, since a board without a battery may boot with any date.
_FOLDER = re.compile(r"(\d{4,})-\d{8}T\d{6}Z")
_ACTIVE_NOTE_S = 30.0


class Missions:
    """Nothing in the directory is ever deleted."""

    def __init__(self, config: StorageConfig) -> None:
        self._directory, self._idle_s = Path(config.directory), config.mission_idle_s
        self._lock: int | None = None
        self._started, self._number = now(), 0
        self._noted_s = -_ACTIVE_NOTE_S
        # When the resumed mission was last active, while a corrected clock could yet show that it is over.
        self._resumed_from: Moment | None = None

    def lock(self) -> None:
        """Raises InputError if another service has the directory. If there is no disk yet, call it again."""
        if self._lock is not None:
            return
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InputError(
                f"{self._directory}: another sidewatch service is using it; "
                "stop that one, or set another storage.directory"
            ) from None
        self._lock = descriptor

    def unlock(self) -> None:
        """Dying does the same."""
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None

    def resume(self) -> Mission:
        """The latest mission, unless it was ended, has lain idle, or has lost all record of its ids."""
        for number, folder in self._folders()[-1:]:
            self._number = number
            try:
                stored, ledger = store.load(folder), read_ledger(folder)
            except store.NewerStoreError as error:
                _log.error("cannot resume the last mission, which is left as it is: %s", error)
                break
            if stored.damage and not ledger:
                _log.error("cannot resume mission %s, which is left as it is: %s", folder.name, stored.damage)
                break
            active_s = stored.facts.get(store.ACTIVE_AT)
            ledger = ledger or Ledger(active_at=None if active_s is None else Moment(active_s, "", 0.0))
            idle_s = ledger.active_at and seconds_between(ledger.active_at, self._started)
            if not ledger.is_ended and store.ENDED_AT not in stored.facts and (idle_s or 0) < self._idle_s:
                _log.info("mission %s resumes with %d contacts", folder.name, len(stored.contacts))
                self._resumed_from = ledger.active_at
                return Mission(folder, stored, ledger)
        return self.begin()

    def begin(self) -> Mission:
        """An empty one."""
        self._number = max([self._number, *(number for number, _ in self._folders())]) + 1
        self._resumed_from, self._noted_s = None, -_ACTIVE_NOTE_S
        folder = (
            self._directory / f"{self._number:04d}-{datetime.fromtimestamp(time.time(), UTC):%Y%m%dT%H%M%SZ}"
        )
        _log.info("mission %s begins", folder.name)
        return Mission(folder, store.Stored(), Ledger())

    def is_over(self, mission: Mission, silent_s: float) -> bool:
        """Notes that the mission is active, or says that it has been idle too long. Call it every second."""
        moment = now()
        if silent_s < 2 and moment.uptime_s - self._noted_s > min(_ACTIVE_NOTE_S, self._idle_s / 4):
            self._noted_s = moment.uptime_s
            mission.mark_active(moment)
        return (
            mission.ledger.active_at is not None
            and min(silent_s, moment.uptime_s - self._started.uptime_s) > self._idle_s
        )

    def was_resumed_in_error(self, mission: Mission) -> bool:
        """For a stepped wall clock. True if the mission had lain idle too long before this run."""
        moment, before = now(), self._resumed_from
        was_unset, active = self._started.unix_s < EARLIEST_UNIX_S, mission.ledger.active_at
        self._started.unix_s = moment.unix_s - (moment.uptime_s - self._started.uptime_s)
        is_dated = before is not None and before.unix_s > EARLIEST_UNIX_S
        if (
            before
            and is_dated
            and (was_unset or before.boot != moment.boot)
            and self._started.unix_s - before.unix_s >= self._idle_s
        ):
            return True
        if active and active.boot == moment.boot:
            mission.mark_active(replace(active, unix_s=moment.unix_s - (moment.uptime_s - active.uptime_s)))
        return False

    def _folders(self) -> list[tuple[int, Path]]:
        with contextlib.suppress(OSError):
            return sorted(
                (int(found[1]), path)
                for path in self._directory.iterdir()
                if (found := _FOLDER.fullmatch(path.name))
            )
        return []
