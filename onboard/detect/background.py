"""The seabed model of one pyramid level: landmark patches that outlive their tile."""

import numpy as np

from onboard.compiled.images import copy
from onboard.compiled.jit import kernel
from onboard.detect.diffusion import diffusion_map, draw_landmarks, extend, patch_features

# Long in range, so that one patch spans a highlight and its shadow.
PATCH_ROWS, PATCH_COLUMNS = 3, 6
PATCH_LEAD = 1  # a patch is scored at this many columns from its start, where a highlight lies


@kernel
def _renew(
    image: np.ndarray,
    is_background: np.ndarray,
    rows: tuple[int, int, int],
    seed: int,
    kept: np.ndarray,
    landmarks: np.ndarray,
) -> np.ndarray:
    start, stop, step = rows
    first, last = start - PATCH_ROWS // 2, stop - PATCH_ROWS // 2
    features = patch_features(image, PATCH_ROWS, PATCH_COLUMNS, first, last, step, PATCH_LEAD)
    drawn, state = len(landmarks) - len(kept), np.empty(1, np.uint64)
    state[0] = seed
    draw_landmarks(features, is_background[start:stop:step], state, landmarks[:drawn])
    copy(kept.reshape(-1), landmarks[drawn:].reshape(-1))
    return features


class Background:
    def __init__(self, renewed_share: float, iterations: int) -> None:
        self._renewed_share, self._iterations = renewed_share, iterations
        self._landmarks = np.empty((0, PATCH_ROWS * PATCH_COLUMNS), np.float32)

    def score(
        self, image: np.ndarray, is_background: np.ndarray, rows: range, landmark_count: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sparsity and diffusion coordinates of the patch at each cell of these rows."""
        sparsity, coordinates = self.embed(self.renew(image, is_background, rows, landmark_count, seed))
        shape = (len(rows), image.shape[1])
        return sparsity.reshape(shape), coordinates.reshape(-1, *shape)

    def renew(
        self, image: np.ndarray, is_background: np.ndarray, rows: range, landmark_count: int, seed: int
    ) -> np.ndarray:
        """Replace the oldest landmarks with patches of these rows. Returns all of those patches."""
        kept = min(round(landmark_count * (1 - self._renewed_share)), len(self._landmarks))
        earlier = self._landmarks
        self._landmarks = np.empty((landmark_count, PATCH_ROWS * PATCH_COLUMNS), np.float32)
        return _renew(
            image, is_background, (rows.start, rows.stop, rows.step), seed, earlier[:kept], self._landmarks
        )

    def embed(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        width, _, vectors = diffusion_map(self._landmarks, self._iterations)
        return extend(features, self._landmarks, width, vectors)
