"""A bounded history of one navigation quantity."""

from array import array
from bisect import bisect_right
from operator import itemgetter

import numpy as np

_KEPT = 30_000  # readings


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

    def extend(self, times_s: np.ndarray, *columns: np.ndarray) -> None:
        """The same as `append` for each row."""
        before = np.concatenate(([self.times_s[-1] if self.times_s else -np.inf], times_s[:-1]))
        is_later = times_s > np.maximum.accumulate(before)
        self.times_s.frombytes(times_s[is_later].tobytes())
        for column, values in zip(self.columns, columns, strict=True):
            column.frombytes(values[is_later].tobytes())
        self._trim()

    def between(self, start_s: float, stop_s: float) -> "Series":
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
