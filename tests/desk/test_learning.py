import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from drivers.simulator.sweeps import sweeps_of
from onboard import InputError
from onboard.desk.learning import solids
from onboard.desk.learning.curve import MISSED, Curve, Mark, match
from onboard.desk.learning.frames import Box, Frame, find_frames, read_boxes
from onboard.desk.learning.scenes import paste
from onboard.desk.learning.strips import Strip
from onboard.detect.candidate import MODELS, WITNESSES
from onboard.detect.weights import SHIPPED_WEIGHTS, load_weights, shipped_weights
from tests.formats.writers import waterfall
from tests.kernels.naive import noise
from tests.support import assert_finds, replayed, sidewatch


@pytest.fixture(scope="module")
def frames(survey, records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    Image.fromarray(waterfall(list(sweeps_of(records)))).save(folder / "line.PNG")
    with (folder / "line.txt").open("w") as labels:
        for item in survey.truth():
            out = (
                (math.hypot(item["ground_range_m"], 4) + 0.7)
                / 60
                * (1 if item["side"] == "starboard" else -1)
            )
            print(0, 0.5 + out, (item["time"] - survey.start_time_s) * 1.5 / 80, 0.06, 0.03, file=labels)
    return folder


def test_the_scoring_rule():
    boxes = (Box(0.2, 0.2, 0.02, 0.05), Box(0.7, 0.7, 0.005, 0.005), Box(0.9, 0.1, 0.02, 0.02))
    marks = [Mark(0.6, 0.2, 0.2), Mark(0.9, 0.24, 0.2), Mark(0.5, 0.71, 0.7), Mark(0.7, 0.9, 0.125)]
    whole, partly = (match(Frame(Path("f.png"), "s", boxes, is_whole), marks) for is_whole in (True, False))
    assert whole.object_scores == [0.9, 0.5, MISSED]
    assert ([mark.score for mark in whole.false_alarms], partly.false_alarms) == ([0.7, 0.6], [])
    assert [Curve([whole, partly]).detection_rate(rate) for rate in (0, 1, 2)] == [1 / 3, 1 / 3, 2 / 3]


def test_evaluate(frames, tmp_path):
    result = sidewatch("evaluate", frames, "--out", tmp_path, "--jobs", 1)
    assert "all 4 100.0 (100-100)" in " ".join(result.out.split())
    assert {path.name for path in tmp_path.iterdir()} == {
        "summary.txt",
        "curve.png",
        "misses.png",
        "false-alarms.png",
    }
    assert sidewatch("evaluate", frames, "--out", tmp_path).status == 1


@pytest.mark.parametrize(
    "content",
    [
        b"0 0.5 0.25 0.1 0.2",
        b"\xef\xbb\xbf0 0.5 0.25 0.1 0.2 \r\n\r\n",
        "1\t0,5\t0,25\t0,1\t0,2\r\n".encode("utf-16"),
        b"# boxes\r0 5e-1 .25 0.1 0.2\r0 0.1 0.1 0.001 0.1\r",
    ],
)
def test_labels_as_people_save_them(content, tmp_path):
    (tmp_path / "a.txt").write_bytes(content)
    assert read_boxes(tmp_path / "a.txt") == (Box(0.5, 0.25, 0.1, 0.2),)


@pytest.mark.parametrize("line", ["0 0.5 0.5", "0 512 300 20 20", "0 nan 0.5 0.1 0.1"])
def test_a_bad_label_names_its_file_and_line(line, tmp_path):
    (tmp_path / "a.txt").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        read_boxes(tmp_path / "a.txt")


def test_adapted_weights_are_new_and_work(frames, survey, simulated_log, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    assert sidewatch("train", frames, "--out", tmp_path / "own.npz", "--steps", 30, "--jobs", 1).status == 0
    assert (tmp_path / "own.npz").stat().st_size < 300_000 > SHIPPED_WEIGHTS.stat().st_size
    (tmp_path / "own.toml").write_text(f'[detect]\nweights = "{tmp_path / "own.npz"}"')
    contacts = replayed(simulated_log, "--config", tmp_path / "own.toml")
    assert_finds(contacts, survey.truth())
    assert contacts != replayed(simulated_log)


def test_training_afresh_fits_every_number_whatever_the_number_of_processes(frames, monkeypatch):
    pytest.importorskip("torch", reason="needs the train extra")
    from onboard.desk.learning import training

    monkeypatch.setattr(training, "_SCORER_STRIPS", 80)
    monkeypatch.setattr(training, "_LONG_STRIPS", 25)
    weights = training.train(find_frames([frames]), training.Plan(steps=120))
    assert weights.scorer.terms["stages"].weights["shadow"] > 0
    assert all(weights.scorer.terms[name] != shipped_weights().scorer.terms[name] for name in MODELS)
    assert all(weights.scorer.terms[name].bias != 0 for name in WITNESSES)
    _, teacher = training.teachers_of(find_frames([frames]), 1)
    scorer = training.train_scorer(teacher, weights, training.Plan(jobs=2))
    assert (scorer.terms, scorer.floors) == (weights.scorer.terms, weights.scorer.floors)


def test_numba_runs_what_torch_trained():
    torch = pytest.importorskip("torch", reason="needs the train extra")
    from onboard.desk.learning.network import PROPOSER, VERIFIER, Model

    places = np.linspace((30.0, -6.0), (60.0, 200.0), 8)
    for layers, channels in ((PROPOSER, 1), (VERIFIER, 2)):
        standard, model = 5 * noise(8, 64, 80, channels), Model(layers, None, channels)
        squeezed = torch.tensor(standard / (np.abs(standard) + 8))
        model(squeezed, places)
        network = model.network()
        for expected in (model(squeezed, places), Model(layers, network)(squeezed, places)):
            np.testing.assert_allclose(
                network.run(standard[0], *places[0])[0], expected[0].detach(), atol=1e-4
            )


def test_a_step_of_muon_is_the_gradient_with_every_singular_value_made_one():
    torch = pytest.importorskip("torch", reason="needs the train extra")
    from onboard.desk.learning.descent import orthogonalised

    gradient = noise(8, 40) * np.geomspace(1, 0.1, 8, dtype=np.float32)[:, None]
    left, _, right = np.linalg.svd(gradient, full_matrices=False)
    np.testing.assert_allclose(orthogonalised(torch.tensor(gradient)), left @ right, atol=1e-3)
    assert not orthogonalised(torch.zeros(8, 40)).any()


@pytest.mark.parametrize("has_inner", [True, False])
def test_descent_fits_a_line(has_inner):
    torch = pytest.importorskip("torch", reason="needs the train extra")
    from onboard.desk.learning.descent import Descent

    torch.manual_seed(0)
    model, inputs, slopes = torch.nn.Linear(6, 3), torch.randn(50, 6), torch.randn(3, 6) / 5
    descent = Descent(model, [model.weight] * has_inner, 0.02, 1000)
    for _ in range(1000):
        descent.step((model(inputs) - inputs @ slopes.T - 0.3).square().mean())
    np.testing.assert_allclose(model.weight.detach(), slopes, atol=0.01)
    np.testing.assert_allclose(model.bias.detach(), 0.3, atol=0.01)


def test_blurring_takes_some_pictures_towards_their_local_means_and_leaves_blank_cells():
    torch = pytest.importorskip("torch")
    from onboard.desk.learning.network import blurred

    torch.manual_seed(0)
    picture = noise(12, 16) * (np.arange(16) > 3)
    means = sliding_window_view(np.pad(picture, 1, "edge"), (3, 3)).mean((2, 3))
    way = (means - picture) * (picture != 0)
    changes = blurred(torch.tensor(np.array([picture] * 100))).numpy() - picture
    parts = (changes * way).sum((1, 2)) / (way**2).sum()
    assert changes == pytest.approx(parts[:, None, None] * way, abs=1e-5)
    assert 0 <= parts.min() < 0.6 < parts.max() < 1
    assert 20 < np.sum(parts == 0) < 60


def test_weights_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "w.npz", version=np.array([print], object))
    with pytest.raises(InputError, match=r"w\.npz.*allow_pickle"):
        load_weights(tmp_path / "w.npz")


def test_a_pasted_object_casts_no_shadow_in_the_sonars_noise():
    pixels = np.full((400, 500), 100, np.float32)
    pixels[:, :60] = pixels[:, 300:] = 20
    strip = Strip(pixels.copy(), 0.06, np.full(400, 60, np.float32))
    paste(strip, partial(solids.reference, 1.0, 0.4), 60, np.random.default_rng(0))
    assert strip.pixels[:, 80:280].min() < 50
    assert strip.pixels[:, 330:] == pytest.approx(20, abs=0.5)
