"""Joins the findings of one pass that are one object: across tile edges, and across scales."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from onboard.contacts.measure import Shape, footprint
from onboard.detect.finding import Finding

_TOUCHING_M = 0.4
_LARGE_REACH_M = 2.0
_LARGE_MEMORY_M = 200.0
_CONFIDENT = 0.5  # the score from which a large object absorbs the small ones on it
_HULL_REACH_M = 0.5
_SURER = 4.0  # a ratio of doubts
_LONGEST_ALONE_M = 2.5  # a longer finding may be a stretch of a pipe or a hull
_FINDINGS_A_CLEARING = 16


@dataclass(slots=True)
class Piece:
    """What one pass has seen of one object so far."""

    number: int
    score: float
    finding: Finding
    shape: Shape
    best_view: Finding  # the fullest view so far; a large object's latest finding may be only its tail

    @property
    def is_large(self) -> bool:
        """Whether the coarse level found it."""
        return self.finding.spans is not None

    def is_cut_short(self) -> bool:
        """Whether the object runs off its chip along track."""
        chip = self.finding.chip
        start_m, stop_m = self.shape.along_span_m
        return (
            start_m < chip.along_m + 2 * chip.cell_m
            or stop_m > chip.along_m + (len(chip.ratio) - 2) * chip.cell_m
        )


def _gap_m(first: tuple[float, float], second: tuple[float, float]) -> float:
    return max(first[0] - second[1], second[0] - first[1])


def absorbing_spans_m(
    large: Finding, score: float, along_span_m: tuple[float, float]
) -> Iterator[tuple[float, float]]:
    """The slant ranges at which a small object, so far along track, is taken for a part of a large one."""
    chip, spans, (start_m, stop_m) = large.chip, large.spans, along_span_m
    if spans is None or score < _CONFIDENT:
        return
    # A hull's tapering end, and the seabed's bright edge beyond its shadow, raise candidates of their own.
    for along_reach_m, before_m in ((0.0, _HULL_REACH_M), (_LARGE_REACH_M, 0.0)):
        first = math.floor((start_m - along_reach_m - chip.along_m) / chip.cell_m)
        last = math.ceil((stop_m + along_reach_m - chip.along_m) / chip.cell_m)
        if beside := [span for span in spans[max(first, 0) : max(last, 0)].tolist() if span[1]]:
            fronts, backs = zip(*beside, strict=True)
            front_m, back_m = (
                chip.slant_m + min(fronts) * chip.cell_m,
                chip.slant_m + max(backs) * chip.cell_m,
            )
            yield front_m - before_m, back_m + _LARGE_REACH_M


def _stands_alone(part: Piece, large: Piece) -> bool:
    """A plain, whole object must not be lost in a doubtful large one, which may be only a patch of seabed."""
    is_whole = not part.is_large and part.shape.length_m < _LONGEST_ALONE_M and not part.is_cut_short()
    return is_whole and _SURER * (1 - part.score) < 1 - large.score


def _covers(large: Piece, part: Piece) -> bool:
    if _stands_alone(part, large):
        return False
    near_m, far_m = part.shape.slant_span_m
    spans_m = absorbing_spans_m(large.finding, large.score, part.shape.along_span_m)
    return any(front_m < far_m and near_m < back_m for front_m, back_m in spans_m)


def _is_shadow_of(dark: Shape, caster: Shape) -> bool:
    """An object off the seabed has its shadow some way behind it, where that may be found again alone."""
    return (
        dark.evidence == "shadow"
        and caster.along_span_m[0] <= dark.along_m <= caster.along_span_m[1]
        and caster.slant_m < dark.shadow_end_m - (dark.shadow_length_m or 0.0) / 2 < caster.shadow_end_m
    )


def _casts(caster: Piece, dark: Piece) -> bool:
    return caster.shape.evidence != "shadow" and _is_shadow_of(dark.shape, caster.shape)


def _is_same(first: Piece, second: Piece) -> bool:
    if first.is_large != second.is_large:
        return _covers(first, second) if first.is_large else _covers(second, first)
    # A later outline may leave out a bow that is still a part of its region.
    if second.is_large and _covers(second, first):
        return True
    one, other = first.shape, second.shape
    if _is_shadow_of(one, other) or _is_shadow_of(other, one):
        return True
    reach_m = _LARGE_REACH_M if first.is_large else _TOUCHING_M
    return (
        max(_gap_m(one.along_span_m, other.along_span_m), _gap_m(one.slant_span_m, other.slant_span_m))
        <= reach_m
    )


def _extended(shape: Shape, other: Shape) -> Shape:
    corners, along_m, ground_m, length_m, width_m, angle_deg = footprint(
        np.vstack((shape.corners, other.corners))
    )
    spans = (*shape.along_span_m, *other.along_span_m), (*shape.slant_span_m, *other.slant_span_m)
    taller = max(shape, other, key=lambda part: part.height_m or 0.0)
    return replace(
        shape,
        corners=corners,
        along_m=along_m,
        ground_m=ground_m,
        slant_m=math.sqrt(max(shape.slant_m**2 - shape.ground_m**2 + ground_m**2, 0)),
        length_m=length_m,
        width_m=width_m,
        angle_deg=angle_deg,
        height_m=taller.height_m,
        is_height_lower_bound=taller.is_height_lower_bound,
        shadow_length_m=taller.shadow_length_m,
        along_span_m=(min(spans[0]), max(spans[0])),
        slant_span_m=(min(spans[1]), max(spans[1])),
    )


class Stitcher:
    """Follows one side."""

    def __init__(self) -> None:
        self._small: dict[int, Piece] = {}  # by number, in the order of their latest finding
        self._large: dict[int, Piece] = {}
        self._count = 0

    def add(self, finding: Finding, shape: Shape, tile_m: float) -> tuple[Piece, list[int]] | None:
        """The piece that this finding makes or improves, and the numbers of those it absorbs."""
        self._count += 1
        new = Piece(self._count, finding.score, finding, shape, finding)
        if self._count % _FINDINGS_A_CLEARING == 0:
            self._forget_before(shape.along_m - _LARGE_MEMORY_M)
        same = [piece for piece in self._rivals(new, tile_m) if _is_same(piece, new)]
        if not new.is_large:
            if any(piece.is_large for piece in same):
                return None
            # However a floating object's shadow scores, the contact lies at the object.
            views = [piece for piece in same if not _casts(new, piece)]
            best = max(views, key=lambda piece: piece.score, default=new)
            if best.score < new.score and _casts(best, new):
                new = replace(best, score=new.score)
            elif best.score >= new.score and best is not new:
                if not (best.is_cut_short() and new.score >= _CONFIDENT):
                    return None
                new = replace(best, shape=_extended(best.shape, shape))
                same = [best]
        for piece in same:
            if (
                piece.is_large == new.is_large
                and piece.finding is not new.finding
                and piece.score >= _CONFIDENT
            ):
                is_partial = _falls_short(new, piece) if new.is_large else new.is_cut_short()
                new.shape = _extended(new.shape, piece.shape) if is_partial else new.shape
        if new.is_large:
            findings = (piece.best_view for piece in (new, *same) if piece.is_large)
            new.best_view = max(findings, key=lambda view: np.count_nonzero(view.highlight))
        new.score = max(piece.score for piece in (new, *same))
        new.number = min(
            (piece.number for piece in same if piece.is_large == new.is_large), default=new.number
        )
        numbers = {piece.number for piece in same}
        for number in numbers:
            (self._large if number in self._large else self._small).pop(number)
        (self._large if new.is_large else self._small)[new.number] = new
        return new, sorted(numbers - {new.number})

    def _forget_before(self, along_m: float) -> None:
        for pieces in (self._small, self._large):
            while pieces and next(iter(pieces.values())).shape.along_span_m[1] <= along_m:
                del pieces[next(iter(pieces))]

    def _rivals(self, new: Piece, tile_m: float) -> list[Piece]:
        """The pieces that are near enough along track to be the same object, oldest first."""
        along_m, (start_m, stop_m) = new.shape.along_m, new.shape.along_span_m
        rivals = [
            one for one in self._large.values() if one.shape.along_span_m[1] > along_m - _LARGE_MEMORY_M
        ]
        if new.is_large:
            return rivals + list(self._small.values())
        small = []
        for piece in reversed(self._small.values()):
            own_start_m, own_stop_m = piece.shape.along_span_m
            # Pieces come tile by tile, so no earlier one reaches more than a tile further.
            if own_stop_m < start_m - tile_m - _TOUCHING_M:
                break
            if own_stop_m + _TOUCHING_M >= start_m and own_start_m - _TOUCHING_M <= stop_m:
                small.append(piece)
        return rivals + small[::-1]


def _falls_short(new: Piece, earlier: Piece) -> bool:
    """A large object's latest finding is the best measure of it, unless it is only one of its parts."""
    (start_m, stop_m), (earlier_start_m, earlier_stop_m) = new.shape.along_span_m, earlier.shape.along_span_m
    return max(start_m - earlier_start_m, earlier_stop_m - stop_m) > _LARGE_REACH_M
