from itertools import pairwise

import pytest

from drivers.records import SIDES, in_arrival_order
from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from onboard import Coverage, Detector
from onboard.core.budget import Governor
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.controls import SetEffort
from tests.support import assert_finds, detected, messages_of, replayed


def efforts_with(records, tile_s):
    """A tile's deadline is about 1.28 s. The clock moves on by `tile_s(number, level)` for each."""
    detector, now_s, efforts = Detector(), [0.0], []
    governor = Governor(0.25, lambda: now_s[0])

    def work(record):
        tiles = [message for message in detector.feed(record) if isinstance(message, Coverage)]
        for tile in tiles:
            now_s[0] += tile_s(len(efforts), tile.effort)
            efforts.append(tile.effort)
        return tiles

    for record in in_arrival_order(records):
        detector.feed(SetEffort(governor.level))
        governor.timed(work, record)
    return efforts, governor


def test_the_ladder_steps_down_before_a_deadline_is_missed_and_back_up(records):
    efforts, governor = efforts_with(records, lambda number, level: 0.5 + 0.25 * level if number < 6 else 0.1)
    assert efforts[:6] == sorted(efforts[:6], reverse=True)
    assert set(efforts[:6]) == {3, 2, 1}
    assert efforts[-1] == 2
    assert governor.late_tiles == 0


def test_a_missed_deadline_goes_straight_to_the_lowest_rung(records):
    efforts, governor = efforts_with(records, lambda number, level: 5 if number == 2 else 0.6)
    assert efforts[:4] == [3, 3, 3, 0]
    assert governor.late_tiles == 1


@pytest.mark.parametrize("level", range(FULL_EFFORT))
def test_every_rung_searches_the_whole_tile_and_is_reported(level, survey, records):
    assert_finds(detected([SetEffort(level), *records]), survey.truth())
    assert {m.effort for m in messages_of([SetEffort(level), *records]) if isinstance(m, Coverage)} == {level}


def test_replay_with_an_impossible_budget_still_finds_everything(survey, simulated_log, tmp_path):
    assert_finds(replayed(simulated_log, "--budget", 1e-6, "--out", tmp_path), survey.truth())


@pytest.mark.parametrize("tiles", [5, 6, 7, 8])
@pytest.mark.parametrize("first", [0, FULL_EFFORT])
def test_a_wreck_is_whole_across_a_change_of_grid(first, tiles):
    survey = Survey(Scene(objects=[SeabedObject("wreck", 14, 62, 40, 7, 1.3, 3, 2.0)]), length_m=110)
    change = SetEffort(FULL_EFFORT - first, dict.fromkeys(SIDES, round(tiles * 7.7 / 0.075)))
    (wreck,) = detected([SetEffort(first), change, *survey.records()])
    assert wreck["length_m"] == pytest.approx(40, rel=0.12)


def test_changing_the_grid_leaves_no_seam_and_a_replay_changes_it_at_the_same_ping(survey, records):
    flown, controls, messages = Detector(), [], []
    for record in in_arrival_order(records):
        messages += (new := flown.feed(record))
        if any(isinstance(message, Coverage) for message in new):
            controls.append(flown.change_effort(FULL_EFFORT * (len(controls) // 3 % 2)))
    messages += flown.flush()
    assert messages_of([*controls, *in_arrival_order(records)]) == messages
    tiles = [one for one in messages if isinstance(one, Coverage) and one.side == "port"]
    assert all(0 <= before.last_ping + 1 - after.first_ping <= 1 for before, after in pairwise(tiles))
    assert_finds(detected([*controls, *records]), survey.truth())
