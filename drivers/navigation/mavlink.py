"""MAVLink 1 and 2: the five messages that give position, heading and altitude."""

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
_AUTOPILOT_COMPONENT = 1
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
    0: _Kind("HEARTBEAT", 50, struct.Struct("<9x"), ""),
    30: _Kind("ATTITUDE", 39, struct.Struct("<I8xf"), "time_boot_ms yaw"),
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
        struct.Struct("<I3H2xB"),
        "time_boot_ms min_distance max_distance current_distance orientation",
    ),
    173: _Kind("RANGEFINDER", 83, struct.Struct("<f"), "distance"),
}


def checksum(data: bytes, extra: int) -> bytes:
    """CRC-16/MCRF4XX, which is the standard library's CCITT with the bits reversed."""
    value = crc_hqx((data + bytes([extra])).translate(_REVERSED_BITS), 0xFFFF)
    return value.to_bytes(2, "big").translate(_REVERSED_BITS)


def pose_of(name: str, fields: Mapping[str, Any], time_s: float) -> Pose | None:
    """From a message's fields under their usual names and in their wire units."""
    match name:
        case "GLOBAL_POSITION_INT" if fields["lat"] or fields["lon"]:
            heading = fields.get("hdg", _UNKNOWN_HEADING)
            return Pose(
                time_s,
                latitude=fields["lat"] / 1e7,
                longitude=fields["lon"] / 1e7,
                heading_deg=heading / 100 if heading != _UNKNOWN_HEADING else None,
                speed_m_s=math.hypot(fields.get("vx", 0), fields.get("vy", 0)) / 100,
                depth_m=-fields.get("relative_alt", 0) / 1000,
            )
        case "LOCAL_POSITION_NED":
            speed_m_s = math.hypot(fields.get("vx", 0), fields.get("vy", 0))
            return Pose(
                time_s, easting_m=float(fields["y"]), northing_m=float(fields["x"]), speed_m_s=speed_m_s
            )
        case "ATTITUDE":
            return Pose(time_s, heading_deg=math.degrees(fields["yaw"]) % 360)
        case "DISTANCE_SENSOR":
            orientation = fields["orientation"]
            looks_down = (
                orientation["type"] if isinstance(orientation, dict) else orientation
            ) in _LOOKS_DOWN
            if looks_down and fields["min_distance"] <= fields["current_distance"] <= fields["max_distance"]:
                return Pose(time_s, altitude_m=fields["current_distance"] / 100)
        case "RANGEFINDER":
            return Pose(time_s, altitude_m=float(fields["distance"]))
    return None


class MavlinkReceiver(Device):
    clock_wrap_s = 2**32 / 1000

    def __init__(self, address: Address, notes: Notes) -> None:
        super().__init__(address, notes)
        self._rest = b""
        self._autopilot: int | None = None
        self._position_s = self._asked_s = -math.inf

    def prompt(self, link: Link, now_s: float) -> float:
        """An autopilot may send nothing but heartbeats until it is asked."""
        if self._autopilot is not None and now_s - max(self._position_s, self._asked_s) > _REQUEST_EVERY_S:
            self._asked_s = now_s
            for wanted in (30, 32, 33, 132):
                payload = struct.pack(
                    "<7fH2B",
                    wanted,
                    _REQUESTED_INTERVAL_US,
                    *[0] * 5,
                    _SET_MESSAGE_INTERVAL,
                    self._autopilot,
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
        if self._autopilot is None and component == _AUTOPILOT_COMPONENT:
            self._autopilot = system
        is_altitude = kind.name in ("DISTANCE_SENSOR", "RANGEFINDER")
        # Other vehicles share the network, and a gimbal has an attitude too.
        if self._autopilot is not None and (
            system != self._autopilot or not (is_altitude or component == _AUTOPILOT_COMPONENT)
        ):
            return None
        values = kind.payload.unpack_from(payload.ljust(kind.payload.size, b"\0"))
        fields = dict(zip(kind.fields.split(), values, strict=True))
        # An echo sounder has its own clock.
        pose = pose_of(
            kind.name, fields, math.nan if is_altitude else fields.get("time_boot_ms", math.nan) / 1000
        )
        if pose and (pose.latitude is not None or pose.easting_m is not None):
            self._position_s = now_s
        return pose
