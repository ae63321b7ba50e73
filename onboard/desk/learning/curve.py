"""The scoring rule: contacts against labelled boxes, as detection rate against false alarms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drivers.sonar import picture
from onboard.core.detector import Detector
from onboard.desk.learning.frames import Frame
from onboard.detect.effort import FULL_EFFORT
from onboard.detect.search import Method
from onboard.schema.controls import SetEffort
from onboard.schema.settings import Settings

FALSE_ALARM_RATES = (0.25, 0.5, 1.0, 4.0)
MISSED = -1.0
_SMALLEST_RADIUS = 0.012
_RESAMPLES = 300


class Mark(NamedTuple):
    """A contact, placed in fractions of the frame."""

    score: float
    x: float
    y: float


@dataclass
class Outcome:
    """What the detector made of one frame."""

    frame: Frame
    object_scores: list[float]  # for each box, the score of its hit, or MISSED
    false_alarms: list[Mark]
    length_m: float = 0.0  # of the frame, along track


def marks_on(
    frame: Frame, pixels: np.ndarray, settings: Settings, method: Method, effort: int = FULL_EFFORT
) -> list[Mark]:
    """Run one frame through the streaming core, as one log."""
    detector, range_m, side = Detector(settings, method=method), frame.range_m, frame.side
    detector.feed(SetEffort(effort))
    for record in picture.pings_of(pixels, range_m, side):
        detector.feed(record)
    detector.flush()
    marks = []
    for contact in detector.contacts():
        out = contact.slant_range_m / range_m * (1 if contact.side == "starboard" else -1)
        x = 0.5 + out / 2 if side is None else out % 1
        marks.append(Mark(contact.score, x, (contact.ping + 0.5) / len(pixels)))
    return marks


def match(frame: Frame, marks: Sequence[Mark]) -> Outcome:
    """In falling score, a mark hits the nearest free box whose centre is within its own longer side."""
    outcome = Outcome(frame, [MISSED] * len(frame.boxes), [])
    for mark in sorted(marks, reverse=True):
        reachable = [
            (distance, index)
            for index, box in enumerate(frame.boxes)
            if outcome.object_scores[index] == MISSED
            and (distance := math.hypot(mark.x - box.x, mark.y - box.y))
            <= max(box.width, box.height, _SMALLEST_RADIUS)
        ]
        if reachable:
            outcome.object_scores[min(reachable)[1]] = mark.score
        elif frame.is_fully_labelled:
            outcome.false_alarms.append(mark)
    return outcome


class Curve:
    """One threshold serves all frames."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes
        self.counted_frames = sum(outcome.frame.is_fully_labelled for outcome in outcomes)
        self.object_scores = np.array([score for outcome in outcomes for score in outcome.object_scores])
        self.false_scores = -np.sort([-mark.score for outcome in outcomes for mark in outcome.false_alarms])

    def threshold(self, false_alarm_rate: float) -> float:
        """Scores above this give at most that many false alarms a frame."""
        allowed = int(false_alarm_rate * self.counted_frames)
        return float(self.false_scores[allowed]) if allowed < len(self.false_scores) else MISSED

    def detection_rate(self, false_alarm_rate: float, chosen: np.ndarray | None = None) -> float:
        """The share of objects found, at this many false alarms a frame."""
        scores = self.object_scores if chosen is None else self.object_scores[chosen]
        return float(np.mean(scores > self.threshold(false_alarm_rate))) if len(scores) else math.nan

    def at_score(self, min_score: float) -> tuple[float, float]:
        """Detection rate and false alarms a frame."""
        found = np.sum(self.object_scores >= min_score) / max(len(self.object_scores), 1)
        return float(found), float(np.sum(self.false_scores >= min_score) / max(self.counted_frames, 1))

    def intervals(self, false_alarm_rates: Sequence[float], groups: Sequence[np.ndarray]) -> np.ndarray:
        """For each group of objects and each rate, the 95% interval from resampling whole frames."""
        random = np.random.default_rng(0)
        frames = np.arange(len(self.outcomes))
        is_counted = np.array([outcome.frame.is_fully_labelled for outcome in self.outcomes])
        object_frames = frames.repeat([len(outcome.object_scores) for outcome in self.outcomes])
        false_frames = frames.repeat([len(outcome.false_alarms) for outcome in self.outcomes])
        false_frames = false_frames[
            np.argsort([-mark.score for outcome in self.outcomes for mark in outcome.false_alarms])
        ]
        rates = []
        for _ in range(_RESAMPLES):
            draws = np.bincount(random.choice(frames, len(frames)), minlength=len(frames))
            allowed = np.multiply(false_alarm_rates, draws[is_counted].sum()).astype(int)
            thresholds = np.append(self.false_scores, MISSED)[
                np.searchsorted(draws[false_frames].cumsum(), allowed, "right")
            ]
            weights = np.array(groups) * draws[object_frames]
            with np.errstate(invalid="ignore"):
                rates.append(
                    weights @ (self.object_scores[:, None] > thresholds) / weights.sum(axis=1, keepdims=True)
                )
        return np.moveaxis(np.nanpercentile(rates, (2.5, 97.5), axis=0), 0, -1)
