"""Detection on the real frames, always scored by weights that never saw the survey."""

import argparse
import os
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.degradations import LAWS, TRAINED_FOR, UNSEEN
from benchmarks.inputs import real_frames
from benchmarks.pictures import crop_round
from benchmarks.timing import show
from onboard.desk.learning.curve import FALSE_ALARM_RATES, MISSED, Curve, marks_on, match
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.figures import plot_curves
from onboard.desk.learning.frames import Box, pixels_of
from onboard.desk.learning.training import Plan, teachers_of, train, train_scorer
from onboard.detect.effort import FULL_EFFORT
from onboard.detect.search import Method
from onboard.detect.weights import load_weights, save_weights
from onboard.schema.settings import Settings

TESTED_ON = ("2010", "2018")  # in the published protocol
SEEDS = (0, 1, 2)
STAGES = ("neutrosophic", "shadow", "diffusion")
CROP_M, CUT_LOG_M = 9.0, 20.0
# Contacts that score less matter only beyond 4 false alarms a frame, and would take most of the time.
LOWEST_SCORE = 0.22
RATES = [f"at {rate:g}" for rate in FALSE_ALARM_RATES]
JOBS = os.cpu_count()


@dataclass(frozen=True)
class Trial:
    folds: Path
    left_out: tuple = TESTED_ON
    seed: int = 0
    without: str | None = None
    has_network: bool = True
    effort: int = FULL_EFFORT
    degradation: str | None = None

    @property
    def path(self):
        parts = (
            "not",
            *self.left_out,
            "seed",
            str(self.seed),
            *(["no", self.without] if self.without else []),
        )
        return self.folds / f"{'-'.join(parts)}.npz"

    def weights(self):
        """Trained first, if they are not there. With a stage left out, only the scorer is fitted again."""
        if not self.path.exists():
            frames, plan = (
                [frame for frame in real_frames() if frame.survey not in self.left_out],
                Plan(seed=self.seed, jobs=JOBS),
            )
            if self.without:
                whole = replace(self, without=None).weights()
                weights = replace(
                    whole, scorer=train_scorer(teachers_of(frames, JOBS)[1], whole, plan, self.without)
                )
            else:
                weights = train(frames, plan)
            self.folds.mkdir(parents=True, exist_ok=True)
            save_weights(self.path, weights)
        return load_weights(self.path)

    def method(self, min_score=LOWEST_SCORE):
        return Method(min_score, self.weights(), self.has_network, without=self.without)

    def frames(self):
        return [frame for frame in real_frames() if frame.survey in self.left_out]


def outcome_of(frame, trial, method):
    seen, pixels = frame, pixels_of(frame)
    if trial.degradation:
        random = np.random.default_rng(list(frame.path.name.encode()))
        seen, pixels = (LAWS | TRAINED_FOR | UNSEEN)[trial.degradation](
            frame, pixels.astype(np.float32), random
        )
    return match(frame, marks_on(seen, pixels, Settings(), method, trial.effort))


@cache
def curve_of(trial):
    return Curve(
        list(in_parallel(partial(outcome_of, trial=trial, method=trial.method()), trial.frames(), JOBS))
    )


def objects_where(curve, is_chosen):
    return np.array(
        [is_chosen(outcome.frame, box) for outcome in curve.outcomes for box in outcome.frame.boxes]
    )


def figures(curve, chosen=None):
    return [100 * curve.detection_rate(rate, chosen) for rate in FALSE_ALARM_RATES]


def row(name, curve):
    found, false_alarms = curve.at_score(0.5)
    return [name, *(f"{share:.1f}" for share in (*figures(curve), 100 * found)), f"{false_alarms:.2f}"]


def show_rows(title, rows):
    show(title, ["", *RATES, "by default", "false alarms"], rows)


def spread(values, digits=1):
    return [
        f"{np.mean(one):.{digits}f} ({min(one):.{digits}f}-{max(one):.{digits}f})"
        for one in np.transpose(values)
    ]


def protocol(folds, plot):
    curves = {
        has_network: [curve_of(Trial(folds, seed=seed, has_network=has_network)) for seed in SEEDS]
        for has_network in (True, False)
    }
    rows = [
        [name, *spread([figures(curve) for curve in curves[has_network]])]
        for name, has_network in (("networks on", True), ("networks off", False))
    ]
    groups = {
        f"survey {survey}": lambda frame, _, survey=survey: frame.survey == survey for survey in TESTED_ON
    }
    for third, name in enumerate(("near", "middle", "far")):
        groups[f"{name} third of the range"] = lambda _, box, third=third: (
            min(int(6 * abs(box.x - 0.5)), 2) == third
        )
    for name, is_chosen in groups.items():
        chosen = objects_where(curves[True][0], is_chosen)
        rows.append(
            [f"{name}: {chosen.sum()} objects", *spread([figures(curve, chosen) for curve in curves[True]])]
        )
    show(f"The published protocol: mean and range of {len(SEEDS)} seeds", ["", *RATES], rows)
    rows = [
        [
            f"{name} {score:g}",
            *(
                spread([[scale * curve.at_score(score)[index]] for curve in curves[has_network]], digits)[0]
                for index, scale, digits in ((0, 100, 1), (1, 1, 2))
            ),
        ]
        for name, has_network, scores in (
            ("networks on", True, (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)),
            ("networks off", False, (0.5,)),
        )
        for score in scores
    ]
    show("By min_score", ["", "found %", "false alarms a frame"], rows)
    print(
        "95% bootstrap intervals of the first seed:",
        (100 * curves[True][0].intervals(FALSE_ALARM_RATES, [np.ones(len(chosen), bool)])[0])
        .round()
        .tolist(),
    )
    if plot:
        plot_curves(plot, {"networks on": curves[True][0], "networks off": curves[False][0]})


