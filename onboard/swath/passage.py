"""Where the vehicle was, and which ping it made, at each row of a tile."""

from collections import deque

from msgspec import Struct

from onboard.swath.navigation import Navigator
from onboard.swath.trail import Trail

_REMEMBERED_M = 350.0  # as long as any large object that the coarse level can hold


class Passage(Struct, frozen=True):
    """Copies of the trail and the navigation over one stretch of track, as they stood when it was cut."""

    start_m: float
    trail: Trail
    navigator: Navigator
    now_s: float  # of the latest ping then
    speed_m_s: float
    is_speed_nominal: bool

    def reading_at(self, name: str, along_m: float) -> float | None:
        """One of `Pose`'s fields."""
        return self.navigator.reading(name, self.trail.time_at(along_m), self.now_s)


class Passages:
    """Those of the last few hundred metres: a large object's middle lies tiles behind its end."""

    def __init__(self) -> None:
        self._kept: deque[Passage] = deque()

    def add(self, passage: Passage) -> None:
        """The next tile's."""
        self._kept.append(passage)
        while self._kept[0].start_m < passage.start_m - _REMEMBERED_M:
            self._kept.popleft()

    def at(self, along_m: float) -> Passage:
        """The latest that holds this place."""
        for passage in reversed(self._kept):
            if passage.start_m <= along_m:
                break
        return passage
