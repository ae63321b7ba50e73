"""Simulated sonars: each obeys its make's commands and speaks its protocol."""

import struct
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import zmq

from drivers.framing import Framer
from drivers.makes import DRIVERS
from drivers.reading import Notes
from drivers.records import SIDES, Ping, PingBlock, Pose
from drivers.simulator import encoders
from drivers.simulator.outlets import Outlet, TcpOutlet, TerminalOutlet
from drivers.simulator.sweeps import Sweep
from drivers.sonar import deepvision, edgetech, imagenex, jsf, omniscan
from drivers.sonar.zeromq import PING_TOPIC, POSE_TOPIC
from drivers.wire import encode, encode_ping

# Gives each outlet its port, or 0 for any free one.
Ports = Callable[[int], int]


class SimulatedSonar:
    """A device that `Player` can drive."""

    takes_poses: ClassVar[bool] = False  # if not, navigation needs a link of its own

    def __init__(self, ports: Ports) -> None:
        self.outlets: dict[str, Outlet] = {}
        self._full_scale = 0.0

    @property
    def is_pinging(self) -> bool:
        """Whether it has been started."""
        raise NotImplementedError

    def listen(self) -> None:
        """Act on any commands that have come."""
        raise NotImplementedError

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        """The vehicle has reached this sweep, at this time on the device's clock."""
        raise NotImplementedError

    def addresses(self) -> dict[str, str]:
        """The keys of the [sonar] table that reach this device."""
        return {key: outlet.address for key, outlet in self.outlets.items()}

    def nearest_range_m(self, range_m: float) -> float:
        """That this sonar can be set to."""
        return round(range_m, 1)

    def close(self) -> None:
        """Free its ports."""
        for outlet in self.outlets.values():
            outlet.close()

    def _bytes(self, ping: Ping, range_m: float, count: int) -> np.ndarray:
        self._full_scale = self._full_scale or 4 * float(
            PingBlock.of([ping]).amplitudes()[0, len(ping.samples) // 4 :].mean()
        )
        return encoders.as_bytes(encoders.amplitudes_over(ping, range_m, count), self._full_scale or 1)


class SimulatedOmniscan(SimulatedSonar):
    """Two devices, each on its own TCP port."""

    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        self.outlets = {side: TcpOutlet(ports(10 * index)) for index, side in enumerate(SIDES)}
        self.settings: dict[
            str, tuple[float, int, float]
        ] = {}  # range, samples and period of each side that is on
        self._framers = {side: Framer(omniscan.FRAMING, Notes()) for side in self.outlets}
        self._due_s = dict.fromkeys(self.outlets, 0.0)
        self.sync: dict[str, tuple[int, ...]] = {}  # each side's channel, and the number of devices

    @property
    def is_pinging(self) -> bool:
        return bool(self.settings)

    def listen(self) -> None:
        for side, outlet in self.outlets.items():
            for frame in self._framers[side].packets(outlet.receive()):
                if omniscan.message_of(frame, 0) == omniscan.SET_SYNC_CHANNEL:
                    self.sync[side] = tuple(frame[omniscan.HEADER.size : -2])
                if omniscan.message_of(frame, 0) == omniscan.PING_PARAMETERS:
                    _, length_mm, period_ms, *_, samples, is_on = omniscan.PARAMETERS.unpack_from(
                        frame, omniscan.HEADER.size
                    )
                    self.settings[side] = (length_mm / 1000, samples, period_ms / 1000)
                    if not is_on:
                        del self.settings[side]

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        for ping in sweep.pings:
            is_waiting = self.sync.get(ping.side, (0,))[0] and "port" not in self.settings
            if ping.side in self.settings and not is_waiting and time_s >= self._due_s[ping.side]:
                range_m, samples, period_s = self.settings[ping.side]
                # The source sets the pace, unless the host asks for a far slower one.
                self._due_s[ping.side] = time_s + period_s * (period_s > 0.2)
                amplitudes = encoders.amplitudes_over(ping, range_m, samples)
                own_clock_s = time_s + 100 * SIDES.index(ping.side)
                self.outlets[ping.side].send(
                    encoders.omniscan_profile(amplitudes, range_m, ping.side, number, own_clock_s)
                )


class SimulatedEdgeTech(SimulatedSonar):
    """A command port, and JSF on a data port."""

    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        self.outlets = {"address": TcpOutlet(ports(0)), "data_address": TcpOutlet(ports(1))}
        self.values: dict[tuple[int, int], int] = {}
        self._framer = Framer(jsf.FRAMING, Notes())

    @property
    def is_pinging(self) -> bool:
        return any(self.values.get((edgetech.PINGING, subsystem)) for subsystem in jsf.SIDE_SCAN_SUBSYSTEMS)

    def listen(self) -> None:
        self.outlets["data_address"].receive()
        for message in self._framer.packets(self.outlets["address"].receive()):
            _, _, kind, _, subsystem, _, _ = jsf.HEADER.unpack_from(message)
            self.values[kind, subsystem] = int.from_bytes(message[jsf.HEADER.size :], "little")

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        for subsystem in jsf.SIDE_SCAN_SUBSYSTEMS:
            for ping in sweep.pings if self.values.get((edgetech.PINGING, subsystem)) else ():
                range_m = self.values.get((edgetech.RANGE, subsystem), 0) / 1000 or ping.range_m
                amplitudes = encoders.amplitudes_over(ping, range_m, len(ping.samples))
                self.outlets["data_address"].send(
                    encoders.jsf_message(amplitudes, range_m, ping.side, subsystem, Pose(1e9 + time_s))
                )


class SimulatedImagenex(SimulatedSonar):
    """Answers each request with the latest ping."""

    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        self.outlets = {"address": TcpOutlet(ports(0))}
        self.requests = 0
        self._sweep: Sweep | None = None
        self._rest = b""

    @property
    def is_pinging(self) -> bool:
        return self.requests > 0 or bool(self._rest)

    def listen(self) -> None:
        self._rest += self.outlets["address"].receive()
        while len(self._rest) >= imagenex.REQUEST_BYTES and self._sweep:
            request, self._rest = self._rest[: imagenex.REQUEST_BYTES], self._rest[imagenex.REQUEST_BYTES :]
            self.requests += 1
            pings = [ping for ping in self._sweep.pings if ping.side == SIDES[request[18] == 2]]
            samples = (
                self._bytes(pings[0], request[3], imagenex.SAMPLES)
                if pings
                else np.zeros(imagenex.SAMPLES, np.uint8)
            )
            self.outlets["address"].send(encoders.imagenex_reply(samples))

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        self._sweep = sweep

    def nearest_range_m(self, range_m: float) -> float:
        """It has only a few fixed ranges."""
        return min(imagenex.PERIODS_MS, key=lambda allowed_m: abs(allowed_m - range_m))


class SimulatedDeepVision(SimulatedSonar):
    """On a pseudo-terminal."""

    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        self.outlets = {"address": TerminalOutlet()}
        self.registers: dict[int, int] = {}
        self._rest = b""

    @property
    def is_pinging(self) -> bool:
        return deepvision.START in self.registers

    def listen(self) -> None:
        self._rest += self.outlets["address"].receive()
        while len(self._rest) >= 8:
            _, register, value = struct.unpack_from(">BHI", self._rest)
            is_command = self._rest.startswith(deepvision.command(register, value))
            if is_command:
                self.registers = {} if register == deepvision.RESET else self.registers | {register: value}
            self._rest = self._rest[8 if is_command else 1 :]

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        if self.is_pinging:
            count = self.registers.get(deepvision.SAMPLE_COUNT, deepvision.DEFAULT_SAMPLES)
            range_m = (
                (self.registers.get(deepvision.SAMPLING, 0) >> 16) * deepvision.DECIMATION_STEP_M * count
            )
            sides: dict[str, np.ndarray] = {
                ping.side: self._bytes(ping, range_m or ping.range_m, count) for ping in sweep.pings
            }
            self.outlets["address"].send(encoders.deepvision_packet(sides, number, time_s))


class SimulatedPublisher(SimulatedSonar):
    """Any program that publishes pings and poses over ZeroMQ."""

    takes_poses = True

    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.XPUB)
        self._socket.setsockopt(zmq.LINGER, 1000)
        try:
            self._socket.bind(f"tcp://127.0.0.1:{ports(0) or '*'}")
        except zmq.ZMQError as error:
            raise OSError(error.errno, error.strerror) from error
        self._subscriptions = 0

    @property
    def is_pinging(self) -> bool:
        return self._subscriptions >= len((PING_TOPIC, POSE_TOPIC))

    def addresses(self) -> dict[str, str]:
        """Its one endpoint."""
        return {"address": self._socket.getsockopt_string(zmq.LAST_ENDPOINT)}

    def listen(self) -> None:
        while self._socket.poll(0):
            self._subscriptions += 1 if self._socket.recv().startswith(b"\x01") else -1

    def send(self, topic: bytes, payload: bytes) -> None:
        """One message, whatever it holds."""
        self._socket.send_multipart((topic, payload))

    def ping(self, sweep: Sweep, number: int, time_s: float) -> None:
        self.send(POSE_TOPIC, encode(sweep.pose))
        for ping in sweep.pings:
            self.send(PING_TOPIC, encode_ping(ping))

    def close(self) -> None:
        self._socket.close()


SONARS: dict[str, type[SimulatedSonar]] = {
    name: globals()[str(make.simulator)] for name, make in DRIVERS.items()
}
