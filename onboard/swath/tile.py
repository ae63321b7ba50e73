"""A tile: a gain-corrected stretch of one side, in square cells of along-track and slant range."""

import numpy as np
from msgspec import Struct

from onboard.swath.amplitude import Curve
from onboard.swath.echoes import Echoes
from onboard.swath.passage import Passage


class Tile(Struct, frozen=True):
    """A value: nothing in it refers to its stream.

    Rows `core_start` to `core_stop` are this tile's to search; the rest is margin for context.
    """

    number: int  # within its run of unbroken pings
    start_m: float  # along track, at the edge of row 0
    cell_m: float
    columns: int  # those that lie within the sonar's range; the arrays are padded beyond
    core_start: int
    core_stop: int
    level: np.ndarray  # log amplitude, on the standard scale
    contrast: np.ndarray  # log amplitude above the local seabed; 0 in gaps and empty water
    bottom: np.ndarray  # the first return's column in each row; 0 where no water column shows
    is_valid: np.ndarray  # for each row
    passage: Passage  # the ping, time and pose of each row
    echoes: Echoes
    curve: Curve  # from the sonar's samples to `level`

    def fine_levels(
        self, along_m: float, slant_m: float, cell_m: float, shape: tuple[int, int]
    ) -> np.ndarray:
        """`level` in cells of any size, from that corner."""
        samples = np.empty(shape, np.float32)
        self.echoes.sample(along_m, slant_m, cell_m, samples)
        return self.curve.levels(samples)

    @property
    def mask(self) -> np.ndarray:
        """True in each cell that shows seabed, or an echo in the water."""
        return self.contrast != 0

    @property
    def middle_bottom(self) -> float:
        """The first return's column in the middle row."""
        return float(self.bottom.item(len(self.bottom) // 2))

    @property
    def core_m(self) -> tuple[float, float]:
        """Where along track its own rows start and stop."""
        return self.start_m + self.core_start * self.cell_m, self.start_m + self.core_stop * self.cell_m
