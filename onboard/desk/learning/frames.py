"""Labelled frames: a waterfall picture with a text file of boxes beside it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivers.records import InputError, Side
from drivers.sonar import picture
from onboard.desk.review import read_review
from onboard.schema.config import read_text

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
    """A labelled waterfall picture."""

    path: Path
    survey: str
    boxes: tuple[Box, ...]
    # Where real objects lack labels, a contact on none of the boxes proves nothing.
    is_fully_labelled: bool = True
    range_m: float = picture.DEFAULT_RANGE_M
    side: Side | None = None
    rejected: tuple[Box, ...] = ()  # from a reviewed report
    undecided: tuple[Box, ...] = ()


def pixels_of(frame: Frame) -> np.ndarray:
    """Raises an InputError that names the file."""
    try:
        return picture.load(frame.path)
    except InputError as error:
        raise InputError(f"{frame.path}: {error}") from error


def _box_round(xs: list[float], ys: list[float]) -> Box:
    return Box((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys))


def _label_of(path: Path) -> Path | None:
    """Beside the picture or, as YOLO lays them out, in the same place under `labels` as under `images`."""
    parts = path.absolute().parent.parts
    depths = [depth for depth, part in enumerate(parts) if part.lower() == "images"] or [len(parts) - 1]
    trees = [
        Path(*parts[: depths[-1]], name, *parts[depths[-1] + 1 :]) for name in ("labels", "Labels", "LABELS")
    ]
    labels = (
        folder / (path.stem + suffix)
        for folder in (path.parent, *trees)
        for suffix in (".txt", ".TXT", ".Txt")
    )
    return next((label for label in labels if label.is_file()), None)


def _survey_of(path: Path) -> str:
    folder = path.resolve().parent
    return (folder.parent if folder.name.lower() == "images" else folder).name


def read_boxes(path: Path) -> tuple[Box, ...]:
    """From a YOLO label file. A polygon gives the box round it."""
    boxes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            # Fields are parted by spaces, so a comma can only be a decimal mark.
            values = [float(field.replace(",", ".")) for field in fields[1:]]
        except ValueError:
            values = []
        if len(values) != 4 and (len(values) < 6 or len(values) % 2):
            raise InputError(
                f"{path}, line {number}: expected `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...`, "
                f"not {line.strip()[:60]!r}"
            )
        if not all(math.isfinite(value) and 0 <= value <= 1.001 for value in values):
            raise InputError(
                f"{path}, line {number}: places and sizes must be fractions of the frame, from 0 to 1"
            )
        box = Box(*values) if len(values) == 4 else _box_round(values[::2], values[1::2])
        if min(box.width, box.height) >= _SMALLEST_BOX:
            boxes.append(box)
    return tuple(boxes)


def reviewed_frames(path: Path) -> list[Frame]:
    """The strips that a report's verdicts refer to: where it was opened, or beside this file."""
    review = read_review(path)
    frames = []
    for strip in review.frames:
        found = [
            folder / strip.file
            for folder in (Path(review.folder), path.parent)
            if (folder / strip.file).is_file()
        ]
        if not found:
            raise InputError(
                f"{path}: cannot find {strip.file}; put this file in the folder of its report. If that "
                "report was replaced, open this file in the new one, and save it again"
            )
        accepted, rejected, undecided = (
            tuple(Box(*box) for box in boxes) for boxes in (strip.accepted, strip.rejected, strip.undecided)
        )
        # In a log that was looked through, a contact with no verdict is no object.
        undecided = () if strip.is_complete else undecided
        frames.append(
            Frame(
                found[0],
                path.stem,
                accepted,
                strip.is_complete,
                strip.range_m,
                "starboard",
                rejected,
                undecided,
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
        pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
        labels = list(map(_label_of, pictures))
        if not any(labels):
            raise InputError(
                f"{folder}: holds no picture with a .txt label file of the same name, "
                "beside it or under labels/"
            )
        for path, label in zip(pictures, labels, strict=True):
            survey = _survey_of(path)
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
