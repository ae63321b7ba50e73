"""Tiles from a still picture of one side, for training and the array API."""

from collections.abc import Iterator

import numpy as np

from drivers.sonar.picture import pings_of
from onboard.schema.settings import Settings
from onboard.swath.navigation import Navigator
from onboard.swath.stream import SideStream
from onboard.swath.tile import Tile


def picture_tiles(pixels: np.ndarray, range_m: float) -> Iterator[Tile]:
    """Nadir is at the left."""
    settings = Settings()
    stream = SideStream(settings, Navigator(settings.navigation))
    for block in pings_of(pixels, range_m, "starboard"):
        yield from (tile for tile in stream.add(block) if isinstance(tile, Tile))
    yield from (tile for tile in stream.flush() if isinstance(tile, Tile))
