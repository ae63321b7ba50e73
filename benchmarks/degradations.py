"""Ways to spoil a frame: each maps (frame, float32 pixels, generator) to (frame, pixels)."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from onboard.desk.learning import degrade


def on_pixels(change):
    return lambda frame, pixels, random: (frame, degrade.as_counts(change(pixels, random)))


def on_image(change):
    return on_pixels(lambda pixels, _: np.asarray(change(Image.fromarray(degrade.as_counts(pixels)))))


def range_misstated(factor):
    return lambda frame, pixels, _: (
        replace(frame, range_m=frame.range_m * factor),
        degrade.as_counts(pixels),
    )


def contrast_halved(refill):
    def spoil(frame, pixels, _):
        return frame, degrade.as_counts(degrade.with_faded_objects(pixels, frame.boxes, 0.5, refill))

    return spoil


def roll_banding(pixels, random):
    return degrade.with_roll_banding(pixels, 0.25, len(pixels) / 20, random)


def as_poor_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=15)
    return Image.open(file)


def salt_and_pepper(pixels, random, share=0.02):
    return np.where(random.random(pixels.shape) < share, 255 * random.integers(2, size=pixels.shape), pixels)


def repeated_pings(pixels, random):
    return pixels[np.maximum.accumulate(np.arange(len(pixels)) * (random.random(len(pixels)) > 0.3))]


def range_jitter(pixels, random):
    shifts = np.rint(random.normal(0, pixels.shape[1] / 1024, len(pixels))).astype(int)
    return np.array([np.roll(row, shift) for row, shift in zip(pixels, shifts, strict=True)])


LAWS = {
    "logarithmic": on_pixels(lambda pixels, _: 46 * np.log1p(pixels)),
    "gamma 0.6": on_pixels(lambda pixels, _: degrade.with_gamma(pixels, 0.6)),
    "gamma 1.6": on_pixels(lambda pixels, _: degrade.with_gamma(pixels, 1.6)),
    "histogram equalised": on_image(ImageOps.equalize),
    "clipped at 2.5 times the gain": on_pixels(lambda pixels, _: 2.5 * pixels),
    "inverted": on_pixels(lambda pixels, _: 255 - pixels),
}
TRAINED_FOR = {
    "range stated as 0.7x": range_misstated(0.7),
    "range stated as 1.4x": range_misstated(1.4),
    "half resolution": on_image(lambda image: image.reduce(2)),
    "object contrast halved": contrast_halved(0),
    "the same, with seabed texture restored": contrast_halved(1),
    "the whole frame's contrast halved": on_pixels(lambda pixels, _: (pixels + np.median(pixels)) / 2),
    "speckle of 30%": on_pixels(lambda pixels, random: degrade.with_speckle(pixels, 0.3, 1, random)),
    "roll banding of 25%": on_pixels(roll_banding),
    "fading by 20 dB over the range": on_pixels(
        lambda pixels, _: pixels * 0.1 ** np.abs(np.linspace(-1, 1, pixels.shape[1], dtype=np.float32))
    ),
}
UNSEEN = {
    "JPEG at quality 15": on_image(as_poor_jpeg),
    "16 grey levels": on_pixels(lambda pixels, _: pixels // 16 * 16 + 8),
    "sharpened": on_image(lambda image: image.filter(ImageFilter.UnsharpMask(3, 150, 0))),
    "2% salt and pepper": on_pixels(salt_and_pepper),
    "30% of pings repeated": on_pixels(repeated_pings),
    "range jitter of 6 cm": on_pixels(range_jitter),
}
