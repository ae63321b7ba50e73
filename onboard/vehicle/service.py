"""`sidewatch run`: the processing loop that joins sources, core, store and bus."""

import logging
import math
import time
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Literal

import msgspec
from msgspec.structs import replace

from drivers.records import SIDES, Side
from onboard.bus.advisor import Advisor, active_entry
from onboard.bus.publisher import Fields, Handlers, Publisher
from onboard.contacts.book import Filing, Sighted
from onboard.core.budget import Governor
from onboard.core.detector import Detector, Watchers
from onboard.core.spotter import method_of
from onboard.coverage.map import Stretch
from onboard.schema.config import Config
from onboard.schema.controls import Flush, GiveVerdict, NoteOrders, SetClock, SetEffort, SetThreshold
from onboard.schema.messages import Contact, Coverage, Message
from onboard.schema.requests import Area, Configure, NewMission, Orders, SetVerdict, Snapshot, Start, Stop
from onboard.vehicle import orders, systemd
from onboard.vehicle.devices import plan_sources
from onboard.vehicle.health import Health
from onboard.vehicle.intake import Intake
from onboard.vehicle.mission import Mission
from onboard.vehicle.missions import Missions
from onboard.vehicle.recorder import MoveTrack, NewTrack, Recorder
from onboard.vehicle.recording import Header
from onboard.vehicle.sonar_switch import SonarSwitch
from onboard.vehicle.source import Source

_log = logging.getLogger(__name__)
DEFAULT_BUDGET_SHARE = 0.25
_TURN_S = 1 / 3  # waking costs more than taking in the pings that came meanwhile
_LONGEST_DRAIN_S = 0.5
_SILENCE_S = 2.0
_CLOCK_JUMP_S = 0.25
_SOURCE_CLOSE_S = 4.0


