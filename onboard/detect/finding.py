"""What the pipeline hands on for each thing that it finds in a tile."""

from dataclasses import dataclass

import numpy as np


@dataclass(slots=True)
class Chip:
    """A small picture in square cells: rows along track, columns in slant range."""

    along_m: float  # of the corner of cell 0, 0
    slant_m: float
    cell_m: float
    ratio: np.ndarray  # amplitude over the local seabed's


@dataclass(slots=True)
class Finding:
    """A scored candidate, outlined on its chip."""

    score: float
    chip: Chip
    highlight: np.ndarray  # masks on the chip, of this object alone
    shadow: np.ndarray
    seed: tuple[int, int]  # the chip's cell that drew attention
    altitude_m: float  # 0 where no water column shows
    range_m: float  # where the swath ends
    # For a large object, the first and last column, in each row, within which all else is a part of it.
    spans: np.ndarray | None = None
    stages: dict[str, np.ndarray] | None = None  # pictures for the report
