"""Small one-sided pictures with known objects: crops of real frames, and simulated scenes."""

from typing import NamedTuple

import numpy as np

from benchmarks.inputs import real_frames
from drivers.records import PingBlock
from drivers.simulator.scene import Scene
from drivers.simulator.survey import Survey
from onboard.desk.learning.frames import Box, pixels_of

SCENE_PIXELS, SCENE_PIXEL_M, SCENE_START_M = 160, 0.075, 9.0
SEABED_GREY = 80


class Picture(NamedTuple):
    """Range grows to the right. A box is top, bottom, left and right in pixels."""

    pixels: np.ndarray
    pixel_m: float
    boxes: list


def crop_round(frame, pixels, box, size_m, random):
    """A square of the box's own side that holds it at a random place, with every box that it touches."""
    rows, columns = pixels.shape
    half, is_port = columns // 2, box.x < 0.5
    side, size = (
        pixels[:, half - 1 :: -1] if is_port else pixels[:, half:],
        round(size_m / frame.range_m * half),
    )

    def corner(centre, limit):
        return int(np.clip(centre - size * random.uniform(0.25, 0.75), 0, limit - size))

    top, left = corner(box.y * rows, rows), corner(abs(box.x - 0.5) * columns, half)
    boxes = []
    for other in frame.boxes:
        row, column = other.y * rows - top, abs(other.x - 0.5) * columns - left
        down, across = other.height * rows / 2, other.width * columns / 2
        if (other.x < 0.5) == is_port and -down < row < size + down and -across < column < size + across:
            boxes.append((row - down, row + down, column - across, column + across))
    return Picture(side[top : top + size, left : left + size].copy(), frame.range_m / half, boxes)


def real_crops(count, size_m=9.0):
    """One object from each of `count` frames, drawn evenly from the fully labelled, full-size surveys."""
    frames = [frame for frame in real_frames() if frame.boxes and frame.survey in ("2010", "2017")]
    random = np.random.default_rng(0)
    chosen = (frames[index] for index in np.linspace(0, len(frames) - 1, min(count, len(frames))).astype(int))
    return [crop_round(frame, pixels_of(frame), frame.boxes[0], size_m, random) for frame in chosen]


def real_seabed(count, size_m=9.0):
    frames = [frame for frame in real_frames() if not frame.boxes and frame.survey in ("2010", "2017")]
    middle, random = Box(0.75, 0.5, 0, 0), np.random.default_rng(0)
    return [
        crop_round(frame, pixels_of(frame), middle, size_m, random)
        for frame in frames[:: len(frames) // count][:count]
    ]


def scene_survey(bed, objects, seed):
    """A steady vehicle whose pings and samples are both one pixel apart."""
    length_m = SCENE_PIXELS * SCENE_PIXEL_M
    return Survey(Scene(bed, objects, seed), length_m=length_m, samples=400, motion=0.0)


def scene_window(rows):
    first = round(SCENE_START_M / SCENE_PIXEL_M)
    return rows[:, first : first + SCENE_PIXELS]


def amplitudes_of(survey):
    blocks = (item for item in survey.records() if isinstance(item, PingBlock))
    return np.vstack([block.samples for block in blocks if block.first.side == "starboard"]).astype(float)


def scene_pixels(survey, looks=4):
    """As a display shows it: several looks averaged, range gain taken out, and eight bits deep."""
    power = 0
    for look in range(looks):
        survey.start_time_s += look  # speckle is seeded by the time
        power += scene_window(amplitudes_of(survey)) ** 2
    amplitudes, columns = np.sqrt(power), np.arange(SCENE_PIXELS)
    trend = np.polyval(np.polyfit(columns, np.median(amplitudes, axis=0), 2), columns)
    return np.minimum(SEABED_GREY * amplitudes / trend, 255).astype(np.uint8)
