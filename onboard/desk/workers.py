"""Worker processes that go when their parent is told to."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

_STOPPING = (signal.SIGTERM, signal.SIGINT)


class _Pool(ProcessPoolExecutor):
    def submit(self, *arguments: Any, **named: Any) -> Future[Any]:
        """The first job starts the workers, and a pool that is interrupted then cannot be shut down."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
        try:
            return super().submit(*arguments, **named)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _begin_work() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)


@contextmanager
def worker_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """They are forked, and so inherit the kernels already loaded."""
    others = set(multiprocessing.active_children())
    with _Pool(workers, multiprocessing.get_context("fork"), _begin_work) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise
