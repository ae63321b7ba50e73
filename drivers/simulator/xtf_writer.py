"""Writes pings and poses as XTF."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import numpy as np

from drivers.records import KNOT_M_S, SIDES, Ping, Pose
from drivers.simulator.sweeps import Sweep
from drivers.sonar import xtf_layout as xtf


def _record(dtype: np.dtype, **values: object) -> bytes:
    record = np.zeros(1, dtype)
    for name, value in values.items():
        record[name] = value or 0
    return record.tobytes()


def _file_header(sweep: Sweep, sonar: str) -> bytes:
    is_local = sweep.pose.easting_m is not None
    header = _record(
        xtf.FILE_HEADER,
        mark=xtf.FILE_MARK,
        system=1,
        program=b"sidewtch",
        sonar=sonar.encode(),
        navigation_units=xtf.NAVIGATION_IN_METRES if is_local else xtf.NAVIGATION_IN_DEGREES,
        sonar_channels=len(SIDES),
    )
    for kind, ping in ((xtf.PORT, sweep.pings[0]), (xtf.STARBOARD, sweep.pings[-1])):
        header += _record(
            xtf.CHANNEL_INFO,
            kind=kind,
            correction=xtf.ALREADY_GROUND_RANGE if ping.is_ground_range else 1,
            unipolar=1,
            sample_bytes=ping.samples.itemsize,
            sample_format=xtf.IEEE_FLOAT if ping.samples.dtype.kind == "f" else 0,
            forward_m=ping.mount.forward_m,
            starboard_m=ping.mount.starboard_m,
            yaw_deg=ping.mount.yaw_deg,
        )
    return header.ljust(xtf.HEADER_STEP_BYTES, b"\0")


def _channel(ping: Ping) -> bytes:
    header = _record(
        xtf.CHANNEL_HEADER,
        channel=SIDES.index(ping.side),
        slant_range_m=ping.range_m,
        samples=len(ping.samples),
    )
    return header + (ping.samples[::-1] if ping.side == "port" else ping.samples).tobytes()


def _ping_header(pose: Pose, number: int, channels: int, size: int) -> bytes:
    time = datetime.fromtimestamp(round(pose.time_s, 2), UTC)
    return _record(
        xtf.PING_HEADER,
        marker=xtf.PACKET_MARKER,
        channels=channels,
        size=size,
        **{name: getattr(time, name) for name in ("year", "month", "day", "hour", "minute", "second")},
        hundredths=round(time.microsecond / 1e4),
        number=number,
        knots=(pose.speed_m_s or 0) / KNOT_M_S,
        y=pose.latitude or pose.northing_m,
        x=pose.longitude or pose.easting_m,
        altitude_m=pose.altitude_m,
        heading_deg=pose.heading_deg,
        pitch_deg=pose.pitch_deg,
        depth_m=pose.depth_m,
        layback_m=pose.layback_m,
    )


def xtf_bytes(sweeps: Iterable[Sweep], sonar: str = "simulated") -> Iterator[bytes]:
    """The file header, then one packet for each sweep."""
    for number, sweep in enumerate(sweeps):
        if number == 0:
            yield _file_header(sweep, sonar)
        body = b"".join(map(_channel, sweep.pings))
        body += bytes(-len(body) % 64)
        yield _ping_header(sweep.pose, number, len(sweep.pings), xtf.PING_HEADER.itemsize + len(body)) + body
