"""Plays a survey or a log through a simulated sonar, with its navigation as NMEA."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from drivers.simulator.devices import SONARS
from drivers.simulator.encoders import nmea_sentences
from drivers.simulator.outlets import TcpOutlet
from drivers.simulator.sweeps import Sweep

_POLL_S = 0.002
_SETTLE_S = 0.3  # for the other side and the navigation to connect too
_NAVIGATION_PORT_OFFSET = 20
_LONGEST_PAUSE_S = 5.0


class Player:
    """At a speed above 1 the vehicle itself seems to fly that much faster."""

    def __init__(self, driver: str, first_port: int = 0) -> None:
        def port(offset: int) -> int:
            return first_port + offset if first_port else 0

        self.driver, self.sonar = driver, SONARS[driver](port)
        self.navigation = None if self.sonar.takes_poses else TcpOutlet(port(_NAVIGATION_PORT_OFFSET))
        self.stopping = threading.Event()
        self.sweeps_played = 0

    def config(self, range_m: float) -> str:
        """The tables that make `sidewatch run` use this player."""
        keys: dict[str, object] = {"driver": self.driver, **self.sonar.addresses(), "range_m": range_m}
        lines = ["[sonar]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        if self.navigation:
            lines += [
                "",
                "[[navigation.inputs]]",
                'driver = "nmea"',
                f'address = "{self.navigation.address}"',
            ]
        return "\n".join(lines) + "\n"

    def idle(self, until_s: float) -> None:
        """Obey commands until this time on the monotonic clock."""
        while not self.stopping.is_set():
            self.sonar.listen()
            if self.navigation:
                self.navigation.receive()
            if (left_s := until_s - time.monotonic()) <= 0:
                return
            time.sleep(min(left_s, _POLL_S))

    def play(self, sweeps: Iterable[Sweep], speed: float = 1.0) -> None:
        """The vehicle sets off when the sonar is first started, and then waits for nobody."""
        while not self.sonar.is_pinging and not self.stopping.is_set():
            self.idle(time.monotonic() + 10 * _POLL_S)
        started_s, elapsed_s, previous_s = time.monotonic() + _SETTLE_S, 0.0, None
        for sweep in sweeps:
            if previous_s is not None:
                elapsed_s += min(max(sweep.pose.time_s - previous_s, 0), _LONGEST_PAUSE_S) / speed
            previous_s = sweep.pose.time_s
            self.idle(started_s + elapsed_s)
            if self.stopping.is_set():
                return
            pose = replace(
                sweep.pose, time_s=elapsed_s, speed_m_s=sweep.pose.speed_m_s and sweep.pose.speed_m_s * speed
            )
            if self.navigation:
                self.navigation.send(b"".join(nmea_sentences(replace(pose, time_s=time.time()))))
            self.sonar.ping(
                Sweep(pose, [replace(ping, time_s=elapsed_s) for ping in sweep.pings]),
                self.sweeps_played,
                elapsed_s,
            )
            self.sweeps_played += 1

    def close(self) -> None:
        """Free its ports."""
        self.sonar.close()
        if self.navigation:
            self.navigation.close()
