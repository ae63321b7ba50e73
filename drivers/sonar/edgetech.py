"""A live EdgeTech sonar: commands on one TCP connection, JSF messages on another."""

import struct
from dataclasses import replace
from functools import partial

from drivers.device import Connection, Device, SonarSetup
from drivers.links import Address, Link, open_link
from drivers.reading import Notes
from drivers.records import Ping, Pose
from drivers.sonar import jsf

TRIGGER, OUTPUT, RANGE, PULSE_CHOICE, PINGING = 125, 83, 128, 133, 120
_PROTOCOL = 13
_INTERNAL_TRIGGER, _AUTOMATIC_PULSE = 0, 2
_FALL_BACK_S = 2.5


def command(kind: int, value: int, subsystem: int, channel: int = 0) -> bytes:
    """One command, framed for the wire."""
    return jsf.HEADER.pack(jsf.MARKER, _PROTOCOL, kind, 0, subsystem, channel, 4) + struct.pack("<I", value)


def _silence(subsystem: int) -> bytes:
    return b"".join(command(OUTPUT, 0, subsystem, channel) for channel in (0, 1)) + command(
        PINGING, 0, subsystem
    )


class _BothLinks:
    def __init__(self, commands: Address, data: Address) -> None:
        self._commands = open_link(commands)
        try:
            self._data = open_link(data)
        except OSError:
            self._commands.close()
            raise

    def read(self, timeout_s: float) -> bytes:
        self._commands.read(0)  # replies are of no use, but must not fill the socket
        return self._data.read(timeout_s)

    def write(self, data: bytes) -> None:
        self._commands.write(data)

    def close(self) -> None:
        self._commands.close()
        self._data.close()


class EdgeTech(Device):
    """`address` is the command port; data comes from the next port up, unless `data` names another."""

    def __init__(self, address: Address, notes: Notes, setup: SonarSetup, data: Address | None) -> None:
        super().__init__(address, notes)
        self._setup = setup
        self._data = data or replace(address, port=address.port + 1)
        self._parser = jsf.JsfParser(setup.frequency == "high", notes, setup.sound_speed_m_s)
        self._bands = [jsf.HIGH_FREQUENCY, jsf.LOW_FREQUENCY][:: 1 if setup.frequency == "high" else -1]
        self._is_unanswered = False
        self._started_s: float | None = None

    def connect(self, is_listen_only: bool) -> Link:
        return open_link(self._data) if is_listen_only else _BothLinks(self.address, self._data)

    def start(self, link: Link, is_slow: bool) -> None:
        subsystem, unused = self._bands
        link.write(
            _silence(unused)
            + command(TRIGGER, _INTERNAL_TRIGGER, subsystem)
            + b"".join(command(OUTPUT, 1, subsystem, channel) for channel in (0, 1))
            + command(RANGE, round(self._setup.range_m * 1000), subsystem)
            + command(PULSE_CHOICE, _AUTOMATIC_PULSE, subsystem)
            + command(PINGING, 1, subsystem)
        )
        self._is_unanswered, self._started_s = True, None

    def stop(self, link: Link) -> None:
        self._is_unanswered = False
        link.write(_silence(self._bands[0]))

    def prompt(self, link: Link, now_s: float) -> float:
        """A single-frequency sonar says so by silence. Each band is then tried in turn, never both."""
        if self._is_unanswered:
            self._started_s = self._started_s or now_s
            if now_s - self._started_s > _FALL_BACK_S:
                self._bands.reverse()
                self.start(link, is_slow=False)
        return 1.0

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        records = self._parser.parse(data)
        self._is_unanswered &= not any(isinstance(record, Ping) for record in records)
        return records


def connections(setup: SonarSetup) -> list[Connection]:
    """Raises InputError if this sonar cannot be run so."""
    setup.check("address", "data_address", states_range=setup.is_listen_only)
    data = setup.address("data_address", "tcp") if "data_address" in setup.addresses else None
    make = partial(EdgeTech, setup.address("address", "tcp"), setup=setup, data=data)
    return [Connection("sonar", setup.addresses["address"], make)]
