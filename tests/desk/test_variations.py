import numpy as np
import torch

from onboard.desk.learning.network import VIEW
from onboard.desk.learning.variations import varied_maps, varied_views


def test_a_varied_view_keeps_its_candidate_in_place_and_its_shadow_behind():
    torch.manual_seed(0)
    pictures, row, lead = np.zeros((200, VIEW.rows, VIEW.columns), np.int8), VIEW.rows // 2, VIEW.lead
    pictures[:, row - 4 : row + 4, lead - 3 : lead + 3] = 60
    pictures[:, row - 4 : row + 4, lead + 3 : lead + 15] = -60
    views = varied_views(pictures, VIEW).numpy()
    assert (views[:, row, lead] > 0.1).all()
    assert (views[:, row, lead + 8] < -0.1).all()
    # Some lean one way and some the other.
    leans = views[:, row + 2].argmin(axis=1) - views[:, row - 3].argmin(axis=1)
    assert leans.min() < 0 < leans.max()


def test_a_varied_map_may_be_blurred_but_its_blank_cells_stay_blank():
    torch.manual_seed(0)
    pictures = np.random.default_rng(0).choice(np.int8([-40, 40]), (100, 16, 32))
    pictures[..., :8] = 0
    maps = varied_maps(pictures).numpy()
    assert not maps[..., :8].any()
    is_sharp = [len(np.unique(one)) == 3 for one in maps]
    assert 20 < sum(is_sharp) < 60
