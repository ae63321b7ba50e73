"""Pastes the reference object into seabed, and notes what the detector made of it and of the bare seabed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from drivers.records import Ping, PingBlock
from onboard.coverage.conditions import BANDS, Gauge
from onboard.coverage.stretches import geometry_of
from onboard.desk.learning import decoys, solids, sonars
from onboard.desk.learning.degrade import resized
from onboard.desk.learning.lessons import Teacher
from onboard.desk.learning.noise import log_uniform
from onboard.desk.learning.scenes import furnish, paste
from onboard.desk.learning.strips import Patch, Strip, plain_seabed
from onboard.detect.chances import FEATURES
from onboard.detect.effort import FULL_EFFORT, LADDER
from onboard.detect.search import Method, Search, Searched
from onboard.detect.weights import Weights
from onboard.schema.settings import CoverageSettings, Settings
from onboard.swath.navigation import Navigator
from onboard.swath.stream import SideStream
from onboard.swath.tile import Tile

TRIAL_M, OBJECTS = 28.0, 14
_SPEED_M_S = Settings().navigation.nominal_speed_m_s
_LONG_RANGE_SHARE, _UNALTERED_SHARE = 0.12, 0.3
_ROCKY_SHARE = 0.15
_MATT_SHARE = 0.3
_NOISY_SHARE = 0.35  # of the altered trials
_NEAR_M = 0.8  # a report this far outside an object is still of it
_STRETCH = FEATURES.index("stretch")
# An object's outcome: its band's features, the share of its band that was seen, and its best logit or NaN.
OUTCOME = np.dtype([("features", np.float32, len(FEATURES)), ("seen", np.float32), ("logit", np.float32)])


@dataclass
class Trial:
    """One side of some seabed, bare and with objects."""

    bare: np.ndarray
    pasted: np.ndarray
    pixel_m: float
    objects: list[tuple[Patch, float]]  # each with its ground range, or NaN if the picture does not show that
    reference: CoverageSettings = field(default_factory=CoverageSettings)
    rows: np.ndarray | None = None  # those that are pinged, if not all
    stretch: float = 1.0  # of the picture along track
    effort: int = FULL_EFFORT
    has_network: bool = True

    def pings(self, pixels: np.ndarray) -> PingBlock:
        """Of either picture, at the nominal speed."""
        rows = np.arange(len(pixels)) if self.rows is None else self.rows
        first = Ping("starboard", 0.0, pixels[0], self.pixel_m * self.bare.shape[1])
        return PingBlock.unscaled(first, rows * (self.pixel_m / _SPEED_M_S), pixels[rows])

    def is_at(self, patch: Patch, ping: int, slant_m: float) -> bool:
        """Whether something reported there is that object."""
        row, slack = ping if self.rows is None else self.rows[ping], _NEAR_M / self.pixel_m
        is_abeam = patch.top - slack * self.stretch < row < patch.bottom + slack * self.stretch
        return bool(
            is_abeam
            and patch.near - slack < slant_m / self.pixel_m < min(patch.end, patch.far + slack) + slack
        )

    def place_of(self, patch: Patch, ground_m: float, drop_m: float) -> float:
        """An object's ground range, as a tile with this drop to the seabed has it."""
        slant_m = (patch.near + patch.far) / 2 * self.pixel_m
        return ground_m if drop_m and ground_m == ground_m else math.sqrt(max(slant_m**2 - drop_m**2, 0))

    def ping_of(self, patch: Patch) -> int:
        """The one nearest to an object."""
        row = (patch.top + patch.bottom) / 2
        return int(row if self.rows is None else np.searchsorted(self.rows[:-1], row))


def plain_trial(
    strip: Strip, random: Generator, reference: CoverageSettings, is_shaded: np.ndarray | None = None
) -> Trial:
    """On the seabed as it is."""
    pasted = replace(strip, pixels=strip.pixels.copy(), patches=list(strip.patches))
    maker = partial(solids.reference, reference.size_m, reference.height_m)
    objects = paste(
        pasted, maker, round(OBJECTS * len(strip.pixels) * strip.pixel_m / TRIAL_M), random, is_shaded
    )
    return Trial(strip.pixels, pasted.pixels, strip.pixel_m, objects, reference)


def dull_at_nadir(trial: Trial, bottom: np.ndarray) -> None:
    """In place: from above, a matt object is no brighter than the seabed. In the water it still shows."""
    sines = bottom[:, None] / np.arange(1, trial.bare.shape[1] + 1, dtype=np.float32)
    trial.pasted -= np.maximum(trial.pasted - trial.bare, 0) * np.where(sines <= 1, sines**4, 0)


def _as_received(trial: Trial, pixels: np.ndarray, strip: Strip, seed: int) -> Strip:
    """Through another sonar. One seed does the same to both pictures."""
    random = np.random.default_rng(seed)
    if trial.stretch == 1 and random.random() < _UNALTERED_SHARE:
        return replace(strip, pixels=pixels, patches=[patch for patch, _ in trial.objects])
    if random.random() < _NOISY_SHARE:
        pixels = sonars.fading_into_noise(pixels, random)
    rows = round(len(pixels) * trial.stretch)
    patches = [patch.moved(0, 0, trial.stretch) for patch, _ in trial.objects]
    strip = replace(strip, pixels=resized(pixels, rows, pixels.shape[1]), patches=patches)
    return sonars.through_another_sonar(strip, random)


