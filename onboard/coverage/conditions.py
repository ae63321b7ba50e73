"""Measures, band by band, what decides whether an object in a tile would have been seen."""

import math

import numpy as np
from msgspec import Struct
from numpy import float32

from drivers.records import SOUND_SPEED_M_S
from onboard.compiled.images import BLOCK, quarter, within
from onboard.compiled.jit import helper, kernel
from onboard.compiled.scalars import clamp, fast_log
from onboard.detect.chances import BAND_FEATURES, FEATURES
from onboard.detect.effort import Effort
from onboard.detect.search import Searched
from onboard.schema.settings import CoverageSettings
from onboard.swath.tile import Tile

BANDS = 20  # of range, on each side
_BAND_COLUMNS, _COLUMNS = len(BAND_FEATURES), len(FEATURES)
_BLACK = FEATURES.index("black")
_PATCH = 4  # cells along the edge of a patch that is judged lit or dark
_DARKER = (0.5, 1.0, 1.6)  # in log amplitude
_ABOVE_NOISE = 0.3  # a patch that has dimmed to the water's own level holds no echo at all
# How far the remembered level may move in a tile. It must outlast a hull's shadow.
_FASTEST_FALL, _FASTEST_RISE = float32(0.06), float32(0.15)
_CHANGE_A_CLIMB, _HEAVE = 3.0, 0.08  # the beam's pattern moves when the altitude really changes
_AMPLE_SIGNAL = float32(3)  # more makes no difference, and this is assumed where no water shows
_AMPLE_HEADROOM = float32(1.8)  # in log amplitude; few highlights are brighter than this
_USUAL_WATER = 0.7  # that feature, where no water shows
_SALIENT = float32(12)
_USUAL_ALTITUDE_SHARE = 0.12  # of the range, where nothing tells the altitude
_FARTHEST_ROOM_M = 4.0


class Geometry(Struct, frozen=True):
    """Of one tile's swath."""

    drop_m: float  # from the transducer to the seabed; 0 if unknown, or already taken out
    far_m: float  # in ground range
    curvature: float  # of the track, in radians a metre towards this side
    pings: range  # of its own rows, by the trail's count
    times_s: np.ndarray


class Conditions(Struct, frozen=True):
    """What one tile offered."""

    features: np.ndarray  # a row for each band
    heard_share: float  # of its pings: those that came, and held seabed
    seen_shares: list[float]  # of each band: neither between pings, nor in deep shadow
    roughness: float  # of its seabed: a standard deviation of log amplitude


@helper
def _mean_step_s(times_s: np.ndarray, longest_s: float) -> float:
    total_s, count = 0.0, 0
    for index in range(len(times_s) - 1):
        step_s = times_s[index + 1] - times_s[index]
        total_s, count = total_s + step_s * (step_s <= longest_s), count + (step_s <= longest_s)
    return total_s / max(count, 1)


@kernel
def lost_shares(times_s: np.ndarray, shortest_s: float, hiding_s: float) -> tuple[float, float]:
    """The share of the pings that never came, and of the time spent in silences beyond `hiding_s`.

    Pings that come late and then catch up were not lost. Steps under `shortest_s` are no true times.
    """
    steps = len(times_s) - 1
    span_s = times_s[-1] - times_s[0]
    if steps < 2 or span_s <= 0:
        return 0.0, 0.0
    usual_s = span_s / steps
    for _ in range(4):
        usual_s = _mean_step_s(times_s, 1.6 * usual_s)
    if usual_s < shortest_s:
        return 0.0, 0.0
    hidden_s = 0.0
    for index in range(steps):
        hidden_s += max(times_s[index + 1] - times_s[index] - usual_s - hiding_s, 0.0)
    lost_s = max(span_s - steps * usual_s, 0.0)
    return lost_s / span_s, min(hidden_s, lost_s) / span_s


@helper
def _usual_change(remembered: np.ndarray, seen: np.ndarray) -> float32:
    shift = float32(0)
    for _ in range(6):
        pull = float32(0)
        for column in range(len(seen)):
            pull += clamp(seen[column] - remembered[column] - shift, -_FASTEST_FALL, _FASTEST_RISE)
        shift += 2 * pull / len(seen)
    return shift


