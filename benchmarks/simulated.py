"""Position, size and latency against the simulator's truth, and contacts on empty seabed."""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np

from drivers.records import Ping, in_arrival_order
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey, survey_with_objects
from onboard import Contact, Detector
from onboard.desk.text import table
from onboard.detect.effort import FULL_EFFORT
from onboard.geo.geodesy import offset_m
from onboard.schema.controls import SetEffort

SONARS = {
    "15 m, 2.5 cm": {"range_m": 15, "samples": 600, "altitude_m": 3, "ping_rate_hz": 40},
    "30 m, 5 cm": {"range_m": 30, "samples": 600, "altitude_m": 4, "ping_rate_hz": 20},
    "75 m, 10 cm": {"range_m": 75, "samples": 750, "altitude_m": 9, "ping_rate_hz": 10},
}
SIZES = ("length_m", "width_m", "height_m")


@dataclass
class Errors:
    objects: int = 0
    extra_contacts: int = 0
    position_m: list = field(default_factory=list)
    latency_m: list = field(default_factory=list)
    relative: dict = field(default_factory=lambda: {name: [] for name in SIZES})
    is_within: dict = field(default_factory=lambda: {name: [] for name in SIZES})


def apart_m(item, contact):
    return math.hypot(
        *offset_m((item["longitude"], item["latitude"]), (contact.longitude, contact.latitude), True)
    )


def measure_errors(surveys, effort=FULL_EFFORT):
    errors = Errors()
    for survey in surveys:
        detector, published_s, now_s = Detector(), {}, 0
        detector.feed(SetEffort(effort))
        for record in [*in_arrival_order(survey.records()), None]:
            now_s = record.time_s if isinstance(record, Ping) else now_s
            for message in detector.feed(record) if record else detector.flush():
                if isinstance(message, Contact):
                    published_s.setdefault(message.id, now_s)
        contacts = detector.contacts()
        pixel_m = max(survey.range_m / survey.samples, survey.speed_m_s / survey.ping_rate_hz)
        for item in survey.truth():
            errors.objects += 1
            contact = min(contacts, key=lambda contact: apart_m(item, contact), default=None)
            if contact is None or apart_m(item, contact) > 2:
                continue
            contacts.remove(contact)
            errors.position_m.append(apart_m(item, contact))
            errors.latency_m.append((published_s[contact.id] - item["time"]) * survey.speed_m_s)
            for name in SIZES:
                error_m = abs((getattr(contact, name) or 0) - item[name])
                errors.relative[name].append(error_m / item[name])
                errors.is_within[name].append(error_m <= max(0.2 * item[name], 2 * pixel_m))
        errors.extra_contacts += len(contacts)
    return errors


def contacts_of(survey):
    detector = Detector()
    for record in survey.records():
        detector.feed(record)
    detector.flush()
    return [msgspec.structs.asdict(contact) for contact in detector.contacts()]


def found_once(survey, contacts):
    """How many objects have a contact within a metre. They lie too far apart to share one."""
    places = [(contact["longitude"], contact["latitude"]) for contact in contacts]
    return sum(
        any(math.hypot(*offset_m((item["longitude"], item["latitude"]), place, True)) < 1 for place in places)
        for item in survey.truth()
    )


def field_of(count, spacing_m, seed):
    """Boxes, domes and cones of about 0.9 m on sand, in rows of five on one side."""
    random = np.random.default_rng(seed)
    objects = [
        SeabedObject(
            ("box", "dome", "cone")[random.integers(3)],
            8 + spacing_m * (index % 5),
            10 + spacing_m * (index // 5),
            *random.uniform((0.8, 0.7, 0.25, 0), (1.0, 0.8, 0.4, 180)),
        )
        for index in range(count)
    ]
    return Survey(Scene("flat", objects, seed), length_m=20 + spacing_m * count / 5)


def share_found(shape, size_m, angles_deg, seed):
    """Among ripples, on both sides, from 6 to 26 m out."""
    random = np.random.default_rng(seed)
    objects = [
        SeabedObject(shape, random.uniform(6, 26) * (-1) ** index, 8 + 4 * index, *size_m, angle_deg)
        for index, angle_deg in enumerate(angles_deg)
    ]
    survey = Survey(Scene("ripples", objects, seed), length_m=14 + 4 * len(objects))
    return found_once(survey, contacts_of(survey)) / len(objects)


def cylinders_found(angle_deg, count=40, seed=None):
    return share_found("cylinder", (2.0, 0.5, 0.5), [angle_deg] * count, angle_deg if seed is None else seed)


def contacts_on_empty(bed, length_m, seed=0, **sonar):
    return len(contacts_of(Survey(Scene(bed, seed=seed), length_m=length_m, **sonar)))


def hard_cases():
    fields = [field_of(100, 3.0, seed) for seed in range(3)]
    rows = [["100 objects 3 m apart", *(found_once(survey, contacts_of(survey)) for survey in fields)]]
    rows += [
        [f"2 m cylinders among ripples, at {angle} degrees", f"{100 * cylinders_found(angle):.0f}"]
        for angle in range(0, 180, 15)
    ]
    end_on = np.mean([cylinders_found(90, seed=seed) for seed in range(1, 7)])
    rows.append(["The same end on, on six other seeds", f"{100 * end_on:.0f}"])
    rows += [
        [
            f"{name} among ripples, never taught",
            f"{100 * share_found(shape, size_m, range(0, 360, 9), 0):.0f}",
        ]
        for name, shape, size_m in (
            ("1 m wedges", "wedge", (1.0, 0.8, 0.35)),
            ("1.5 m crosses", "cross", (1.5, 1.5, 0.25)),
        )
    ]
    print("\n".join(f"{name}: {', '.join(map(str, shares))}%" for name, *shares in rows))


def main():
    rows = []
    for name, sonar in SONARS.items():
        for bed in ("flat", "slope", "ripples", "rocks"):
            errors = measure_errors(
                survey_with_objects(12, bed, seed, course_deg=70 * seed, **sonar) for seed in (11, 12)
            )
            sizes = [
                f"{100 * np.median(errors.relative[size]):.0f} ({100 * np.mean(errors.is_within[size]):.0f})"
                for size in SIZES
            ]
            found = f"{len(errors.position_m)}/{errors.objects}"
            figures = (
                f"{np.median(errors.position_m):.2f}",
                *sizes,
                f"{np.percentile(errors.latency_m, 95):.1f}",
            )
            rows.append(
                [name, bed, found, errors.extra_contacts, *figures, contacts_on_empty(bed, 1000, 13, **sonar)]
            )
    print("Sizes: median error in %, and in brackets the % within 20% or two pixels.")
    print(
        table(
            [
                "sonar",
                "bed",
                "found",
                "extra",
                "position m",
                "length",
                "width",
                "height",
                "latency m",
                "in an empty km",
            ],
            rows,
        )
    )
    lowest = measure_errors((survey_with_objects(12, seed=seed) for seed in (11, 12)), effort=0)
    print(f"At effort 0, on flat seabed, latency is {np.percentile(lowest.latency_m, 95):.1f} m.")
    hard_cases()


if __name__ == "__main__":
    main()
