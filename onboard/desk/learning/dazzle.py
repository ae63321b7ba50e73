"""What a hard, hollow object adds to its own echo: a tail of ringing, and side lobes along track."""

import numpy as np
from numpy.random import Generator

from onboard.desk.learning.noise import log_uniform, noise

_RINGING_SHARE, _LOBED_SHARE = 0.65, 0.5
_LOBE_REACH_M = 1.5


def add_dazzle(
    amplitude: np.ndarray, glint: tuple[int, int], peak: float, pixel_m: float, random: Generator
) -> int:
    """In place, from the row and column of a glint. Returns the column at which its tail ends."""
    row, column = glint
    reach = round(_LOBE_REACH_M / pixel_m)
    top, bottom = max(row - reach, 0), min(row + reach + 1, len(amplitude))
    down_m = (np.arange(top, bottom, dtype=np.float32)[:, None] - row) * pixel_m
    out_m = (np.arange(amplitude.shape[1], dtype=np.float32) - column) * pixel_m
    if random.random() < _LOBED_SHARE:
        lobes = np.exp(-np.abs(down_m) / random.uniform(0.3, 0.8) - (out_m / random.uniform(0.06, 0.15)) ** 2)
        amplitude[top:bottom] += peak * random.uniform(0.3, 0.8) * lobes
    if random.random() > _RINGING_SHARE:
        return column
    length_m = log_uniform(random, 1.2, 5)
    beads = np.exp(
        random.uniform(0.3, 0.9) * noise((1, len(out_m)), random.uniform(0.12, 0.4) / pixel_m, random)
    )
    fading = np.clip(1 - out_m / length_m, 0, 1) * (out_m > 0)
    line = np.exp(-((down_m / log_uniform(random, 0.08, 0.3)) ** 2))
    amplitude[top:bottom] += np.minimum(peak * random.uniform(0.2, 0.7) * beads * fading, peak) * line
    return column + round(length_m / pixel_m)
