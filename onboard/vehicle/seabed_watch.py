"""Tells when a transducer may be in air, where it overheats: no seabed has been in range for a while."""

import numpy as np

from drivers.records import Ping, PingBlock
from onboard.swath.amplitude import Curve
from onboard.swath.bottom import MIN_RISE, bottom_rise
from onboard.swath.resample import resample

_CELLS = 128
_PINGS_A_CHECK = 4
_CHECK_EVERY_S = 1.0
_CHECKS_TO_BELIEVE = 2  # in a row
_AGREEMENT_CELLS = 8
_BIN_CELLS = 8


def first_return(pings: list[Ping]) -> int | None:
    """Where the seabed begins, in 128ths of the range, if these pings show one."""
    amplitudes = PingBlock.of(pings).amplitudes()
    level = np.empty((1, _CELLS), np.float32)
    resample(amplitudes, np.array([0.0, len(pings)]), 0.0, amplitudes.shape[1] / _CELLS, level)
    level = Curve().levels(level)
    rise = bottom_rise(level[0])
    cell = int(rise.argmax())
    # Noise makes short steps too. Seabed stays brighter than the water for some way.
    lasting = level[0, cell : cell + _BIN_CELLS].mean() - level[0, cell // 2 : max(cell, 1)].mean()
    return (
        cell
        if rise[cell] > MIN_RISE / 2 and lasting > MIN_RISE / 2 and rise[cell] > 4 * _noise(level[0])
        else None
    )


def _noise(level: np.ndarray) -> float:
    return float(np.abs(np.diff(level[_CELLS // 2 :])).mean()) / 2


class SeabedWatch:
    """Works on the pings as they come, since a vehicle lying on deck completes no tile."""

    def __init__(self, dry_after_s: float) -> None:
        self._dry_after_s = dry_after_s
        self._recent: list[Ping] = []
        self._checked_s = self._blind_s = 0.0
        self._cell: int | None = None
        self._agreeing = 0

    @property
    def is_dry(self) -> bool:
        """Whether no seabed has been in range for a while."""
        return self._blind_s >= self._dry_after_s

    def observe(self, ping: Ping, now_s: float) -> None:
        """Look for the seabed in this ping."""
        recent = self._recent
        if recent and ping.side != recent[0].side:
            return
        self._recent = [
            *(recent[1 - _PINGS_A_CHECK :] if recent and ping.shares_layout(recent[0]) else ()),
            ping,
        ]
        # At a distance from the time limit, a seabed that was there a moment ago needs no second look.
        every_s = (
            _CHECK_EVERY_S
            if self._blind_s or self._cell is None
            else min(5 * _CHECK_EVERY_S, self._dry_after_s / 4)
        )
        if len(self._recent) < _PINGS_A_CHECK or now_s - self._checked_s < every_s:
            return
        elapsed_s, self._checked_s = min(now_s - self._checked_s, 2 * every_s), now_s
        cell = first_return(self._recent)
        is_steady = cell is not None and self._cell is not None and abs(cell - self._cell) <= _AGREEMENT_CELLS
        self._agreeing, self._cell = self._agreeing + 1 if is_steady else int(cell is not None), cell
        self._blind_s = 0.0 if self._agreeing >= _CHECKS_TO_BELIEVE else self._blind_s + elapsed_s
