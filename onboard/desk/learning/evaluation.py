"""Runs labelled frames through the core, and tabulates the result."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from drivers.records import InputError
from onboard.core.spotter import method_of
from onboard.desk.learning.curve import FALSE_ALARM_RATES, Curve, Outcome, marks_on, match
from onboard.desk.learning.frames import Box, Frame, pixels_of
from onboard.desk.text import table
from onboard.desk.workers import worker_pool
from onboard.schema.settings import Settings

_SIZE_EDGES_M = (1.2, 2.0)
_RANGE_EDGES = (1 / 3, 2 / 3)
_SCORES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


_shared: list[Callable[[int], Any]] = []


def _run_shared(index: int) -> Any:
    return _shared[-1](index)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    """The first item runs here. Forked workers inherit its kernels, and `work` with all that it refers to."""
    yield from map(work, items[: 1 if jobs > 1 else None])
    if jobs > 1 and len(items) > 1:
        _shared.append(lambda index: work(items[index]))
        try:
            with worker_pool(jobs) as pool:
                yield from pool.map(_run_shared, range(1, len(items)), chunksize=max(len(items) // 200, 2))
        finally:
            _shared.pop()


def every_candidate(settings: Settings, survey: str) -> Settings:
    """With no score threshold, and with `{survey}` in the weights' name filled in."""
    weights = settings.detect.weights and settings.detect.weights.replace("{survey}", survey)
    return msgspec.structs.replace(
        settings, detect=msgspec.structs.replace(settings.detect, min_score=0.0, weights=weights)
    )


def outcome_of(frame: Frame, settings: Settings) -> Outcome:
    """Search a frame, and match its contacts with its labels."""
    settings, pixels = every_candidate(settings, frame.survey), pixels_of(frame)
    method = method_of(settings)
    try:
        outcome = match(frame, marks_on(frame, pixels, settings, method))
    except InputError as error:
        raise InputError(f"{frame.path}: {error}") from error
    outcome.length_m = len(pixels) / pixels.shape[1] * frame.range_m * (1 if frame.side else 2)
    return outcome


def _out_share(frame: Frame, box: Box) -> float:
    return abs(2 * box.x - 1) if frame.side is None else 1 - box.x if frame.side == "port" else box.x


def _groups(outcomes: Sequence[Outcome]) -> dict[str, np.ndarray]:
    objects = [(outcome, box) for outcome in outcomes for box in outcome.frame.boxes]
    surveys = np.array([outcome.frame.survey for outcome, _ in objects])
    sizes = np.digitize([box.height * outcome.length_m for outcome, box in objects], _SIZE_EDGES_M)
    ranges = np.digitize([_out_share(outcome.frame, box) for outcome, box in objects], _RANGE_EDGES)
    small_m, large_m = _SIZE_EDGES_M
    size_names = (f"under {small_m:g} m", f"{small_m:g} to {large_m:g} m", f"over {large_m:g} m")
    return {
        **{f"survey {survey}": surveys == survey for survey in sorted(set(surveys.tolist()))},
        **{f"box {name} along track": sizes == index for index, name in enumerate(size_names)},
        **{
            f"{name} third of the range": ranges == index
            for index, name in enumerate(("near", "middle", "far"))
        },
    }


def summary(curve: Curve) -> str:
    """The tables that `evaluate` prints."""
    groups = {"all": np.ones(len(curve.object_scores), bool)} | {
        name: chosen for name, chosen in _groups(curve.outcomes).items() if chosen.any()
    }
    intervals = curve.intervals(FALSE_ALARM_RATES, list(groups.values()))
    rows = [
        [name, int(chosen.sum())]
        + [
            f"{100 * curve.detection_rate(rate, chosen):.1f} ({100 * low:.0f}-{100 * high:.0f})"
            for rate, (low, high) in zip(FALSE_ALARM_RATES, bounds, strict=True)
        ]
        for (name, chosen), bounds in zip(groups.items(), intervals, strict=True)
    ]
    by_score = [
        [f"{score:g}", f"{100 * found:.1f}", f"{false_alarms:.2f}"]
        for score in _SCORES
        for found, false_alarms in [curve.at_score(score)]
    ]
    return "\n\n".join(
        (
            f"{len(curve.object_scores)} objects in {len(curve.outcomes)} frames; false alarms are "
            f"counted on {curve.counted_frames} frames.",
            "Objects found, in % with a 95% bootstrap interval, at these false alarms a frame:",
            table(["", "objects", *(f"{rate:g}" for rate in FALSE_ALARM_RATES)], rows),
            table(["min_score", "found %", "false alarms a frame"], by_score),
        )
    )
