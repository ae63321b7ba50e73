"""A mission: one contact list and its recordings, in one folder. It outlives a restart."""

import contextlib
import logging
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from onboard.contacts.book import ContactBook
from onboard.messages import Contact
from onboard.vehicle import store

_log = logging.getLogger(__name__)
# Missions are ordered by number, since a board without a battery may boot with any date.
_FOLDER = re.compile(r"(\d{4,})-\d{8}T\d{6}Z")


def _folders(directory: Path) -> list[tuple[int, Path]]:
    with contextlib.suppress(OSError):
        return sorted(
            (int(found[1]), path) for path in directory.iterdir() if (found := _FOLDER.fullmatch(path.name))
        )
    return []


class Mission:
    def __init__(self, folder: Path, stored: store.Stored) -> None:
        self.folder = folder
        self.book = ContactBook()
        for contact, looks in stored.contacts:
            self.book.restore(contact, looks)
        self.is_used = store.ACTIVE_AT in stored.facts
        self.store = store.ContactStore(folder)
        self.store.note("opened_at", time.time())

    @property
    def name(self) -> str:
        return self.folder.name

    @classmethod
    def begin(cls, directory: Path, after: "Mission | None" = None) -> "Mission":
        numbers = [number for number, _ in _folders(directory)] + [
            int(after.name.partition("-")[0]) if after else 0
        ]
        mission = cls(
            directory / f"{max(numbers) + 1:04d}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}", store.Stored()
        )
        _log.info("mission %s begins", mission.name)
        return mission

    @classmethod
    def resume(cls, directory: Path, idle_s: float) -> "Mission":
        """The latest mission, unless it was ended, has lain idle or cannot be read. Nothing is deleted."""
        for _, folder in _folders(directory)[-1:]:
            try:
                stored = store.load(folder)
            except ValueError as error:
                _log.error("cannot resume the last mission, which is left as it is: %s", error)
                break
            if (
                store.ENDED_AT not in stored.facts
                and time.time() - stored.facts.get(store.ACTIVE_AT, time.time()) < idle_s
            ):
                _log.info("mission %s resumes with %d contacts", folder.name, len(stored.contacts))
                return cls(folder, stored)
        return cls.begin(directory)

    def save(self, contacts: list[Contact]) -> None:
        entries = (self.book.entries[contact.id] for contact in contacts)
        self.store.save((entry.contact, list(entry.looks.values())) for entry in entries)

    def mark_active(self) -> None:
        self.is_used = True
        self.store.note(store.ACTIVE_AT, time.time())

    def end(self) -> None:
        self.store.note(store.ENDED_AT, time.time())
        self.store.close(store.PATIENCE_S)
