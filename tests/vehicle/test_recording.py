"""A recording as other tools see it, and controls at their place in it."""

import json
import sys
import time
from importlib.metadata import version

import pytest
from mcap.reader import make_reader

from drivers.simulator.survey import survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from onboard import Contact, Settings
from onboard.schema.controls import NameSource
from onboard.vehicle import recording
from tests.support import detected, replayed, sidewatch
from tests.vehicle.rig import Rig


@pytest.fixture(scope="module")
def flight(records, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("flight"), "zeromq") as rig:
        rig.start()
        rig.play(sweeps_of(records), 7)
        rig.hear_until(rig.played.is_set)
        rig.stop()
    (path,) = rig.folder.glob("data/*/*.mcap")
    return path, rig.contacts


def by_the_official_reader(path):
    with path.open("rb") as file:
        reader = make_reader(file)
        assert reader.get_summary().statistics.message_count
        return list(reader.iter_messages())


def test_the_official_reader_finds_contacts_position_and_health(flight):
    path, contacts = flight
    shown = {}
    for schema, channel, message in by_the_official_reader(path):
        if schema:
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            assert json.loads(schema.data)["type"] == "object"
            shown[schema.name] = json.loads(message.data)
    points = json.loads(shown["foxglove.GeoJSON"]["geojson"])["features"]
    assert sorted(point["geometry"]["coordinates"] for point in points) == sorted(
        [contact["longitude"], contact["latitude"]] for contact in contacts
    )
    assert shown["foxglove.LocationFix"]["latitude"] == pytest.approx(contacts[-1]["latitude"], abs=1e-3)
    assert shown["sidewatch.Contact"]["id"] in {contact["id"] for contact in contacts}
    assert shown["sidewatch.Status"]["state"] == "stopped"


def test_it_names_the_software_and_every_parameter_and_each_ping_has_its_own_time(flight):
    header = recording.read_header(flight[0])
    assert (header.software, header.config["storage"]["file_mb"] > 0) == (version("sidewatch"), True)
    times = [one.log_time for _, channel, one in by_the_official_reader(flight[0]) if channel.topic == "ping"]
    assert len(set(times)) > 0.45 * len(times)
    assert times[-1] / 1e9 == pytest.approx(time.time(), abs=600)


def test_a_recording_left_open_is_recovered(flight, tmp_path):
    content = flight[0].read_bytes()
    (cut := tmp_path / "cut.mcap").write_bytes(content[: len(content) // 2] + bytes(4096))
    assert [sidewatch("recover", cut, out).status for out in (cut, *[tmp_path / "whole.mcap"] * 2)] == [
        1,
        0,
        1,
    ]
    recovered, original = (by_the_official_reader(path) for path in (tmp_path / "whole.mcap", flight[0]))
    assert len(recovered) == pytest.approx(len(original) / 2, rel=0.05)
    assert replayed(tmp_path / "whole.mcap") == replayed(cut) != []


def test_pings_keep_their_numbers_across_a_hole_in_the_recording(records, tmp_path):
    sweeps = list(sweeps_of(records))
    for part, (start, stop) in enumerate(((0, 100), (500, None)), 1):
        state = [NameSource("sonar", side, start) for side in ("port", "starboard")]
        header = recording.Header(
            track="t", part=part, mission="m", settings=Settings(), weights=None, state=state
        )
        with (tmp_path / f"{part}.mcap").open("wb") as file:
            writer = recording.RecordingWriter(file, header)
            for entry in (one for sweep in sweeps[start:stop] for one in (sweep.pose, *sweep.pings)):
                writer.write(entry)
            writer.finish()
    later = [contact["ping"] for contact in detected(records) if contact["ping"] > 520]
    assert [contact["ping"] for contact in replayed(tmp_path)] == pytest.approx(later, abs=3) != []


# The core waits until there is a backlog, and then every tile is late.
OVERLOADED = """
import sys, time
from onboard import cli
from onboard.core import budget
from onboard.vehicle import service
drain, judge = service.Service._drain, budget.Governor._judge
service.Service._drain = lambda self, until_s: (
    drain(self, until_s) if until_s > 1e99 or self.intake.pings["port"] > 1000 else time.sleep(0.01)
)
budget.Governor._judge = lambda self, load, tiles: judge(self, 2.0, tiles)
sys.exit(cli.main())
"""


def test_lower_effort_overtakes_the_backlog_and_replay_repeats_it(tmp_path):
    records = survey_with_objects(4, length_m=145, course_deg=40).records()
    with Rig(tmp_path, "zeromq") as rig:
        rig.start([sys.executable, "-c", OVERLOADED])
        rig.play(sweeps_of(records), 7)
        rig.hear_until(rig.played.is_set)
        rig.stop()
    efforts = [stretch["effort"] for stretch in rig.of("coverage") if stretch["effort"] is not None]
    assert (efforts[0], set(efforts[2:]), len(efforts) > 10) == (3, {0}, True)
    flown = [{key: contact[key] for key in Contact.__struct_fields__} for contact in rig.contacts]
    assert replayed(tmp_path / "data") == flown != []
