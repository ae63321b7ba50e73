"""Remembers which ping, time and source lie at each distance along one side's track."""

from array import array
from bisect import bisect_left, bisect_right
from operator import itemgetter

import numpy as np

_KEPT_PINGS = 40_000
_FIRST_PING = itemgetter(0)


class Trail:
    """Pings are numbered from the first that this side ever saw, and spaced evenly between knots."""

    def __init__(self) -> None:
        self._knots_m = array("d", [0.0])
        self._knot_pings = array("d", [0.0])
        self._times_s = array("d")
        self._first_timed = 0
        self._sources: list[tuple[int, int, str]] = [(0, 0, "")]

    @property
    def ping_count(self) -> int:
        """So far, over all sources."""
        return self._first_timed + len(self._times_s)

    @property
    def end_m(self) -> float:
        """How far along track the last ping lies."""
        return self._knots_m[-1]

    def name_source(self, name: str, first_ping: int, first_index: int) -> bool:
        """From `first_ping` on, pings are this source's and count from `first_index`. True if news."""
        last_ping, last_index, last_name = self._sources[-1]
        if is_news := (name, first_index - first_ping) != (last_name, last_index - last_ping):
            self._sources.append((first_ping, first_index, name))
        return is_news

    def extend(self, times_s: np.ndarray, distance_m: float) -> None:
        """By these pings, spread over this distance."""
        self._times_s.frombytes(times_s.tobytes())
        self._knots_m.append(self.end_m + distance_m)
        self._knot_pings.append(self.ping_count)
        if len(self._times_s) > 1.25 * _KEPT_PINGS:
            self._first_timed += len(self._times_s) - _KEPT_PINGS
            del self._times_s[:-_KEPT_PINGS]
            forgotten = max(bisect_left(self._knot_pings, self._first_timed) - 1, 0)
            del self._knots_m[:forgotten], self._knot_pings[:forgotten]

    def since(self, along_m: float) -> Trail:
        """A copy of the trail from this place on."""
        knot = max(bisect_right(self._knots_m, along_m, 1, len(self._knots_m) - 1) - 1, 0)
        copy, first = Trail.__new__(Trail), max(int(self._knot_pings[knot]), self._first_timed)
        copy._knots_m, copy._knot_pings = self._knots_m[knot:], self._knot_pings[knot:]
        copy._times_s, copy._first_timed = self._times_s[first - self._first_timed :], first
        copy._sources = self._sources[max(bisect_right(self._sources, first, key=_FIRST_PING) - 1, 0) :]
        return copy

    def _ping_at(self, along_m: float) -> int:
        knots_m, pings = self._knots_m, self._knot_pings
        knot = bisect_right(knots_m, along_m, 1, len(knots_m) - 1)
        start_m, stop_m = knots_m[knot - 1], knots_m[knot]
        share = (along_m - start_m) / (stop_m - start_m) if stop_m > start_m else 0.0
        ping, first = int(pings[knot - 1] + share * (pings[knot] - pings[knot - 1])), self._first_timed
        return ping if 0 <= ping - first < len(self._times_s) else min(max(ping, first), self.ping_count - 1)

    def time_at(self, along_m: float) -> float:
        """When the vehicle was this far along."""
        return self._times_s[self._ping_at(along_m) - self._first_timed]

    def pings_between(self, start_m: float, stop_m: float) -> tuple[range, np.ndarray]:
        """Their numbers and their times."""
        pings = range(self._ping_at(start_m), self._ping_at(stop_m) + 1)
        return pings, np.frombuffer(
            self._times_s[pings.start - self._first_timed : pings.stop - self._first_timed]
        )

    def origin_at(self, along_m: float) -> tuple[str, int]:
        """The source, and the ping's index in it."""
        return self.origin_of(self._ping_at(along_m))

    def origin_of(self, ping: int) -> tuple[str, int]:
        """The same, for a ping by this trail's own count."""
        first_ping, first_index, name = self._sources[bisect_right(self._sources, ping, key=_FIRST_PING) - 1]
        return name, ping - first_ping + first_index
