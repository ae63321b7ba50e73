"""Single pings that wait to be made a block, since each step costs far less for many than for one."""

from dataclasses import replace

import numpy as np

from drivers.records import Ping, PingBlock


class LoosePings:
    """Copies of up to `room` pings that share a layout. Whoever gave them may reuse their buffers."""

    def __init__(self, first: Ping, room: int) -> None:
        self.latest_s, self.count = first.time_s, 0
        self._numbers: list[float] = []
        self._samples = np.empty((room, len(first.samples)), first.samples.dtype)
        self.first = replace(first, samples=self._samples[0])
        self.add(first)

    def add(self, ping: Ping) -> None:
        """One that is laid out like the first."""
        self._samples[self.count] = ping.samples
        self.latest_s = time_s = ping.time_s
        self.count += 1
        self._numbers += time_s, ping.scale, ping.offset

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
