"""The recording format: MCAP, with a header and one msgpack message for each input to the core."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from mcap.exceptions import McapError
from mcap.records import Channel, Footer, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import IndexType, Writer

from drivers.reading import Notes
from drivers.records import InputError, Ping, Pose
from drivers.wire import decode_ping, decode_pose, encode, encode_ping
from onboard.controls import Control, Input
from onboard.settings import Settings

FORMAT_VERSION = 1
MAGIC = b"\x89MCAP0\r\n"
PING, POSE, CONTROL, DROPPED_PING = _TOPICS = ("ping", "pose", "control", "dropped_ping")
_PROFILE = "sidewatch"
_LARGEST_RECORD_BYTES = 1 << 21
# Opcode, length, channel, a sequence of zero, and the same time twice.
_MESSAGE_START = re.compile(rb"\x05...\0{5}[\x01-\x04]\0{5}(.{8})\1", re.DOTALL)
_SEARCH_BYTES = 1 << 16
_control_decoder = msgspec.msgpack.Decoder(Control)

Entry = Ping | Pose | Control


class Header(msgspec.Struct, kw_only=True):
    version: int = FORMAT_VERSION
    track: str  # files of one track continue each other, in order of `part`
    part: int = 1
    mission: str
    settings: Settings
    weights: str | None  # the hash of the verifier's weights
    # What the core had been told when this file began, for a replay that starts here.
    state: list[Control] = []


class RecordingWriter:
    """Unchunked, so that whatever reaches the disk can be read however the file ends."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._writer = Writer(file, use_chunking=False, index_types=IndexType.METADATA, enable_crcs=False)
        self._writer.start(_PROFILE, _PROFILE)
        self._writer.add_metadata(
            _PROFILE, {"version": str(header.version), "header": msgspec.json.encode(header).decode()}
        )
        self._channels = {topic: self._writer.register_channel(topic, "msgpack", 0) for topic in _TOPICS}

    def write(self, entry: Entry, is_dropped: bool, unix_ns: int) -> None:
        if isinstance(entry, Ping):
            topic, data = DROPPED_PING if is_dropped else PING, encode_ping(entry)
        elif isinstance(entry, Pose):
            topic, data = (
                POSE,
                encode(
                    {name: value for name, value in msgspec.to_builtins(entry).items() if value is not None}
                ),
            )
        else:
            topic, data = CONTROL, encode(entry)
        self._writer.add_message(self._channels[topic], unix_ns, data, unix_ns)

    def finish(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def _records(path: Path, notes: Notes) -> Iterator[object]:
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
            whole_to = _next_message(file, whole_to + 1)
            notes.damage[
                "damaged stretches" if whole_to else "unfinished ending, as a power cut or a kill leaves"
            ] += 1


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
    for record in _records(path, Notes()):
        if isinstance(record, Metadata) and record.name == _PROFILE:
            if record.metadata.get("version") != str(FORMAT_VERSION):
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
    for record in _records(path, notes):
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
                    yield _control_decoder.decode(record.data)
                else:
                    notes.damage[
                        "pings that the vehicle had no time to search"
                        if topic == DROPPED_PING
                        else "unusable messages"
                    ] += 1
            except (ValueError, msgspec.DecodeError):
                notes.damage["unusable messages"] += 1
