import math
import time
from argparse import Namespace
from contextlib import closing

from drivers.simulator.survey import survey_with_objects
from onboard.bus.publisher import Publisher
from onboard.bus.subscriber import Fields, Subscriber
from onboard.commands.console import compile_if_cold, progress
from onboard.core.detector import Detector
from onboard.desk.text import number, table
from onboard.detect.effort import FULL_EFFORT
from onboard.geo.geodesy import offset_m
from onboard.schema.config import PublishConfig
from onboard.schema.status import Status
from onboard.schema.topics import STATUS

_OBJECTS = 8
_MATCH_M = 2.0
_PATIENCE_S = 5.0


def _size(item: Fields) -> str:
    return " x ".join(number(item[key], 1) for key in ("length_m", "width_m", "height_m"))


def _apart_m(first: Fields, second: Fields) -> float:
    return math.hypot(
        *offset_m((first["longitude"], first["latitude"]), (second["longitude"], second["latitude"]), True)
    )


def main(_: Namespace) -> int:
    """Run the command, and return its exit status."""
    compile_if_cold()
    survey, detector = survey_with_objects(_OBJECTS, "ripples"), Detector(source="simulator")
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
        while (received := subscriber.receive(_PATIENCE_S)) and received[0] != STATUS:
            pass
        unmatched = subscriber.contacts

    rows, found = [], 0
    for item in survey.truth():
        row = [item["shape"], item["side"], f"{item['ground_range_m']:.1f}", _size(item)]
        contact = min(unmatched.values(), key=lambda contact: _apart_m(item, contact), default=None)
        if contact and _apart_m(item, contact) < _MATCH_M:
            del unmatched[contact["id"]]
            rows.append(
                [
                    *row,
                    contact["id"],
                    f"{contact['score']:.2f}",
                    _size(contact),
                    f"{_apart_m(item, contact):.2f}",
                ]
            )
            found += 1
        else:
            rows.append([*row, "-", "-", "missed", "-"])
    print(
        table(
            ["object", "side", "range m", "true size m", "contact", "score", "measured m", "off by m"], rows
        )
    )
    print(f"\nFound {found} of {len(rows)} objects, with {len(unmatched)} other contacts.")
    return 0 if found else 1
