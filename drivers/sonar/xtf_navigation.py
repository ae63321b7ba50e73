"""Times and poses from XTF ping headers and navigation packets, where zero means missing."""

import math

import numpy as np

from drivers.framing import gather
from drivers.reading import Notes
from drivers.records import KNOT_M_S, METRES_A_DEGREE, PoseBlock
from drivers.sonar import xtf_layout as xtf

# A heading of exactly zero this far from the course is an empty field, not a crab angle.
_LARGEST_CRAB_DEG = 35.0
_SHORTEST_COURSE_M = 3.0
_FASTEST_DEGREES_S = 3e-4
_PACKETS = {
    xtf.NAVIGATION: (xtf.NAVIGATION_PACKET, "microseconds", 1e-6),
    xtf.RAW_POSITION: (xtf.RAW_POSITION_PACKET, "tenths_ms", 1e-4),
    xtf.ATTITUDE: (xtf.ATTITUDE_PACKET, "milliseconds", 1e-3),
}
PACKET_TYPES = frozenset(_PACKETS)


def calendar_s(packets: np.ndarray) -> np.ndarray:
    """Unix time to the second, or seconds since midnight where the date is empty."""
    year, month = packets["year"].astype(np.int64), packets["month"].astype(np.int64)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + packets["day"] - 1
    days[(year < 1980) | (year > 2200)] = 0
    return days * 86400.0 + packets["hour"] * 3600.0 + packets["minute"] * 60.0 + packets["second"]


def _known(values: np.ndarray) -> np.ndarray:
    return np.where(values != 0, values.astype(np.float64), np.nan)


class XtfNavigation:
    """Poses from ping headers, and from navigation and attitude packets."""

    def __init__(self, is_in_degrees: bool, notes: Notes) -> None:
        self._is_in_degrees = is_in_degrees
        self._is_settled = is_in_degrees
        self._first_fix: tuple[float, float, float] | None = None
        self._notes = notes
        self._has_position = self._has_speed = self._has_heading = False
        self._is_heading_empty = False

    def from_pings(self, headers: np.ndarray, times_s: np.ndarray) -> PoseBlock:
        """What these ping headers say of the sensor's place."""
        has_sensor_fix = (headers["x"] != 0) | (headers["y"] != 0)
        x = np.where(has_sensor_fix, headers["x"], headers["ship_x"])
        y = np.where(has_sensor_fix, headers["y"], headers["ship_y"])
        has_fix = (x != 0) | (y != 0)
        self._has_position |= bool(has_fix.any())
        # A layback is still to be applied unless the sensor has a position apart from the ship's.
        has_ship_fix = (headers["ship_x"] != 0) | (headers["ship_y"] != 0)
        is_ship_fix = has_fix & (~has_ship_fix | ((x == headers["ship_x"]) & (y == headers["ship_y"])))
        knots = np.where(headers["knots"] != 0, headers["knots"], headers["ship_knots"])
        # Once a log has shown a speed, zero beside a fix is a stop and no longer an empty field.
        shows_speed = np.logical_or.accumulate(knots != 0) | self._has_speed
        self._has_speed = bool(shows_speed[-1])
        return PoseBlock(
            {
                "time_s": times_s,
                **self._position(x, y, times_s),
                "heading_deg": self._headings(headers, x, y, has_fix),
                "speed_m_s": np.where(shows_speed & has_fix, knots, _known(knots)) * KNOT_M_S,
                "altitude_m": _known(headers["altitude_m"]),
                "depth_m": _known(headers["depth_m"]),
                "layback_m": np.where(is_ship_fix, headers["layback_m"].astype(np.float64), np.nan),
            }
        )

    def from_packets(self, buffer: bytes, starts: np.ndarray, kind: int) -> PoseBlock | None:
        """Poses from separate packets, for what the ping headers do not supply."""
        dtype, fraction, fraction_s = _PACKETS[kind]
        packets = gather(buffer, starts, dtype)[:, 0]
        packets = packets[packets["year"] >= 1980]
        columns: dict[str, np.ndarray] = {}
        times_s = calendar_s(packets) + packets[fraction] * fraction_s
        if kind != xtf.ATTITUDE and not self._has_position:
            columns |= self._position(packets["x"], packets["y"], times_s)
        if kind != xtf.NAVIGATION and not self._has_heading:
            columns["heading_deg"] = _known(packets["heading_deg"])
            self._is_heading_empty |= bool(packets["heading_deg"].any())
        if not columns or not len(packets):
            return None
        return PoseBlock({"time_s": times_s} | columns)

    def _position(self, x: np.ndarray, y: np.ndarray, times_s: np.ndarray) -> dict[str, np.ndarray]:
        is_missing = (x == 0) & (y == 0)
        x, y = np.where(is_missing, np.nan, x), np.where(is_missing, np.nan, y)
        if self._is_in_degrees and 2 * np.count_nonzero(np.abs(y) > 90) > np.count_nonzero(~is_missing):
            self._is_in_degrees = False
            self._notes.assume("the header says degrees, but the positions can only be metres")
        if not self._is_settled and not self._settle_units(
            x[~is_missing], y[~is_missing], times_s[~is_missing]
        ):
            return {}
        if self._is_in_degrees:
            return {"latitude": y, "longitude": x}
        return {"easting_m": x, "northing_m": y}

    def _settle_units(self, x: np.ndarray, y: np.ndarray, times_s: np.ndarray) -> bool:
        """Converters leave the header at its default, metres. Degrees change 100,000 times more slowly."""
        if not len(x):
            return False
        self._first_fix = first_x, first_y, first_s = self._first_fix or (x[0], y[0], times_s[0])
        moved = float(np.median(np.hypot(x - first_x, y - first_y)[len(x) // 2 :]))
        could_be_degrees = np.median(np.abs(x)) <= 360 and np.median(np.abs(y)) <= 90
        if could_be_degrees and not moved:
            return False
        if could_be_degrees and moved < _FASTEST_DEGREES_S * max(abs(times_s[-1] - first_s), 1):
            self._is_in_degrees = True
            self._notes.assume("the header says metres, but the positions move as only degrees do")
        self._is_settled = True
        return True

    def _headings(self, headers: np.ndarray, x: np.ndarray, y: np.ndarray, has_fix: np.ndarray) -> np.ndarray:
        headings = headers["heading_deg"].astype(np.float64)
        if not self._has_heading and not headings.any():
            headings = headers["ship_heading_deg"].astype(np.float64)
            if not headings.any():
                self._is_heading_empty |= self._strays_from_north(x[has_fix], y[has_fix])
                if self._is_heading_empty:
                    return _known(headings)
        else:
            self._has_heading = True
        return np.where(has_fix, headings, _known(headings))

    def _strays_from_north(self, x: np.ndarray, y: np.ndarray) -> bool:
        if len(x) < 2 or not np.isfinite(y[0]):
            return False
        east, north = x[-1] - x[0], y[-1] - y[0]
        if self._is_in_degrees:
            east *= METRES_A_DEGREE * math.cos(math.radians(y[0]))
            north *= METRES_A_DEGREE
        course_deg = math.degrees(math.atan2(east, north))
        return math.hypot(east, north) > _SHORTEST_COURSE_M and abs(course_deg) > _LARGEST_CRAB_DEG
