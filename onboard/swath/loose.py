"""Single pings that wait to be made a block, since each step costs far less for many than for one."""

from dataclasses import replace

import numpy as np

from drivers.records import Ping, PingBlock


class LoosePings:
    """Copies of up to `room` pings that share a layout. Whoever gave them may reuse their buffers."""

    def __init__(self, first: Ping, room: int, gap_s: float) -> None:
        self.count, self._latest_s, self._last, self._gap_s = 0, first.time_s, room - 1, gap_s
        self._numbers: list[float] = []
        self._samples = np.empty((room, len(first.samples)), first.samples.dtype)
        self.first = replace(first, samples=self._samples[0])
        self.add(first)

    def add(self, ping: Ping) -> None:
        """One that is laid out like the first."""
        self._samples[self.count] = ping.samples
        self._latest_s = time_s = ping.time_s
        self.count += 1
        self._numbers += time_s, ping.scale, ping.offset

    def take(self, ping: Ping) -> bool:
        """`add`, if it is laid out like the first, follows with no gap, and leaves room for one more."""
        if (
            self.count < self._last
            and abs(ping.time_s - self._latest_s) < self._gap_s
            and ping.shares_layout(self.first)
        ):
            self.add(ping)
            return True
        return False

    def block(self) -> PingBlock:
        """All of them."""
        numbers = np.array(self._numbers, np.float64)
        return PingBlock(
            self.first,
            numbers[::3].copy(),
            self._samples[: self.count],
            numbers[1::3].astype(np.float32),
            numbers[2::3].astype(np.float32),
        )
