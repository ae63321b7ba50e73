"""A mission: one contact list and its recordings, in one folder. It outlives a restart."""

import time
from pathlib import Path

import msgspec

from drivers.records import EARLIEST_UNIX_S, SIDES, Side
from onboard.contacts.book import ContactBook
from onboard.coverage.map import Stretch
from onboard.coverage.stretches import unix_time
from onboard.schema.messages import Contact, Coverage
from onboard.vehicle import journal, store
from onboard.vehicle.journal import Filed
from onboard.vehicle.keeper import Keeper
from onboard.vehicle.ledger import Ledger, Moment, Reach, write_ledger

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def now() -> Moment:
    """By both clocks."""
    return Moment(time.time(), _BOOT_ID.read_text().strip(), time.clock_gettime(time.CLOCK_BOOTTIME))


def seconds_between(earlier: Moment, later: Moment) -> float | None:
    """None if the board was restarted, and did not know the date at both moments."""
    if earlier.boot == later.boot:
        return later.uptime_s - earlier.uptime_s
    return later.unix_s - earlier.unix_s if min(earlier.unix_s, later.unix_s) > EARLIEST_UNIX_S else None


class Mission:
    """Its list, its map, its store and its ledger, kept in step."""

    def __init__(self, folder: Path, stored: store.Stored, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        self.book = ContactBook(ledger.next_id)
        for filed in stored.contacts.values():
            self.book.restore(filed.contact, filed.looks)
        # A write that failed part way is made again, and may leave a stretch in the journal twice.
        known: set[int] = set()
        for stretch in journal.read(folder / journal.COVERAGE_NAME, Stretch):
            if (mark := hash(msgspec.json.encode(stretch))) not in known:
                known.add(mark)
                self.book.coverage.add(stretch)
        self.keeper = Keeper(folder)
        self._reached: dict[Side, Reach] = {}  # published, but perhaps not yet on the disk
        self._are_gaps_taken = False
        ledger.close_run(time.time())
        self._write_ledger()
        self.store = store.ContactStore(folder, stored)
        self.store.note("opened_at", time.time())

    @property
    def name(self) -> str:
        """Its folder's."""
        return self.folder.name

    def begin_track(self) -> int:
        """Returns how many have been begun. Until `end_track`, a restart will report a gap."""
        self.ledger.tracks += 1
        self._reached.clear()
        self.ledger.reaches = [Reach(side, 0, time.time()) for side in SIDES]
        self._write_ledger()
        return self.ledger.tracks

    def end_track(self) -> None:
        """All its pings have been searched."""
        self.ledger.reaches = []
        self._write_ledger()

    def revisions(self, contacts: list[Contact]) -> list[Filed]:
        """Each as it now stands, with its looks. Their ids are spent, whatever becomes of them."""
        self._write_ledger()
        entries = (self.book.entries[number] for number in dict.fromkeys(contact.id for contact in contacts))
        return [Filed(entry.contact, list(entry.looks.values())) for entry in entries]

    def note_coverage(self, coverage: Coverage) -> None:
        """Once it is settled, a restart's gap would begin after this."""
        if coverage.last_ping is not None:
            unix_s = coverage.time + coverage.duration_s if coverage.time else time.time()
            side = coverage.side
            self._reached[side] = Reach(side, coverage.last_ping + 1, unix_s, coverage.source[:100])

    def take_gaps(self, speed_m_s: float) -> list[Coverage]:
        """What earlier runs left unsearched by dying. Until `settle`, a later run would have them too."""
        gaps, self._are_gaps_taken = [] if self._are_gaps_taken else self.ledger.gaps, True
        return [
            Coverage(
                state="gap",
                source=gap.source,
                side=gap.side,
                first_ping=gap.ping,
                time=unix_time(gap.unix_s, 0.0),
                duration_s=gap.length_s,
                length_m=gap.length_s * speed_m_s,
                is_speed_nominal=True,
            )
            for gap in gaps
        ]

    def settle(self) -> None:
        """If the map is on the disk, strike what it holds from the ledger. A kill can then lose neither."""
        has_told_gaps = self._are_gaps_taken and self.ledger.gaps
        if (self._reached or has_told_gaps) and self.keeper.has_stored_coverage:
            self.ledger.reaches = [self._reached.get(reach.side, reach) for reach in self.ledger.reaches]
            self.ledger.gaps = [] if has_told_gaps else self.ledger.gaps
            self._reached.clear()
            self._write_ledger()

    def mark_active(self, moment: Moment) -> None:
        """Pings were heard then."""
        self.ledger.active_at = moment
        self._write_ledger()
        self.store.note(store.ACTIVE_AT, moment.unix_s)

    def end(self) -> None:
        """It will never be resumed."""
        self.ledger.is_ended = True
        self.end_track()
        self.store.note(store.ENDED_AT, time.time())
        self.store.close(store.PATIENCE_S)
        self.keeper.close(store.PATIENCE_S)

    def _write_ledger(self) -> None:
        self.ledger.next_id = self.book.next_id
        write_ledger(self.folder, self.ledger)
