"""Searches one tile for small objects: from corrected contrast to scored candidates."""

import math
from dataclasses import dataclass

import numpy as np

from onboard.detect.background import PATCH_SIZE, Landmarks, judge_patches, judge_rarity
from onboard.detect.candidate import VERIFIED, blank_candidates
from onboard.detect.effort import Effort
from onboard.detect.evidence import gather_evidence, peak_proposals
from onboard.detect.maps import Maps, maps_of
from onboard.detect.proposals import pick
from onboard.detect.ranks import rank_echoes
from onboard.detect.shadow import SHADOW_BOXES
from onboard.detect.view import Viewer
from onboard.detect.weights import Weights
from onboard.swath.tile import Tile

_PATCH_LANDMARKS, _FEATURE_LANDMARKS = 32, 48  # samples of seabed that are remembered
# Candidates are at least a metre apart, so one for each 4 square metres is a tile packed with objects.
_CELLS_A_CANDIDATE = 280
_STAGE_CANDIDATES = 2  # for each 30 m of range, beside the proposer's: it has not met every kind of object
_COLUMNS_IN_30_M = 250
_SUREST_LOGIT = 4.6  # the verifier is taught no chance above 0.99
_NO_HEAT = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Method:
    """All that decides what the pipeline reports."""

    min_score: float
    weights: Weights
    has_network: bool = True
    keeps_stages: bool = False  # pictures for the report
    without: str | None = None  # for the ablation: "neutrosophic", "shadow" or "diffusion"


@dataclass(slots=True)
class Searched:
    """A tile's maps, and its candidates with their logits."""

    maps: Maps
    places: np.ndarray  # row, column and shadow's end of each, on the 24 cm grid
    candidates: np.ndarray
    logits: np.ndarray
    room: int  # for candidates


class Search:
    """Follows one side, and remembers its seabed from tile to tile."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._patches = Landmarks(_PATCH_LANDMARKS, PATCH_SIZE)
        self._features: Landmarks | None = None

    def run(self, tile: Tile, effort: Effort) -> Searched:
        """Every stage, cheapest first."""
        method, scorer = self._method, self._method.weights.scorer
        boxes = 0 if method.without == "shadow" else SHADOW_BOXES
        maps = maps_of(tile, method.without != "neutrosophic", boxes)
        widths = tile.columns / _COLUMNS_IN_30_M
        packed = math.ceil((tile.core_stop - tile.core_start) * tile.columns / _CELLS_A_CANDIDATE)
        heat, features, most = _NO_HEAT, None, (0, packed)
        rows, floors = (tile.core_start // 2, tile.core_stop // 2), scorer.floors
        if method.has_network and effort.has_proposer:
            wanted = rows[0] // 2, (rows[1] + 1) // 2
            heat, features = method.weights.proposer.run(maps.standard, tile.middle_bottom, 0.0, wanted)
            most = (packed, math.ceil(_STAGE_CANDIDATES * widths))
        places = pick(heat, maps.saliency, maps.smoothed, rows, (floors.proposal, floors.saliency), most)
        candidates = blank_candidates(len(places))
        gather_evidence(maps, tile.bottom, tile.columns // 2, places, candidates)
        rank_echoes(tile.level, maps.pooled, tile.bottom, tile.columns // 2, candidates)
        images, is_gated = (maps.pooled, maps.smoothed), method.without != "shadow"
        if method.without != "diffusion":
            draw = self._patches.next_draw(tile.number, is_gated)
            judge_patches(self._patches.points, images, draw, places, candidates)
        if features is None:
            return Searched(maps, places, candidates, scorer.logits(candidates), sum(most))

        at_peaks = peak_proposals(heat, rows[0] // 2, places, features, candidates)
        if method.without != "diffusion":
            self._features = self._features or Landmarks(_FEATURE_LANDMARKS, features.shape[2])
            draw = self._features.next_draw(tile.number, is_gated)
            judge_rarity(self._features.points, images, draw, features, at_peaks, candidates)
        logits = scorer.logits(candidates)
        proposals = candidates["proposal"].tolist()
        # The proposal decides, since the stages' evidence would keep dull objects from the verifier.
        # What the proposer doubts is worth the verifier's time only if it would be reported.
        if hopeful := [
            index
            for index, logit in enumerate(logits.tolist())
            if logit > 0 or proposals[index] > floors.verifying
        ]:
            hopeful.sort(key=lambda index: -proposals[index])
            cells, viewer = places.tolist(), Viewer(tile, maps, method.weights.view)
            for index in hopeful[: math.ceil(effort.verified * widths)]:
                candidate, verdict = candidates[index], self._verdict(tile, viewer, *cells[index][:2])
                candidate["verdict"], candidate["conviction"] = verdict, min(max(verdict, 0.0), _SUREST_LOGIT)
                candidate["depth"] = VERIFIED
            logits = scorer.logits(candidates)
        return Searched(maps, places, candidates, logits, sum(most))

    def _verdict(self, tile: Tile, viewer: Viewer, row: int, column: int) -> float:
        view, verifier = self._method.weights.view, self._method.weights.verifier
        bottom, left = view.bottom_and_left(tile.bottom.item(2 * row), column)
        logits, _ = verifier.run(viewer.at(row, column), bottom, left)
        return float(max(logits.ravel().tolist()))