def firsts_in_crops(frame, method):
    """For each object alone in a one-sided crop, whether the best contact is that object."""
    pixels, random, firsts = pixels_of(frame), np.random.default_rng(0), []
    for box in frame.boxes:
        crop = crop_round(frame, pixels, box, CROP_M, random)
        if len(crop.boxes) == 1:
            rows, columns = crop.pixels.shape
            top, bottom, left, right = crop.boxes[0]
            centre = ((left + right) / 2 / columns, (top + bottom) / 2 / rows)
            alone = Box(*centre, (right - left) / columns, (bottom - top) / rows)
            one_sided = replace(frame, boxes=(alone,), range_m=CROP_M, side="starboard")
            marks = marks_on(one_sided, crop.pixels, Settings(), method)
            firsts.append(bool(marks) and match(one_sided, [max(marks)]).object_scores[0] != MISSED)
    return firsts


def surveys(folds, _):
    """2010 is scored by the published protocol's first seed."""
    others = [Trial(folds), *(Trial(folds, (survey,)) for survey in ("2015", "2017", "2021"))]
    four = Curve([one for trial in others for one in curve_of(trial).outcomes if one.frame.survey != "2018"])
    rows = [row("all four", four)]
    for trial in others:
        chosen = objects_where(four, lambda frame, _, trial=trial: frame.survey in trial.left_out)
        rows.append([trial.left_out[0], *(f"{share:.1f}" for share in figures(four, chosen)), "", ""])
    show_rows("Each survey left out in turn", rows)
    firsts = [
        is_first
        for trial in others
        for part in map(
            partial(firsts_in_crops, method=trial.method(0.0)),
            [frame for frame in trial.frames() if frame.boxes and frame.survey != "2018"],
        )
        for is_first in part
    ]
    print(f"An object is first in {np.mean(firsts):.1%} of {len(firsts)} crops of {CROP_M:g} m.")


def scores_at_an_end(frame, method, margin_m):
    """For each object, its score in a log that starts or stops so far from its centre."""
    pixels, scores = pixels_of(frame), []
    rows, rows_a_metre = len(pixels), pixels.shape[1] / (2 * frame.range_m)
    for box in frame.boxes:
        before_m, after_m = (margin_m, CUT_LOG_M) if box.y < 0.5 else (CUT_LOG_M, margin_m)
        top = max(int(box.y * rows - before_m * rows_a_metre), 0)
        cut = pixels[top : int(box.y * rows + after_m * rows_a_metre)]
        marks = marks_on(frame, cut, Settings(), method)
        in_frame = [mark._replace(y=(top + mark.y * len(cut)) / rows) for mark in marks]
        scores += match(replace(frame, boxes=(box,)), in_frame).object_scores
    return scores


def ends(folds, _):
    trial = Trial(folds)
    method, frames = trial.method(0.5), [frame for frame in trial.frames() if frame.boxes]
    for margin_m in (0.4, 0.8, 1.2, 5.0):
        scores = np.concatenate([scores_at_an_end(frame, method, margin_m) for frame in frames])
        print(f"{margin_m:g} m from the end of a log, {np.mean(scores != MISSED):.1%} are found by default.")


def laws(folds, _):
    show_rows("Amplitude laws", [row(name, curve_of(Trial(folds, degradation=name))) for name in LAWS])


def degradations(folds, _):
    for title, names in (("Like training", TRAINED_FOR), ("Never trained for", UNSEEN)):
        show_rows(title, [row(name, curve_of(Trial(folds, degradation=name))) for name in names])


def ablation(folds, _):
    for title, changes in (
        ("networks on", {}),
        ("networks off", {"has_network": False}),
        ("networks off, with salt and pepper", {"has_network": False, "degradation": "2% salt and pepper"}),
    ):
        show_rows(
            f"Without a stage: {title}",
            [
                row(stage or "nothing", curve_of(Trial(folds, without=stage, **changes)))
                for stage in (None, *STAGES)
            ],
        )


def efforts(folds, _):
    show_rows(
        "Effort", [row(level, curve_of(Trial(folds, effort=level))) for level in range(FULL_EFFORT + 1)]
    )


def main():
    parts = {part.__name__: part for part in (protocol, surveys, ends, laws, degradations, ablation, efforts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folds", type=Path, default=Path("build/folds"), help="trained here if missing")
    parser.add_argument("--plot", type=Path, help="write the curves to this picture")
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.folds, arguments.plot)


if __name__ == "__main__":
    main()
