"""`sidewatch run`: the processing loop that joins sources, core, store and bus."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from drivers.records import SIDES, Side
from onboard.budget import Governor
from onboard.bus.publisher import Fields, Publisher
from onboard.config import Config
from onboard.controls import Flush, SetClock, SetEffort
from onboard.detector import enter
from onboard.messages import Contact
from onboard.spotter import Event, Spotter, method_of
from onboard.topics import STATUS
from onboard.vehicle import systemd
from onboard.vehicle.devices import plan_sources
from onboard.vehicle.intake import Intake
from onboard.vehicle.mission import Mission
from onboard.vehicle.recorder import NewTrack, Recorder
from onboard.vehicle.recording import Header
from onboard.vehicle.source import Source

_log = logging.getLogger(__name__)
DEFAULT_BUDGET_SHARE = 0.25
_TURN_S = 0.2
_LONGEST_DRAIN_S = 0.5
_SILENCE_S = 2.0
_CLOCK_JUMP_S = 0.25
_ACTIVE_NOTE_S = 30.0
_DEPTH_HYSTERESIS_M = 0.2
_SOURCE_CLOSE_S = 4.0


class Service:
    def __init__(self, config: Config) -> None:
        self._is_stopping = False
        self._config, self._plans = config, plan_sources(config)
        self._settings = config.settings()
        self._method = method_of(self._settings)
        self._governor = Governor(config.budget.share or DEFAULT_BUDGET_SHARE)
        self._publisher = Publisher(config.publish)
        self._recorder = Recorder(config.storage)
        self.intake = Intake(self._recorder)
        self._sources: list[Source] = []
        self._is_started, self._is_deep_enough = config.sonar.autostart, True
        self._unstored: set[int] = set()
        self._flushed_s: dict[Side, float] = dict.fromkeys(SIDES, -math.inf)
        self._started_s = self._status_s = time.monotonic()
        self._active_s = -math.inf
        self._status_pings = dict(self.intake.pings)
        self._tracks = 0
        self._mission = Mission.resume(Path(config.storage.directory), config.storage.mission_idle_s)
        self._spotter = Spotter(self._settings, self._method, "")
        self._begin_track(self._mission)

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._is_stopping = True

    def run(self) -> None:
        """Until `stop`. The kernels must be warm."""
        handlers = {
            "snapshot": lambda: self._publisher.snapshot(
                self._contact_fields(entry.contact) for entry in self._mission.book.entries.values()
            ),
            "start": lambda: self._switch(True),
            "stop": lambda: self._switch(False),
            "new_mission": self._new_mission,
        }
        self._sources = [Source(plan, self.intake, self._is_started) for plan in self._plans]
        _log.info("publishing on %s, answering on %s", self._publisher.endpoint, self._publisher.requests)
        systemd.notify("READY=1\nSTATUS=running")
        try:
            while not self._is_stopping:
                self._publisher.serve(0 if len(self.intake) else _TURN_S, handlers)
                self._keep_time(time.monotonic())
                self._drain(time.monotonic() + _LONGEST_DRAIN_S)
        finally:
            self._shut_down()

    def _shut_down(self) -> None:
        systemd.notify("STOPPING=1")
        for source in self._sources:
            source.ask_to_close()
        for source in self._sources:
            source.join(_SOURCE_CLOSE_S)
        try:
            self.intake.put(Flush())
            self._drain(math.inf)
            self._send_status(time.monotonic(), "stopped")
        finally:
            self._recorder.close()
            self._mission.store.close()
            self._publisher.close()

    def _begin_track(self, mission: Mission) -> None:
        """From this point in the stream, everything belongs to `mission`."""
        self._tracks += 1
        track = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{self._publisher.run}-{self._tracks}"
        header = Header(
            track=track,
            mission=mission.name,
            settings=self._settings,
            weights=self._method.weights.digest,
        )
        self._next_mission, self._unix_offset_s = mission, time.time() - time.monotonic()
        self.intake.put(
            NewTrack(mission.folder, header), SetClock(self._unix_offset_s), SetEffort(self._governor.level)
        )
        self._drain(math.inf)

    def _drain(self, deadline_s: float) -> None:
        for _ in range(len(self.intake)):
            entry = self.intake.take()
            if isinstance(entry, NewTrack):
                self._report(self._spotter.flush())
                if self._mission is not self._next_mission:
                    self._mission.end()
                    self._unstored.clear()
                self._mission, self._publisher.mission = self._next_mission, self._next_mission.name
                self._spotter = Spotter(self._settings, self._method, entry.header.track)
            elif entry is not None:
                level = self._governor.level
                events = self._governor.timed(self._spotter.feed, entry)
                if self._governor.level != level:
                    self.intake.put(SetEffort(self._governor.level))
                if events:
                    self._report(events)
                    if time.monotonic() > deadline_s:
                        return

    def _report(self, events: Sequence[Event]) -> None:
        messages = enter(self._mission.book, events)
        if contacts := [message for message in messages if isinstance(message, Contact)]:
            self._mission.save(contacts)
        for message in messages:
            if isinstance(message, Contact):
                self._publish_contact(message)
            else:
                self._publisher.publish(message)

    def _publish_contact(self, contact: Contact) -> None:
        is_stored = self._mission.store.is_stored(contact.id)
        (self._unstored.discard if is_stored else self._unstored.add)(contact.id)
        self._publisher.publish(contact, stored=is_stored)

    def _contact_fields(self, contact: Contact) -> Fields:
        return msgspec.structs.asdict(contact) | {"stored": contact.id not in self._unstored}

    def _switch(self, is_on: bool) -> Fields:
        if all(plan.is_listen_only for plan in self._plans if plan.is_sonar):
            return {"error": "this sonar is only listened to; its own controller starts and stops it"}
        self._is_started = is_on
        self._steer_sonar(time.monotonic())
        return {"started": is_on}

    def _new_mission(self) -> Fields:
        self._active_s = -math.inf
        self._begin_track(Mission.begin(Path(self._config.storage.directory), self._mission))
        return {}

    def _steer_sonar(self, now_s: float) -> None:
        """With no fresh depth the gate stays open: a blind dive is worse, and the seabed watch guards."""
        gate_m, intake = self._config.sonar.min_depth_m, self.intake
        is_gated = gate_m is not None and now_s - intake.depth_s < self._settings.navigation.stale_s
        self._is_deep_enough = (
            not is_gated or intake.depth_m >= (gate_m or 0) - _DEPTH_HYSTERESIS_M * self._is_deep_enough
        )
        for source in self._sources:
            source.is_wanted = self._is_started and self._is_deep_enough

    def _keep_time(self, now_s: float) -> None:
        intake = self.intake
        self._steer_sonar(now_s)
        for side, heard_s in intake.heard_s.items():
            if heard_s > self._flushed_s[side] and now_s - heard_s >= _SILENCE_S:
                self._flushed_s[side] = heard_s
                intake.put(Flush(side))
        if now_s - self._status_s < 1 - _TURN_S / 2:
            return
        if abs((offset_s := time.time() - time.monotonic()) - self._unix_offset_s) > _CLOCK_JUMP_S:
            self._unix_offset_s, self._active_s = offset_s, -math.inf
            intake.put(SetClock(offset_s))
        heard_s, idle_s = max(intake.heard_s.values()), self._config.storage.mission_idle_s
        if now_s - heard_s < _SILENCE_S and now_s - self._active_s > min(_ACTIVE_NOTE_S, idle_s / 4):
            self._active_s = now_s
            self._mission.mark_active()
        elif self._mission.is_used and now_s - max(heard_s, self._started_s) > idle_s:
            self._new_mission()
        for number in [number for number in self._unstored if self._mission.store.is_stored(number)]:
            self._publish_contact(self._mission.book.entries[number].contact)
        self._send_status(now_s, "running")
        systemd.notify("WATCHDOG=1")

    def _send_status(self, now_s: float, state: str) -> None:
        intake, governor, recorder = self.intake, self._governor, self._recorder
        pings, elapsed_s = dict(intake.pings), max(now_s - self._status_s, 1e-3)
        status = {
            "state": state,
            "time": time.time(),
            "uptime_s": round(now_s - self._started_s, 1),
            "links": {source.plan.name: source.status() for source in self._sources},
            "pings": pings,
            "ping_rate_hz": {
                side: round((pings[side] - self._status_pings[side]) / elapsed_s, 1) for side in SIDES
            },
            "navigation_age_s": round(max(now_s - intake.position_s, 0), 2)
            if math.isfinite(intake.position_s)
            else None,
            "tile_s": governor.tile_s,
            "budget_s": governor.deadline_s,
            "effort": self._spotter.effort,
            "tiles": governor.tiles,
            "late_tiles": governor.late_tiles,
            "dropped_pings": sum(intake.dropped.values()),
            "contacts": len(self._mission.book.active()),
            "disk": {
                "free_mb": recorder.free_mb,
                "recording": self._config.storage.record and recorder.error is None,
                "recording_error": recorder.error,
                "unrecorded_pings": recorder.unrecorded,
                "store_error": self._mission.store.error,
                "unstored_contacts": len(self._unstored),
            },
        }
        self._publisher.send(STATUS, status | self._publisher.announcement())
        self._status_s, self._status_pings = now_s, pings
