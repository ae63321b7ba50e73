"""An analyst's marks, each tied to a log, side, ping and range, so that they outlive any one result."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from drivers.records import InputError, Side
from onboard.contacts.locate import Look
from onboard.schema.config import read_text
from onboard.schema.messages import Contact

_LARGEST_BYTES = 200 << 20
_KEYED_BYTES = 1 << 16
# The page matches marks by these too.
MATCHING = {"near_m": 0.7, "length_share": 0.3, "size_ratio": 3.0, "size_slack_m": 1.0}
_BIN_PINGS = 256

Metres = Annotated[float, Meta(ge=0, le=1e5)]
Fractions = tuple[float, float, float, float]  # a box's centre and size, in its picture


class Box(Struct, frozen=True):
    """Drawn round highlight and shadow. The object itself lies at `slant_m`."""

    log: str
    ping: int
    slant_m: Metres
    along_m: Metres
    near_m: Metres
    far_m: Metres


class Mark(Struct, kw_only=True):
    """All that the analyst has said of one object. What is None is left as the detector measured it."""

    log: str
    side: Side
    ping: int
    slant_m: Metres
    spacing_m: Metres  # between pings
    size_m: Metres  # of the contact when it was marked
    changed: float = 0.0  # Unix milliseconds. Of two marks on one object, the later holds
    verdict: Literal["accepted", "rejected", ""] = ""
    is_added: bool = False
    object_class: str = ""
    note: str = ""
    box: Box | None = None
    length_m: Metres | None = None
    width_m: Metres | None = None
    height_m: Metres | None = None
    shadow_length_m: Metres | None = None


class ReviewedLog(Struct):
    """`is_complete` says that every object in it has been marked."""

    name: str
    is_complete: bool = False
    changed: float = 0.0


class ReviewedStrip(Struct):
    """One of the report's pictures, with the boxes on it, for training."""

    file: str
    range_m: Annotated[float, Meta(ge=1, le=2000)]
    accepted: tuple[Fractions, ...]
    rejected: tuple[Fractions, ...]
    undecided: tuple[Fractions, ...]
    is_complete: bool = False


class Review(Struct):
    """The file. Version 1 has only its pictures and boxes."""

    version: Literal[1, 2]
    folder: str = ""
    frames: list[ReviewedStrip] = []
    logs: dict[str, ReviewedLog] = {}
    marks: list[Mark] = []


class ReviewedContact(Contact, kw_only=True):
    """A contact, with what a review adds."""

    object_class: str = ""
    note: str = ""
    is_added: bool = False


def read_review(path: Path) -> Review:
    """Raises an InputError that names the file."""
    try:
        return msgspec.json.decode(read_text(path, _LARGEST_BYTES), type=Review)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path}: not a report's review.json that this sidewatch can read ({error})"
        ) from error


def key_of(path: Path) -> str:
    """Tells a log by its content, whatever it is called and wherever it lies."""
    with path.open("rb") as file:
        head, size = file.read(_KEYED_BYTES), file.seek(0, 2)
        file.seek(max(size - _KEYED_BYTES, 0))
        return hashlib.sha256(b"%d %b%b" % (size, head, file.read())).hexdigest()[:16]


def misfit(mark: Mark, ping: int, slant_m: float, length_m: float) -> float:
    """How far a look is from being the object marked. Under 1, it is."""
    along_m = abs(ping - mark.ping) * mark.spacing_m
    shorter_m, longer_m = sorted((length_m, mark.size_m))
    if longer_m > MATCHING["size_ratio"] * shorter_m + MATCHING["size_slack_m"]:
        return math.inf
    # A box that was drawn by eye is less exact than the detector is with itself.
    reach_m = MATCHING["near_m"] + MATCHING["length_share"] * longer_m * mark.is_added
    return math.hypot(along_m, slant_m - mark.slant_m) / max(reach_m, MATCHING["length_share"] * shorter_m)


def matched(
    marks: Iterable[Mark], looks: Iterable[tuple[str, Look, int]]
) -> tuple[dict[int, Mark], list[Mark]]:
    """Given each look's log and contact: the latest mark on each contact, and the marks that are on none."""
    bins: defaultdict[tuple[str, Side, int], list[tuple[Look, int]]] = defaultdict(list)
    for log, look, number in looks:
        bins[log, look.side, look.ping // _BIN_PINGS].append((look, number))
    on_contacts, alone = {}, []
    for mark in sorted(marks, key=lambda mark: mark.changed):
        reach = int((MATCHING["near_m"] + mark.size_m) / max(mark.spacing_m, 0.005))
        near = [
            (misfit(mark, look.ping, look.slant_range_m, look.length_m), number)
            for step in range((mark.ping - reach) // _BIN_PINGS, (mark.ping + reach) // _BIN_PINGS + 1)
            for look, number in bins.get((mark.log, mark.side, step), ())
        ]
        if near and min(near)[0] < 1:
            on_contacts[min(near)[1]] = mark
        else:
            alone.append(mark)
    return on_contacts, alone
