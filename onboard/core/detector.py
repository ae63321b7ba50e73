"""The core. It owns no socket, file or clock: records go in and messages come out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from drivers.records import Side
from onboard.contacts.book import ContactBook, Filing, Sighted
from onboard.contacts.sighting import Sighting
from onboard.core.spotter import Event, Spotter, TileWatcher, method_of
from onboard.coverage.stretches import unix_time
from onboard.detect.chips import chip_bytes
from onboard.detect.finding import Finding
from onboard.detect.search import Method
from onboard.schema.controls import Input, NameSource, SetClock, SetEffort
from onboard.schema.messages import Contact, ContactChip, Coverage, Message
from onboard.schema.settings import Settings
from onboard.schema.status import NavigationStatus

SEABED_GREY = 100  # of 255


@dataclass(frozen=True)
class Watchers:
    """For a shell that wants more than the messages."""

    on_tile: TileWatcher | None = None
    on_sighting: Callable[[Sighting], object] | None = None
    on_filing: Callable[[Filing], object] | None = None  # all that goes into the book


def _chip_of(contact: Contact, finding: Finding) -> ContactChip:
    ratio = finding.chip.ratio
    pixels, classes = chip_bytes(ratio, finding.highlight, finding.shadow, SEABED_GREY)
    return ContactChip(
        id=contact.id,
        revision=contact.revision,
        rows=ratio.shape[0],
        columns=ratio.shape[1],
        cell_m=finding.chip.cell_m,
        pixels=pixels.tobytes(),
        classes=classes.tobytes(),
    )


class Detector:
    """Finds contacts in the pings and poses of one vehicle.

    Feed records in the order they arrive, and flush at the end. The result does not depend on
    whether pings come singly or in blocks. Detectors that follow each other may share a `book`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        source: str = "",
        track: str = "0",
        *,
        book: ContactBook | None = None,
        method: Method | None = None,
        watchers: Watchers | None = None,
    ) -> None:
        settings = settings or Settings()
        self.book = book or ContactBook()
        self._track, self._watchers = track, watchers or Watchers()
        self._spotter = Spotter(settings, method or method_of(settings), track, self._watchers.on_tile)
        self._spotter.feed(NameSource(source))

    def feed(self, record: Input) -> list[Message]:
        """Take one record. The caller may reuse a ping, and its samples, at once."""
        events = self._spotter.feed(record)
        if isinstance(record, SetClock):
            return self._date_early_looks(record.unix_offset_s)
        return self._file(events) if events else []

    def flush(self, side: Side | None = None) -> list[Message]:
        """Search the pings that are still waiting for their tile to fill."""
        return self._file(self._spotter.flush(side))

    def contacts(self) -> list[Contact]:
        """The latest revision of every active contact."""
        return self.book.active()

    def navigation_status(self, now_s: float) -> NavigationStatus:
        """As of this time on the pings' clock."""
        return self._spotter.navigator.status(now_s)

    def change_effort(self, level: int) -> SetEffort:
        """From the next tile on. Returns the control that repeats this, wherever in the stream it is fed."""
        control = SetEffort(level, self._spotter.searched_to())
        self.feed(control)
        return control

    def _add(self, filing: Filing) -> list[Contact]:
        if self._watchers.on_filing:
            self._watchers.on_filing(filing)
        return self.book.file(filing)

    def _file(self, events: Iterable[Event]) -> list[Message]:
        messages: list[Message] = []
        for event in events:
            if isinstance(event, Coverage):
                messages.append(event)
            elif isinstance(event, Sighting):
                if self._watchers.on_sighting:
                    self._watchers.on_sighting(event)
                messages += self._add(Sighted(event.look, tuple(event.absorbed)))
                if (entry := self.book.entry_of(event.look.key)).best_key == event.look.key:
                    messages.append(_chip_of(entry.contact, event.finding))
            else:
                messages += self._add(event)
        return messages

    def _date_early_looks(self, unix_offset_s: float) -> list[Message]:
        """A board with no battery learns the date only after its first contacts."""
        return [
            contact
            for look in self.book.looks_of(self._track)
            if look.time is None and (time := unix_time(look.clock_s, unix_offset_s))
            for contact in self._add(Sighted(replace(look, time=time)))
        ]
