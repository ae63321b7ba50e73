"""Pairs the two sides of each ping with the pose of that moment, as most formats store them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from drivers.records import POSE_FIELDS, Ping, Pose, Record, in_arrival_order


@dataclass
class Sweep:
    pose: Pose
    pings: list[Ping]


def sweeps_of(records: Iterable[Record]) -> Iterator[Sweep]:
    latest = Pose(0.0)
    sweep: Sweep | None = None
    for record in in_arrival_order(records):
        if isinstance(record, Pose):
            for name in POSE_FIELDS:
                if (value := getattr(record, name)) is not None:
                    setattr(latest, name, value)
        elif sweep and all(ping.side != record.side for ping in sweep.pings):
            sweep.pings.insert(record.side == "starboard", record)
        else:
            if sweep:
                yield sweep
            sweep = Sweep(replace(latest, time_s=record.time_s), [record])
    if sweep:
        yield sweep
