"""The probability of detection as a GeoTIFF."""

from pathlib import Path

import numpy as np

from onboard.coverage import overlay
from onboard.coverage.map import CoverageMap
from onboard.coverage.totals import corners_of
from onboard.desk.geotiff import TILE, Key, Preview, Sheet, write_geotiff
from onboard.desk.sites import Site
from onboard.geo.geodesy import Plane

_CELLS_M = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
_CELLS_A_RANGE = 25
_LEAST = 0.001  # seabed that was looked at stays apart from no data


def write_probability(path: Path, site: Site, coverage: CoverageMap) -> Preview:
    """From 0 to 1, combined over passes."""
    rows = coverage.rows[0][site.rows]
    finest_m = np.median(rows[:, overlay.FAR_M]) / _CELLS_A_RANGE
    cell_m = max((size_m for size_m in _CELLS_M if size_m <= finest_m), default=_CELLS_M[0])
    sheet = Sheet(site.place(*corners_of(rows)), cell_m)
    shares = (np.arange(TILE) + 0.5) / TILE

    def paint(key: Key) -> np.ndarray:
        corner, side_m = sheet.corner_of(key), TILE * cell_m
        plane = Plane(site.point(corner), site.plane.is_geographic)
        east, south = (plane.place(*site.point(corner + step)) for step in (side_m, -1j * side_m))
        chances = coverage.probabilities(
            *plane.point(shares * east + shares[:, None] * south), plane.is_geographic
        )
        return np.nan_to_num(np.maximum(chances, _LEAST))

    return write_geotiff(path, site, sheet, np.float32, paint)
