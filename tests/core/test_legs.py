"""Routes over areas of every shape, for a sonar that sees the same everywhere."""

from itertools import pairwise

import numpy as np
import pytest
import shapely

from onboard.coverage.area import Region
from onboard.coverage.forecast import Profile, profile_of
from onboard.coverage.legs import Planner
from onboard.coverage.map import CoverageMap, Stretch
from onboard.schema.messages import Coverage
from onboard.schema.requests import Area

PERCENTS = np.array([0, 0, 40, *[90] * 15, 70, 30])
PROFILE = Profile(30.0, PERCENTS / 100, np.full(20, 0.01), PERCENTS / 100)
AREAS = {
    "tiny": [(0, 0), (6, 0), (6, 6), (0, 6)],
    "box": [(0, 0), (300, 0), (300, 200), (0, 200)],
    "slanted strip": [(0, 0), (700, 700), (690, 710), (-10, 10)],
    "corner": [(0, 0), (400, 0), (400, 100), (100, 100), (100, 400), (0, 400)],
    "large": [(0, 0), (2000, 0), (2000, 1500), (0, 1500)],
}


def fly(coverage, leg, percents=PERCENTS, step_m=50):
    start, end = (complex(*point) for point in leg)
    stops = np.linspace(start, end, int(abs(end - start) / step_m) + 2)
    for beam in 30j * (end - start) / abs(end - start) * np.array((1, -1)):
        for first, last in pairwise(stops):
            corners = [(one.real, one.imag) for one in (first, first + beam, last + beam, last)]
            common = {"source": "", "side": "port", "time": None, "duration_s": 1, "frame": "local"}
            stretch = Coverage(state="searched", near_m=0, far_m=30, footprint=corners, **common)
            coverage.add(Stretch(stretch, bytes(percents.tolist())))


@pytest.mark.parametrize("name", AREAS)
def test_a_plan_gives_what_it_promises_with_little_track(name):
    region, coverage, planner = Region(Area(AREAS[name], "local"), None), CoverageMap(), Planner()
    plan = planner.legs_over(region, coverage, PROFILE, 0.9, 0j)
    for leg in plan.legs:
        fly(coverage, leg)
    _, is_inside, chances = region.sample(coverage)
    assert plan.probability >= 0.895
    assert chances[is_inside].mean() == pytest.approx(plan.probability, abs=0.015)
    # Lines 25 m apart would see everything twice or more.
    assert (
        plan.length_m < shapely.Polygon(AREAS[name]).area / 25 + shapely.Polygon(AREAS[name]).length / 2 + 60
    )
    assert planner.legs_over(region, coverage, PROFILE, 0.88, 0j).legs == []


def test_a_sonar_that_sees_nothing_is_sent_nowhere():
    blind = PROFILE._replace(chances=np.zeros(20), best=np.zeros(20))
    plan = Planner().legs_over(Region(Area(AREAS["box"], "local"), None), CoverageMap(), blind, 0.9, None)
    assert (plan.legs, plan.probability) == ([], 0)


def test_an_area_is_worth_flying_to_however_far_off_it_is():
    region = Region(Area(AREAS["tiny"], "local"), None)
    plan = Planner().legs_over(region, CoverageMap(), PROFILE, 0.85, 5000j)
    assert len(plan.legs) == 1
    assert plan.length_m == pytest.approx(5000, abs=60)


@pytest.mark.parametrize("crest_deg", [0, 25, 90])
def test_over_ripples_it_takes_the_heading_that_sees_more(crest_deg):
    region, coverage, planner = Region(Area(AREAS["box"], "local"), None), CoverageMap(), Planner()
    here, lengths_m, shares = None, [], []
    while legs := planner.legs_over(region, coverage, profile_of(coverage, 30), 0.9, here).legs:
        start, here = (complex(*point) for point in legs[0])
        lengths_m.append(abs(here - start))
        shares.append(np.sin(np.angle(here - start) - np.radians(crest_deg)) ** 2)
        fly(coverage, legs[0], (PERCENTS * (0.3 + 0.7 * shares[-1])).astype(int), 8)
    assert np.average(shares, weights=lengths_m) > 0.75
    assert sum(lengths_m) < 3200
