"""XTF dialects, packed here field by field, and real files against pyxtf."""

import struct

import numpy as np
import pytest
import pyxtf

from drivers.logs import read_log
from drivers.reading import Notes, ReadOptions
from drivers.records import Ping, PingBlock, Pose, in_arrival_order

RAMP = np.arange(1, 41)
DATE = (2020, 5, 17, 12, 0)


def header(channels, sample_bytes=2, sample_format=0, units=3, program=b"", version=b""):
    """`channels` are pairs of kind and kHz."""
    data = bytearray(1024 * (1 + (len(channels) > 6)))
    struct.pack_into("<BB8s8s", data, 0, 123, 254, program, version)
    struct.pack_into("<HH", data, 164, units, len(channels))
    for index, (kind, frequency_khz) in enumerate(channels):
        struct.pack_into(
            "<B5xH24xf38xB", data, 256 + 128 * index, kind, sample_bytes, frequency_khz, sample_format
        )
    return bytes(data)


def packet(kind, size, *fields):
    data = bytearray(size)
    struct.pack_into("<HB7xI", data, 0, 0xFACE, kind, size)
    for offset, code, *values in fields:
        struct.pack_into(code, data, offset, *values)
    return bytes(data)


def ping(channels, second=0, weight=0, y=0, x=0, pad_to=1):
    body = b""
    for index, samples in channels.items():
        body += struct.pack("<H2xf34xI12xh4x", index, 30, len(samples), weight) + samples.tobytes()
        body += bytes(-len(body) % pad_to)
    fields = (
        (4, "<H", len(channels)),
        (14, "<H5B", *DATE, second),
        (160, "<dd", y, x),
        (256, f"{len(body)}s", body),
    )
    return packet(0, 256 + len(body), *fields)


def read(tmp_path, *parts, notes=None, **options):
    (tmp_path / "log").write_bytes(b"".join(parts))
    records = list(in_arrival_order(read_log(tmp_path / "log", ReadOptions(**options), notes)))
    sides = {r.side: PingBlock.of([r]).amplitudes()[0].tolist() for r in records if isinstance(r, Ping)}
    return sides, [record for record in records if isinstance(record, Pose)]


BOTH = ((1, 400), (2, 400))
PAIR = {0: RAMP[::-1].astype("<u2"), 1: RAMP.astype("<u2")}
EXPECTED = {"port": RAMP.tolist(), "starboard": RAMP.tolist()}


@pytest.mark.parametrize(
    ("sample_format", "samples"),
    [
        (0, RAMP.astype("u1")),
        (8, RAMP.astype("u1")),
        (3, RAMP.astype("<u2")),
        (255, RAMP.astype("<u2")),
        (2, RAMP.astype("<u4")),
        (5, RAMP.astype("<f4")),
        (1, (0x42 << 24 | RAMP << 16).astype("<u4")),
    ],
)
def test_sample_formats_with_port_stored_far_to_near(sample_format, samples, tmp_path):
    sides, _ = read(
        tmp_path, header(BOTH, samples.itemsize, sample_format), ping({0: samples[::-1], 1: samples})
    )
    assert sides == EXPECTED


@pytest.mark.parametrize(("weight", "factor"), [(2, 0.25), (-3, 8), (-8408, 1)])
def test_weights(weight, factor, tmp_path):
    assert read(tmp_path, header(BOTH), ping(PAIR, weight=weight))[0]["port"] == (RAMP * factor).tolist()


@pytest.mark.parametrize(("frequency", "factor"), [("high", 2), ("low", 1)])
def test_sides_come_from_channel_type_among_sub_bottom_and_two_bands(frequency, factor, tmp_path):
    channels = ((0, 4), (0, 4), (0, 4), (2, 900), (1, 900), (1, 100), (2, 100))
    samples = {0: 9 * PAIR[1], 3: 2 * PAIR[1], 4: 2 * PAIR[0], 5: PAIR[0], 6: PAIR[1]}
    sides, _ = read(tmp_path, header(channels), ping(samples), frequency=frequency)
    assert sides == dict.fromkeys(EXPECTED, (RAMP * factor).tolist())


def test_old_isis_pads_each_channel(tmp_path):
    assert read(tmp_path, header(BOTH, program=b"Isis", version=b"305"), ping(PAIR, pad_to=64))[0] == EXPECTED


def test_vendor_packets_are_counted_and_passed_over(tmp_path):
    notes = Notes()
    assert (
        read(tmp_path, header(BOTH), packet(199, 300), packet(199, 64), ping(PAIR), notes=notes)[0]
        == EXPECTED
    )
    assert (notes.unused, notes.damage) == ({"packets of type 199": 2}, {})


def test_an_index_file_beside_the_log_is_not_trusted(tmp_path):
    (tmp_path / "log.pyxtf_idx").write_bytes(b"stale")
    assert read(tmp_path, header(BOTH), ping(PAIR))[0] == EXPECTED


def test_y_is_latitude_zero_is_missing_and_the_oldest_comes_first(tmp_path):
    _, (first, second) = read(tmp_path, header(BOTH), ping(PAIR), ping(PAIR, 1, y=48.5, x=-68.25))
    assert (first.latitude, first.heading_deg, first.altitude_m, first.speed_m_s) == (None,) * 4
    assert (second.latitude, second.longitude, second.time_s - first.time_s) == (48.5, -68.25, 1)


@pytest.mark.parametrize("units", [0, 3])
def test_positions_in_metres_whatever_the_header_says(units, tmp_path):
    _, (pose,) = read(tmp_path, header(BOTH, units=units), ping(PAIR, y=5e6, x=4e5))
    assert (pose.latitude, pose.easting_m, pose.northing_m) == (None, 4e5, 5e6)


def test_navigation_and_attitude_packets_supply_what_pings_lack(tmp_path):
    navigation = packet(42, 64, (14, "<H5BI", *DATE, 0, 250_000), (33, "<dd", 48.5, -68.25))
    attitude = packet(3, 64, (50, "<fH5B", 123.5, *DATE, 0))
    _, poses = read(tmp_path, header(BOTH), navigation, attitude, ping(PAIR))
    assert [(p.latitude, p.longitude, p.time_s % 60) for p in poses if p.latitude] == [(48.5, -68.25, 0.25)]
    assert [pose.heading_deg for pose in poses if pose.heading_deg] == [123.5]


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "Demowreck.xtf"])
def test_real_files_agree_with_pyxtf(name, real_data):
    path = real_data / "logs" / name
    theirs = pyxtf.xtf_read(str(path))[1][pyxtf.XTFHeaderType.sonar]
    ours = list(in_arrival_order(read_log(path)))
    for index, side in enumerate(("port", "starboard")):
        samples = [record.samples for record in ours if isinstance(record, Ping) and record.side == side]
        np.testing.assert_array_equal(samples, [item.data[index][:: 1 if index else -1] for item in theirs])
    poses = [record for record in ours if isinstance(record, Pose)]
    assert [(pose.latitude or pose.northing_m or 0) for pose in poses] == [
        item.SensorYcoordinate for item in theirs
    ]


def test_pyxtf_reads_the_simulators_log(simulated_log, sweeps):
    theirs = [
        item for item in pyxtf.xtf_read_gen(str(simulated_log)) if isinstance(item, pyxtf.XTFPingHeader)
    ]
    np.testing.assert_array_equal(
        [item.data[0][::-1] for item in theirs], [s.pings[0].samples for s in sweeps]
    )
    assert theirs[-1].SensorXcoordinate == sweeps[-1].pose.longitude
