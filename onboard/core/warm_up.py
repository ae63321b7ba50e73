"""Compiles or loads every kernel before it is needed."""

import numpy as np

from drivers.records import Ping, PingBlock, Pose
from onboard.compiled.jit import cache_directory, seal_cache, was_damaged
from onboard.core.detector import Detector
from onboard.coverage.legs import route_over
from onboard.coverage.routing import Seabed
from onboard.detect.segmentation import HIGHLIGHT, SEABED
from onboard.detect.small import one_object
from onboard.schema.controls import SetEffort
from onboard.schema.settings import DetectSettings, Settings
from onboard.swath.echoes import SAMPLE_KINDS, amplitudes_of
from onboard.swath.still import picture_tiles

COLD_NOTICE = "Compiling for this processor. This happens once, and takes a minute or two on a desktop."
_MARK = "warm"


def is_cold() -> bool:
    """Whether `warm_up` will have to compile."""
    directory = cache_directory(__name__)
    return directory is None or was_damaged() or not (directory / _MARK).exists()


def _outline_faint_streaks() -> None:
    """A dull top and a faint shadow take steps of their own, which the strip's candidates may not need."""
    ratio, classes = np.ones((40, 100), np.float32), np.full((40, 100), SEABED, np.uint8)
    ratio[17:23, 20:50], ratio[17:23, 50:90] = 1.25, 0.4
    ratio[17:23, 20:24], classes[17:23, 20:24] = 3, HIGHLIGHT
    ratio += np.random.default_rng(0).normal(0, 0.05, ratio.shape)
    one_object(ratio, classes, (20, 26), 0.06)


def warm_up() -> None:
    """Search a made-up strip with a small and a large object, at the top and bottom of the ladder."""
    samples = np.random.default_rng(0).rayleigh(50, (260, 200)).astype(np.float32)[:, ::-1]
    samples[:, :25] *= 0.5  # a faint first return takes every test of the bottom
    for rows, start, width in ((slice(30, 38), 90, 5), (slice(110, 210), 70, 30)):
        samples[rows, start : start + width] *= 5
        samples[rows, start + width : start + 3 * width] *= 0.05
    block = PingBlock.unscaled(
        Ping("port", 0.0, samples[0], 24.0, spacing_m=0.12), np.arange(len(samples)) / 10, samples
    )
    was_cold, detector = is_cold(), Detector(Settings(detect=DetectSettings(min_score=0.0)))
    for time_s in range(0, 28, 2):
        detector.feed(Pose(time_s, easting_m=0.0, northing_m=1.2 * time_s))
    detector.feed(block)
    detector.feed(Ping("port", len(samples) / 10, samples[0], 24.2, spacing_m=0.12))  # to be resampled
    detector.feed(SetEffort(0))
    detector.flush()
    detector.book.coverage.probabilities(np.zeros((1, 1)), np.zeros((1, 1)), False)
    _outline_faint_streaks()
    for kind in SAMPLE_KINDS:
        counts = samples[:16].clip(0, 255).astype(kind)[:, ::-1]
        amplitudes_of(PingBlock.unscaled(block.first, block.times_s[:16], counts))
        list(picture_tiles(counts, 24.0))
    if was_cold:
        # Most missions never ask for legs, so these are compiled but not always loaded.
        route_over(
            Seabed(np.zeros(1, complex), np.zeros((1, 1, 3)), np.zeros((1, 3)), np.ones((3, 1)), 1.0, 1.0),
            0.5,
            1 + 0j,
            None,
        )
    if was_cold and (directory := cache_directory(__name__)):
        seal_cache()
        (directory / _MARK).touch()
