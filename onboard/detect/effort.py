"""The rungs of the effort ladder. Every rung searches the whole tile."""

from typing import NamedTuple

from onboard.detect.segmentation import PAPER_SCHEDULE
from onboard.swath.tiling import FINEST, Grain


class Effort(NamedTuple):
    """What is done to one tile."""

    grain: Grain
    has_proposer: bool
    verified: int  # candidates for each 30 m of range, likeliest first; the rest are scored without it
    chips: int  # denoised before they are segmented; the rest are only smoothed
    chip_zoom: int  # the most chip cells to the side of a tile's cell
    frog_rounds: int = PAPER_SCHEDULE.global_rounds


LADDER = (
    Effort(grain=Grain(1.6, 2.5), has_proposer=False, verified=0, chips=0, chip_zoom=2, frog_rounds=2),
    Effort(grain=FINEST, has_proposer=False, verified=0, chips=0, chip_zoom=2),
    Effort(grain=FINEST, has_proposer=True, verified=1, chips=1, chip_zoom=2),
    Effort(grain=FINEST, has_proposer=True, verified=5, chips=2, chip_zoom=3),
)
FULL_EFFORT = len(LADDER) - 1
