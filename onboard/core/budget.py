"""Keeps tiles inside their deadline by moving up and down the effort ladder."""

import time
from collections.abc import Callable, Sequence

from onboard.detect.effort import FULL_EFFORT
from onboard.schema.messages import Coverage

# Shares of the deadline. A tile with objects costs three quiet ones, and stepping up must leave room for it.
_STEP_DOWN_LOAD, _STEP_UP_LOAD = 0.7, 0.3
_CALM_TILES = 8
# A scrap of a tile at the end of a run costs nearly as much as a whole one.
_SHORTEST_TILE_S = 1.0


class Governor:
    """A tile's deadline is a share of the time that its pings took to arrive."""

    def __init__(self, share: float, clock: Callable[[], float] = time.perf_counter) -> None:
        self.level = FULL_EFFORT
        self.tile_s = self.deadline_s = 0.0
        self.tiles = self.late_tiles = 0
        self._share, self._clock = share, clock
        self._calm = 0

    def timed[Result](self, work: Callable[..., Sequence[Result]], *arguments: object) -> Sequence[Result]:
        """Run `work`. If it reports tiles, they share its time."""
        started_s = self._clock()
        results = work(*arguments)
        spent_s = self._clock() - started_s
        durations_s = [
            result.duration_s
            for result in results
            if isinstance(result, Coverage) and result.effort is not None
        ]
        if durations_s:
            self.tile_s = spent_s / len(durations_s)
            self.deadline_s = self._share * max(sum(durations_s) / len(durations_s), _SHORTEST_TILE_S)
            self._judge(self.tile_s / self.deadline_s, len(durations_s))
        return results

    def _judge(self, load: float, tiles: int) -> None:
        self.tiles += tiles
        self.late_tiles += tiles * (load > 1)
        self._calm = self._calm + tiles if load < _STEP_UP_LOAD else 0
        if load > _STEP_DOWN_LOAD:
            self.level = max(self.level - 1, 0) if load <= 1 else 0
        elif self._calm >= _CALM_TILES:
            self.level, self._calm = min(self.level + 1, FULL_EFFORT), 0
