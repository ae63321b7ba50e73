"""Ray-cast objects, pasted into real seabed."""

import math

import numpy as np

from drivers.simulator.raycast import bin_by_range, cast
from drivers.simulator.scene import SeabedObject, Shape
from onboard.compiled.images import box_mean
from onboard.desk.learning.degrade import smooth_noise

_SHAPES: tuple[Shape, ...] = ("box", "cylinder", "cylinder", "cylinder", "dome", "cone", "ring")
_LONGEST_SHADOW_M = 8.0
_STONE_M = 0.55
_FLOATING_SHARE, _FLOATING_AT_NADIR = 0.04, 0.3
_NADIR_RATIO = 1.25  # of slant range to altitude
PixelBox = tuple[int, int, int, int]  # top, bottom, left, right


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _random_parts(random: np.random.Generator) -> list[SeabedObject]:
    """An open frame, a pipe, one simple solid, or a jumble of several: debris, or something with limbs."""
    if random.random() < 0.1:
        length_m, width_m, bar_m = (
            random.uniform(0.7, 1.8),
            random.uniform(0.5, 1.1),
            random.uniform(0.1, 0.25),
        )
        height_m, angle = random.uniform(0.15, 0.6), random.uniform(0, math.pi)
        bars = [
            (angle, width_m / 2, length_m),
            (angle, -width_m / 2, length_m),
            (angle + math.pi / 2, length_m / 2, width_m),
            (angle + math.pi / 2, -length_m / 2, width_m),
        ]
        return [
            SeabedObject(
                "box",
                out_m * math.cos(turn),
                -out_m * math.sin(turn),
                span_m,
                bar_m,
                height_m,
                math.degrees(turn),
            )
            for turn, out_m, span_m in bars
            if random.random() < 0.75 or out_m == width_m / 2
        ]
    if random.random() < 0.17:
        # A pipe or a plank, as likely to lie along the beam as anything else.
        width_m, angle_deg = random.uniform(0.12, 0.35), random.normal(90, 35)
        return [
            SeabedObject(
                "cylinder", 0, 0, random.uniform(1.3, 5.5), width_m, random.uniform(0.1, 0.25), angle_deg
            )
        ]
    if random.random() < 0.7:
        shape = _SHAPES[random.integers(len(_SHAPES))]
        if shape == "cylinder":
            width_m = _log_uniform(random, 0.13, 0.65)
            length_m, height_m = (
                _log_uniform(random, max(2 * width_m, 0.9), 5.0),
                width_m * random.uniform(0.5, 1),
            )
        else:
            length_m = _log_uniform(random, 0.45, 2.6 if shape == "box" else 1.6)
            width_m = length_m * random.uniform(0.3 if shape == "box" else 0.75, 1)
            height_m = min(width_m * random.uniform(0.25, 0.8), 0.9)
        return [SeabedObject(shape, 0, 0, length_m, width_m, height_m, random.uniform(0, 180))]
    size_m, axis_deg = _log_uniform(random, 1.0, 3.4), random.uniform(0, 180)
    parts = []
    for _ in range(random.integers(2, 9)):
        along_m, across_m = size_m * random.uniform(-0.38, 0.38), size_m * random.normal(0, 0.13)
        sine, cosine = math.sin(math.radians(axis_deg)), math.cos(math.radians(axis_deg))
        parts.append(
            SeabedObject(
                _SHAPES[random.integers(len(_SHAPES) - 1)],
                along_m * sine + across_m * cosine,
                along_m * cosine - across_m * sine,
                size_m * random.uniform(0.25, 0.6),
                size_m * random.uniform(0.07, 0.28),
                size_m * random.uniform(0.06, 0.25),
                axis_deg + random.normal(0, 35),
            )
        )
    return parts


