"""Simulated lawnmowers under each navigation fault: is each object placed once, well and honestly?"""

import argparse
import math
import os
import time
from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.timing import show
from drivers.simulator import NAVIGATION_FAULTS
from drivers.simulator.faults import Spoiler
from drivers.simulator.lawnmower import lawnmower_with_objects
from onboard import Detector
from onboard.contacts.book import ContactBook, Sighted
from onboard.core.detector import Watchers
from onboard.coverage.map import Stretch
from onboard.desk.learning.evaluation import in_parallel
from onboard.geo.geodesy import Plane

CIRCLE_SIGMAS = math.sqrt(-2 * math.log(0.05))
ACCURACY_M = 0.5
SAME_M = 2.0


class Score(NamedTuple):
    errors_m: list
    uncertainties_m: list
    length_ratios: list  # against the same look with perfect navigation
    counts: Counter


def survey_of(seed):
    """From a few objects to a field of them, on any course, in a current."""
    random = np.random.default_rng([seed, 1])
    return lawnmower_with_objects(
        int(random.choice((6, 12, 30, 80))),
        str(random.choice(("flat", "ripples"))),
        seed,
        length_m=random.uniform(80, 120),
        spacing_m=random.uniform(18, 34),
        course_deg=random.uniform(0, 360),
        current_m_s=complex(*random.normal(0, 0.15, 2)),
        samples=400,
        ping_rate_hz=12,
    )


def book_of(records):
    detector = Detector()
    for record in records:
        detector.feed(record)
    detector.flush()
    return detector.book


def object_of(survey, look):
    """Which object a look is of, from the vehicle's true place at that ping. None if it is of none."""
    east_m, north_m, heading_deg = survey.ground_track(np.array(look.clock_s - survey.start_time_s))
    beam_rad = math.radians(heading_deg + (90 if look.side == "starboard" else -90))
    seen = (
        east_m + look.ground_range_m * math.sin(beam_rad),
        north_m + look.ground_range_m * math.cos(beam_rad),
    )
    apart_m = [math.dist(seen, (item.east_m, item.north_m)) for item in survey.scene.objects]
    return int(np.argmin(apart_m)) if min(apart_m) < SAME_M else None


def score(survey, book, perfect=None):
    plane = Plane((survey.origin_longitude, survey.origin_latitude), True)
    lengths_m = {
        (object_of(survey, look), round(look.clock_s / 20)): look.length_m
        for entry in (perfect or book).entries.values()
        for look in entry.looks.values()
    }
    result, contacts_of = Score([], [], [], Counter()), Counter()
    for contact in book.active():
        entry = book.entries[contact.id]
        numbers = {object_of(survey, look) for look in entry.looks.values()} - {None}
        if not numbers:
            continue
        result.counts.update(contacts=1, joined=len(numbers) > 1, unplaced=contact.latitude is None)
        contacts_of.update(numbers)
        best = entry.looks[entry.best_key]
        number = min(numbers) if object_of(survey, best) is None else object_of(survey, best)
        if contact.latitude is not None:
            item = survey.scene.objects[number]
            place = plane.place(contact.longitude, contact.latitude)
            result.errors_m.append(abs(place - complex(item.east_m, item.north_m)))
            result.uncertainties_m.append(contact.uncertainty_m)
        if length_m := lengths_m.get((number, round(best.clock_s / 20))):
            result.length_ratios.append(best.length_m / length_m)
    result.counts.update(
        objects=len(survey.scene.objects), seen=len(contacts_of), once=list(contacts_of.values()).count(1)
    )
    return result


def scores_of(seed):
    survey = survey_of(seed)
    records = list(survey.records())
    perfect = book_of(records)
    return {
        fault: score(survey, book_of(Spoiler(survey, [fault], seed, ACCURACY_M).records(records)), perfect)
        for fault in ("none", *NAVIGATION_FAULTS)
    }


def faults(seeds):
    results, rows = list(in_parallel(scores_of, seeds, os.cpu_count())), []
    for fault in results[0]:
        errors_m, uncertainties_m, ratios = (
            np.concatenate([result[fault][part] for result in results]) for part in range(3)
        )
        counts = sum((result[fault].counts for result in results), Counter())
        shares = (
            np.mean(errors_m <= CIRCLE_SIGMAS * uncertainties_m),
            np.mean(abs(ratios - 1) <= 0.2),
            counts["seen"] / counts["objects"],
            counts["once"] / counts["seen"],
            counts["joined"] / counts["contacts"],
            counts["unplaced"] / counts["contacts"],
        )
        rows.append(
            [fault, counts["contacts"], f"{np.median(errors_m):.2f}", *(f"{100 * one:.1f}" for one in shares)]
        )
    heading = ["fault", "contacts", "median error m", "% in circle", "% right length", "% of objects seen"]
    show(
        f"{len(seeds)} simulated surveys", [*heading, "% of those once", "% joining two", "% unplaced"], rows
    )


def growth():
    """One survey's looks and coverage, filed again and again at new places."""
    survey, filings = survey_of(0), []
    detector = Detector(watchers=Watchers(on_filing=filings.append))
    for record in Spoiler(survey, ["drift"], 0).records(survey.records()):
        detector.feed(record)
    book, rows, copy = ContactBook(), [], 0
    for count in (1_000, 10_000, 100_000):
        first, started_s = len(book.entries), time.process_time()
        while len(book.entries) < count:
            copy += 1
            for filing in filings:
                book.file(elsewhere(filing, copy))
        rows.append([count, f"{1000 * (time.process_time() - started_s) / (len(book.entries) - first):.2f}"])
    show("Filing looks and coverage", ["contacts", "ms a contact"], rows)


def elsewhere(filing, copy):
    def shifted(point):
        return point[0] + 0.004 * (copy % 60), point[1] + 0.003 * (copy // 60)

    if isinstance(filing, Stretch):
        coverage = replace(filing.coverage, footprint=list(map(shifted, filing.coverage.footprint)))
        return replace(filing, coverage=coverage, line=f"{copy}{filing.line}")
    look, place = filing.look, filing.look.place
    place = replace(place, point=shifted(place.point), vehicle=shifted(place.vehicle))
    names = {name: f"{copy}{getattr(look, name)}" for name in ("key", "line", "track")}
    return Sighted(replace(look, place=place, **names))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=3000, help="lower seeds were used in development")
    parser.add_argument("--surveys", type=int, default=50)
    arguments = parser.parse_args()
    faults(range(arguments.first_seed, arguments.first_seed + arguments.surveys))
    growth()


if __name__ == "__main__":
    main()
