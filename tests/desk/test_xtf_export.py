"""What `sidewatch export` makes of pings that a tidy log would not hold."""

from dataclasses import replace

import pytest

from drivers.records import Mount, Ping, in_arrival_order
from drivers.simulator.survey import Survey
from drivers.simulator.xtf_writer import xtf_bytes
from onboard import read_log
from onboard.desk.xtf_export import export_sweeps
from onboard.schema.settings import NavigationSettings


@pytest.fixture(scope="module")
def line():
    return list(in_arrival_order(Survey(length_m=10, samples=100).records()))


def exported(records):
    return list(export_sweeps([records], NavigationSettings()))


def test_sides_that_arrive_in_bursts_are_paired_by_their_times(line):
    def arrival_s(record):
        lag_s = 0.25 * (isinstance(record, Ping) and record.side == "port")
        return (record.time_s + lag_s) // 0.5 * 0.5 - lag_s

    sweeps, tidy = exported(sorted(line, key=arrival_s)), exported(line)
    assert [[ping.time_s for ping in one.pings] for one in sweeps] == [[one.pose.time_s] * 2 for one in tidy]


def test_positions_go_on_after_the_clock_steps_back(line):
    half = len(line) // 6 * 3
    stepped = [*line[:half], *(replace(one, time_s=one.time_s - 100) for one in line[half:])]
    norths = ([one.pose.latitude for one in exported(records)] for records in (stepped, line))
    assert next(norths) == pytest.approx(next(norths), abs=2e-6)


def test_each_side_keeps_its_mount_and_its_kind_of_range(line, tmp_path):
    mounts = {"port": Mount(0.5, -0.25), "starboard": Mount(0.5, 0.25)}
    records = [
        replace(one, mount=mounts[one.side], is_ground_range=True) if isinstance(one, Ping) else one
        for one in line
    ]
    (path := tmp_path / "out.xtf").write_bytes(b"".join(xtf_bytes(exported(records))))
    pings = [one for one in in_arrival_order(read_log(path)) if isinstance(one, Ping)]
    assert {(one.side, one.mount, one.is_ground_range) for one in pings} == {
        (*pair, True) for pair in mounts.items()
    }
