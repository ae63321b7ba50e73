"""The contact list and the coverage map of a mission. Each object has one id, whichever passes saw it."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from onboard.contacts.fusion import Entry, fuse, fused_place, line_of
from onboard.contacts.locate import Look, Place
from onboard.contacts.pairing import reach_m
from onboard.contacts.passes import WIDEST_SPOT_M, Passes, is_seen_again, may_join
from onboard.coverage.map import CoverageMap, Patch, Stretch
from onboard.geo.geodesy import Plane
from onboard.geo.grid import Grid
from onboard.geo.tie import Tie
from onboard.schema.controls import Flush, GiveVerdict
from onboard.schema.messages import Contact

_OPEN_STRETCHES = 6  # of both sides; until so many more have come, a stretch's objects may yet be matched
_DRIFT_STEP, _LEAST_DRIFT_M = 1.3, 0.5  # contacts are revised only for a drift that has grown this much
_NEIGHBOURS_M, _DRIFTED_M = 20.0, 8.0


class Sighted(NamedTuple):
    """A look, and the keys of earlier looks that turned out to be parts of it."""

    look: Look
    absorbed: tuple[str, ...] = ()


Filing = Sighted | Stretch | Tie | GiveVerdict | Flush


class ContactBook:
    """`earlier_ids` may name ids, below `first_id`, that a look's object has had before."""

    def __init__(self, first_id: int = 1, earlier_ids: Callable[[Look], list[int]] = lambda _: []) -> None:
        self._earlier_ids = earlier_ids
        self.entries: dict[int, Entry] = {}
        self.next_id, self.active_count = first_id, 0
        self.coverage = CoverageMap()
        self.tie: Tie | None = None
        self._ids: dict[str, int] = {}
        self._grid, self._passes = Grid(), Passes(self.coverage)
        self._spots = Grid(2 * WIDEST_SPOT_M)  # of contacts, wherever any of their looks has lain
        self._keys: defaultdict[str, list[str]] = defaultdict(list)  # of each line's looks
        self._drifts_m: dict[str, float] = {}
        self._open: deque[Patch] = deque()
        self._missed: dict[int, set[str]] = {}  # the lines that should have seen each contact
        self._changed: dict[int, Contact | None] = {}  # each as it was before this filing

    def active(self) -> list[Contact]:
        """In order of id."""
        return [entry.contact for _, entry in sorted(self.entries.items()) if entry.contact.state == "active"]

    def entry_of(self, key: str) -> Entry:
        """The contact that rests on this look."""
        return self.entries[self._ids[key]]

    def looks_of(self, track: str) -> list[Look]:
        """Those that one track made."""
        return [
            look
            for entry in self.entries.values()
            for key, look in entry.looks.items()
            if key.startswith(f"{track}/")
        ]

    def file(self, filing: Filing) -> list[Contact]:
        """Returns a new revision of each contact that it changes; for a look, its own first."""
        match filing:
            case Sighted(look, absorbed):
                self._add(look, absorbed)
            case Stretch():
                if patch := self.coverage.add(filing):
                    self._open.append(patch)
                self._settle(_OPEN_STRETCHES)
            case Flush():
                self._settle(0)
            case Tie():
                self._set_tie(filing)
            case GiveVerdict(number, verdict) if number in self.entries:
                entry = self.entries[number]
                self._put(Entry(replace(entry.contact, verdict=verdict), entry.looks, entry.place))
        return self._revisions(self._ids[filing.look.key] if isinstance(filing, Sighted) else None)

    def withdraw(self, looks: Iterable[Look]) -> list[Contact]:
        """Take these looks back. Returns what changed."""
        for look in looks:
            self._take_out(look.key, None)
        return self._revisions()

    def restore(self, contact: Contact, looks: Iterable[Look]) -> None:
        """Take back a stored contact, as it was."""
        by_key = {look.key: look for look in looks}
        for look in by_key.values():
            self._keys[line_of(look)].append(look.key)
        self._put(Entry(contact, by_key, fused_place(by_key.values())))
        if contact.misses:
            self._missed[contact.id] = {f"before the restart, {count}" for count in range(contact.misses)}
        self._changed.clear()

    def _add(self, look: Look, absorbed: tuple[str, ...]) -> None:
        look, line = self._placed(look), line_of(look)
        is_new = look.key not in self._ids
        if is_new:
            self._keys[line].append(look.key)
        else:
            self._rebuild(self._ids[look.key], self.entry_of(look.key).looks | {look.key: look})
        if is_new and (twin := self._twin_of(look, absorbed)):
            self._rebuild(self._ids[twin.key], self.entry_of(twin.key).looks | {look.key: look})
        else:
            place = look.place if len(self._keys) > 1 else None  # only another line can hold a partner
            changed = self._passes.add(
                look, self._near(place, reach_m(look, place.uncertainty_m)) if place else []
            )
            self._regroup([self.entry_of(key).looks[key] for key in sorted(changed) if key in self._ids])
            if is_new:
                self._join([look])
        for key in absorbed:
            if key in self._ids:
                self._take_out(key, self._ids[look.key])
        self._note_drifts(look)

    def _twin_of(self, look: Look, absorbed: tuple[str, ...]) -> Look | None:
        """The look that this one sees again."""
        if look.place is None:
            return None
        for number in self._spots.near(look.place.point, look.place.is_geographic, WIDEST_SPOT_M):
            for own in self.entries[number].looks.values():
                if own.key not in absorbed and is_seen_again(look, own):
                    return own
        return None

    def _placed(self, look: Look) -> Look:
        """In degrees if it can be, and with its line's drift."""
        if (place := look.place) is None:
            return look
        if not place.is_geographic and (tie := self.tie) and tie.reaches(place.point):
            point, vehicle = tie.to_degrees(place.point), tie.to_degrees(place.vehicle)
            place = replace(place, point=point, vehicle=vehicle, is_geographic=True)
        return replace(look, place=replace(place, drift_m=self._drifts_m.get(line_of(look), place.drift_m)))

    def _regroup(self, looks: list[Look]) -> None:
        """All leave their old partners first, since two may be changing places."""
        parted: list[list[Look]] = []
        for look in looks:
            if look.key in self._ids:
                own = self.entry_of(look.key).looks
                line = [one for one in own.values() if one.line == look.line]
                partners = [key for one in line for key in self._passes.partners_of(one)]
                if len(line) < len(own) and own.keys().isdisjoint(partners):
                    parted.append(line)
                    for one in line:
                        self._take_out(one.key, None)
        for line in parted:
            self._join(line)
        for look in looks:
            self._merge(look)

    def _join(self, looks: list[Look]) -> None:
        """Looks of one line that have no contact go to their partner's, or else make a new one."""
        by_key = {look.key: look for look in looks}
        for key in (key for look in looks for key in self._passes.partners_of(look)):
            if key in self._ids and may_join(looks, (entry := self.entry_of(key)).looks.values()):
                self._rebuild(entry.contact.id, entry.looks | by_key)
                return self._merge(looks[0])
        unused = (number for number in self._earlier_ids(looks[0]) if number not in self.entries)
        self._rebuild(number := next(unused, self.next_id), by_key)
        return self._note_misses(self.entries[number], None)

    def _merge(self, look: Look) -> None:
        """Its contact and those of its partners become one, under the oldest id."""
        for key in self._passes.partners_of(look):
            if key in self._ids and self._ids[key] != self._ids[look.key]:
                heir, other = sorted(map(self.entry_of, (key, look.key)), key=lambda entry: entry.contact.id)
                if may_join(heir.looks.values(), other.looks.values()):
                    for name in other.looks:
                        self._take_out(name, heir.contact.id)
                    self._rebuild(heir.contact.id, heir.looks | other.looks)

    def _take_out(self, key: str, merged_into: int | None) -> None:
        """A contact that another pass saw as well stands on that look."""
        entry = self.entries[self._ids.pop(key)]
        if rest := {name: look for name, look in entry.looks.items() if name != key}:
            return self._rebuild(entry.contact.id, rest)
        state = "merged" if merged_into else "withdrawn"
        self._put(Entry(replace(entry.contact, state=state, merged_into=merged_into), {}, None))
        if merged_into and (heir := self.entries[merged_into]).contact.verdict is None:
            self._put(Entry(replace(heir.contact, verdict=entry.contact.verdict), heir.looks, heir.place))
        return None

    def _note_drifts(self, look: Look) -> None:
        for name, drift_m in self._passes.drifts_m(look).items():
            if drift_m > max(_DRIFT_STEP * self._drifts_m.get(name, 0.0), _LEAST_DRIFT_M):
                self._drifts_m[name] = drift_m
                self._place_again(self._keys[name])

    def _set_tie(self, tie: Tie) -> None:
        is_first, self.tie = self.tie is None, tie
        self.coverage.set_tie(tie)
        if is_first:
            self._place_again(list(self._ids))

    def _place_again(self, keys: Iterable[str]) -> None:
        for number in dict.fromkeys(self._ids[key] for key in keys if key in self._ids):
            self._rebuild(
                number, {key: self._placed(look) for key, look in self.entries[number].looks.items()}
            )

    def _settle(self, left_open: int) -> None:
        while len(self._open) > left_open:
            patch = self._open.popleft()
            if len(self._keys) == (patch.line in self._keys):
                continue  # no other line has a contact
            for number in self._grid.near(patch.centre, patch.is_geographic, patch.reach_m):
                entry = self.entries[number]
                if entry.place and all(look.line != patch.line for look in entry.looks.values()):
                    apart_m = abs(Plane(patch.centre, patch.is_geographic).place(*entry.place.point))
                    if apart_m < patch.reach_m + _DRIFTED_M and patch.line not in self._missed.get(
                        number, ()
                    ):
                        self._note_misses(entry, patch)

    def _note_misses(self, entry: Entry, patch: Patch | None) -> None:
        """By the line of this patch, which is settled, or else by every line before."""
        place = entry.place
        if place and (
            missed := self._passes.missed_by(entry, lambda: self._near(place, _NEIGHBOURS_M), patch)
        ):
            self._missed.setdefault(entry.contact.id, set()).update(missed)
            self._changed.setdefault(entry.contact.id, entry.contact)

    def _rebuild(self, number: int, looks: dict[str, Look]) -> None:
        entry = fuse(number, looks, self.tie)
        if known := self.entries.get(number):
            entry.contact.verdict = known.contact.verdict
        self._put(entry)

    def _put(self, entry: Entry) -> None:
        number = entry.contact.id
        earlier = self.entries.get(number)
        self._changed.setdefault(number, earlier.contact if earlier else None)
        if earlier and earlier.place:
            self._grid.remove(number, earlier.place.point, earlier.place.is_geographic)
        if entry.place:
            self._grid.add(number, entry.place.point, entry.place.is_geographic)
        for look in entry.looks.values():
            if look.place and not (earlier and earlier.looks.get(look.key) is look):
                self._spots.add(number, look.place.point, look.place.is_geographic)
        self.active_count += (entry.contact.state == "active") - bool(
            earlier and earlier.contact.state == "active"
        )
        self.entries[number] = entry
        self._ids.update(dict.fromkeys(entry.looks, number))
        self.next_id = max(self.next_id, number + 1)

    def _revisions(self, first: int | None = None) -> list[Contact]:
        """However often a filing touched a contact, it makes one revision, and none if nothing shows."""
        if not self._changed:
            return []
        revisions = []
        for number in sorted(self._changed, key=lambda number: number != first):
            entry, before = self.entries[number], self._changed[number]
            misses = len(self._missed.get(number, set()) - set(map(line_of, entry.looks.values())))
            entry.contact = replace(entry.contact, misses=misses, revision=before.revision if before else 0)
            if entry.contact != before or number == first:
                entry.contact.revision += 1
                revisions.append(entry.contact)
        self._changed.clear()
        return revisions

    def _near(self, place: Place, distance_m: float) -> list[Entry]:
        return [
            self.entries[number] for number in self._grid.near(place.point, place.is_geographic, distance_m)
        ]
