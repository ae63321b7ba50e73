"""Pings and poses as msgpack maps: the ZeroMQ input, and what recordings store."""

import dataclasses
import math
from typing import Literal

import msgspec
import numpy as np

from drivers.records import CENTRED, POSE_FIELDS, InputError, Law, Mount, Ping, Pose, Side

SampleType = Literal["uint8", "uint16", "int16", "uint32", "float32"]
_SAMPLE_TYPES: dict[str, SampleType] = {
    "u1": "uint8",
    "u2": "uint16",
    "i2": "int16",
    "u4": "uint32",
    "f4": "float32",
}


class _WirePing(msgspec.Struct):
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


_ping_from = msgspec.msgpack.Decoder(_WirePing).decode
_WirePose = msgspec.defstruct(
    "_WirePose",
    [(one.name, one.type, math.nan if one.name == "time_s" else None) for one in dataclasses.fields(Pose)],
)
_pose_from = msgspec.msgpack.Decoder(_WirePose).decode


def _plain(value: np.generic) -> object:
    return value.item()


def encode(value: object) -> bytes:
    """Records become maps."""
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def decode[Kind](data: bytes, kind: type[Kind]) -> Kind:
    """Raises ValueError if the bytes are not msgpack, or are not of that kind."""
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (ValueError, TypeError, RecursionError, msgspec.MsgspecError) as error:
        raise ValueError(str(error) or "it is not msgpack") from error


def encode_ping(ping: Ping) -> bytes:
    """Samples of a type that the wire lacks become float32."""
    name = _SAMPLE_TYPES.get(ping.samples.dtype.str[1:], "float32")
    fields = {
        "side": ping.side,
        "range_m": ping.range_m,
        "samples": ping.samples.astype(name, copy=False).tobytes(),
        "dtype": name,
        "time_s": ping.time_s,
        "start_m": ping.start_m,
        "law": ping.law,
        "scale": ping.scale,
        "offset": ping.offset,
    }
    return encode(fields if ping.mount == CENTRED else fields | {"mount": ping.mount})


def encode_pose(pose: Pose) -> bytes:
    """What is unknown is left out."""
    return encode({name: value for name in POSE_FIELDS if (value := getattr(pose, name)) is not None})


def decode_ping(data: bytes) -> Ping:
    """Raises InputError. A ping with no time gets NaN."""
    try:
        wire = _ping_from(data)
        samples = np.frombuffer(wire.samples, wire.dtype)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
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
    """Raises InputError. A pose with no time gets NaN."""
    try:
        return Pose(*msgspec.structs.astuple(_pose_from(data)))
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"not a pose: {error}") from error
