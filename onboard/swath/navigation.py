"""Poses in, and the vehicle's position, heading and speed at any ping's time out."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from drivers.records import METRES_A_DEGREE, Pose, PoseBlock
from onboard.schema.settings import NavigationSettings
from onboard.swath.series import Series

FASTEST_M_S = 12.0  # anything faster is a jump in the fixes or a corrupt field
STOPPED_M_S = 0.08
_VELOCITY_WINDOW_S = 4.0
_SHORTEST_WINDOW_S = 0.8
# A logged speed is smoother than one from fixes, so it is used unless the fixes refute it.
_SPEED_AGREEMENT = 1.35
_LIMITS = {
    "heading_deg": (-720.0, 720.0),
    "speed_m_s": (0.0, FASTEST_M_S),
    "altitude_m": (0.01, 2000.0),
    "uncertainty_m": (0.0, 1e5),
    "layback_m": (0.01, 1e4),
}
_POSITIONS = ((True, "longitude", "latitude", 360.0, 90.0), (False, "easting_m", "northing_m", 1e8, 1e8))


@dataclass(slots=True)
class Fix:
    """Where the vehicle was: x and y are longitude and latitude, or easting and northing."""

    x: float
    y: float
    is_geographic: bool
    heading_deg: float
    is_heading_measured: bool
    uncertainty_m: float
    layback_m: float


class Navigator:
    """Recent poses, interpolated to any time."""

    def __init__(self, settings: NavigationSettings) -> None:
        self._settings = settings
        self._series = {name: Series() for name in _LIMITS}
        self._positions = {True: Series(2), False: Series(2)}
        self._held: dict[bool, tuple[float, float]] = {}

    def add(self, pose: Pose) -> None:
        """Keep whatever it knows."""
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(pose, name)) is not None and low <= value <= high:
                self._series[name].append(pose.time_s, value)
        for is_geographic, x_name, y_name, x_limit, y_limit in _POSITIONS:
            x, y = getattr(pose, x_name), getattr(pose, y_name)
            if x is None or y is None or not (abs(x) <= x_limit and abs(y) <= y_limit):
                continue
            if (x or y or not is_geographic) and (x, y) != self._held.get(is_geographic):
                self._held[is_geographic] = (x, y)
                self._positions[is_geographic].append(pose.time_s, x, y)

    def add_block(self, block: PoseBlock) -> None:
        """The same as `add` for each pose."""
        columns = block.columns
        times_s = columns["time_s"]
        for name, (low, high) in _LIMITS.items():
            if name in columns and (is_sane := (low <= columns[name]) & (columns[name] <= high)).any():
                self._series[name].extend(times_s[is_sane], columns[name][is_sane].astype(np.float64))
        for is_geographic, x_name, y_name, x_limit, y_limit in _POSITIONS:
            if x_name not in columns or y_name not in columns:
                continue
            x, y = columns[x_name].astype(np.float64), columns[y_name].astype(np.float64)
            is_sane = (np.abs(x) <= x_limit) & (np.abs(y) <= y_limit)
            rows = np.flatnonzero(is_sane & ((x != 0) | (y != 0) | (not is_geographic)))
            if len(rows):
                points = np.concatenate(
                    ([complex(*self._held.get(is_geographic, (math.nan, 0)))], x[rows] + 1j * y[rows])
                )
                self._held[is_geographic] = (float(x[rows[-1]]), float(y[rows[-1]]))
                rows = rows[points[1:] != points[:-1]]
                if len(rows):
                    self._positions[is_geographic].extend(times_s[rows], x[rows], y[rows])

    def between(self, start_s: float, stop_s: float) -> "Navigator":
        """A copy that gives the same answers for those times, and is never added to."""
        copy, start_s = (
            Navigator.__new__(Navigator),
            start_s - 2 * self._settings.stale_s - _VELOCITY_WINDOW_S,
        )
        copy._settings = self._settings
        copy._series = {name: series.between(start_s, stop_s) for name, series in self._series.items()}
        copy._positions = {kind: series.between(start_s, stop_s) for kind, series in self._positions.items()}
        return copy

    def reading(self, name: str, time_s: float, now_s: float) -> float | None:
        """One quantity at this time, from what was known by `now_s`."""
        period = 360.0 if name == "heading_deg" else 0.0
        return self._series[name].value(time_s, now_s, self._settings.stale_s, period)

    def speed_m_s(self, now_s: float) -> float | None:
        """Speed over the ground lately, or None with no navigation to tell it."""
        logged = self.reading("speed_m_s", now_s - 1.0, now_s)
        for is_geographic, series in self._positions.items():
            last = bisect_right(series.times_s, now_s) - 1
            if last < 0 or now_s - series.times_s[last] > self._settings.stale_s:
                continue
            velocity = self._velocity(is_geographic, last, _VELOCITY_WINDOW_S)
            if velocity is None:
                continue
            tracked = math.hypot(*velocity[:2])
            is_refuted = (
                logged is None or not tracked / _SPEED_AGREEMENT <= logged <= tracked * _SPEED_AGREEMENT
            )
            is_stopping = logged is not None and logged < STOPPED_M_S and now_s - series.times_s[last] > 1.5
            return tracked if is_refuted and not is_stopping else logged
        return logged

    def fix(self, time_s: float, now_s: float) -> Fix | None:
        """Position and heading at this time, from what was known by `now_s`."""
        for is_geographic, series in self._positions.items():
            if series.times_s and (fix := self._fix_from(is_geographic, time_s, now_s)):
                return fix
        return None

    def _fix_from(self, is_geographic: bool, time_s: float, now_s: float) -> Fix | None:
        series, stale_s = self._positions[is_geographic], self._settings.stale_s
        times_s, (xs, ys) = series.times_s, series.columns
        before, after = series.bracket(time_s, now_s)
        if before >= 0 and after >= 0 and times_s[after] - times_s[before] <= 2 * stale_s:
            anchor, velocity = before, self._velocity(is_geographic, after, 0.0)
        elif before >= 0 and time_s - times_s[before] <= stale_s:
            anchor, velocity = before, self._velocity(is_geographic, before, _VELOCITY_WINDOW_S)
        elif after >= 0 and times_s[after] - time_s <= stale_s:
            later = bisect_right(times_s, min(times_s[after] + _VELOCITY_WINDOW_S, now_s)) - 1
            anchor, velocity = after, self._velocity(is_geographic, later, times_s[later] - times_s[after])
        else:
            return None
        elapsed_s = time_s - times_s[anchor]
        if velocity is None and abs(elapsed_s) > _SHORTEST_WINDOW_S:
            return None
        heading_deg = self.reading("heading_deg", time_s, now_s)
        is_measured = heading_deg is not None
        if heading_deg is None:
            centred = bisect_right(times_s, min(time_s + _VELOCITY_WINDOW_S / 2, now_s)) - 1
            course = self._velocity(is_geographic, max(centred, anchor), _VELOCITY_WINDOW_S) or velocity
            if course is None:
                return None
            heading_deg = math.degrees(math.atan2(course[0], course[1]))
        x_rate, y_rate = velocity[2:] if velocity else (0.0, 0.0)
        uncertainty_m = self.reading("uncertainty_m", time_s, now_s)
        return Fix(
            xs[anchor] + x_rate * elapsed_s,
            ys[anchor] + y_rate * elapsed_s,
            is_geographic,
            heading_deg % 360,
            is_measured,
            self._settings.uncertainty_m if uncertainty_m is None else uncertainty_m,
            self.reading("layback_m", time_s, now_s) or 0.0,
        )

    def _velocity(
        self, is_geographic: bool, last: int, window_s: float
    ) -> tuple[float, float, float, float] | None:
        """East and north in m/s, then x and y in their own units, over the window up to a fix."""
        series = self._positions[is_geographic]
        times_s, (xs, ys) = series.times_s, series.columns
        first = min(max(bisect_right(times_s, times_s[last] - window_s) - 1, 0), last - 1)
        if first < 0:
            return None
        if times_s[first + 1] - times_s[first] > 2 * self._settings.stale_s:
            first += 1
        elapsed_s = times_s[last] - times_s[first]
        if elapsed_s <= 0 or elapsed_s < min(window_s, _SHORTEST_WINDOW_S):
            return None
        x_step, y_rate = xs[last] - xs[first], (ys[last] - ys[first]) / elapsed_s
        x_rate = ((x_step + 180) % 360 - 180 if is_geographic else x_step) / elapsed_s
        east, north = x_rate, y_rate
        if is_geographic:
            east, north = (
                x_rate * METRES_A_DEGREE * math.cos(math.radians(ys[last])),
                y_rate * METRES_A_DEGREE,
            )
        return (east, north, x_rate, y_rate) if math.hypot(east, north) <= FASTEST_M_S else None
