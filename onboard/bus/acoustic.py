"""A contact in 24 bytes, for acoustic modems. docs/messages.md gives the layout."""

import math
from binascii import crc_hqx
from collections.abc import Mapping
from typing import Any

from drivers.records import InputError

VERSION = 1
SIZE_BYTES = 24
_STATES, _EVIDENCE = ("active", "merged", "withdrawn"), ("highlight", "shadow", "both")
_NO_POSITION, _DEGREES, _METRES = range(3)
_SIZES = ("uncertainty_m", "length_m", "width_m", "height_m")
_BITS = {
    "version": 3,
    "state": 2,
    "evidence": 2,
    "frame": 2,
    "id": 20,
    "merged_into": 20,
    "revision": 8,
    "looks": 3,
    "x": 33,
    "y": 33,
    "score": 10,
    "orientation_deg": 8,
    **dict.fromkeys(_SIZES, 8),
}
_POSITION_ZERO = 1 << 32
_UNITS = {_DEGREES: (1e-7, "longitude", "latitude"), _METRES: (0.01, "easting_m", "northing_m")}
_SMALLEST_M, _SIZE_STEP = 0.02, 1.045


def _size_code(metres: float | None) -> int:
    return 0 if metres is None else 1 + min(round(math.log(max(metres / _SMALLEST_M, 1), _SIZE_STEP)), 254)


def encode_contact(contact: Mapping[str, Any]) -> bytes:
    """From a `detection` message, or a line of `replay --json`."""
    frame = next((frame for frame, (_, x, _) in _UNITS.items() if contact.get(x) is not None), _NO_POSITION)
    codes = {
        "version": VERSION,
        "state": _STATES.index(contact["state"]),
        "evidence": _EVIDENCE.index(contact["evidence"]),
        "frame": frame,
        "id": contact["id"],
        "merged_into": contact["merged_into"] or 0,
        "revision": min(contact["revision"], 255),
        "looks": min(contact["looks"], 7),
        "x": 0,
        "y": 0,
        "score": round(contact["score"] * 1000),
        "orientation_deg": round(contact["orientation_deg"]) % 180,
        **{name: _size_code(contact[name]) for name in _SIZES},
    }
    if frame != _NO_POSITION:
        unit, x, y = _UNITS[frame]
        codes["x"], codes["y"] = (round(contact[name] / unit) + _POSITION_ZERO for name in (x, y))
    packed = 0
    for name, bits in _BITS.items():
        if not 0 <= codes[name] < 1 << bits:
            raise InputError(f"the contact's {name} does not fit in {bits} bits")
        packed = packed << bits | codes[name]
    body = packed.to_bytes(SIZE_BYTES - 2)
    return body + crc_hqx(body, 0xFFFF).to_bytes(2)


def decode_contact(data: bytes) -> dict[str, Any]:
    if len(data) != SIZE_BYTES or crc_hqx(data, 0xFFFF):
        raise InputError(f"not {SIZE_BYTES} bytes that pass their checksum")
    packed, codes = int.from_bytes(data[:-2]), {}
    for name, bits in reversed(_BITS.items()):
        packed, codes[name] = divmod(packed, 1 << bits)
    if codes["version"] != VERSION or max(codes["state"], codes["evidence"], codes["frame"]) > 2:
        raise InputError(f"not a contact in version {VERSION} of the encoding")
    contact: dict[str, Any] = {name: codes[name] for name in ("id", "revision", "looks", "orientation_deg")}
    contact |= {
        "state": _STATES[codes["state"]],
        "evidence": _EVIDENCE[codes["evidence"]],
        "merged_into": codes["merged_into"] or None,
        "score": codes["score"] / 1000,
    }
    for frame, (unit, *names) in _UNITS.items():
        for name, axis in zip(names, "xy", strict=True):
            contact[name] = (
                round((codes[axis] - _POSITION_ZERO) * unit, 7) if frame == codes["frame"] else None
            )
    return contact | {
        name: round(_SMALLEST_M * _SIZE_STEP ** (codes[name] - 1), 3) if codes[name] else None
        for name in _SIZES
    }
