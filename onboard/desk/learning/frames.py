"""Labelled frames: a waterfall picture with a text file of boxes beside it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from drivers.records import InputError, Side
from drivers.sonar import picture
from onboard.config import read_lines

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff"}
_SMALLEST_BOX = 4 / 1024


class Box(NamedTuple):
    """Centre and size, in fractions of the frame. A box holds highlight and shadow."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Frame:
    path: Path
    survey: str
    boxes: tuple[Box, ...]
    # Where real objects lack labels, a contact on none of the boxes proves nothing.
    is_fully_labelled: bool = True
    range_m: float = picture.DEFAULT_RANGE_M
    side: Side | None = None
    rejected: tuple[Box, ...] = ()  # from a reviewed report
    undecided: tuple[Box, ...] = ()


class _ReviewedStrip(msgspec.Struct):
    file: str
    range_m: float
    accepted: tuple[Box, ...]
    rejected: tuple[Box, ...]
    undecided: tuple[Box, ...]


class _Review(msgspec.Struct):
    version: Literal[1]
    folder: str
    frames: list[_ReviewedStrip]


def pixels_of(frame: Frame) -> np.ndarray:
    try:
        return picture.load(frame.path)
    except InputError as error:
        raise InputError(f"{frame.path}: {error}") from error


def read_boxes(path: Path) -> tuple[Box, ...]:
    boxes = []
    for number, line in enumerate(read_lines(path), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            # Fields are parted by spaces, so a comma can only be a decimal mark.
            box = Box(*(float(field.replace(",", ".")) for field in fields[1:]))
        except (TypeError, ValueError):
            raise InputError(
                f"{path}, line {number}: expected `class cx cy w h`, not {line.strip()[:60]!r}"
            ) from None
        if not all(math.isfinite(value) and 0 <= value <= 1.001 for value in box):
            raise InputError(
                f"{path}, line {number}: cx, cy, w and h must be fractions of the frame, from 0 to 1"
            )
        if min(box.width, box.height) >= _SMALLEST_BOX:
            boxes.append(box)
    return tuple(boxes)


def reviewed_frames(path: Path) -> list[Frame]:
    """The strips that a report's verdicts refer to: where it was opened, or beside this file."""
    try:
        review = msgspec.json.decode(path.read_bytes(), type=_Review)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path}: neither a folder of frames nor a report's review.json ({error})"
        ) from error
    frames = []
    for strip in review.frames:
        found = [
            folder / strip.file
            for folder in (Path(review.folder), path.parent)
            if (folder / strip.file).is_file()
        ]
        if not found:
            raise InputError(f"{path}: cannot find {strip.file}; put this file in the folder of its report")
        frames.append(
            Frame(
                found[0],
                path.stem,
                strip.accepted,
                False,
                strip.range_m,
                "starboard",
                strip.rejected,
                strip.undecided,
            )
        )
    return frames


def find_frames(
    folders: Iterable[Path],
    partly_labelled: Iterable[str] = (),
    range_m: float | None = None,
    side: Side | None = None,
) -> list[Frame]:
    """Every picture under these folders. A survey is named after the folder that holds its frames."""
    frames, partly = [], set(partly_labelled)
    for folder in folders:
        if not folder.is_dir():
            frames += reviewed_frames(folder)
            continue
        files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
        labels = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
        pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
        if not any(path.with_suffix("") in labels for path in pictures):
            raise InputError(f"{folder}: holds no picture with a .txt label file of the same name beside it")
        for path in pictures:
            label, survey = labels.get(path.with_suffix("")), path.resolve().parent.name
            frames.append(
                Frame(
                    path,
                    survey,
                    read_boxes(label) if label else (),
                    survey not in partly,
                    range_m or picture.DEFAULT_RANGE_M,
                    side,
                )
            )
    if unknown := partly - {frame.survey for frame in frames}:
        raise InputError(f"--partly-labelled {min(unknown)}: no folder of frames has that name")
    return frames
