"""Training examples: the candidates that the real pipeline raises on altered strips of frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drivers.records import SIDES
from onboard.compiled.images import box_mean
from onboard.desk.learning import decoys, degrade
from onboard.desk.learning.frames import Box, Frame, pixels_of
from onboard.desk.learning.synthetic import PixelBox, paste_object
from onboard.detect.effort import FULL_EFFORT, LADDER
from onboard.detect.pipeline import Method, Pipeline
from onboard.detect.search import Recipe
from onboard.detect.verifier import CHIP_COLUMNS, CHIP_ROWS, cut_chips
from onboard.swath.still import picture_tiles

# Plain clutter comes from unaltered frames, and calibrates the score.
CLUTTER, REAL_OBJECT, PASTED_OBJECT, PLAIN_CLUTTER, PASTED_STONE = range(5)
UNKNOWN = -1
CHIP_LEVELS = 127
_STRIP_M = 17.0
_PASTE_SPACING_M = 5.5
_NADIR_SHARE = 0.2
_NEAR_BOX_M = 0.5
_CLEAR_OF_BOX_M = 1.5
_FAINTEST_LOGIT, _FAINTEST_PASTED_LOGIT = -5.0, -4.2
# In a partly labelled survey only candidates this faint are surely seabed.
_SURELY_SEABED_LOGIT = -2.2
_WEAK_CLUTTER_LOGIT, _WEAK_CLUTTER_SHARE = -3.0, 0.5


@dataclass
class Examples:
    chips: np.ndarray
    plain_logits: np.ndarray
    kinds: np.ndarray

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        empty = cls(
            np.empty((0, CHIP_ROWS, CHIP_COLUMNS), np.int8),
            np.empty(0, np.float32),
            np.empty(0, np.int8),
        )
        return cls(
            *(
                np.concatenate([getattr(part, name) for part in (empty, *parts)])
                for name in ("chips", "plain_logits", "kinds")
            )
        )


@dataclass
class Strip:
    """Part of one side, with nadir at the left."""

    pixels: np.ndarray
    pixel_m: float
    boxes: list[tuple[PixelBox, int]]


def _sides(frame: Frame) -> list[Strip]:
    pixels = pixels_of(frame).astype(np.float32)
    if pixels.max() > 255:
        pixels *= 255 / np.quantile(pixels, 0.999)
    (rows, columns), only = pixels.shape, frame.side
    width = columns if only else columns // 2
    strips = []
    for side in [only] if only else SIDES:
        boxes = []
        for box, kind in [
            *((box, REAL_OBJECT) for box in frame.boxes),
            *((box, CLUTTER) for box in frame.rejected),
            *((box, UNKNOWN) for box in frame.undecided),
        ]:
            centre = width - box.x * columns if side == "port" else box.x * columns - (columns - width)
            if centre > 0:
                half_rows, half_columns = box.height * rows / 2, box.width * columns / 2
                edges = (
                    box.y * rows - half_rows,
                    box.y * rows + half_rows,
                    centre - half_columns,
                    centre + half_columns,
                )
                boxes.append(((int(edges[0]), int(edges[1]), int(edges[2]), int(edges[3])), kind))
        strips.append(
            Strip(
                pixels[:, width - 1 :: -1] if side == "port" else pixels[:, -width:],
                frame.range_m / width,
                boxes,
            )
        )
    return strips


def _crop(strip: Strip, row: float, random: np.random.Generator) -> Strip:
    rows = int(_STRIP_M / strip.pixel_m)
    top = int(np.clip(row - rows * random.uniform(0.1, 0.9), 0, max(len(strip.pixels) - rows, 0)))
    boxes = [((box[0] - top, box[1] - top, box[2], box[3]), kind) for box, kind in strip.boxes]
    return Strip(strip.pixels[top : top + rows].copy(), strip.pixel_m, boxes)


def _furnish(strip: Strip, may_add_clutter: bool, random: np.random.Generator) -> None:
    """In place: draw clutter and objects into the seabed."""
    pixels, pixel_m, chance = strip.pixels, strip.pixel_m, random.random
    range_m = pixel_m * pixels.shape[1]
    tile = next(picture_tiles(pixels, range_m), None)
    if tile is None:
        return
    altitude_m = float(np.median(tile.bottom)) * tile.cell_m
    if may_add_clutter:
        if chance() < 0.5:
            decoys.add_clutter(pixels, pixel_m, random)
        if altitude_m and chance() < 0.15:
            decoys.add_fish(pixels, pixel_m, altitude_m, random)
        if altitude_m and chance() < 0.3:
            decoys.add_roll(pixels, pixel_m, altitude_m, random)
        if chance() < 0.25:
            decoys.add_gravel(pixels, pixel_m, random)
    if tile.is_valid.all() and chance() < 0.65:
        _paste(strip, altitude_m or 0.12 * range_m, random)


def _paste(strip: Strip, altitude_m: float, random: np.random.Generator) -> None:
    pixel_m, range_m = strip.pixel_m, strip.pixel_m * strip.pixels.shape[1]
    for along_m in np.arange(random.uniform(1.5, 4), len(strip.pixels) * pixel_m, _PASTE_SPACING_M):
        row = int(along_m / pixel_m)
        if altitude_m + 2 < range_m and not any(
            box[0] - 3 / pixel_m < row < box[1] + 3 / pixel_m for box, _ in strip.boxes
        ):
            slant_m = altitude_m + (range_m - altitude_m - 1) * random.random() ** 1.5
            if random.random() < _NADIR_SHARE:
                slant_m = math.hypot(altitude_m, random.uniform(0.5, 4))
            if pasted := paste_object(strip.pixels, row, slant_m, altitude_m, pixel_m, random):
                strip.boxes.append((pasted[0], PASTED_STONE if pasted[1] else PASTED_OBJECT))


def _alter(strip: Strip, random: np.random.Generator) -> Strip:
    """Another sonar's view: scale, blur, contrast, texture, speckle, roll and amplitude law."""
    pixels, chance = strip.pixels, random.random
    rows, columns = pixels.shape
    if chance() < 0.5:
        objects = [
            Box(
                (box[2] + box[3]) / 2 / columns,
                (box[0] + box[1]) / 2 / rows,
                (box[3] - box[2]) / columns,
                (box[1] - box[0]) / rows,
            )
            for box, kind in strip.boxes
            if kind == REAL_OBJECT and box[0] >= 0 and box[1] < rows
        ]
        pixels = degrade.with_faded_objects(
            pixels, objects, random.uniform(0.4, 0.85), random.uniform(0.3, 1)
        )
    if chance() < 0.3:
        pixels = degrade.with_speckle(
            pixels, random.uniform(0.05, 0.25), random.uniform(0.12, 0.5) / strip.pixel_m, random
        )
    if chance() < 0.35:
        pixels = degrade.with_roll_banding(
            pixels, random.uniform(0.05, 0.35), random.uniform(0.8, 5) / strip.pixel_m, random
        )
    if chance() < 0.4:
        coarse_rows, coarse_columns = (
            max(random.uniform(0.08, top) / strip.pixel_m, 1) for top in (0.26, 0.16)
        )
        pixels = degrade.resized(
            degrade.resized(pixels, int(rows / coarse_rows), int(columns / coarse_columns)), rows, columns
        )
    if chance() < 0.35:
        pixels = degrade.with_speckle(pixels, random.uniform(0.1, 0.5), random.uniform(0.5, 2), random)
    if chance() < 0.1:
        pixels = box_mean(np.ascontiguousarray(pixels), 1, 1)
    if chance() < 0.5:
        pixels = degrade.with_gamma(pixels, math.exp(random.uniform(-0.6, 0.5)))
    if chance() < 0.25:
        pixels = pixels * random.uniform(1, 2.2)
    stretch = math.exp(random.normal(0, 0.18))
    left = int(random.uniform(0.2, 0.5) * columns) if chance() < 0.1 else 0
    boxes = [
        ((int(box[0] * stretch), int(box[1] * stretch), box[2] - left, box[3] - left), kind)
        for box, kind in strip.boxes
    ]
    pixels = degrade.resized(np.ascontiguousarray(pixels[:, left:]), int(rows * stretch), columns - left)
    return Strip(pixels, strip.pixel_m * math.exp(random.uniform(-0.62, 0.42)), boxes)


