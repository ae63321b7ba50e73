"""NMEA 0183: GGA, RMC, GLL, HDT, THS, VTG, DBT, DPT and GST, from any talker."""

import math
import re
from typing import Any

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEATypeError

from drivers.device import Device
from drivers.links import Address
from drivers.reading import Notes
from drivers.records import KNOT_M_S, Ping, Pose

_SENTENCE = re.compile(rb"\$[A-Z]{2}([A-Z]{3}),[ -#%-)+-~]{0,200}\*[0-9A-Fa-f]{2}")
_LONGEST_SENTENCE = 256
_USED = {b"GGA", b"RMC", b"GLL", b"HDT", b"THS", b"VTG", b"DBT", b"DPT", b"GST"}


def _number(message: Any, name: str) -> float | None:
    value = getattr(message, name, None)
    return float(value) if isinstance(value, int | float) else None


def _pose(message: Any, time_s: float) -> Pose:
    pose, kind = Pose(time_s), message.msgID
    is_valid = getattr(message, "status", "A") == "A" and getattr(message, "posMode", "") != "N"
    if kind in ("GGA", "RMC", "GLL") and is_valid and getattr(message, "quality", 1) not in (0, ""):
        pose.latitude, pose.longitude = _number(message, "lat"), _number(message, "lon")
    if (
        kind in ("RMC", "VTG")
        and is_valid
        and (knots := _number(message, "spd" if kind == "RMC" else "sogn")) is not None
    ):
        pose.speed_m_s = knots * KNOT_M_S
    if kind == "HDT" or (kind == "THS" and getattr(message, "mi", "") != "V"):
        pose.heading_deg = _number(message, "headingT" if kind == "HDT" else "headt")
    if kind in ("DBT", "DPT"):
        # Both give the distance below the transducer; DPT's offset would turn that into depth.
        pose.altitude_m = _number(message, "depthm" if kind == "DBT" else "depth")
    if kind == "GST" and (north := _number(message, "stdLat")) and (east := _number(message, "stdLong")):
        pose.uncertainty_m = math.hypot(north, east)
    return pose


def poses_in(text: bytes, time_s: float, notes: Notes) -> list[Pose]:
    """A pose for each sentence that passes its checksum, wherever it lies in `text`."""
    poses = []
    for found in _SENTENCE.finditer(text):
        if found[1] not in _USED:
            notes.unused[
                f"NMEA {found[1].decode()} sentences" if len(notes.unused) < 64 else "other NMEA"
            ] += 1
            continue
        try:
            message = NMEAReader.parse(found[0][:-2] + found[0][-2:].upper() + b"\r\n")
            if message is not None:
                poses.append(_pose(message, time_s))
        except (NMEAMessageError, NMEAParseError, NMEATypeError, ValueError, OverflowError):
            notes.damage["NMEA sentences that fail their checksum or cannot be parsed"] += 1
    return poses


class NmeaReceiver(Device):
    default_baud = 4800

    def __init__(self, address: Address, notes: Notes) -> None:
        super().__init__(address, notes)
        self._rest = b""

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        text = self._rest + data
        last = text.rfind(b"$", -_LONGEST_SENTENCE)
        cut = last if last >= 0 and not _SENTENCE.match(text, last) else len(text)
        self._rest = text[cut:]
        return [*poses_in(text[:cut], math.nan, self.notes)]
