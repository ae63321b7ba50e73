"""Runs every stage on each tile of one side, and outlines what scores high enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onboard.detect.chips import cut_chip
from onboard.detect.effort import Effort
from onboard.detect.finding import Finding
from onboard.detect.large import outline_region
from onboard.detect.maps import Maps
from onboard.detect.network import Network
from onboard.detect.outline import three_classes
from onboard.detect.pyramid import FACTOR, CoarseLevel
from onboard.detect.regions import find_regions
from onboard.detect.scorer import score_of
from onboard.detect.search import Method, Search, Searched
from onboard.detect.small import one_object
from onboard.swath.tile import Tile

_NEAR_ROWS_M, _NEAR_BEFORE_M = 0.5, 0.6
_STAGE_SIGMAS = 16.0
_FOLLOWED_M = 20.0


class _Followed(NamedTuple):
    """A cell of a large object that has been reported."""

    along_m: float
    slant_m: float
    score: float


class Pipeline:
    """Tiles in, findings out. Scores are the scorer's, and nothing here changes one."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._search = Search(method)
        self._coarse: CoarseLevel | None = None
        self._followed: list[_Followed] = []
        self.min_score = method.min_score

    def findings(self, tiles: Sequence[Tile], effort: Effort) -> tuple[list[list[Finding]], list[Searched]]:
        """For each tile: large objects, then small ones in falling score; and what its search saw."""
        findings = [self._large_findings(tile, effort) for tile in tiles]
        searches = [self._search.run(tile, effort) for tile in tiles]
        for tile, searched, own in zip(tiles, searches, findings, strict=True):
            logits = searched.logits.tolist()
            for rank, index in enumerate(sorted(range(len(logits)), key=logits.__getitem__, reverse=True)):
                if (score := score_of(logits[index])) < self.min_score:
                    break
                own.append(self._outline(tile, searched, index, score, effort, rank < effort.chips))
        return findings, searches

    def _large_findings(self, tile: Tile, effort: Effort) -> list[Finding]:
        if self._coarse is None or tile.number == 0:
            self._coarse, self._followed = CoarseLevel(tile), []
        elif self._coarse.cell_m != FACTOR * tile.cell_m:
            self._coarse = self._coarse.regridded(tile)
        coarse, earlier, findings = self._coarse, self._followed, []
        coarse.add(tile)
        self._followed = [one for one in earlier if one.along_m > tile.start_m - _FOLLOWED_M]
        for region in find_regions(coarse):
            score = score_of(self._method.weights.scorer.logits(region.candidate).item())
            # A large object is seen again with each tile. It is followed to its end; its best view counts.
            for one in earlier:
                row = round((one.along_m - coarse.start_m) / coarse.cell_m)
                is_on = row >= 0 and region.mask[min(row, coarse.rows - 1), int(one.slant_m / coarse.cell_m)]
                score = max(score, one.score) if is_on else score
            if score >= self.min_score:
                last = region.bottom - 1
                slant_m = (int(region.mask[last].argmax()) + 0.5) * coarse.cell_m
                self._followed.append(_Followed(coarse.start_m + last * coarse.cell_m, slant_m, score))
                findings.append(outline_region(coarse, region, score, effort, tile.number))
        return findings

    def _outline(
        self, tile: Tile, searched: Searched, index: int, score: float, effort: Effort, is_denoised: bool
    ) -> Finding:
        (row, column, shadow_end), is_long = searched.places[index].tolist(), False
        while True:
            chip, seed = cut_chip(tile, searched.maps, (row, column, shadow_end), effort.chip_zoom, is_long)
            rows, before = round(_NEAR_ROWS_M / chip.cell_m), round(_NEAR_BEFORE_M / chip.cell_m)
            is_near = np.zeros(chip.ratio.shape, bool)
            is_near[max(seed[0] - rows, 0) : seed[0] + rows + 1, max(seed[1] - before, 0) :] = True
            smooth, classes = three_classes(chip.ratio, is_near, is_denoised, effort.frog_rounds, tile.number)
            highlight, shadow = one_object(chip.ratio, classes, seed, chip.cell_m)
            # On rough ground a shadow is hard to follow beforehand, so it may run off the chip.
            edge = round((chip.slant_m + chip.ratio.shape[1] * chip.cell_m) / tile.cell_m / 2)
            if np.count_nonzero(shadow[:, -1]) >= 3 and edge < tile.columns // 2 - 1:
                shadow_end = 2 * edge - column
            elif is_long or not np.count_nonzero(highlight[:, 0]):
                break
            else:
                is_long = True
        altitude_m = float(tile.bottom[2 * row]) * tile.cell_m
        finding = Finding(score, chip, highlight, shadow, seed, altitude_m, tile.columns * tile.cell_m)
        if self._method.keeps_stages:
            has_proposer = self._method.has_network and effort.has_proposer
            proposer = self._method.weights.proposer if has_proposer else None
            finding.stages = _early_stages(tile, searched.maps, proposer, finding) | {
                "denoised": smooth,
                "classes": classes / 2,
            }
        return finding


def _early_stages(
    tile: Tile, maps: Maps, proposer: Network | None, finding: Finding
) -> dict[str, np.ndarray]:
    """What the stages before the outline made of the chip's ground, each on a scale of 0 to 1."""
    chip = finding.chip
    top, left = round((chip.along_m - tile.start_m) / tile.cell_m), round(chip.slant_m / tile.cell_m)
    bottom, right = (
        start + round(size * chip.cell_m / tile.cell_m)
        for start, size in zip((top, left), chip.ratio.shape, strict=True)
    )

    def part(image: np.ndarray, step: int) -> np.ndarray:
        return image[top // step : -(-bottom // step), left // step : -(-right // step)]

    stages = {
        "corrected": chip.ratio / 2.5,
        "neutrosophic": 0.5 + (part(maps.truth, 1) - 0.5) * 2,
        "shadow": part(maps.shadow, 2) / _STAGE_SIGMAS,
    }
    if proposer and (heat := part(proposer.run(maps.standard, tile.middle_bottom)[0], 4)).size:
        stages["network"] = 0.5 + heat / _STAGE_SIGMAS
    return stages
