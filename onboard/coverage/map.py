"""A mission's coverage: every stretch, kept small, and the probability of detection at any point."""

import math
from collections.abc import Iterator
from itertools import starmap

import msgspec
import numpy as np
from msgspec.structs import replace

from onboard.coverage import overlay
from onboard.coverage.conditions import BANDS
from onboard.coverage.stretches import bands_of
from onboard.geo.geodesy import Plane, Point
from onboard.geo.grid import SQUARE_M, Grid
from onboard.geo.tie import Tie
from onboard.schema.messages import Coverage

_LONGEST_PATH_M = 200.0  # a longer one is a jump, and marks no seabed
_FAR_FLUNG_M = 500.0  # a group of points this wide is first asked whether any stretch is near
_PIECE_M = 60.0  # points are looked up in groups of this reach


class Stretch(msgspec.Struct, frozen=True):
    """A `coverage` message as it is stored, with the line that it is part of."""

    coverage: Coverage  # without its bands
    percents: bytes = b""  # of each band
    line: str = ""
    clock_s: float = 0.0

    def message(self) -> Coverage:
        """As it was published."""
        return replace(self.coverage, bands=bands_of(self.coverage.far_m or 0.0, self.percents))


class Patch(msgspec.Struct, frozen=True):
    """Where a stretch lies."""

    row: int
    line: str
    centre: Point
    is_geographic: bool
    reach_m: float


_pack, _unpack = msgspec.msgpack.Encoder(enc_hook=float).encode, msgspec.msgpack.Decoder(Stretch).decode