def _examples(
    strip: Strip, is_fully_labelled: bool, clutter_kind: int, random: np.random.Generator
) -> Iterator[Examples]:
    pipeline = Pipeline(Method(0.0, None, Recipe()))
    boxes_m = np.array([box for box, _ in strip.boxes]).reshape(-1, 4) * strip.pixel_m
    origin_m = None
    for tile in picture_tiles(degrade.as_counts(strip.pixels), strip.pixel_m * strip.pixels.shape[1]):
        origin_m = tile.start_m if origin_m is None else origin_m
        found, _ = pipeline.candidates(tile, LADDER[FULL_EFFORT])
        logits, kinds = np.array(found.logits, np.float32), np.full(len(found.cells), UNKNOWN, np.int8)
        taken: set[int] = set()
        for index in np.argsort(-logits):
            logit = logits[index]
            along_m, slant_m = (found.cells[index, :2] + 0.5) * 2 * tile.cell_m + (tile.start_m - origin_m, 0)
            outside_m = np.max(
                [
                    boxes_m[:, 0] - along_m,
                    along_m - boxes_m[:, 1],
                    boxes_m[:, 2] - slant_m,
                    slant_m - boxes_m[:, 3],
                ],
                axis=0,
            )
            if len(outside_m) and outside_m.min() < _CLEAR_OF_BOX_M:
                box = int(outside_m.argmin())
                kind = strip.boxes[box][1]
                is_core = (
                    0
                    < boxes_m[box, :2].mean() - tile.start_m + origin_m - (tile.core_start - 4) * tile.cell_m
                    < (tile.core_stop - tile.core_start + 8) * tile.cell_m
                )
                is_seen = logit > (
                    _FAINTEST_PASTED_LOGIT if kind in (PASTED_OBJECT, PASTED_STONE) else _FAINTEST_LOGIT
                )
                if outside_m[box] < _NEAR_BOX_M and box not in taken and is_core and is_seen:
                    kinds[index] = kind
                    taken.add(box)
            elif logit > _FAINTEST_LOGIT and (is_fully_labelled or logit < _SURELY_SEABED_LOGIT):
                is_thinned = clutter_kind == CLUTTER and logit < _WEAK_CLUTTER_LOGIT
                if not is_thinned or random.random() < _WEAK_CLUTTER_SHARE:
                    kinds[index] = clutter_kind
        kept = kinds != UNKNOWN
        chips = np.rint(cut_chips(found.maps.standard, found.cells[kept]) * CHIP_LEVELS).astype(np.int8)
        yield Examples(chips, logits[kept], kinds[kept])


def examples_of(frame: Frame, strips: int, views: int, seed: int) -> Examples:
    """From each side: itself, `strips` random strips with pasted objects, and `views` of each box."""
    random = np.random.default_rng(seed)
    parts: list[Examples] = []
    for whole in _sides(frame):
        parts += _examples(
            whole, frame.is_fully_labelled, PLAIN_CLUTTER if frame.is_fully_labelled else CLUTTER, random
        )
        for _ in range(strips):
            strip = _crop(whole, random.uniform(0, len(whole.pixels)), random)
            _furnish(strip, frame.is_fully_labelled, random)
            parts += _examples(_alter(strip, random), frame.is_fully_labelled, CLUTTER, random)
        for box, kind in whole.boxes:
            for _ in range(views * (kind != UNKNOWN)):
                strip = _crop(whole, (box[0] + box[1]) / 2, random)
                parts += _examples(_alter(strip, random), frame.is_fully_labelled, CLUTTER, random)
    return Examples.joined(parts)
