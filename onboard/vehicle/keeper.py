"""Writes a mission's coverage and orders on a thread of their own, and tries until the disk takes them."""

import logging
import threading
from collections import deque
from pathlib import Path

from onboard.coverage.map import Stretch
from onboard.schema.requests import Orders
from onboard.vehicle import journal
from onboard.vehicle.orders import write_orders

_log = logging.getLogger(__name__)
_EVERY_S = 1.0
_PATIENCE_S, _CLOSE_S = 0.2, 3.0


class Keeper:
    """`error` says why something is not yet on the disk."""

    def __init__(self, folder: Path) -> None:
        self.error: str | None = None
        self._folder = folder
        self._stretches: deque[Stretch] = deque()
        self._orders: deque[Orders] = deque()
        self._is_closing = False
        self._wake, self._ordered = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)
        self._thread.start()

    def add(self, stretch: Stretch) -> None:
        """It reaches the disk within a second."""
        self._stretches.append(stretch)

    @property
    def has_stored_coverage(self) -> bool:
        """Whether every stretch is on the disk."""
        return not self._stretches

    def keep(self, orders: Orders) -> bool:
        """Waits up to 200 ms. True if they are on the disk by then."""
        self._ordered.clear()
        self._orders.append(orders)
        self._wake.set()
        return self._ordered.wait(_PATIENCE_S) and not self._orders

    def close(self, wait_s: float = _CLOSE_S) -> None:
        """The thread goes on trying until all is written, for as long as the process lives."""
        self._is_closing = True
        self._wake.set()
        self._thread.join(wait_s)

    def _run(self) -> None:
        while not self._is_closing or self._stretches or self._orders:
            self._wake.wait(_EVERY_S)
            self._wake.clear()
            try:
                self._write()
                self.error = None
            except OSError as error:
                if str(error) != self.error:
                    _log.error("COVERAGE AND REQUESTS ARE NOT BEING STORED: %s", error)
                self.error = str(error)

    def _write(self) -> None:
        if count := len(self._orders):
            write_orders(self._folder, self._orders[count - 1])
            for _ in range(count):
                self._orders.popleft()
            self._ordered.set()
        if stretches := list(self._stretches.copy()):
            self._folder.mkdir(parents=True, exist_ok=True)
            journal.append(self._folder / journal.COVERAGE_NAME, stretches)
            for _ in stretches:
                self._stretches.popleft()
