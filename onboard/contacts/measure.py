"""Length, width, orientation and height from a segmented chip, on a flat seabed."""

import math
from dataclasses import dataclass

import numpy as np

from onboard.compiled.jit import kernel
from onboard.detect.finding import Finding
from onboard.detect.morphology import row_spans
from onboard.detect.outline import longest_runs
from onboard.messages import Evidence

_ANGLES = 45
_HEIGHT_QUANTILE = 0.75
_LEAST_SHADOW_CELLS = 6
# A shadow that starts further than this behind its highlight has water under it, not more object.
_LONGEST_DULL_TOP_M = 1.2
_UNSEEN_WIDTH_M = 0.3
_WIDEST_ROW = 1.35  # against the median row
_LEAST_FILL = 0.9  # of its rectangle that a small footprint is taken to fill


@dataclass(slots=True)
class Shape:
    corners: np.ndarray  # of the footprint, as along-track distance and ground range
    along_m: float
    ground_m: float
    slant_m: float
    length_m: float
    width_m: float
    angle_deg: float  # of the long side, from the track towards the swath
    height_m: float | None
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


def footprint(points: np.ndarray) -> tuple[np.ndarray, float, float, float, float, float]:
    """Corners, centre, length, width and angle in degrees."""
    along_m, ground_m, length_m, width_m, angle = tightest_rectangle(points)
    cosine, sine = math.cos(angle) / 2, math.sin(angle) / 2
    corners = [
        (
            along_m + a * length_m * cosine - b * width_m * sine,
            ground_m + a * length_m * sine + b * width_m * cosine,
        )
        for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))
    ]
    return np.array(corners), along_m, ground_m, length_m, width_m, math.degrees(angle)


def measure(finding: Finding, altitude_m: float | None, is_ground_range: bool = False) -> Shape:
    chip, cell_m = finding.chip, finding.chip.cell_m
    lit, runs = row_spans(finding.highlight), longest_runs(finding.shadow, 1)
    has_light, has_shadow = lit[:, 1] > 0, runs[:, 1] > 0
    if has_light.any():
        # Darkness in front of the highlight, or inside it, is not its shadow.
        has_shadow &= runs[:, 1] > np.where(has_light, lit[:, 1] - 2, lit[has_light, 0].min())
    if (runs[has_shadow, 1] - runs[has_shadow, 0]).sum() < _LEAST_SHADOW_CELLS:
        has_shadow[:] = False
    is_shadowed = bool(has_shadow.any())

    height_m = shadow_length_m = None
    if is_shadowed:
        starts_m, ends_m = (chip.slant_m + runs[has_shadow] * cell_m).T
        chosen = np.argsort((ends_m - starts_m) / ends_m)[int(_HEIGHT_QUANTILE * (len(ends_m) - 1) + 0.5)]
        shadow_length_m = float(ends_m[chosen] - starts_m[chosen])
        if altitude_m:
            height_m = altitude_m * shadow_length_m / float(ends_m[chosen])

    evidence: Evidence = "highlight"
    if has_light.any():
        rows = np.flatnonzero(has_light)
        is_topped = has_shadow & (runs[:, 0] > lit[:, 0])
        if finding.spans is None:
            is_topped &= (runs[:, 0] - lit[:, 1]) * cell_m < _LONGEST_DULL_TOP_M
        near, far = lit[rows, 0], np.where(is_topped, np.maximum(runs[:, 0], lit[:, 1]), lit[:, 1])[rows]
        if finding.spans is None:
            # A row far wider than the rest has run into a ripple crest or a stone.
            near = np.maximum(near, far - _WIDEST_ROW * np.sort(far - near)[len(rows) // 2])
        evidence = "both" if is_shadowed else "highlight"
    elif is_shadowed:
        rows, far = np.flatnonzero(has_shadow), runs[has_shadow, 0]
        near, evidence = far - max(_UNSEEN_WIDTH_M / cell_m, 1), "shadow"
    else:
        radius = max(round(_UNSEEN_WIDTH_M / cell_m / 2), 1)
        rows = np.arange(finding.seed[0] - radius, finding.seed[0] + radius)
        near, far = np.full(len(rows), finding.seed[1] - radius), np.full(len(rows), finding.seed[1] + radius)

    # An object's top is nearer the sonar than the seabed under it.
    drop_m = 0.0 if is_ground_range else max((altitude_m or 0.0) - (height_m or 0.0), 0.0)
    slants_m = chip.slant_m + np.concatenate((near, far)) * cell_m
    grounds_m = np.sqrt(np.maximum(slants_m**2 - drop_m**2, 0))
    alongs_m = chip.along_m + np.concatenate((rows, rows)) * cell_m
    points = np.column_stack(
        (np.concatenate((alongs_m + 0.25 * cell_m, alongs_m + 0.75 * cell_m)), np.tile(grounds_m, 2))
    )
    corners, along_m, ground_m, length_m, width_m, angle_deg = footprint(points)
    if finding.spans is None:
        # A rectangle takes in every ragged edge, which the area averages out.
        area_m2 = float(grounds_m[len(rows) :].sum() - grounds_m[: len(rows)].sum()) * cell_m
        width_m = min(width_m, area_m2 / max(length_m, cell_m) / _LEAST_FILL)
    length_m, width_m = length_m - cell_m, width_m - cell_m  # blur adds about that
    # A rounded object hides its far side, and little that lies on the seabed is taller than it is wide.
    width_m = max(width_m, min(height_m or 0.0, 2 * width_m, length_m))
    slant_span_m = (float(slants_m.min()), float(slants_m.max()))
    return Shape(
        corners,
        along_m,
        max(ground_m, 0.0),
        min(math.hypot(ground_m, drop_m), slant_span_m[1])
        if slant_span_m[0] > drop_m
        else sum(slant_span_m) / 2,
        max(length_m, cell_m),
        max(width_m, cell_m),
        angle_deg,
        height_m,
        shadow_length_m,
        evidence,
        (float(alongs_m[0]), float(alongs_m[-1]) + cell_m),
        slant_span_m,
        max(chip.slant_m + int(runs[has_shadow, 1].max(initial=0)) * cell_m, slant_span_m[1]),
    )
