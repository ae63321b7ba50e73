"""The sd_notify protocol: one datagram to the socket that systemd names."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
            sender.sendto(
                message.encode(),
                socket.MSG_DONTWAIT,
                "\0" + address[1:] if address.startswith("@") else address,
            )
