"""Logs as recorders really write them. Each gives the answer of the clean one."""

import gzip
import struct
from dataclasses import replace

import pytest

from drivers.logs import read_log
from drivers.reading import ReadOptions
from drivers.records import Ping, in_arrival_order
from drivers.simulator import encoders
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from drivers.simulator.sweeps import Sweep, sweeps_of
from drivers.simulator.xtf_writer import xtf_bytes
from drivers.sonar import jsf, omniscan
from tests.formats import test_xtf as xtf
from tests.formats import writers
from tests.support import GEOD, assert_finds, replayed, sidewatch


def pings_of(path, **options):
    return [one for one in in_arrival_order(read_log(path, ReadOptions(**options))) if isinstance(one, Ping)]


def test_a_gzipped_svlog_with_its_end_cut_off(survey, sweeps, tmp_path):
    content = gzip.compress(writers.svlog(tmp_path / "log.svlog", sweeps).read_bytes(), 1)
    (tmp_path / "cut.svlz").write_bytes(content[:-9000])
    assert_finds(replayed(tmp_path / "cut.svlz"), survey.truth(), within_m=1)


def test_nmea_in_an_svlog(survey, sweeps, tmp_path):
    with (tmp_path / "log.svlog").open("wb") as file:
        for number, sweep in enumerate(sweeps):
            for ping in sweep.pings:
                file.write(encoders.omniscan_profile(ping.samples * 1.0, 30, ping.side, number, number / 20))
            file.writelines(omniscan.frame(109, line) for line in encoders.nmea_sentences(sweep.pose))
    assert_finds(replayed(tmp_path / "log.svlog"), survey.truth(), within_m=1)


@pytest.mark.parametrize("data_format", [2, 9])
def test_jsf_before_matched_filtering_is_refused_by_name(data_format, sweeps, tmp_path):
    with (tmp_path / "raw.jsf").open("wb") as file:
        for sweep in sweeps:
            message = bytearray(
                encoders.jsf_message(sweep.pings[0].samples * 1.0, 30, "port", 21, sweep.pose)
            )
            struct.pack_into("<h", message, 16 + 34, data_format)
            file.write(message)
    result = sidewatch("replay", tmp_path / "raw.jsf", "--json")
    assert (result.status, result.contacts) == (1, [])
    assert f"data format {data_format} " in result.err


def test_jsf_that_begins_with_mb_systems_comments(survey, sweeps, tmp_path):
    path, comment = writers.jsf(tmp_path / "log.jsf", sweeps), b"This data copied by program MBcopy\0"
    path.write_bytes(
        3 * (jsf.HEADER.pack(jsf.MARKER, 0, 17_229, 0, 0, 0, len(comment)) + comment) + path.read_bytes()
    )
    assert_finds(replayed(path), survey.truth(), within_m=1)


@pytest.mark.parametrize(("first", "size"), [(0xC3, 96), (0xC4, 100)], ids=["solix", "xplore"])
def test_newer_humminbirds_are_little_endian(first, size, sweeps, tmp_path):
    path = writers.humminbird(tmp_path / "log", sweeps[:50])
    path.write_bytes(struct.pack("<B19xI", first, int(sweeps[0].pose.time_s)).ljust(size, b"\0"))
    assert pings_of(path)[0].time_s == pytest.approx(sweeps[0].pose.time_s, abs=0.01)


def test_an_onixs_beam_mask_is_no_date(sweeps, tmp_path):
    path = writers.humminbird(tmp_path / "log", sweeps)
    path.write_bytes(struct.pack("<B19xI", 0xC1, 0x5F).ljust(48, b"\0") + b"<BeamMask=95><Chirp1=0>")
    assert [contact["time"] for contact in replayed(path)] == [None] * 4


def test_a_stated_range_is_that_of_the_usual_humminbird_ping(sweeps, tmp_path):
    short = [Sweep(one.pose, [replace(ping, range_m=14) for ping in one.pings]) for one in sweeps[:3]]
    path = writers.humminbird(tmp_path / "log", short + sweeps[3:60])
    assert pings_of(path, range_m=28)[-1].range_m == pytest.approx(28)


def test_a_missing_humminbird_side_is_named(sweeps, tmp_path):
    path = writers.humminbird(tmp_path / "log", sweeps[:300])
    (tmp_path / "log" / "B003.SON").unlink()
    assert "starboard was not searched" in sidewatch("replay", path).err


def patched_xtf(path, sweeps, header=(), each=()):
    """Fields are an offset, a struct code and values."""
    parts = [bytearray(part) for part in xtf_bytes(sweeps)]
    for index, part in enumerate(parts):
        for offset, code, *values in each if index else header:
            struct.pack_into(code, part, offset, *values)
    path.write_bytes(b"".join(parts))
    return path


def test_degrees_under_a_header_that_says_metres(survey, sweeps, tmp_path):
    assert_finds(replayed(patched_xtf(tmp_path / "log.xtf", sweeps, [(164, "<H", 0)])), survey.truth())


def test_port_stored_nearest_first(survey, sweeps, tmp_path):
    turned = [
        Sweep(one.pose, [replace(one.pings[0], samples=one.pings[0].samples[::-1]), one.pings[1]])
        for one in sweeps
    ]
    assert_finds(replayed(writers.xtf(tmp_path / "log.xtf", turned)), survey.truth())


@pytest.mark.parametrize("absent", [range(400, 440), range(200, 900), range(9999)], ids=len)
def test_the_band_that_is_there_is_searched(absent, survey, sweeps, tmp_path):
    parts = [xtf.header(((1, 100), (2, 100), (1, 900), (2, 900)))]
    for number, (sweep, own) in enumerate(zip(sweeps, list(xtf_bytes(sweeps))[1:], strict=True)):
        samples = [sweep.pings[0].samples[::-1], sweep.pings[1].samples] * (1 if number in absent else 2)
        packet = xtf.ping(dict(enumerate(samples)))
        parts.append(packet[:14] + own[14:256] + packet[256:])
    (tmp_path / "log.xtf").write_bytes(b"".join(parts))
    assert_finds(replayed(tmp_path / "log.xtf"), survey.truth())


def test_a_layback_with_no_ships_position_is_applied(survey, sweeps, tmp_path):
    def ahead(pose):
        longitude, latitude, _ = GEOD.fwd(pose.longitude, pose.latitude, pose.heading_deg, 40)
        return replace(pose, latitude=latitude, longitude=longitude)

    towed = [Sweep(ahead(sweep.pose), sweep.pings) for sweep in sweeps]
    assert_finds(
        replayed(patched_xtf(tmp_path / "log.xtf", towed, each=[(184, "<f", 40)])), survey.truth(), 1
    )


@pytest.mark.parametrize("step_s", [-3600, -18, 18, 3600])
def test_a_clock_that_steps_over_a_wreck(step_s, tmp_path):
    wreck = Survey(Scene(objects=[SeabedObject("wreck", 16, 45, 25, 6, 1.2, 0, 2.0)]), length_m=80)
    stepped = [
        Sweep(replace(sweep.pose, time_s=sweep.pose.time_s + step_s * (number >= 600)), sweep.pings)
        for number, sweep in enumerate(sweeps_of(wreck.records()))
    ]
    lengths_m = [contact["length_m"] for contact in replayed(writers.xtf(tmp_path / "log.xtf", stepped))]
    assert lengths_m == pytest.approx([25], rel=0.1)
