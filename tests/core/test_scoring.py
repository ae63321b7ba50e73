"""The scorer, the networks, and the file that holds them."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import json, structs
from numpy.testing import assert_allclose, assert_array_equal

from onboard import DetectSettings, InputError, Settings
from onboard.detect.candidate import CANDIDATE, DEPTHS, FEATURES, LARGE, PROPOSED, STAGES, VERIFIED
from onboard.detect.effort import LADDER
from onboard.detect.maps import maps_of
from onboard.detect.network import Layer, Network
from onboard.detect.scorer import Floors, Scorer, Terms
from onboard.detect.search import Method, Search
from onboard.detect.view import Viewer
from onboard.detect.weights import View, load_weights, save_weights, shipped_weights
from onboard.swath.still import picture_tiles
from tests.kernels import naive
from tests.kernels.naive import noise
from tests.support import detected


def test_a_candidate_is_weighed_by_the_features_of_its_depth():
    shipped, candidates = shipped_weights().scorer, np.zeros(len(DEPTHS), CANDIDATE)
    scorer = Scorer({depth: shipped.terms[depth] for depth in DEPTHS}, shipped.floors)
    for index, name in enumerate(FEATURES):
        candidates[name] = noise(len(DEPTHS), seed=index)
    candidates["depth"] = range(len(DEPTHS))
    unweighed = {
        (depth, name) for depth in DEPTHS for name in DEPTHS[depth] - scorer.terms[depth].weights.keys()
    }
    shadows = ("shadow", "shadow_length", "nadir_shadow", "nadir_dark_before")
    assert unweighed == {("verified", name) for name in shadows}
    expected = [
        scorer.terms[depth].bias + sum(scorer.terms[depth].weights.get(name, 0) * one[name] for name in names)
        for one, (depth, names) in zip(candidates, DEPTHS.items(), strict=True)
    ]
    assert_allclose(scorer.logits(candidates), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("depth", "highlight", "verdict", "logit"),
    [
        (VERIFIED, 2, 3, 1),
        (VERIFIED, 6, 3, 4),
        (VERIFIED, 6, 9, 6),
        (STAGES, 6, 9, 1),
        (PROPOSED, 6, 9, 4),
        (LARGE, 6, 9, 1),
    ],
)
def test_a_sure_witness_speaks_for_a_candidate_that_it_has_seen(depth, highlight, verdict, logit):
    witnesses = {"stages alone": Terms(-2, {"highlight": 1}), "verifier alone": Terms(-3, {"verdict": 1})}
    scorer = Scorer(dict.fromkeys(DEPTHS, Terms(1, {})) | witnesses, shipped_weights().scorer.floors)
    candidates = np.zeros(1, CANDIDATE)
    candidates[["depth", "highlight", "verdict"]] = depth, highlight, verdict
    assert scorer.logits(candidates).tolist() == [logit]


@pytest.mark.parametrize("name", ["proposer", "verifier"])
@pytest.mark.parametrize("place", [(0.0, 0.0), (30.0, -6.0), (60.0, 200.0)])
def test_the_networks(name, place):
    weights = shipped_weights()
    network = getattr(weights, name)
    standard = 5 * noise(weights.view.rows, weights.view.columns, network.inputs)
    assert_allclose(
        network.run(standard, *place)[0],
        naive.network(network.layers, network.matrices, standard, *place),
        atol=1e-3,
    )


@pytest.mark.parametrize(("verdict", "conviction"), [(-1.5, 0), (2.5, 2.5), (9, 4.6)])
def test_a_firm_verdict_counts_again_as_far_as_was_taught(verdict, conviction):
    pixels = np.random.default_rng(0).gamma(4, 20, (200, 500))
    pixels[60:76, 200:210] *= 4
    pixels[60:76, 210:250] *= 0.1
    constant = Network([Layer(1, 1, 1)], [np.array([[0]] * shipped_weights().view.channels + [[verdict]])])
    search = Search(Method(0.5, replace(shipped_weights(), verifier=constant)))
    candidates = search.run(next(picture_tiles(pixels, 30.0)), LADDER[-1]).candidates
    verified = candidates[candidates["depth"] == VERIFIED]
    assert verified[["verdict", "conviction"]][0].tolist() == pytest.approx((verdict, conviction))


@pytest.mark.parametrize(
    ("proposal", "logit", "is_verified"), [(1, -1, True), (1, -9, True), (-3, -1, False), (-3, 1, True)]
)
def test_what_the_proposer_doubts_is_verified_only_if_it_would_be_reported(proposal, logit, is_verified):
    pixels = np.random.default_rng(0).gamma(4, 20, (200, 500))
    pixels[60:76, 200:210] *= 4
    pixels[60:76, 210:250] *= 0.1
    weights = shipped_weights()
    *inner, last = weights.proposer.matrices
    constant = Network(weights.proposer.layers, [*inner, np.vstack((0 * last[:-1], [[proposal]]))])
    scorer = Scorer(dict.fromkeys(DEPTHS, Terms(logit, {})), Floors(saliency=10, proposal=-2, verifying=-2))
    search = Search(Method(0.5, replace(weights, proposer=constant, scorer=scorer)))
    candidates = search.run(next(picture_tiles(pixels, 30.0)), LADDER[-1]).candidates
    assert len(candidates)
    assert (VERIFIED in candidates["depth"]) == is_verified


def test_the_verifier_is_told_where_its_view_lies():
    # A candidate in column 20 of the 24 cm grid is 80 fine cells out, and the view starts 22 before it.
    assert View(zoom=2, rows=48, columns=64, lead=22).bottom_and_left(30.0, 20) == (60.0, 58.0)


def test_the_verifiers_view_is_the_tile_in_finer_cells():
    tile = next(picture_tiles(np.random.default_rng(0).gamma(4, 20, (200, 500)), 30.0))
    maps, view = maps_of(tile), View(zoom=1, rows=32, columns=64, lead=20)
    expected = np.pad(maps.standard, 16)[5:37, 116:180]
    assert_allclose(Viewer(tile, maps, view).at(2, 60)[..., 0], expected, rtol=0.15, atol=0.01)
    fine = Viewer(tile, maps, View(zoom=2, rows=64, columns=128, lead=40)).at(2, 60)[..., 0]
    assert np.corrcoef(naive.blocks(fine, 2, 2).mean(axis=(1, 3)).ravel(), expected.ravel())[0, 1] > 0.95


@pytest.mark.parametrize(("row", "column"), [(20, 60), (2, 1), (46, 122)])
def test_the_second_channel_ranks_each_cell_among_the_tiles_seabed(row, column):
    tile = next(picture_tiles(np.random.default_rng(0).gamma(4, 20, (200, 500)), 30.0))
    maps, view = maps_of(tile), View(zoom=1, rows=32, columns=64, lead=20)
    both = Viewer(tile, maps, structs.replace(view, channels=2)).at(row, column)
    assert_array_equal(both[..., :1], Viewer(tile, maps, view).at(row, column))
    padded = np.pad(tile.level[:, : tile.columns], 64, constant_values=np.nan)
    levels = padded[2 * row + 49 : 2 * row + 81, 2 * column + 44 : 2 * column + 108]
    darker = np.mean(tile.level[tile.mask] < levels[..., None], axis=2)
    shares = np.where(np.isnan(levels), 0.5, darker)
    assert_allclose(1 / (1 + np.exp(-both[..., 1] / 2.2)), shares, atol=0.04)


def test_a_view_that_names_no_channels_has_one():
    assert json.decode(b'{"zoom":2,"rows":48,"columns":64,"lead":22}', type=View).channels == 1


def test_a_verifier_must_take_the_channels_of_its_view():
    one = Network([Layer(1, 1, 1)], [np.zeros((2, 1))])
    with pytest.raises(ValueError, match="layer 0 is damaged"):
        replace(shipped_weights(), verifier=one, view=View(1, 16, 16, 4, channels=2))


def test_a_weights_file_describes_its_own_layers(records, tmp_path):
    layers = [Layer(3, 5, 7, stride=2, padding=2, dilation=2), Layer(8, 6, 1)]
    matrices = [noise(16, 7), noise(8 * 6 * 7 + 1, 1) / 20]
    own = replace(shipped_weights(), verifier=Network(layers, matrices), view=View(1, 16, 16, 4))
    save_weights(tmp_path / "own.npz", own)
    standard = noise(16, 16)
    assert_allclose(
        load_weights(tmp_path / "own.npz").verifier.run(standard)[0],
        naive.network(layers, matrices, standard),
        atol=1e-4,
    )
    assert detected(records, Settings(detect=DetectSettings(weights=str(tmp_path / "own.npz")))) != detected(
        records
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": np.array(3)}, "newer sidewatch"),
        ({"verifier1": np.zeros((3, 3))}, "layer 1 is damaged"),
        ({"description": np.frombuffer(b"{}", np.uint8)}, "missing"),
        ({"extra": np.zeros(9 << 20, np.uint8)}, "more than 8 MB"),
    ],
)
def test_damaged_weights_are_refused_by_name(change, cause, tmp_path):
    save_weights(tmp_path / "w.npz", shipped_weights())
    np.savez_compressed(tmp_path / "bad.npz", **(dict(np.load(tmp_path / "w.npz")) | change))
    with pytest.raises(InputError, match=rf"bad\.npz.*{cause}"):
        load_weights(tmp_path / "bad.npz")


def test_with_the_verifier_off_no_network_runs(records, monkeypatch):
    monkeypatch.delattr(Network, "run")
    assert detected(records, Settings(detect=DetectSettings(verifier=False)))
