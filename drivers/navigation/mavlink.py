"""MAVLink 1 and 2: the messages that give position, attitude, depth and altitude, and their health."""

import math
import re
import struct
from binascii import crc_hqx
from collections.abc import Mapping
from typing import Any, NamedTuple

from drivers.device import Device
from drivers.links import Address, Link
from drivers.reading import Notes
from drivers.records import Ping, Pose

_MARKER = re.compile(rb"[\xfd\xfe]")
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LOOKS_DOWN = (25, "MAV_SENSOR_ROTATION_PITCH_270")
_UNKNOWN_HEADING = 65535
_AUTOPILOT_COMPONENT, _NOT_AN_AUTOPILOT = 1, 8
_SUBMARINE, _ROVERS = 12, (10, 11, "MAV_TYPE_GROUND_ROVER", "MAV_TYPE_SURFACE_BOAT")
_CONSTANT_POSITION, _INVALID_SIGNAL = 128, 1
_OWN_SYSTEM, _OWN_COMPONENT = 254, 191
_COMMAND_LONG, _COMMAND_LONG_EXTRA, _SET_MESSAGE_INTERVAL = 76, 152, 511
_REQUESTED_INTERVAL_US = 100_000
_REQUEST_EVERY_S = 2.0


class _Kind(NamedTuple):
    name: str
    extra: int
    payload: struct.Struct
    fields: str


KINDS = {
    0: _Kind("HEARTBEAT", 50, struct.Struct("<4x2B"), "type autopilot"),
    30: _Kind("ATTITUDE", 39, struct.Struct("<I4x2f"), "time_boot_ms pitch yaw"),
    32: _Kind("LOCAL_POSITION_NED", 185, struct.Struct("<I5f"), "time_boot_ms x y z vx vy"),
    33: _Kind(
        "GLOBAL_POSITION_INT",
        104,
        struct.Struct("<I2i4xi2h2xH"),
        "time_boot_ms lat lon relative_alt vx vy hdg",
    ),
    132: _Kind(
        "DISTANCE_SENSOR",
        85,
        struct.Struct("<I3H2xB25xB"),
        "time_boot_ms min_distance max_distance current_distance orientation signal_quality",
    ),
    173: _Kind("RANGEFINDER", 83, struct.Struct("<f"), "distance"),
    193: _Kind("EKF_STATUS_REPORT", 71, struct.Struct("<20xH"), "flags"),
}


def checksum(data: bytes, extra: int) -> bytes:
    """CRC-16/MCRF4XX, which is the standard library's CCITT with the bits reversed."""
    value = crc_hqx((data + bytes([extra])).translate(_REVERSED_BITS), 0xFFFF)
    return value.to_bytes(2, "big").translate(_REVERSED_BITS)


def _plain(value: Any) -> Any:
    """JSON wraps an enumeration or a bit mask in a map."""
    return value.get("type", value.get("bits")) if isinstance(value, dict) else value


class Autopilot:
    """Turns one system's messages into poses, minding what it says of itself."""

    def __init__(self) -> None:
        self._has_position, self._is_rover = True, False

    def pose_of(self, name: str, fields: Mapping[str, Any], time_s: float) -> Pose | None:
        """From a message's fields under their usual names and in their wire units."""
        match name:
            case "HEARTBEAT" if _plain(fields.get("autopilot")) not in (
                _NOT_AN_AUTOPILOT,
                "MAV_AUTOPILOT_INVALID",
            ):
                self._is_rover = _plain(fields.get("mavtype", fields["type"])) in _ROVERS
            case "EKF_STATUS_REPORT":
                # With no position source, it goes on sending the last position that it had.
                flags = _plain(fields["flags"])
                self._has_position = not (
                    "CONST_POS" in flags if isinstance(flags, str) else flags & _CONSTANT_POSITION
                )
            case "GLOBAL_POSITION_INT":
                heading = fields.get("hdg", _UNKNOWN_HEADING)
                pose = Pose(time_s, depth_m=-fields.get("relative_alt", 0) / 1000)
                pose.heading_deg = heading / 100 if heading != _UNKNOWN_HEADING else None
                if self._has_position and (fields["lat"] or fields["lon"]):
                    pose.latitude, pose.longitude = fields["lat"] / 1e7, fields["lon"] / 1e7
                    pose.speed_m_s = math.hypot(fields.get("vx", 0), fields.get("vy", 0)) / 100
                return pose
            case "LOCAL_POSITION_NED" if self._has_position:
                speed_m_s = math.hypot(fields.get("vx", 0), fields.get("vy", 0))
                return Pose(
                    time_s, easting_m=float(fields["y"]), northing_m=float(fields["x"]), speed_m_s=speed_m_s
                )
            case "ATTITUDE":
                heading_deg, pitch_deg = (
                    math.degrees(fields["yaw"]) % 360,
                    math.degrees(fields.get("pitch", 0)),
                )
                return Pose(time_s, heading_deg=heading_deg, pitch_deg=pitch_deg)
            case "DISTANCE_SENSOR" if (
                _plain(fields["orientation"]) in _LOOKS_DOWN
                and fields.get("signal_quality") != _INVALID_SIGNAL
                and fields["min_distance"] <= fields["current_distance"] <= fields["max_distance"]
            ):
                return Pose(time_s, altitude_m=fields["current_distance"] / 100)
            # A rover's is the nearest obstacle in any direction.
            case "RANGEFINDER" if not self._is_rover:
                return Pose(time_s, altitude_m=float(fields["distance"]))
        return None


