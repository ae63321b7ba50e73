"""Tells a picture with dark echoes from a plain one, by three facts of sonar."""

import statistics
from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp

_PROFILE_ROWS = 16
_STEP_CELLS = 6
_FEWEST_COLUMNS = 16
_STANDING_OUT_SIGMAS = 2.0
_PATCHY_SIGMAS = 1.2  # a step this small may be a change of seabed
# Change from ping to ping, against the far seabed: under the first is none, over the second is seabed.
_STUCK_SHARE, _LIVELY_SHARE = 0.02, 0.15
_PULSE_CELLS = 2
_SETTLED_SHARE = 0.25  # of the ringing's fall, that may be left where it ends
_SHADOW_LAGS = (3, 6, 9, 12)  # in cells


class Signs(NamedTuple):
    """Each is positive if echoes are bright, and changes sign when the picture is inverted."""

    water: float  # water is darker than the seabed after it; in the seabed's standard deviations
    speckle: float  # speckle strays further up than down, unless the scale is logarithmic; a skewness
    order: float  # a highlight lies before its shadow; from -1 to 1


@kernel
def water_step(profile: np.ndarray) -> float:
    """The largest rise out of a stretch that starts near the sonar and is dark throughout."""
    reach = _STEP_CELLS // 2
    means = box_mean(profile.reshape(1, len(profile)), 0, reach)[0]
    best = float32(0)
    for edge in range(_STEP_CELLS + reach, len(means) * 4 // 5 - reach):
        water = means[edge - reach - 1]
        for cell in range(edge // 3 + reach, edge - reach - 1):
            water = max(water, means[cell])
        best = max(best, means[edge + reach] - water)
    return float(best)


def _liveliness(cells: np.ndarray) -> np.ndarray:
    changes = np.abs(cells[1:] - cells[:-1]).sum(axis=0)
    return np.asarray(changes / (changes[len(changes) // 4 :].mean() + 1e-20))


def ringing_cells(cells: np.ndarray) -> int:
    """How far the transducer rings. Unlike water, ringing is the same in every ping, to its very end."""
    end = int(np.argmax(_liveliness(cells)[_PULSE_CELLS:] > _STUCK_SHARE)) + _PULSE_CELLS
    if not 2 * _PULSE_CELLS < end < cells.shape[1] // 2 - _STEP_CELLS:
        return 0
    means = cells[:, : end + _STEP_CELLS + 2].mean(axis=0)
    means -= means[-4:].mean()
    fall = (means[_PULSE_CELLS:end].max() + means[_PULSE_CELLS:end].min()) / 2
    return end + 1 if abs(means[end + 1]) < _SETTLED_SHARE * abs(fall) else 0


def _water_start(cells: np.ndarray) -> int:
    """A step before this is too early to be the first return, since no seabed follows it."""
    is_lively = _liveliness(cells) > _LIVELY_SHARE
    seabed = int(np.argmax(is_lively[:-4] & is_lively[2:-2] & is_lively[4:]))
    return max(seabed - _STEP_CELLS * 3 // 2, ringing_cells(cells))


@kernel
def speckle_and_order(residuals: np.ndarray, spread: float) -> tuple[float, float]:
    """Those two of the `Signs`, from samples less their profile. `spread` is their standard deviation."""
    smooth, (rows, columns) = box_mean(residuals, 1, 1), residuals.shape
    first, second, third, size = float32(0), float32(0), float32(0), float32(1e-20)
    for row in range(rows):
        cells, means = residuals[row, columns // 4 :], smooth[row, columns // 4 :]
        for column in range(len(cells)):
            grain = clamp((cells[column] - means[column]) / float32(spread), float32(-3), float32(3))
            first, second, third = first + grain, second + grain * grain, third + grain * grain * grain
        for column in range(columns):
            size += abs(smooth[row, column])
    count, gain = rows * (columns - columns // 4), float32(rows * columns / (1.25 * size))
    skew = third / count / (max(second / count - (first / count) ** 2, 0.0) ** 1.5 + 1e-12)
    before, after, least, zero = 0.0, 0.0, float32(_STANDING_OUT_SIGMAS), float32(0)
    for lag in _SHADOW_LAGS:
        bright_first = dark_first = zero
        for row in range(rows):
            nears, fars = smooth[row], smooth[row, lag:]
            for column in range(len(fars)):
                near, far = gain * nears[column], gain * fars[column]
                bright_first += max(near - least, zero) * max(-far - least, zero)
                dark_first += max(-near - least, zero) * max(far - least, zero)
        pairs = rows * (columns - lag)
        before, after = before + float(bright_first) / pairs, after + float(dark_first) / pairs
    return float(skew), (before - after) / (before + after + 0.004)


def signs_of(cells: np.ndarray) -> Signs:
    """From a tile's mean samples."""
    groups, columns = max(len(cells) // _PROFILE_ROWS, 1), cells.shape[1]
    parts = cells[: len(cells) // groups * groups].reshape(groups, -1, columns)
    profiles = parts.mean(axis=1)
    residuals = (parts - profiles.mean(axis=0)).reshape(-1, columns)
    residuals -= residuals.mean(axis=1, keepdims=True)
    if columns < _FEWEST_COLUMNS or (spread := float(residuals[:, columns // 4 :].std())) < 1e-6:
        return Signs(0.0, 0.0, 0.0)
    steps = (water_step(profile) - water_step(-profile) for profile in profiles[:, _water_start(cells) :])
    return Signs(statistics.median(steps) / spread, *speckle_and_order(residuals, spread))


def inversion_evidence(cells: np.ndarray) -> float:
    """Positive if echoes are dark. In doubt, a picture is plain."""
    water, speckle, order = signs_of(cells)
    water = min(max(water - min(max(water, -_PATCHY_SIGMAS), _PATCHY_SIGMAS), -3), 3)
    return -(3 * water + 4 * min(max(speckle, -0.3), 0.6) + 2.5 * order) - 1.7
