"""The recording format: MCAP, with a header, each input to the core, and what the core made of them."""

import contextlib
import io
import json
import math
import mmap
import re
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Footer, Message, Metadata, Schema
from mcap.stream_reader import StreamReader
from mcap.writer import IndexType, Writer

from drivers.reading import Notes
from drivers.records import InputError, Ping, Pose
from drivers.wire import decode, decode_ping, decode_pose, encode, encode_ping, encode_pose
from onboard.schema.controls import Control, Input, SetClock, SetEffort
from onboard.schema.messages import Contact, Coverage
from onboard.schema.settings import Settings
from onboard.schema.status import VehicleStatus
from onboard.vehicle import viewing
from onboard.vehicle.journal import Filed

FORMAT_VERSION = 2
MAGIC = b"\x89MCAP0\r\n"
PING, POSE, CONTROL, DROPPED_PING, FILED = _TOPICS = ("ping", "pose", "control", "dropped_ping", "filed")
_PROFILE = "sidewatch"
_LARGEST_RECORD_BYTES = 1 << 21
# Opcode, length, channel, a sequence of zero, and the same time twice.
_MESSAGE_START = re.compile(rb"\x05...\0{5}[\x01-\x0a]\0{5}(.{8})\1", re.DOTALL)
_MESSAGE_HEAD_BYTES, _RECORD_HEAD_BYTES = 31, 9
_message_head = struct.Struct("<BQHIQQ").unpack
_SEARCH_BYTES, _MAPPED_BYTES = 1 << 16, 1 << 22
_FIX_EVERY_S = 0.5
_CHARTED_CONTACTS = 100  # the latest, drawn for a viewer

Entry = Ping | Pose | Control
Report = Filed | Coverage | VehicleStatus


class Header(msgspec.Struct, kw_only=True):
    """The start of each file."""

    version: int = FORMAT_VERSION
    track: str  # files of one track continue each other, in order of `part`
    part: int = 1
    number: int = 0  # of the track in its mission
    mission: str
    software: str | None = None  # sidewatch's version
    settings: Settings
    config: dict[str, Any] | None = None  # every key, defaults too
    weights: str | None  # the hash of the weights file
    # What the core had been told when this file began, for a replay that starts here.
    state: list[Control] = []


def _writer_on(file: BinaryIO) -> Writer:
    writer = Writer(file, use_chunking=False, index_types=IndexType.METADATA, enable_crcs=False)
    writer.start(_PROFILE, _PROFILE)
    return writer


class RecordingWriter:
    """Unchunked, so that whatever reaches the disk can be read however the file ends."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._writer = writer = _writer_on(file)
        writer.add_metadata(
            _PROFILE, {"version": str(header.version), "header": msgspec.json.encode(header).decode()}
        )
        self._channels = {topic: writer.register_channel(topic, "msgpack", 0) for topic in _TOPICS}
        for topic, channel in viewing.CHANNELS.items():
            schema = writer.register_schema(channel.name, "jsonschema", json.dumps(channel.schema).encode())
            self._channels[topic] = writer.register_channel(topic, "json", schema)
        self._offset_s = next((one.unix_offset_s for one in header.state if isinstance(one, SetClock)), 0.0)
        self._fix_s = -math.inf
        self._charted: dict[int, Contact] = {}

    def write(self, entry: Entry | Report, is_dropped: bool = False) -> None:
        """A ping or a pose is logged at its own time, and anything else at the time of writing."""
        unix_s = entry.time_s + self._offset_s if isinstance(entry, Ping | Pose) else time.time()
        unix_ns = round(min(max(unix_s, 0), 1e10) * 1e9)
        for topic, data in self._messages(entry, is_dropped, unix_ns):
            self._writer.add_message(self._channels[topic], unix_ns, data, unix_ns)

    def _messages(self, entry: Entry | Report, is_dropped: bool, unix_ns: int) -> Iterator[tuple[str, bytes]]:
        match entry:
            case Ping():
                yield DROPPED_PING if is_dropped else PING, encode_ping(entry)
            case Pose():
                yield POSE, encode_pose(entry)
                if entry.latitude and entry.longitude and abs(entry.time_s - self._fix_s) >= _FIX_EVERY_S:
                    self._fix_s = entry.time_s
                    yield "position", viewing.location_fix(entry, unix_ns)
            case Filed(contact):
                yield from ((FILED, encode(entry)), ("detection", viewing.as_json(contact)))
                self._charted.pop(contact.id, None)
                if contact.state == "active" and contact.latitude is not None:
                    self._charted = dict([*self._charted.items(), (contact.id, contact)][-_CHARTED_CONTACTS:])
                yield "chart", viewing.chart(list(self._charted.values()))
            case Coverage() | VehicleStatus():
                yield "coverage" if isinstance(entry, Coverage) else "status", viewing.as_json(entry)
            case _:
                self._offset_s = entry.unix_offset_s if isinstance(entry, SetClock) else self._offset_s
                yield CONTROL, encode(entry)

    def finish(self) -> None:
        """Write the summary and the footer."""
        self._writer.finish()  # type: ignore[no-untyped-call]


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is MCAP."""
    return head.startswith(MAGIC)


