"""Ray-casts a whole scene, relief and objects together, into a strip of seabed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import float32
from numpy.random import Generator

from onboard.compiled.images import box_mean
from onboard.desk.learning import solids, terrain
from onboard.desk.learning.dazzle import add_dazzle
from onboard.desk.learning.degrade import resized
from onboard.desk.learning.noise import log_uniform, noise
from onboard.desk.learning.render import shade
from onboard.desk.learning.strips import Kind, Patch, Strip

_NADIR_SHARE = 0.28
_SCOURED_SHARE = 0.2
_FLOATING_SHARE, _FLOATING_AT_NADIR = 0.02, 0.35
_STANDING_AT_NADIR = 0.35
_COARSE_SHARE = 0.35
_HARD_SHARE = 0.13
_AS_CAST_SHARE, _AS_CAST_AMONG_RIPPLES = 0.35, 0.85  # of the cylinders
_STRONG_RIPPLES = 0.03  # height over wavelength
_CLEARANCE_M = 1.0
_FIELD_SHARE = 0.04
_MOST_POINTS = 200
_SMOOTHING_PIXELS = 16
_NOISE_QUANTILE = 0.02
_SHADED_POWER, _HIDDEN_SHARE = 0.1, 0.85


@dataclass
class _Laid:
    patch: Patch
    maker: solids.Maker
    is_at_nadir: bool
    is_near: bool  # where the seabed is nearly as bright as any object


class _Scene:
    def __init__(self, strip: Strip, kinds: int, random: Generator, is_varied: bool = True) -> None:
        self.strip, self.random = strip, random
        self.is_varied = is_varied  # whether objects may stand tall, or sink into a pit
        rows, columns = strip.pixels.shape
        known = strip.bottom[strip.bottom > 0]
        self.bottom = np.where(
            strip.bottom > 0, strip.bottom, np.median(known) if len(known) else 0.12 * columns
        )
        self.bottom = np.maximum(self.bottom, 1.2 / strip.pixel_m).astype(float32)
        self.heights_m = terrain.relief((rows, columns), strip.pixel_m, kinds, random)
        self.is_object = np.zeros((rows, columns), bool)
        self.dullness = np.ones((rows, columns), float32)  # by slant range
        self.scoured = np.zeros((rows, columns), float32)
        self.laid: list[_Laid] = []
        self.as_cast_share = _AS_CAST_SHARE
        self.may_ring = False  # whether some objects are of metal

    def lay(self, maker: solids.Maker, parts: solids.Parts, row: int, ground_m: float) -> bool:
        """Add an object. False if it would meet another or leave the strip."""
        pixel_m, random, (rows, columns) = self.strip.pixel_m, self.random, self.heights_m.shape
        altitude_m = float(self.bottom[row]) * pixel_m
        reach_m = max(math.hypot(part.east_m, part.north_m) + part.reach_m for part in parts)
        reach, column = round((reach_m + 0.9) / pixel_m), round(ground_m / pixel_m)
        top, left = max(row - reach, 0), max(column - reach, 0)
        window = np.s_[top : min(row + reach, rows), left : min(column + reach, columns)]
        north_m, east_m = (
            (np.arange(edge.start, edge.stop, dtype=float32) - centre) * pixel_m
            for edge, centre in zip(window, (row, column), strict=True)
        )
        rises_m = [part.heights_m(east_m[None], north_m[:, None]) for part in parts]
        rise_m = np.max(rises_m, axis=0)
        if (
            self.is_varied
            and ground_m < 0.7 * altitude_m
            and reach_m < 1.2
            and random.random() < _STANDING_AT_NADIR
        ):
            rise_m = rise_m + (rise_m > 0) * random.uniform(0.3, 1.2)
        rise_m = np.minimum(rise_m, 0.75 * altitude_m)
        body_rows, body_columns = np.nonzero(rise_m)
        if len(body_rows) < 4:
            return False
        base_m = float(self.heights_m[window][rise_m > 0].mean())
        height_m, drop_m = float(rise_m.max()), max(altitude_m - base_m, 1.0)
        near = math.hypot(left + body_columns.min(), max(drop_m - height_m, 0) / pixel_m)
        far = math.hypot(left + body_columns.max() + 1, drop_m / pixel_m)
        end = far * drop_m / max(drop_m - height_m, 0.25 * drop_m)
        kind = Kind.CAST_STONE if maker is solids.stone else Kind.CAST_OBJECT
        patch = Patch(kind, top + body_rows.min(), top + body_rows.max() + 1, near, far, end)
        if near > columns - 0.7 / pixel_m or self._meets_another(patch):
            return False
        if self.is_varied and reach_m < 2 and random.random() < _SCOURED_SHARE:
            base_m -= self._scour(window, east_m, north_m, parts[0].reach_m, height_m, base_m)
        self.heights_m[window] = np.where(
            rise_m > 0, np.maximum(base_m + rise_m, self.heights_m[window]), self.heights_m[window]
        )
        self.is_object[window] |= (rise_m > 0) & (base_m + rise_m >= self.heights_m[window] - 0.03)
        if maker is solids.rope:
            at_rows, at_columns = np.nonzero((rises_m[0] > 0) & (np.max(rises_m[1:], axis=0) == 0))
            slants = np.hypot(left + at_columns, drop_m / pixel_m).astype(int)
            dullness = log_uniform(random, 0.03, 0.35)
            for step in range(-2, 2):
                self.dullness[top + at_rows, np.clip(slants + step, 0, columns - 1)] = dullness
        self.laid.append(_Laid(patch, maker, ground_m < 0.7 * altitude_m, ground_m < 2 * altitude_m))
        return True

    def _meets_another(self, patch: Patch) -> bool:
        gap = _CLEARANCE_M / self.strip.pixel_m
        others = [laid.patch for laid in self.laid] + [
            p for p in self.strip.patches if p.kind != Kind.UNKNOWN
        ]
        return any(patch.is_within(gap, other) for other in others)

    def _scour(
        self,
        window: tuple[slice, slice],
        east_m: np.ndarray,
        north_m: np.ndarray,
        reach_m: float,
        height_m: float,
        base_m: float,
    ) -> float:
        """Dig the pit that a current makes round an object. Returns how far the object sinks."""
        random = self.random
        wide_m, long_m = (0.3 + reach_m * random.uniform(0.4, 1.0) for _ in range(2))
        spread = ((east_m[None] - random.normal(0, 0.15)) / wide_m) ** 2 + (north_m[:, None] / long_m) ** 2
        pit, depth_m = (
            np.exp(-(spread ** random.uniform(1, 2.5))),
            max(height_m, 0.2) * random.uniform(0.3, 1.1),
        )
        self.heights_m[window] += pit * (base_m - depth_m - self.heights_m[window])
        slants = np.hypot(np.arange(window[1].start, window[1].stop), self.bottom[window[0].start]).astype(
            int
        )
        self.scoured[window[0], np.minimum(slants, self.scoured.shape[1] - 1)] = pit * random.random()
        return depth_m * random.uniform(0.6, 1)


def _places(scene: _Scene, count: int, is_large: bool) -> Iterator[tuple[int, float]]:
    random, pixel_m, (rows, columns) = scene.random, scene.strip.pixel_m, scene.heights_m.shape
    shares = (0.25, 0.8) if is_large else (0.15, 0.98)
    for _ in range(count):
        row = int(random.uniform(0.35 if is_large else 0.01, 0.85) * rows)
        altitude_m = float(scene.bottom[row]) * pixel_m
        farthest_m = math.sqrt(max((columns * pixel_m) ** 2 - altitude_m**2, 1))
        is_near = random.random() < _NADIR_SHARE and not is_large
        yield (
            row,
            (0.2 + 1.8 * random.random() ** 1.3) * altitude_m
            if is_near
            else random.uniform(*shares) * farthest_m,
        )


def _populate(scene: _Scene, count: int, makers: dict[solids.Maker, float]) -> None:
    random, pixel_m, (rows, columns) = scene.random, scene.strip.pixel_m, scene.heights_m.shape
    if count and makers is solids.SMALL and random.random() < _FIELD_SHARE * max(count / 8, 1):
        # Objects are no less objects for being many and alike.
        parts, spacing_m = solids.simple_solid(random), random.uniform(2.5, 5)
        disorder_m = random.uniform(0, spacing_m / 2)
        for along_m in np.arange(1.0, rows * pixel_m, spacing_m):
            for ground_m in np.arange(random.uniform(3, 9), columns * pixel_m, spacing_m):
                row = min(int((along_m + random.uniform(0, disorder_m)) / pixel_m), rows - 1)
                scene.lay(solids.simple_solid, parts, row, ground_m + random.uniform(0, disorder_m))
        return
    for row, ground_m in _places(scene, count, makers is solids.LARGE):
        maker = solids.choose(makers, random)
        scene.lay(maker, maker(random), row, ground_m)


def _window_of(patch: Patch, shape: tuple[int, ...], margin: int) -> tuple[slice, slice]:
    return np.s_[
        max(int(patch.top) - 1, 0) : int(patch.bottom) + 1,
        max(int(patch.near) - margin, 0) : min(int(patch.end) + margin, shape[1]),
    ]


def _light(laid: _Laid, echo: np.ndarray, fill: np.ndarray, scene: _Scene) -> np.ndarray:
    """An object's amplitude over the seabed's. Sonars differ in how bright it is, and how dark its shadow."""
    pixel_m, random = scene.strip.pixel_m, scene.random
    is_lit, look = echo > 0.02, random.random()
    if not is_lit.any():
        return np.zeros_like(echo)
    peak = (
        random.uniform(0.9, 1.5) if look < (0.2 if laid.is_near else 0.07) else log_uniform(random, 1.5, 5.0)
    )
    fill[:] = random.uniform(0.55, 0.9) if look > 0.9 else np.minimum(fill, 0.4 if peak < 1.5 else 1)
    if look > 0.9 or laid.maker is solids.plate or laid.maker in solids.LARGE:
        peak = log_uniform(random, 1.9, 6)
    amplitude = echo ** float32(random.uniform(0.15, 0.5))
    amplitude *= peak / np.quantile(amplitude[is_lit], 0.8)
    if laid.maker is solids.cylinder and look <= 0.9 and random.random() < scene.as_cast_share:
        # As the rays fall, a top that is seen along its length is no brighter than a ripple's face.
        amplitude, peak = np.sqrt(echo) * float32(random.uniform(1.2, 2.8)), max(peak, 3.0)
    amplitude *= np.exp(
        log_uniform(random, 0.05, 0.5) * noise(echo.shape, log_uniform(random, 0.1, 0.5) / pixel_m, random)
    )
    if random.random() < 0.1:
        # A hollow object rings, and its late echoes fall in its own shadow.
        delay, first = max(round(random.uniform(0.25, 0.8) / pixel_m), 1), amplitude.copy()
        for late in range(delay, min(delay * random.integers(2, 6), echo.shape[1]), delay):
            amplitude[:, late:] += random.uniform(0.15, 0.6) * first[:, :-late] * ~is_lit[:, late:]
    return np.minimum(amplitude, 1.6 * peak)


def _pixels_in(mask: np.ndarray, top: int, left: int) -> np.ndarray:
    found = np.argwhere(mask)
    return np.add(found[:: len(found) // _MOST_POINTS + 1], (top + 0.5, left + 0.5))


def furnish(
    strip: Strip,
    kinds: int,
    count: int,
    random: Generator,
    makers: dict[solids.Maker, float] = solids.SMALL,
    may_ring: bool = False,
) -> np.ndarray:
    """In place: that many kinds of relief, and up to `count` objects. Returns where shadows fall."""
    scene = _Scene(strip, kinds, random)
    scene.may_ring = may_ring
    _populate(scene, count, makers)
    return _render(scene, bool(kinds), makers is solids.SMALL)


def furnish_with_ripples(strip: Strip, count: int, random: Generator) -> None:
    """In place: objects among ripples that are as bright and as dark as they, so that only shape tells."""
    scene = _Scene(strip, 0, random, is_varied=False)
    scene.heights_m += terrain.ripples(strip.pixels.shape, strip.pixel_m, random, _STRONG_RIPPLES)
    scene.as_cast_share = _AS_CAST_AMONG_RIPPLES
    _populate(scene, count, solids.SMOOTH)
    _render(scene, False, False)


def paste(
    strip: Strip, maker: solids.Maker, count: int, random: Generator, is_shaded: np.ndarray | None = None
) -> list[tuple[Patch, float]]:
    """In place: objects lying anywhere in the swath. Returns each with its ground range.

    One that lies wholly in a shadow is returned, and leaves no mark.
    """
    scene, (rows, columns), pasted = _Scene(strip, 0, random, is_varied=False), strip.pixels.shape, []
    for _ in range(count):
        row = int(random.uniform(1.5 / strip.pixel_m, rows - 1.5 / strip.pixel_m))
        ground_m = random.random() * math.sqrt(max(columns**2 - scene.bottom[row] ** 2, 1)) * strip.pixel_m
        before = scene.heights_m.copy(), scene.is_object.copy()
        if scene.lay(maker, maker(random), row, ground_m):
            pasted.append((patch := scene.laid[-1].patch, ground_m))
            if (
                is_shaded is not None
                and is_shaded[_window_of(patch, (rows, columns), 0)].mean() > _HIDDEN_SHARE
            ):
                scene.heights_m, scene.is_object = before
                scene.laid.pop()
    bare = strip.pixels.copy()
    _render(scene, False, False)
    strip.pixels = np.sqrt(bare**2 + _echo_shares(bare, strip.bottom) * (strip.pixels**2 - bare**2))
    return pasted


def _smoothed(pixels: np.ndarray) -> np.ndarray:
    rows, columns = pixels.shape
    return resized(resized(pixels, rows // _SMOOTHING_PIXELS, columns // _SMOOTHING_PIXELS), rows, columns)


def _echo_shares(pixels: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Of each pixel's power. The rest is the sonar's noise, which no object lights or shades."""
    level = _smoothed(pixels)
    # With no water in the picture, its darkest part may be plain seabed.
    floor = np.quantile(level[::4, ::4], _NOISE_QUANTILE) * (np.median(bottom) > _SMOOTHING_PIXELS)
    # In the water, where an object at nadir echoes, it is as loud as on the seabed below.
    first = np.minimum(bottom.astype(int) + _SMOOTHING_PIXELS, pixels.shape[1] - 1)
    level = np.take_along_axis(level, np.maximum(np.arange(pixels.shape[1]), first[:, None]), axis=1)
    return np.maximum(1 - (float32(floor) / (level + float32(1e-12))) ** 2, float32(0))


