"""Publishes messages with sequence numbers, and answers requests."""

import contextlib
import errno
import logging
import math
import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec
import zmq

from drivers.records import InputError
from drivers.wire import decode, encode
from onboard.bus import security
from onboard.schema.config import PublishConfig
from onboard.schema.messages import Contact, ContactChip, Coverage, Message
from onboard.schema.requests import Request
from onboard.schema.status import Status
from onboard.schema.topics import CHIP, COVERAGE, DETECTION, SCHEMA_VERSION, STATUS, TOPICS, requests_endpoint

Fields = dict[str, Any]
Handlers = Mapping[type[Request], Callable[[Any], Fields | Future[Fields]]]

_log = logging.getLogger(__name__)
_TOPIC_OF = {Contact: DETECTION, ContactChip: CHIP}
_LARGEST_REQUEST_BYTES = 32_768
_REQUESTS_AT_ONCE = 16
_QUEUED_REPLIES, _MOST_UNANSWERED = 4, 8
_LINGER_MS, _PATIENCE_MS = 1000, 10_000
_OTHER_SUBSCRIPTIONS_S = 0.25
_BIND_EVERY_S = 1.0
_MAY_PASS = (errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.ENODEV, errno.ENOENT)


class _UnavailableError(InputError):
    """The address is taken, or is not up yet."""


class Publisher:
    """With `is_patient`, a slow subscriber holds the sender back instead of missing messages.

    With `keeps_trying`, an address that is taken or is not up yet is no error: `serve` binds it when it can.
    """

    def __init__(self, config: PublishConfig, is_patient: bool = False, keeps_trying: bool = False) -> None:
        self.run = secrets.token_hex(6)
        self.mission: str | None = None
        self.sequences = dict.fromkeys(TOPICS, 0)
        self.stretches = 0  # of the mission's coverage, that have been published in any run
        self._unanswered: list[tuple[list[bytes], Fields, Future[Fields]]] = []
        self._bell = open(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC), "r+b", 0)  # noqa: SIM115
        self.endpoint = self.requests = ""
        self._config, self._keeps_trying = config, keeps_trying
        self._tried_s, self._bind_error = -math.inf, ""
        self._has_subscriber = False
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._out, self._requests = self._context.socket(zmq.XPUB), self._context.socket(zmq.ROUTER)
        self._poller = zmq.Poller()
        for socket in (self._out, self._requests):
            socket.linger = _PATIENCE_MS if is_patient else _LINGER_MS
            socket.maxmsgsize = _LARGEST_REQUEST_BYTES
            self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._bell.fileno(), zmq.POLLIN)
        self._requests.sndhwm = _QUEUED_REPLIES
        self._out.setsockopt(zmq.XPUB_NODROP, is_patient)
        self._out.sndtimeo = _PATIENCE_MS
        self._authenticator = None
        try:
            for endpoint in filter(None, (config.endpoint, config.requests)):
                _check(endpoint, config)
            if config.keys:
                self._authenticator = security.guard(
                    self._context, [self._out, self._requests], Path(config.keys)
                )
            self._bind()
        except InputError:
            self.close()
            raise

    @property
    def is_bound(self) -> bool:
        """Whether anybody can hear it."""
        return bool(self.endpoint)

    def _bind(self) -> None:
        config, self._tried_s = self._config, time.monotonic()
        try:
            self.endpoint = self.endpoint or _listen(self._out, config.endpoint)
            try:
                self.requests = _listen(self._requests, config.requests or requests_endpoint(self.endpoint))
            except InputError:
                if config.requests:
                    raise
                # Nobody chose that port, so any will do: `status` names it.
                self.requests = _listen(self._requests, self.endpoint.rpartition(":")[0] + ":*")
            _log.info("publishing on %s, answering on %s", self.endpoint, self.requests)
        except _UnavailableError as error:
            if not self._keeps_trying:
                raise
            if str(error) != self._bind_error:
                _log.error("%s. Detection goes on, and the address is tried every second.", error)
            self._bind_error = str(error)

    def _envelope(self) -> Fields:
        return {"schema": SCHEMA_VERSION, "run": self.run, "mission": self.mission}

    def send(self, topic: str, fields: Fields) -> None:
        """Any map, with the keys that every message has."""
        self.sequences[topic] += 1
        frames = topic.encode(), encode(self._envelope() | {"sequence": self.sequences[topic]} | fields)
        try:
            self._out.send_multipart(frames)
        except zmq.Again:
            self._out.setsockopt(zmq.XPUB_NODROP, False)
            self._out.send_multipart(frames)

    def publish(self, message: Message | Status, **extra: object) -> None:
        """On the message's own topic."""
        if isinstance(message, Status):
            self.send(STATUS, msgspec.structs.asdict(message) | self.announcement())
        elif isinstance(message, Coverage):
            self.send(COVERAGE, msgspec.to_builtins(message) | {"number": self.stretches})
            self.stretches += 1
        else:
            self.send(_TOPIC_OF[type(message)], msgspec.structs.asdict(message) | extra)

    def announcement(self) -> Fields:
        """What every `status` carries, so that a subscriber can tell what it missed and where to ask."""
        return {"sequences": dict(self.sequences), "stretches": self.stretches, "requests": self.requests}

    def snapshot(self, contacts: Iterable[object]) -> Fields:
        """The reply to a snapshot request."""
        return {"sequence": self.sequences[DETECTION], "contacts": list(contacts)}

    def serve(self, timeout_s: float, handlers: Handlers) -> None:
        """Wait up to this long, and answer whatever has been asked."""
        if not self.requests and time.monotonic() - self._tried_s >= _BIND_EVERY_S:
            self._bind()
        for _ in range(_REQUESTS_AT_ONCE):
            ready = dict(self._poller.poll(math.ceil(timeout_s * 1000)))
            if not ready:
                return
            timeout_s = 0
            if self._out in ready:
                self._has_subscriber |= self._out.recv().startswith(b"\x01")
            if self._requests in ready:
                *route, body = self._requests.recv_multipart()
                self._take_request(route, body, handlers)
            if self._bell.fileno() in ready:
                self._bell.read(8)
                for waiting in [one for one in self._unanswered if one[2].done()]:
                    self._unanswered.remove(waiting)
                    route, envelope, work = waiting
                    self._requests.send_multipart([*route, encode(_refusing(work.result) | envelope)])

    def _take_request(self, route: list[bytes], body: bytes, handlers: Handlers) -> None:
        answer = _answer(body, handlers)
        if isinstance(answer, Future):
            if len(self._unanswered) < _MOST_UNANSWERED or not answer.cancel():
                self._unanswered.append((route, self._envelope(), answer))
                return answer.add_done_callback(self._ring)
            answer = {"error": "too many requests are waiting; ask again when they are answered"}
        self._requests.send_multipart([*route, encode(answer | self._envelope())])
        return None

    def _ring(self, _: object) -> None:
        """From any thread. The bell is gone if the answer comes after `close`."""
        with contextlib.suppress(ValueError):
            os.eventfd_write(self._bell.fileno(), 1)

    def wait_for_subscriber(self, handlers: Handlers) -> None:
        """Answer requests until somebody subscribes."""
        while not self._has_subscriber:
            self.serve(0.2, handlers)
        deadline_s = time.monotonic() + _OTHER_SUBSCRIPTIONS_S
        while (left_s := deadline_s - time.monotonic()) > 0:
            self.serve(left_s, handlers)

    def close(self) -> None:
        """Waits a moment for what is unsent."""
        self._bell.close()
        self._out.close()
        self._requests.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()


