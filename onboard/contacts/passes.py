"""Relates the passes over one place: which looks are of one object, and which passes missed it."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

import numpy as np

from onboard.contacts.fusion import Entry, best_of_each_line, line_of
from onboard.contacts.locate import Look, Place
from onboard.contacts.pairing import Pairing, Partner, Sight, may_be_one_object, reach_m
from onboard.coverage import overlay
from onboard.coverage.map import CoverageMap, Patch
from onboard.geo.geodesy import Plane, offset_m

_SAME_MOMENT_S = 10.0
_SAME_TURN_S, _SAME_SPOT_M, WIDEST_SPOT_M = 60.0, 0.7, 2.0
_STRAIGHT_SHARE, _STRAIGHT_SLACK_M, _STRAIGHT_TURN_DEG = 0.7, 5.0, 60.0
_LATEST_LOOKS, _MOST_LINES = 3, 4  # of a contact, and of earlier lines, that a new look is compared with
_MOST_PARTNERS = 48  # of one look, nearest first
_OPEN_LINES = 4  # the latest lines, whose looks may still be paired differently
_CHARGED_SHARE = 0.36  # of an offset's square, on each axis
_UNMAPPED_SIGHT = 0.5  # for a line whose coverage is not known
# A pass misses only what it had this probability of seeing, this far round about.
_SHOULD_SEE, _LEAST_MARGIN_M = 0.6, 1.0
_AROUND = (0, 1, 1j, -1, -1j)  # in margins, east + north j


def is_one_pass(first: Look, second: Look) -> bool:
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


def is_seen_again(first: Look, second: Look) -> bool:
    """Whether one pass puts two looks at one spot. Its navigation cannot have drifted between them."""
    if not first.place or not second.place or first.place.is_geographic != second.place.is_geographic:
        return False
    if first.track != second.track or abs(first.clock_s - second.clock_s) > _SAME_TURN_S:
        return False
    apart_m = math.hypot(*offset_m(first.place.point, second.place.point, first.place.is_geographic))
    is_near = apart_m < min((first.length_m + second.length_m) / 2 + _SAME_SPOT_M, WIDEST_SPOT_M)
    return (
        is_near
        and may_be_one_object(first, second)
        and (first.line == second.line or is_one_pass(first, second))
    )


def may_join(first: Iterable[Look], second: Collection[Look]) -> bool:
    """Not if any pass saw them apart."""
    return not any(
        (line_of(one) == line_of(other) or is_one_pass(one, other)) and not is_seen_again(one, other)
        for one in first
        for other in second
    )


class Passes:
    """Follows the offset of each recent line from the lines that it overlaps."""

    def __init__(self, coverage: CoverageMap) -> None:
        self._coverage = coverage
        self._pairings: dict[str, dict[str, Pairing]] = {}
        self._offsets: dict[tuple[str, str], complex] = {}  # the latest, from one line's places to another's
        self._strayed: dict[str, complex] = {}  # the offsets summed, from a survey's first line to each
        self._last_lines: dict[str, str] = {}  # of each track

    def add(self, look: Look, nearby: Iterable[Entry]) -> set[str]:
        """Returns the keys of the looks, this one too, that now have another partner or none."""
        if (line := line_of(look)) not in self._strayed:
            # Until an offset shows otherwise, a line is as far out as the one before it.
            self._strayed[line] = self._strayed.get(self._last_lines.get(look.track, line), 0j)
            self._last_lines[look.track] = line
        if (place := look.place) is None or not (partners := self._partners(look, place, nearby)):
            return set()
        plane, changed = Plane(place.point, place.is_geographic), set()
        pairings = self._pairings[line] = self._pairings.pop(line, {})
        if len(self._pairings) > _OPEN_LINES:
            del self._pairings[next(iter(self._pairings))]
        rows = self._coverage.lines_near(place.point, place.is_geographic, reach_m(look, place.uncertainty_m))
        beam = -plane.place(*place.vehicle)
        for earlier in sorted(partners, key=lambda name: (name not in pairings, -len(partners[name])))[
            :_MOST_LINES
        ]:
            own = sorted(partners[earlier], key=lambda partner: abs(partner.offset))[:_MOST_PARTNERS]
            if earlier not in pairings:
                stated_m = math.hypot(place.uncertainty_m, (own[0].look.place or place).uncertainty_m)
                pairings[earlier] = Pairing(stated_m, look.clock_s)
            sight = Sight(
                partial(self._sight, plane, rows.get(earlier), None),
                # This line has not yet passed what lies ahead, so only the range is asked about.
                partial(self._sight, plane, rows.get(line), beam / (abs(beam) or 1)),
            )
            changed |= pairings[earlier].add(look, own, sight)
            if (offset := pairings[earlier].offset) is not None:
                self._offsets[earlier, line], self._offsets[line, earlier] = offset, -offset
                self._strayed[line] = self._strayed.get(earlier, 0j) + offset
        return changed

    def partners_of(self, look: Look) -> list[str]:
        """The keys of the looks that are surely of the same object, surest first."""
        pairings = self._pairings.get(line_of(look), {}).values()
        pairs = [pairing.pairs[look.key] for pairing in pairings if look.key in pairing.pairs]
        return [key for key, _ in sorted(pairs, key=lambda pair: -pair[1])]

    def drifts_m(self, look: Look) -> dict[str, float]:
        """For its line and those that it overlaps: the error that their offsets show, beyond the stated.

        Either line may be the wrong one, so each is charged with most of it. Drift adds up from line to line.
        """
        line = line_of(look)
        drifts_m = {
            earlier: _charged_m(offset, pairing.stated_m)
            for earlier, pairing in self._pairings.get(line, {}).items()
            if (offset := pairing.offset) is not None
        }
        stated_m = math.sqrt(2) * look.place.uncertainty_m if look.place else math.inf
        return drifts_m | {line: max([_charged_m(self._strayed.get(line, 0j), stated_m), *drifts_m.values()])}

    def missed_by(self, entry: Entry, nearby: Callable[[], Iterable[Entry]], patch: Patch | None) -> set[str]:
        """The lines that should have seen it, and did not: of all so far, or of one up to this patch."""
        look = entry.looks[entry.best_key]
        if (place := look.place) is None:
            return set()
        lines = self._coverage.lines_near(place.point, place.is_geographic, 0.0)
        plane, missed = Plane(place.point, place.is_geographic), set()
        for line in (lines.keys() & {patch.line} if patch else lines.keys()) - set(
            map(line_of, entry.looks.values())
        ):
            clocks_s = self._coverage.rows[0][lines[line], overlay.CLOCK_S].tolist()
            # A tile may straddle the end of the look's own line.
            own_s = [own.clock_s for own in entry.looks.values() if line.startswith(f"{own.track}/")]
            rows = [
                row
                for row, clock_s in zip(lines[line], clocks_s, strict=True)
                if all(abs(clock_s - one_s) > _SAME_MOMENT_S for one_s in own_s)
                and (not patch or row <= patch.row)
            ]
            offset = self._offsets.get((line_of(look), line))
            margin_m = max(place.uncertainty_m if offset is None else 0.0, _LEAST_MARGIN_M)
            steps = [(offset or 0) + margin_m * way for way in _AROUND]
            if rows and min(self._sight(plane, rows, None, steps)) >= _SHOULD_SEE:
                doubt_m = reach_m(look, place.uncertainty_m) if offset is None else 3 * margin_m
                if not any(_may_be_twin(other, line, look, plane, steps[0], doubt_m) for other in nearby()):
                    missed.add(line)
        return missed

    @staticmethod
    def _partners(look: Look, place: Place, nearby: Iterable[Entry]) -> dict[str, list[Partner]]:
        partners: defaultdict[str, list[Partner]] = defaultdict(list)
        line, plane = line_of(look), None
        for entry in nearby:
            if len(entry.looks) == 1 and next(iter(entry.looks.values())).line == line:
                continue
            latest = list(entry.looks.values())[-_LATEST_LOOKS:]
            for other in latest if len(latest) == 1 else best_of_each_line(latest).values():
                if other.line == line or not other.place or not may_be_one_object(look, other):
                    continue
                plane = plane or Plane(place.point, place.is_geographic)
                offset = -plane.place(*other.place.point)
                if abs(offset) <= reach_m(look, other.place.uncertainty_m) and not is_one_pass(look, other):
                    partners[line_of(other)].append(Partner(other, offset))
        return partners

    def _sight(
        self, plane: Plane, rows: list[int] | None, along: complex | None, steps: Sequence[complex]
    ) -> list[float]:
        if not rows or not steps:
            return [_UNMAPPED_SIGHT] * len(steps)
        places = np.array(steps, complex)
        if along is not None:
            places = along * (places * along.conjugate()).real
        chances = self._coverage.overlay(*plane.point(places), rows)[:, overlay.PROBABILITY]
        return [chance if chance == chance else 0.0 for chance in chances.tolist()]


def _charged_m(offset: complex, stated_m: float) -> float:
    return math.sqrt(max((abs(offset) ** 2 - 2 * stated_m**2) * _CHARGED_SHARE, 0))


def _may_be_twin(other: Entry, line: str, look: Look, plane: Plane, place: complex, doubt_m: float) -> bool:
    """Whether that line may have seen the object after all, as a contact that could not be matched."""
    lines = {line_of(own): own for own in other.looks.values()}
    twin = lines.get(line)
    return bool(
        twin
        and twin.place
        and line_of(look) not in lines
        and may_be_one_object(look, twin)
        and abs(plane.place(*twin.place.point) - place) < doubt_m
    )
