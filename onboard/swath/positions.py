"""The fixes of one frame, screened: where the vehicle was at any time, and how it was moving."""

import math
from bisect import bisect_right

import numpy as np
from msgspec import Struct

from drivers.records import METRES_A_DEGREE
from onboard.swath import screening
from onboard.swath.series import Series

FASTEST_M_S = 12.0  # anything faster is a corrupt field
SHORTEST_WINDOW_S = 0.8
_USUAL_WINDOW_S, _LONGEST_WINDOW_S = 4.0, 30.0
_WINDOW_S_A_JITTER_M = 15.0


class Velocity(Struct, frozen=True):
    """Over the ground. `noise_m_s` is what jitter alone could make of a vehicle at rest."""

    east_m_s: float
    north_m_s: float
    noise_m_s: float
    is_settled: bool  # whether the fixes span the whole window

    @property
    def speed_m_s(self) -> float:
        """Its size."""
        return math.hypot(self.east_m_s, self.north_m_s)


class Estimate(Struct, frozen=True):
    """Where one input has the vehicle."""

    point: tuple[float, float]
    doubt_m: float  # the standard deviation that jitter and a recent jump add
    anchor: int  # the index of the fix that it rests on
    velocity: Velocity | None


class Positions:
    """x and y are longitude and latitude, or easting and northing. Inside, all is in metres."""

    def __init__(self, is_geographic: bool, stale_s: float) -> None:
        self.is_geographic, self._stale_s = is_geographic, stale_s
        self.series = Series(screening.COLUMNS)
        self._state = np.zeros(screening.STATE_SHAPE)
        self._origin = self._scales = (1.0, 1.0)
        self._held = complex(math.nan, 0)

    @property
    def counts(self) -> tuple[int, int]:
        """Of rejected fixes, and of lasting jumps."""
        totals = self._state[screening.TOTALS]
        return int(totals[screening.REJECTED]), int(totals[screening.JUMPS])

    def is_sane[Coordinate: (float, np.ndarray)](self, x: Coordinate, y: Coordinate) -> np.ndarray | bool:
        """Zero degrees by zero is an empty field."""
        if self.is_geographic:
            return (abs(x) <= 360) & (abs(y) <= 90) & ((x != 0) | (y != 0))
        return (abs(x) <= 1e8) & (abs(y) <= 1e8)

    def _in_metres[Coordinate: (float, np.ndarray)](
        self, x: Coordinate, y: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        east = x - self._origin[0]
        if self.is_geographic:
            east = (east + 180) % 360 - 180
        return east * self._scales[0], (y - self._origin[1]) * self._scales[1]

    def _anchor(self, x: float, y: float) -> None:
        if self._held != self._held:
            self._origin = (x, y)
            if self.is_geographic:
                self._scales = (METRES_A_DEGREE * max(math.cos(math.radians(y)), 1e-3), METRES_A_DEGREE)

    def add(self, time_s: float, x: float, y: float) -> None:
        """A repeated fix is no news: the recorder is holding it, or the estimate has frozen."""
        if complex(x, y) != self._held and self.is_sane(x, y):
            self._anchor(x, y)
            self._held = complex(x, y)
            fixes = np.array([(time_s, *self._in_metres(x, y))], np.float64)
            for row in screening.screen(self._state, fixes, 2 * self._stale_s).T.tolist():
                self.series.append(*row)

    def add_many(self, times_s: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        """The same as `add` for each."""
        if not len(rows := np.flatnonzero(self.is_sane(x, y))):
            return
        self._anchor(float(x[rows[0]]), float(y[rows[0]]))
        points = np.concatenate(([self._held], x[rows] + 1j * y[rows]))
        self._held, rows = complex(points[-1]), rows[points[1:] != points[:-1]]
        fixes = np.column_stack((times_s[rows], *self._in_metres(x[rows], y[rows])))
        self.series.extend(np.ascontiguousarray(screening.screen(self._state, fixes, 2 * self._stale_s)))

    def between(self, start_s: float, stop_s: float) -> Positions:
        """A copy that answers for those times, and is never added to."""
        if not self.series.times_s:
            return _NONE
        part, window_s = Positions.__new__(Positions), self.window_s(max(self.latest(start_s), 0))
        part.__dict__ = self.__dict__.copy()
        part.series = self.series.between(start_s - window_s, stop_s)
        return part

    def latest(self, now_s: float) -> int:
        """The index of the last fix by then, or -1."""
        return bisect_right(self.series.times_s, now_s) - 1

    def estimate(self, time_s: float, now_s: float) -> Estimate | None:
        """At this time, from the fixes made by `now_s`. None if none is fresh."""
        times_s, stale_s = self.series.times_s, self._stale_s
        before, after = self.series.bracket(time_s, now_s)
        if before >= 0 and after >= 0 and times_s[after] - times_s[before] <= 2 * stale_s:
            anchor, velocity = before, self.velocity(after, 0.0)
        elif before >= 0 and time_s - times_s[before] <= stale_s:
            anchor, velocity = before, self.velocity(before, self.window_s(before))
        elif after >= 0 and times_s[after] - time_s <= stale_s:
            later = self.latest(min(times_s[after] + stale_s, now_s))
            anchor, velocity = after, self.velocity(later, times_s[later] - times_s[after])
        else:
            return None
        elapsed_s = time_s - times_s[anchor]
        if velocity is None and abs(elapsed_s) > SHORTEST_WINDOW_S:
            return None
        columns = self.series.columns
        east_m, north_m = columns[screening.EAST_M][anchor], columns[screening.NORTH_M][anchor]
        if velocity:
            east_m, north_m = east_m + velocity.east_m_s * elapsed_s, north_m + velocity.north_m_s * elapsed_s
        x, y = self._origin[0] + east_m / self._scales[0], self._origin[1] + north_m / self._scales[1]
        # A jump is known only once it has lasted, so the later fix may know of one.
        doubt_m = max(self._doubt_m(anchor), self._doubt_m(max(after, anchor)))
        return Estimate(((x + 180) % 360 - 180 if self.is_geographic else x, y), doubt_m, anchor, velocity)

    def _doubt_m(self, index: int) -> float:
        columns = self.series.columns
        return math.hypot(columns[screening.JITTER_M][index] / 2, columns[screening.DOUBT_M][index])

    def window_s(self, index: int) -> float:
        """Jittery fixes need longer to show a velocity."""
        jitter_m = self.series.columns[screening.JITTER_M][index]
        return min(max(_WINDOW_S_A_JITTER_M * jitter_m, _USUAL_WINDOW_S), _LONGEST_WINDOW_S)

    def velocity(self, last: int, window_s: float) -> Velocity | None:
        """Over the window up to a fix. A jump is no part of it."""
        times_s, columns = self.series.times_s, self.series.columns
        if last < 1:
            return None
        first = bisect_right(times_s, times_s[last] - window_s, 1, last) - 1 if window_s else last - 1
        if times_s[first + 1] - times_s[first] > 2 * self._stale_s:
            first += 1
        elapsed_s = times_s[last] - times_s[first]
        if elapsed_s <= 0 or elapsed_s < min(window_s, SHORTEST_WINDOW_S):
            return None
        east, north = columns[screening.STEADY_EAST_M], columns[screening.STEADY_NORTH_M]
        velocity = Velocity(
            (east[last] - east[first]) / elapsed_s,
            (north[last] - north[first]) / elapsed_s,
            4 * columns[screening.JITTER_M][last] / elapsed_s,
            elapsed_s >= window_s,
        )
        return velocity if velocity.speed_m_s <= FASTEST_M_S else None


_NONE = Positions(False, 0.0)
