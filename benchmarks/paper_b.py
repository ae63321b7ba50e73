"""Paper B's experiments on pictures: the choice of h, and the frogs' segmentation."""

from dataclasses import replace

import numba
import numpy as np
from skimage.metrics import structural_similarity

from benchmarks.inputs import real_frames
from benchmarks.pictures import real_crops, scene_pixels, scene_survey
from benchmarks.simulated import SONARS
from benchmarks.timing import show
from drivers.simulator.scene import SeabedObject
from drivers.simulator.survey import survey_with_objects
from drivers.sonar.picture import pings_of
from onboard import Settings, methods
from onboard.compiled.scalars import random_state
from onboard.core.detector import Detector, Watchers
from onboard.core.spotter import method_of
from onboard.desk.learning.frames import pixels_of
from onboard.detect import segmentation
from onboard.detect.effort import FULL_EFFORT
from onboard.schema.controls import SetEffort


def quality(reference, image):
    """NMSE, Wang and Bovik's quality index (SSIM without its constants) and MSSIM."""
    return (
        np.sum((reference - image) ** 2) / np.sum(reference**2),
        structural_similarity(reference, image, data_range=1, K1=1e-6, K2=1e-6),
        structural_similarity(reference, image, data_range=1, gaussian_weights=True),
    )


def denoising():
    surveys = [
        scene_survey(bed, [SeabedObject("box", 13, 6, 2, 1, 0.5, 40 * seed)], seed)
        for seed, bed in enumerate(("flat", "ripples", "rocks"))
    ]
    clean = [scene_pixels(survey, 64) for survey in surveys]
    pairs = {
        f"simulated, {looks}-look, against 64-look": [
            (reference, scene_pixels(survey, looks)) for reference, survey in zip(clean, surveys, strict=True)
        ]
        for looks in (1, 4)
    } | {"real crops, against themselves": [(crop.pixels, crop.pixels) for crop in real_crops(12)]}
    rows = []
    for name, pictures in pairs.items():
        for h in ("mean", "median", "clipped"):
            scores = [
                quality(truth / 255, methods.denoise(noisy / 255, h).astype(float))
                for truth, noisy in pictures
            ]
            rows.append([name, h, *(f"{score:.4f}" for score in np.mean(scores, axis=0))])
    show("Non-local denoising", ["pictures", "h", "NMSE", "quality index", "MSSIM"], rows)


def sightings(records, effort=FULL_EFFORT, watcher=None):
    settings, found = Settings(), []
    method = replace(method_of(settings), keeps_stages=True)
    detector = Detector(settings, method=method, watchers=Watchers(watcher, found.append))
    for record in (SetEffort(effort), *records):
        detector.feed(record)
    detector.flush()
    return found


@numba.njit
def exhaustive_cost(sums, fewest, bounds):
    least, step, centres = np.inf, 1 / segmentation.LEVELS, np.empty(3)
    for dark in np.arange(bounds[0, 0], bounds[1, 0] + step / 2, step):
        for middle in np.arange(max(bounds[0, 1], dark), bounds[1, 1] + step / 2, step):
            for bright in np.arange(max(bounds[0, 2], middle), bounds[1, 2] + step / 2, step):
                centres[0], centres[1], centres[2] = dark, middle, bright
                least = min(least, segmentation.davies_bouldin(centres, (sums, fewest)))
    return least


def frogs():
    chips = [
        sighting.finding.stages["denoised"]
        for frame in real_frames()[::4]
        for sighting in sightings(pings_of(pixels_of(frame), frame.range_m))
    ]
    searches = {
        "the product's: each centre in its own band": (segmentation.CHIP_BOUNDS, 0.0),
        "free centres, each class at least 0.2%": (np.array([[0.0] * 3, [1.0] * 3]), 0.002),
    }
    rows = []
    for name, (bounds, smallest_class) in searches.items():
        ratios = []
        for seed, chip in enumerate(chips):
            sums, fewest = segmentation.running_sums(chip), smallest_class * chip.size
            _, cost = segmentation.find_centres(
                sums, fewest, bounds, segmentation.PAPER_SCHEDULE, random_state(seed)
            )
            ratios.append(cost / exhaustive_cost(sums, fewest, bounds))
        rows.append(
            [name, len(chips), *(f"{100 * np.mean(np.array(ratios) <= most):.1f}" for most in (1.01, 1.05))]
        )
    show(
        "Frogs against exhaustive search on real chips",
        ["search", "chips", "% within 1%", "% within 5%"],
        rows,
    )


def overlaps(survey, effort):
    """For each object's last sighting, the IoU of its highlight and of its shadow with the truth."""
    origins_m = {}
    found = sightings(survey.records(), effort, lambda side, tile: origins_m.setdefault(side, tile.start_m))
    for sighting in {sighting.look.key: sighting for sighting in found}.values():
        finding, side, chip = sighting.finding, sighting.look.side, sighting.finding.chip
        rows, columns = ((np.arange(size) + 0.5) * chip.cell_m for size in chip.ratio.shape)
        pings = (chip.along_m - origins_m[side] + rows) * survey.ping_rate_hz / survey.speed_m_s - 0.5
        samples = ((chip.slant_m + columns) * survey.samples / survey.range_m).astype(int)
        truth = survey.true_classes(side, pings)[:, np.minimum(samples, survey.samples - 1)]
        yield [
            np.sum(mask & (truth == kind)) / max(np.sum(mask | (truth == kind)), 1)
            for mask, kind in (
                (finding.highlight, segmentation.HIGHLIGHT),
                (finding.shadow, segmentation.SHADOW),
            )
        ]


def outlines():
    rows = []
    for name, sonar in SONARS.items():
        surveys = [survey_with_objects(12, "flat", seed, length_m=120, **sonar) for seed in (21, 22)]
        rows.append([name])
        for effort in (FULL_EFFORT, 0):
            scores = [pair for survey in surveys for pair in overlaps(survey, effort)]
            rows[-1] += [f"{score:.2f}" for score in np.median(scores, axis=0)]
    heading = ["simulated sonar", "highlight", "shadow", "highlight, at effort 0", "shadow, at effort 0"]
    show("Median IoU with the simulator's truth", heading, rows)
