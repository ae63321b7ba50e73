"""Poses in, and the vehicle's position, heading and speed at any ping's time out."""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from drivers.records import Pose, PoseBlock
from onboard.geo.geodesy import Point, moved, offset_m
from onboard.geo.tie import Tie
from onboard.schema.settings import NavigationSettings
from onboard.schema.status import NavigationStatus
from onboard.swath.positions import FASTEST_M_S, Positions, Velocity
from onboard.swath.series import NO_READINGS, Series
from onboard.swath.weighing import Opinion, weighed

STOPPED_M_S = 0.08
# A logged speed is smoother than one from fixes, so it is used unless the fixes refute it.
_SPEED_AGREEMENT = 1.35
_FROZEN_S = 1.5
_WIDEST_CRAB_DEG = 45.0
_HEADINGS = ("heading_deg", "magnetic_heading_deg")
_LIMITS = {
    **dict.fromkeys(_HEADINGS, (-720.0, 720.0)),
    "pitch_deg": (-80.0, 80.0),
    "speed_m_s": (0.0, FASTEST_M_S),
    "altitude_m": (0.01, 2000.0),
    "uncertainty_m": (0.0, 1e5),
    "layback_m": (0.01, 1e4),
}
_AXES = (("longitude", "latitude"), ("easting_m", "northing_m"))
_FIELDS = ("time_s", *_LIMITS, *_AXES[0], *_AXES[1])
_values_of = attrgetter(*_FIELDS)
_MOST_WAITING = 1024


@dataclass(slots=True)
class Fix:
    """Where the vehicle was: x and y are longitude and latitude, or easting and northing."""

    x: float
    y: float
    is_geographic: bool
    heading_deg: float
    is_heading_measured: bool
    uncertainty_m: float
    layback_m: float
    pitch_deg: float = 0.0
    is_reversing: bool = False


def _apart_deg(first_deg: float, second_deg: float) -> float:
    return abs((first_deg - second_deg + 180) % 360 - 180)


