"""Training examples: what the real pipeline makes of a strip, with what is known to lie there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onboard.desk.learning.strips import Kind, Patch, Strip
from onboard.detect.candidate import CANDIDATE
from onboard.detect.effort import FULL_EFFORT, LADDER
from onboard.detect.maps import maps_of
from onboard.detect.network import SQUEEZE_SIGMAS
from onboard.detect.pyramid import CoarseLevel
from onboard.detect.regions import find_regions
from onboard.detect.search import Method, Search
from onboard.detect.view import Viewer
from onboard.detect.weights import PROPOSER_STRIDE
from onboard.swath.still import picture_tiles
from onboard.swath.tile import Tile

LEVELS = 127  # pictures are kept squeezed, in one byte a cell
MAP_ROWS, MAP_COLUMNS = 96, 192
IGNORED, MOST_OBJECTS = -1, 32
OBJECTS = (Kind.REAL_OBJECT, Kind.CAST_OBJECT, Kind.CAST_STONE)
# A stone is worth reporting, but ranks below what is plainly made.
TARGETS = {
    Kind.REAL_OBJECT: 0.99,
    Kind.CAST_OBJECT: 0.99,
    Kind.CAST_STONE: 0.4,
    Kind.CLUTTER: 0.004,
    Kind.REJECTED: 0.004,
}
_NEAR_BODY_M, _CLEAR_M = 0.3, 0.9
_NEAR_HIGHLIGHT_M = 0.45
# The proposer is taught fainter objects than the verifier is, since it may err on the side of too many.
_PROPOSED_SIGMAS, _VERIFIED_SIGMAS = 3.0, 3.6
_MOST_VISIBLE_CELLS, _CELLS_A_SIGMA = 90, 9
_CLUTTER_VIEWS = 5
_VIEWS_AN_OBJECT = 2
_MOSTLY = 0.7


class MapExample(NamedTuple):
    """For the proposer. A label is 0 for seabed, `IGNORED`, or an object's number from 1."""

    picture: np.ndarray
    labels: np.ndarray
    bottom: float  # as `Network.run` takes these two
    left: float


@dataclass
class Examples:
    """Candidates, the kind of each and, for the verifier, its view."""

    candidates: np.ndarray
    kinds: np.ndarray
    views: np.ndarray
    area_m2: float = 0.0  # that was searched for them

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        """All as one."""
        views = [part.views for part in parts if len(part.views)]
        return cls(
            np.concatenate([np.empty(0, CANDIDATE), *(part.candidates for part in parts)]),
            np.concatenate([np.empty(0, np.int8), *(part.kinds for part in parts)]),
            np.concatenate(views) if views else np.empty(0, np.int8),
            sum(part.area_m2 for part in parts),
        )


def squeezed(standard: np.ndarray) -> np.ndarray:
    """As a network sees it, in one byte a cell."""
    return np.rint(standard / (np.abs(standard) + SQUEEZE_SIGMAS) * LEVELS).astype(np.int8)


def _first_tile(strip: Strip) -> Tile | None:
    return next(picture_tiles(strip.pixels, strip.pixel_m * strip.pixels.shape[1]), None)


def _outside_m(
    patch: Patch, pixel_m: float, along_m: np.ndarray, slant_m: np.ndarray, far: float
) -> np.ndarray:
    down = np.maximum(patch.top * pixel_m - along_m, along_m - patch.bottom * pixel_m)
    return np.maximum(down, np.maximum(patch.near * pixel_m - slant_m, slant_m - far * pixel_m))


