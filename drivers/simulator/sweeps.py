"""Pairs the two sides of each ping with the pose of that moment, as most formats store them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from drivers.records import POSE_FIELDS, Ping, Pose, Record, in_arrival_order

_TOGETHER_S = 0.25  # two sides that ping in turn still make one sweep


@dataclass
class Sweep:
    """One ping of each side, or of only one."""

    pose: Pose
    pings: list[Ping]


def sweeps_of(records: Iterable[Record]) -> Iterator[Sweep]:
    """The pings must come in order of time."""
    latest = Pose(0.0)
    sweep: Sweep | None = None
    for record in in_arrival_order(records):
        if isinstance(record, Pose):
            for name in POSE_FIELDS:
                if (value := getattr(record, name)) is not None:
                    setattr(latest, name, value)
        elif (
            sweep
            and all(ping.side != record.side for ping in sweep.pings)
            and abs(record.time_s - sweep.pose.time_s) < _TOGETHER_S
        ):
            sweep.pings.insert(record.side == "starboard", record)
        else:
            if sweep:
                yield sweep
            sweep = Sweep(replace(latest, time_s=record.time_s), [record])
    if sweep:
        yield sweep
