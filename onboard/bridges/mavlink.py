"""MAVLink: contacts and health as text and named values, which every ground station shows."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace

from pymavlink.dialects.v20 import common

from drivers.links import Address, Link, open_link
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.reading import Notes
from drivers.records import Pose
from onboard.bus.subscriber import Fields

_log = logging.getLogger(__name__)
_TEXT_EVERY_S = 0.1  # a telemetry radio carries little
_REMINDER_EVERY_S = 2.0
_RETRY_S, _STATION_GONE_S = 1.0, 3.0
_READS_A_TURN = 100
_TEXT_BYTES = 50


def text_of(contact: Fields) -> str:
    """In at most 50 letters: id, position, score and length."""
    place = "no position"
    if contact["latitude"] is not None:
        place = f"{contact['latitude']:.6f} {contact['longitude']:.6f}"
    elif contact["easting_m"] is not None:
        place = f"{contact['easting_m']:.1f}E {contact['northing_m']:.1f}N"
    verdict = {"accepted": " ok", "rejected": " no", None: ""}[contact["verdict"]]
    return f"C{contact['id']} {place} {contact['score']:.2f} {contact['length_m']:.1f}m{verdict}"


class MavlinkStack:
    """A station that appears is told every contact. The list is also repeated slowly, as debug text."""

    def __init__(self, address: Address, system_id: int) -> None:
        self._address, self._receiver = address, MavlinkReceiver(address, Notes(), system_id)
        self._link: Link | None = None
        self._mavlink = common.MAVLink(
            SimpleNamespace(write=self._write), system_id, common.MAV_COMP_ID_ONBOARD_COMPUTER2
        )
        self._mavlink.robust_parsing = True
        self._contacts: dict[int, Fields] = {}
        self._told: dict[int, str] = {}
        self._untold: deque[int] = deque()
        self._stations: dict[tuple[int, int], tuple[float, int]] = {}  # when each was heard, and its count
        self._troubles: list[str] | None = None
        self._started_s = time.monotonic()
        self._retry_s = self._text_s = self._reminded_s = -math.inf
        self._reminded = 0
        self._searched_m2 = 0.0
        self._error = ""

    def poll(self) -> Iterator[Pose]:
        """Do whatever is due. Yields the poses that have come."""
        now_s = time.monotonic()
        try:
            if self._link is None and now_s >= self._retry_s:
                self._link = open_link(self._address)
                self._tell_again()
            for _ in range(_READS_A_TURN):
                if not self._link or not (data := self._link.read(0)):
                    break
                self._error = ""
                self._watch_stations(data, now_s)
                yield from (pose for pose in self._receiver.receive(data, now_s) if isinstance(pose, Pose))
        except OSError as error:
            self._drop(error)
        if self._link and now_s - self._text_s >= _TEXT_EVERY_S:
            self._tell_next(now_s)

    def show_contacts(self, contacts: dict[int, Fields], is_new_list: bool) -> None:
        """Every active contact."""
        if is_new_list:
            if self._told:
                self._say(common.MAV_SEVERITY_INFO, "sidewatch: new list of contacts")
            self._told, self._searched_m2 = {}, self._searched_m2 * (not self._told)
        self._contacts = contacts
        changed = [number for number, one in contacts.items() if self._told.get(number) != text_of(one)]
        self._untold = deque(dict.fromkeys([*self._untold, *(self._told.keys() - contacts.keys()), *changed]))

    def show_coverage(self, stretch: Fields) -> None:
        """Add to the swept area: the swath, weighted by its probability."""
        widths_m = (band["probability"] * (band["far_m"] - band["near_m"]) for band in stretch["bands"])
        self._searched_m2 += stretch["length_m"] * sum(widths_m)

    def show_health(self, status: Fields | None, troubles: list[str]) -> None:
        """A heartbeat and named values, and text when something changes."""
        state = common.MAV_STATE_CRITICAL if troubles else common.MAV_STATE_ACTIVE
        self._mavlink.heartbeat_send(
            common.MAV_TYPE_ONBOARD_CONTROLLER, common.MAV_AUTOPILOT_INVALID, 0, 0, state
        )
        uptime_ms = int(1000 * (time.monotonic() - self._started_s)) % 2**32
        values = {b"SW_OK": not troubles, b"SW_COUNT": len(self._contacts), b"SW_SWEPT": self._searched_m2}
        for name, value in values.items():
            self._mavlink.named_value_float_send(uptime_ms, name, value)
        if troubles != self._troubles:
            self._troubles = troubles
            for trouble in troubles or ["ok"]:
                self._say(
                    common.MAV_SEVERITY_WARNING if troubles else common.MAV_SEVERITY_INFO,
                    f"sidewatch: {trouble}",
                )

    def close(self) -> None:
        """Close the link."""
        link, self._link = self._link, None
        if link:
            link.close()

    def _write(self, data: bytes) -> None:
        try:
            if self._link:
                self._link.write(data)
        except OSError as error:
            self._drop(error)

    def _drop(self, error: OSError) -> None:
        if str(error) != self._error:
            _log.warning("MAVLink link: %s; reconnecting", error)
        self._error, self._retry_s = str(error), time.monotonic() + _RETRY_S
        self.close()

    def _say(self, severity: int, text: str) -> None:
        self._mavlink.statustext_send(severity, text.encode()[:_TEXT_BYTES])

    def _tell_again(self) -> None:
        self._told, self._troubles, self._untold = {}, None, deque(self._contacts)

    def _watch_stations(self, data: bytes, now_s: float) -> None:
        for message in self._mavlink.parse_buffer(data) or ():
            sender = message.get_srcSystem(), message.get_srcComponent()
            is_station = message.get_type() == "HEARTBEAT" and message.type == common.MAV_TYPE_GCS
            if is_station or sender in self._stations:
                heard_s, count = self._stations.get(sender, (-math.inf, 0))
                self._stations[sender] = now_s, message.get_seq()
                # One that restarts quickly counts from 0 again.
                if now_s - heard_s > _STATION_GONE_S or (message.get_seq() == 0 and count != 255):
                    self._tell_again()

    def _tell_next(self, now_s: float) -> None:
        if self._untold:
            self._text_s = self._reminded_s = now_s
            if contact := self._contacts.get(number := self._untold.popleft()):
                self._told[number] = text_of(contact)
                self._say(common.MAV_SEVERITY_INFO, text_of(contact))
            elif self._told.pop(number, None):
                self._say(common.MAV_SEVERITY_INFO, f"C{number} withdrawn")
        elif self._contacts and now_s - self._reminded_s >= _REMINDER_EVERY_S:
            self._reminded_s = now_s
            self._reminded = min(
                (one for one in self._contacts if one > self._reminded), default=min(self._contacts)
            )
            self._say(common.MAV_SEVERITY_DEBUG, text_of(self._contacts[self._reminded]))
