"""A real rclpy node that checks the bridge. It runs in a network namespace, so discovery stays there."""

import math
import sys
import tempfile
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import NavSatFix
from visualization_msgs.msg import Marker, MarkerArray

from tests.bus.test_bridges import SURVEY, assert_heard, assert_poses_place_contacts, bridged, replaying
from tests.support import wait_until

rclpy.init()
node, heard = rclpy.create_node("checker"), {}
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
for kind, topic in ((MarkerArray, "contacts"), (OccupancyGrid, "coverage"), (NavSatFix, "datum")):
    node.create_subscription(
        kind, f"/sidewatch/{topic}", lambda message, topic=topic: heard.update({topic: message}), latched
    )
node.create_subscription(DiagnosticArray, "/diagnostics", lambda message: heard.update(health=message), 1)
odometry, fix = node.create_publisher(Odometry, "odom", 50), node.create_publisher(NavSatFix, "fix", 50)


def places():
    rclpy.spin_once(node, timeout_sec=0.05)
    markers = heard["contacts"].markers if "contacts" in heard else []
    return {one.id: (one.pose.position.x, one.pose.position.y) for one in markers if one.type == Marker.CUBE}


def percent_at(east_m, north_m):
    places()
    if not (grid := heard.get("coverage")) or not grid.data:
        return None
    corner, cell_m = grid.info.origin.position, grid.info.resolution
    row, column = int((north_m - corner.y) / cell_m), int((east_m - corner.x) / cell_m)
    return (
        grid.data[row * grid.info.width + column]
        if row < grid.info.height and column < grid.info.width
        else None
    )


def send(time_s, east_m, north_m, heading_deg):
    message, (latitude, longitude) = Odometry(), SURVEY.degrees(east_m, north_m)
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(time_s * 1e9), 10**9)
    message.pose.pose.position.x, message.pose.pose.position.y = east_m, north_m
    half_yaw, turn = math.radians(90 - heading_deg) / 2, message.pose.pose.orientation
    turn.z, turn.w = math.sin(half_yaw), math.cos(half_yaw)
    odometry.publish(message)
    fix.publish(NavSatFix(header=message.header, latitude=float(latitude), longitude=float(longitude)))


with tempfile.TemporaryDirectory() as folder, replaying(Path(folder)) as endpoint:
    for _ in range(2):
        heard.clear()
        with bridged("ros2", endpoint, "--datum", "47,-5") as poses:
            assert_heard(places)
            wait_until(lambda: (percent_at(*SURVEY.place(20, 12)) or 0) > 80)
            assert percent_at(-20, 0) == -1 or percent_at(-20, -15) == -1
            wait_until(lambda: places() and "health" in heard and heard["health"].status[0].message == "ok")
            assert abs(heard["datum"].latitude - 47) < 1e-9
            wait_until(odometry.get_subscription_count)
            assert_poses_place_contacts(send, poses)
sys.stdout.write("all was heard\n")
