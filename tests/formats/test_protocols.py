"""Live protocols, against published byte vectors and against other people's encoders."""

import struct
import tracemalloc

import numpy as np
import pytest
from brping import definitions
from brping.pingmessage import PingMessage, PingParser
from pymavlink.dialects.v10 import ardupilotmega as mavlink1
from pymavlink.dialects.v20 import ardupilotmega as mavlink2
from pynmeagps import NMEAReader

from drivers.clock import ClockAligner
from drivers.device import SonarSetup
from drivers.framing import Framer, byte_sum
from drivers.links import Address
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.navigation.nmea import NmeaReceiver
from drivers.reading import Notes
from drivers.records import Ping, PingBlock, Pose
from drivers.simulator import encoders
from drivers.sonar import deepvision, edgetech, imagenex, jsf, omniscan
from drivers.sonar.zeromq import ZeroMqInput
from drivers.wire import encode, encode_ping
from tests.fuzzing import mutated

ADDRESS, SETUP = Address("tcp", "127.0.0.1", 9), SonarSetup(30)
ECHO = np.linspace(1, 900, 500)
POSE = Pose(1.7e9, 48.5, -68.25, heading_deg=10, speed_m_s=1.5, altitude_m=4)


class Wire(bytearray):
    write = bytearray.extend


def sent_by(action, *arguments):
    action(wire := Wire(), *arguments)
    return bytes(wire)


def bytewise(device, data):
    return [record for at in range(len(data)) for record in device.receive(data[at : at + 1], 0.0)]


def test_omniscan_start_bytes():
    assert sent_by(omniscan.Omniscan(ADDRESS, Notes(), SETUP, "port").start, False) == bytes.fromhex(
        "42 52 04 00 74 00 00 00 60 e3 16 00 65 02"
        "42 52 02 00 aa 00 00 00 00 01 41 01"
        "42 52 24 00 95 08 00 00 00 00 00 00 30 75 00 00 32 00 00 00 00 00 00 00 00 00 00 00"
        "6f 12 03 3b a6 9b c4 3a ff ff b0 04 01 00 00 00 dd 07"
    )


def sync_messages(data):
    parser = PingParser()
    packets = Framer(omniscan.FRAMING, Notes()).packets(data, is_last=True)
    assert all([parser.parse_byte(byte) for byte in packet][-1] != PingParser.ERROR for packet in packets)
    return [tuple(packet[8:-2]) for packet in packets if packet[4:6] == struct.pack("<H", 170)]


