"""Puts a device's time stamps on the host's monotonic clock."""

import math
from dataclasses import dataclass

from drivers.records import CLOCK_RESET_S

_DRIFT = 1e-3  # crystals differ by far less
_SLEW = 0.05
_FIRST_CORRECTION_S = 2.0
_LONGEST_DELAY_S, _CATCHING_UP_S, _STUCK_S = 10.0, 1.0, 3.0
_LONGEST_LEAP_S = 30.0


@dataclass
class SharedOffset:
    """The host's time less the pings' own stamps, once that is known."""

    offset_s: float = math.nan


class ClockAligner:
    """A stamp can arrive late but never early, so the least delay seen gives the offset.

    After a first correction the offset only slews, which keeps the device's own intervals intact
    when its data comes in bursts. Stamps that prove to be on the `leader`'s clock take its offset.
    """

    def __init__(self, wrap_s: float | None = None, leader: SharedOffset | None = None) -> None:
        self._wrap_s, self._leader = wrap_s, leader
        self._late_since_s = self._least_delay_s = math.inf
        self._stamp_s = self._host_s = self._arrival_s = math.nan
        self._correction_s = 0.0

    def _is_stuck(self, delay_s: float, arrival_s: float) -> bool:
        """A backlog is worked off. A delay that stays is a clock that stood still for a while."""
        if delay_s <= _LONGEST_DELAY_S:
            self._late_since_s = self._least_delay_s = math.inf
        elif abs(delay_s - self._least_delay_s) > _CATCHING_UP_S:
            self._late_since_s, self._least_delay_s = arrival_s, delay_s
        return arrival_s - self._late_since_s > _STUCK_S

    def host_time(self, stamp_s: float, arrival_s: float) -> float:
        """The host's time of a record that bears this stamp, or of its arrival if it bears none."""
        if not math.isfinite(stamp_s):
            return arrival_s
        if self._leader and -CLOCK_RESET_S < arrival_s - (stamp_s + self._leader.offset_s) < _LONGEST_LEAP_S:
            return stamp_s + self._leader.offset_s
        step_s, waited_s = stamp_s - self._stamp_s, arrival_s - self._arrival_s
        if self._wrap_s and math.isfinite(step_s):
            step_s += round((waited_s - step_s) / self._wrap_s) * self._wrap_s
        delay_s = arrival_s - (self._host_s + step_s)
        if not -CLOCK_RESET_S < step_s < waited_s + _LONGEST_LEAP_S or self._is_stuck(delay_s, arrival_s):
            # The first stamp, a reboot, or a device clock that was set.
            self._host_s, self._correction_s = arrival_s, _FIRST_CORRECTION_S
        elif delay_s < 0:
            corrected_s = min(-delay_s, self._correction_s)
            self._correction_s -= corrected_s
            self._host_s += step_s - corrected_s - min(-delay_s - corrected_s, _SLEW * waited_s)
        else:
            self._host_s += step_s + min(delay_s, _DRIFT * waited_s)
        self._stamp_s, self._arrival_s = stamp_s, arrival_s
        return self._host_s
