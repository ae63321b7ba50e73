"""The device's end of a link: a loopback TCP port or a pseudo-terminal. Nothing here blocks for long."""

import contextlib
import os
import socket
import tty
from typing import Protocol

_SEND_S = 1.0


class Outlet(Protocol):
    address: str

    def receive(self) -> bytes: ...
    def send(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class TcpOutlet:
    """Serves the latest client to connect."""

    def __init__(self, port: int = 0) -> None:
        self._server = socket.create_server(("127.0.0.1", port))
        self._server.setblocking(False)
        self._client: socket.socket | None = None
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"

    def receive(self) -> bytes:
        with contextlib.suppress(BlockingIOError):
            client, _ = self._server.accept()
            self.hang_up()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._client = client
        data = b""
        if self._client:
            self._client.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                with contextlib.suppress(ConnectionError):
                    data = self._client.recv(1 << 16)
                if not data:
                    self.hang_up()
        return data

    def send(self, data: bytes) -> None:
        if self._client:
            try:
                self._client.settimeout(_SEND_S)
                self._client.sendall(data)
            except OSError:
                self.hang_up()

    def hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def close(self) -> None:
        self.hang_up()
        self._server.close()


class TerminalOutlet:
    """Like a serial line, it loses what nobody reads."""

    def __init__(self) -> None:
        self._device_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self._device_end, False)
        self.address = f"serial://{os.ttyname(self._host_end)}"

    def receive(self) -> bytes:
        with contextlib.suppress(OSError):
            return os.read(self._device_end, 1 << 12)
        return b""

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            os.write(self._device_end, data)

    def close(self) -> None:
        os.close(self._device_end)
        os.close(self._host_end)