class CoverageMap:
    """It only grows, so another thread may read it meanwhile."""

    def __init__(self) -> None:
        self.grid = Grid()  # of the rows
        self._packed: list[bytes] = []
        self._rows: np.ndarray = np.empty((16, overlay.ROW_COLUMNS))
        self._percents: np.ndarray = np.empty((16, BANDS), np.uint8)
        self._count = 0
        self._lines: list[str] = []
        self._line_numbers: dict[str, int] = {}
        self._tie: Tie | None = None
        self.frames: set[bool] = set()  # whether each is geographic
        self.latest: tuple[Point, bool] | None = None  # where the vehicle last searched, and that frame

    def __len__(self) -> int:
        return len(self._packed)

    def stretches(self, first: int = 0, stop: int | None = None) -> Iterator[Stretch]:
        """In the order that they came."""
        return map(_unpack, self._packed[first:stop])

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The geometry and the bands of each stretch that has both."""
        count = self._count
        return self._rows[:count], self._percents[:count]

    def add(self, stretch: Stretch) -> Patch | None:
        """Returns where it lies, if it searched a known place."""
        self._packed.append(_pack(stretch))
        return self._place(stretch)

    def set_tie(self, tie: Tie) -> None:
        """Stretches in the local frame go on the map in degrees from now on, and those before too."""
        is_first, self._tie = self._tie is None, tie
        if is_first:
            self.grid, self.frames, self._count = Grid(), set(), 0
            for stretch in self.stretches():
                self._place(stretch)

    def _place(self, stretch: Stretch) -> Patch | None:
        coverage = stretch.coverage
        corners, is_geographic = coverage.footprint, coverage.frame == "wgs84"
        if not corners or not coverage.far_m or len(stretch.percents) != BANDS:
            return None
        if not is_geographic and self._tie and self._tie.reaches(corners[0]):
            corners, is_geographic = list(map(self._tie.to_degrees, corners)), True
        plane, near_m = Plane(corners[0], is_geographic), coverage.near_m or 0.0
        far, end_far, end = starmap(plane.place, corners[1:])
        if abs(end) > _LONGEST_PATH_M or near_m >= coverage.far_m:
            return None
        # The footprint begins beside the track, and the bands under it.
        inwards = near_m / (coverage.far_m - near_m)
        start, end = -inwards * far, end - inwards * (end_far - end)
        if (number := self._count) == len(self._rows):
            self._rows, self._percents = (np.concatenate((one, one)) for one in (self._rows, self._percents))
        if stretch.line not in self._line_numbers:
            self._line_numbers[stretch.line] = len(self._lines)
            self._lines.append(stretch.line)
        out, on, across = far - start, end - start, end_far - start
        self._rows[number] = (
            *plane.point(start),
            *plane.scales,
            360 * is_geographic,
            *(out.real, out.imag, on.real, on.imag, across.real, across.imag),
            coverage.far_m,
            max(abs(out), abs(on), abs(across)) + 1,
            self._line_numbers[stretch.line],
            stretch.clock_s,
        )
        self._percents[number] = np.frombuffer(stretch.percents, np.uint8)
        self._count += 1
        self.frames.add(is_geographic)
        self.latest = plane.point(end), is_geographic
        inner, outer, parts = (start + end) / 2, (far + end_far) / 2, math.ceil(coverage.far_m / SQUARE_M)
        width_m = max(abs(end - start), abs(end_far - far)) / 2
        for part in range(parts):
            middle = plane.point(inner + (outer - inner) * (part + 0.5) / parts)
            self.grid.add(number, middle, is_geographic, abs(outer - inner) / parts / 2 + width_m)
        return Patch(
            number,
            stretch.line,
            plane.point((inner + outer) / 2),
            is_geographic,
            abs(outer - inner) / 2 + width_m,
        )

    def lines_near(self, point: Point, is_geographic: bool, reach_m: float) -> dict[str, list[int]]:
        """The rows of each line that passes there."""
        lines: dict[str, list[int]] = {}
        numbers = self.grid.near(point, is_geographic, reach_m)
        for number, line in zip(numbers, self._rows[numbers, overlay.LINE].tolist(), strict=True):
            lines.setdefault(self._lines[int(line)], []).append(number)
        return lines

    def overlay(self, xs: np.ndarray, ys: np.ndarray, numbers: list[int], kept: int = 0) -> np.ndarray:
        """What these rows saw of each point."""
        return overlay.overlay(xs, ys, self._rows[numbers], self._percents[numbers], kept)

    def looks_at(self, xs: np.ndarray, ys: np.ndarray, is_geographic: bool, kept: int = 0) -> np.ndarray:
        """What all the stretches saw of a table of points, in which neighbours lie near each other."""
        out = np.full((*xs.shape, 1 + 3 * kept), np.nan)
        self._look_up(xs, ys, is_geographic, out)
        return out

    def _look_up(self, xs: np.ndarray, ys: np.ndarray, is_geographic: bool, out: np.ndarray) -> None:
        """The table is halved until few stretches lie near each part."""
        plane, (height, width) = (
            Plane((xs.item(xs.size // 2), ys.item(xs.size // 2)), is_geographic),
            xs.shape,
        )
        corners = [
            plane.place(xs.item(at), ys.item(at)) for at in (0, width - 1, xs.size - width, xs.size - 1)
        ]
        middle = sum(corners) / 4
        reach_m = max(abs(corner - middle) for corner in corners)
        if reach_m > _FAR_FLUNG_M:
            rows = self.rows[0]
            apart_m = abs(plane.place(rows[:, overlay.X], rows[:, overlay.Y]) - middle)
            if not (apart_m < 1.1 * reach_m + rows[:, overlay.REACH_M]).any():
                return
        if reach_m > _PIECE_M and xs.size > 1:
            is_wide = width > 1 and abs(corners[1] - corners[0]) >= abs(corners[2] - corners[0])
            half = (width if is_wide else height) // 2
            for part in (slice(half), slice(half, None)):
                window = (slice(None), part) if is_wide else (part,)
                self._look_up(xs[window], ys[window], is_geographic, out[window])
        elif numbers := self.grid.near(plane.point(middle), is_geographic, reach_m):
            out[:] = self.overlay(xs.ravel(), ys.ravel(), numbers, out.shape[2] // 3).reshape(out.shape)

    def probabilities(self, xs: np.ndarray, ys: np.ndarray, is_geographic: bool) -> np.ndarray:
        """At each of such a table of points. NaN where nothing has looked."""
        return self.looks_at(xs, ys, is_geographic)[..., overlay.PROBABILITY]
