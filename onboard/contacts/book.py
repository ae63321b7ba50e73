"""The contact list: gives each object one id, and fuses the looks of separate passes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from msgspec.structs import replace

from drivers.records import METRES_A_DEGREE
from onboard.contacts.geodesy import Point, moved, offset_m
from onboard.contacts.locate import Look, Place
from onboard.schema.messages import Contact

_GATE_SIGMAS = 2.0
_WIDEST_GATE_M = 40.0
_SIZE_RATIO, _SIZE_SLACK_M = 3.0, 1.0
_SAME_MOMENT_S = 10.0
_STRAIGHT_SHARE, _STRAIGHT_SLACK_M, _STRAIGHT_TURN_DEG = 0.7, 5.0, 60.0
# Passes share much of their navigation error, so many looks cannot shrink it without limit.
_LEAST_UNCERTAINTY_SHARE = 0.6
_REPEAT_WEIGHT = 0.5
_SQUARE_M = 1.25 * _WIDEST_GATE_M


@dataclass(slots=True)
class Entry:
    """A contact, and the looks that it rests on."""

    contact: Contact
    looks: dict[str, Look]
    place: Place | None

    @property
    def best_key(self) -> str:
        """Of the look that the contact is described by."""
        return max(self.looks.values(), key=lambda look: look.score).key


def _is_one_pass(first: Look, second: Look) -> bool:
    """Whether the vehicle went more or less straight from one look to the other."""
    if first.track != second.track or first.place is None or second.place is None:
        return False
    elapsed_s = abs(first.clock_s - second.clock_s)
    if elapsed_s < _SAME_MOMENT_S:
        return True
    turn_deg = abs((first.place.heading_deg - second.place.heading_deg + 180) % 360 - 180)
    direct_m = math.hypot(*offset_m(first.place.vehicle, second.place.vehicle, first.place.is_geographic))
    travelled_m = elapsed_s * min(first.speed_m_s, second.speed_m_s)
    return turn_deg < _STRAIGHT_TURN_DEG and direct_m >= _STRAIGHT_SHARE * travelled_m - _STRAIGHT_SLACK_M


def _fused_place(places: list[Place]) -> Place:
    first = places[0]
    if len(places) == 1:
        return first
    weights = [place.uncertainty_m**-2 for place in places]
    offsets_m = [offset_m(first.point, place.point, first.is_geographic) for place in places]
    east_m, north_m = (
        sum(weight * offset[axis] for weight, offset in zip(weights, offsets_m, strict=True)) / sum(weights)
        for axis in (0, 1)
    )
    uncertainty_m = max(sum(weights) ** -0.5, _LEAST_UNCERTAINTY_SHARE * max(weights) ** -0.5)
    return replace(
        first, point=moved(first.point, first.is_geographic, east_m, north_m), uncertainty_m=uncertainty_m
    )


def _rounded(value: float | None, digits: int = 2) -> float | None:
    return None if value is None else round(value, digits)


def _entry(number: int, revision: int, looks: dict[str, Look]) -> Entry:
    best, *others = sorted(looks.values(), key=lambda look: -look.score)
    doubt = (1 - best.score) * math.prod(1 - _REPEAT_WEIGHT * look.score for look in others)
    places = [look.place for look in (best, *others) if look.place]
    place = _fused_place(places) if places else None
    degrees = place.point if place and place.is_geographic else (None, None)
    metres = place.point if place and not place.is_geographic else (None, None)
    contact = Contact(
        id=number,
        revision=revision,
        state="active",
        merged_into=None,
        score=round(1 - doubt, 4),
        evidence=best.evidence,
        source=best.source,
        side=best.side,
        ping=best.ping,
        time=_rounded(best.time, 3),
        slant_range_m=round(best.slant_range_m, 2),
        ground_range_m=round(best.ground_range_m, 2),
        latitude=_rounded(degrees[1], 7),
        longitude=_rounded(degrees[0], 7),
        easting_m=_rounded(metres[0]),
        northing_m=_rounded(metres[1]),
        uncertainty_m=_rounded(place.uncertainty_m if place else None),
        length_m=round(best.length_m, 2),
        width_m=round(best.width_m, 2),
        height_m=_rounded(best.height_m),
        orientation_deg=round(best.orientation_deg, 1) % 180,
        shadow_length_m=_rounded(best.shadow_length_m),
        altitude_m=_rounded(best.altitude_m),
        heading_deg=_rounded(best.place.heading_deg if best.place else None, 1),
        looks=len(looks),
        is_height_lower_bound=best.is_height_lower_bound,
        is_size_distorted=best.is_size_distorted,
    )
    return Entry(contact, looks, place)


def _square(place: Place) -> tuple[int, ...]:
    """A cube in space, so that neighbours are found at the poles and the date line too."""
    if not place.is_geographic:
        return int(place.point[0] // _SQUARE_M), int(place.point[1] // _SQUARE_M)
    longitude, latitude = map(math.radians, place.point)
    radius = math.degrees(METRES_A_DEGREE) / _SQUARE_M
    across = radius * math.cos(latitude)
    return (
        math.floor(across * math.cos(longitude)),
        math.floor(across * math.sin(longitude)),
        math.floor(radius * math.sin(latitude)),
    )


class ContactBook:
    """`earlier_ids` may name ids, below `first_id`, that a look's object has had before."""

    def __init__(self, first_id: int = 1, earlier_ids: Callable[[Look], list[int]] = lambda _: []) -> None:
        self._earlier_ids = earlier_ids
        self.entries: dict[int, Entry] = {}
        self.next_id = first_id
        self._ids: dict[str, int] = {}
        self._squares: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)

    def active(self) -> list[Contact]:
        """In order of id."""
        return [entry.contact for _, entry in sorted(self.entries.items()) if entry.contact.state == "active"]

    def looks_of(self, track: str) -> list[Look]:
        """Those that one track made."""
        return [
            look
            for entry in self.entries.values()
            for key, look in entry.looks.items()
            if key.startswith(f"{track}/")
        ]

    def withdraw(self, looks: Iterable[Look]) -> list[Contact]:
        """Take these looks back. Returns what changed."""
        return [self._without(self._ids.pop(look.key), look.key, None) for look in looks]

    def restore(self, contact: Contact, looks: Iterable[Look]) -> None:
        """Take back a stored contact, as it was."""
        by_key = {look.key: look for look in looks}
        place = _entry(contact.id, contact.revision, by_key).place if by_key else None
        self._file(Entry(contact, by_key, place))

    def add(self, look: Look, absorbed: Iterable[str] = ()) -> list[Contact]:
        """Take in a look that also accounts for those in `absorbed`. Returns what changed, its own first."""
        number = self._ids.get(look.key) or self._match(look) or self._unused_id(look)
        known = self.entries.get(number)
        looks = (known.looks if known else {}) | {look.key: look}
        retired = []
        for key in absorbed:
            other = self._ids.pop(key, None)
            looks.pop(key, None)
            if other is not None and other != number:
                retired.append(self._without(other, key, number))
        return [self._file(_entry(number, known.contact.revision + 1 if known else 1, looks)), *retired]

    def _unused_id(self, look: Look) -> int:
        return next(
            (number for number in self._earlier_ids(look) if number not in self.entries), self.next_id
        )

    def _without(self, number: int, key: str, merged_into: int | None) -> Contact:
        """A contact that another pass saw as well stands on that look."""
        entry = self.entries[number]
        revision = entry.contact.revision + 1
        if rest := {name: look for name, look in entry.looks.items() if name != key}:
            return self._file(_entry(number, revision, rest))
        state = "merged" if merged_into else "withdrawn"
        return self._file(
            Entry(replace(entry.contact, revision=revision, state=state, merged_into=merged_into), {}, None)
        )

    def _file(self, entry: Entry) -> Contact:
        number = entry.contact.id
        if (earlier := self.entries.get(number)) and earlier.place:
            self._squares[_square(earlier.place)].discard(number)
        if entry.place:
            self._squares[_square(entry.place)].add(number)
        self.entries[number] = entry
        self._ids.update(dict.fromkeys(entry.looks, number))
        self.next_id = max(self.next_id, number + 1)
        return entry.contact

    def _near(self, place: Place) -> Iterator[Entry]:
        for square in product(*((index - 1, index, index + 1) for index in _square(place))):
            for number in self._squares.get(square, ()):
                yield self.entries[number]

    def _match(self, look: Look) -> int | None:
        """The nearest contact from another pass that navigation error could make this one."""
        if (place := look.place) is None:
            return None
        matches: list[tuple[float, int]] = []
        for entry in self._near(place):
            shorter_m, longer_m = sorted((look.length_m, entry.contact.length_m))
            if entry.place is None or longer_m > _SIZE_RATIO * shorter_m + _SIZE_SLACK_M:
                continue
            gate_m = _GATE_SIGMAS * math.hypot(place.uncertainty_m, entry.place.uncertainty_m) + longer_m / 3
            north_m = (place.point[1] - entry.place.point[1]) * (
                METRES_A_DEGREE if place.is_geographic else 1
            )
            if abs(north_m) > 1.01 * gate_m:
                continue
            offset: Point = offset_m(entry.place.point, place.point, place.is_geographic)
            if math.hypot(*offset) <= min(gate_m, _WIDEST_GATE_M) and not any(
                _is_one_pass(look, other) for other in entry.looks.values()
            ):
                matches.append((math.hypot(*offset), entry.contact.id))
        return min(matches)[1] if matches else None
