"""ROS 2, on standard messages. Its frames are east, north and up, and its yaw is anticlockwise from east."""

import contextlib
import math
import time
from array import array
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import NavSatFix
from visualization_msgs.msg import Marker, MarkerArray

from drivers.records import Pose
from onboard.bridges.frame import LocalFrame
from onboard.bus.subscriber import Fields, Subscriber

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_MARKERS_EVERY_S, _MAP_EVERY_S = 0.5, 3.0
_CALLBACKS_A_TURN = 50
_NO_FIX = -1  # a status that was never set is -2
_COLOURS = {None: (0.3, 0.8, 0.95), "accepted": (0.4, 0.85, 0.5), "rejected": (0.95, 0.45, 0.4)}
_STATUS_KEYS = ("state", "contacts", "effort", "late_tiles", "dropped_pings", "navigation_age_s")
_LEAST_SIZE_M, _LABEL_M = 0.2, 1.5


def _time_s(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9 or math.nan


def _spread_m(first_m2: float, second_m2: float) -> float | None:
    return math.sqrt((first_m2 + second_m2) / 2) if min(first_m2, second_m2) > 0 else None


def pose_of_odometry(message: Any) -> Pose:
    """A body's x is forward and its z is up, so positive pitch is bow down."""
    position, turn, velocity = (
        message.pose.pose.position,
        message.pose.pose.orientation,
        message.twist.twist.linear,
    )
    pose = Pose(
        _time_s(message),
        easting_m=position.x,
        northing_m=position.y,
        depth_m=-position.z,
        speed_m_s=math.hypot(velocity.x, velocity.y) or None,
        uncertainty_m=_spread_m(message.pose.covariance[0], message.pose.covariance[7]),
    )
    w, x, y, z = turn.w, turn.x, turn.y, turn.z
    if abs(w * w + x * x + y * y + z * z - 1) < 0.01:
        yaw_rad = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        pose.heading_deg = (90 - math.degrees(yaw_rad)) % 360
        pose.pitch_deg = -math.degrees(math.asin(min(max(2 * (w * y - z * x), -1), 1)))
    return pose


def pose_of_fix(message: Any) -> Pose | None:
    """None if the receiver has no fix."""
    if message.status.status == _NO_FIX or not math.isfinite(message.latitude + message.longitude):
        return None
    spread_m = _spread_m(message.position_covariance[0], message.position_covariance[4])
    return Pose(_time_s(message), message.latitude, message.longitude, uncertainty_m=spread_m)


class Ros2Stack:
    """Its lists are latched, so a node that starts late, or again, gets them whole."""

    def __init__(
        self, subscriber: Subscriber, frame: LocalFrame, frame_id: str | None, odometry: str, fix: str
    ) -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("sidewatch")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._subscriber, self._frame, self._frame_id = subscriber, frame, frame_id
        self._markers = node.create_publisher(MarkerArray, "~/contacts", _LATCHED)
        self._map = node.create_publisher(OccupancyGrid, "~/coverage", _LATCHED)
        self._datum = node.create_publisher(NavSatFix, "~/datum", _LATCHED)
        self._health = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        node.create_subscription(Odometry, odometry, self._hear_odometry, qos_profile_sensor_data)
        node.create_subscription(NavSatFix, fix, self._hear_fix, qos_profile_sensor_data)
        self._poses: list[Pose] = []
        self._contacts: dict[int, Fields] = {}
        self._odometry_frame_id = "map"
        self._markers_due_s = self._map_due_s = math.inf
        self._worker = ThreadPoolExecutor(1)
        self._asked: Future[Fields] | None = None

    def poll(self) -> list[Pose]:
        """Do whatever is due. Returns the poses that have come."""
        for _ in range(_CALLBACKS_A_TURN):
            known = len(self._poses)
            self._executor.spin_once(timeout_sec=0)
            if len(self._poses) == known:
                break
        if time.monotonic() >= self._markers_due_s:
            self._markers_due_s = math.inf
            self._publish_markers()
        if self._asked and self._asked.done():
            asked, self._asked = self._asked, None
            with contextlib.suppress(TimeoutError):
                self._publish_map(asked.result().get("grid"))
        elif not self._asked and time.monotonic() >= self._map_due_s:
            self._map_due_s = math.inf
            self._asked = self._worker.submit(self._subscriber.request, "coverage", _MAP_EVERY_S, count=0)
        poses, self._poses = self._poses, []
        return poses

    def show_contacts(self, contacts: dict[int, Fields], is_new_list: bool) -> None:
        """Every active contact."""
        self._contacts, self._markers_due_s = (
            contacts,
            min(self._markers_due_s, time.monotonic() + _MARKERS_EVERY_S),
        )
        self._map_due_s = 0.0 if is_new_list else self._map_due_s

    def show_coverage(self, stretch: Fields) -> None:
        """The map is asked for whole, a moment later."""
        self._map_due_s = min(self._map_due_s, time.monotonic() + _MAP_EVERY_S)

    def show_health(self, status: Fields | None, troubles: list[str]) -> None:
        """As a diagnostic."""
        level = (
            DiagnosticStatus.STALE
            if status is None
            else DiagnosticStatus.WARN
            if troubles
            else DiagnosticStatus.OK
        )
        values = [
            KeyValue(key=key, value=str(status[key])) for key in _STATUS_KEYS if status and key in status
        ]
        report = DiagnosticStatus(
            level=level, name="sidewatch", message="; ".join(troubles) or "ok", values=values
        )
        self._health.publish(self._stamped(DiagnosticArray(status=[report])))

    def close(self) -> None:
        """Leave the graph."""
        self._worker.shutdown(wait=False)
        self._node.destroy_node()
        rclpy.try_shutdown()

    def _hear_odometry(self, message: Any) -> None:
        self._odometry_frame_id = message.header.frame_id or self._odometry_frame_id
        self._poses.append(self._frame.notice(pose_of_odometry(message)))

    def _hear_fix(self, message: Any) -> None:
        if pose := pose_of_fix(message):
            self._poses.append(self._frame.notice(pose))

    def _stamped(self, message: Any) -> Any:
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.header.frame_id = self._frame_id or self._odometry_frame_id
        return message

    def _tie_at(self, longitude: float, latitude: float) -> None:
        """With no datum, a round place near the first that is reported becomes one. Say where it is."""
        if self._frame.tie is None:
            self._frame.set_datum((round(longitude, 2), round(latitude, 2)))
        if tie := self._frame.tie:
            longitude, latitude = tie.to_degrees((0.0, 0.0))
            self._datum.publish(self._stamped(NavSatFix(latitude=latitude, longitude=longitude)))

    def _publish_markers(self) -> None:
        if first := next(
            (one for _, one in sorted(self._contacts.items()) if one["latitude"] is not None), None
        ):
            self._tie_at(first["longitude"], first["latitude"])
        markers, header = [self._stamped(Marker(action=Marker.DELETEALL))], self._stamped(Marker()).header
        for number, contact in self._contacts.items():
            if place := self._frame.place(contact):
                body = Marker(header=header, ns="contacts", id=number, type=Marker.CUBE)
                label = Marker(header=header, ns="labels", id=number, type=Marker.TEXT_VIEW_FACING)
                for marker in (body, label):
                    marker.pose.position.x, marker.pose.position.y = map(float, place)
                    colour = marker.color
                    colour.r, colour.g, colour.b, colour.a = *_COLOURS[contact["verdict"]], 1.0
                half_yaw_rad = math.radians(90 - contact["orientation_deg"]) / 2
                body.pose.orientation.z, body.pose.orientation.w = (
                    math.sin(half_yaw_rad),
                    math.cos(half_yaw_rad),
                )
                body.scale.x, body.scale.y, body.scale.z = (
                    max(contact[key] or 0.0, _LEAST_SIZE_M) for key in ("length_m", "width_m", "height_m")
                )
                label.text, label.scale.z, label.pose.position.z = (
                    f"C{number} {contact['score']:.2f}",
                    _LABEL_M,
                    _LABEL_M,
                )
                markers += (body, label)
        self._markers.publish(MarkerArray(markers=markers))

    def _publish_map(self, grid: Fields | None) -> None:
        message = self._stamped(OccupancyGrid())
        if grid:
            if grid["frame"] == "wgs84":
                self._tie_at(*grid["origin"])
                turn = self._frame.tie.turn if self._frame.tie else 1
                half_yaw_rad, origin = -math.atan2(turn.imag, turn.real) / 2, message.info.origin
                origin.orientation.z, origin.orientation.w = math.sin(half_yaw_rad), math.cos(half_yaw_rad)
            position, info = message.info.origin.position, message.info
            position.x, position.y = map(float, self._frame.metres(grid["origin"], grid["frame"]) or (0, 0))
            info.resolution, info.width, info.height = float(grid["cell_m"]), grid["columns"], grid["rows"]
            message.data = array("b", grid["percents"])  # 255 reads as -1, which is unknown
        self._map.publish(message)