def labels_at(strip: Strip, along_m: np.ndarray, slant_m: np.ndarray, is_exact: bool = True) -> np.ndarray:
    """For each point: 0 for seabed, `IGNORED`, or one more than the index of the patch that it is on."""
    labels = np.zeros(np.broadcast(along_m, slant_m).shape, np.int16)
    for patch in strip.patches:
        if patch.kind != Kind.REJECTED:
            labels[_outside_m(patch, strip.pixel_m, along_m, slant_m, patch.end) < _CLEAR_M] = IGNORED
    for index, patch in enumerate(strip.patches):
        if patch.kind != Kind.UNKNOWN:
            is_on = _outside_m(patch, strip.pixel_m, along_m, slant_m, patch.far) < _NEAR_BODY_M
            if patch.lit is not None and is_exact:
                # The box round a slanting object is mostly seabed.
                points = (np.broadcast_to(axis, labels.shape)[is_on] for axis in (along_m, slant_m))
                down, out = (
                    axis[:, None] - patch.lit[:, which] * strip.pixel_m for which, axis in enumerate(points)
                )
                is_on[is_on] = np.hypot(down, out).min(axis=1, initial=np.inf) < _NEAR_HIGHLIGHT_M
            labels[is_on] = index + 1
    return labels


def _visibility(patch: Patch, standard: np.ndarray, cells_a_pixel: float) -> float:
    """How many standard deviations its highlight and its shadow stand out, together."""
    total = 0.0
    for sign, points in ((1, patch.lit), (-1, patch.dark)):
        rows, columns = (np.empty((0, 2)) if points is None else points * cells_a_pixel).astype(int).T
        is_inside = (rows >= 0) & (rows < len(standard)) & (columns >= 0) & (columns < standard.shape[1])
        if len(cells := np.unique(rows[is_inside] * standard.shape[1] + columns[is_inside])):
            excess = max(sign * float(standard.ravel()[cells].mean()), 0)
            total += excess**2 * min(len(cells), _MOST_VISIBLE_CELLS) / _CELLS_A_SIGMA
    return math.sqrt(total)


def _as_seen(strip: Strip, tile: Tile, standard: np.ndarray, least_sigmas: float = _VERIFIED_SIGMAS) -> Strip:
    """A cast object that is lost in the relief or the noise is taught neither as an object nor as seabed."""
    patches = [
        patch
        if patch.lit is None or _visibility(patch, standard, strip.pixel_m / tile.cell_m) > least_sigmas
        else patch._replace(kind=Kind.UNKNOWN)
        for patch in strip.patches
    ]
    return replace(strip, patches=patches)


def map_example(strip: Strip, random: np.random.Generator) -> MapExample | None:
    """A window of the strip's first tile."""
    if (tile := _first_tile(strip)) is None:
        return None
    standard = maps_of(tile, False, 0).standard[:MAP_ROWS]
    spare = (standard.shape[1] - MAP_COLUMNS) // PROPOSER_STRIDE
    left = PROPOSER_STRIDE * int(random.integers(spare + 1)) if spare > 0 and random.random() < 0.5 else 0
    strip = _as_seen(strip, tile, standard[:, : left + MAP_COLUMNS], _PROPOSED_SIGMAS)
    part, picture = standard[:, left : left + MAP_COLUMNS], np.zeros((MAP_ROWS, MAP_COLUMNS), np.int8)
    picture[: len(part), : part.shape[1]] = squeezed(part)
    along_m, slant_m = (
        (np.arange(first + PROPOSER_STRIDE / 2, first + size, PROPOSER_STRIDE)) * tile.cell_m
        for first, size in ((0, MAP_ROWS), (left, MAP_COLUMNS))
    )
    found = labels_at(strip, along_m[:, None], slant_m[None])
    labels, number = np.where(found == 0, 0, IGNORED).astype(np.int8), 0
    for index in np.unique(found[found > 0]).tolist():
        patch, cells = strip.patches[index - 1], found == index
        # Objects at the edges are taught too, or the proposer would learn that none ever lies there.
        row, near = (at * strip.pixel_m / tile.cell_m for at in ((patch.top + patch.bottom) / 2, patch.near))
        is_in_view = 0 <= row < len(part) and left <= near < left + part.shape[1] - PROPOSER_STRIDE
        if patch.kind == Kind.REJECTED:
            labels[cells] = 0
        elif is_in_view and number + 1 < MOST_OBJECTS:
            labels[cells] = number = number + 1
    return MapExample(picture, labels, tile.middle_bottom, left)


