"""Cerulean Omniscan 450 SS: one device, and one connection, for each side."""

import struct
from typing import NamedTuple

import numpy as np

from drivers.device import Device, SonarSetup
from drivers.framing import Framer, Framing, byte_sum
from drivers.links import Address, Link
from drivers.reading import Notes
from drivers.records import Ping, Pose, Side

SET_SOUND_SPEED, PING_PARAMETERS, PROFILE = 116, 2197, 2198
SESSION, VIEWER_SETTINGS, MAVLINK_JSON = 10, 12, 150
HEADER = struct.Struct("<2sHHBB")
PROFILE_HEADER = struct.Struct("<4xIII6xH2xBx8xfff4x")
PARAMETERS = struct.Struct("<III4fhHB3x")
FEWEST_SAMPLES, MOST_SAMPLES = 200, 1200
_LONGEST_PROFILE = PROFILE_HEADER.size + 2 * 4096
_LONGEST_OTHER = 2048
_PING_MS, _SLOW_PING_MS = 50, 1000
_PULSE_SHARE, _FILTER_SHARE = 0.002, 0.0015
_AUTOMATIC_GAIN = -1
_FULL_SCALE = 65535
_SAMPLE = np.dtype("<u2")
_length_and_id = struct.Struct("<2xHH").unpack_from


def _frame_size(buffer: bytes, start: int) -> int:
    """A damaged length would swallow good frames, so each message's is bounded."""
    length, message = _length_and_id(buffer, start)
    if message == PROFILE:
        is_sane = PROFILE_HEADER.size <= length <= _LONGEST_PROFILE
    else:
        is_sane = length <= _LONGEST_OTHER or message in (SESSION, VIEWER_SETTINGS)
    return HEADER.size + length + 2 if is_sane else 0


def _is_intact(buffer: bytes, start: int, end: int) -> bool:
    return byte_sum(buffer, start, end - 2) & 0xFFFF == buffer[end - 2] | buffer[end - 1] << 8


FRAMING = Framing(b"BR", HEADER.size, _frame_size, _is_intact)


def frame(message: int, payload: bytes, source: int = 0) -> bytes:
    body = HEADER.pack(b"BR", len(payload), message, source, 0) + payload
    return body + struct.pack("<H", byte_sum(body, 0, len(body)) & 0xFFFF)


def ping_parameters(setup: SonarSetup, is_on: bool, is_slow: bool = False) -> bytes:
    gain = _AUTOMATIC_GAIN if setup.gain is None else setup.gain
    period_ms = _SLOW_PING_MS if is_slow else _PING_MS
    payload = PARAMETERS.pack(
        0,
        round(setup.range_m * 1000),
        period_ms,
        0,
        0,
        _PULSE_SHARE,
        _FILTER_SHARE,
        gain,
        setup.samples or MOST_SAMPLES,
        is_on,
    )
    return frame(PING_PARAMETERS, payload)


class Profile(NamedTuple):
    ping: Ping
    channel: int
    transducer_deg: float


def profile_of(buffer: bytes, start: int, end: int, side: Side) -> Profile | None:
    """The frame's ping, on the device's clock. Its samples are dB between limits that each ping sets."""
    payload = start + HEADER.size
    start_mm, length_mm, time_ms, count, channel, most_db, least_db, transducer_deg = (
        PROFILE_HEADER.unpack_from(buffer, payload)
    )
    if payload + PROFILE_HEADER.size + 2 * count > end - 2:
        return None
    samples = np.frombuffer(buffer, _SAMPLE, count, payload + PROFILE_HEADER.size)
    range_m, scale = (start_mm + length_mm) / 1000, (most_db - least_db) / _FULL_SCALE
    return Profile(
        Ping(side, time_ms / 1000, samples, range_m, start_mm / 1000, "decibel", scale, least_db),
        channel,
        transducer_deg,
    )


def message_of(buffer: bytes, start: int) -> int:
    return buffer[start + 4] | buffer[start + 5] << 8


class Omniscan(Device):
    """The configured address decides the side: the channel number in the packets is unreliable."""

    clock_wrap_s = 2**32 / 1000
    can_ping_slowly = True
    read_every_s = 0.17  # no multiple of a ping period, so that some pings are read without delay

    def __init__(self, address: Address, notes: Notes, setup: SonarSetup, side: Side) -> None:
        super().__init__(address, notes)
        self._setup, self._side = setup, side
        self._framer = Framer(FRAMING, notes)

    def start(self, link: Link, is_slow: bool) -> None:
        sound_speed = frame(SET_SOUND_SPEED, struct.pack("<I", round(self._setup.sound_speed_m_s * 1000)))
        link.write(sound_speed + ping_parameters(self._setup, True, is_slow))

    def stop(self, link: Link) -> None:
        link.write(ping_parameters(self._setup, False))

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        buffer, starts, ends = self._framer.split(data, is_last=False)
        return [
            profile.ping
            for start, end in zip(starts, ends, strict=True)
            if message_of(buffer, start) == PROFILE
            and (profile := profile_of(buffer, start, end, self._side))
        ]
