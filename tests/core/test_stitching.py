"""Which findings of one pass are one object."""

from itertools import permutations

import numpy as np
import pytest

from onboard.contacts.measure import measure
from onboard.contacts.stitch import Stitcher
from onboard.detect.finding import Chip, Finding
from onboard.detect.morphology import row_spans


def bright(score, cell_m, length_m, is_large=False):
    """A square of this size, with its corner 10 m along and 15 m out."""
    cells = round(length_m / cell_m)
    highlight = np.pad(np.ones((cells, cells), bool), 8)
    chip = Chip(10 - 8 * cell_m, 15 - 8 * cell_m, cell_m, 1 + highlight.astype(np.float32))
    spans = row_spans(highlight) if is_large else None
    return Finding(score, chip, highlight, np.zeros_like(highlight), (9, 9), 4.0, 30.0, spans)


@pytest.mark.parametrize(
    ("large_score", "score", "length_m", "contacts"),
    [(0.6, 0.98, 1.0, 2), (0.6, 0.7, 1.0, 1), (0.95, 0.98, 1.0, 1), (0.6, 0.98, 3.0, 1)],
)
def test_only_a_far_surer_compact_object_stays_apart_from_the_large_one_round_it(
    large_score, score, length_m, contacts
):
    for findings in permutations((bright(large_score, 0.48, 12, True), bright(score, 0.06, length_m))):
        stitcher, numbers = Stitcher(), set()
        for finding in findings:
            if stitched := stitcher.add(finding, measure(finding, 4.0), 11.5):
                numbers = (numbers | {stitched[0].number}) - set(stitched[1])
        assert len(numbers) == contacts


def test_an_object_just_beyond_the_shadow_of_another_is_a_contact_of_its_own():
    near, far = bright(0.9, 0.12, 0.6), bright(0.7, 0.12, 0.6)
    near.shadow[8:13, 13:] = True
    far.chip.slant_m += 1.7
    for findings in permutations((near, far)):
        stitcher = Stitcher()
        stitched = [stitcher.add(finding, measure(finding, 4.0), 11.5) for finding in findings]
        assert [(piece.number, absorbed) for piece, absorbed in filter(None, stitched)] == [(1, []), (2, [])]


@pytest.mark.parametrize(("beyond_m", "contacts"), [(0.0, 1), (1.2, 2)])
def test_a_floating_objects_shadow_is_no_second_contact(beyond_m, contacts):
    floating, dark = bright(0.9, 0.24, 0.5), bright(0.7, 0.24, 0.5)
    floating.shadow[8:10, 14:] = dark.shadow[8:10, 14:] = True
    dark.highlight[:] = False
    dark.chip.slant_m += beyond_m
    for findings in permutations((floating, dark)):
        stitcher = Stitcher()
        stitched = [stitcher.add(finding, measure(finding, 4.0), 11.5) for finding in findings]
        assert len({piece.number for piece, _ in filter(None, stitched)}) == contacts


@pytest.mark.parametrize("scores", [(0.9, 0.7), (0.7, 0.9)])
def test_a_floating_object_keeps_its_place_and_takes_the_higher_score(scores):
    floating, dark = (bright(score, 0.24, 0.5) for score in scores)
    floating.shadow[8:10, 14:] = dark.shadow[8:10, 14:] = True
    dark.highlight[:] = False
    for findings in permutations((floating, dark)):
        stitcher = Stitcher()
        stitched = [stitcher.add(finding, measure(finding, 4.0), 11.5) for finding in findings]
        piece, absorbed = list(filter(None, stitched))[-1]
        assert (piece.number, absorbed, piece.score) == (1, [], 0.9)
        assert piece.shape.slant_m == pytest.approx(15.25, abs=0.15)
        assert piece.best_view is floating
