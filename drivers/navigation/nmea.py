"""NMEA 0183: position, heading, speed, sounding and error sentences, from any talker."""

import math
import re
from functools import reduce
from operator import xor
from typing import Any

from drivers.device import Device
from drivers.links import Address
from drivers.reading import Notes
from drivers.records import KNOT_M_S, Ping, Pose

_SENTENCE = re.compile(rb"\$([A-Z0-9]{2}[A-Z]{3},[ -#%-)+-~]{0,200})(?:\*([0-9A-Fa-f]{2})|[\r\n])")
_LONGEST_SENTENCE = 256
_ABSENT_FIELDS = [""] * 12  # older versions of a sentence stop short


def _number(field: str, unit: float = 1.0) -> float | None:
    return float(field) * unit if field else None


def _degrees(field: str, letter: str, positive: str, negative: str) -> float:
    degrees, minutes = divmod(float(field), 100)
    return (degrees + minutes / 60) * {positive: 1, negative: -1}[letter]


def _easterly(field: str, letter: str) -> float | None:
    return float(field) * {"E": 1, "W": -1}[letter] if field else None


def _position(latitude: str, north: str, longitude: str, east: str) -> dict[str, float | None]:
    if not (latitude and longitude):
        return {}
    return {"latitude": _degrees(latitude, north, "N", "S"), "longitude": _degrees(longitude, east, "E", "W")}


def _readings(kind: str, fields: list[str]) -> dict[str, float | None] | None:
    """By the names of `Pose`. None for a sentence of no use, and nothing for one marked void.

    See the performance page for why no library does this.
    """
    match kind:
        case "GGA":
            return _position(*fields[1:5]) if _number(fields[5]) else {}
        case "RMC":
            # Dead reckoning is marked void by its status, and estimated by its mode.
            is_valid = fields[11] == "E" or (fields[1] == "A" and fields[11] != "N")
            return _position(*fields[2:6]) | {"speed_m_s": _number(fields[6], KNOT_M_S)} if is_valid else {}
        case "GLL":
            return (
                _position(*fields[:4]) if fields[6] == "E" or (fields[5] != "V" and fields[6] != "N") else {}
            )
        case "VTG":
            return {"speed_m_s": _number(fields[4], KNOT_M_S)} if fields[8] != "N" else {}
        case "HDT" | "THS":
            return {"heading_deg": _number(fields[0])} if fields[1] != "V" else {}
        case "HDG":
            sensed_deg, (deviation_deg, variation_deg) = (
                _number(fields[0]),
                (_easterly(*fields[at : at + 2]) for at in (1, 3)),
            )
            if sensed_deg is None:
                return {}
            name = "magnetic_heading_deg" if variation_deg is None else "heading_deg"
            return {name: (sensed_deg + (deviation_deg or 0) + (variation_deg or 0)) % 360}
        case "HDM":
            return {"magnetic_heading_deg": _number(fields[0])}
        case "VHW":
            return {"heading_deg": _number(fields[0]), "magnetic_heading_deg": _number(fields[2])}
        case "DBT" | "DPT":
            # Both give the distance below the transducer; DPT's offset would turn that into depth.
            return {"altitude_m": _number(fields[2 if kind == "DBT" else 0])}
        case "GST":
            return {"uncertainty_m": math.hypot(*(_number(field) or 0 for field in fields[5:7])) or None}
    return None


def poses_in(text: bytes, time_s: float, notes: Notes, needs_checksums: bool = True) -> list[Pose]:
    """One pose from all the sentences that pass their checksum, wherever they lie in `text`."""
    known: dict[str, Any] = {}
    is_heard = False
    for body, checksum in _SENTENCE.findall(text):
        name, *fields = body.decode().split(",")
        try:
            if reduce(xor, body) != int(checksum, 16) if checksum else needs_checksums:
                raise ValueError
            readings = _readings(name[2:], fields + _ABSENT_FIELDS)
        except ValueError, KeyError:
            notes.damage["NMEA sentences that fail their checksum or cannot be parsed"] += 1
            continue
        if readings is None:
            notes.unused[f"NMEA {name[2:]} sentences" if len(notes.unused) < 64 else "other NMEA"] += 1
        else:
            if not readings:
                notes.unused[f"NMEA {name[2:]} sentences that are marked void"] += 1
            is_heard = True
            known |= {key: value for key, value in readings.items() if value is not None}
    return [Pose(time_s, **known)] if is_heard else []


class NmeaReceiver(Device):
    """Sentences may arrive in pieces, with noise between them."""

    default_baud = 4800

    def __init__(self, address: Address, notes: Notes) -> None:
        super().__init__(address, notes)
        self._rest = b""
        # Old talkers send none. From one that does, a sentence without it has been cut short.
        self._sends_checksums = False

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        text = self._rest + data
        last = text.rfind(b"$", -_LONGEST_SENTENCE)
        cut = last if last >= 0 and not _SENTENCE.match(text, last) else len(text)
        self._rest = text[cut:]
        self._sends_checksums = self._sends_checksums or any(found[2] for found in _SENTENCE.finditer(text))
        return [*poses_in(text[:cut], math.nan, self.notes, self._sends_checksums)]
