"""The coarse level: marks cells that differ from the seabed of the last hundred metres or so.

The fine level judges each cell against the few metres round it, which erases a wreck.
"""

import math

import numpy as np
from numpy import float32

from onboard.compiled.images import BLOCK, copy, quarter, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.medians import local_median, quantile_of_rows
from onboard.compiled.scalars import clamp
from onboard.detect.background import PATCH_SIZE, Draw, Landmarks, copy_patch, renew_patches, seabed_cells
from onboard.detect.diffusion import sparsity_among
from onboard.detect.texture import roughness
from onboard.swath.tile import Tile

FACTOR = 4  # tile cells along each edge of a coarse cell
ORDINARY, ODD, BRIGHT, DEEP_SHADOW = 0, 1, 2, 3  # what a coarse cell is
ODD_SIGMAS = float32(3.2)
ALTITUDE_CHANGE = 0.2  # beyond this share, the range profile is another
_HISTORY_ROWS = 320
_LANDMARKS = 16  # patches of coarse seabed that are remembered
_ODD_CONTRAST = float32(0.22)  # in log amplitude, as are the other levels here
_ODD_SPARSITY = float32(2.0)
_LASTING_CONTRAST = float32(0.33)
_SHARP_STEP = float32(1.5)  # times the least contrast that is marked
_PLAIN_CONTRAST = float32(0.45)
_FIRST_SPREAD = 0.18  # of the log level, until the seabed's own is known
_SMOOTHEST = float32(0.04)
# The most that remembered roughness changes in a tile.
_SIGMA_RISE, _SIGMA_FALL = float32(1.04), float32(0.75)
_PROFILE_RATE, _ODD_PROFILE_RATE = float32(0.3), float32(0.03)
_NADIR_CELLS = 5  # the bands here waver, and their brightness is no evidence
# Level, standard contrast, kind of cell, first return and validity, of some coarse rows.
Layers = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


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
    return quarter(contrast[skipped:]), quarter(level[skipped:]), coarse_bottom, is_coarse_valid


