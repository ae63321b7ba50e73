"""Ways to make a frame look like another sonar's, for training and for tests of robustness.

Pictures are float32, with rows as pings.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from onboard.compiled.images import box_mean
from onboard.desk.learning.frames import Box


def resized(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    size = (max(columns, 1), max(rows, 1))
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR), np.float32)


def smooth_noise(
    shape: tuple[int, ...], row_step: float, column_step: float, random: np.random.Generator
) -> np.ndarray:
    """Unit noise that varies over these many pixels."""
    coarse = random.standard_normal(
        (int(shape[0] / row_step) + 2, int(shape[1] / column_step) + 2), np.float32
    )
    noise = np.array(
        Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC), np.float32
    )
    return noise / (noise.std() + 1e-6)


def with_speckle(
    pixels: np.ndarray, strength: float, grain: float, random: np.random.Generator
) -> np.ndarray:
    noise = (
        smooth_noise(pixels.shape, grain, grain, random)
        if grain > 1
        else random.standard_normal(pixels.shape, np.float32)
    )
    return pixels * np.exp(np.float32(strength) * noise - np.float32(strength**2 / 2))


def with_roll_banding(
    pixels: np.ndarray, strength: float, period_rows: float, random: np.random.Generator
) -> np.ndarray:
    """Each ping's gain wanders, and by more at one end of the row than at the other."""
    gain = smooth_noise((len(pixels), 1), period_rows / 2, 1, random)
    tilt = np.linspace(random.uniform(0.5, 1.3), random.uniform(0.5, 1.3), pixels.shape[1], dtype=np.float32)
    return pixels * np.exp(np.float32(strength) * gain * tilt)


def with_gamma(pixels: np.ndarray, gamma: float) -> np.ndarray:
    return 255 * (np.maximum(pixels, 0) / 255) ** np.float32(gamma)


def with_faded_objects(pixels: np.ndarray, boxes: Iterable[Box], share: float, refill: float) -> np.ndarray:
    """Scale each box's departure from the seabed beside it.

    That fades the texture too. A `refill` of 1 adds real seabed until its variance is as before.
    """
    rows, columns = pixels.shape
    out = pixels.copy()
    for box in boxes:
        top, bottom = max(int((box.y - box.height / 2) * rows), 0), int((box.y + box.height / 2) * rows) + 1
        left, right = (
            max(int((box.x - box.width / 2) * columns), 0),
            int((box.x + box.width / 2) * columns) + 1,
        )
        height = bottom - top
        around = np.vstack(
            (pixels[max(top - height, 0) : top, left:right], pixels[bottom : bottom + height, left:right])
        )
        inside = pixels[top:bottom, left:right]
        if not around.size or not inside.size:
            continue
        donor = np.resize(around, inside.shape)
        level = box_mean(np.median(around, axis=0, keepdims=True).astype(np.float32), 0, 2)
        out[top:bottom, left:right] = (
            level + share * (inside - level) + refill * np.sqrt(1 - share**2) * (donor - level)
        )
    return np.maximum(out, 0)


def as_counts(pixels: np.ndarray) -> np.ndarray:
    return np.clip(pixels + 0.5, 0, 255).astype(np.uint8)
