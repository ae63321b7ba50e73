"""Length, width, orientation and height from a segmented chip, on a flat seabed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32

from onboard.compiled.jit import kernel
from onboard.compiled.medians import quantile_of_rows
from onboard.detect.finding import Finding
from onboard.detect.morphology import row_spans
from onboard.detect.outline import longest_runs
from onboard.schema.messages import Evidence

_ANGLES = 45  # over a quarter turn
_PEAK_M = 0.15  # a shadow narrower than this is speckle, and no peak
_OFF_THE_SWATH_M = 0.75
_LEAST_SHADOW_CELLS = 6
_UNSEEN_WIDTH_M = 0.3
_WIDEST_ROW = 1.35  # against the median row
_LEAST_FILL = 0.9  # of its rectangle that a small footprint is taken to fill


@dataclass(slots=True)
class Shape:
    """An object's measurements, relative to the track."""

    corners: np.ndarray  # of the footprint, as along-track distance and ground range
    along_m: float
    ground_m: float
    slant_m: float
    length_m: float
    width_m: float
    angle_deg: float  # of the long side, from the track towards the swath
    height_m: float | None
    is_height_lower_bound: bool
    shadow_length_m: float | None
    evidence: Evidence
    # Bounds in the tile's own coordinates: along track, and in slant range.
    along_span_m: tuple[float, float]
    slant_span_m: tuple[float, float]
    shadow_end_m: float


@kernel
def tightest_rectangle(points: np.ndarray) -> tuple[float, float, float, float, float]:
    """Centre (two values), length, width and angle of the least-area rectangle round the points."""
    least, best = math.inf, (0.0, 0.0, 0.0, 0.0, 0.0)
    for step in range(_ANGLES):
        angle = step * math.pi / 2 / _ANGLES
        cosine, sine = math.cos(angle), math.sin(angle)
        u_low = v_low = math.inf
        u_high = v_high = -math.inf
        for index in range(len(points)):
            u, v = (
                points[index, 0] * cosine + points[index, 1] * sine,
                points[index, 1] * cosine - points[index, 0] * sine,
            )
            u_low, u_high, v_low, v_high = min(u_low, u), max(u_high, u), min(v_low, v), max(v_high, v)
        if (u_high - u_low) * (v_high - v_low) < least:
            least = (u_high - u_low) * (v_high - v_low)
            u, v = (u_low + u_high) / 2, (v_low + v_high) / 2
            x, y = u * cosine - v * sine, u * sine + v * cosine
            if u_high - u_low >= v_high - v_low:
                best = (x, y, u_high - u_low, v_high - v_low, angle)
            else:
                best = (x, y, v_high - v_low, u_high - u_low, angle + math.pi / 2)
    return best


@kernel
def footprint(points: np.ndarray) -> tuple[np.ndarray, float, float, float, float, float]:
    """Corners, centre, length, width and angle in degrees."""
    along_m, ground_m, length_m, width_m, angle = tightest_rectangle(points)
    corners, cosine, sine = np.empty((4, 2)), math.cos(angle) / 2, math.sin(angle) / 2
    for corner, (ahead, aside) in enumerate(((1, 1), (1, -1), (-1, -1), (-1, 1))):
        corners[corner, 0] = along_m + ahead * length_m * cosine - aside * width_m * sine
        corners[corner, 1] = ground_m + ahead * length_m * sine + aside * width_m * cosine
    return corners, along_m, ground_m, length_m, width_m, math.degrees(angle)


@kernel
def shadow_of(
    lit: np.ndarray, runs: np.ndarray, first_cell: float, peak_rows: int
) -> tuple[float, float, int]:
    """Of the longest shadow that `peak_rows` rows share: its length over its range, in cells, and its end.

    `lit` and `runs` hold each row's span of highlight and of shadow. Runs that cannot be the
    object's shadow are emptied. `first_cell` is the chip's distance from the sonar.
    """
    nearest_light, area = -1, 0
    for row in range(len(lit)):
        if lit[row, 1] and not 0 <= nearest_light <= lit[row, 0]:
            nearest_light = lit[row, 0]
    for row in range(len(lit)):
        # Darkness in front of the highlight, or inside it, is not its shadow.
        if runs[row, 1] <= (lit[row, 1] - 2 if lit[row, 1] else nearest_light):
            runs[row, 0] = runs[row, 1] = 0
        area += runs[row, 1] - runs[row, 0]
    shares, count, farthest = np.empty(len(runs)), 0, 0
    for row in range(len(runs)):
        if area < _LEAST_SHADOW_CELLS:
            runs[row, 0] = runs[row, 1] = 0
        if runs[row, 1]:
            shares[count] = (runs[row, 1] - runs[row, 0]) / (first_cell + runs[row, 1])
            count, farthest = count + 1, max(farthest, runs[row, 1])
    share, peak_rows = 0.0, min(peak_rows, count)
    for first in range(count - peak_rows + (count > 0)):
        least = 1.0
        for index in range(first, first + peak_rows):
            least = min(least, shares[index])
        share = max(share, least)
    return share, share * (first_cell + farthest), farthest


