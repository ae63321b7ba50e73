"""Detection on the real frames, each survey scored by weights that never saw it."""

import argparse
import os
import time
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.degradations import TRAINED_FOR, UNSEEN
from benchmarks.inputs import real_data, real_frames
from benchmarks.pictures import crop_round
from benchmarks.timing import run_apart, show
from onboard.desk.learning.curve import FALSE_ALARM_RATES, MISSED, Curve, marks_on, match
from onboard.desk.learning.evaluation import in_parallel, outcome_of, summary
from onboard.desk.learning.figures import plot_curves
from onboard.desk.learning.frames import Box, pixels_of
from onboard.detect.effort import FULL_EFFORT
from onboard.detect.pipeline import Method
from onboard.detect.search import Recipe
from onboard.detect.verifier import Verifier
from onboard.settings import DetectSettings, Settings

CANDIDATES_A_SIDE = 20
CROP_M = 9.0
ABLATIONS = {
    "neutrosophic T (the local mean)": {"smoothing_radius": 0, "is_enhanced": False},
    "beta enhancement": {"is_enhanced": False},
    "shadow gating and evidence": {"is_shadow_gated": False, "saliency_floor": 6.0, "bias": -8.0},
    "diffusion stage": {
        **dict.fromkeys(("density_weight", "sparsity", "dissimilarity", "continuation"), 0.0),
        "saliency_floor": 3.0,
        "bias": -10.0,
    },
    "diffusion distance alone": {"dissimilarity": 0.0},
    "fractal term": {"fractal": 0.0},
    "clutter terms": {"continuation": 0.0, "blank": 0.0, "roughness": 0.0},
}
verifier_at = cache(Verifier)


@dataclass(frozen=True)
class Trial:
    folds: Path | None  # None turns the verifier off
    recipe: Recipe = field(default_factory=Recipe)
    effort: int = FULL_EFFORT
    degradation: str | None = None

    def method(self, survey, min_score):
        verifier = self.folds and verifier_at(self.folds / f"verifier-{survey}.npz")
        return Method(min_score, verifier, self.recipe)


def marks_of(frame, trial, min_score):
    pixels = pixels_of(frame)
    if trial.degradation:
        random = np.random.default_rng(list(frame.path.name.encode()))
        frame, pixels = (TRAINED_FOR | UNSEEN)[trial.degradation](frame, pixels.astype(np.float32), random)
    return marks_on(frame, pixels, Settings(), trial.method(frame.survey, min_score), trial.effort)


def all_marks(frames, trial, min_score=0.0):
    return list(in_parallel(partial(marks_of, trial=trial, min_score=min_score), frames, os.cpu_count()))


def curve_of(frames, trial):
    """Contacts that score under 0.15 matter only beyond 4 false alarms a frame, and take most of the time."""
    return Curve(list(map(match, frames, all_marks(frames, trial, 0.15))))


def rates(curve, at=FALSE_ALARM_RATES):
    return [f"{100 * curve.detection_rate(rate):.1f}" for rate in at]


def ceiling(frames, marks):
    """The share of objects among each side's strongest candidates."""
    scores = []
    for frame, own in zip(frames, marks, strict=True):
        sides = (sorted((mark for mark in own if (mark.x > 0.5) == side), reverse=True) for side in (0, 1))
        scores += match(frame, [mark for side in sides for mark in side[:CANDIDATES_A_SIDE]]).object_scores
    return np.mean(np.array(scores) != MISSED)


def firsts_in_crops(frame, trial):
    """For each object alone in a one-sided crop, whether the best contact is that object."""
    if not frame.boxes:
        return []
    pixels, random, firsts = pixels_of(frame), np.random.default_rng(0), []
    for box in frame.boxes:
        crop = crop_round(frame, pixels, box, CROP_M, random)
        if len(crop.boxes) == 1:
            rows, columns = crop.pixels.shape
            top, bottom, left, right = crop.boxes[0]
            centre = ((left + right) / 2 / columns, (top + bottom) / 2 / rows)
            alone = Box(*centre, (right - left) / columns, (bottom - top) / rows)
            one_sided = replace(frame, boxes=(alone,), range_m=CROP_M, side="starboard")
            marks = marks_on(one_sided, crop.pixels, Settings(), trial.method(frame.survey, 0.0))
            firsts.append(bool(marks) and match(one_sided, [max(marks)]).object_scores[0] != MISSED)
    return firsts


def headline(frames, folds, plot):
    curves = {}
    for name, trial in (("with the verifier", Trial(folds)), ("verifier off", Trial(None))):
        weights = trial.folds and str(trial.folds / "verifier-{survey}.npz")
        settings = Settings(detect=DetectSettings(verifier=bool(weights), weights=weights))
        curves[name] = Curve(
            list(in_parallel(partial(outcome_of, settings=settings), frames, os.cpu_count()))
        )
        crops = in_parallel(partial(firsts_in_crops, trial=trial), frames, os.cpu_count())
        firsts = [is_first for part in crops for is_first in part]
        print(f"\n== {name}\n{summary(curves[name])}")
        held = ceiling(frames, all_marks(frames, trial))
        print(f"{CANDIDATES_A_SIDE} candidates a side hold {100 * held:.1f}%.")
        print(f"Ranked first in {100 * np.mean(firsts):.1f}% of {len(firsts)} crops of {CROP_M:g} m.")
    if plot:
        plot_curves(plot, curves)


def degradations(frames, folds, _):
    rows = []
    for name in (None, *TRAINED_FOR, *UNSEEN):
        curve = curve_of(frames, Trial(folds, degradation=name))
        found, false_alarms = curve.at_score(0.5)
        trained = "-" if name is None else "yes" if name in TRAINED_FOR else "no"
        rows.append(
            [name or "none", trained, *rates(curve, [1]), f"{100 * found:.1f}", f"{false_alarms:.2f}"]
        )
    show("Degradations", ["", "in training", "% at 1", "% by default", "false alarms by default"], rows)


def ablation(frames, *_):
    rows = [
        [name, *rates(Curve(list(map(match, frames, all_marks(frames, Trial(None, Recipe(**changes)))))))]
        for name, changes in ({"nothing": {}} | ABLATIONS).items()
    ]
    show("Ablation, with the verifier off", ["without", *map(str, FALSE_ALARM_RATES)], rows)


def efforts(frames, folds, _):
    rows = [[level, *rates(curve_of(frames, Trial(folds, effort=level)))] for level in range(FULL_EFFORT + 1)]
    show("Effort", ["level", *map(str, FALSE_ALARM_RATES)], rows)


def main():
    parts = {part.__name__: part for part in (headline, degradations, ablation, efforts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folds", type=Path, default=Path("build/folds"), help="trained here if missing")
    parser.add_argument("--plot", type=Path, help="write the curves to this picture")
    arguments, frames = parser.parse_args(), real_frames()
    if not all((arguments.folds / f"verifier-{frame.survey}.npz").exists() for frame in frames):
        print(f"{time.strftime('%H:%M')} training a verifier without each survey in turn", flush=True)
        options = ("--partly-labelled", "2015", "--leave-one-out", "--overwrite")
        run_apart("train", real_data() / "frames", *options, "--out", arguments.folds / "verifier.npz")
    for name in arguments.only:
        parts[name](frames, arguments.folds, arguments.plot)


if __name__ == "__main__":
    main()
