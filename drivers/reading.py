"""What a log reader is told, and what it tells back besides pings and poses."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from drivers.records import Side


@dataclass(frozen=True)
class ReadOptions:
    range_m: float | None = None  # for formats that do not store it
    side: Side | None = None  # marks a one-sided picture, or a log that does not say
    frequency: Literal["high", "low"] = "high"
    skim: bool = False  # read only both ends, to learn when a log starts and stops


@dataclass
class Notes:
    """What was understood from a log or link, what was assumed and what was skipped."""

    format: str = ""
    sonar: str = ""
    channels: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    damage: Counter[str] = field(default_factory=Counter)  # data that may have been lost
    unused: Counter[str] = field(default_factory=Counter)  # sound packets of no use here
    bytes_read: int = 0

    def assume(self, assumption: str) -> None:
        if assumption not in self.assumptions:
            self.assumptions.append(assumption)
