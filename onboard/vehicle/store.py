"""A mission's contacts in SQLite, written on their own thread and before they are published."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from onboard.contacts.locate import Look
from onboard.messages import Contact
from onboard.vehicle.files import sync_folder

_log = logging.getLogger(__name__)
FORMAT_VERSION = 1
FILE_NAME = "contacts.sqlite"
PATIENCE_S = 0.2
_RETRY_S = 1.0
_CLOSE_S = 3.0
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS contacts (id INTEGER PRIMARY KEY, contact TEXT NOT NULL, looks TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS mission (key TEXT PRIMARY KEY, value REAL NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
ACTIVE_AT, ENDED_AT = "active_at", "ended_at"


@dataclass
class Stored:
    contacts: list[tuple[Contact, list[Look]]] = field(default_factory=list)
    facts: dict[str, float] = field(default_factory=dict)


def load(folder: Path) -> Stored:
    """Raises ValueError if the store cannot be read."""
    path = folder / FILE_NAME
    try:
        if not path.exists():
            return Stored()
        with closing(sqlite3.connect(path)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise ValueError(f"{path}: format {version} needs a newer sidewatch")
            if version == 0:
                return Stored()
            rows = database.execute("SELECT contact, looks FROM contacts ORDER BY id")
            contacts = [
                (msgspec.json.decode(contact, type=Contact), msgspec.json.decode(looks, type=list[Look]))
                for contact, looks in rows
            ]
            return Stored(contacts, dict(database.execute("SELECT key, value FROM mission")))
    except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
        raise ValueError(f"{path}: {error}") from error


class ContactStore:
    """What waits to be written is keyed by contact, so it can never outgrow the list itself."""

    def __init__(self, folder: Path) -> None:
        self.error: str | None = None
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        self._waiting: dict[int, tuple[int, str, str]] = {}
        self._facts: dict[str, float] = {}
        self._is_closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    def save(self, contacts: Iterable[tuple[Contact, list[Look]]]) -> None:
        """Returns when they are on the disk, or after 200 ms. `is_stored` tells which."""
        with self._changed:
            is_behind = bool(self._waiting)
            for contact, looks in contacts:
                self._waiting[contact.id] = (
                    contact.id,
                    *(msgspec.json.encode(part).decode() for part in (contact, looks)),
                )  # type: ignore[assignment]
            self._changed.notify_all()
            if not is_behind:
                self._changed.wait_for(lambda: not self._waiting, PATIENCE_S)

    def is_stored(self, number: int) -> bool:
        return number not in self._waiting

    def note(self, key: str, unix_s: float) -> None:
        with self._changed:
            self._facts[key] = unix_s
            self._changed.notify_all()

    def close(self, wait_s: float = _CLOSE_S) -> None:
        """The thread goes on trying until all is written, for as long as the process lives."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        self._thread.join(wait_s)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._facts or self._is_closing)
                rows, facts = dict(self._waiting), dict(self._facts)
            if not rows and not facts:
                break
            try:
                self._write(rows.values(), facts)
            except (sqlite3.Error, OSError) as error:
                if str(error) != self.error:
                    _log.error("CONTACTS ARE NOT BEING STORED: %s. They are still published.", error)
                self.error = str(error)
                self._disconnect()
                time.sleep(_RETRY_S)
                continue
            with self._changed:
                self.error = None
                self._waiting = {
                    number: row for number, row in self._waiting.items() if rows.get(number) is not row
                }
                self._facts = {key: value for key, value in self._facts.items() if facts.get(key) != value}
                self._changed.notify_all()
        self._disconnect()

    def _write(self, rows: Iterable[tuple[int, str, str]], facts: dict[str, float]) -> None:
        if self._database is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._folder / FILE_NAME, timeout=_RETRY_S)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + _SCHEMA)
            sync_folder(self._folder)
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO contacts VALUES (?, ?, ?)", rows)
            self._database.executemany("INSERT OR REPLACE INTO mission VALUES (?, ?)", facts.items())

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()