def _render(scene: _Scene, has_relief: bool, is_varied: bool) -> np.ndarray:
    """If it `is_varied`, objects may float and the ground may be coarse."""
    strip, random = scene.strip, scene.random
    pixel_m, pixels = strip.pixel_m, strip.pixels
    rows, columns = shape = pixels.shape
    bed, echo = shade(scene.heights_m, scene.is_object, scene.bottom * float32(pixel_m), pixel_m)
    fill = np.full(shape, log_uniform(random, 0.08, 0.55), float32)
    amplitude = np.zeros(shape, float32)
    for laid in scene.laid:
        window = _window_of(laid.patch, shape, 3)
        light = _light(laid, echo[window], fill[window], scene) * scene.dullness[window]
        is_hard = scene.may_ring and laid.maker in solids.HOLLOW and random.random() < _HARD_SHARE
        if is_hard:
            # Its own reverberation may fill its shadow.
            light *= float32(random.uniform(1.2, 2.5))
            fill[window] = random.uniform(0.3, 1)
        lead = 0
        if is_varied and random.random() < (_FLOATING_AT_NADIR if laid.is_at_nadir else _FLOATING_SHARE):
            # Off the seabed, an object echoes before its shadow begins, and at nadir before the seabed does.
            lead = min(round(random.uniform(0.3, 1.5) / pixel_m), window[1].start // 2)
        amplitude[window[0], window[1].start - lead : window[1].stop - lead] += light
        lit = _pixels_in(light > min(0.4 * light.max(initial=0), 1), window[0].start, window[1].start - lead)
        is_shaded = (bed[window] < 0.3) & (light < 0.2) & np.logical_or.accumulate(echo[window] > 0, axis=1)
        dark = _pixels_in(is_shaded, window[0].start, window[1].start)
        end = laid.patch.end
        if is_hard and len(lit):
            row, column = random.choice(lit).astype(int).tolist()
            end = max(end, add_dazzle(amplitude, (row, column), float(light.max()), pixel_m, random))
        strip.patches.append(laid.patch._replace(near=laid.patch.near - lead, end=end, lit=lit, dark=dark))

    level = _smoothed(pixels)
    first = np.minimum(scene.bottom.astype(int) + _SMOOTHING_PIXELS, columns - 1)
    lit_level = np.where(np.arange(columns) < first[:, None], level[np.arange(rows), first][:, None], level)
    is_seabed = np.arange(columns) > strip.bottom[:, None]
    if is_varied and random.random() < _COARSE_SHARE:
        pixels += is_seabed * random.uniform(0, 0.8) * (box_mean(pixels, 1, 1) - pixels)
        pixels *= np.where(is_seabed, terrain.coarse_ground(shape, pixel_m, random), float32(1))
    elif has_relief and random.random() < 0.6:
        pixels *= np.where(is_seabed, terrain.sediment(shape, pixel_m, random), float32(1))
    # A pit collects sediment of its own, which hides the texture of the seabed round it.
    speckle = np.exp(random.uniform(0.08, 0.4) / strip.grain**0.5 * noise(shape, 1.3 * strip.grain, random))
    if scene.scoured.any():
        pixels += scene.scoured * (level * speckle * random.uniform(0.8, 1.8) - pixels)
    bed = np.minimum(bed, 12) ** float32(random.uniform(0.6, 1.1))
    blur = (
        int(random.random() < 0.5 or strip.grain > 2) + (random.random() < 0.12),
        int(random.random() < 0.25 or strip.grain > 2),
    )
    bed, amplitude = (box_mean(part.astype(float32), *blur) for part in (bed, amplitude))
    fill *= fill
    glow = fill * level**2 * np.maximum(1 - bed, 0) + (amplitude * lit_level) ** 2
    strip.pixels = np.sqrt(pixels**2 * np.maximum(bed, 0) + glow * speckle**2).astype(float32)
    return bed < _SHADED_POWER
