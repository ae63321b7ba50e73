"""A mission's contacts in SQLite and in a journal, written on their own thread before they are published."""

import logging
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import msgspec

from onboard.contacts.locate import Look
from onboard.schema.messages import Contact
from onboard.vehicle import journal
from onboard.vehicle.files import sync_folder
from onboard.vehicle.journal import Filed
from onboard.vehicle.ledger import sync_ledger

_log = logging.getLogger(__name__)
FORMAT_VERSION = 1
FILE_NAME = "contacts.sqlite"
PATIENCE_S = 0.2
_RETRY_S = 1.0
_CLOSE_S = 3.0
# A rollback journal leaves everything in the one file, which can be copied alone and read on a full disk.
_SCHEMA = f"""
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = FULL;
BEGIN;
CREATE TABLE IF NOT EXISTS contacts (id INTEGER PRIMARY KEY, contact TEXT NOT NULL, looks TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS mission (key TEXT PRIMARY KEY, value REAL NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
ACTIVE_AT, ENDED_AT = "active_at", "ended_at"


class NewerStoreError(ValueError):
    """The store was written by a later release."""


@dataclass
class Stored:
    """What a mission's folder holds."""

    contacts: dict[int, Filed] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    damage: str | None = None  # why the SQLite file could not be read
    is_mirrored: bool = True  # whether both copies hold all of it


def read_database(path: Path) -> Stored:
    """The SQLite file alone."""
    try:
        if not path.exists():
            return Stored(damage="it is missing")
        with closing(sqlite3.connect(path)) as database:
            # This needs no shared-memory file for a store in WAL mode, and so no free space.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise NewerStoreError(f"{path}: format {version} needs a newer sidewatch")
            rows = database.execute("SELECT id, contact, looks FROM contacts ORDER BY id")
            contacts = {
                number: Filed(
                    msgspec.json.decode(contact, type=Contact), msgspec.json.decode(looks, type=list[Look])
                )
                for number, contact, looks in rows
            }
            return Stored(contacts, dict(database.execute("SELECT key, value FROM mission")))
    except (sqlite3.Error, msgspec.DecodeError, OSError, TypeError, UnicodeError) as error:
        return Stored(damage=str(error))


def load(folder: Path) -> Stored:
    """The latest revision of each contact, from whichever copy has it."""
    stored = read_database(folder / FILE_NAME)
    journalled = {filed.contact.id: filed for filed in journal.read(folder / journal.FILE_NAME, Filed)}
    stored.is_mirrored = journalled == stored.contacts
    for number, filed in journalled.items():
        if (
            number not in stored.contacts
            or stored.contacts[number].contact.revision <= filed.contact.revision
        ):
            stored.contacts[number] = filed
    stored.contacts = dict(sorted(stored.contacts.items()))
    return stored


def _set_aside(path: Path) -> None:
    """A damaged file is kept, in case more can be got out of it."""
    if path.exists():
        name = next(
            name
            for number in count(1)
            if not (name := path.with_name(f"{path.name}.damaged-{number}")).exists()
        )
        for suffix in ("-wal", "-journal", ""):
            if (part := path.with_name(path.name + suffix)).exists():
                part.rename(name.with_name(name.name + suffix))


class ContactStore:
    """What waits to be written is keyed by contact, so it can never outgrow the list itself."""

    def __init__(self, folder: Path, stored: Stored) -> None:
        self.error: str | None = None
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        self._all, self._all_facts = dict(stored.contacts), dict(stored.facts)
        self._waiting: dict[int, Filed] = {}
        self._journalled: dict[int, Filed] = {}
        self._needs_all = not stored.is_mirrored
        self._facts: dict[str, float] = {}
        self._is_closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    def save(self, revisions: Iterable[Filed]) -> None:
        """Returns when they are on the disk, or after 200 ms. `is_stored` tells which."""
        with self._changed:
            is_behind = bool(self._waiting)
            for filed in revisions:
                self._all[filed.contact.id] = self._waiting[filed.contact.id] = filed
            self._changed.notify_all()
            if not is_behind:
                self._changed.wait_for(lambda: not self._waiting, PATIENCE_S)

    def is_stored(self, number: int) -> bool:
        """Whether this contact's latest revision is on the disk."""
        return number not in self._waiting

    def note(self, key: str, unix_s: float) -> None:
        """Store a fact about the mission, without waiting."""
        with self._changed:
            self._all_facts[key] = self._facts[key] = unix_s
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
                if not self._waiting and not self._facts:
                    break
                rows, facts = dict(self._all if self._needs_all else self._waiting), dict(self._all_facts)
            try:
                self._write(rows, facts)
            except (sqlite3.Error, OSError) as error:
                self._fail(error)
                continue
            with self._changed:
                self.error, self._needs_all = None, False
                self._waiting = {
                    number: row for number, row in self._waiting.items() if rows.get(number) is not row
                }
                self._facts = {key: value for key, value in self._facts.items() if facts.get(key) != value}
                self._changed.notify_all()
        self._disconnect()

    def _fail(self, error: Exception) -> None:
        if str(error) != self.error:
            _log.error("CONTACTS ARE NOT BEING STORED: %s. They are still published.", error)
        self.error, self._needs_all = str(error), True
        self._disconnect()
        threading.Event().wait(_RETRY_S)

    def _write(self, rows: dict[int, Filed], facts: dict[str, float]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        sync_ledger(self._folder)
        journal.append(
            self._folder / journal.FILE_NAME,
            (row for number, row in rows.items() if self._journalled.get(number) is not row),
        )
        self._journalled |= rows
        if self._database is None:
            self._database = self._connect()
        texts = (
            (number, msgspec.json.encode(row.contact).decode(), msgspec.json.encode(row.looks).decode())
            for number, row in rows.items()
        )
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO contacts VALUES (?, ?, ?)", texts)
            self._database.executemany("INSERT OR REPLACE INTO mission VALUES (?, ?)", facts.items())

    def _connect(self) -> sqlite3.Connection:
        path = self._folder / FILE_NAME
        try:
            with closing(sqlite3.connect(path, timeout=_RETRY_S)) as trial:
                is_sound = trial.execute("PRAGMA quick_check").fetchone() == ("ok",)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            is_sound = False
        if not is_sound:
            _log.error("%s is damaged: it is set aside, and made again from the journal", path)
            _set_aside(path)
        database = sqlite3.connect(path, timeout=_RETRY_S)
        try:
            database.executescript(_SCHEMA)
            sync_folder(self._folder)
        except sqlite3.Error, OSError:
            database.close()
            raise
        return database

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()
