"""Stops glibc from returning each tile's working arrays to the kernel, only to fault them in again."""

from functools import cache

import numpy as np

_KEPT_BYTES = 5 << 20


@cache
def keep_freed_memory() -> None:
    """Freeing one mapped block raises malloc's own thresholds to its size. The block is never touched."""
    np.empty(_KEPT_BYTES, np.uint8)
