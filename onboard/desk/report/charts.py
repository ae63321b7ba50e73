"""Writes each site's GeoTIFFs, and describes the site for the report's plan."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from onboard.desk.geotiff import Preview
from onboard.desk.probability import write_probability
from onboard.desk.replay import Survey
from onboard.desk.sites import file_name, site_of, sites_of
from onboard.geo.geodesy import Point

_RAMP = np.array([(190, 30, 45), (245, 205, 70), (20, 140, 140)])


def _coloured(chances: np.ndarray) -> Image.Image:
    picture = Image.fromarray(np.ceil(255 * chances).astype(np.uint8))
    picture.putpalette(
        np.transpose([np.interp(range(256), (0, 128, 255), one) for one in _RAMP.T])
        .astype(np.uint8)
        .tobytes()
    )
    return picture


class Charts:
    """On the page a place is its site, and then its metres east and north of that site's first stretch."""

    def __init__(self, survey: Survey, crs: str | None) -> None:
        self._survey, self._tie = survey, survey.book.tie
        self._sites = sites_of(survey.book.coverage, crs)
        self._origins = [site.place(*site.plane.origin) for site in self._sites]

    def place(self, points: list[Point], is_geographic: bool) -> list[float] | None:
        """The site, and then each point's two numbers."""
        if not is_geographic and self._tie and self._tie.reaches(points[0]):
            points, is_geographic = list(map(self._tie.to_degrees, points)), True
        if (index := site_of(self._sites, points[0], is_geographic)) is None:
            return None
        places = self._sites[index].place(*np.transpose(points)) - self._origins[index]
        return [index, *np.asarray(places).view(float).round(1).tolist()]

    def write(self, folder: Path, has_mosaic: bool) -> list[dict[str, Any]]:
        """Returns each site's pictures."""
        mosaic, sites = None, []
        if has_mosaic:
            from onboard.desk.mosaic import Mosaic

            tracks = [(track.trace, track.artwork.strips) for track in self._survey.tracks if track.artwork]
            mosaic = Mosaic(folder, tracks, self._tie)
        for index, site in enumerate(self._sites):
            previews = {
                "probability": write_probability(
                    folder / file_name("probability", index, "tif"), site, self._survey.book.coverage
                ),
                "mosaic": mosaic.write(folder / file_name("mosaic", index, "tif"), self._sites, index)
                if mosaic
                else None,
            }
            layers = {
                name: preview and self._layer(folder, name, index, preview)
                for name, preview in previews.items()
            }
            sites.append({"epsg": site.epsg, **layers})
        return sites

    def _layer(self, folder: Path, name: str, index: int, preview: Preview) -> dict[str, Any]:
        file, corner = f"report/{file_name(name, index, 'png')}", preview.corner - self._origins[index]
        picture = Image.fromarray(preview.pixels) if name == "mosaic" else _coloured(preview.pixels)
        picture.save(folder / file, transparency=0, compress_level=1)
        box = (corner.real, corner.imag, picture.width * preview.cell_m, picture.height * preview.cell_m)
        return {"file": file, "box": [round(float(metres), 2) for metres in box]}
