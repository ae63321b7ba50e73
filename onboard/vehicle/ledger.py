"""What a restart must know even if the disk is full or the store is lost: one block, overwritten in place."""

import contextlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from drivers.records import Side

FILE_NAME = "ledger.json"
_BYTES = 4096
_MOST_GAPS = 16  # past so many, a new gap lengthens the last


class Moment(Struct):
    """A time by the wall clock, which may be unset or stepped, and since boot, which is neither."""

    unix_s: float
    boot: str
    uptime_s: float


class Reach(Struct):
    """One side's pings from this one on have not been searched."""

    side: Side
    ping: int
    unix_s: float
    source: str = ""
    length_s: float = 0.0  # known only once it is a gap


class Ledger(Struct):
    """Of one mission."""

    next_id: int = 1
    tracks: int = 0
    active_at: Moment | None = None
    is_ended: bool = False
    reaches: list[Reach] = []  # of the run in progress; none after a clean stop
    gaps: list[Reach] = []  # that earlier runs left, and that are not yet published

    def close_run(self, unix_s: float) -> None:
        """What the last run had not searched when it died becomes a gap, up to now."""
        for reach in self.reaches:
            reach.length_s = max(unix_s - reach.unix_s, 0.0)
            if len(self.gaps) >= _MOST_GAPS and (
                earlier := [gap for gap in self.gaps if gap.side == reach.side]
            ):
                earlier[-1].length_s = max(unix_s - earlier[-1].unix_s, 0.0)
            else:
                self.gaps.append(reach)
        self.reaches = []


def read_ledger(folder: Path) -> Ledger | None:
    """None if it is missing or damaged."""
    try:
        return msgspec.json.decode((folder / FILE_NAME).read_bytes()[: 4 * _BYTES], type=Ledger)
    except OSError, msgspec.DecodeError:
        return None


def write_ledger(folder: Path, ledger: Ledger) -> None:
    """Safe from a kill at once, and from a power cut after `sync_ledger`. The store reports a failure."""
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / FILE_NAME, os.O_WRONLY | os.O_CREAT, 0o644)
        try:
            os.pwrite(
                descriptor, msgspec.json.encode(ledger).ljust(max(_BYTES, os.fstat(descriptor).st_size)), 0
            )
        finally:
            os.close(descriptor)


def sync_ledger(folder: Path) -> None:
    """Wait for the disk."""
    with contextlib.suppress(OSError), (folder / FILE_NAME).open("rb") as file:
        os.fdatasync(file.fileno())
