"""Loopback by default; anything wider needs CURVE keys or an explicit opt-out."""

import ipaddress
import os
from pathlib import Path
from typing import TYPE_CHECKING

import zmq
import zmq.auth

from drivers.records import InputError

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator


def is_local(endpoint: str) -> bool:
    scheme, _, address = endpoint.partition("://")
    host = address.rpartition(":")[0].strip("[]")
    try:
        return (
            scheme in ("ipc", "inproc")
            or host in ("localhost", "lo")
            or ipaddress.ip_address(host).is_loopback
        )
    except ValueError:
        return False


def make_keys(folder: Path) -> None:
    """A server pair and a client pair. Every public key in `clients` may connect."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: not empty, and keys are never overwritten; choose another folder")
    mask = os.umask(0o077)
    try:
        (folder / "clients").mkdir(parents=True)
        for name in ("server", "client"):
            zmq.auth.create_certificates(folder, name)
        (folder / "client.key").rename(folder / "clients" / "client.key")
    finally:
        os.umask(mask)


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        return zmq.auth.load_certificate(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read this key; `sidewatch keys` makes it") from error


def guard(
    context: zmq.Context[zmq.Socket[bytes]], sockets: list[zmq.Socket[bytes]], folder: Path
) -> ThreadAuthenticator:
    from zmq.auth.thread import ThreadAuthenticator  # it loads asyncio, which is 5 MB

    public, secret = _load(folder / "server.key_secret")
    if not any((folder / "clients").glob("*.key")):
        raise InputError(f"{folder / 'clients'}: holds no client's public key, so nobody could connect")
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    authenticator.configure_curve(location=folder / "clients")
    for socket in sockets:
        socket.curve_publickey, socket.curve_secretkey, socket.curve_server = public, secret or b"", True
    return authenticator


def present_keys(socket: zmq.Socket[bytes], folder: Path) -> None:
    public, secret = _load(folder / "client.key_secret")
    socket.curve_publickey, socket.curve_secretkey = public, secret or b""
    socket.curve_serverkey = _load(folder / "server.key")[0]