class MavlinkReceiver(Device):
    """Follows `system_id` or, without one, the likeliest autopilot on the link."""

    clock_wrap_s = 2**32 / 1000

    def __init__(self, address: Address, notes: Notes, system_id: int | None = None) -> None:
        super().__init__(address, notes)
        self._rest = b""
        self._system, self._likelihood, self._autopilot = system_id, math.inf if system_id else 0, Autopilot()
        self._position_s = self._asked_s = -math.inf

    def prompt(self, link: Link, now_s: float) -> float:
        """An autopilot may send nothing but heartbeats until it is asked."""
        if self._system is not None and now_s - max(self._position_s, self._asked_s) > _REQUEST_EVERY_S:
            self._asked_s = now_s
            for wanted in (30, 32, 33, 132, 193):
                payload = struct.pack(
                    "<7fH2B",
                    wanted,
                    _REQUESTED_INTERVAL_US,
                    *[0] * 5,
                    _SET_MESSAGE_INTERVAL,
                    self._system,
                    _AUTOPILOT_COMPONENT,
                )
                body = (
                    bytes([len(payload), 0, 0, wanted, _OWN_SYSTEM, _OWN_COMPONENT, _COMMAND_LONG, 0, 0])
                    + payload
                )
                link.write(b"\xfd" + body + checksum(body, _COMMAND_LONG_EXTRA))
        return 1.0

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        buffer, at = self._rest + data, 0
        poses: list[Ping | Pose] = []
        while found := _MARKER.search(buffer, at):
            start = found.start()
            header = buffer[start : start + (10 if found[0] == b"\xfd" else 6)]
            if len(header) < (10 if found[0] == b"\xfd" else 6):
                break
            system, component, *number = header[5:] if found[0] == b"\xfd" else header[3:]
            kind = KINDS.get(int.from_bytes(number, "little"))
            end = start + len(header) + header[1]
            if kind and end + 2 > len(buffer):
                break
            at = start + 1
            if kind and buffer[end : end + 2] == checksum(buffer[start + 1 : end], kind.extra):
                at = end + 2
                if pose := self._decode(kind, system, component, buffer[start + len(header) : end], now_s):
                    poses.append(pose)
        self._rest = buffer[found.start() :] if found else b""
        return poses

    def _decode(self, kind: _Kind, system: int, component: int, payload: bytes, now_s: float) -> Pose | None:
        values = kind.payload.unpack_from(payload.ljust(kind.payload.size, b"\0"))
        fields = dict(zip(kind.fields.split(), values, strict=True))
        # Any first component will do, until a heartbeat shows an autopilot, or better a submarine's.
        likelihood = int(component == _AUTOPILOT_COMPONENT)
        if kind.name == "HEARTBEAT":
            likelihood *= (fields["autopilot"] != _NOT_AN_AUTOPILOT) * (2 + (fields["type"] == _SUBMARINE))
        if likelihood > self._likelihood:
            self._autopilot = self._autopilot if system == self._system else Autopilot()
            self._system, self._likelihood = system, likelihood
        is_altitude = kind.name in ("DISTANCE_SENSOR", "RANGEFINDER")
        # Other vehicles share the network, and a gimbal has an attitude too.
        if self._system is not None and (
            system != self._system or not (is_altitude or component == _AUTOPILOT_COMPONENT)
        ):
            return None
        # An echo sounder has its own clock.
        pose = self._autopilot.pose_of(
            kind.name, fields, math.nan if is_altitude else fields.get("time_boot_ms", math.nan) / 1000
        )
        if pose and (pose.latitude is not None or pose.easting_m is not None):
            self._position_s = now_s
        return pose
