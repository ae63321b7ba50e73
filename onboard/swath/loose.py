"""Single pings that wait to be made a block, since each step costs far less for many than for one."""

from dataclasses import replace

import numpy as np

from drivers.records import Ping, PingBlock


class LoosePings:
    """Copies of pings that share a layout. Whoever gave them may reuse their buffers."""

    def __init__(self, first: Ping) -> None:
        self.first = replace(first, samples=first.samples.copy())
        self.latest_s, self.count = first.time_s, 0
        self._numbers: list[float] = []
        self._samples: list[bytes] = []
        self.add(first)

    def add(self, ping: Ping) -> None:
        """One that is laid out like the first."""
        self.latest_s = time_s = ping.time_s
        self.count += 1
        self._numbers += time_s, ping.scale, ping.offset
        self._samples.append(ping.samples.tobytes())

    def block(self) -> PingBlock:
        """All of them."""
        numbers = np.array(self._numbers, np.float64)
        samples = np.frombuffer(bytearray().join(self._samples), self.first.samples.dtype)
        return PingBlock(
            self.first,
            numbers[::3].copy(),
            samples.reshape(self.count, -1),
            numbers[1::3].astype(np.float32),
            numbers[2::3].astype(np.float32),
        )
