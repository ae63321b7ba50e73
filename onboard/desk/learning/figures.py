"""The pictures of an evaluation: the curve, and sheets of the worst misses and false alarms."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageOps

from onboard.desk.learning.curve import MISSED, Curve, Mark
from onboard.desk.learning.frames import Frame, pixels_of

_RATES = np.geomspace(0.05, 8, 60).tolist()
_SHEET_COLUMNS, _SHEET_ROWS = 8, 6
_CELL = (192, 144)
_CELL_M = (7.5, 5.6)


def plot_curves(path: Path, curves: Mapping[str, Curve]) -> None:
    figure = Figure((6.4, 4.2), 110, layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(_RATES, [100 * curve.detection_rate(rate) for rate in _RATES], label=name)
        bounds = 100 * curve.intervals(_RATES, [np.ones(len(curve.object_scores), bool)])[0]
        axes.fill_between(_RATES, bounds[:, 0], bounds[:, 1], alpha=0.15)
    axes.set(
        xscale="log",
        xlim=(_RATES[0], _RATES[-1]),
        ylim=(0, 100),
        xlabel="False alarms a frame",
        ylabel="Objects found, %",
    )
    axes.set_xticks([0.1, 0.25, 0.5, 1, 2, 4], ["0.1", "0.25", "0.5", "1", "2", "4"])
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path)


def _draw_sheet(path: Path, marks: Sequence[tuple[Mark, Frame]]) -> None:
    sheet = Image.new("RGB", (_SHEET_COLUMNS * _CELL[0], _SHEET_ROWS * _CELL[1]))
    for index, (mark, frame) in enumerate(marks[: _SHEET_COLUMNS * _SHEET_ROWS]):
        pixels = pixels_of(frame)
        picture = Image.fromarray((pixels * (255 / max(float(pixels.max()), 1e-9))).astype(np.uint8))
        pixels_a_metre = picture.width / frame.range_m / (1 if frame.side else 2)
        x, y = mark.x * picture.width, mark.y * picture.height
        half_width, half_height = (metres * pixels_a_metre / 2 for metres in _CELL_M)
        cell = ImageOps.autocontrast(
            picture.crop((x - half_width, y - half_height, x + half_width, y + half_height)).resize(_CELL)
        ).convert("RGB")
        ImageDraw.Draw(cell).text(
            (3, 2),
            f"{frame.path.stem}  " + ("no contact" if mark.score == MISSED else f"{mark.score:.2f}"),
            "yellow",
        )
        sheet.paste(cell, (index % _SHEET_COLUMNS * _CELL[0], index // _SHEET_COLUMNS * _CELL[1]))
    sheet.save(path)


def draw_errors(misses_path: Path, false_alarms_path: Path, curve: Curve, min_score: float) -> None:
    misses = [
        (Mark(score, box.x, box.y), outcome.frame)
        for outcome in curve.outcomes
        for score, box in zip(outcome.object_scores, outcome.frame.boxes, strict=True)
        if score < min_score
    ]
    false_alarms = [(mark, outcome.frame) for outcome in curve.outcomes for mark in outcome.false_alarms]
    _draw_sheet(misses_path, sorted(misses, key=lambda item: item[0].score))
    _draw_sheet(false_alarms_path, sorted(false_alarms, key=lambda item: -item[0].score))
