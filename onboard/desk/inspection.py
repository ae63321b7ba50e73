"""`sidewatch inspect`: what a log holds, what it lacks, and what replay will assume."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from drivers.reading import Notes, ReadOptions
from drivers.records import EARLIEST_UNIX_S, POSE_FIELDS, Ping, PingBlock, Pose, PoseBlock, Side
from onboard.desk.text import iso_time, printable
from onboard.desk.tracks import Log, records_of
from onboard.schema.settings import Settings
from onboard.swath.navigation import Navigator

_GAP_S = 1.5


@dataclass
class _SideSummary:
    pings: int = 0
    gaps: int = 0
    active_s: float = 0.0
    first_s: float = math.nan
    last_s: float = math.nan
    ranges_m: set[float] = field(default_factory=set)
    samples: set[int] = field(default_factory=set)

    def add(self, ping: Ping, times_s: list[float]) -> None:
        self.first_s = self.first_s if self.pings else times_s[0]
        for time_s in times_s:
            if abs(time_s - self.last_s) <= _GAP_S:
                self.active_s += time_s - self.last_s
            elif self.pings:
                self.gaps += 1
            self.last_s, self.pings = time_s, self.pings + 1
        self.ranges_m.add(round(ping.range_m, 1))
        self.samples.add(len(ping.samples))

    def describe(self, is_timed: bool) -> str:
        rate = (
            f", {(self.pings - 1 - self.gaps) / self.active_s:.1f} pings/s"
            if self.active_s > 0 and is_timed
            else ""
        )
        gaps = f", {self.gaps} gaps" if self.gaps else ""
        return (
            f"{self.pings} pings of {_spread(self.samples)} samples, range "
            f"{_spread(self.ranges_m)} m{rate}{gaps}"
        )


def _spread(values: set[float] | set[int]) -> str:
    return f"{min(values):g}" if len(values) == 1 else f"{min(values):g} to {max(values):g}"


def counted(counts: Counter[str]) -> list[str]:
    """Each count with its cause, in words."""
    return [f"{count} {what}" for what, count in counts.items()]


def _assumptions(found: Counter[str], notes: Notes, settings: Settings) -> list[str]:
    assumptions = list(notes.assumptions)
    if not found["latitude"] and not found["easting_m"]:
        assumptions.append("no navigation: positions will be null")
        if not found["speed_m_s"] and notes.format != "picture":
            assumptions.append(
                "no speed: lengths along track rest on a nominal "
                f"{settings.navigation.nominal_speed_m_s:g} m/s"
            )
    else:
        if not found["latitude"]:
            assumptions.append("positions are in metres: give --crs to get latitude and longitude")
        if not found["heading_deg"]:
            assumptions.append(
                "no heading: the course stands in for it, so a cross-current will shift positions"
            )
        if found["magnetic_heading_deg"]:
            assumptions.append(
                f"a magnetic heading is {settings.navigation.declination_deg:g} degrees from true"
            )
        if not found["uncertainty_m"]:
            assumptions.append(f"navigation is good to {settings.navigation.uncertainty_m:g} m")
    return [
        *assumptions,
        "the bottom is tracked in the data"
        + (", with the logged altitude as a hint" if found["altitude_m"] else ""),
    ]


def inspect_log(log: Log, options: ReadOptions, settings: Settings) -> str:
    """What a log holds, without searching it."""
    notes, found = Notes(), Counter[str]()
    sides: dict[Side, _SideSummary] = {}
    navigator = Navigator(settings.navigation)
    for record in records_of(log, options, notes):
        if isinstance(record, Ping):
            (sides.get(record.side) or sides.setdefault(record.side, _SideSummary())).add(
                record, [record.time_s]
            )
        elif isinstance(record, PingBlock):
            sides.setdefault(record.first.side, _SideSummary()).add(record.first, record.times_s.tolist())
        elif isinstance(record, Pose):
            navigator.add(record)
            found.update([name for name in POSE_FIELDS if getattr(record, name) is not None])
        elif isinstance(record, PoseBlock):
            navigator.add_block(record)
            found.update({name: int(np.isfinite(column).sum()) for name, column in record.columns.items()})

    found["heading_deg"] += found["magnetic_heading_deg"]
    screened = navigator.status(0.0)

    def presence(name: str) -> str:
        return f"found ({found[name]} readings)" if found[name] else "missing"

    is_timed = notes.format != "picture"
    start_s = min((side.first_s for side in sides.values()), default=0.0)
    position = "latitude" if found["latitude"] else "easting_m"
    facts: dict[str, list[str]] = {
        "format": [notes.format],
        "sonar": [notes.sonar or "not stated"],
        "channels": notes.channels or [", ".join(sorted(sides)) or "none"],
        **{str(side): [summary.describe(is_timed)] for side, summary in sorted(sides.items())},
        "start": [iso_time(start_s if start_s > EARLIEST_UNIX_S else None) or "not stated"],
        "duration": [
            f"{max((side.active_s for side in sides.values()), default=0):.1f} s"
            if is_timed
            else "not stated"
        ],
        "navigation": [
            presence(position)
            + (f", in {'degrees' if found['latitude'] else 'metres'}" if found[position] else "")
        ],
        "screening": [f"{screened.rejected_fixes} fixes rejected, {screened.jumps} lasting jumps"]
        * bool(found[position]),
        "heading": [presence("heading_deg")],
        "altitude": [presence("altitude_m")],
        "skipped": counted(notes.damage) or ["nothing damaged"],
        "not used": counted(notes.unused),
        "assumes": _assumptions(found, notes, settings),
    }
    lines = [
        f"  {label if index == 0 else '':11} {value}"
        for label, values in facts.items()
        for index, value in enumerate(values)
    ]
    return "\n".join(map(printable, [log.name, *lines]))