def _refusing[Answer](work: Callable[[], Answer]) -> Answer | Fields:
    try:
        return work()
    except InputError as error:
        return {"error": str(error)}
    except Exception as error:  # no request may stop detection
        _log.exception("a request failed")
        return {"error": f"sidewatch failed on this request ({type(error).__name__}: {error})"}


def _answer(body: bytes, handlers: Handlers) -> Fields | Future[Fields]:
    kinds = {kind.__struct_config__.tag: kind for kind in handlers}
    try:
        fields = decode(body, Fields)
        kind = kinds[fields["request"]]
    except ValueError, KeyError, TypeError:
        return {"error": f"send a msgpack map whose request is one of: {', '.join(map(str, kinds))}"}
    try:
        request = msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        return {"error": f"{fields['request']} was refused, and nothing was done: {error}"}
    return _refusing(lambda: handlers[kind](request))


def _check(endpoint: str, config: PublishConfig) -> None:
    if "://" not in endpoint:
        raise InputError(f"{endpoint!r} is not an endpoint: write it like tcp://127.0.0.1:5556")
    if not (security.is_local(endpoint) or config.keys or config.insecure):
        raise InputError(
            f"{endpoint} can be reached from other machines: set publish.keys to a folder from "
            "`sidewatch keys`, or publish.insecure = true"
        )


def _listen(socket: zmq.Socket[bytes], endpoint: str) -> str:
    try:
        socket.ipv6 = "[" in endpoint
        socket.bind(endpoint.replace("://localhost:", "://127.0.0.1:"))
    except zmq.ZMQError as error:
        kind = _UnavailableError if error.errno in _MAY_PASS else InputError
        raise kind(f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)
