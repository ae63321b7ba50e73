"""Pings and poses as each make's bytes, for the simulated devices."""

import math
import struct
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np

from drivers.records import KNOT_M_S, SIDES, SOUND_SPEED_M_S, Ping, PingBlock, Pose
from drivers.sonar import deepvision, imagenex, jsf, omniscan

_DYNAMIC_RANGE = 1e-4


def amplitudes_over(ping: Ping, range_m: float, count: int) -> np.ndarray:
    """The ping as a sonar set to another range and sample count would have heard it."""
    amplitudes = PingBlock.of([ping]).amplitudes()[0]
    edges_m = np.linspace(ping.start_m, ping.range_m, len(amplitudes) + 1)
    sums = np.concatenate(([0], np.cumsum(amplitudes * (edges_m[1] - edges_m[0]), dtype=float)))
    return np.diff(np.interp(np.linspace(0, range_m, count + 1), edges_m, sums)) * (count / range_m)


def as_bytes(amplitudes: np.ndarray, full_scale: float) -> np.ndarray:
    return np.minimum(amplitudes * (255 / full_scale) + 0.5, 255).astype(np.uint8)


def omniscan_profile(amplitudes: np.ndarray, range_m: float, side: str, number: int, time_s: float) -> bytes:
    decibels = 20 * np.log10(amplitudes + _DYNAMIC_RANGE * amplitudes.max() + 1e-9)
    least_db, most_db = decibels.min(), decibels.max() + 1e-3
    channel = SIDES.index(side)
    header = struct.pack(
        "<5I3H2B6f",
        *(
            number,
            0,
            round(range_m * 1000),
            round(time_s * 1000) % 2**32,
            450_000,
            0,
            len(amplitudes),
            15_000,
            channel,
            0,
        ),
        *(1e-4, 1, most_db, least_db, 90 if channel else -90, 0),
    )
    samples = ((decibels - least_db) * (65535 / (most_db - least_db)) + 0.5).astype("<u2")
    return omniscan.frame(omniscan.PROFILE, header + samples.tobytes(), source=channel + 1)


def jsf_message(amplitudes: np.ndarray, range_m: float, side: str, subsystem: int, pose: Pose) -> bytes:
    """Type 80, at the pose's time and with whatever else the pose knows."""
    weight = math.floor(math.log2(65535 / max(amplitudes.max(), 1e-6)))
    header = bytearray(jsf.DATA_HEADER_BYTES)
    seconds, milliseconds = divmod(round(pose.time_s * 1000), 1000)
    validity = 0
    for bit, offset, code, value, factor in (
        (jsf.POSITION_VALID, 80, "<i", pose.longitude, jsf.UNITS_A_DEGREE),
        (jsf.POSITION_VALID, 84, "<i", pose.latitude, jsf.UNITS_A_DEGREE),
        (jsf.HEADING_VALID, 172, "<H", pose.heading_deg, 100),
        (jsf.SPEED_VALID, 194, "<h", pose.speed_m_s, 10 / KNOT_M_S),
        (jsf.ALTITUDE_VALID, 144, "<i", pose.altitude_m, 1000),
    ):
        if value is not None:
            validity |= bit
            struct.pack_into(code, header, offset, round(value * factor))
    for offset, code, number in (
        (0, "<i", seconds),
        (30, "<H", validity),
        (88, "<h", jsf.MINUTES_OF_ARC),
        (114, "<H", len(amplitudes)),
        (116, "<I", round(2e9 * range_m / len(amplitudes) / SOUND_SPEED_M_S)),
        (148, "<f", SOUND_SPEED_M_S),
        (168, "<h", weight),
        (200, "<I", seconds % 86400 * 1000 + milliseconds),
        (220, "<H", 1),
    ):
        struct.pack_into(code, header, offset, number)
    body = header + (amplitudes * 2.0**weight).astype("<u2").tobytes()
    return jsf.HEADER.pack(jsf.MARKER, 13, jsf.SONAR_DATA, 2, subsystem, SIDES.index(side), len(body)) + body


def imagenex_reply(samples: np.ndarray) -> bytes:
    return b"IGX".ljust(imagenex.REPLY_HEADER_BYTES, b"\0") + samples.tobytes() + b"\xfc"


def deepvision_packet(sides: dict[str, np.ndarray], number: int, time_s: float) -> bytes:
    samples = np.column_stack([sides[side] for side in SIDES if side in sides]).tobytes()
    present = sum(1 << SIDES.index(side) for side in sides)
    body = (
        deepvision.PACKET_HEADER.pack(
            b"\xfe\x05", len(samples) + 4, 0x11, number % 256, present, round(time_s * 1000) % 65536
        )
        + samples
    )
    return body + bytes([sum(body) % 256])


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n".encode()


def _angle(degrees: float, digits: int, letters: str) -> str:
    whole, minutes = divmod(round(abs(degrees) * 60, 5), 60)
    return f"{int(whole):0{digits}d}{minutes:08.5f},{letters[degrees < 0]}"


def nmea_sentences(pose: Pose) -> list[bytes]:
    bodies = []
    if pose.latitude is not None and pose.longitude is not None:
        time = datetime.fromtimestamp(pose.time_s, UTC)
        knots = "" if pose.speed_m_s is None else f"{pose.speed_m_s / KNOT_M_S:.2f}"
        position = f"{_angle(pose.latitude, 2, 'NS')},{_angle(pose.longitude, 3, 'EW')}"
        bodies.append(
            f"GPRMC,{time:%H%M%S}.{time.microsecond // 10_000:02d},A,{position},{knots},,{time:%d%m%y},,,E"
        )
    if pose.heading_deg is not None:
        bodies.append(f"HEHDT,{pose.heading_deg:.2f},T")
    if pose.altitude_m is not None:
        bodies.append(f"SDDPT,{pose.altitude_m:.2f},0.0,")
    return [nmea_sentence(body) for body in bodies]
