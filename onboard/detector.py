"""The core. It owns no socket, file or clock: records go in and messages come out."""

from collections.abc import Iterable

import numpy as np

from drivers.records import Ping, Side
from onboard.contacts.book import ContactBook
from onboard.controls import Input, NameSource
from onboard.detect.finding import Finding
from onboard.messages import Contact, ContactChip, Coverage, Message
from onboard.settings import Settings
from onboard.spotter import Event, Spotter, method_of

SEABED_GREY = 100


def chip_of(contact: Contact, finding: Finding) -> ContactChip:
    ratio = finding.chip.ratio
    return ContactChip(
        id=contact.id,
        revision=contact.revision,
        rows=ratio.shape[0],
        columns=ratio.shape[1],
        cell_m=finding.chip.cell_m,
        pixels=np.minimum(ratio * SEABED_GREY, 255).astype(np.uint8).tobytes(),
        classes=(1 + finding.highlight.view(np.uint8) - finding.shadow.view(np.uint8)).tobytes(),
    )


def enter(book: ContactBook, events: Iterable[Event]) -> list[Message]:
    """File sightings in the book, and return the messages that result."""
    messages: list[Message] = []
    for event in events:
        if isinstance(event, Coverage):
            messages.append(event)
            continue
        contact, *others = book.add(event.look, event.absorbed)
        messages += [contact, *others]
        if book.entries[contact.id].best_key == event.look.key:
            messages.append(chip_of(contact, event.finding))
    return messages


class Detector:
    """Finds contacts in the pings and poses of one vehicle.

    Feed records in the order they arrive, and flush at the end. The result does not depend on
    whether pings come singly or in blocks.
    """

    def __init__(self, settings: Settings | None = None, source: str = "", track: str = "0") -> None:
        settings = settings or Settings()
        self.spotter = Spotter(settings, method_of(settings), track)
        self.spotter.feed(NameSource(source))
        self.book = ContactBook()

    def feed(self, record: Input) -> list[Message]:
        if isinstance(record, Ping):
            # A ping waits for its tile, and by then the caller may have reused its buffer.
            record = record.copy()
        events = self.spotter.feed(record)
        return enter(self.book, events) if events else []

    def flush(self, side: Side | None = None) -> list[Message]:
        """Search the pings that are still waiting for their tile to fill."""
        return enter(self.book, self.spotter.flush(side))

    def contacts(self) -> list[Contact]:
        """The latest revision of every active contact."""
        return self.book.active()
