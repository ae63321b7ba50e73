"""MOOS, through pymoos2. x and y are metres east and north of the mission's datum."""

import logging
import math
import time
from collections.abc import Iterator

from pymoos2 import MOOSCommClient

from drivers.records import Pose
from onboard.bridges.frame import LocalFrame
from onboard.bus.subscriber import Fields

_log = logging.getLogger(__name__)
_TICKS_A_SECOND = 20.0
_SINGLES = {
    "NAV_HEADING": "heading_deg",
    "NAV_SPEED": "speed_m_s",
    "NAV_DEPTH": "depth_m",
    "NAV_ALTITUDE": "altitude_m",
}
_PAIRS = {("NAV_X", "NAV_Y"): ("easting_m", "northing_m"), ("NAV_LONG", "NAV_LAT"): ("longitude", "latitude")}
_RESEND = "SIDEWATCH_RESEND"
_TOGETHER_S = 0.04
_OBSTACLES_EVERY_S = 10.0  # the obstacle manager forgets a point after 20 s
_DESCRIBED = ("score", "uncertainty_m", "length_m", "width_m", "height_m", "looks", "misses", "verdict")


class MoosStack:
    """The MOOSDB keeps only a variable's last value, so every contact is posted again on each connection."""

    def __init__(self, host: str, port: int, frame: LocalFrame, variable: str, has_obstacles: bool) -> None:
        self._client = MOOSCommClient(host, port, "sidewatch", _TICKS_A_SECOND)
        for name in (*_SINGLES, *(name for pair in _PAIRS for name in pair), _RESEND):
            self._client.register(name)
        self._client.start()
        self._frame, self._variable = frame, variable
        self._contacts: dict[int, Fields] = {}
        self._posted: dict[int, str] = {}
        self._halves: dict[str, tuple[float, float]] = {}  # the time and value of half a position
        self._is_stale, self._unplaced = False, 0
        self._obstacles_s = 0.0 if has_obstacles else math.inf

    def poll(self) -> Iterator[Pose]:
        """Do whatever is due. Yields the poses that have come."""
        for mail in self._client.fetch():
            if mail.key == _RESEND:
                self._post_again()
            elif mail.is_double() and (pose := self._pose_of(mail.key, mail.time, mail.double())):
                yield self._frame.notice(pose)
        if not self._client.is_connected:
            self._post_again()
        elif self._is_stale:
            self._is_stale = False
            self._post_contacts()
        elif time.monotonic() >= self._obstacles_s:
            self._obstacles_s = time.monotonic() + _OBSTACLES_EVERY_S
            for contact in self._contacts.values():
                if contact["verdict"] != "rejected" and (report := self._report(contact)):
                    self._post("TRACKED_FEATURE", report)

    def show_contacts(self, contacts: dict[int, Fields], is_new_list: bool) -> None:
        """Every active contact."""
        if is_new_list:
            for number in self._posted:
                self._post("SIDEWATCH_RETRACT", f"label={number}")
            self._posted.clear()
        self._contacts, self._is_stale = contacts, True

    def show_coverage(self, stretch: Fields) -> None:
        """Its outline, and the probability in each band."""
        corners = [self._frame.metres(corner, stretch["frame"]) for corner in stretch["footprint"] or ()]
        outline = ":".join(f"{corner[0]:.1f},{corner[1]:.1f}" for corner in corners if corner)
        chances = ":".join(f"{band['probability']:g}" for band in stretch["bands"])
        facts = f"state={stretch['state']},side={stretch['side']},far={stretch['far_m'] or 0:.1f}"
        self._post("SIDEWATCH_COVERAGE", f"{facts},probabilities={chances},pts={{{outline}}}")

    def show_health(self, status: Fields | None, troubles: list[str]) -> None:
        """With any contacts that could not be put in the mission's frame."""
        troubles = troubles + [f"{self._unplaced} contacts have no x and y"] * bool(self._unplaced)
        self._is_stale |= bool(self._unplaced)
        facts = f"state={status['state']},contacts={status['contacts']}" if status else "state=silent"
        self._post("SIDEWATCH_STATUS", f"{facts},trouble={':'.join(troubles) or 'none'}")

    def close(self) -> None:
        """Leave the community."""
        self._client.stop()

    def _post(self, name: str, value: str) -> None:
        if self._client.is_connected:
            self._client.notify(name, value)

    def _post_again(self) -> None:
        self._posted, self._is_stale = dict.fromkeys(self._posted, ""), True

    def _pose_of(self, name: str, time_s: float, value: float) -> Pose | None:
        pose = Pose(time_s)
        if name in _SINGLES:
            setattr(pose, _SINGLES[name], value)
            return pose
        self._halves[name] = time_s, value
        for names, fields in _PAIRS.items():
            if name in names and all(
                abs(self._halves.get(one, (math.inf,))[0] - time_s) < _TOGETHER_S for one in names
            ):
                for one, field in zip(names, fields, strict=True):
                    setattr(pose, field, self._halves.pop(one)[1])
                return pose
        return None

    def _report(self, contact: Fields) -> str | None:
        place = self._frame.place(contact)
        return place and f"x={place[0]:.2f},y={place[1]:.2f},label={contact['id']}"

    def _post_contacts(self) -> None:
        for number in self._posted.keys() - self._contacts.keys():
            self._post("SIDEWATCH_RETRACT", f"label={number}")
            del self._posted[number]
        unplaced = 0
        for number, contact in self._contacts.items():
            report, version = self._report(contact), str(contact["revision"])
            unplaced += report is None
            if self._posted.get(number) != (version := version + "placed" * bool(report)):
                self._posted[number] = version
                facts = [
                    f"{key}={contact[key]}"
                    for key in ("latitude", "longitude", *_DESCRIBED)
                    if contact[key] is not None
                ]
                self._post("SIDEWATCH_CONTACT", ",".join((report or f"label={number}", *facts)))
                if report:
                    self._post(self._variable, report)
        if unplaced and not self._unplaced:
            _log.warning("some contacts have no x and y: give --datum or --mission, or post NAV_X and NAV_Y")
        self._unplaced = unplaced
