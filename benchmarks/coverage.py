"""Is the probability of detection right? On seabed that its fit never saw, through the whole detector."""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import JOBS, Trial
from benchmarks.timing import show
from drivers.sonar import picture
from onboard import Coverage, Detector, read_log
from onboard.core.detector import Watchers
from onboard.desk.learning.curve import marks_on, match
from onboard.desk.learning.evaluation import in_parallel
from onboard.desk.learning.frames import pixels_of
from onboard.desk.learning.strips import FINEST_PIXEL_M, Strip, sides_of
from onboard.desk.learning.trials import plain_trial
from onboard.schema.settings import CoverageSettings, Settings

LOGS = ("scotsman-iver2.xtf", "Demowreck.xtf", "barbados-iver2.logdoc", "humminbird/test.DAT")
FRAME_STEP, OBJECTS_A_LOG, FEWEST = 3, 1500, 50


def searched(records, method):
    """The stretches, and the contacts."""
    detector = Detector(method=method)
    messages = [message for record in records for message in detector.feed(record)] + detector.flush()
    return [one for one in messages if isinstance(one, Coverage) and one.bands], detector.contacts()


def predicted(stretches, side, ping, ground_at):
    for one in stretches:
        if one.side == side and one.first_ping <= ping <= one.last_ping:
            ground_m = ground_at(one.altitude_m or 0.0)
            return next(
                (band.probability for band in one.bands if ground_m < band.far_m), one.bands[-1].probability
            )
    return 0.0


def pasted_outcomes(strip, seed, method, step=1, exponent=1.0):
    """For each object: what the bare seabed's coverage foretold, and whether it was reported."""
    # Echoes add in amplitude. Pasted straight into log-scaled samples, a shadow would be blacker than water.
    strip = replace(strip, pixels=(strip.pixels / strip.pixels.mean()) ** exponent)
    trial = plain_trial(strip, np.random.default_rng(seed), CoverageSettings())
    trial.rows = np.arange(0, len(strip.pixels), step)
    # Pasting must not lift the picture beyond the sonar's own scale.
    trial.pasted = np.minimum(trial.pasted, trial.bare.max())
    trial.bare, trial.pasted = (pixels ** (1 / exponent) for pixels in (trial.bare, trial.pasted))
    stretches, _ = searched([trial.pings(trial.bare)], method)
    _, contacts = searched([trial.pings(trial.pasted)], method)
    return [
        (
            predicted(stretches, "starboard", trial.ping_of(patch), partial(trial.place_of, patch, ground_m)),
            any(trial.is_at(patch, one.ping, one.slant_range_m) for one in contacts),
        )
        for patch, ground_m in trial.objects
    ]


def frame_outcomes(frame, method):
    seed = list(frame.path.name.encode())
    strips = [replace(one, pixels=one.pixels.astype(np.float32)) for one in sides_of(frame)]
    return [one for side, strip in enumerate(strips) for one in pasted_outcomes(strip, [*seed, side], method)]


def log_strips(path):
    """Each side in square pixels, how many of them lie between two pings, and its amplitude law."""
    parts = {"port": [], "starboard": []}

    def keep(side, tile):
        pixel_m = max(FINEST_PIXEL_M, tile.echoes.sample_m)
        (start_m, stop_m), scale = tile.core_m, tile.cell_m / pixel_m
        pixels = np.empty((round((stop_m - start_m) / pixel_m), round(tile.columns * scale)), np.float32)
        tile.echoes.sample(start_m, 0.0, pixel_m, pixels)
        bottom = scale * tile.bottom[tile.core_start + (np.arange(len(pixels)) / scale).astype(int)]
        parts[side].append(
            (pixels, pixel_m, bottom, np.median(np.diff(tile.echoes.edges_m)), tile.curve.exponent)
        )

    detector = Detector(watchers=Watchers(keep))
    for record in read_log(path):
        detector.feed(record)
    detector.flush()
    for tiles in parts.values():
        pixels, pixels_m, bottoms, spacings_m, exponents = zip(
            *(one for one in tiles if one[0].shape[1] == tiles[1][0].shape[1]), strict=True
        )
        strip = Strip(np.vstack(pixels), pixels_m[0], np.concatenate(bottoms).astype(np.float32))
        strip.grain = step = max(round(np.median(spacings_m) / pixels_m[0]), 1)
        yield strip, step, float(np.median(exponents))


