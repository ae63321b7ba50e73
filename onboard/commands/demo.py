import math
import time
from argparse import Namespace
from contextlib import closing

from drivers.simulator.box import LENGTH_M, WIDTH_M, search_box
from drivers.simulator.survey import Survey, survey_with_objects
from onboard.bus.publisher import Publisher
from onboard.bus.subscriber import Fields, Subscriber
from onboard.commands.console import compile_if_cold, progress
from onboard.core.detector import Detector
from onboard.desk.rehearsal import SimulatedVehicle
from onboard.desk.steering import Point, confirm, cover
from onboard.desk.text import number, table
from onboard.detect.effort import FULL_EFFORT
from onboard.geo.geodesy import offset_m
from onboard.schema.config import PublishConfig
from onboard.schema.status import Status

_OBJECTS, _SECOND_LOOKS = 8, 5
_MATCH_M = 2.0
_PATIENCE_S = 5.0


def _size(item: Fields) -> str:
    return " x ".join(number(item[key], 1) for key in ("length_m", "width_m", "height_m"))


def _apart_m(first: Fields, second: Fields) -> float:
    return math.hypot(
        *offset_m((first["longitude"], first["latitude"]), (second["longitude"], second["latitude"]), True)
    )


def _line(seed: int) -> tuple[Survey, dict[int, Fields]]:
    survey, detector = survey_with_objects(_OBJECTS, "ripples", seed), Detector(source="simulator")
    with (
        closing(Publisher(PublishConfig(endpoint="tcp://127.0.0.1:*"))) as publisher,
        Subscriber(publisher.endpoint) as subscriber,
    ):
        print(
            f"A simulated {survey.length_m:g} m line over sand ripples, published on "
            f"{publisher.endpoint} and heard by a subscriber:\n"
        )
        publisher.wait_for_subscriber({})
        for record in progress(math.inf, "survey", survey.records(), " blocks"):
            for message in detector.feed(record):
                publisher.publish(message)
        for message in detector.flush():
            publisher.publish(message)
        publisher.publish(
            Status(state="finished", time=time.time(), contacts=len(detector.contacts()), effort=FULL_EFFORT)
        )
        subscriber.wait_for_status(_PATIENCE_S)
        return survey, subscriber.contacts


def _search(seed: int) -> tuple[Survey, dict[int, Fields]]:
    box = search_box(seed)
    print(f"A simulated {LENGTH_M:g} x {WIDTH_M:g} m box of sand, ripples and rocks, with a wreck:\n")
    with SimulatedVehicle(box) as vehicle, Subscriber(vehicle.endpoint) as subscriber:

        def fly(start: Point, end: Point) -> None:
            vehicle.fly(start, end)
            mean = subscriber.request("gaps")["mean_probability"]
            print(
                f"leg {vehicle.legs:2d}: {vehicle.track_m:4.0f} m flown, mean probability {mean:.2f}",
                flush=True,
            )

        subscriber.wait_for_status(_PATIENCE_S)
        cover(subscriber, fly, box.corners)
        print("Covered. Looking again at the strongest contacts that were seen only once.")
        confirm(subscriber, fly, _SECOND_LOOKS)
        print()
        contacts = subscriber.request("snapshot")["contacts"]
        return box.survey, {one["id"]: one for one in contacts if one["state"] == "active"}


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    compile_if_cold()
    survey, unmatched = (_search if arguments.search else _line)(arguments.seed)
    keys = ("looks", "verdict") if arguments.search else ("side", "ground_range_m")
    rows, found = [], 0
    for item in survey.truth():
        row = [item["shape"], _size(item)]
        near = [
            one for one in unmatched.values() if _apart_m(item, one) < max(_MATCH_M, item["length_m"] / 4)
        ]
        if contact := max(near, key=lambda one: one["length_m"], default=None):
            del unmatched[contact["id"]]
            row += [
                contact["id"],
                f"{contact['score']:.2f}",
                _size(contact),
                f"{_apart_m(item, contact):.2f}",
            ]
            rows.append([*row, *(contact[key] or "-" for key in keys)])
            found += 1
        else:
            rows.append([*row, "-", "-", "missed", "-", "-", "-"])
    heading = ["object", "true size m", "contact", "score", "measured m", "off by m"]
    print(table([*heading, *(key.replace("_", " ") for key in keys)], rows))
    print(f"\nFound {found} of {len(rows)} objects, with {len(unmatched)} other contacts.")
    if arguments.search:
        rejected = sum(one["verdict"] == "rejected" for one in unmatched.values())
        print(f"Stones count among those others. Another pass missed {rejected}, which were rejected.")
    return 0 if found else 1
