"""Pings and poses as msgpack maps: the ZeroMQ input, and what recordings store."""

import math
from typing import Literal

import msgspec
import numpy as np

from drivers.records import CENTRED, InputError, Law, Mount, Ping, Pose, Side

SampleType = Literal["uint8", "uint16", "int16", "uint32", "float32"]
_SAMPLE_TYPES: dict[str, SampleType] = {
    "u1": "uint8",
    "u2": "uint16",
    "i2": "int16",
    "u4": "uint32",
    "f4": "float32",
}


class WirePing(msgspec.Struct, omit_defaults=True):
    side: Side
    range_m: float
    samples: bytes  # little-endian, nearest first
    dtype: SampleType
    time_s: float = math.nan
    start_m: float = 0.0
    law: Law = "linear"
    scale: float = 1.0
    offset: float = 0.0
    mount: Mount = CENTRED


_ping_decoder = msgspec.msgpack.Decoder(WirePing)
_map_decoder = msgspec.msgpack.Decoder(dict[str, object])
encode = msgspec.msgpack.Encoder().encode


def encode_ping(ping: Ping) -> bytes:
    name = _SAMPLE_TYPES.get(ping.samples.dtype.str[1:], "float32")
    samples = ping.samples.astype(name, copy=False).tobytes()
    return encode(
        WirePing(
            ping.side,
            ping.range_m,
            samples,
            name,
            ping.time_s,
            ping.start_m,
            ping.law,
            ping.scale,
            ping.offset,
            ping.mount,
        )
    )


def decode_ping(data: bytes) -> Ping:
    try:
        wire = _ping_decoder.decode(data)
        samples = np.frombuffer(wire.samples, wire.dtype)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"not a ping: {error}") from error
    return Ping(
        wire.side,
        wire.time_s,
        samples,
        wire.range_m,
        wire.start_m,
        wire.law,
        wire.scale,
        wire.offset,
        wire.mount,
    )


def decode_pose(data: bytes) -> Pose:
    try:
        return msgspec.convert({"time_s": math.nan} | _map_decoder.decode(data), Pose)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"not a pose: {error}") from error
