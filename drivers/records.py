"""What every driver produces: pings and poses, singly or in blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

Side = Literal["port", "starboard"]
Law = Literal["linear", "decibel"]
SIDES: tuple[Side, Side] = ("port", "starboard")

MIN_SAMPLES = 16
MAX_SAMPLES = 65_536
MIN_RANGE_M = 1.0
MAX_RANGE_M = 2_000.0
SOUND_SPEED_M_S = 1500.0
KNOT_M_S = 1852 / 3600
METRES_A_DEGREE = 111_200.0  # roughly, for speeds and gates; positions go through proper geodesy
# Earlier times count from a power-up or from the start of a file, not from 1970.
EARLIEST_UNIX_S = 3e8
# A clock that steps back by more than this has been reset; less is jitter.
CLOCK_RESET_S = 2.0
_MOST_HELD = 4096


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names it and the cause."""


@dataclass(frozen=True, slots=True)
class Mount:
    """Where a transducer sits, from the point that navigation reports."""

    forward_m: float = 0.0
    starboard_m: float = 0.0
    yaw_deg: float = 0.0


CENTRED = Mount()


@dataclass(slots=True)
class Ping:
    """One side of one ping, nearest sample first, spanning `start_m` to `range_m`.

    `offset + scale * sample` is an amplitude or, under the decibel law, a level in dB.
    Display values that merely rise with amplitude count as linear.
    """

    side: Side
    time_s: float
    samples: np.ndarray
    range_m: float
    start_m: float = 0.0
    law: Law = "linear"
    scale: float = 1.0
    offset: float = 0.0
    mount: Mount = CENTRED
    spacing_m: float | None = None  # along track, where the source fixes it, as a picture does
    is_ground_range: bool = False

    def shares_layout(self, other: Ping) -> bool:
        """Whether the two can be rows of one block."""
        return (
            self.range_m == other.range_m
            and self.start_m == other.start_m
            and self.samples.shape == other.samples.shape
            and self.samples.dtype == other.samples.dtype
            and self.law == other.law
        )

    def fault(self) -> str | None:
        """Why this ping cannot be used, or None."""
        if self.side not in SIDES:
            return f"side must be port or starboard, not {self.side!r}"
        if self.law not in ("linear", "decibel"):
            return f"law must be linear or decibel, not {self.law!r}"
        if self.samples.ndim != 1 or not MIN_SAMPLES <= self.samples.size <= MAX_SAMPLES:
            return f"a ping needs {MIN_SAMPLES} to {MAX_SAMPLES} samples"
        if not (0 <= self.start_m <= self.range_m - MIN_RANGE_M and self.range_m <= MAX_RANGE_M):
            return f"a ping must span {MIN_RANGE_M:g} to {MAX_RANGE_M:g} m"
        if not abs(self.time_s) < 1e11:
            return "a ping needs a finite time in seconds"
        mount = self.mount
        if (
            mount is not CENTRED
            and not abs(mount.forward_m) + abs(mount.starboard_m) + abs(mount.yaw_deg) < 1e4
        ):
            return "a ping's mount must be finite offsets"
        if self.spacing_m is not None and not 0 <= self.spacing_m < 1e3:
            return "a ping's spacing must be from 0 to 1000 m"
        return None


@dataclass(slots=True)
class PingBlock:
    """Consecutive pings of one side, laid out like `first`. It means the same as its pings."""

    first: Ping
    times_s: np.ndarray
    samples: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, pings: Sequence[Ping]) -> PingBlock:
        """From pings that share a layout."""
        return cls(
            pings[0],
            np.array([ping.time_s for ping in pings], np.float64),
            np.array([ping.samples for ping in pings]),
            np.array([ping.scale for ping in pings], np.float32),
            np.array([ping.offset for ping in pings], np.float32),
        )

    @classmethod
    def unscaled(cls, first: Ping, times_s: np.ndarray, samples: np.ndarray) -> PingBlock:
        """From rows that are all scaled as `first` is."""
        count = len(times_s)
        return cls(first, times_s, samples, np.ones(count, np.float32), np.zeros(count, np.float32))

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, part: slice) -> PingBlock:
        return PingBlock(
            self.first, self.times_s[part], self.samples[part], self.scales[part], self.offsets[part]
        )

    def __iter__(self) -> Iterator[Ping]:
        for time_s, samples, scale, offset in zip(
            self.times_s.tolist(),
            self.samples,
            self.scales.tolist(),
            self.offsets.tolist(),
            strict=True,
        ):
            yield replace(self.first, time_s=time_s, samples=samples, scale=scale, offset=offset)

    def amplitudes(self) -> np.ndarray:
        """Linear amplitudes as float32: finite, and never negative."""
        with np.errstate(all="ignore"):
            values = self.samples.astype(np.float32) * self.scales[:, None] + self.offsets[:, None]
            values = np.abs(10 ** (values / 20) if self.first.law == "decibel" else values)
            return np.where(values < 1e30, values, 0)


@dataclass(slots=True)
class Pose:
    """What navigation knows at one time, on the pings' clock. None is unknown."""

    time_s: float
    latitude: float | None = None
    longitude: float | None = None
    easting_m: float | None = None
    northing_m: float | None = None
    heading_deg: float | None = None
    speed_m_s: float | None = None
    altitude_m: float | None = None
    depth_m: float | None = None
    uncertainty_m: float | None = None
    layback_m: float | None = None
    pitch_deg: float | None = None  # bow up
    magnetic_heading_deg: float | None = None
    input_rank: int | None = None  # among several inputs; the lowest is preferred


POSE_FIELDS = tuple(field.name for field in fields(Pose))


@dataclass(slots=True)
class PoseBlock:
    """Consecutive poses, as one array for each of `Pose`'s fields that is present. NaN is unknown."""

    columns: dict[str, np.ndarray]

    def __iter__(self) -> Iterator[Pose]:
        for values in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            named = zip(self.columns, values, strict=True)
            yield Pose(**{name: value for name, value in named if value == value})


Record = Ping | PingBlock | Pose | PoseBlock


def in_arrival_order[Other](records: Iterable[Record | Other]) -> Iterator[Ping | Pose | Other]:
    """Unpack blocks, and interleave those that cover the same time as they would arrive live."""
    held: list[tuple[float, int, int, Ping | Pose]] = []
    held_sides: set[Side] = set()

    def release() -> Iterator[Ping | Pose]:
        yield from (entry[-1] for entry in sorted(held, key=lambda entry: entry[:3]))
        held.clear()
        held_sides.clear()

    for record in records:
        if not isinstance(record, PingBlock | PoseBlock):
            yield from release()
            yield record
        elif isinstance(record, PoseBlock):
            if held_sides:
                yield from release()
            held += [(pose.time_s, row, 0, pose) for row, pose in enumerate(record)]
        else:
            if record.first.side in held_sides and len(held) > _MOST_HELD:
                yield from release()
            held_sides.add(record.first.side)
            held += [(ping.time_s, row, 1, ping) for row, ping in enumerate(record)]
    yield from release()
