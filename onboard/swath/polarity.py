"""Tells a picture with dark echoes from a plain one, by three facts of sonar."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from onboard.compiled.images import box_mean
from onboard.compiled.jit import kernel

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


def signs_of(cells: np.ndarray) -> Signs:
    """From a tile's mean samples."""
    groups, columns = max(len(cells) // _PROFILE_ROWS, 1), cells.shape[1]
    parts = cells[: len(cells) // groups * groups].reshape(groups, -1, columns)
    residuals = (parts - parts.mean(axis=(0, 1))).reshape(-1, columns)
    residuals -= residuals.mean(axis=1, keepdims=True)
    far = residuals[:, columns // 4 :]
    if columns < _FEWEST_COLUMNS or (spread := float(far.std())) < 1e-6:
        return Signs(0.0, 0.0, 0.0)
    profiles = parts[:, :, _water_start(cells) :].mean(axis=1)
    water = np.median([water_step(profile) - water_step(-profile) for profile in profiles]) / spread
    smooth = box_mean(residuals, 1, 1)
    grain = np.clip((residuals - smooth)[:, columns // 4 :] / spread, -3, 3)
    smooth /= 1.25 * np.abs(smooth).mean()
    bright, dark = (np.maximum(sign * smooth - _STANDING_OUT_SIGMAS, 0) for sign in (1, -1))
    before, after = (
        sum(float((first[:, :-lag] * second[:, lag:]).mean()) for lag in _SHADOW_LAGS)
        for first, second in ((bright, dark), (dark, bright))
    )
    skew = (grain * grain * grain).mean() / (grain.std() ** 3 + 1e-12)
    return Signs(float(water), float(skew), (before - after) / (before + after + 0.004))


def inversion_evidence(cells: np.ndarray) -> float:
    """Positive if echoes are dark. In doubt, a picture is plain."""
    water, speckle, order = signs_of(cells)
    water = min(max(water - min(max(water, -_PATCHY_SIGMAS), _PATCHY_SIGMAS), -3), 3)
    return -(3 * water + 4 * min(max(speckle, -0.3), 0.6) + 2.5 * order) - 1.7
