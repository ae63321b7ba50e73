"""Flies a vehicle over a scene and renders what its sonar and navigation would report."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pyproj import Geod

from drivers.records import CENTRED, SIDES, Mount, Ping, PingBlock, PoseBlock, Record, Side
from drivers.simulator.raycast import bin_by_range, cast
from drivers.simulator.scene import Bed, Scene, SeabedObject, Shape

_WGS84 = Geod(ellps="WGS84")
_BLOCK_PINGS = 64
_FACETS_A_SAMPLE = 2
_BEAM_TILT_RAD = math.radians(25)
_BEAM_WIDTH_RAD = math.radians(55)
_NOISE_POWER = 0.004
_FULL_SCALE = 2500.0
_SMALL_SHAPES: tuple[Shape, ...] = ("box", "cylinder", "box", "dome")


@dataclass
class Survey:
    """One line, straight or turning. Scene coordinates are metres east and north of the origin."""

    scene: Scene = field(default_factory=Scene)
    length_m: float = 200.0
    range_m: float = 30.0
    samples: int = 600
    ping_rate_hz: float = 20.0
    speed_m_s: float = 1.5
    altitude_m: float = 4.0
    course_deg: float = 0.0
    turn_deg_m: float = 0.0  # to starboard, for each metre flown
    crab_deg: float = 0.0  # heading less course, as a cross-current forces
    motion: float = 1.0  # scales roll, heave and yaw; 0 is a perfectly steady vehicle
    start_east_m: float = 0.0
    start_north_m: float = 0.0
    origin_latitude: float = 47.0
    origin_longitude: float = -5.0
    start_time_s: float = 1_780_000_000.0
    mount: Mount = CENTRED

    @property
    def track_m(self) -> float:
        """How far the vehicle flies."""
        return self.length_m

    @property
    def ping_count(self) -> int:
        """On each side."""
        return round(self.track_m / self.speed_m_s * self.ping_rate_hz)

    def place(self, along_m: Any, starboard_m: Any) -> tuple[Any, Any]:
        """East and north of a point given from the start of the line."""
        sine, cosine = math.sin(math.radians(self.course_deg)), math.cos(math.radians(self.course_deg))
        return (
            self.start_east_m + along_m * sine + starboard_m * cosine,
            self.start_north_m + along_m * cosine - starboard_m * sine,
        )

    def degrees(self, east_m: Any, north_m: Any) -> tuple[Any, Any]:
        """Latitude and longitude of scene coordinates."""
        ones = np.ones(np.shape(east_m))
        longitude, latitude, _ = _WGS84.fwd(
            self.origin_longitude * ones,
            self.origin_latitude * ones,
            np.degrees(np.arctan2(east_m, north_m), dtype=float),
            np.hypot(east_m, north_m, dtype=float),
        )
        return latitude, longitude

    def truth(self) -> list[dict[str, Any]]:
        """Each object, with where it lies and when the vehicle passes it."""
        rows = []
        sine, cosine = math.sin(math.radians(self.course_deg)), math.cos(math.radians(self.course_deg))
        for item in self.scene.objects:
            east_m, north_m = item.east_m - self.start_east_m, item.north_m - self.start_north_m
            along_m, starboard_m = east_m * sine + north_m * cosine, east_m * cosine - north_m * sine
            latitude, longitude = self.degrees(item.east_m, item.north_m)
            place = {"latitude": float(latitude), "longitude": float(longitude)}
            rows.append(asdict(item) | place | self.sighting(along_m, starboard_m))
        return rows

    def sighting(self, along_m: float, starboard_m: float) -> dict[str, Any]:
        """When and where the vehicle passes a point."""
        return {
            "side": "starboard" if starboard_m > 0 else "port",
            "ground_range_m": abs(starboard_m),
            "time": self.start_time_s + along_m / self.speed_m_s,
        }

    def ground_track(self, elapsed_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """East, north and heading at these times."""
        turned_deg = self.turn_deg_m * self.speed_m_s * elapsed_s
        chord_m = elapsed_s * self.speed_m_s * np.sinc(turned_deg / 360)
        bearing = np.radians(self.course_deg + turned_deg / 2)
        return (
            self.start_east_m + chord_m * np.sin(bearing),
            self.start_north_m + chord_m * np.cos(bearing),
            self.course_deg + turned_deg + self.crab_deg,
        )

    def records(self) -> Iterator[Record]:
        """Blocks of poses and pings, in order of time."""
        for first in range(0, self.ping_count, _BLOCK_PINGS):
            elapsed_s = np.arange(first, min(first + _BLOCK_PINGS, self.ping_count)) / self.ping_rate_hz
            state = self._vehicle(elapsed_s)
            latitude, longitude = self.degrees(state["east_m"], state["north_m"])
            times_s = self.start_time_s + elapsed_s
            yield PoseBlock(
                {
                    "time_s": times_s,
                    "latitude": latitude,
                    "longitude": longitude,
                    "heading_deg": state["heading_deg"] % 360,
                    "speed_m_s": np.full(len(times_s), self.speed_m_s),
                    "altitude_m": state["altitude_m"],
                }
            )
            for side in SIDES:
                random = np.random.default_rng([self.scene.seed, first, SIDES.index(side), int(times_s[0])])
                power = self._echo_power(state, side) + _NOISE_POWER
                amplitude = np.sqrt(power * random.standard_exponential(power.shape))
                samples = np.minimum(amplitude * _FULL_SCALE, 65535).astype(np.uint16)
                ping = Ping(side, float(times_s[0]), samples[0], self.range_m, mount=self.mount)
                yield PingBlock.unscaled(ping, times_s, samples)

    def true_classes(self, side: Side, ping_numbers: np.ndarray) -> np.ndarray:
        """For each sample of these pings: 2 where an object echoes, 0 in shadow and otherwise 1."""
        state = self._vehicle(ping_numbers / self.ping_rate_hz)
        _, _, slant_m, energy, _, is_object = self._facets(state, side)
        sample_m = self.range_m / self.samples
        from_objects = bin_by_range(slant_m, energy * is_object, sample_m, self.samples)
        is_dark = bin_by_range(slant_m, energy, sample_m, self.samples) == 0
        is_dark &= (np.arange(self.samples) - 2) * sample_m > state["altitude_m"][:, None]
        return np.where(from_objects > 0, 2, np.where(is_dark, 0, 1))

    def _vehicle(self, elapsed_s: np.ndarray) -> dict[str, np.ndarray]:
        def sway(period_s: float) -> np.ndarray:
            phase = 2 * np.pi * elapsed_s / period_s + self.scene.seed
            return self.motion * (0.7 * np.sin(phase) + 0.3 * np.sin(2.71 * phase))

        east_m, north_m, heading_deg = self.ground_track(elapsed_s)
        return {
            "east_m": east_m,
            "north_m": north_m,
            "heading_deg": heading_deg + 0.4 * sway(23.0),
            "altitude_m": self.altitude_m + 0.15 * sway(13.0),
            "roll_rad": math.radians(2.5) * sway(3.7),
        }

    def _facets(self, state: dict[str, np.ndarray], side: Side) -> tuple[np.ndarray, ...]:
        heading = np.radians(state["heading_deg"])
        forward_m, starboard_m = self.mount.forward_m, self.mount.starboard_m
        east_m = state["east_m"] + forward_m * np.sin(heading) + starboard_m * np.cos(heading)
        north_m = state["north_m"] + forward_m * np.cos(heading) - starboard_m * np.sin(heading)
        bearing = heading + math.radians(self.mount.yaw_deg + (90 if side == "starboard" else -90))
        ground_m = np.linspace(0, self.range_m, self.samples * _FACETS_A_SAMPLE)
        heights_m, reflectivity, is_object = self.scene.surface(
            (east_m[:, None] + np.outer(np.sin(bearing), ground_m)).astype(np.float32),
            (north_m[:, None] + np.outer(np.cos(bearing), ground_m)).astype(np.float32),
        )
        transducer_m = self.scene.bed_heights_m(east_m, north_m) * (self.scene.bed == "slope")
        drop_m = (transducer_m + state["altitude_m"])[:, None] - heights_m
        return ground_m, drop_m, *cast(ground_m, drop_m), reflectivity, is_object

    def _echo_power(self, state: dict[str, np.ndarray], side: Side) -> np.ndarray:
        ground_m, drop_m, slant_m, energy, reflectivity, _ = self._facets(state, side)
        roll = state["roll_rad"][:, None] * (1 if side == "starboard" else -1)
        off_axis = (np.arctan2(drop_m, ground_m) - _BEAM_TILT_RAD - roll) / _BEAM_WIDTH_RAD
        beam = np.exp(-4 * off_axis**2) + 0.01
        sample_m = self.range_m / self.samples
        power = bin_by_range(slant_m, energy * beam * reflectivity**2, sample_m, self.samples) / sample_m
        # The sonar's own gain makes up for only part of the loss with range.
        ranges_m = (np.arange(self.samples) + 0.5) * sample_m
        power *= 2.5 * ranges_m / self.altitude_m * np.exp(-0.5 * ranges_m / self.range_m)
        power[:, ranges_m < 0.25] += 20.0
        return power


def small_object(index: int, east_m: float, north_m: float, random: np.random.Generator) -> SeabedObject:
    """A box, a cylinder or a dome, in turn, of a random size."""
    shape = _SMALL_SHAPES[index % len(_SMALL_SHAPES)]
    width_m = random.uniform(0.5, 0.7) if shape == "cylinder" else random.uniform(0.7, 1.1)
    length_m = width_m if shape == "dome" else random.uniform(1.4, 2.4)
    height_m = width_m if shape == "cylinder" else random.uniform(0.35, 0.7)
    return SeabedObject(shape, east_m, north_m, length_m, width_m, height_m, random.uniform(0, 180))


def survey_with_objects(count: int, bed: Bed = "flat", seed: int = 0, **line: Any) -> Survey:
    """A line with `count` small objects spaced along it, on alternate sides."""
    survey = Survey(Scene(bed, seed=seed), **line)
    random = np.random.default_rng(seed)
    for index in range(count):
        along_m = survey.length_m * (index + random.uniform(0.35, 0.65)) / count
        across_m = survey.range_m * random.uniform(0.25, 0.75) * (1 if index % 2 else -1)
        survey.scene.objects.append(small_object(index, *survey.place(along_m, across_m), random))
    return survey