def records_in(path: Path, notes: Notes) -> Iterator[object]:
    """Every MCAP record that is whole, whatever lies between them."""
    with path.open("rb") as file:
        whole_to: int | None = 0
        while whole_to is not None:
            file.seek(whole_to)
            reader = StreamReader(_Strict(file), whole_to > 0, record_size_limit=_LARGEST_RECORD_BYTES)  # type: ignore[arg-type]
            with contextlib.suppress(McapError, struct.error, ValueError, OverflowError):
                for record in reader.records:
                    notes.bytes_read = whole_to = file.tell()
                    yield record
                    if isinstance(record, Footer):
                        return
                    for message, end in _messages_from(file, whole_to):
                        notes.bytes_read = whole_to = end
                        yield message
            whole_to = _next_message(file, whole_to + 1)
            notes.damage[
                "damaged stretches" if whole_to else "unfinished ending, as a power cut or a kill leaves"
            ] += 1


def _messages_from(file: BinaryIO, start: int) -> Iterator[tuple[Message, int]]:
    """The run of whole messages from here, each with its end. The library takes five times as long."""
    while len(head := file.read(_MESSAGE_HEAD_BYTES)) == _MESSAGE_HEAD_BYTES:
        opcode, length, channel, sequence, logged_ns, published_ns = _message_head(head)
        size = length + _RECORD_HEAD_BYTES - _MESSAGE_HEAD_BYTES
        if (
            opcode != Opcode.MESSAGE
            or not 0 <= size <= _LARGEST_RECORD_BYTES
            or len(data := file.read(size)) < size
        ):
            break
        start += _RECORD_HEAD_BYTES + length
        yield Message(channel, logged_ns, data, published_ns, sequence), start
    file.seek(start)


def _next_message(file: BinaryIO, start: int) -> int | None:
    while True:
        file.seek(start)
        piece = file.read(_SEARCH_BYTES)
        if found := _MESSAGE_START.search(piece):
            return start + found.start()
        if len(piece) < _SEARCH_BYTES:
            return None
        start += _SEARCH_BYTES // 2


