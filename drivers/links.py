"""Byte streams to devices, by TCP, UDP or a serial port."""

import select
import socket
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qs, urlsplit

import serial

from drivers.records import InputError

_CONNECT_S = 3.0
READ_BYTES = 1 << 16
_FORMS = "tcp://HOST:PORT, udp://ADDRESS:PORT or serial:///dev/NAME?baud=RATE"


class Link(Protocol):
    """Every failure is an OSError."""

    def read(self, timeout_s: float) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str  # or the serial device's path
    port: int = 0
    baud: int | None = None

    @classmethod
    def parse(cls, text: str) -> Address:
        try:
            parts = urlsplit(text.strip())
            if parts.scheme in ("tcp", "udp", "udpout") and parts.hostname and parts.port:
                return cls(parts.scheme, parts.hostname, parts.port)
            query = parse_qs(parts.query)
            if (
                parts.scheme in ("serial", "")
                and parts.path.startswith("/")
                and not parts.netloc
                and set(query) <= {"baud"}
            ):
                baud = int(query["baud"][0]) if query else None
                if baud is None or 50 <= baud <= 12_000_000:
                    return cls("serial", parts.path, baud=baud)
        except ValueError:
            pass
        raise InputError(f"{text!r} is not an address: write {_FORMS}")


class SocketLink:
    """TCP connects. UDP listens, and answers whoever spoke last. `udpout` speaks first, to one peer."""

    def __init__(self, address: Address) -> None:
        self._peer: object = None
        if address.scheme == "tcp":
            self._socket = socket.create_connection((address.host, address.port), _CONNECT_S)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # With nobody listening on a local port, the kernel can join a socket to itself.
            if self._socket.getsockname() == self._socket.getpeername():
                self.close()
                raise ConnectionRefusedError("nothing is listening")
        else:
            self._socket = socket.socket(
                socket.AF_INET6 if ":" in address.host else socket.AF_INET, socket.SOCK_DGRAM
            )
            try:
                (self._socket.connect if address.scheme == "udpout" else self._socket.bind)(
                    (address.host, address.port)
                )
            except OSError:
                self.close()
                raise
        self._is_stream, self._is_joined = address.scheme == "tcp", address.scheme != "udp"
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def read(self, timeout_s: float) -> bytes:
        if not self._poll.poll(timeout_s * 1000):
            return b""
        data, self._peer = self._socket.recvfrom(READ_BYTES)
        if not data and self._is_stream:
            raise ConnectionResetError("closed by the device")
        return data

    def write(self, data: bytes) -> None:
        if self._is_joined:
            self._socket.sendall(data)
        elif isinstance(self._peer, tuple):
            self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class SerialLink:
    def __init__(self, address: Address, default_baud: int) -> None:
        self.baud = address.baud or default_baud
        self._port = serial.Serial(address.host, self.baud, timeout=0, write_timeout=_CONNECT_S)

    def read(self, timeout_s: float) -> bytes:
        return self._port.read(READ_BYTES) if select.select([self._port], [], [], timeout_s)[0] else b""

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def set_baud(self, baud: int) -> None:
        """After all that was written has left at the old rate."""
        self._port.flush()
        self._port.baudrate = baud

    def close(self) -> None:
        self._port.close()


def open_link(address: Address, default_baud: int = 115_200) -> Link:
    return SerialLink(address, default_baud) if address.scheme == "serial" else SocketLink(address)
