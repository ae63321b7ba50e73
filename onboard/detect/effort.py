"""The rungs of the effort ladder. Every rung searches the whole tile."""

from typing import NamedTuple


class Effort(NamedTuple):
    landmarks: int
    row_stride: int  # of diffusion patches, which are three rows tall and so still cover every cell
    candidates: int  # for each 30 m of range, strongest first
    chips: int  # denoised before they are segmented; the rest are only smoothed
    chip_zoom: int  # the most chip cells to the side of a tile's cell


LADDER = (
    Effort(landmarks=16, row_stride=3, candidates=2, chips=0, chip_zoom=1),
    Effort(landmarks=16, row_stride=3, candidates=3, chips=1, chip_zoom=2),
    Effort(landmarks=16, row_stride=2, candidates=6, chips=2, chip_zoom=3),
    Effort(landmarks=32, row_stride=2, candidates=12, chips=4, chip_zoom=3),
)
FULL_EFFORT = len(LADDER) - 1
