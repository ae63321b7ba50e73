"""Publishes messages with sequence numbers, and answers requests."""

import math
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import zmq

from drivers.records import InputError
from onboard.bus import security
from onboard.config import PublishConfig
from onboard.messages import Contact, ContactChip, Coverage, Message
from onboard.topics import CHIP, COVERAGE, DETECTION, SCHEMA_VERSION, TOPICS, requests_endpoint

Fields = dict[str, Any]
Handlers = Mapping[str, Callable[[], Fields]]

_TOPIC_OF = {Contact: DETECTION, ContactChip: CHIP, Coverage: COVERAGE}
_LARGEST_REQUEST_BYTES = 4096
_REQUESTS_AT_ONCE = 16
_QUEUED_REPLIES = 4
_LINGER_MS, _PATIENCE_MS = 1000, 10_000
_OTHER_SUBSCRIPTIONS_S = 0.25


class _Request(msgspec.Struct):
    request: str


class Publisher:
    """With `is_patient`, a slow subscriber holds the sender back instead of missing messages."""

    def __init__(self, config: PublishConfig, is_patient: bool = False) -> None:
        self.run = secrets.token_hex(6)
        self.mission: str | None = None
        self.sequences = dict.fromkeys(TOPICS, 0)
        self._has_subscriber = False
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._out, self._requests = self._context.socket(zmq.XPUB), self._context.socket(zmq.ROUTER)
        self._poller = zmq.Poller()
        for socket in (self._out, self._requests):
            socket.linger = _PATIENCE_MS if is_patient else _LINGER_MS
            socket.maxmsgsize = _LARGEST_REQUEST_BYTES
            self._poller.register(socket, zmq.POLLIN)
        self._requests.sndhwm = _QUEUED_REPLIES
        self._out.setsockopt(zmq.XPUB_NODROP, is_patient)
        self._out.sndtimeo = _PATIENCE_MS
        self._authenticator = None
        try:
            if config.keys:
                self._authenticator = security.guard(
                    self._context, [self._out, self._requests], Path(config.keys)
                )
            self.endpoint = _bind(self._out, config.endpoint, config)
            try:
                self.requests = _bind(
                    self._requests, config.requests or requests_endpoint(self.endpoint), config
                )
            except InputError:
                if config.requests:
                    raise
                # Nobody chose that port, so any will do: `status` names it.
                self.requests = _bind(self._requests, self.endpoint.rpartition(":")[0] + ":*", config)
        except InputError:
            self.close()
            raise

    def _envelope(self) -> Fields:
        return {"schema": SCHEMA_VERSION, "run": self.run, "mission": self.mission}

    def send(self, topic: str, fields: Fields) -> None:
        self.sequences[topic] += 1
        frames = (
            topic.encode(),
            msgspec.msgpack.encode(self._envelope() | {"sequence": self.sequences[topic]} | fields),
        )
        try:
            self._out.send_multipart(frames)
        except zmq.Again:
            self._out.setsockopt(zmq.XPUB_NODROP, False)
            self._out.send_multipart(frames)

    def publish(self, message: Message, **extra: object) -> None:
        self.send(_TOPIC_OF[type(message)], msgspec.structs.asdict(message) | extra)

    def announcement(self) -> Fields:
        """What every `status` carries, so that a subscriber can tell what it missed and where to ask."""
        return {"sequences": dict(self.sequences), "requests": self.requests}

    def snapshot(self, contacts: Iterable[object]) -> Fields:
        return {"sequence": self.sequences[DETECTION], "contacts": list(contacts)}

    def serve(self, timeout_s: float, handlers: Handlers) -> None:
        """Wait up to this long, and answer whatever has been asked."""
        for _ in range(_REQUESTS_AT_ONCE):
            ready = dict(self._poller.poll(math.ceil(timeout_s * 1000)))
            if not ready:
                return
            timeout_s = 0
            if self._out in ready:
                self._has_subscriber |= self._out.recv().startswith(b"\x01")
            if self._requests in ready:
                *route, body = self._requests.recv_multipart()
                try:
                    handler = handlers[msgspec.msgpack.decode(body, type=_Request).request]
                except (msgspec.DecodeError, KeyError, ValueError, RecursionError):
                    reply = {"error": f"send a msgpack map whose request is one of: {', '.join(handlers)}"}
                else:
                    reply = handler()
                self._requests.send_multipart([*route, msgspec.msgpack.encode(self._envelope() | reply)])

    def wait_for_subscriber(self, handlers: Handlers) -> None:
        while not self._has_subscriber:
            self.serve(0.2, handlers)
        deadline_s = time.monotonic() + _OTHER_SUBSCRIPTIONS_S
        while (left_s := deadline_s - time.monotonic()) > 0:
            self.serve(left_s, handlers)

    def close(self) -> None:
        self._out.close()
        self._requests.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()


def _bind(socket: zmq.Socket[bytes], endpoint: str, config: PublishConfig) -> str:
    if "://" not in endpoint:
        raise InputError(f"{endpoint!r} is not an endpoint: write it like tcp://127.0.0.1:5556")
    if not (security.is_local(endpoint) or config.keys or config.insecure):
        raise InputError(
            f"{endpoint} can be reached from other machines: set publish.keys to a folder from "
            "`sidewatch keys`, or publish.insecure = true"
        )
    try:
        socket.ipv6 = "[" in endpoint
        socket.bind(endpoint.replace("://localhost:", "://127.0.0.1:"))
    except zmq.ZMQError as error:
        raise InputError(f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)
