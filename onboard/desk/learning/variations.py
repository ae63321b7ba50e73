"""Varies each batch of pictures afresh, so that a network learns shapes and not its examples' speckle."""

import numpy as np
import torch
from torch.nn.functional import affine_grid, grid_sample, pad

from onboard.desk.learning.examples import LEVELS
from onboard.detect.weights import View

_BLURRED_MAPS, _BLURRED_VIEWS = 0.6, 0.4  # shares of them
_MOST_MAP_BLUR = 0.8
_SIZE_SIGMA, _STRETCH_SIGMA = 0.15, 0.075  # of the logarithm
_SLIDE_SIGMA = 0.3  # cells of range for each row


def _at_other_gains(pictures: np.ndarray) -> torch.Tensor:
    """Scaled to -1 to 1, with highlights and shadows stronger or weaker, together and each alone."""
    batch = torch.from_numpy(np.ascontiguousarray(pictures)).float()
    both = 0.2 * torch.randn(len(batch), 1, 1)
    bright, dark = (torch.exp(both + 0.15 * torch.randn_like(both)) / LEVELS for _ in range(2))
    return batch * dark + batch.relu() * (bright - dark)


def _blurring(batch: torch.Tensor, share: float) -> torch.Tensor:
    """What to add, so that this share of the pictures go part of the way to their 3 by 3 means."""
    padded = pad(batch, (1, 1, 1, 1), "replicate")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    means = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    parts, chances = torch.rand(2, len(batch), 1, 1)
    return parts * (chances < share) * (means - batch)


def _warped(batch: torch.Tensor, lead_share: float) -> torch.Tensor:
    """At other sizes and angles, about the candidate. Rows slide along range, so shadows stay behind."""
    count, rows, columns = batch.shape
    sizes = torch.exp(_SIZE_SIGMA * torch.randn(count) + _STRETCH_SIGMA * torch.randn(2, count))
    maps = torch.zeros(count, 2, 3)
    maps[:, 0, 0], maps[:, 1, 1] = sizes
    maps[:, 0, 1] = _SLIDE_SIGMA * rows / columns * torch.randn(count)
    maps[:, 0, 2] = (2 * lead_share - 1) * (1 - sizes[0])
    grid = affine_grid(maps, [count, 1, rows, columns], align_corners=False)
    return grid_sample(batch[:, None], grid, padding_mode="reflection", align_corners=False)[:, 0]


def varied_maps(pictures: np.ndarray) -> torch.Tensor:
    """For the proposer, from squeezed pictures. Nothing moves, and blank cells stay blank."""
    batch = _at_other_gains(pictures)
    return batch + _MOST_MAP_BLUR * _blurring(batch, _BLURRED_MAPS) * (batch != 0)


def varied_views(pictures: np.ndarray, view: View) -> torch.Tensor:
    """For the verifier, from squeezed views."""
    batch = _warped(_at_other_gains(pictures), view.lead / view.columns)
    return batch + _blurring(batch, _BLURRED_VIEWS)