class Service:
    """Raises InputError if the configuration is wrong, or another service has its storage."""

    def __init__(self, config: Config) -> None:
        self._is_stopping = False
        self._config, self._plans = config, plan_sources(config)
        self._method = method_of(config.settings())
        self._missions = Missions(config.storage)
        self._missions.lock()
        self._publisher = Publisher(config.publish, keeps_trying=True)
        self._governor = Governor(config.budget.share or DEFAULT_BUDGET_SHARE)
        self._recorder = Recorder(config.storage)
        self.intake = Intake(self._recorder)
        self._health, self._switch = Health(self.intake, self._governor, self._recorder), SonarSwitch(config)
        self._sources: list[Source] = []
        self._sonar = config.sonar
        self._unstored: set[int] = set()
        self._flushed_s: dict[Side, float] = dict.fromkeys(SIDES, -math.inf)
        self._mission = self._missions.resume()
        self._advisor = Advisor(self._mission.book, on_area=self._set_area)
        self._obey(orders.read_orders(self._mission.folder, config))
        self._detector, self._track = Detector(method=self._method), ""
        self._begin_track(self._mission)

    @property
    def endpoint(self) -> str:
        """Where it publishes."""
        return self._publisher.endpoint

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._is_stopping = True

    def run(self) -> None:
        """Until `stop`. The kernels must be warm."""
        handlers: Handlers = {
            **self._advisor.handlers,
            Configure: self._configure,
            SetVerdict: self._give_verdict,
            Snapshot: self._snapshot,
            Start: partial(self._start_or_stop, True),
            Stop: partial(self._start_or_stop, False),
            NewMission: self._new_mission,
        }
        self._sources = [Source(plan, self.intake, self._switch.is_started) for plan in self._plans]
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
            self._mission.end_track()
            self._send_status("stopped")
        finally:
            self._recorder.close()
            self._mission.store.close()
            self._mission.keeper.close()
            self._mission.settle()
            self._advisor.close()
            self._publisher.close()
            self._missions.unlock()

    def _begin_track(self, mission: Mission) -> None:
        """From this point in the stream, everything belongs to `mission`."""
        number = mission.begin_track()
        began = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time()))
        header = Header(
            track=f"{began}-{self._publisher.run}-{number}",
            number=number,
            mission=mission.name,
            software=version("sidewatch"),
            settings=self._config.settings(),
            config=msgspec.to_builtins(self._config),
            weights=self._method.weights.digest,
        )
        self._next_mission, self._unix_offset_s = mission, time.time() - time.monotonic()
        self.intake.put(
            NewTrack(mission.folder, header), SetClock(self._unix_offset_s), SetEffort(self._governor.level)
        )
        if self._orders != Orders():
            self._announce_orders()
        self._drain(math.inf)

    def _drain(self, deadline_s: float) -> None:
        for _ in range(len(self.intake)):
            entry = self.intake.take()
            if isinstance(entry, NewTrack):
                self._report(self._detector.flush())
                self._adopt(self._next_mission)
                self._track, self._first_stretch = entry.header.track, len(self._mission.book.coverage)
                self._detector = Detector(
                    entry.header.settings,
                    track=self._track,
                    book=self._mission.book,
                    method=self._method,
                    watchers=Watchers(on_filing=self._keep),
                )
            elif entry is not None:
                level = self._governor.level
                messages = self._governor.timed(self._detector.feed, entry)
                if self._governor.level != level:
                    self.intake.record(self._detector.change_effort(self._governor.level))
                if messages:
                    self._report(messages)
                    if time.monotonic() > deadline_s:
                        return

    def _adopt(self, mission: Mission) -> None:
        if mission is not self._mission:
            self._mission.end()
            self._unstored.clear()
            self._obey(replace(self._orders, area=None))
            if self._orders != Orders():
                mission.keeper.keep(self._orders)
        self._mission, self._publisher.mission = mission, mission.name
        self._advisor.book, self._publisher.stretches = mission.book, len(mission.book.coverage)

    def _keep(self, filing: Filing) -> None:
        if isinstance(filing, Stretch):
            self._mission.keeper.add(filing)

    def _obey(self, new: Orders) -> None:
        """Raises InputError, and changes nothing, if the sonar cannot."""
        config = orders.with_changes(self._config, new.changes)
        if config.sonar != self._sonar:
            self._sonar, self._plans = config.sonar, plan_sources(config)
            for source, plan in zip(self._sources, self._plans, strict=False):
                source.plan = plan if plan.is_sonar else source.plan
        self._orders, self._holding = new, orders.settings_in(config)
        self._advisor.area, self._advisor.range_m = new.area, config.sonar.range_m

    def _announce_orders(self) -> None:
        """They take their place in the stream, so that a replay follows them at the same ping."""
        self.intake.put(NoteOrders(self._orders), SetThreshold(self._holding.min_score or 0.0))

    def _take_orders(self, new: Orders) -> bool:
        """Returns whether they are on the disk."""
        self._obey(new)
        self._announce_orders()
        return self._mission.keeper.keep(new)

    def _configure(self, request: Configure) -> Fields:
        is_stored = request == Configure() or self._take_orders(
            orders.amended(self._orders, request, self._config)
        )
        return msgspec.structs.asdict(self._holding) | {
            "stored": is_stored and not self._mission.keeper.error
        }

    def _set_area(self, area: Area | None) -> None:
        self._take_orders(replace(self._orders, area=area))

    def _give_verdict(self, request: SetVerdict) -> Fields:
        active_entry(self._mission.book, request.id)
        control = GiveVerdict(request.id, request.verdict)
        self.intake.record(control)
        self._report(self._detector.feed(control))
        contact = self._mission.book.entries[request.id].contact
        return msgspec.structs.asdict(contact) | {"stored": contact.id not in self._unstored}

    def _report(self, messages: Sequence[Message]) -> None:
        if contacts := [message for message in messages if isinstance(message, Contact)]:
            revisions = self._mission.revisions(contacts)
            self.intake.record(*revisions)
            # The pings go to the disk before what was found in them, so that a replay finds the same.
            self._recorder.catch_up()
            self._mission.store.save(revisions)
        for message in messages:
            if isinstance(message, Contact):
                self._publish_contact(message)
                continue
            self._publisher.publish(message)
            if isinstance(message, Coverage):
                self.intake.record(message)
                self._mission.note_coverage(message)

    def _publish_contact(self, contact: Contact) -> None:
        is_stored = self._mission.store.is_stored(contact.id)
        (self._unstored.discard if is_stored else self._unstored.add)(contact.id)
        self._publisher.publish(contact, stored=is_stored)

    def _snapshot(self, _: Snapshot) -> Fields:
        contacts = [msgspec.structs.asdict(entry.contact) for entry in self._mission.book.entries.values()]
        for fields in contacts:
            fields["stored"] = fields["id"] not in self._unstored
        return self._publisher.snapshot(contacts)

    def _start_or_stop(self, is_on: bool, _: Start | Stop) -> Fields:
        if all(plan.is_listen_only for plan in self._plans if plan.is_sonar):
            return {"error": "this sonar is only listened to; its own controller starts and stops it"}
        self._switch.is_started = is_on
        self._steer_sonar(time.monotonic())
        return {"started": is_on}

    def _new_mission(self, _: NewMission) -> Fields:
        self._obey(replace(self._orders, area=None))
        self._begin_track(self._missions.begin())
        return {}

    def _move_to_a_new_mission(self) -> None:
        """This run's looks and recordings leave the old mission, which is as it was before."""
        looks = self._mission.book.looks_of(self._track)
        stretches = list(self._mission.book.coverage.stretches(self._first_stretch))
        self._report(self._mission.book.withdraw(looks))
        self._adopt(self._missions.begin())
        self._next_mission, self._detector.book = self._mission, self._mission.book
        self._mission.begin_track()
        self.intake.record(MoveTrack(self._mission.folder))
        self._add_stretches(stretches)
        self._report([contact for look in looks for contact in self._mission.book.file(Sighted(look))])

    def _add_stretches(self, stretches: list[Stretch]) -> None:
        """Those that the core did not make in this mission."""
        for stretch in stretches:
            self._keep(stretch)
            self._report([*self._mission.book.file(stretch), stretch.message()])

    def _steer_sonar(self, now_s: float) -> None:
        is_on = self._switch.is_on(self.intake.depth_m, now_s - self.intake.depth_s)
        for source in self._sources:
            source.is_wanted = is_on

    def _keep_time(self, now_s: float) -> None:
        intake = self.intake
        self._steer_sonar(now_s)
        if self._recorder.has_written_coverage:
            self._mission.settle()
        for side, heard_s in intake.heard_s.items():
            if heard_s > self._flushed_s[side] and now_s - heard_s >= _SILENCE_S:
                self._flushed_s[side] = heard_s
                intake.put(Flush(side))
        if abs((offset_s := time.time() - time.monotonic()) - self._unix_offset_s) > _CLOCK_JUMP_S:
            self._unix_offset_s = offset_s
            if self._missions.was_resumed_in_error(self._mission):
                self._move_to_a_new_mission()
            intake.put(SetClock(offset_s))
        if now_s - self._health.reported_s < 1 - _TURN_S / 2:
            return
        if self._missions.is_over(self._mission, now_s - max(intake.heard_s.values())):
            self._new_mission(NewMission())
        self._missions.lock()
        for number in [number for number in self._unstored if self._mission.store.is_stored(number)]:
            self._publish_contact(self._mission.book.entries[number].contact)
        self._send_status("running")
        systemd.notify("WATCHDOG=1")

    def _send_status(self, state: Literal["running", "stopped"]) -> None:
        # Gaps wait for the first status, so that subscribers have had time to come back.
        if self._publisher.is_bound:
            gaps = self._mission.take_gaps(self._config.navigation.nominal_speed_m_s)
            self._add_stretches(list(map(Stretch, gaps)))
        navigation = self._detector.navigation_status(time.monotonic())
        status = self._health.status(state, self._mission, self._sources, len(self._unstored), navigation)
        self.intake.record(status)
        self._publisher.publish(status)