def _render(
    parts: list[SeabedObject], slant_m: float, altitude_m: float, pixel_m: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Power from the object and from the seabed round it, over that of bare seabed; and the first column."""
    reach_m = max(math.hypot(part.east_m, part.north_m) + part.reach_m for part in parts) + 0.2
    tallest_m = max(part.height_m for part in parts)
    centre_m = math.sqrt(max(slant_m**2 - altitude_m**2, reach_m**2))
    shadow_m = min((centre_m + reach_m) * tallest_m / (altitude_m - tallest_m), _LONGEST_SHADOW_M)
    ground_m = np.arange(max(centre_m - reach_m - 1.5, 0), centre_m + reach_m + shadow_m + 0.6, pixel_m / 2)
    east_m, north_m = np.meshgrid(ground_m - centre_m, np.arange(-reach_m, reach_m, pixel_m))
    heights_m = np.max([part.heights_m(east_m, north_m) for part in parts], axis=0)
    first = int(max(math.hypot(centre_m - reach_m, altitude_m - tallest_m) - 0.3, 0) / pixel_m)
    columns = max(int(math.hypot(ground_m[-1], altitude_m) / pixel_m) - first - 2, 4)

    def binned(slants_m: np.ndarray, energy: np.ndarray) -> np.ndarray:
        return bin_by_range(slants_m - first * pixel_m, energy, pixel_m, columns)

    slants_m, energy = cast(ground_m, altitude_m - heights_m)
    bare = binned(*cast(ground_m, np.full((1, len(ground_m)), altitude_m)))
    reference = np.maximum(bare, np.median(bare[bare > 0]) if bare.any() else 1.0)
    ground = np.where(bare > 0, binned(slants_m, energy * (heights_m == 0)) / np.maximum(bare, 1e-12), 1.0)
    return binned(slants_m, energy * (heights_m > 0)) / reference, np.minimum(ground, 1), first


def paste_object(
    side: np.ndarray, row: int, slant_m: float, altitude_m: float, pixel_m: float, random: np.random.Generator
) -> tuple[PixelBox, bool] | None:
    """In place, with nadir at the left. Returns its box, and whether a stone could look the same."""
    echo, ground, left = _render(_random_parts(random), slant_m, max(altitude_m, 2.0), pixel_m)
    if random.random() < (_FLOATING_AT_NADIR if slant_m < _NADIR_RATIO * altitude_m else _FLOATING_SHARE):
        # Off the seabed, an object echoes before its shadow begins, and at nadir before the seabed does.
        lead = min(round(random.uniform(0.4, 1.7) / pixel_m), left // 2)
        echo, ground = (
            np.pad(echo, ((0, 0), (0, lead))),
            np.pad(ground, ((0, 0), (lead, 0)), constant_values=1),
        )
        left -= lead
    top = row - len(echo) // 2
    if top < 0 or top + len(echo) > len(side) or left + 12 > side.shape[1] or not echo.any():
        return None
    echo, ground = (part[:, : side.shape[1] - left].astype(np.float32) for part in (echo, ground))
    window = side[top : top + len(echo), left : left + echo.shape[1]]
    lit = echo > 0
    if not lit.any():
        return None
    # Sonars differ in how bright a highlight is, how even, and how much light fills a shadow.
    kind = random.random()
    peak = random.uniform(0.9, 1.3) if kind < 0.12 else _log_uniform(random, 1.6, 5.0)
    fill = random.uniform(0.6, 0.95) if kind > 0.7 else _log_uniform(random, 0.06, 0.6)
    peak = max(peak, 2.3) if fill > 0.6 else peak
    fill = min(fill, 0.35) if peak < 1.5 else fill
    echo = echo ** np.float32(random.uniform(0.6, 1.2))
    echo *= (
        peak**2
        / np.quantile(echo[lit], 0.85)
        * np.exp(random.uniform(0, 0.9) * smooth_noise(echo.shape, 3, 3, random))
    )
    if random.random() < 0.15:
        # A hollow object rings, and its late echoes fall in its own shadow.
        delay = max(round(random.uniform(0.35, 0.9) / pixel_m), 1)
        for late in range(delay, min(delay * random.integers(2, 5), echo.shape[1]), delay):
            echo[:, late:] += random.uniform(0.05, 0.5) * echo[:, :-late] * lit[:, :-late] * ~lit[:, late:]
    fading = np.linspace(1, random.uniform(1, 1.6), echo.shape[1], dtype=np.float32)
    power = np.minimum(echo, 2.5 * peak**2) + ground + (1 - ground) * np.minimum(fill * fading, 1) ** 2
    amplitude = np.sqrt(
        box_mean(power.astype(np.float32), int(random.integers(2)), int(random.random() < 0.4))
    )
    level = np.median(window[:, window.shape[1] // 2 :])
    window[:] = np.where(
        amplitude > 1, window + (amplitude - 1) * (0.4 * window + 0.6 * level), window * amplitude
    )
    rows, columns = np.nonzero(lit)
    dark = np.flatnonzero((ground < 0.5).any(axis=0))
    box = (
        top + rows.min(),
        top + rows.max() + 1,
        left + columns.min(),
        left + max(columns.max(), dark.max(initial=0)) + 1,
    )
    return box, peak < 1.5 or float(max(np.ptp(rows), np.ptp(columns))) * pixel_m < _STONE_M
