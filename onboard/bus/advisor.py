"""Answers the requests about coverage. The slow ones are worked out on another thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import msgspec

from drivers.records import InputError
from onboard.bus.publisher import Fields, Handlers
from onboard.contacts.book import ContactBook
from onboard.contacts.fusion import Entry
from onboard.coverage.forecast import profile_of
from onboard.coverage.legs import Legs, Planner, pass_for
from onboard.coverage.totals import picture_of
from onboard.geo.geodesy import Plane
from onboard.schema.requests import Area, GetCoverage, GetGaps, GetLegs, SetArea

if TYPE_CHECKING:
    from onboard.coverage.area import Region


class Advisor:
    """The shell keeps `book` and `range_m` current. `on_area` may refuse a new area, with an InputError."""

    def __init__(
        self, book: ContactBook, range_m: float | None = None, on_area: Callable[[Area | None], object] = bool
    ) -> None:
        self.book, self.range_m = book, range_m
        self.area: Area | None = None
        self.handlers: Handlers = {
            GetCoverage: self._coverage,
            SetArea: self._set_area,
            GetGaps: self._gaps,
            GetLegs: self._legs,
        }
        self._on_area, self._planner = on_area, Planner()
        self._worker = ThreadPoolExecutor(1, "advisor")

    def close(self) -> None:
        """What has not been begun is never answered."""
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _coverage(self, request: GetCoverage) -> Future[Fields] | Fields:
        coverage, total = self.book.coverage, len(self.book.coverage)
        stop = min(request.first + request.count, total)

        def answer() -> Fields:
            stretches = [
                msgspec.to_builtins(stretch.message()) | {"number": number}
                for number, stretch in enumerate(coverage.stretches(request.first, stop), request.first)
            ]
            grid = picture_of(coverage) if request.grid else None
            return {"stretches": stretches, "next": stop if stop < total else None, "grid": grid}

        return self._worker.submit(answer) if request.grid else answer()

    def _set_area(self, request: SetArea) -> Fields:
        from onboard.coverage.area import area_of  # shapely is 10 MB, which most missions never need

        if request.polygon is not None:
            area = area_of(request.polygon, request.frame) if request.polygon else None
            self._on_area(area)
            self.area = area
        return msgspec.structs.asdict(self.area) if self.area else {"polygon": None, "frame": None}

    def _region(self) -> Region:
        from onboard.coverage.area import Region

        if self.area is None:
            raise InputError("there is no area yet: send an area request with its polygon")
        return Region(self.area, self.book.tie)

    def _gaps(self, request: GetGaps) -> Future[Fields]:
        from onboard.coverage.area import gaps_in

        region, coverage = self._region(), self.book.coverage
        return self._worker.submit(
            lambda: msgspec.structs.asdict(gaps_in(region, coverage, request.probability))
        )

    def _legs(self, request: GetLegs) -> Future[Fields] | Fields:
        coverage = self.book.coverage
        if request.id is not None:
            return _fields(self._pass_for(active_entry(self.book, request.id), request))
        region, profile = self._region(), profile_of(coverage, self.range_m)
        start = region.place(request.start) if request.start else self._vehicle_on(region.plane)
        return self._worker.submit(
            lambda: _fields(self._planner.legs_over(region, coverage, profile, request.probability, start))
        )

    def _vehicle_on(self, plane: Plane) -> complex | None:
        latest = self.book.coverage.latest
        return complex(plane.place(*latest[0])) if latest and latest[1] == plane.is_geographic else None

    def _pass_for(self, entry: Entry, request: GetLegs) -> Legs:
        if entry.place is None:
            raise InputError(f"contact {entry.contact.id} has no position")
        plane = Plane(entry.place.point, entry.place.is_geographic)
        places = [look.place for look in entry.looks.values() if look.place]
        beams = [plane.place(*place.point) - plane.place(*place.vehicle) for place in places]
        start = plane.place(*request.start) if request.start else self._vehicle_on(plane)
        profile = profile_of(self.book.coverage, self.range_m)
        (first, last), probability = pass_for(beams, entry.contact.length_m, profile, start)
        length_m = abs(last - first) + (0.0 if start is None else abs(first - start))
        legs = [(plane.point(first), plane.point(last))]
        return Legs("wgs84" if plane.is_geographic else "local", legs, round(length_m, 1), probability)


def active_entry(book: ContactBook, number: int) -> Entry:
    """Raises an InputError that says what became of any other id."""
    if (entry := book.entries.get(number)) is None:
        raise InputError(f"this mission has no contact {number}")
    if entry.contact.state != "active":
        heir = entry.contact.merged_into
        raise InputError(f"contact {number} was " + (f"merged into {heir}" if heir else "withdrawn"))
    return entry


def _fields(legs: Legs) -> Fields:
    return msgspec.structs.asdict(legs) | {"waypoints": legs.waypoints}
