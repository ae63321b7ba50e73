"""A subscriber that notices what it missed and fetches it."""

import math
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import zmq

from drivers.records import InputError
from drivers.wire import decode, encode
from onboard.bus.security import present_keys
from onboard.schema.topics import COVERAGE, DEFAULT_ENDPOINT, DETECTION, STATUS, requests_endpoint

Fields = dict[str, Any]
_REPLY_S, _SLOW_REPLY_S = 1.0, 30.0
_PAGE_STRETCHES = 100
_RETRY_S = 2.0
_HEARTBEAT_MS = 2000


class Subscriber:
    """Yields `(topic, message)`, and keeps `contacts` equal to the publisher's list.

    After a late start, a stall or a restart of the publisher it asks for a snapshot, and yields
    each contact that it had missed as a `detection`. It fetches and yields missed `coverage` too.
    """

    def __init__(self, endpoint: str = DEFAULT_ENDPOINT, keys: str | Path | None = None) -> None:
        self._endpoint, self._keys = endpoint, keys
        self._requests = requests_endpoint(endpoint)
        self._socket = self._connect(zmq.SUB, endpoint)
        self._socket.subscribe(b"")
        self._known: dict[int, Fields] = {}
        self._pending: deque[tuple[str, Fields]] = deque()
        self._run: object = None
        self._mission: object = None
        self._sequence = 0
        self._is_whole = False
        self._retry_s = -math.inf
        self._stretches = 0  # of coverage, that have been heard or are known to be missing
        self._missing: deque[range] = deque()

    @property
    def mission(self) -> object:
        """What ids are unique within: the mission's name or, in a replay, the run's."""
        return self._mission or self._run

    @property
    def contacts(self) -> dict[int, Fields]:
        """The active contacts, by id."""
        return {number: contact for number, contact in self._known.items() if contact["state"] == "active"}

    def receive(self, timeout_s: float | None = None) -> tuple[str, Fields] | None:
        """The next message, or None if none comes in time."""
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        while not self._pending:
            if self._missing and time.monotonic() >= self._retry_s and not self._socket.poll(0):
                self._fetch_coverage()
                continue
            wait_ms = (
                None if deadline_s is None else max(math.ceil((deadline_s - time.monotonic()) * 1000), 0)
            )
            if not self._socket.poll(wait_ms):
                return None
            try:
                topic, body = self._socket.recv_multipart()
                self._take(topic.decode(), decode(body, Fields))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{self._endpoint}: what is published there is not sidewatch's") from error
        return self._pending.popleft()

    def request(self, name: str, timeout_s: float = _SLOW_REPLY_S, **arguments: object) -> Fields:
        """Any request, with its keys. Raises TimeoutError with no answer.

        `coverage` is asked for page by page, unless a `count` is given.
        """
        reply = self._ask({"request": name} | arguments, timeout_s)
        while name == COVERAGE and "count" not in arguments and reply.get("next"):
            page = self._ask({"request": name, "first": reply["next"], "grid": False}, timeout_s)
            if "error" in page or page["mission"] != reply["mission"]:
                return self.request(name, timeout_s, **arguments)
            reply["stretches"] += page["stretches"]
            reply["next"] = page["next"]
        return reply

    def wait_for_status(self, timeout_s: float) -> Fields:
        """Skips all before it. A status also says where requests go. Raises TimeoutError with none."""
        deadline_s = time.monotonic() + timeout_s
        while received := self.receive(max(deadline_s - time.monotonic(), 0)):
            if received[0] == STATUS:
                return received[1]
        raise TimeoutError(f"{self._endpoint}: no service is publishing there")

    def _ask(self, request: Fields, timeout_s: float) -> Fields:
        with self._connect(zmq.REQ, self._requests) as socket:
            socket.send(encode(request))
            if not socket.poll(round(timeout_s * 1000)):
                raise TimeoutError(f"{self._requests} did not answer")
            return decode(socket.recv(), Fields)

    def close(self) -> None:
        """Leaving a `with` block does the same."""
        self._socket.close()

    def __iter__(self) -> Iterator[tuple[str, Fields]]:
        return iter(self.receive, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, kind: int, endpoint: str) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        # A vehicle that loses power sends no goodbye.
        socket.heartbeat_ivl, socket.heartbeat_timeout = _HEARTBEAT_MS, 5 * _HEARTBEAT_MS
        try:
            if self._keys:
                present_keys(socket, Path(self._keys))
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            socket.close()
            raise InputError(f"{endpoint!r} is not an endpoint: write it like {DEFAULT_ENDPOINT}") from error
        return socket

    def _take(self, topic: str, message: Fields) -> None:
        if message["run"] != self._run:
            self._run, self._sequence, self._retry_s = message["run"], 0, -math.inf
            # A mission's list outlives the run that began it. A replay's does not.
            self._is_whole = message["mission"] is None
            if self._is_whole:
                self._forget()
        if message["mission"] != self._mission:
            self._mission, self._is_whole = message["mission"], message["mission"] is None
            self._forget()
        is_news = True
        if topic == COVERAGE and "number" in message:
            self._expect_stretch(message["number"])
            self._stretches += 1
        elif topic == STATUS:
            self._expect_stretch(message.get("stretches", self._stretches))
            self._is_whole &= message["sequences"][DETECTION] <= self._sequence
            # The publisher knows its own port, but not by which name it is reached.
            if self._endpoint.startswith("tcp://") and message["requests"].startswith("tcp://"):
                self._requests = (
                    f"{self._endpoint.rpartition(':')[0]}:{message['requests'].rpartition(':')[2]}"
                )
            elif not self._endpoint.startswith("tcp://") and message["requests"]:
                self._requests = message["requests"]
        elif topic == DETECTION and (is_news := message["sequence"] > self._sequence):
            self._is_whole &= message["sequence"] == self._sequence + 1
            self._sequence, self._known[message["id"]] = message["sequence"], message
        if is_news:
            self._pending.append((topic, message))
        if not self._is_whole and time.monotonic() >= self._retry_s:
            self._heal()

    def _forget(self) -> None:
        self._known.clear()
        self._missing.clear()
        self._stretches = 0

    def _expect_stretch(self, number: int) -> None:
        """The count may also fall, if a power cut took the last second of the map."""
        if number > self._stretches:
            self._missing.append(range(self._stretches, number))
        self._stretches = number

    def _ask_this_run(self, request: Fields) -> Fields | None:
        try:
            reply = self._ask(request, _REPLY_S)
        except TimeoutError:
            reply = {}
        if (reply.get("run"), reply.get("mission")) == (self._run, self._mission):
            return reply
        self._retry_s = time.monotonic() + _RETRY_S
        return None

    def _fetch_coverage(self) -> None:
        page = self._missing[0][:_PAGE_STRETCHES]
        request = {"request": COVERAGE, "first": page.start, "count": len(page), "grid": False}
        if reply := self._ask_this_run(request):
            envelope = {key: reply[key] for key in ("schema", "run", "mission")} | {"sequence": None}
            self._pending += [(COVERAGE, envelope | stretch) for stretch in reply.get("stretches", ())]
            if rest := self._missing.popleft()[_PAGE_STRETCHES:]:
                self._missing.appendleft(rest)

    def _heal(self) -> None:
        if not (snapshot := self._ask_this_run({"request": "snapshot"})):
            return
        contacts = snapshot.pop("contacts")
        before, self._known = self._known, {contact["id"]: snapshot | contact for contact in contacts}
        self._sequence, self._is_whole = snapshot["sequence"], True
        for contact in contacts:
            if not contact.items() <= before.get(contact["id"], {}).items():
                self._pending.append((DETECTION, self._known[contact["id"]]))
