"""Runs every stage on each tile of one side, cheapest first."""

import math
from dataclasses import dataclass

import numpy as np

from onboard.detect.chips import cut_chip
from onboard.detect.effort import Effort
from onboard.detect.finding import Finding
from onboard.detect.morphology import row_spans
from onboard.detect.outline import large_object, one_object, three_classes
from onboard.detect.pyramid import CoarseLevel, Region
from onboard.detect.scoring import Crowding, allowing_for_nadir, score_of, verified_logits
from onboard.detect.search import Candidates, Recipe, Search
from onboard.detect.verifier import Verifier
from onboard.swath.tile import Tile

_WEAKEST_REGION_LOGIT = -1.0
_LIT_RATIO, _FEWEST_LIT_CELLS, _LIT_SLOPE = 1.4, 14, 4.0
_LONGEST_UNLIT_M = 8.0
_MOST_DENOISED_CELLS = 6000  # a large object is outlined again with each tile, and coarse cells are smooth
_TURN_PENALTY = 1.5  # in a turn the inner swath folds over itself and smears speckle into streaks
_SHADOW_ONLY_SHARE = 0.7  # of the score above one half
_NEAR_ROWS_M, _NEAR_BEFORE_M = 0.5, 0.6
_STAGE_SIGMAS = 8.0


@dataclass(frozen=True)
class Method:
    """All that decides what the pipeline reports."""

    min_score: float
    verifier: Verifier | None
    recipe: Recipe
    keeps_stages: bool = False


class Pipeline:
    def __init__(self, method: Method) -> None:
        self._method = method
        self._search = Search(method.recipe)
        self._coarse: CoarseLevel | None = None
        self._crowding = Crowding()
        self.roughness = 0.0

    def candidates(self, tile: Tile, effort: Effort) -> tuple[Candidates, CoarseLevel]:
        if self._coarse is None or tile.number == 0:
            self._coarse = CoarseLevel(tile)
        return self._search.run(tile, self._coarse.add(tile), effort), self._coarse

    def findings(self, tile: Tile, effort: Effort, is_turning: bool) -> list[Finding]:
        method = self._method
        candidates, coarse = self.candidates(tile, effort)
        self.roughness = candidates.roughness
        penalty = _TURN_PENALTY * is_turning
        findings = []
        for region in coarse.regions():
            if region.logit > _WEAKEST_REGION_LOGIT and score_of(region.logit - penalty) >= method.min_score:
                finding = _outline_region(coarse, region, penalty, effort.chips > 0, tile.number)
                findings += [finding] if finding.score >= method.min_score else []
        logits = verified_logits(candidates, method.verifier) if method.verifier else candidates.logits
        logits = [
            allowing_for_nadir(logit, 2 * column + 1, tile.bottom.item(2 * row))
            for logit, (row, column, _) in zip(logits, candidates.cells.tolist(), strict=True)
        ]
        penalty += self._crowding.bar(tile.start_m, tile.columns * tile.cell_m, logits)
        for rank, index in enumerate(sorted(range(len(logits)), key=logits.__getitem__, reverse=True)):
            score = score_of(logits[index] - penalty)
            if score < method.min_score:
                break
            finding = self._outline(tile, candidates, index, score, rank < effort.chips, effort.chip_zoom)
            if finding.score >= method.min_score:
                findings.append(finding)
        return findings

    def _outline(
        self, tile: Tile, candidates: Candidates, index: int, score: float, is_denoised: bool, zoom: int
    ) -> Finding:
        row, column, shadow_end = candidates.cells[index].tolist()
        while True:
            chip, seed = cut_chip(tile, candidates.maps, row, column, shadow_end, zoom)
            rows, before = round(_NEAR_ROWS_M / chip.cell_m), round(_NEAR_BEFORE_M / chip.cell_m)
            is_near = np.zeros(chip.ratio.shape, bool)
            is_near[max(seed[0] - rows, 0) : seed[0] + rows + 1, max(seed[1] - before, 0) :] = True
            smooth, classes = three_classes(chip.ratio, is_near, is_denoised, tile.number)
            highlight, shadow = one_object(classes, seed, chip.cell_m)
            # On rough ground a shadow is hard to follow beforehand, so it may run off the chip.
            edge = round((chip.slant_m + chip.ratio.shape[1] * chip.cell_m) / tile.cell_m / 2)
            if np.count_nonzero(shadow[:, -1]) < 3 or edge >= tile.columns // 2 - 1:
                break
            shadow_end = 2 * edge - column
        if score > 0.5 and not highlight.any():
            score = 0.5 + _SHADOW_ONLY_SHARE * (score - 0.5)
        altitude_m = float(tile.bottom[2 * row]) * tile.cell_m
        finding = Finding(score, chip, highlight, shadow, seed, altitude_m)
        if self._method.keeps_stages:
            finding.stages = _early_stages(tile, candidates, finding) | {
                "denoised": smooth,
                "classes": classes / 2,
            }
        return finding


def _outline_region(
    coarse: CoarseLevel, region: Region, penalty: float, is_denoised: bool, seed: int
) -> Finding:
    chip, mask, core, is_bright, altitude_m = coarse.chip(region)
    smooth, classes = three_classes(chip.ratio, mask, is_denoised and mask.size <= _MOST_DENOISED_CELLS, seed)
    # Dark ground can join a reef to a wreck. What lies before a long unlit stretch is another object.
    lit_rows = np.flatnonzero((mask & (chip.ratio > _LIT_RATIO)).any(axis=1))
    for before in np.flatnonzero(np.diff(lit_rows) * chip.cell_m > _LONGEST_UNLIT_M)[-1:]:
        mask[: lit_rows[before + 1] - 1] = False
    spans = row_spans(mask & core)
    row = len(mask) // 2
    highlight, shadow = large_object(classes, mask, is_bright, chip.cell_m)
    # A dive or a roll darkens as much seabed as a wreck does, but lights nothing in front of it.
    lit_cells = np.count_nonzero(highlight & (chip.ratio > _LIT_RATIO))
    logit = min(region.logit, _LIT_SLOPE * math.log((lit_cells + 1) / _FEWEST_LIT_CELLS))
    return Finding(
        score_of(logit - penalty),
        chip,
        highlight,
        shadow,
        seed=(row, int(spans[row].mean())),
        altitude_m=altitude_m,
        spans=spans,
        stages={
            "corrected": chip.ratio / 2.5,
            "diffusion": mask * 1.0,
            "denoised": smooth,
            "classes": classes / 2,
        },
    )


def _early_stages(tile: Tile, candidates: Candidates, finding: Finding) -> dict[str, np.ndarray]:
    """What stages 1 to 3 made of the chip's ground, each on a scale of 0 to 1."""
    chip, maps = finding.chip, candidates.maps
    top, left = round((chip.along_m - tile.start_m) / tile.cell_m), round(chip.slant_m / tile.cell_m)
    bottom, right = (
        start + round(size * chip.cell_m / tile.cell_m)
        for start, size in zip((top, left), chip.ratio.shape, strict=True)
    )
    fine, coarse = (
        np.s_[top:bottom, left:right],
        np.s_[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2],
    )
    return {
        "corrected": chip.ratio / 2.5,
        "neutrosophic": 0.5 + (maps.truth[fine] - 0.5) * 2,
        "shadow": maps.shadow[coarse] / _STAGE_SIGMAS / 2,
        "diffusion": np.log1p(np.maximum(maps.sparsity[coarse], 0)) / 4,
    }