class _Strict:
    """Refuses short and oversized reads, which a torn or damaged record would otherwise pass off as whole."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        data = self._file.read(size) if 0 <= size <= _LARGEST_RECORD_BYTES else b""
        if len(data) != size:
            raise ValueError("cut short")
        return data


def read_header(path: Path) -> Header:
    """Raises InputError if there is none, or it is of a later release."""
    for record in records_in(path, Notes()):
        if isinstance(record, Metadata) and record.name == _PROFILE:
            if record.metadata.get("version") not in ("1", "2"):
                raise InputError(
                    f"{path}: recording format {record.metadata.get('version')} needs a newer sidewatch"
                )
            try:
                return msgspec.json.decode(record.metadata.get("header", ""), type=Header)
            except msgspec.DecodeError:
                break
        if isinstance(record, Message):
            break
    raise InputError(f"{path}: an MCAP file with no readable sidewatch header")


def read(path: Path, notes: Notes) -> Iterator[Input]:
    """What the vehicle's core was given, in the same order."""
    notes.format, notes.sonar = "recording", f"mission {read_header(path).mission}"
    topics: dict[int, str] = {}
    for record in records_in(path, notes):
        if isinstance(record, Channel):
            topics[record.id] = record.topic
        elif isinstance(record, Message):
            topic = topics.get(record.channel_id)
            try:
                if topic == PING and not (ping := decode_ping(record.data)).fault():
                    yield ping
                elif topic == POSE:
                    yield decode_pose(record.data)
                elif topic == CONTROL:
                    yield decode(record.data, Control)  # type: ignore[arg-type]
                elif topic != FILED and topic not in viewing.CHANNELS:
                    notes.damage[
                        "pings that the vehicle had no time to search"
                        if topic == DROPPED_PING
                        else "unusable messages"
                    ] += 1
            except ValueError:
                notes.damage["unusable messages"] += 1


def _tagged[Tagged: (SetEffort, Filed)](path: Path, kind: type[Tagged]) -> Iterator[Tagged]:
    """The few messages of one kind. Searching the bytes is far quicker than reading every record."""
    mark = encode({"type": kind.__name__})[1:]
    with path.open("rb") as file:
        for offset in range(0, path.stat().st_size, _MAPPED_BYTES):
            first = max(offset - mmap.ALLOCATIONGRANULARITY, 0)
            size = min(offset + _MAPPED_BYTES + _LARGEST_RECORD_BYTES, path.stat().st_size) - first
            with mmap.mmap(file.fileno(), size, offset=first, access=mmap.ACCESS_READ) as content:
                found = offset - first - 1
                while (
                    found := content.find(mark, found + 1, offset - first + _MAPPED_BYTES + len(mark) - 1)
                ) >= 0:
                    start = found - 1 - _MESSAGE_HEAD_BYTES
                    if start >= 0 and _MESSAGE_START.match(content[start:found]):
                        stop = (
                            start
                            + _RECORD_HEAD_BYTES
                            + int.from_bytes(content[start + 1 : start + 4], "little")
                        )
                        with contextlib.suppress(ValueError):
                            yield decode(content[found - 1 : stop], kind)


def effort_changes(path: Path) -> list[SetEffort]:
    """Those that name their own place. They took effect at once, so lie after it by the backlog."""
    return [control for control in _tagged(path, SetEffort) if control.after]


def filed_in(path: Path) -> list[Filed]:
    """Each revision of the vehicle's contacts."""
    return list(_tagged(path, Filed))


def close_copy(path: Path, out: BinaryIO, notes: Notes) -> int:
    """Write all that can be read of a recording as a finished file. Returns the number of messages."""
    read_header(path)
    writer, count = _writer_on(out), 0
    schemas, channels = {0: 0}, {}
    for record in records_in(path, notes):
        if isinstance(record, Metadata):
            writer.add_metadata(record.name, record.metadata)
        elif isinstance(record, Schema) and record.id not in schemas:
            schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
        elif isinstance(record, Channel) and record.id not in channels:
            channels[record.id] = writer.register_channel(
                record.topic, record.message_encoding, schemas.get(record.schema_id, 0)
            )
        elif isinstance(record, Message) and record.channel_id in channels:
            writer.add_message(channels[record.channel_id], record.log_time, record.data, record.publish_time)
            count += 1
    writer.finish()  # type: ignore[no-untyped-call]
    return count