def log_outcomes(name, method):
    strips, outcomes, seed = list(log_strips(Path(os.environ["SIDEWATCH_DATA"], "logs", name))), [], 0
    while len(outcomes) < OBJECTS_A_LOG:
        for strip, step, exponent in strips:
            rows = min(round(60 / strip.pixel_m), len(strip.pixels))
            top = np.random.default_rng(seed := seed + 1).integers(len(strip.pixels) - rows + 1)
            outcomes += pasted_outcomes(strip.crop(top, rows), seed, method, step, exponent)
    return outcomes


def deciles(name, outcomes):
    chances, is_found = np.transpose(outcomes)
    tenths, cells, worst = np.minimum(chances * 10 + 1e-6, 9).astype(int), [], 0
    for tenth in range(10):
        if (chosen := tenths == tenth).sum() < FEWEST:
            cells.append("-")
            continue
        cells.append(f"{100 * chances[chosen].mean():.0f}:{100 * is_found[chosen].mean():.0f}")
        worst = max(worst, abs(chances[chosen].mean() - is_found[chosen].mean()))
    return [name, len(chances), *cells, f"{100 * worst:.1f}"]


def labelled_outcomes(frame, method):
    pixels = pixels_of(frame)
    stretches, _ = searched(picture.pings_of(pixels, frame.range_m), method)
    scores = match(frame, marks_on(frame, pixels, Settings(), method)).object_scores
    outcomes = []
    for box, score in zip(frame.boxes, scores, strict=True):
        slant_m = (abs(2 * box.x - 1) - box.width / 2) * frame.range_m
        side, ping = "port" if box.x < 0.5 else "starboard", int(box.y * len(pixels))
        chance = predicted(
            stretches, side, ping, lambda drop_m, at_m=slant_m: max(at_m**2 - drop_m**2, 0) ** 0.5
        )
        outcomes.append((chance, score >= method.min_score))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folds", type=Path, default=Path("build/folds"), help="trained if they are not there"
    )
    trial = Trial(parser.parse_args().folds)
    method, frames = trial.method(0.5), trial.frames()[::FRAME_STEP]
    by_frame = list(in_parallel(partial(frame_outcomes, method=method), frames, JOBS))
    groups = {
        f"survey {survey}": [
            one for frame, own in zip(frames, by_frame, strict=True) if frame.survey == survey for one in own
        ]
        for survey in trial.left_out
    }
    logs = dict(zip(LOGS, in_parallel(partial(log_outcomes, method=method), LOGS, JOBS), strict=True))
    together = {"both surveys": sum(groups.values(), []), "all four logs": sum(logs.values(), [])}  # noqa: RUF017
    rows = [deciles(name, outcomes) for name, outcomes in (together | groups | logs).items()]
    heading = ["", "objects", *(f"{tenth / 10:g}+" for tenth in range(10)), "worst"]
    show("Pasted objects, by tenths of the probability: % foretold : % found", heading, rows)
    labelled = [frame for frame in trial.frames() if frame.boxes]
    outcomes = [
        one for own in in_parallel(partial(labelled_outcomes, method=method), labelled, JOBS) for one in own
    ]
    thirds = np.array_split(np.array(sorted(outcomes, key=lambda one: one[0])), 3)
    rows = [
        [name, len(third), *(f"{100 * share:.0f}" for share in third.mean(axis=0))]
        for name, third in zip(("lowest", "middle", "highest"), thirds, strict=True)
    ]
    show(
        "Real labelled objects, by thirds of the probability", ["", "objects", "% foretold", "% found"], rows
    )


if __name__ == "__main__":
    main()
