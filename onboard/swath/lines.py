"""Divides a track into lines: stretches over which navigation's error changes only slowly."""

import math
from bisect import bisect_right

from onboard.geo.geodesy import offset_m
from onboard.swath.navigation import Fix, Navigator

_STEP_S = 4.0
_WIDEST_TURN_DEG = 60.0
_LARGEST_SWERVE_M = 5.0  # between one step and the next; more is a jump
_LONGEST_PAUSE_S = 60.0
_KEPT_LINES = 64


class Lines:
    """It looks at fixed times, and at only what was known by each, so both sides get the same answer."""

    def __init__(self, clock: str) -> None:
        self.clock = clock  # a name for the clock that all these lines share
        self._starts_s: list[float] = []
        self._forgotten = 0
        self._next_s = -math.inf
        self._last: Fix | None = None
        self._step: complex | None = None
        self._heading_deg: float | None = None

    def advance(self, navigator: Navigator, start_s: float, stop_s: float) -> None:
        """Over a time that is about to be searched."""
        if start_s - self._next_s > _LONGEST_PAUSE_S:
            self._begin(start_s - _STEP_S)
            self._next_s, self._last = _STEP_S * math.ceil(start_s / _STEP_S), None
        while (time_s := self._next_s) <= stop_s:
            self._next_s += _STEP_S
            last, fix, step = self._last, navigator.fix(time_s, time_s), None
            if fix and last and fix.is_geographic == last.is_geographic:
                step = complex(*offset_m((last.x, last.y), (fix.x, fix.y), fix.is_geographic))
            if fix and self._heading_deg is None:
                self._heading_deg = fix.heading_deg
            turn_deg = (fix.heading_deg - (self._heading_deg or 0.0) + 180) % 360 - 180 if fix else 0.0
            is_jump = (
                step is not None and self._step is not None and abs(step - self._step) > _LARGEST_SWERVE_M
            )
            self._last, self._step = fix, None if is_jump else step
            if is_jump or abs(turn_deg) > _WIDEST_TURN_DEG:
                self._begin(time_s)

    def _begin(self, time_s: float) -> None:
        self._starts_s.append(time_s)
        self._heading_deg = None
        if len(self._starts_s) > _KEPT_LINES:
            del self._starts_s[0]
            self._forgotten += 1

    def at(self, time_s: float) -> str:
        """The name of the line that was being flown."""
        return f"{self.clock}/{self._forgotten + bisect_right(self._starts_s, time_s)}"