def _kinds_of(strip: Strip, labels: np.ndarray, logits: np.ndarray, each: int) -> np.ndarray:
    """Only the likeliest candidates on an object stand for it."""
    kinds, taken = np.where(labels == 0, Kind.CLUTTER, Kind.UNKNOWN).astype(np.int8), [0] * len(strip.patches)
    for index in np.argsort(-logits).tolist():
        if (patch := labels[index] - 1) >= 0 and taken[patch] < (
            1 if strip.patches[patch].lit is None else each
        ):
            kinds[index], taken[patch] = strip.patches[patch].kind, taken[patch] + 1
    return kinds


def _labelled(strip: Strip, tile: Tile, candidates: np.ndarray) -> np.ndarray:
    along_m, slant_m = ((candidates[name] + 0.5) * 2 * tile.cell_m for name in ("row", "column"))
    return labels_at(strip, along_m, slant_m)


def view_examples(strip: Strip, method: Method) -> Examples:
    """For the verifier: the objects of the strip's first tile, and the proposer's best clutter."""
    if (tile := _first_tile(strip)) is None:
        return Examples.joined([])
    found = Search(replace(method, without="diffusion")).run(tile, LADDER[FULL_EFFORT]._replace(verified=0))
    strip = _as_seen(strip, tile, found.maps.standard)
    candidates, logits = found.candidates, found.candidates["proposal"]
    kinds = _kinds_of(strip, _labelled(strip, tile, candidates), logits, _VIEWS_AN_OBJECT)
    clutter = np.flatnonzero(kinds == Kind.CLUTTER)
    kinds[clutter[np.argsort(-logits[clutter])[_CLUTTER_VIEWS:]]] = Kind.UNKNOWN
    kept = np.flatnonzero(kinds != Kind.UNKNOWN)
    viewer = Viewer(tile, found.maps, method.weights.view)
    views = [squeezed(viewer.at(row, column)) for row, column, _ in found.places[kept].tolist()]
    return Examples(candidates[kept], kinds[kept], np.array(views, np.int8))


def scored_examples(strip: Strip, method: Method) -> Examples:
    """For the scorer: the candidates of the strip's first tile, as `method` examines them."""
    if (tile := _first_tile(strip)) is None:
        return Examples.joined([])
    found = Search(method).run(tile, LADDER[FULL_EFFORT]._replace(verified=12))
    strip = _as_seen(strip, tile, found.maps.standard)
    kinds = _kinds_of(strip, _labelled(strip, tile, found.candidates), found.logits, 1)
    kept, area_m2 = kinds != Kind.UNKNOWN, tile.core_stop * tile.columns * tile.cell_m**2
    return Examples(found.candidates[kept], kinds[kept], np.empty(0, np.int8), area_m2)


def large_examples(strip: Strip) -> Examples:
    """For the scorer: the regions of a long strip. The fullest view of each stands for it."""
    coarse, origin_m = None, 0.0
    clutter: dict[int, np.ndarray] = {}
    fullest: dict[int, tuple[int, np.ndarray]] = {}
    for tile in picture_tiles(strip.pixels, strip.pixel_m * strip.pixels.shape[1]):
        if coarse is None:
            coarse, origin_m = CoarseLevel(tile), tile.start_m
        coarse.add(tile)
        for region in find_regions(coarse):
            along_m, slant_m = ((cells + 0.5) * coarse.cell_m for cells in np.nonzero(region.mask))
            labels = labels_at(strip, along_m + coarse.start_m - origin_m, slant_m, is_exact=False)
            patch, cells = int(labels.max()) - 1, int(np.count_nonzero(labels))
            if cells < _MOSTLY * len(labels):
                if cells < (1 - _MOSTLY) * len(labels):
                    clutter[region.top] = region.candidate
            elif patch >= 0 and cells > fullest.get(patch, (0, None))[0]:
                fullest[patch] = cells, region.candidate
    kinds = [Kind.CLUTTER] * len(clutter) + [strip.patches[patch].kind for patch in fullest]
    candidates = np.concatenate(
        [np.empty(0, CANDIDATE), *clutter.values(), *(one for _, one in fullest.values())]
    )
    return Examples(
        candidates, np.array(kinds, np.int8), np.empty(0, np.int8), strip.pixels.size * strip.pixel_m**2
    )
