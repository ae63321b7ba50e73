"""The simulator's ray caster, compiled, for whole scenes that are laid over real seabed."""

import math

import numpy as np
from numpy import float32

from drivers.simulator.raycast import DIFFUSE_SHARE
from onboard.compiled.jit import kernel


@kernel
def cast_rows(
    heights_m: np.ndarray, is_object: np.ndarray, altitudes_m: np.ndarray, pixel_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Echo energy by slant range, from the seabed and from objects: `raycast.cast`, then binned.

    Columns of `heights_m` are ground range, in steps of `pixel_m` as those of the result are.
    """
    rows, columns = heights_m.shape
    energy = np.zeros((2, rows, columns), float32)
    for row in range(rows):
        drop = max((altitudes_m[row] - heights_m[row, 0]) / pixel_m, 1.0)
        horizon, slant = 0.0, drop
        for column in range(1, columns):
            last_drop, last_slant = drop, slant
            drop = max((altitudes_m[row] - heights_m[row, column]) / pixel_m, 1.0)
            tangent, slant = column / drop, math.sqrt(column * column + drop * drop)
            if tangent <= horizon:
                continue
            lit = slant * (tangent - horizon) / (1 + tangent * horizon)
            horizon = tangent
            echo = lit * (min(lit / math.sqrt(1 + (drop - last_drop) ** 2), 1.0) + DIFFUSE_SHARE)
            middle, half = (slant + last_slant) / 2, max(abs(slant - last_slant), 1.0) / 2
            target = energy[int(is_object[row, column]), row]
            for sample in range(int(middle - half), min(int(middle + half) + 1, columns)):
                target[sample] += (
                    echo * (min(middle + half, sample + 1) - max(middle - half, sample)) / (2 * half)
                )
    return energy[0], energy[1]


def shade(
    heights_m: np.ndarray, is_object: np.ndarray, altitudes_m: np.ndarray, pixel_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Power from the seabed and from objects, over that of flat seabed. In the water the first is 1."""
    # Rows of nearly one altitude share their flat seabed.
    quarters, which = np.unique(np.rint(altitudes_m * (4 / pixel_m)), return_inverse=True)
    levels_m, shape = (quarters * (pixel_m / 4)).astype(float32), (len(quarters), heights_m.shape[1])
    bed, echo = cast_rows(heights_m, is_object, levels_m[which], pixel_m)
    flat, _ = cast_rows(np.zeros(shape, float32), np.zeros(shape, bool), levels_m, pixel_m)
    is_water = flat == 0
    gain = (1 / np.where(is_water, float32(2), flat))[which]
    return np.where(is_water[which], float32(1), bed * gain), echo * gain
