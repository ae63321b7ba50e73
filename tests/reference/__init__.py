"""What each real log gives by default. `make reference` refreshes it, on purpose."""

import json
from pathlib import Path

import pytest

from tests.support import replayed

LOGS = ("scotsman-iver2.xtf", "Demowreck.xtf", "barbados-iver2.logdoc", "humminbird/test.DAT")
# Processors round sums differently, which can move an outline by a cell.
TOLERANCES = {
    "ping": 3,
    "slant_range_m": 0.3,
    "score": 0.02,
    "length_m": 0.5,
    "width_m": 0.5,
    "height_m": 0.1,
}


def path_of(name):
    return Path(__file__).with_name(Path(name).parts[0].partition(".")[0].lower() + ".jsonl")


def contacts_of(log):
    return [{key: contact[key] for key in ("side", *TOLERANCES)} for contact in replayed(log)]


def stored(name):
    return [json.loads(line) for line in path_of(name).read_text().splitlines()]


def differences(found, expected):
    """Contacts of either list with no twin in the other, but for those that round across the threshold."""

    def is_twin(one, other):
        return one["side"] == other["side"] and all(
            one[key] == pytest.approx(other[key], abs=tolerance) for key, tolerance in TOLERANCES.items()
        )

    return [
        (label, one)
        for label, ones, others in (("new", found, expected), ("lost", expected, found))
        for one in ones
        if one["score"] > 0.505 and not any(is_twin(one, other) for other in others)
    ]
