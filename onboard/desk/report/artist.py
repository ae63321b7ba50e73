"""Saves one track's pictures as it is replayed, so that none of them waits in memory."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from drivers.records import SIDES, Side
from onboard.contacts.sighting import Sighting
from onboard.core.detector import SEABED_GREY
from onboard.desk.report.waterfall import Strip, Waterfall
from onboard.detect.morphology import row_spans
from onboard.swath.tile import Tile


@dataclass
class Sketch:
    """What the page needs to show one look."""

    track: int
    chip_file: str
    stages_file: str
    stages: list[str]
    size: tuple[int, int]
    cell_m: float
    box_m: tuple[float, float, float, float]  # along track from and to, slant range from and to
    highlight: str  # outlines, as SVG paths in the chip's cells
    shadow: str
    corner_m: tuple[float, float]  # of the chip: along track, and in slant range

    @classmethod
    def round_box(cls, track: int, box_m: tuple[float, float, float, float], margin_m: float) -> Sketch:
        """For a picture that is yet to be cut from the waterfall."""
        start_m, stop_m, near_m, far_m = box_m
        columns, rows = (round((span_m + 2 * margin_m) * 10) for span_m in (far_m - near_m, stop_m - start_m))
        return cls(
            track, "", "", [], (columns, rows), 0.1, box_m, "", "", (start_m - margin_m, near_m - margin_m)
        )


@dataclass
class Artwork:
    """The pictures drawn for one track."""

    strips: list[Strip] = field(default_factory=list)
    sketches: dict[str, Sketch] = field(default_factory=dict)


def _outline(mask: np.ndarray) -> str:
    spans = row_spans(mask)
    rows = np.flatnonzero(spans[:, 1])
    paths = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else ():
        edges = [(row, *spans[row].tolist()) for row in run.tolist()]
        down = "".join(f"H{left}V{row + 1}" for row, left, _ in edges)
        up = "".join(f"H{right}V{row}" for row, _, right in reversed(edges))
        paths.append(f"M{edges[0][1]} {edges[0][0]}{down}{up}Z")
    return "".join(paths)


def _grey(values: np.ndarray, scale: float) -> Image.Image:
    return Image.fromarray(np.clip(values * scale, 0, 255).astype(np.uint8))


class Artist:
    """Draws one track's waterfall and chips as they are found."""

    def __init__(self, folder: Path, track: int) -> None:
        self._folder, self._track = folder, track
        self._waterfalls = {side: Waterfall(folder, track, side) for side in SIDES}
        self._artwork = Artwork()

    def draw_tile(self, side: Side, tile: Tile) -> None:
        """Add it to that side's waterfall."""
        self._waterfalls[side].add(tile)

    def draw_sighting(self, sighting: Sighting) -> None:
        """Keep its chip, outlines and stages."""
        finding, shape, stem = sighting.finding, sighting.shape, sighting.look.key.replace("/", "-")
        chip, stages = _grey(finding.chip.ratio, SEABED_GREY), finding.stages or {}
        sketch = self._artwork.sketches[sighting.look.key] = Sketch(
            self._track,
            f"chips/{stem}.png",
            f"report/stages-{stem}.jpg",
            list(stages),
            chip.size,
            finding.chip.cell_m,
            (*shape.along_span_m, shape.slant_span_m[0], shape.shadow_end_m),
            _outline(finding.highlight),
            _outline(finding.shadow),
            (finding.chip.along_m, finding.chip.slant_m),
        )
        chip.save(self._folder / sketch.chip_file, compress_level=1)
        sheet = Image.new("L", (chip.width * len(stages), chip.height))
        for index, picture in enumerate(stages.values()):
            sheet.paste(
                _grey(picture, 255).resize(chip.size, Image.Resampling.NEAREST), (index * chip.width, 0)
            )
        sheet.save(self._folder / sketch.stages_file, quality=92)

    def finish(self) -> Artwork:
        """Write what is left."""
        for waterfall in self._waterfalls.values():
            waterfall.save()
            self._artwork.strips += waterfall.strips
        return self._artwork
