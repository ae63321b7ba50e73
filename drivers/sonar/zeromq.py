"""Pings and poses from any program that publishes them over ZeroMQ."""

import zmq

from drivers.device import Device
from drivers.links import Link
from drivers.reading import Notes
from drivers.records import InputError, Ping, Pose
from drivers.wire import decode_ping, decode_pose

PING_TOPIC, POSE_TOPIC = b"ping", b"pose"
_LARGEST_MESSAGE_BYTES = 1 << 20
_QUEUED_MESSAGES = 20_000
_HEARTBEAT_MS = 1000


class _SubscriberLink:
    """A read is one message: its four-letter topic, then its payload."""

    def __init__(self, endpoint: str, topics: tuple[bytes, ...]) -> None:
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.MAXMSGSIZE, _LARGEST_MESSAGE_BYTES)
        self._socket.setsockopt(zmq.RCVHWM, _QUEUED_MESSAGES)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.HEARTBEAT_IVL, _HEARTBEAT_MS)
        self._socket.setsockopt(zmq.HEARTBEAT_TIMEOUT, 5 * _HEARTBEAT_MS)
        self._topics = topics
        for topic in topics:
            self._socket.subscribe(topic)
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OSError(error.strerror) from error

    def read(self, timeout_s: float) -> bytes:
        if not self._socket.poll(round(timeout_s * 1000)):
            return b""
        topic, *payload = self._socket.recv_multipart()
        return topic + b"".join(payload) if topic in self._topics else b""

    def write(self, data: bytes) -> None:
        raise OSError("a subscription cannot be written to")

    def close(self) -> None:
        self._socket.close()


class ZeroMqInput(Device):
    reconnects_itself = True

    def __init__(self, endpoint: str, notes: Notes, topics: tuple[bytes, ...]) -> None:
        self._endpoint, self.notes, self._topics = endpoint, notes, topics

    def connect(self, is_listen_only: bool) -> Link:
        return _SubscriberLink(self._endpoint, self._topics)

    def receive(self, data: bytes, now_s: float) -> list[Ping | Pose]:
        if not data:
            return []
        try:
            return [(decode_ping if data.startswith(PING_TOPIC) else decode_pose)(data[len(PING_TOPIC) :])]
        except InputError as error:
            self.notes.damage[str(error)[:100] if len(self.notes.damage) < 16 else "other bad messages"] += 1
            return []
