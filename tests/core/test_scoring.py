import pytest

from onboard.detect.scoring import Crowding, allowing_for_nadir, blended, score_of


def test_the_network_ranks_but_cannot_veto_strong_evidence():
    assert score_of(blended(-20, 3.5)) > 0.5 > score_of(blended(-20, 2.5))
    assert blended(4, 3.5) > blended(-20, 3.5)


def test_only_weak_candidates_near_a_known_nadir_get_the_benefit_of_the_doubt():
    assert allowing_for_nadir(-2, 5, 4) == pytest.approx(-1.4)
    assert [allowing_for_nadir(*case) for case in ((2, 5, 4), (-2, 20, 4), (-2, 5, 0))] == [2, -2, -2]


def test_a_strong_echo_in_the_water_column_is_reported_but_ranks_below_one_on_the_seabed():
    assert 0 < allowing_for_nadir(4, 3, 4) < allowing_for_nadir(2, 5, 4)


def test_a_boulder_field_raises_the_bar_until_it_is_left_behind():
    crowding, boulders = Crowding(), [0.5, 1.0, 1.5, 2.0, 2.5]
    bars = [crowding.bar(along_m, 30, boulders) for along_m in range(0, 120, 6)]
    assert bars[:7] == [0] * 7
    assert bars == sorted(bars)
    assert bars[-1] == 2.5
    assert crowding.bar(200, 30, boulders) == 0
