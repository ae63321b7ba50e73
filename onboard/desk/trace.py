"""Ties a track's waterfall to its pings and to the chart, at a knot every couple of metres."""

import math
from array import array
from dataclasses import dataclass, field

import numpy as np

from drivers.records import SIDES, Side
from onboard.coverage.stretches import geometry_of
from onboard.swath.beam import abeam
from onboard.swath.tile import Tile

_KNOT_M = 2.0
NO_FRAME, LOCAL, GEOGRAPHIC = range(3)
# `near` is under the transducer and `far` is at the edge of the swath.
# A knot that is joined follows the last with no gap.
KNOT = np.dtype(
    [
        (name, float)
        for name in (
            *("along_m", "log", "ping", "clock_s", "is_joined", "drop_m", "far_m", "frame"),
            *("near_x", "near_y", "far_x", "far_y", "heading_deg", "uncertainty_m"),
        )
    ]
)


@dataclass
class Trace:
    """Of one track. A knot's `log` is an index into `sources`."""

    sources: list[str] = field(default_factory=list)
    numbers: dict[Side, array[float]] = field(default_factory=lambda: {side: array("d") for side in SIDES})

    def knots(self, side: Side) -> np.ndarray:
        """In order along track."""
        return np.frombuffer(self.numbers[side], KNOT)

    def add(self, side: Side, tile: Tile) -> None:
        """The tile's own rows. It begins at the last tile's last knot, so that no seam opens."""
        passage, layout, (start_m, stop_m) = tile.passage, tile.echoes.layout, tile.core_m
        usual_m, steps = geometry_of(tile, side).drop_m, max(round((stop_m - start_m) / _KNOT_M), 1)
        for step in range(tile.number > 0, steps + 1):
            along_m = start_m + (stop_m - start_m) * step / steps
            row = min(round((along_m - tile.start_m) / tile.cell_m), len(tile.bottom) - 1)
            drop_m = float(tile.bottom[row]) * tile.cell_m or usual_m
            far_m = math.sqrt(max(layout.range_m**2 - drop_m**2, 1e-4))
            (source, ping), clock_s = passage.trail.origin_at(along_m), passage.trail.time_at(along_m)
            if source not in self.sources:
                self.sources.append(source)
            place: tuple[float, ...] = (NO_FRAME, *[math.nan] * 6)
            if fix := passage.navigator.fix(clock_s, passage.now_s):
                near, far = abeam(fix, layout.mount, side, drop_m, 0.0, far_m)
                place = (LOCAL + fix.is_geographic, *near, *far, fix.heading_deg, fix.uncertainty_m)
            self.numbers[side].extend(
                (along_m, self.sources.index(source), ping, clock_s, step > 0, drop_m, far_m, *place)
            )

    def at_ping(self, side: Side, sources: list[str], ping: int) -> tuple[np.void, np.void, float] | None:
        """The knots round a ping of these sources, and how far it lies from the first to the second."""
        knots = self.knots(side)
        own = np.flatnonzero(np.isin(knots["log"], list(map(self.sources.index, sources))))
        if len(own) < 2:
            return None
        later = min(max(int(knots["ping"][own].searchsorted(ping)), 1), len(own) - 1)
        first, last = knots[own[later - 1]], knots[own[later]]
        share = float((ping - first["ping"]) / max(last["ping"] - first["ping"], 1))
        return (first, last, share) if -1 <= share <= 2 else None
