"""Worker processes that go when their parent is told to."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def worker_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """They are forked, and so inherit the kernels already loaded."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), signal.signal, (signal.SIGTERM, signal.SIG_DFL)
    ) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise
