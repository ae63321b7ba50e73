"""The coarse level: finds objects too large for one tile, and steers the fine level's sampling.

The fine level judges each cell against the few metres round it, which erases a wreck. This level
judges against what the seabed was like over the last hundred metres or so.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, box_mean, halve
from onboard.compiled.jit import kernel
from onboard.compiled.medians import local_median, quantile_of_rows
from onboard.compiled.scalars import clamp
from onboard.detect.background import Background
from onboard.detect.finding import Chip
from onboard.detect.morphology import grow
from onboard.detect.outline import largest_part
from onboard.detect.texture import roughness
from onboard.swath.gain import blank_water, remove_profiles
from onboard.swath.tile import Tile

FACTOR = 4  # tile cells along each edge of a coarse cell
ORDINARY, ODD, BRIGHT, DEEP_SHADOW = 0, 1, 2, 3
_HISTORY_ROWS = 320
_LANDMARKS = 16
_RENEWED_LANDMARKS = 0.25
_ODD_SIGMAS = float32(3.2)
_ODD_CONTRAST = float32(0.22)  # in log amplitude, as are the other levels here
_ODD_SPARSITY = float32(2.0)
_DEEP_SHADOW = float32(-1.0)
_SMOOTHEST = float32(0.04)
_SIGMA_RISE, _SIGMA_FALL = (
    float32(1.04),
    float32(0.75),
)  # the most that remembered roughness changes in a tile
_PROFILE_RATE, _SHADOWED_PROFILE_RATE = float32(0.3), float32(0.02)
_NADIR_CELLS = 5  # the bands here waver, and their brightness is no evidence
_ALTITUDE_CHANGE = 0.2  # beyond this share, the range profile is another
_CROWD_RADIUS = 3
_JOINED_CROWD, _CORE_CROWD, _SEED_CROWD = 0.14, 0.25, 0.36
_SHADOW_CELL_WORTH = 3.0
_SHORTEST_CELLS = 12
_BRIGHT_RATIO, _DECK_RATIO = 1.4, 1.22
_CHIP_MARGIN = 4
_WIDEST_DECK = 24
_CONTEXT_ROWS = 64


@dataclass(slots=True)
class Region:
    logit: float
    top: int
    bottom: int
    mask: np.ndarray  # on the whole history
    core: np.ndarray  # its densest part. What is only loosely joined to that may be an object of its own


@kernel
def coarsen(
    contrast: np.ndarray, level: np.ndarray, bottom: np.ndarray, is_valid: np.ndarray, skipped: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A tile's arrays two steps up the pyramid, from row `skipped`."""
    rows = (len(level) - skipped) // FACTOR
    coarse_bottom, is_coarse_valid = np.empty(rows, float32), np.empty(rows, np.bool_)
    for row in range(rows):
        centre = skipped + FACTOR * row + FACTOR // 2
        coarse_bottom[row], is_coarse_valid[row] = bottom[centre] / FACTOR, is_valid[centre]
    return halve(halve(contrast[skipped:])), halve(halve(level[skipped:])), coarse_bottom, is_coarse_valid


