"""Keeps the allocator and the garbage collector from slowing each tile."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

_KEPT_BYTES = 12 << 20
_OBJECTS_A_COLLECTION = 20_000


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each tile's working arrays to the kernel, only to fault them in again.

    Freeing one mapped block raises malloc's own thresholds to its size. The block is never touched.
    """
    np.empty(_KEPT_BYTES, np.uint8)


@contextmanager
def less_collecting() -> Iterator[None]:
    """For a command. The libraries' objects last as long as the process, and tiles make next to no cycles."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