@helper
def _remember(remembered: np.ndarray, seen: np.ndarray, first: int, haste: float32) -> None:
    """Follow a change of gain at once, and any other slowly. A shadow spares the nearest seabed."""
    near = first + (len(seen) - first) // 4 + 1
    near_shift = _usual_change(remembered[first:near], seen[first:near])
    shift = max(_usual_change(remembered[first:], seen[first:]), min(near_shift, float32(0)))
    for column in range(len(seen)):
        change = seen[max(column, first)] - remembered[column] - shift
        remembered[column] += shift + clamp(change, -_FASTEST_FALL - haste, _FASTEST_RISE + haste)


@kernel
def measure_bands(
    level: np.ndarray,
    maps: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    is_valid: np.ndarray,
    remembered: np.ndarray,
    core: tuple[int, int],
    swath: tuple[float, float, float, float, float, float],
    haste: float,
    of_tile: tuple[float, ...],
) -> np.ndarray:
    """`BAND_FEATURES`, and then those `of_tile`. `remembered` is the level at each range, NaN at first."""
    standard, smoothed, saliency, sigmas = maps
    cell_m, drop_m, altitude_m, far_m, curvature, height_m = swath
    out, count = np.zeros((BANDS, _COLUMNS), float32), len(remembered)
    for band in range(BANDS):
        for index, value in enumerate(of_tile):
            out[band, _BAND_COLUMNS + index] = value
    top = min(core[0] // _PATCH, len(level) // _PATCH - 1)
    bottom = min(max(core[1] // _PATCH, top + 1), len(level) // _PATCH)
    patches = quarter(level[top * _PATCH : bottom * _PATCH])
    first = min(int(drop_m / cell_m / _PATCH) + 1, count - 1)
    seen, rows, brightest = np.zeros(count, float32), 0, float32(-1e9)
    for row in range(top, bottom):
        if is_valid[row * _PATCH + 1]:
            rows += 1
            for column in range(count):
                seen[column] += patches[row - top, column]
            for column in range(first, count):
                brightest = max(brightest, level[row * _PATCH + 1, np.uint64(column * _PATCH + 1)])
    if not rows:
        return out
    seabed = water = float32(0)
    for column in range(count):
        seen[column] /= rows
        seabed += seen[column] / (count - first) * (column >= first)
        water += seen[column] / max(first - 2 - first // 3, 1) * (first // 3 <= column < first - 2)
    has_water = first - 2 > first // 3
    # With no range gain, the water near the sonar may be louder than the farthest seabed.
    noise = water
    for column in range(first, count):
        noise = min(noise, seen[column])
    if math.isnan(remembered[0]):
        for column in range(count):
            remembered[column] = seen[max(column, first)]
    _remember(remembered, seen, first, float32(haste))
    for band in range(BANDS):
        own, ground_m = out[band], (band + 0.5) * far_m / BANDS
        near, far = math.hypot(band * far_m / BANDS, drop_m), math.hypot((band + 1) * far_m / BANDS, drop_m)
        left = min(max(int(near / cell_m / _PATCH), first), count - 1)
        right = min(max(int(far / cell_m / _PATCH) + 1, left + 2), count)
        steps = sizes = levels = clutter = strides = relief = squares = float32(0)
        dim = dark = black = blank = salient = 0
        for row in range(top, bottom):
            if not is_valid[row * _PATCH + 1]:
                continue
            cells, peaks, means = standard[row * _PATCH + 1], saliency[2 * row], patches[row - top]
            ahead, smooth = standard[row * _PATCH + 2], smoothed[2 * row]
            for column in range(left, right):
                mean, peak = means[np.uint64(column)], peaks[np.uint64(2 * column)]
                cell, beside = cells[np.uint64(column * _PATCH + 1)], cells[np.uint64(column * _PATCH + 2)]
                darker = remembered[np.uint64(column)] - mean
                if darker > _DARKER[0]:
                    is_silent = has_water and mean < water + _ABOVE_NOISE
                    dim, dark = dim + 1, dark + (darker > _DARKER[1] or is_silent)
                    black += darker > _DARKER[2] or is_silent
                steps, sizes, levels = steps + abs(cell - beside), sizes + abs(cell), levels + mean
                clutter, salient = clutter + fast_log(peak), salient + (peak > _SALIENT)
                strides += abs(cell - ahead[np.uint64(column * _PATCH + 1)])
                relief, squares = relief + abs(smooth[np.uint64(2 * column)]), squares + (mean - seabed) ** 2
                blank += cell == 0
        share = 1 / (rows * (right - left))
        own[6], own[8], own[9], own[10] = share * levels, share * dim, share * dark, share * black
        own[11], own[12], own[13] = share * blank, share * clutter, share * salient
        shadow_m = height_m * math.hypot(ground_m, altitude_m) / max(altitude_m - height_m, 0.25 * altitude_m)
        block = within((left + right) * _PATCH // 2 // BLOCK, sigmas.shape[1])
        own[0] = math.log(ground_m / altitude_m)
        own[1] = math.log(min(shadow_m, far_m - ground_m))
        own[2] = min(far_m - ground_m, _FARTHEST_ROOM_M)
        own[3] = -math.log(max(abs(1 - curvature * ground_m), 0.05))
        own[4] = math.log(sigmas[len(sigmas) // 2, block])
        own[5] = steps / (sizes + 1e-6)
        own[7] = min(own[6] - noise, _AMPLE_SIGNAL) if has_water else _AMPLE_SIGNAL
        own[17], own[18] = 1 - math.exp(-2 * max(own[7], 0)), min(brightest - own[6], _AMPLE_HEADROOM)
        own[6] -= seabed
        own[19], own[20] = strides / (sizes + 1e-6), share * relief
        own[21] = math.sqrt(max(share * squares - own[6] ** 2, 0))
        own[14] = min(max(math.hypot(ground_m, max(altitude_m - height_m, 0.0)) - altitude_m, -0.5), 1.0)
        own[15] = math.log(math.hypot(ground_m, altitude_m) - altitude_m + 0.1)
        own[16] = math.log(max(float(seabed - water), 0.1)) if has_water else _USUAL_WATER
    return out


class Gauge:
    """Follows one side, and remembers how bright each range has been."""

    def __init__(self, reference: CoverageSettings, has_network: bool) -> None:
        self._reference, self._has_network = reference, has_network
        self._remembered, self._altitude_m = np.empty(0, float32), 0.0

    def conditions(self, tile: Tile, searched: Searched, effort: Effort, geometry: Geometry) -> Conditions:
        """Of the next tile."""
        layout, reference, maps = tile.echoes.layout, self._reference, searched.maps
        if tile.number == 0 or len(self._remembered) != max(tile.columns // _PATCH, 1):
            self._remembered = np.full(max(tile.columns // _PATCH, 1), np.nan, float32)
        start_m, stop_m = tile.core_m
        times_s = geometry.times_s
        lost, hidden = lost_shares(
            times_s, layout.range_m / SOUND_SPEED_M_S / 2, reference.size_m / tile.passage.speed_m_s
        )
        altitude_m = geometry.drop_m or _USUAL_ALTITUDE_SHARE * layout.range_m
        climb, self._altitude_m = abs(math.log(altitude_m / (self._altitude_m or altitude_m))), altitude_m
        has_proposer = self._has_network and effort.has_proposer
        of_tile = (
            math.log(tile.cell_m),
            math.log(tile.echoes.sample_m),
            math.log((stop_m - start_m) * (1 - lost) / max(len(times_s) - 1, 1) + 1e-3),
            math.log(tile.curve.exponent),
            math.log(altitude_m),
            float(geometry.drop_m > 0),
            (lost - hidden) / (1 - hidden),
            float(has_proposer),
            math.log1p(effort.verified * has_proposer),
            len(searched.candidates) / max(searched.room, 1),
            math.log(reference.size_m),
            math.log(reference.height_m),
        )
        features = measure_bands(
            tile.level,
            (maps.standard, maps.smoothed, maps.saliency, maps.sigmas),
            tile.is_valid,
            self._remembered,
            (tile.core_start, tile.core_stop),
            (
                tile.cell_m,
                geometry.drop_m,
                altitude_m,
                geometry.far_m,
                geometry.curvature,
                reference.height_m,
            ),
            _CHANGE_A_CLIMB * max(climb - _HEAVE, 0.0),
            of_tile,
        )
        core = tile.is_valid[tile.core_start : tile.core_stop].tolist()
        sigmas = maps.sigmas[len(maps.sigmas) // 2].tolist()
        valid_share = sum(core) / len(core)
        unhidden = valid_share * (1 - hidden)
        return Conditions(
            features,
            valid_share * (1 - lost),
            [unhidden * (1 - black) for black in features[:, _BLACK].tolist()],
            sum(sigmas) / len(sigmas) / tile.curve.exponent,
        )