def _pinged_rows(count: int, pixel_m: float, random: Generator) -> np.ndarray:
    """A slow sonar pings only some, and a poor link loses runs of those."""
    step = max(round(log_uniform(random, 0.1, 0.8) / pixel_m), 1) if random.random() < 0.25 else 1
    rows = np.arange(0, count, step)
    if random.random() < 0.2:
        period_m = log_uniform(random, 0.5, 3.2)
        rows = rows[(rows * pixel_m / period_m + random.random()) % 1 > random.uniform(0.1, 0.75)]
    return rows


def draw_trial(teacher: Teacher, random: Generator) -> Trial:
    """Seabed, sonar, object and effort are all drawn at random."""
    scale = log_uniform(random, 0.65, 1.3) if random.random() < 0.8 else log_uniform(random, 1.3, 4)
    strip, is_shaded = teacher.seabed(TRIAL_M, scale, random), None
    if random.random() < _LONG_RANGE_SHARE:
        # Real seabed at a larger scale is also coarser, which a sonar that flies high need not be.
        pixel_m = log_uniform(random, 0.06, 0.12)
        strip = plain_seabed(round(TRIAL_M / pixel_m), int(random.uniform(600, 1100)), pixel_m, random)
    kinds, what = int(random.choice(3, p=(0.55, 0.3, 0.15))), random.random()
    if what < 0.25:
        is_shaded = furnish(strip, kinds, 1, random, solids.LARGE)
        strip.patches.clear()
    elif kinds or what > 0.95:
        is_shaded = furnish(strip, kinds, int(random.integers(60)) * (what > 0.95), random)
    if random.random() < _ROCKY_SHARE and strip.bottom.all():
        decoys.add_outcrops(strip.pixels, strip.pixel_m, strip.bottom, random)
    reference = CoverageSettings()
    if random.random() < 0.35:
        reference = CoverageSettings(
            size_m=log_uniform(random, 0.4, 3), height_m=log_uniform(random, 0.1, 1.2)
        )
    trial = plain_trial(strip, random, reference, is_shaded)
    if random.random() < _MATT_SHARE:
        dull_at_nadir(trial, strip.bottom)
    trial.stretch = log_uniform(random, 0.2, 4) if random.random() < 0.12 else 1.0
    seed = int(random.integers(2**31))
    bare, pasted = (_as_received(trial, pixels, strip, seed) for pixels in (trial.bare, trial.pasted))
    is_whole = bare.pixels.shape[1] * bare.pixel_m > 0.9 * strip.pixels.shape[1] * strip.pixel_m
    grounds_m = [ground_m if is_whole else math.nan for _, ground_m in trial.objects]
    return Trial(
        bare.pixels,
        pasted.pixels,
        bare.pixel_m,
        list(zip(pasted.patches, grounds_m, strict=True)),
        reference,
        _pinged_rows(len(bare.pixels), bare.pixel_m, random),
        trial.stretch,
        int(random.choice(len(LADDER), p=(0.1, 0.1, 0.1, 0.7))),
        random.random() > 0.04,
    )


def _searched(trial: Trial, pixels: np.ndarray, weights: Weights) -> Iterator[tuple[Tile, Searched]]:
    settings, effort = Settings(), LADDER[trial.effort]
    stream, search = (
        SideStream(settings, Navigator(settings.navigation)),
        Search(Method(0.0, weights, trial.has_network)),
    )
    stream.grain = lambda: effort.grain
    for tile in (*stream.add(trial.pings(pixels)), *stream.flush()):
        if isinstance(tile, Tile):
            yield tile, search.run(tile, effort)


def outcomes_of(trial: Trial, weights: Weights) -> np.ndarray:
    """Features come from the bare seabed, since on the vehicle the object is only supposed."""
    if not trial.objects or trial.bare.shape[1] < 32 or (trial.rows is not None and len(trial.rows) < 8):
        return np.empty(0, OUTCOME)
    reports = [
        (
            tile.passage.trail.origin_at(tile.start_m + (2 * row + 1) * tile.cell_m)[1],
            (2 * column + 1) * tile.cell_m,
            logit,
        )
        for tile, searched in _searched(trial, trial.pasted, weights)
        for (row, column), logit in zip(
            searched.candidates[["row", "column"]].tolist(), searched.logits.tolist(), strict=True
        )
    ]
    gauge, outcomes = Gauge(trial.reference, trial.has_network), []
    for tile, searched in _searched(trial, trial.bare, weights):
        geometry = geometry_of(tile, "starboard")
        conditions = gauge.conditions(tile, searched, LADDER[trial.effort], geometry)
        conditions.features[:, _STRETCH] = math.log(trial.stretch)
        first, last = (tile.passage.trail.origin_at(along_m)[1] for along_m in tile.core_m)
        for patch, ground_m in trial.objects:
            if first <= trial.ping_of(patch) < last and conditions.heard_share:
                band = min(
                    int(trial.place_of(patch, ground_m, geometry.drop_m) / geometry.far_m * BANDS), BANDS - 1
                )
                logits = [logit for ping, slant_m, logit in reports if trial.is_at(patch, ping, slant_m)]
                outcomes.append(
                    (conditions.features[band], conditions.seen_shares[band], max(logits, default=math.nan))
                )
    return np.array(outcomes, OUTCOME)
