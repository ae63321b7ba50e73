"""Pings and poses from any program that publishes them over ZeroMQ."""

import contextlib
from functools import partial

import zmq

from drivers.device import Connection, Device, SonarSetup, address_of
from drivers.links import Link
from drivers.reading import Notes
from drivers.records import InputError, Ping, Pose
from drivers.wire import decode_ping, decode_pose

PING_TOPIC, POSE_TOPIC = b"ping", b"pose"
_LARGEST_MESSAGE_BYTES = 1 << 20
_LARGEST_RECEIVED_BYTES = 16 << 20  # ZeroMQ hangs up on a longer one, unread
_QUEUED_MESSAGES = 20_000
_HEARTBEAT_MS = 1000


class _SubscriberLink:
    """A read is one message: its four-letter topic, then its payload."""

    def __init__(self, endpoint: str, topics: tuple[bytes, ...], notes: Notes) -> None:
        self._endpoint, self._notes = endpoint, notes
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.MAXMSGSIZE, _LARGEST_RECEIVED_BYTES)
        self._socket.setsockopt(zmq.RCVHWM, _QUEUED_MESSAGES)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.HEARTBEAT_IVL, _HEARTBEAT_MS)
        self._socket.setsockopt(zmq.HEARTBEAT_TIMEOUT, 5 * _HEARTBEAT_MS)
        self._hang_ups: zmq.Socket[bytes] = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._hang_ups, zmq.POLLIN)
        self._topics = topics
        for topic in topics:
            self._socket.subscribe(topic)
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OSError(error.strerror) from error

    def read(self, timeout_s: float) -> bytes:
        ready = dict(self._poller.poll(round(timeout_s * 1000)))
        if self._socket not in ready:
            if ready:
                self._join_again()
            return b""
        topic, *payload = self._socket.recv_multipart()
        return topic + b"".join(payload) if topic in self._topics else b""

    def _join_again(self) -> None:
        """ZeroMQ would not reconnect by itself after hanging up on a message that was too long."""
        self._hang_ups.recv_multipart()
        self._notes.damage["connections lost, to a restart or to a message over 16 MB"] += 1
        with contextlib.suppress(zmq.ZMQError):
            self._socket.disconnect(self._endpoint)
        self._socket.connect(self._endpoint)

    def write(self, data: bytes) -> None:
        raise OSError("a subscription cannot be written to")

    def close(self) -> None:
        self._socket.disable_monitor()
        self._hang_ups.close(0)
        self._socket.close()


class ZeroMqInput(Device):
    """Subscribes to these topics."""

    reconnects_itself = True

    def __init__(self, endpoint: str, notes: Notes, topics: tuple[bytes, ...]) -> None:
        self._endpoint, self.notes, self._topics = endpoint, notes, topics

    def connect(self, is_listen_only: bool) -> Link:
        return _SubscriberLink(self._endpoint, self._topics, self.notes)

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        if not data:
            return []
        if len(data) > _LARGEST_MESSAGE_BYTES:
            self.notes.damage["messages over 1 MB"] += 1
            return []
        try:
            return [(decode_ping if data.startswith(PING_TOPIC) else decode_pose)(data[len(PING_TOPIC) :])]
        except InputError as error:
            self.notes.damage[str(error)[:100] if len(self.notes.damage) < 16 else "other bad messages"] += 1
            return []


def subscription(key: str, text: str | None, topics: tuple[bytes, ...]) -> Connection:
    """Raises an InputError that names the key, if its endpoint is not one."""
    if not (text and text.startswith("ipc://")):
        address_of(key, text, ("tcp",))
    return Connection("sonar", text or "", partial(ZeroMqInput, text or "", topics=topics))


def connections(setup: SonarSetup) -> list[Connection]:
    """Raises InputError if this sonar cannot be run so."""
    setup.check("address", states_range=True)
    return [subscription("sonar.address", setup.addresses.get("address"), (PING_TOPIC, POSE_TOPIC))]