@kernel
def body_spans(lit: np.ndarray, widest_row: float) -> np.ndarray:
    """Row, near and far column of each row of the object."""
    body, widths, count = np.empty((len(lit), 3)), np.empty((len(lit), 1), float32), 0
    for row in range(len(lit)):
        if lit[row, 1]:
            body[count, 0], body[count, 1], body[count, 2] = row, lit[row, 0], lit[row, 1]
            widths[count, 0], count = lit[row, 1] - lit[row, 0], count + 1
    # A row far wider than the rest has run into a ripple crest or a stone.
    widest = widest_row * quantile_of_rows(widths[:count], 0.5)[0]
    for index in range(count):
        body[index, 1] = max(body[index, 1], body[index, 2] - widest)
    return body[:count]


@kernel
def on_the_ground(body: np.ndarray, first_cell: float, drop: float) -> tuple[np.ndarray, float, float, float]:
    """In cells: points round the body in ground range, its area, and its nearest and farthest slant."""
    points = np.empty((4 * len(body), 2))
    area, nearest, farthest = 0.0, math.inf, 0.0
    for index in range(len(points)):
        row, is_far, is_late = index // 4, index % 2, index // 2 % 2
        slant = first_cell + body[row, 1 + is_far]
        ground = math.sqrt(max(slant * slant - drop * drop, 0.0))
        points[index, 0], points[index, 1] = body[row, 0] + 0.25 + 0.5 * is_late, ground
        area, nearest, farthest = area + ground * (is_far - 0.5), min(nearest, slant), max(farthest, slant)
    return points, area, nearest, farthest


@kernel
def unlit_body(runs: np.ndarray, seed: tuple[int, int], width: float) -> np.ndarray:
    """Spans of this width before the shadow or, with no shadow either, round the cell that drew attention."""
    body, count = np.empty((max(len(runs), round(width)), 3)), 0
    for row in range(len(runs)):
        if runs[row, 1]:
            body[count, 0], body[count, 1], body[count, 2] = row, runs[row, 0] - width, runs[row, 0]
            count += 1
    for row in range(round(width) * (count == 0)):
        body[row, 0] = seed[0] + row - round(width) // 2
        body[row, 1], body[row, 2] = seed[1] - width / 2, seed[1] + width / 2
    return body[: count or round(width)]


def measure(
    finding: Finding, altitude_m: float | None, is_ground_range: bool = False, curvature: float = 0.0
) -> Shape:
    """`curvature` is the track's, in radians a metre, and positive in a turn towards this side."""
    chip, cell_m, is_small = finding.chip, finding.chip.cell_m, finding.spans is None
    first_cell = chip.slant_m / cell_m
    lit, runs = row_spans(finding.highlight), longest_runs(finding.shadow, 1)
    shadow_share, shadow_cells, shadow_end = shadow_of(lit, runs, first_cell, max(round(_PEAK_M / cell_m), 1))
    height_m = altitude_m * shadow_share if altitude_m and shadow_end else None

    body = body_spans(lit, _WIDEST_ROW if is_small else math.inf)
    evidence: Evidence = "highlight" if not shadow_end else "both" if len(body) else "shadow"
    if not len(body):
        body = unlit_body(runs, finding.seed, max(_UNSEEN_WIDTH_M / cell_m, 2.0))

    # An object's top is nearer the sonar than the seabed under it.
    drop_m = 0.0 if is_ground_range else max((altitude_m or 0.0) - (height_m or 0.0), 0.0)
    points, area, nearest, farthest = on_the_ground(body, first_cell, drop_m / cell_m)
    if curvature and is_small:
        # The beam sweeps more slowly than the vehicle moves on the inside of a turn, and faster outside.
        sweep, middle = abs(1 - curvature * cell_m * points[:, 1].mean()), points[:, 0].mean()
        points[:, 0], area = middle + sweep * (points[:, 0] - middle), area * float(sweep)
    corners, along_m, ground_m, length_m, width_m, angle_deg = footprint(points * cell_m + (chip.along_m, 0))
    if is_small:
        # A rectangle takes in every ragged edge, which the area averages out.
        width_m = min(width_m, area * cell_m**2 / max(length_m, cell_m) / _LEAST_FILL)
    length_m, width_m = length_m - cell_m, width_m - cell_m  # blur adds about that
    # A rounded object hides its far side, and little that lies on the seabed is taller than it is wide.
    width_m = max(width_m, min(height_m or 0.0, 2 * width_m, length_m))
    near_m, far_m = nearest * cell_m, farthest * cell_m
    return Shape(
        corners=corners,
        along_m=along_m,
        ground_m=max(ground_m, 0.0),
        slant_m=min(math.hypot(ground_m, drop_m), far_m) if near_m > drop_m else (near_m + far_m) / 2,
        length_m=max(length_m, cell_m),
        width_m=max(width_m, cell_m),
        angle_deg=angle_deg,
        height_m=height_m,
        is_height_lower_bound=height_m is not None
        and chip.slant_m + shadow_end * cell_m > finding.range_m - max(_OFF_THE_SWATH_M, 2 * cell_m),
        shadow_length_m=shadow_cells * cell_m if shadow_end else None,
        evidence=evidence,
        along_span_m=(
            chip.along_m + float(body[0, 0]) * cell_m,
            chip.along_m + float(body[-1, 0] + 1) * cell_m,
        ),
        slant_span_m=(near_m, far_m),
        shadow_end_m=max(chip.slant_m + shadow_end * cell_m, far_m),
    )
