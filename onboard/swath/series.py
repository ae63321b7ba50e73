"""A bounded history of one navigation quantity."""

import math
from array import array
from bisect import bisect_right
from operator import itemgetter

import numpy as np

from onboard.compiled.jit import kernel

_KEPT = 30_000  # readings


@kernel
def later_readings(readings: np.ndarray, latest_s: float, low: float, high: float) -> np.ndarray:
    """The columns whose time, in row 0, is the latest so far, and whose row 1 lies within limits."""
    kept, count = np.empty_like(readings), 0
    for index in range(readings.shape[1]):
        if readings[0, index] > latest_s and low <= readings[1, index] <= high:
            for row in range(len(readings)):
                kept[row, count] = readings[row, index]
            latest_s, count = readings[0, index], count + 1
    return kept[:, :count]


class Series:
    """Values at rising times. A reading is a tuple of `width` numbers."""

    def __init__(self, width: int = 1) -> None:
        self.times_s = array("d")
        self.columns = [array("d") for _ in range(width)]

    def append(self, time_s: float, *values: float) -> None:
        """One reading."""
        if self.times_s and time_s <= self.times_s[-1]:
            return
        self.times_s.append(time_s)
        for column, value in zip(self.columns, values, strict=True):
            column.append(value)
        self._trim()

    def extend(self, readings: np.ndarray, low: float = -math.inf, high: float = math.inf) -> None:
        """The same as `append` for each column, a time and its values, if its first is within limits."""
        kept = later_readings(readings, self.times_s[-1] if self.times_s else -math.inf, low, high)
        for column, values in zip((self.times_s, *self.columns), kept, strict=True):
            column.frombytes(values.tobytes())
        self._trim()

    def between(self, start_s: float, stop_s: float) -> Series:
        """A copy of the readings in that time, and of one on either side."""
        part = slice(max(bisect_right(self.times_s, start_s) - 2, 0), bisect_right(self.times_s, stop_s) + 1)
        copy = Series.__new__(Series)
        copy.times_s, copy.columns = self.times_s[part], list(map(itemgetter(part), self.columns))
        return copy

    def _trim(self) -> None:
        if len(self.times_s) > 1.25 * _KEPT:
            for column in (self.times_s, *self.columns):
                del column[:-_KEPT]

    def bracket(self, time_s: float, now_s: float) -> tuple[int, int]:
        """The readings either side of `time_s`, among those made by `now_s`; -1 where there is none.

        Hiding later readings keeps results the same however far ahead poses are delivered.
        """
        times_s = self.times_s
        after = bisect_right(times_s, now_s if now_s < time_s else time_s)
        return after - 1, after if after < len(times_s) and times_s[after] <= now_s else -1

    def value(self, time_s: float, now_s: float, stale_s: float, period: float = 0.0) -> float | None:
        """Interpolate, the short way round if values have a period. None when nothing is fresh."""
        if not self.times_s:
            return None
        before, after = self.bracket(time_s, now_s)
        times_s, values = self.times_s, self.columns[0]
        if before >= 0 and after >= 0 and times_s[after] - times_s[before] <= 2 * stale_s:
            step = values[after] - values[before]
            if period:
                step = (step + period / 2) % period - period / 2
            return values[before] + step * (time_s - times_s[before]) / (times_s[after] - times_s[before])
        for index in (before, after):
            if index >= 0 and abs(time_s - times_s[index]) <= stale_s:
                return values[index]
        return None


NO_READINGS = Series()