class Navigator:
    """Recent poses, screened and interpolated to any time.

    Of several inputs, the first in rank that has lately given a quantity leads. The others' positions
    are screened by themselves, and weighed with the lead's.
    """

    def __init__(self, settings: NavigationSettings) -> None:
        self._settings = settings
        self._series = {name: Series() for name in _LIMITS}
        self._frames = [Positions(is_geographic, settings.stale_s) for is_geographic in (True, False)]
        self._ranks: list[int | None] = []
        self._waiting: list[tuple[float | None, ...]] = []
        self._spares: dict[tuple[int, str], Positions] = {}  # of inputs that do not lead, by rank and frame
        self._stated: dict[int, Series] = {}  # the accuracy that each of those claims
        self._chosen: dict[str, tuple[int, float]] = {}  # the rank of each quantity's input, and its time
        self._repeated: dict[tuple[str, int], tuple[float, float]] = {}

    def _is_chosen(self, name: str, pose: Pose) -> bool:
        if pose.input_rank is None:
            return True
        rank, heard_s = self._chosen.get(name, (0, -math.inf))
        if pose.input_rank > rank and pose.time_s - heard_s <= self._settings.stale_s / 2:
            return False
        self._chosen[name] = pose.input_rank, pose.time_s
        return True

    def add(self, pose: Pose) -> None:
        """Keep whatever it knows. Those of a lone input wait, since they cost far less as a block."""
        if pose.input_rank not in self._ranks:
            self._meet(pose.input_rank)
        if len(self._ranks) > 1:
            return self._add_ranked(pose)
        self._waiting.append(_values_of(pose))
        return self._catch_up() if len(self._waiting) >= _MOST_WAITING else None

    def _catch_up(self) -> None:
        if self._waiting:
            columns, self._waiting = zip(_FIELDS, zip(*self._waiting, strict=True), strict=True), []
            given = {name: np.array(one, np.float64) for name, one in columns if one.count(None) < len(one)}
            self.add_block(PoseBlock(given))

    def _meet(self, rank: int | None) -> None:
        """Until now, a lone input has led in all that it gave."""
        self._catch_up()
        if len(self._ranks) == 1 and (lone := self._ranks[0]) is not None:
            frames = {x_name: frame.series for (x_name, _), frame in zip(_AXES, self._frames, strict=True)}
            for name, series in (self._series | frames).items():
                if series.times_s:
                    self._chosen[name] = lone, series.times_s[-1]
        self._ranks.append(rank)

    def _add_ranked(self, pose: Pose) -> None:
        rank = pose.input_rank
        for frame, (x_name, y_name) in zip(self._frames, _AXES, strict=True):
            x, y = getattr(pose, x_name), getattr(pose, y_name)
            if x is None or y is None or not frame.is_sane(x, y):
                continue
            if rank is not None:
                # An input that has frozen must not keep another out.
                if self._repeated.get((x_name, rank)) == (x, y):
                    continue
                self._repeated[x_name, rank] = x, y
            if rank is None or self._is_chosen(x_name, pose):
                frame.add(pose.time_s, x, y)
            else:
                if (rank, x_name) not in self._spares:
                    self._spares[rank, x_name] = Positions(frame.is_geographic, self._settings.stale_s)
                self._spares[rank, x_name].add(pose.time_s, x, y)
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(pose, name)) is not None and low <= value <= high:
                series = self._series[name]
                if name == "uncertainty_m" and rank is not None:
                    self._note_accuracy(rank, pose.time_s, value)
                # A heading that has only ever been 0 is an empty field.
                elif (value or series.times_s or name not in _HEADINGS) and self._is_chosen(name, pose):
                    series.append(pose.time_s, value)

    def _note_accuracy(self, rank: int, time_s: float, stated_m: float) -> None:
        """An input speaks only for its own positions."""
        leaders = [self._chosen[x_name][0] for x_name, _ in _AXES if x_name in self._chosen]
        if not leaders or rank == leaders[0]:
            self._series["uncertainty_m"].append(time_s, stated_m)
        else:
            self._stated.setdefault(rank, Series()).append(time_s, stated_m)

    def add_block(self, block: PoseBlock) -> None:
        """The same as `add` for each pose."""
        self._catch_up()
        columns = block.columns
        times_s = columns["time_s"]
        for name, (low, high) in _LIMITS.items():
            if name in columns:
                readings = np.array((times_s, values := columns[name]), np.float64)
                if name in _HEADINGS and not self._series[name].times_s:
                    readings[1, np.cumsum((low <= values) & (values <= high) & (values != 0)) == 0] = np.nan
                self._series[name].extend(readings, low, high)
        for frame, names in zip(self._frames, _AXES, strict=True):
            if all(name in columns for name in names):
                frame.add_many(times_s, *(columns[name].astype(np.float64) for name in names))

    def between(self, start_s: float, stop_s: float) -> Navigator:
        """A copy that gives the same answers for those times, and is never added to."""
        self._catch_up()
        part, start_s = Navigator.__new__(Navigator), start_s - 2 * self._settings.stale_s
        part._waiting = []
        part._settings, part._series = self._settings, dict.fromkeys(self._series, NO_READINGS)
        for name, series in self._series.items():
            if series.times_s:
                part._series[name] = series.between(start_s, stop_s)
        part._frames = [frame.between(start_s, stop_s) for frame in self._frames]
        part._spares = {key: spare.between(start_s, stop_s) for key, spare in self._spares.items()}
        part._stated = {rank: stated.between(start_s, stop_s) for rank, stated in self._stated.items()}
        return part

    def reading(self, name: str, time_s: float, now_s: float) -> float | None:
        """One quantity at this time, from what was known by `now_s`."""
        if self._waiting:
            self._catch_up()
        stale_s = self._settings.stale_s
        if name != "heading_deg":
            series = self._series[name]
            return series.value(time_s, now_s, stale_s) if series.times_s else None
        if (true_deg := self._series[name].value(time_s, now_s, stale_s, 360.0)) is not None:
            return true_deg
        magnetic_deg = self._series["magnetic_heading_deg"].value(time_s, now_s, stale_s, 360.0)
        return None if magnetic_deg is None else magnetic_deg + self._settings.declination_deg

    def speed_m_s(self, now_s: float) -> float | None:
        """Speed over the ground lately, or None with no navigation to tell it."""
        logged = self.reading("speed_m_s", now_s - 1.0, now_s)
        is_at_rest, is_frozen = logged is not None and logged < STOPPED_M_S, False
        for frame in self._frames:
            if (last := frame.latest(now_s)) < 0:
                continue
            times_s = frame.series.times_s
            age_s, usual_s = now_s - times_s[last], times_s[last] - times_s[max(last - 1, 0)]
            if age_s > self._settings.stale_s or (is_at_rest and age_s > max(_FROZEN_S, 2 * usual_s)):
                is_frozen = True
            elif velocity := frame.velocity(last, frame.window_s(last)):
                return _speed_m_s(logged, velocity)
        # An estimate that has frozen says that the vehicle is at rest, whatever it is doing.
        return None if is_frozen and is_at_rest else logged

    def status(self, now_s: float) -> NavigationStatus:
        """As of this time on the poses' clock."""
        fix = self.fix(now_s, now_s)
        times_s = [frame.series.times_s[-1] for frame in self._frames if frame.series.times_s]
        rejected, jumps = map(sum, zip(*(frame.counts for frame in self._frames), strict=True))
        return NavigationStatus(
            state="good" if fix else "lost" if times_s else "none",
            age_s=round(max(now_s - max(times_s), 0), 2) if times_s else None,
            uncertainty_m=fix.uncertainty_m if fix else None,
            has_heading=self.reading("heading_deg", now_s, now_s) is not None,
            rejected_fixes=rejected,
            jumps=jumps,
        )

    def fix(self, time_s: float, now_s: float) -> Fix | None:
        """Position and heading at this time, from what was known by `now_s`."""
        self._catch_up()
        for frame in self._frames:
            if frame.series.times_s and (fix := self._fix_from(frame, time_s, now_s)):
                return fix
        return None

    def tie(self, time_s: float, now_s: float) -> Tie | None:
        """The vehicle's place in both frames, if both are known."""
        self._catch_up()
        if not (self._frames[0].series.times_s and self._frames[1].series.times_s):
            return None
        degrees, metres = (self._fix_from(frame, time_s, now_s) for frame in self._frames)
        return Tie((metres.x, metres.y), (degrees.x, degrees.y)) if degrees and metres else None

    def _fix_from(self, frame: Positions, time_s: float, now_s: float) -> Fix | None:
        if (estimate := frame.estimate(time_s, now_s)) is None:
            return None
        point, doubt_m, anchor = estimate.point, estimate.doubt_m, estimate.anchor
        window_s = frame.window_s(anchor)
        course = (
            frame.velocity(max(frame.latest(min(time_s + window_s / 2, now_s)), anchor), window_s)
            or estimate.velocity
        )
        course_deg = math.degrees(math.atan2(course.east_m_s, course.north_m_s)) if course else None
        heading_deg, is_reversing = self.reading("heading_deg", time_s, now_s), False
        if (
            heading_deg is not None
            and course_deg is not None
            and course
            and course.speed_m_s > course.noise_m_s
        ):
            crab_deg = _apart_deg(heading_deg, course_deg)
            is_reversing = crab_deg > 180 - _WIDEST_CRAB_DEG
            if crab_deg > _WIDEST_CRAB_DEG and not is_reversing and self._is_heading_stuck(time_s, now_s):
                heading_deg = None
        if (pointing_deg := course_deg if heading_deg is None else heading_deg) is None:
            return None
        sigma_m = self._sigma_m(self._series["uncertainty_m"], doubt_m, time_s, now_s)
        if self._spares and (others := self._opinions(point, frame.is_geographic, time_s, now_s)):
            step, sigma_m = weighed(sigma_m, others)
            point = moved(point, frame.is_geographic, step.real, step.imag)
        return Fix(
            *point,
            frame.is_geographic,
            pointing_deg % 360,
            heading_deg is not None,
            sigma_m,
            self.reading("layback_m", time_s, now_s) or 0.0,
            self.reading("pitch_deg", time_s, now_s) or 0.0,
            is_reversing,
        )

    def _sigma_m(self, stated: Series, doubt_m: float, time_s: float, now_s: float) -> float:
        stated_m = stated.value(time_s, now_s, self._settings.stale_s)
        return math.hypot(self._settings.uncertainty_m if stated_m is None else stated_m, doubt_m)

    def _opinions(self, point: Point, is_geographic: bool, time_s: float, now_s: float) -> list[Opinion]:
        return [
            Opinion(
                complex(*offset_m(point, own.point, is_geographic)),
                self._sigma_m(self._stated.get(rank, NO_READINGS), own.doubt_m, time_s, now_s),
            )
            for (rank, _), spare in self._spares.items()
            if spare.is_geographic == is_geographic and (own := spare.estimate(time_s, now_s))
        ]

    def _is_heading_stuck(self, time_s: float, now_s: float) -> bool:
        """A working compass is never still to the last digit."""
        earlier_s = (time_s - share * self._settings.stale_s for share in (0, 0.3, 1))
        return len({self.reading("heading_deg", at_s, now_s) for at_s in earlier_s}) == 1


def _speed_m_s(logged_m_s: float | None, velocity: Velocity) -> float | None:
    tracked_m_s = velocity.speed_m_s
    if logged_m_s is not None and (
        tracked_m_s / _SPEED_AGREEMENT <= logged_m_s <= tracked_m_s * _SPEED_AGREEMENT
        or (
            (velocity.is_settled or logged_m_s < STOPPED_M_S)
            and abs(tracked_m_s - logged_m_s) < velocity.noise_m_s
        )
    ):
        return logged_m_s
    return 0.0 if velocity.is_settled and tracked_m_s < velocity.noise_m_s else tracked_m_s
