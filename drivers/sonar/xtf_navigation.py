"""Times and poses from XTF ping headers and navigation packets, where zero means missing."""

import numpy as np

from drivers.framing import gather
from drivers.reading import Notes
from drivers.records import KNOT_M_S, METRES_A_DEGREE, PoseBlock
from drivers.sonar import xtf_layout as xtf

# A heading of exactly zero this far from the course is an empty field, not a crab angle.
_DUE_SOUTH = 0.02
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

    def from_pings(self, headers: np.ndarray, times_s: np.ndarray) -> PoseBlock:
        """What these ping headers say of the sensor's place."""
        tow_m = self._tow_m(headers)
        has_sensor_fix = ((headers["x"] != 0) | (headers["y"] != 0)) & (tow_m == 0)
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
                "heading_deg": self._headings(headers, has_fix),
                "pitch_deg": _known(headers["pitch_deg"]),
                "speed_m_s": np.where(shows_speed & has_fix, knots, _known(knots)) * KNOT_M_S,
                "altitude_m": _known(headers["altitude_m"]),
                "depth_m": _known(headers["depth_m"]),
                "layback_m": np.where(is_ship_fix, np.where(tow_m > 0, tow_m, headers["layback_m"]), np.nan),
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

    def _headings(self, headers: np.ndarray, has_fix: np.ndarray) -> np.ndarray:
        """Zero is an empty field, until the log has shown another heading."""
        headings = headers["heading_deg"].astype(np.float64)
        self._has_heading |= bool(headings.any())
        if not self._has_heading:
            return _known(headers["ship_heading_deg"])
        return np.where(has_fix, headings, _known(headings))

    def _tow_m(self, headers: np.ndarray) -> np.ndarray:
        """With no heading, a recorder puts the sensor due south of the ship. This is how far; else 0."""
        scale = METRES_A_DEGREE if self._is_in_degrees else 1.0
        east_m, south_m = (scale * (headers[f"ship_{axis}"] - headers[axis]) for axis in "xy")
        is_unturned = (
            (headers["heading_deg"] == 0) & (headers["ship_heading_deg"] == 0) & (not self._has_heading)
        )
        return np.where(
            is_unturned & (south_m > 0) & (np.abs(east_m) < _DUE_SOUTH * south_m) & (headers["y"] != 0),
            south_m,
            0,
        )
