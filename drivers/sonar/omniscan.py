"""Cerulean Omniscan 450 SS: one device, and one connection, for each side."""

import math
import struct
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import Struct

from drivers.device import Connection, Device, SonarSetup
from drivers.framing import Framer, Framing, byte_sum
from drivers.links import Address, Link
from drivers.reading import Notes
from drivers.records import SIDES, InputError, Ping, Pose, Side

SET_SOUND_SPEED, SET_SYNC_CHANNEL, PING_PARAMETERS, PROFILE = 116, 170, 2197, 2198
SESSION, VIEWER_SETTINGS, NMEA, MAVLINK_JSON = 10, 12, 109, 150
HEADER = struct.Struct("<2sHHBB")
PROFILE_HEADER = struct.Struct("<4xIII6xH2xBx8xfff4x")
PARAMETERS = struct.Struct("<III4fhHB3x")
FEWEST_SAMPLES, MOST_SAMPLES = 200, 1200
_LONGEST_PROFILE = PROFILE_HEADER.size + 2 * 4096
_LONGEST_OTHER = 2048
_PING_MS, _SLOW_PING_MS = 50, 1000
_PULSE_SHARE, _FILTER_SHARE = 0.002, 0.0015
_AUTOMATIC_GAIN = -1
_LOST_S = 2.5  # longer than a slow ping, and shorter than the silence that makes a link reconnect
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
    """One message, with its header and checksum."""
    body = HEADER.pack(b"BR", len(payload), message, source, 0) + payload
    return body + struct.pack("<H", byte_sum(body, 0, len(body)) & 0xFFFF)


def ping_parameters(setup: SonarSetup, is_on: bool, is_slow: bool = False) -> bytes:
    """The message that starts or stops it."""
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


class Profile(Struct):
    """A ping, with what its packet says of its side."""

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
    samples = np.ndarray(count, _SAMPLE, buffer, payload + PROFILE_HEADER.size)
    range_m, scale = (start_mm + length_mm) / 1000, (most_db - least_db) / _FULL_SCALE
    return Profile(
        Ping(side, time_ms / 1000, samples, range_m, start_mm / 1000, "decibel", scale, least_db),
        channel,
        transducer_deg,
    )


def message_of(buffer: bytes, start: int) -> int:
    """The id of the packet that starts here."""
    return buffer[start + 4] | buffer[start + 5] << 8


@dataclass
class Pair:
    """What two devices' connections know of each other. Port is the master; starboard pings in its gaps."""

    master_heard_s: float = -math.inf
    follower_linked_s: float = -math.inf


class Omniscan(Device):
    """The configured address decides the side: the channel number in the packets is unreliable."""

    clock_wrap_s = 2**32 / 1000
    can_ping_slowly = True
    read_every_s = 0.17  # no multiple of a ping period, so that some pings are read without delay

    def __init__(
        self, address: Address, notes: Notes, setup: SonarSetup, side: Side, pair: Pair | None = None
    ) -> None:
        super().__init__(address, notes)
        self._pair = pair
        self._sync: tuple[int, int] | None = None  # channel and number of devices, while it is started
        self._started_s: float | None = None
        self._setup, self._side = setup, side
        self._framer = Framer(FRAMING, notes)

    def start(self, link: Link, is_slow: bool) -> None:
        sound_speed = frame(SET_SOUND_SPEED, struct.pack("<I", round(self._setup.sound_speed_m_s * 1000)))
        self._sync, self._started_s = (SIDES.index(self._side), 2) if self._pair else (0, 1), None
        link.write(
            sound_speed
            + frame(SET_SYNC_CHANNEL, bytes(self._sync))
            + ping_parameters(self._setup, True, is_slow)
        )

    def prompt(self, link: Link, now_s: float) -> float:
        """A device whose partner is lost pings alone, until that partner is back."""
        if self._pair and self._sync:
            self._started_s = now_s if self._started_s is None else self._started_s
            is_master = self._side == "port"
            if not is_master:
                self._pair.follower_linked_s = now_s
            partner_s = self._pair.follower_linked_s if is_master else self._pair.master_heard_s
            sync = (0, 1) if now_s - max(partner_s, self._started_s) > _LOST_S else (int(not is_master), 2)
            if sync != self._sync:
                self._sync = sync
                link.write(frame(SET_SYNC_CHANNEL, bytes(sync)))
        return 1.0

    def stop(self, link: Link) -> None:
        self._sync = None
        link.write(ping_parameters(self._setup, False))

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        buffer, starts, ends = self._framer.split(data, is_last=False)
        pings: list[Ping | Pose] = [
            profile.ping
            for start, end in zip(starts, ends, strict=True)
            if message_of(buffer, start) == PROFILE
            and (profile := profile_of(buffer, start, end, self._side))
        ]
        if pings and self._pair and self._side == "port":
            self._pair.master_heard_s = now_s
        return pings


def connections(setup: SonarSetup) -> list[Connection]:
    """Raises InputError if this sonar cannot be run so."""
    sides = [side for side in SIDES if side in setup.addresses]
    if "address" in setup.addresses or not sides:
        raise InputError(
            "sonar.port or sonar.starboard is needed, and not sonar.address: "
            "an Omniscan is one device a side, "
            "as tcp://HOST:PORT"
        )
    setup.check(*SIDES, states_range=setup.is_listen_only)
    if setup.addresses.get("port") == setup.addresses.get("starboard"):
        raise InputError(
            "sonar.starboard is the same as sonar.port; give each device's own address, or leave one out"
        )
    if not FEWEST_SAMPLES <= (setup.samples or MOST_SAMPLES) <= MOST_SAMPLES:
        raise InputError(f"sonar.samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES} for an Omniscan")
    if (setup.gain or 0) > 7:
        raise InputError("sonar.gain must be from 0 to 7 for an Omniscan; leave it out for automatic gain")
    pair = Pair() if len(sides) == 2 else None
    return [
        Connection(
            side,
            setup.addresses[side],
            partial(Omniscan, setup.address(side, "tcp"), setup=setup, side=side, pair=pair),
        )
        for side in sides
    ]
