"""The world that is simulated: a seabed and the objects on it, as a height field."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

Shape = Literal["box", "cylinder", "dome", "cone", "ring", "wedge", "cross", "wreck"]
Bed = Literal["flat", "ripples", "rocks", "slope", "mixed"]

_NOISE_CELLS = 256
_RIPPLE_WAVELENGTH_M = 0.9
_RIPPLE_HEIGHT_M = 0.035
_PATCH_M = 90.0
_SLOPE = 0.06
_SLOPE_WAVELENGTH_M = 240.0


@dataclass(frozen=True)
class SeabedObject:
    """One solid, lying on the seabed."""

    shape: Shape
    east_m: float
    north_m: float
    length_m: float
    width_m: float
    height_m: float
    orientation_deg: float = 0.0  # of the long side, clockwise from north
    reflectivity: float = 2.5  # in amplitude, against the seabed's 1

    @property
    def reach_m(self) -> float:
        """From its centre to its farthest corner."""
        return math.hypot(self.length_m, self.width_m) / 2

    def heights_m(self, east_m: np.ndarray, north_m: np.ndarray) -> np.ndarray:
        """Above the seabed; 0 off the object."""
        angle = math.radians(self.orientation_deg)
        east, north = east_m - self.east_m, north_m - self.north_m
        along = (east * math.sin(angle) + north * math.cos(angle)) / (self.length_m / 2)
        across = (east * math.cos(angle) - north * math.sin(angle)) / (self.width_m / 2)
        radius = np.hypot(along, across)
        match self.shape:
            case "box":
                profile = 1.0 * ((np.abs(along) < 1) & (np.abs(across) < 1))
            case "cylinder":
                arc = 0.5 + 0.5 * np.sqrt(np.maximum(1 - across**2, 0))
                profile = arc * ((np.abs(along) < 1) & (np.abs(across) < 1))
            case "dome":
                profile = np.sqrt(np.maximum(1 - radius**2, 0))
            case "cone":
                profile = np.clip(2 * (1 - radius), 0, 1)
            case "ring":
                profile = np.sqrt(np.maximum(1 - ((radius - 0.72) / 0.28) ** 2, 0))
            case "wedge":
                profile = (0.55 + 0.45 * along) * (
                    (np.abs(along) < 1) & (np.abs(across) < 0.65 + 0.35 * along)
                )
            case "cross":
                arms = np.minimum(np.abs(along), np.abs(across)) < 0.2
                profile = 1.0 * (arms & (np.abs(along) < 1) & (np.abs(across) < 1))
            case "wreck":
                hull = np.abs(across) + np.abs(along) ** 4
                ribs = 0.12 * np.sin(along * self.length_m * 1.7) * np.cos(across * 4)
                profile = np.where(hull > 0.75, 1.0, 0.8 + ribs) * (hull < 1)
        return profile * self.height_m


@dataclass
class Scene:
    """A kind of seabed, and what lies on it."""

    bed: Bed = "flat"
    objects: list[SeabedObject] = field(default_factory=list)
    seed: int = 0

    @cached_property
    def _lattice(self) -> np.ndarray:
        return np.random.default_rng(self.seed).standard_normal((_NOISE_CELLS + 1,) * 2, np.float32)

    def _noise(self, east_m: np.ndarray, north_m: np.ndarray, scale_m: float) -> np.ndarray:
        """Smooth noise that is fixed to the ground, so a second pass sees the same seabed."""
        x, y = (0.8 * east_m + 0.6 * north_m) / scale_m, (0.8 * north_m - 0.6 * east_m) / scale_m
        cell_x, cell_y = np.floor(x), np.floor(y)
        x, y = x - cell_x, y - cell_y
        x, y = x * x * (3 - 2 * x), y * y * (3 - 2 * y)
        i, j = cell_x.astype(np.int32) % _NOISE_CELLS, cell_y.astype(np.int32) % _NOISE_CELLS
        next_i, next_j = (i + 1) % _NOISE_CELLS, (j + 1) % _NOISE_CELLS
        lattice = self._lattice
        near = lattice[i, j] * (1 - x) + lattice[next_i, j] * x
        far = lattice[i, next_j] * (1 - x) + lattice[next_i, next_j] * x
        return near * (1 - y) + far * y

    def bed_heights_m(self, east_m: np.ndarray, north_m: np.ndarray, bed: Bed | None = None) -> np.ndarray:
        """Of the bare seabed, or of another kind in its place."""
        match bed or self.bed:
            case "mixed":
                # Rocks lie where a broad pattern is high, ripples where it is low, and sand between.
                pattern, heights_m = self._noise(east_m, north_m, _PATCH_M), np.zeros_like(east_m)
                patches: dict[Bed, np.ndarray] = {"rocks": pattern > 0.4, "ripples": pattern < -0.4}
                for kind, where in patches.items():
                    heights_m[where] = self.bed_heights_m(east_m[where], north_m[where], kind)
                return heights_m
            case "flat":
                return np.zeros_like(east_m)
            case "ripples":
                crest_m = 0.8 * east_m + 0.6 * north_m + 0.25 * self._noise(east_m, north_m, 3.0)
                return _RIPPLE_HEIGHT_M * np.sin(crest_m * (2 * np.pi / _RIPPLE_WAVELENGTH_M))
            case "rocks":
                return 0.15 * np.maximum(self._noise(east_m, north_m, 0.45) - 1.0, 0)
            case "slope":
                wavenumber = 2 * np.pi / _SLOPE_WAVELENGTH_M
                return _SLOPE / wavenumber * np.sin(wavenumber * (0.8 * east_m + 0.6 * north_m))

    def surface(self, east_m: np.ndarray, north_m: np.ndarray) -> tuple[np.ndarray, ...]:
        """Height, reflectivity and whether an object stands there, at each point."""
        heights_m = self.bed_heights_m(east_m, north_m)
        reflectivity = 1 + 0.08 * self._noise(east_m, north_m, 6.0)
        is_object = np.zeros(east_m.shape, bool)
        west_m, far_east_m, south_m, far_north_m = east_m.min(), east_m.max(), north_m.min(), north_m.max()
        for item in self.objects:
            reach_m = item.reach_m
            if not (
                west_m - reach_m < item.east_m < far_east_m + reach_m
                and south_m - reach_m < item.north_m < far_north_m + reach_m
            ):
                continue
            near = (np.abs(east_m - item.east_m) < reach_m) & (np.abs(north_m - item.north_m) < reach_m)
            rise_m = item.heights_m(east_m[near], north_m[near])
            base_m = self.bed_heights_m(np.array([item.east_m]), np.array([item.north_m])) * (
                self.bed == "slope"
            )
            heights_m[near] = np.where(
                rise_m > 0, np.maximum(heights_m[near], base_m + rise_m), heights_m[near]
            )
            reflectivity[near] = np.where(rise_m > 0, item.reflectivity, reflectivity[near])
            is_object[near] |= rise_m > 0
        return heights_m, reflectivity, is_object