def test_two_omniscans_take_turns_and_survive_a_lost_master():
    setup = SonarSetup(30, addresses={"port": "tcp://127.0.0.1:9", "starboard": "tcp://127.0.0.1:10"})
    port, starboard = (connection.make_device(Notes()) for connection in omniscan.connections(setup))
    assert [sync_messages(sent_by(one.start, False)) for one in (port, starboard)] == [[(0, 2)], [(1, 2)]]
    sent = []
    for now_s in range(40):
        if not 10 <= now_s < 30:
            port.receive(encoders.omniscan_profile(ECHO, 30, "port", now_s, now_s), now_s)
        sent += [(now_s // 10, sync) for sync in sync_messages(sent_by(starboard.prompt, now_s))]
    assert sent == [(1, (0, 1)), (3, (1, 2))]


def test_the_vendors_library_understands_the_omniscan_stop():
    parser = PingParser()
    states = [
        parser.parse_byte(byte) for byte in sent_by(omniscan.Omniscan(ADDRESS, Notes(), SETUP, "port").stop)
    ]
    assert states[-1] == PingParser.NEW_MESSAGE
    assert (parser.rx_msg.message_id, parser.rx_msg.enable, parser.rx_msg.length_mm) == (2197, 0, 30_000)


def test_a_profile_from_the_vendors_library_is_rescaled_from_decibels():
    message = PingMessage(definitions.OMNISCAN450_OS_MONO_PROFILE)
    fields = {
        "length_mm": 25_000,
        "timestamp_ms": 1500,
        "num_results": 200,
        "max_pwr_db": 60.0,
        "min_pwr_db": 20.0,
        "channel_number": 255,
    }
    vars(message).update(fields, pwr_results=bytearray(np.linspace(0, 65535, 200).astype("<u2").tobytes()))
    (ping,) = bytewise(
        omniscan.Omniscan(ADDRESS, Notes(), SETUP, "starboard"),
        b"BR\xff\xff\x96\x08" + bytes(message.pack_msg_data()),
    )
    assert (ping.side, ping.range_m, ping.time_s) == ("starboard", 25, 1.5)
    np.testing.assert_allclose(PingBlock.of([ping]).amplitudes()[0], np.geomspace(10, 1000, 200), rtol=1e-3)


def test_deepvision_start_bytes():
    assert b"".join(deepvision.start_commands(SonarSetup(30, frequency="low"), 921_600)) == bytes.fromhex(
        "f5 00 ab 05 06 07 08 ba  f5 00 11 08 23 10 62 a3  f5 00 12 00 20 00 00 27"
        "f5 00 21 01 51 00 19 81  f5 00 25 00 00 01 f4 0f  f5 00 01 00 00 00 56 4c"
    )


def test_deepvision_sides_alternate():
    body = bytes.fromhex("fe 05 00 2c 11 07 03 03 e8") + bytes([1, 2] * 20)
    pings = bytewise(deepvision.DeepVision(ADDRESS, Notes(), SETUP), body + bytes([sum(body) % 256]))
    assert [(ping.side, set(ping.samples.tolist())) for ping in pings] == [("port", {1}), ("starboard", {2})]


def test_imagenex_request_bytes():
    assert (
        imagenex.request(SETUP, "starboard").hex()
        == "fe44001e000000022800" + "1e" + "00" * 7 + "02" + "00" * 7 + "fd"
    )


def test_edgetech_commands_never_shut_the_sonar_down():
    device = edgetech.EdgeTech(ADDRESS, Notes(), SETUP, None)
    commands = [
        struct.iter_unpack("<H2xHxBB3xiI", data)
        for data in (sent_by(device.start, False), sent_by(device.stop))
    ]
    start, stop = ([(kind, channel, value) for _, kind, _, channel, _, value in part] for part in commands)
    assert start[3:] == [(125, 0, 0), (83, 0, 1), (83, 1, 1), (128, 0, 30_000), (133, 0, 2), (120, 0, 1)]
    assert start[:3] == stop == [(83, 0, 0), (83, 1, 0), (120, 0, 0)]


def test_edgetech_falls_back_to_a_single_frequency_sonar():
    device = edgetech.EdgeTech(ADDRESS, Notes(), SETUP, None)
    sent_by(device.start, False)
    assert sent_by(device.prompt, 1.0) == b""
    switch = sent_by(device.prompt, 4.0)
    assert switch.endswith(edgetech.command(120, 1, 20))
    assert edgetech.command(120, 0, 21) in switch


def jsf_message(kind, subsystem, size, *fields):
    body = bytearray(size)
    for offset, code, *values in fields:
        struct.pack_into(code, body, offset, *values)
    return struct.pack("<HBBHBBB3xi", 0x1601, 13, 0, kind, 2, subsystem, 1, size) + body


def test_jsf_analytic_samples_weight_and_metres():
    fields = (
        (0, "<iI", 10**9, 10),
        (30, "<H2xh", 1, 1),
        (80, "<iih", 1230, 4560, 3),
        (114, "<HI", 100, 100_000),
    )
    data = jsf_message(
        80, 20, 640, *fields, (168, "<h", -2), (200, "<I", 61_250), (240, "<200h", *[3, -4] * 100)
    )
    pose, ping = jsf.JsfParser(True, Notes()).parse(data, is_last=True)
    assert (pose.easting_m, pose.northing_m, pose.heading_deg) == (123, 456, None)
    assert (ping.side, ping.time_s, ping.start_m, ping.range_m) == (
        "starboard",
        1e9 + 0.25,
        pytest.approx(0.75),
        pytest.approx(8.25),
    )
    assert set(PingBlock.of([ping]).amplitudes()[0].tolist()) == {20}


def test_jsf_older_pings_take_navigation_from_sensor_messages():
    situation = jsf_message(
        2091, 0, 100, (0, "<i8xI", 10**9, 0b10000000110), (28, "<dd", 48.5, -68.25), (76, "<f", 12.5)
    )
    old = jsf_message(
        82, 20, 280, (12, "<II", 100, 100_000), (40, "<IHH", 500, 2001, 252), (80, "<100H", *range(100))
    )
    pose, ping = jsf.JsfParser(True, Notes()).parse(situation + old, is_last=True)
    assert (pose.latitude, pose.longitude, pose.heading_deg) == (48.5, -68.25, 12.5)
    assert (ping.time_s, ping.samples.tolist()) == (999_993_600.5, list(range(100)))


@pytest.mark.parametrize(("wants_high", "range_m"), [(True, 30), (False, 100)])
def test_jsf_keeps_one_of_two_frequencies(wants_high, range_m):
    pair = encoders.jsf_message(ECHO, 100, "port", 20, Pose(1e9)) + encoders.jsf_message(
        ECHO, 30, "port", 21, Pose(1e9)
    )
    parser = jsf.JsfParser(wants_high, Notes())
    assert [round(ping.range_m) for _ in range(10) for ping in parser.parse(pair)] == [range_m] * 10


def test_nmea_sentences():
    text = (
        b"$GPGGA,211308.25,4826.7397,N,06849.6876,W,1,08,0.9,1.2,M,-24.0,M,,*57\r\n"
        b"$HEHDT,344.7,T*2b\n$HEHDT,111.1,T*2B\r\n$GPVTG,344.7,T,,M,2.9,N,5.4,K,A*03"
        b"noise$SDDBT,15.4,f,4.70,M,2.6,F*01\r$SDDPT,4.70,0.25,*7F\r\n"
    )
    fix, heading, speed, *soundings = bytewise(NmeaReceiver(ADDRESS, Notes()), text)
    assert (fix.latitude, fix.longitude) == pytest.approx((48.4456617, -68.8281267), abs=1e-7)
    assert (heading.heading_deg, speed.speed_m_s, speed.heading_deg) == (
        344.7,
        pytest.approx(2.9 * 1852 / 3600),
        None,
    )
    assert [pose.altitude_m for pose in soundings] == [4.7, 4.7]


@pytest.mark.parametrize(
    ("body", "latitude"),
    [
        ("INGGA,211308,4830.0,S,06849.6,W,6,00,,,M,,M,,", -48.5),
        ("GPGGA,211308,4830.0,S,06849.6,W,0,00,,,M,,M,,", None),
        ("GPRMC,211308,V,4830.0,N,06849.6,W,2.9,344.7,100913,,,N", None),
    ],
)
def test_nmea_dead_reckoning_is_a_fix_and_a_void_one_is_not(body, latitude):
    (pose,) = NmeaReceiver(ADDRESS, Notes()).receive(encoders.nmea_sentence(body), 0)
    assert pose.latitude == latitude


@pytest.mark.parametrize(
    ("body", "names"),
    [
        (
            "GNGGA,001308,0026.73971,S,17949.68762,E,4,08,0.9,1.2,M,,M,,",
            {"latitude": "lat", "longitude": "lon"},
        ),
        ("GPRMC,211308,A,4826.7397,N,06849.6876,W,0.0,,100913,,", {"longitude": "lon", "speed_m_s": "spd"}),
        ("GPGLL,4826.7397,N,00049.6876,W,211308,A,A", {"latitude": "lat", "longitude": "lon"}),
        ("INTHS,77.5,A", {"heading_deg": "headt"}),
        ("GPGST,211308,1.0,2.0,3.0,40.0,0.0,5.5,7.0", {"uncertainty_m": "stdLong"}),
    ],
)
def test_nmea_against_pynmeagps(body, names):
    sentence = encoders.nmea_sentence(body)
    (pose,), message = NmeaReceiver(ADDRESS, Notes()).receive(sentence, 0), NMEAReader.parse(sentence)
    for ours, theirs in names.items():
        assert getattr(pose, ours) == pytest.approx(getattr(message, theirs), abs=1e-9)


MAVLINK = bytes.fromhex(
    "fd 1c 00 00 00 01 01 21 00 00 e8 03 00 00 a9 38 e0 1c 4d a9 f9 d6 04 ac ff ff 04 ac ff ff 64 00 e2 ff"
    "00 00 a6 86 0d a2  fd 10 00 00 00 01 01 1e 00 00 e8 03 00 00 00 00 00 3f 00 00 80 be 00 00 80 3f 96 70"
)


def test_mavlink_vectors():
    fix, attitude = bytewise(MavlinkReceiver(ADDRESS, Notes()), MAVLINK)
    assert (fix.time_s, fix.latitude, fix.longitude, fix.heading_deg, fix.depth_m) == (
        1,
        48.4456617,
        -68.8281267,
        344.7,
        21.5,
    )
    assert attitude.heading_deg == pytest.approx(np.degrees(1))


@pytest.mark.parametrize("dialect", [mavlink1, mavlink2])
def test_mavlink_against_pymavlink(dialect):
    own, other, device = (
        dialect.MAVLink(None, 1, 1),
        dialect.MAVLink(None, 2, 1),
        MavlinkReceiver(ADDRESS, Notes()),
    )
    assert device.receive(own.heartbeat_encode(12, 3, 0, 0, 0).pack(own), 0) == []
    asked = mavlink2.MAVLink(None).parse_buffer(sent_by(device.prompt, 0))
    assert [(message.command, message.param1, message.target_system) for message in asked] == [
        (511, n, 1) for n in (30, 32, 33, 132, 193)
    ]
    data = b"".join(
        (
            own.local_position_ned_encode(5, 10, 20, 3, 3, 4, 0).pack(own),
            other.local_position_ned_encode(5, 99, 99, 3, 3, 4, 0).pack(other),
            own.global_position_int_encode(5, 0, 0, 0, 0, 0, 0, 0, 65535).pack(own),
            own.distance_sensor_encode(5, 10, 5000, 900, 1, 0, 0, 0).pack(own),
            own.distance_sensor_encode(5, 10, 5000, 420, 1, 0, 25, 0).pack(own),
        )
    )
    local, depth, altitude = bytewise(device, data)
    assert (depth.latitude, depth.depth_m) == (None, 0)
    assert (local.easting_m, local.northing_m, local.speed_m_s, altitude.altitude_m) == (20, 10, 5, 4.2)


BYTES = ECHO.astype(np.uint8)
STREAMS = {
    "omniscan": (
        lambda notes: omniscan.Omniscan(ADDRESS, notes, SETUP, "port"),
        encoders.omniscan_profile(ECHO, 30, "port", 1, 1),
    ),
    "edgetech": (
        lambda notes: edgetech.EdgeTech(ADDRESS, notes, SETUP, None),
        encoders.jsf_message(ECHO, 30, "port", 21, POSE),
    ),
    "deepvision": (
        lambda notes: deepvision.DeepVision(ADDRESS, notes, SETUP),
        encoders.deepvision_packet({"port": BYTES}, 1, 1),
    ),
    "imagenex": (
        lambda notes: imagenex.Imagenex(ADDRESS, notes, SETUP),
        encoders.imagenex_reply(np.tile(BYTES, 2)),
    ),
    "nmea": (lambda notes: NmeaReceiver(ADDRESS, notes), b"".join(encoders.nmea_sentences(POSE))),
    "mavlink": (lambda notes: MavlinkReceiver(ADDRESS, notes), MAVLINK),
    "zeromq ping": (
        lambda notes: ZeroMqInput("", notes, ()),
        b"ping" + encode_ping(Ping("port", 1, BYTES[:20], 30)),
    ),
    "zeromq pose": (lambda notes: ZeroMqInput("", notes, ()), b"pose" + encode(POSE)),
}


@pytest.mark.parametrize("name", STREAMS)
def test_fuzzed_streams_hold_little_and_recover(name):
    (make, packet), random = STREAMS[name], np.random.default_rng(3)
    device, heard = make(Notes()), 0
    device.start(Wire(), False)
    for step in range(4000):
        device.prompt(Wire(), step)
        records = device.receive(mutated(packet, random) if step < 2000 else packet, step)
        heard += bool(records) and step >= 3900
    assert heard == 100
    # The start of a packet, and then 16 MB of its supposed body.
    tracemalloc.start()
    for data in (packet[:20], *[b"\x01" * (1 << 16)] * 256):
        device.receive(data, 4000)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 1 << 22


def aligned(stamps_s, arrivals_s, wrap_s=None):
    aligner = ClockAligner(wrap_s)
    return np.array([aligner.host_time(*pair) for pair in zip(stamps_s, arrivals_s, strict=True)])


@pytest.mark.parametrize(
    ("stamp", "wrap_s"),
    [
        (lambda true_s: true_s * 1.0001 + 5000, None),
        (lambda true_s: (true_s + 60) % 65.536, 65.536),
        (lambda true_s: np.where(true_s < 100, true_s + 5000, true_s - 100), None),
        (lambda true_s: true_s + 1e9 * (true_s > 100), None),
    ],
    ids=["drift", "wrap", "reboot", "clock set"],
)
def test_device_clocks_are_aligned_through_late_bursts(stamp, wrap_s):
    true_s = np.arange(0, 200, 0.05)
    errors_s = np.abs(aligned(stamp(true_s), np.ceil(true_s * 2 + 1e-9) / 2, wrap_s) - true_s)
    assert np.quantile(errors_s, 0.98) < 0.06
    assert errors_s.max() < 0.51


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 512, 513, 9000])
def test_a_checksum_is_the_plain_sum_of_any_number_of_bytes(count):
    for data in (b"\xff" * (count + 5), np.random.default_rng(count).bytes(count + 5)):
        assert byte_sum(data, 3, 3 + count) == sum(data[3 : 3 + count])
