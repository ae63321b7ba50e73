"""Each bridge as a real process, between a replay and a client of its stack."""

import contextlib
import math
import re
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import zmq
from pymavlink import mavutil
from pyproj import Transformer

from drivers.records import Pose
from drivers.simulator.survey import survey_with_objects
from drivers.wire import decode_pose
from onboard.bridges.frame import LocalFrame
from onboard.geo.geodesy import offset_m
from tests.bus.moos_stand_in import StandIn
from tests.support import assert_finds, detected, free_endpoint, pings_only, started, wait_until, write_xtf

SURVEY = survey_with_objects(3, length_m=45, course_deg=40, samples=400, ping_rate_hz=12)
# A replay that stays up, as a service would.
LINGERING = """
import sys
from onboard import cli
from onboard.desk import replay
def send_status(self, state, send=replay.Broadcast.send_status):
    send(self, "replaying")
    while state == "finished":
        self.wait(0.2)
replay.Broadcast.send_status = send_status
sys.exit(cli.main())
"""


@cache
def records():
    return list(SURVEY.records())


@contextlib.contextmanager
def replaying(folder):
    endpoint, log = free_endpoint(), write_xtf(folder / "line.xtf", records())
    with subprocess.Popen(
        [sys.executable, "-c", LINGERING, "replay", log, "--publish", endpoint, "--wait"]
    ) as process:
        try:
            yield endpoint
        finally:
            process.kill()


@contextlib.contextmanager
def bridged(stack, endpoint, *options):
    """Yields a subscription to its poses. The bridge is killed afterwards."""
    poses = free_endpoint()
    with (
        started("bridge", stack, endpoint, "--poses", poses, *options),
        zmq.Context.instance().socket(zmq.SUB) as own,
    ):
        own.linger = 0
        own.subscribe(b"pose")
        own.connect(poses)
        yield own


def assert_heard(places):
    """`places` gives what the stack has heard so far: metres east and north, by id."""
    wait_until(lambda: len(places()) == 3)
    for item in SURVEY.scene.objects:
        assert min(math.dist(place, (item.east_m, item.north_m)) for place in places().values()) < 0.5


def assert_poses_place_contacts(send, subscription):
    """`send` gives the stack a time, east, north and heading. The poses must locate the pings."""
    poses = []
    for elapsed_s in np.arange(-1, 31, 0.5).tolist():
        known, deadline_s = len(poses), time.monotonic() + 30
        while not any(pose.latitude or pose.easting_m is not None for pose in poses[known:]):
            assert time.monotonic() < deadline_s
            send(
                SURVEY.start_time_s + elapsed_s,
                *(float(one) for one in SURVEY.ground_track(np.array(elapsed_s))),
            )
            while subscription.poll(15 if len(poses) > known else 200):
                poses.append(decode_pose(subscription.recv_multipart()[1]))
    start_s = min(pose.time_s for pose in poses) + 1
    for pose in poses:
        pose.time_s += SURVEY.start_time_s - start_s
    contacts = detected([*sorted(poses, key=lambda pose: pose.time_s), *pings_only(records())])
    assert_finds(contacts, SURVEY.truth(), within_m=0.5)


def test_ros2(program):
    pytest.importorskip("rclpy")
    script = f"{program('ip')} link set lo up && exec {sys.executable} -m tests.bus.ros2_node"
    command = [program("unshare"), "--map-root-user", "--net", "sh", "-c", script]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=240
    )
    assert "all was heard" in result.stdout, result.stderr


def test_moos(tmp_path):
    database = StandIn()

    def places():
        return {
            int(one["label"]): (float(one["x"]), float(one["y"]))
            for one in database.values("UHZ_DETECTION_REPORT")
        }

    def send(time_s, east_m, north_m, heading_deg):
        latitude, longitude = map(float, SURVEY.degrees(east_m, north_m))
        for name, value in zip(
            ("X", "Y", "LAT", "LONG", "HEADING"),
            (east_m, north_m, latitude, longitude, heading_deg),
            strict=True,
        ):
            database.notify(f"NAV_{name}", value, time_s)

    mission = tmp_path / "alpha.moos"
    mission.write_text(
        f"ServerHost = 127.0.0.1\r\nServerPort = {database.port}\r\n"
        "latorigin = 47\r\nLongOrigin = -5 // Brest\r\n"
    )
    with replaying(tmp_path) as endpoint:
        with bridged("moos", endpoint, "--mission", mission) as poses:
            assert_heard(places)
            wait_until(lambda: database.values("SIDEWATCH_COVERAGE") and database.values("SIDEWATCH_STATUS"))
            database.close()
            database = StandIn(database.port)
            assert_heard(places)
            assert_poses_place_contacts(send, poses)
            assert all(name.startswith(("SIDEWATCH_", "UHZ_")) for name, _ in database.posts)
        database.posts.clear()
        with bridged("moos", endpoint, "--mission", mission, "--obstacles"):
            assert_heard(places)
    database.close()


def test_mavlink(tmp_path):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    heard = []

    def places():
        heard.extend(iter(station.recv_msg, None))
        found = (re.fullmatch(r"C(\d+) (\S+) (\S+) \S+ \S+m", getattr(one, "text", "")) for one in heard)
        return {int(one[1]): offset_m((-5, 47), (float(one[3]), float(one[2])), True) for one in found if one}

    def send(time_s, east_m, north_m, heading_deg):
        latitude, longitude = (round(1e7 * float(one)) for one in SURVEY.degrees(east_m, north_m))
        boot_ms = round(1000 * (time_s - SURVEY.start_time_s + 9))
        station.mav.global_position_int_send(
            boot_ms, latitude, longitude, 0, 0, 0, 0, 0, round(100 * heading_deg)
        )

    with replaying(tmp_path) as endpoint:
        for _ in range(2):
            with bridged("mavlink", endpoint, "--link", f"udpout://127.0.0.1:{port}") as poses:
                for is_restarted in (False, True):
                    heard.clear()
                    station = mavutil.mavlink_connection(
                        f"udpin:127.0.0.1:{port}", source_system=1, source_component=1
                    )
                    wait_until(lambda: places() or heard)
                    station.mav.srcSystem = 255
                    station.mav.heartbeat_send(mavutil.mavlink.MAV_TYPE_GCS, 8, 0, 0, 0)
                    station.mav.srcSystem = 1
                    assert_heard(places)
                    if is_restarted:
                        assert_poses_place_contacts(send, poses)
                    station.close()
            assert {one.get_type() for one in heard} <= {"HEARTBEAT", "STATUSTEXT", "NAMED_VALUE_FLOAT"}


def test_a_datum_on_the_utm_grid():
    to_grid, datum, point = (
        Transformer.from_crs(4326, 32630, always_xy=True).transform,
        (-5.5, 47),
        (-5.49, 47.008),
    )
    expected = np.subtract(to_grid(*point), to_grid(*datum))
    assert LocalFrame(datum, is_utm=True).metres(point, "wgs84") == pytest.approx(expected, abs=0.1)
    assert math.dist(LocalFrame(datum).metres(point, "wgs84"), expected) > 30


def test_the_stacks_own_poses_beat_a_datum():
    frame = LocalFrame((0, 0))
    for pose in (Pose(5, easting_m=100, northing_m=-40), Pose(5, 47, -5)):
        frame.notice(pose)
    assert frame.metres((-5, 47), "wgs84") == pytest.approx((100, -40))