@kernel
def in_remembered_sigmas(contrast: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Moves each block's `sigmas` towards those of this contrast, and returns it in them. 0 is unknown."""
    seen, gains = roughness(contrast, contrast), np.empty(contrast.shape[1], float32)
    if sigmas[0] == 0:
        for block, sigma in enumerate(local_median(seen, 0, 3)[0]):
            sigmas[block] = sigma
    for block in range(len(sigmas)):
        sigmas[block] = max(
            clamp(seen[0, block], sigmas[block] * _SIGMA_FALL, sigmas[block] * _SIGMA_RISE), _SMOOTHEST
        )
        gains[block * BLOCK : (block + 1) * BLOCK] = 1 / sigmas[block]
    standard = np.empty(contrast.shape, float32)
    for row in range(len(contrast)):
        for column in range(len(gains)):
            standard[row, column] = contrast[row, column] * gains[column]
    return standard


@kernel
def odd_cells(standard: np.ndarray, contrast: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The kind of each cell, by how far it stands out from the remembered seabed."""
    kinds = np.empty(standard.shape, np.uint8)
    for row in range(len(kinds)):
        nadir_end = int(bottom[row] + _NADIR_CELLS) if bottom[row] else -1
        for column in range(standard.shape[1]):
            is_odd = (abs(standard[row, column]) > ODD_SIGMAS) & (abs(contrast[row, column]) > _ODD_CONTRAST)
            kinds[row, column] = is_odd * (ODD + ((contrast[row, column] > 0) & (column > nadir_end)))
    return kinds


@kernel
def clear_explained(standard: np.ndarray, landmarks: np.ndarray, draw: Draw, kinds: np.ndarray) -> None:
    """In place: renews the landmarks, and leaves a cell odd only if they do not explain its patch (eq. 7)."""
    plainness, count = np.empty(standard.shape, float32), 0
    for row in range(len(kinds)):
        for column in range(kinds.shape[1]):
            plainness[row, column] = -ODD_SIGMAS * (kinds[row, column] != ORDINARY)
            count += kinds[row, column] != ORDINARY
    renew_patches(landmarks, standard, seabed_cells(standard, plainness, draw[1], draw[2], draw[3]), draw[0])
    if count == 0:
        return
    patch, patches, cells = (
        np.empty(PATCH_SIZE, float32),
        np.empty((PATCH_SIZE, count), float32),
        kinds.reshape(-1),
    )
    odd, count = np.empty(count, np.int64), 0
    for index in range(len(cells)):
        if cells[index] != ORDINARY:
            copy_patch(standard, index // kinds.shape[1], index % kinds.shape[1], patch)
            for feature in range(PATCH_SIZE):
                patches[feature, count] = patch[feature]
            odd[count], count = index, count + 1
    sparsity = sparsity_among(patches, landmarks)
    for index in range(count):
        cells[odd[index]] *= sparsity[index] > _ODD_SPARSITY


@kernel
def residuals_of(level: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """Level less the remembered range profile and each row's own gain.

    A wreck may shade most of a row, and a pipe may light most of it. So of the row's bright and its dark
    cells, those whose level is nearer the last row's gain speak for this one.
    """
    rows, columns = level.shape
    residuals, by_range = np.empty((rows, columns), float32), np.empty((columns // 2, rows), float32)
    for row in range(rows):
        for column in range(columns):
            residuals[row, column] = level[row, column] - profile[column]
        for pair in range(len(by_range)):
            by_range[pair, row] = residuals[row, 2 * pair]
    lowers, uppers = quantile_of_rows(by_range, 0.25), quantile_of_rows(by_range, 0.8)
    gain = uppers[0]
    for row in range(rows):
        total = count = float32(0)
        cells = residuals[row]
        usual = uppers[row] if abs(uppers[row] - gain) <= abs(lowers[row] - gain) else lowers[row]
        for column in range(columns):
            is_plain = float32(abs(cells[column] - usual) < _PLAIN_CONTRAST)
            total, count = total + cells[column] * is_plain, count + is_plain
        gain = total / count if count else usual
        for column in range(columns):
            cells[column] -= gain
    return residuals


@helper
def _has_sharp_edge(
    residuals: np.ndarray, levels: np.ndarray, row: int, run: tuple[int, int], step: float32
) -> bool:
    """An object and its shadow begin or end abruptly. A beam pattern that has shifted does not."""
    (start, stop), (rows, columns) = run, levels.shape
    sign, middle = float32(1 if residuals[row, start] > 0 else -1), (start + stop) // 2
    for inside, outside in ((start, start - 2), (min(start + 1, stop - 1), start - 1), (stop - 1, stop + 1)):
        at = within(outside, columns)
        rise = min(
            sign * (residuals[row, inside] - residuals[row, at]),
            sign * (levels[row, inside] - levels[row, at]),
        )
        if rise > step:
            return True
    beside = max(residuals[within(row - 2, rows), middle], residuals[within(row + 2, rows), middle])
    return bool(residuals[row, middle] - beside > step / _SHARP_STEP)


@kernel
def mark_lasting(
    level: np.ndarray,
    bottom: np.ndarray,
    is_valid: np.ndarray,
    memory: np.ndarray,
    standard: np.ndarray,
    kinds: np.ndarray,
) -> None:
    """In place: marks cells far from the remembered profile, and updates `memory`: profile and spread.

    A hull that lies along track is flattened out of every tile, but shows here.
    """
    profile, spreads = memory[0], memory[1]
    residuals, columns = residuals_of(level, profile), level.shape[1]
    sums, count = np.zeros((3, columns), float32), 0
    changes, deviations, odd = sums[0], sums[1], sums[2]
    for row in range(len(level)):
        if not is_valid[row]:
            continue
        count, cells = count + 1, residuals[row]
        for column in range(columns):
            limit = max(ODD_SIGMAS * spreads[column], _LASTING_CONTRAST)
            changes[column] += clamp(cells[column], -3 * limit, 3 * limit)
            deviations[column] += min(abs(cells[column]), limit)
            odd[column] += float32(abs(cells[column]) > limit)
        start = stop = int(1.2 * bottom[row]) + 3 * (bottom[row] > 0)
        while stop < columns:
            start, sign = stop, float32(1 if cells[stop] > 0 else -1)
            while stop < columns and sign * cells[stop] > max(ODD_SIGMAS * spreads[stop], _LASTING_CONTRAST):
                stop += 1
            if stop == start:
                stop += 1
            elif _has_sharp_edge(
                residuals,
                level,
                row,
                (start, stop),
                _SHARP_STEP * max(ODD_SIGMAS * spreads[start], _LASTING_CONTRAST),
            ):
                for column in range(start, stop):
                    is_near_nadir = column <= bottom[row] + _NADIR_CELLS and bottom[row] > 0
                    kinds[row, column] = DEEP_SHADOW if sign < 0 else ODD if is_near_nadir else BRIGHT
                    standard[row, column] = cells[column] / spreads[column]
    for column in range(columns * (count > 0)):
        is_water_edge = column <= bottom[len(bottom) - 1] + 2
        rate = _ODD_PROFILE_RATE if 4 * odd[column] > count and not is_water_edge else _PROFILE_RATE
        profile[column] += rate * changes[column] / count
        spreads[column] += rate * (
            max(float32(1.25) * deviations[column] / count, _SMOOTHEST) - spreads[column]
        )


@kernel
def _first_marks(
    contrast: np.ndarray,
    level: np.ndarray,
    bottom: np.ndarray,
    is_valid: np.ndarray,
    skipped: int,
    sigmas: np.ndarray,
    landmarks: np.ndarray,
    draw: Draw,
) -> Layers:
    """Four steps in one call, since handing each step's array to Python costs as much as the step."""
    contrast, level, bottom, is_valid = coarsen(contrast, level, bottom, is_valid, skipped)
    standard = in_remembered_sigmas(contrast, sigmas)
    kinds = odd_cells(standard, contrast, bottom)
    clear_explained(standard, landmarks, draw, kinds)
    return level, standard, kinds, bottom, is_valid


@kernel
def _remember(new: Layers, history: Layers, place: tuple[int, int, int], exponent: float) -> None:
    """`place` is the history's row for the new row 0, the first new row to keep, and the columns in range."""
    (first_row, kept, columns), (level, standard, kinds, bottom, is_valid) = place, new
    for row in range(kept, len(level)):
        at = first_row + row
        levels, marks = history[0][at], history[2][at]
        copy(standard[row], history[1][at])
        for column in range(len(levels)):
            levels[column], marks[column] = (
                level[row, column] / float32(exponent),
                kinds[row, column] * (column < columns),
            )
        history[3][at], history[4][at] = bottom[row], is_valid[row]


@kernel
def _scale(memory: np.ndarray, factor: float) -> None:
    """In place. Once a tile, numpy takes longer just to start."""
    cells = memory.reshape(-1)
    for index in range(len(cells)):
        cells[index] *= float32(factor)


class CoarseLevel:
    """The recent history of one side, in cells of 48 cm. It holds `rows` rows, the newest from `fresh`."""

    def __init__(self, tile: Tile) -> None:
        width = tile.level.shape[1] // FACTOR
        self.cell_m, self.columns, self.start_m = tile.cell_m * FACTOR, tile.columns // FACTOR, tile.start_m
        self.level = np.empty((2 * _HISTORY_ROWS, width), float32)  # over the exponent, which drifts
        self.standard = np.empty_like(self.level)
        self.kinds = np.empty(self.level.shape, np.uint8)
        self.bottom = np.empty(len(self.level), float32)
        self.is_valid = np.empty(len(self.level), bool)
        self.rows = self.fresh = 0
        self.curve = tile.curve
        self._landmarks = Landmarks(_LANDMARKS, PATCH_SIZE)
        self._sigmas = np.zeros(width // BLOCK, float32)
        self._memory = np.zeros((2, width), float32)  # the range profile, and the spread about it
        self._altitude = 0.0

    def regridded(self, tile: Tile) -> CoarseLevel:
        """The same history and memory, in the cells of this next tile."""
        new = CoarseLevel(tile)
        scale = new.cell_m / self.cell_m
        before = min(max(int((tile.start_m - self.start_m) / new.cell_m), 0), _HISTORY_ROWS)
        new.start_m, new.rows = tile.start_m - before * new.cell_m, before + tile.core_start // FACTOR

        def cells(count: int, old_count: int, first: float = 0.0) -> np.ndarray:
            return np.clip((first + (np.arange(count) + 0.5) * scale).astype(int), 0, old_count - 1)

        rows = cells(new.rows, self.rows, (new.start_m - self.start_m) / self.cell_m)
        columns = cells(new.level.shape[1], self.columns)
        for history, old in ((new.level, self.level), (new.standard, self.standard), (new.kinds, self.kinds)):
            history[: new.rows] = old[np.ix_(rows, columns)]
        new.kinds[: new.rows, new.columns :] = ORDINARY
        new.bottom[: new.rows], new.is_valid[: new.rows] = self.bottom[rows] / scale, self.is_valid[rows]
        new._sigmas[:] = self._sigmas[cells(len(new._sigmas), len(self._sigmas))]
        new._memory[:], new._altitude, new.curve = (
            self._memory[:, columns],
            self._altitude / scale,
            self.curve,
        )
        return new

    def add(self, tile: Tile) -> None:
        """Take in the next tile."""
        if self.rows + len(tile.level) // FACTOR > len(self.level):
            for history in (self.level, self.standard, self.kinds, self.bottom, self.is_valid):
                history[:_HISTORY_ROWS] = history[self.rows - _HISTORY_ROWS : self.rows]
            self.start_m += (self.rows - _HISTORY_ROWS) * self.cell_m
            self.rows = _HISTORY_ROWS
        # The last tile of a run may start half a coarse cell out of step.
        first_row = math.ceil((tile.start_m - self.start_m) / self.cell_m - 0.1)
        skipped = round((self.start_m + first_row * self.cell_m - tile.start_m) / tile.cell_m)
        draw = self._landmarks.next_draw(tile.number)
        fine = (tile.contrast, tile.level, tile.bottom, tile.is_valid)
        level, standard, kinds, bottom, is_valid = _first_marks(
            *fine, skipped, self._sigmas, self._landmarks.points, draw
        )
        if self._recall(tile, level, bottom.item(-1), is_valid):
            mark_lasting(level, bottom, is_valid, self._memory, standard, kinds)
        kept = max(tile.core_start - skipped, 0) // FACTOR
        _remember(
            (level, standard, kinds, bottom, is_valid),
            (self.level, self.standard, self.kinds, self.bottom, self.is_valid),
            (first_row, kept, self.columns),
            tile.curve.exponent,
        )
        self.fresh, self.rows, self.curve = first_row + kept, first_row + len(level), tile.curve

    def _recall(self, tile: Tile, level: np.ndarray, altitude: float, is_valid: np.ndarray) -> bool:
        """Bring the remembered profile up to date. False if there is none yet."""
        is_outdated = abs(altitude - self._altitude) > ALTITUDE_CHANGE * max(self._altitude, _NADIR_CELLS)
        self._altitude += float(_PROFILE_RATE) * (altitude - self._altitude)
        is_known = bool(self._memory.item(1, 0))
        if (not is_known or is_outdated or tile.curve.reference != self.curve.reference) and is_valid.any():
            self._memory[0], self._altitude = quantile_of_rows(level[is_valid], 0.5), altitude
            np.maximum(self._memory[1], _FIRST_SPREAD, out=self._memory[1])
            return True
        _scale(self._memory, tile.curve.exponent / self.curve.exponent)
        return is_known
