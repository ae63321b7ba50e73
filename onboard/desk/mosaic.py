"""Lays the report's waterfalls on the chart. Where lines overlap, the better look wins."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from drivers.records import SIDES
from onboard.compiled.jit import helper, kernel
from onboard.coverage.overlay import beam_through
from onboard.desk import trace
from onboard.desk.geotiff import TILE, Key, Preview, Sheet, write_geotiff
from onboard.desk.report.waterfall import SEABED_GREY, Strip
from onboard.desk.sites import Site, site_of
from onboard.geo.tie import Tie

_FINEST_CELL_M = 0.1
_KEPT_STRIPS = 96
_PIECES = 4  # of a patch, across track, so that the box round each holds little else
_JUMP_RATIO, _JUMP_SLACK_M = 3.0, 2.0
_NADIR_DROPS = 1.5  # seabed is poorly seen within this many altitudes of the track
_BLACK = 3  # a row that is all this dark is a missing ping


class Patches(NamedTuple):
    """Pieces of the strips, each between two knots."""

    corners: np.ndarray  # on the site's grid: near and far at the start, then near and far at the end
    facts: np.ndarray  # rows of the strip, drops and swaths in its cells, each at both ends
    strips: np.ndarray  # indices


@helper
def _between(pixels: np.ndarray, row: float, column: float) -> float:
    row, column = (
        min(max(row - 0.5, 0.0), len(pixels) - 1.001),
        min(max(column - 0.5, 0.0), pixels.shape[1] - 1.001),
    )
    top, left = max(int(row), 0), max(int(column), 0)
    down, across, bottom = row - top, column - left, min(top + 1, len(pixels) - 1)
    upper = pixels[top, left] * (1 - across) + pixels[top, left + 1] * across
    return (
        upper * (1 - down) + (pixels[bottom, left] * (1 - across) + pixels[bottom, left + 1] * across) * down
    )


@kernel
def lay(
    greys: np.ndarray, merits: np.ndarray, pixels: np.ndarray, corners: np.ndarray, facts: np.ndarray
) -> None:
    """In place: each pixel takes its best look. Merit = nadir x far x turn, each a share from 0 to 1.

    `pixels` are in ground range, and `corners` are columns plus i rows of `greys`.
    """
    for patch in range(len(corners)):
        start, far, end, end_far = corners[patch, 0], corners[patch, 1], corners[patch, 2], corners[patch, 3]
        first_row, last_row, drop, _, first_far, last_far = facts[patch]
        for piece in range(_PIECES):
            left, right, top, bottom = math.inf, -math.inf, math.inf, -math.inf
            for edge in range(2):
                share = (piece + edge) / _PIECES
                for corner in (start + share * (far - start), end + share * (end_far - end)):
                    left, right = min(left, corner.real), max(right, corner.real)
                    top, bottom = min(top, corner.imag), max(bottom, corner.imag)
            for row in range(max(int(top), 0), min(int(bottom) + 1, len(greys))):
                for column in range(max(int(left), 0), min(int(right) + 1, greys.shape[1])):
                    point = complex(column + 0.5, row + 0.5) - start
                    along, out = beam_through(point, far - start, end - start, end_far - start)
                    if along < 0:
                        continue
                    ground = out * (first_far + along * (last_far - first_far))
                    swept = end - start + out * (end_far - far - end + start)
                    stretch = (swept.real**2 + swept.imag**2 + 1) / (
                        (end - start).real ** 2 + (end - start).imag ** 2 + 1
                    )
                    merit = min((ground + 1) / (_NADIR_DROPS * drop + 1), 1.0) * (1 - out * out / 2)
                    merit *= min(1.2 * min(stretch, 1 / stretch), 1.0)
                    if merit > merits[row, column]:
                        grey = _between(pixels, first_row + along * (last_row - first_row), ground)
                        if grey > 0.5 or not merits[row, column]:
                            greys[row, column], merits[row, column] = int(grey + 0.5), merit * (grey > 0.5)


@kernel
def in_ground_range(pixels: np.ndarray, drops: np.ndarray) -> np.ndarray:
    """Slant = sqrt(ground^2 + drop^2), on a flat seabed. Only a missing ping is left at 0."""
    out = np.zeros((len(pixels), max(pixels.shape[1], 2)), np.uint8)
    for row in range(len(pixels)):
        if pixels[row].max() > _BLACK:
            for column in range(pixels.shape[1]):
                # The first return's own edge is half water.
                slant = max(
                    math.sqrt((column + 0.5) ** 2 + drops[row] ** 2), drops[row] + 2 * (drops[row] > 0)
                )
                out[row, column] = max(int(_between(pixels, row + 0.5, slant) + 0.5), 1)
    return out


def _without_nadir_stripe(ground: np.ndarray, drop: float, cell_m: float) -> np.ndarray:
    """In place. The beam's pattern near the track follows the altitude, and the waterfall's gain does not."""
    if (near := min(int(drop), ground.shape[1] // 2)) > 1:
        rows, part = min(len(ground), round(12 / cell_m)), ground[:, :near]
        blocks = [np.median(block, axis=0) for block in np.array_split(part, len(ground) // rows)]
        usual = Image.fromarray(np.array(blocks, np.float32)).resize(
            (near, len(ground)), Image.Resampling.BILINEAR
        )
        gains = np.clip(SEABED_GREY / np.maximum(np.asarray(usual), 1), 0.3, 2) ** np.minimum(
            np.linspace(3, 0, near), 1
        )
        part[:] = np.where(part > 0, np.clip(part * gains, 1, 255), 0)
    return ground


class Mosaic:
    """Of some tracks, each given as its trace and its strips."""

    def __init__(
        self, folder: Path, tracks: Sequence[tuple[trace.Trace, list[Strip]]], tie: Tie | None
    ) -> None:
        self._folder = folder
        self._strips: list[tuple[Strip, np.ndarray]] = []
        for own, strips in tracks:
            knots = {side: _tied(own.knots(side), tie) for side in SIDES}
            for strip in strips:
                along_m = knots[strip.side]["along_m"]
                first = along_m.searchsorted(strip.along_m + 0.01) - 1
                stop = along_m.searchsorted(strip.along_m + strip.length_m - 0.01) + 1
                self._strips.append((strip, knots[strip.side][max(first, 0) : stop]))
        self._ground = lru_cache(_KEPT_STRIPS)(self._load)

    def _load(self, number: int) -> np.ndarray:
        strip, knots = self._strips[number]
        with Image.open(self._folder / strip.file) as picture:
            pixels = np.array(picture)
        along_m = strip.along_m + (np.arange(len(pixels)) + 0.5) * strip.cell_m
        drops = np.interp(along_m, knots["along_m"], knots["drop_m"]) / strip.cell_m
        return _without_nadir_stripe(in_ground_range(pixels, drops), float(np.median(drops)), strip.cell_m)

    def _patches(self, sites: list[Site], index: int) -> Iterator[Patches]:
        site = sites[index]
        for number, (strip, knots) in enumerate(self._strips):
            first, last, frame = knots[:-1], knots[1:], trace.LOCAL + site.plane.is_geographic
            is_whole = (first["frame"] == frame) & (last["frame"] == frame) & (last["is_joined"] > 0)
            first, last = first[is_whole], last[is_whole]
            if (
                not len(first)
                or site_of(sites, (first["near_x"][0], first["near_y"][0]), site.plane.is_geographic) != index
            ):
                continue
            corners = np.column_stack(
                [
                    site.place(end[f"{edge}_x"], end[f"{edge}_y"])
                    for end in (first, last)
                    for edge in ("near", "far")
                ]
            )
            facts = np.column_stack(
                [end[name] for name in ("along_m", "drop_m", "far_m") for end in (first, last)]
            )
            is_steady = (
                abs(corners[:, 2] - corners[:, 0]) < _JUMP_RATIO * (facts[:, 1] - facts[:, 0]) + _JUMP_SLACK_M
            )
            facts[:, :2] -= strip.along_m
            yield Patches(
                corners[is_steady], facts[is_steady] / strip.cell_m, np.full(is_steady.sum(), number)
            )

    def write(self, path: Path, sites: list[Site], index: int) -> Preview | None:
        """One site's. None if nothing there has a position."""
        if not (parts := [part for part in self._patches(sites, index) if len(part.strips)]):
            return None
        corners, facts, strips = (np.concatenate(columns) for columns in zip(*parts, strict=True))
        cell_m = float(np.median([self._strips[part.strips[0]][0].cell_m for part in parts]))
        sheet = Sheet(corners, max(round(cell_m, 1), _FINEST_CELL_M))
        corners = sheet.pixels_of(corners)

        def paint(key: Key) -> np.ndarray:
            greys, merits = np.zeros((TILE, TILE), np.uint8), np.zeros((TILE, TILE), np.float32)
            patches = np.array(sheet.patches[key])
            for number in np.unique(strips[patches]).tolist():
                own = patches[strips[patches] == number]
                lay(
                    greys, merits, self._ground(number), corners[own] - TILE * complex(*key[::-1]), facts[own]
                )
            return greys

        return write_geotiff(path, sites[index], sheet, np.uint8, paint)


def _tied(knots: np.ndarray, tie: Tie | None) -> np.ndarray:
    if tie:
        knots = knots.copy()
        for knot in (knots[at] for at in np.flatnonzero(knots["frame"] == trace.LOCAL)):
            if tie.reaches((knot["near_x"], knot["near_y"])):
                knot["frame"] = trace.GEOGRAPHIC
                for x, y in (("near_x", "near_y"), ("far_x", "far_y")):
                    knot[x], knot[y] = tie.to_degrees((knot[x], knot[y]))
    return knots
