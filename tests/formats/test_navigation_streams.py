"""Real NMEA and MAVLink streams against other people's parsers, and the dialects that they may hold."""

import pytest
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pynmeagps import NMEAReader

from drivers.links import Address
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.navigation.nmea import NmeaReceiver
from drivers.reading import Notes
from drivers.simulator.encoders import nmea_sentence
from onboard.schema.config import config_of
from onboard.vehicle.sonar_switch import SonarSwitch

ADDRESS = Address("tcp", "127.0.0.1", 9)


@pytest.mark.parametrize("name", ["ardusub-2023-04-18.tlog", "ardusub-small.tlog"])
def test_real_mavlink_gives_the_depths_that_pymavlink_reads(name, real_data):
    messages = list(iter(mavutil.mavlink_connection(str(real_data / "navigation" / name)).recv_msg, None))
    device = MavlinkReceiver(ADDRESS, Notes())
    poses = [pose for message in messages for pose in device.receive(bytes(message.get_msgbuf()), 0)]
    depths_m = [pose.depth_m for pose in poses if pose.depth_m is not None]
    theirs = [one for one in messages if one.get_type() == "GLOBAL_POSITION_INT"]
    assert depths_m == [-one.relative_alt / 1000 for one in theirs] != []
    switch = SonarSwitch(config_of({"sonar": {"min_depth_m": 1}}))
    assert not switch.is_on(depths_m[0], 0)


@pytest.mark.parametrize("name", ["signalk-gofree-merrimac.nmea", "signalk-n2kd-183-merrimac.nmea"])
def test_real_nmea_gives_what_pynmeagps_reads(name, real_data):
    device, compared = NmeaReceiver(ADDRESS, Notes()), 0
    for line in (real_data / "navigation" / name).read_bytes().splitlines(keepends=True):
        poses = device.receive(line, 0)
        if line[3:6] in (b"GGA", b"RMC", b"GLL", b"HDG", b"HDM"):
            (pose,), theirs, compared = poses, NMEAReader.parse(line), compared + 1
            if line[3:5] == b"HD":
                assert (pose.heading_deg or pose.magnetic_heading_deg) == pytest.approx(
                    float(theirs.payload[0]), abs=1
                )
            else:
                assert (pose.latitude, pose.longitude) == pytest.approx((theirs.lat, theirs.lon), abs=1e-9)
    assert compared > 300


@pytest.mark.parametrize(
    ("body", "name", "value"),
    [
        ("HCHDG,27.0,2.0,W,15.0,W", "heading_deg", 10),
        ("24HDG,27.0,2.0,W,,", "magnetic_heading_deg", 25),
        ("04HDM,27.0,M", "magnetic_heading_deg", 27),
        ("VWVHW,182.4,T,181.7,M,0.0,N,0.0,K", "heading_deg", 182.4),
        ("INRMC,211308,V,4830.0,N,06849.6,W,2.9,344.7,100913,,,E", "latitude", 48.5),
        ("INGLL,4830.0,N,06849.6,W,211308,V,E", "latitude", 48.5),
    ],
)
def test_nmea_dialects(body, name, value):
    for sentence in (nmea_sentence(body), f"${body}\r\n".encode()):
        (pose,) = NmeaReceiver(ADDRESS, Notes()).receive(sentence, 0)
        assert getattr(pose, name) == value


def test_a_talker_that_sends_checksums_is_held_to_them():
    device = NmeaReceiver(ADDRESS, notes := Notes())
    assert [len(device.receive(line, 0)) for line in (nmea_sentence("HEHDT,344.7,T"), b"$HEHDT,34\r\n")] == [
        1,
        0,
    ]
    assert notes.damage.total() == 1


def heard(*messages, **options):
    device = MavlinkReceiver(ADDRESS, Notes(), **options)
    return [
        pose
        for system, one in messages
        for pose in device.receive(one.pack(mavlink.MAVLink(None, system, 1)), 0)
    ]


def heartbeat(vehicle):
    return mavlink.MAVLink_heartbeat_message(vehicle, 3, 0, 0, 0, 3)


def fix(degrees):
    return mavlink.MAVLink_global_position_int_message(5, degrees * 10**7, 1, 0, -2000, 0, 0, 0, 9000)


@pytest.mark.parametrize(("options", "latitude"), [({}, 2), ({"system_id": 1}, 1)])
def test_the_submarine_is_followed_among_several_systems(options, latitude):
    messages = (1, heartbeat(11)), (2, heartbeat(12)), (1, heartbeat(11)), (1, fix(1)), (2, fix(2))
    assert [pose.latitude for pose in heard(*messages, **options)] == [latitude]


def test_a_position_that_the_autopilot_is_only_repeating_is_dropped():
    reports = (mavlink.MAVLink_ekf_status_report_message(flags, 0, 0, 0, 0, 0) for flags in (167, 831))
    poses = heard(*((1, one) for report in reports for one in (report, fix(47))))
    assert [(pose.latitude, pose.speed_m_s, pose.depth_m, pose.heading_deg) for pose in poses] == [
        (None, None, 2, 90),
        (47, 0, 2, 90),
    ]


@pytest.mark.parametrize(("vehicle", "quality", "altitudes_m"), [(12, 0, [4.2, 3]), (11, 1, [])])
def test_what_is_no_altitude(vehicle, quality, altitudes_m):
    sounding = mavlink.MAVLink_distance_sensor_message(5, 10, 5000, 420, 1, 0, 25, 0, signal_quality=quality)
    poses = heard((1, heartbeat(vehicle)), (1, sounding), (1, mavlink.MAVLink_rangefinder_message(3, 0)))
    assert [pose.altitude_m for pose in poses] == altitudes_m