@kernel
def in_remembered_sigmas(
    contrast: np.ndarray, seen: np.ndarray, sigmas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves each block's `sigmas` towards those just seen. Returns contrast in them, and its plain cells."""
    gains = np.empty(contrast.shape[1], float32)
    for block in range(len(sigmas)):
        sigmas[block] = max(
            clamp(seen[block], sigmas[block] * _SIGMA_FALL, sigmas[block] * _SIGMA_RISE), _SMOOTHEST
        )
        gains[block * BLOCK : (block + 1) * BLOCK] = 1 / sigmas[block]
    standard, is_plain = np.empty(contrast.shape, float32), np.empty(contrast.shape, np.bool_)
    for row in range(len(contrast)):
        for column in range(len(gains)):
            value = standard[row, column] = contrast[row, column] * gains[column]
            is_plain[row, column] = (abs(value) < _ODD_SIGMAS) & (value != 0)
    return standard, is_plain


@kernel
def ordinary_cells(kinds: np.ndarray, first_row: int, rows: int) -> np.ndarray:
    """On the 24 cm grid, of whose rows `kinds` covers those from `first_row`."""
    is_ordinary = np.ones((rows, 2 * kinds.shape[1]), np.bool_)
    for row in range(2 * len(kinds)):
        source, target = kinds[row // 2], is_ordinary[first_row + row]
        for column in range(len(source)):
            target[2 * column] = target[2 * column + 1] = source[column] == ORDINARY
    return is_ordinary


@kernel
def mark_odd_cells(standard: np.ndarray, contrast: np.ndarray, bottom: np.ndarray, kinds: np.ndarray) -> None:
    """Cells that stand out from the remembered seabed."""
    for row in range(len(kinds)):
        for column in range(kinds.shape[1]):
            is_odd = (abs(standard[row, column]) > _ODD_SIGMAS) & (abs(contrast[row, column]) > _ODD_CONTRAST)
            is_past_nadir = column > bottom[row] + _NADIR_CELLS or bottom[row] == 0
            kinds[row, column] = is_odd * (ODD + (contrast[row, column] > 0 and is_past_nadir))


@kernel
def odd_patches(patches: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    cells, count = kinds.reshape(-1), 0
    for kind in cells:
        count += kind != ORDINARY
    chosen = np.empty((len(patches), count), float32)
    for index in range(len(cells) - 1, -1, -1):
        if cells[index] != ORDINARY:
            count -= 1
            for feature in range(len(patches)):
                chosen[feature, count] = patches[feature, index]
    return chosen


@kernel
def clear_explained(sparsity: np.ndarray, kinds: np.ndarray) -> None:
    """In place: a cell stays odd only if the landmarks do not explain its patch."""
    cells, count = kinds.reshape(-1), 0
    for index in range(len(cells)):
        if cells[index] != ORDINARY:
            cells[index] *= sparsity[count] > _ODD_SPARSITY
            count += 1


@kernel
def mark_deep_shadow(
    level: np.ndarray, bottom: np.ndarray, is_valid: np.ndarray, profile: np.ndarray, kinds: np.ndarray
) -> None:
    """Marks cells far below the remembered range profile, and moves that profile on.

    A hull that lies along track is flattened out of every tile, but its shadow shows here.
    """
    rows, columns = level.shape
    by_range = np.empty((columns, rows), float32)
    for row in range(rows):
        for column in range(columns):
            by_range[column, row] = level[row, column] - profile[column]
    # The upper third speaks for the ping's gain, since a wreck may shade half the swath.
    gains = quantile_of_rows(by_range, 2 / 3)
    for column in range(columns):
        change, shaded, count = float32(0), 0, 0
        for row in range(rows):
            if is_valid[row]:
                is_deep = by_range[column, row] - gains[row] < _DEEP_SHADOW and column > 1.2 * bottom[row] + 2
                kinds[row, column] = DEEP_SHADOW if is_deep else kinds[row, column]
                change += clamp(by_range[column, row], float32(-3), float32(3))
                shaded, count = shaded + is_deep, count + 1
        rate = _SHADOWED_PROFILE_RATE if 4 * shaded > count else _PROFILE_RATE
        profile[column] += rate * change / max(count, 1)


@kernel
def add_decks(ratio: np.ndarray, kinds: np.ndarray, mask: np.ndarray, is_bright: np.ndarray) -> None:
    """In place: take in the bright run that casts each row's first deep shadow."""
    for row in range(len(mask)):
        for column in range(mask.shape[1]):
            if mask[row, column] and kinds[row, column] == DEEP_SHADOW:
                dull = 0
                for nearer in range(column - 1, max(column - _WIDEST_DECK, 0), -1):
                    dull = 0 if ratio[row, nearer] > _DECK_RATIO else dull + 1
                    if dull > 1:
                        break
                    mask[row, nearer], is_bright[row, nearer] = True, dull == 0
                break


@kernel
def crowd_of(kinds: np.ndarray) -> tuple[np.ndarray, bool]:
    """The share of odd cells round each cell, and whether it is anywhere enough to seed a region."""
    is_odd = np.empty(kinds.shape, float32)
    cells, flags = kinds.reshape(-1), is_odd.reshape(-1)
    for index in range(len(cells)):
        flags[index] = cells[index] != ORDINARY
    crowd, seeds = box_mean(is_odd, _CROWD_RADIUS, _CROWD_RADIUS), 0
    flags = crowd.reshape(-1)
    for index in range(len(flags)):
        seeds += flags[index] > float32(_SEED_CROWD)
    return crowd, seeds > 0


class CoarseLevel:
    def __init__(self, tile: Tile) -> None:
        width = tile.level.shape[1] // FACTOR
        self._cell_m = tile.cell_m * FACTOR
        self._columns = tile.columns // FACTOR
        self._start_m = tile.start_m
        self._background = Background(_RENEWED_LANDMARKS, iterations=1)  # only the degree is used
        self._level = np.empty((2 * _HISTORY_ROWS, width), float32)
        self._standard = np.empty_like(self._level)
        self._kinds = np.empty(self._level.shape, np.uint8)
        self._bottom = np.empty(len(self._level), float32)
        self._is_valid = np.empty(len(self._level), bool)
        self._rows = self._fresh = 0
        self._sigmas: np.ndarray | None = None
        self._profile: np.ndarray | None = None
        self._altitude = 0.0

    def add(self, tile: Tile) -> np.ndarray:
        """Take in a tile. Returns which of its 24 cm cells are fit to be landmarks."""
        if self._rows + len(tile.level) // FACTOR > len(self._level):
            for history in (self._level, self._standard, self._kinds, self._bottom, self._is_valid):
                history[:_HISTORY_ROWS] = history[self._rows - _HISTORY_ROWS : self._rows]
            self._start_m += (self._rows - _HISTORY_ROWS) * self._cell_m
            self._rows = _HISTORY_ROWS
        # The last tile of a run may start half a coarse cell out of step.
        first_row = math.ceil((tile.start_m - self._start_m) / self._cell_m - 0.1)
        skipped = round((self._start_m + first_row * self._cell_m - tile.start_m) / tile.cell_m)
        contrast, level, bottom, is_valid = coarsen(
            tile.contrast, tile.level, tile.bottom, tile.is_valid, skipped
        )

        seen = roughness(contrast, contrast)
        if self._sigmas is None:
            self._sigmas = np.maximum(local_median(seen, 0, 3)[0], _SMOOTHEST)
        standard, is_plain = in_remembered_sigmas(contrast, seen[0], self._sigmas)
        patches = self._background.renew(standard, is_plain, range(len(level)), _LANDMARKS, tile.number)
        kinds = np.empty(level.shape, np.uint8)
        mark_odd_cells(standard, contrast, bottom, kinds)
        if (odd := odd_patches(patches, kinds)).size:
            clear_explained(self._background.embed(odd)[0], kinds)
        altitude = float(bottom[-1])
        is_outdated = abs(altitude - self._altitude) > _ALTITUDE_CHANGE * max(self._altitude, _NADIR_CELLS)
        self._altitude += float(_PROFILE_RATE) * (altitude - self._altitude)
        if (self._profile is None or is_outdated) and is_valid.any():
            self._profile, self._altitude = quantile_of_rows(level[is_valid], 0.5), altitude
        if self._profile is not None:
            mark_deep_shadow(level, bottom, is_valid, self._profile, kinds)
        kinds[:, self._columns :] = ORDINARY

        kept = max(tile.core_start - skipped, 0) // FACTOR
        new = slice(first_row + kept, first_row + len(level))
        self._level[new], self._standard[new], self._kinds[new] = level[kept:], standard[kept:], kinds[kept:]
        self._bottom[new], self._is_valid[new] = bottom[kept:], is_valid[kept:]
        self._fresh, self._rows = new.start, new.stop
        return ordinary_cells(kinds, skipped // 2, len(tile.level) // 2)

    def regions(self) -> list[Region]:
        """Crowds of odd cells that reach into the newest rows, each with all its history."""
        recent = max(self._fresh - 2 * _CROWD_RADIUS, 0)
        kinds, standard = self._kinds[: self._rows], self._standard[: self._rows]
        if not crowd_of(kinds[max(recent - _CROWD_RADIUS, 0) :])[1]:
            return []
        # Most crowds are small, so the whole history is gone through only for one that reaches back.
        crowd, first = np.zeros(kinds.shape, float32), max(recent - _CONTEXT_ROWS, 0)
        crowd[first:], _ = crowd_of(kinds[first:])
        if first and (crowd[first:recent].max(axis=1) > _JOINED_CROWD).sum() >= _CONTEXT_ROWS // 3:
            crowd, _ = crowd_of(kinds)
        is_joined, seeds = crowd > _JOINED_CROWD, crowd[recent:].copy()
        regions = []
        while seeds.max() > _SEED_CROWD:
            row, column = divmod(int(seeds.argmax()), seeds.shape[1])
            mask = np.zeros(kinds.shape, bool)
            _, top, bottom, _, _ = grow(is_joined, recent + row, column, 2, mask)
            seeds[mask[recent:]] = 0
            inside, own_kinds = mask[top:bottom], kinds[top:bottom] * mask[top:bottom]
            rows = top + np.flatnonzero(own_kinds.any(axis=1))
            if len(rows) >= _SHORTEST_CELLS or (
                len(rows) >= _SHORTEST_CELLS / 2
                and np.count_nonzero((own_kinds == BRIGHT).any(axis=0)) >= 1.5 * _SHORTEST_CELLS
            ):
                logit = _region_logit(
                    standard[top:bottom][inside], own_kinds[inside], crowd[top:bottom][inside]
                )
                core = largest_part(
                    (mask & (crowd > _CORE_CROWD)).view(np.uint8), 1, (top, bottom, 0, self._columns), 2
                )
                regions.append(Region(logit, int(rows[0]), int(rows[-1]) + 1, mask, core))
        return regions

    def chip(self, region: Region) -> tuple[Chip, np.ndarray, np.ndarray, np.ndarray, float]:
        """The region's picture, flattened over a longer span; its mask, core and bright cells; altitude."""
        first = max(region.top - max(2 * (region.bottom - region.top), _CONTEXT_ROWS), 0)
        span = slice(first, self._rows)
        level, bottom, is_valid = self._level[span], self._bottom[span], self._is_valid[span]
        altitude = float(quantile_of_rows(self._bottom[region.top : region.bottom].reshape(-1, 1), 0.5)[0])
        is_clear = is_valid & (np.abs(bottom - altitude) <= _ALTITUDE_CHANGE * altitude)
        is_clear[region.top - first : region.bottom - first] = False
        contrast = remove_profiles(level, bottom, is_clear if is_clear.sum() >= BLOCK else is_valid, 2)
        contrast -= quantile_of_rows(contrast[:, : self._columns].T.copy(), 0.6).clip(-0.7, 0.7)[:, None]
        blank_water(contrast, level, bottom, is_valid, self._columns, 0.0)
        top, stop = max(region.top - _CHIP_MARGIN, first), min(region.bottom + _CHIP_MARGIN, self._rows)
        ratio, mask = np.exp(contrast[top - first : stop - first]), region.mask[top:stop].copy()
        is_bright = (self._kinds[top:stop] == BRIGHT) & (ratio > _BRIGHT_RATIO)
        add_decks(ratio, self._kinds[top:stop], mask, is_bright)
        core = region.core[top:stop] | (mask & ~region.mask[top:stop])
        columns = np.flatnonzero(mask.any(axis=0))
        window = np.s_[:, max(int(columns[0]) - _CHIP_MARGIN, 0) : int(columns[-1]) + _CHIP_MARGIN]
        chip = Chip(
            self._start_m + top * self._cell_m,
            window[1].start * self._cell_m,
            self._cell_m,
            ratio[window].copy(),
        )
        return chip, mask[window].copy(), core[window], is_bright[window], altitude * self._cell_m


def _region_logit(standard: np.ndarray, kinds: np.ndarray, crowd: np.ndarray) -> float:
    """A large object is thick, where a scar is thin, and has highlights, where a hollow has none."""
    bright = np.minimum(standard[kinds == BRIGHT], 15.0)
    strength = float(((bright - _ODD_SIGMAS) ** 2).sum())
    # On rough ground highlights stand out less, but a deep shadow bears them out.
    strength += min(_SHADOW_CELL_WORTH * np.count_nonzero(kinds == DEEP_SHADOW), 3 * strength)
    thick = int(np.count_nonzero(crowd > _SEED_CROWD))
    return min(1.5 * math.log((strength + 1) / 700), 2.0 * math.log((thick + 1) / 45), 5.0)
