"""One thread for each device: connects for ever, obeys the wanted mode, and stamps what it reads."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from drivers.clock import ClockAligner, SharedOffset
from drivers.device import Device
from drivers.links import READ_BYTES, Link
from drivers.reading import Notes
from drivers.records import CENTRED, Mount, Ping
from onboard.schema.status import LinkStatus, Mode
from onboard.vehicle.intake import Intake
from onboard.vehicle.seabed_watch import SeabedWatch

_log = logging.getLogger(__name__)
_FIRST_BACK_OFF_S, _LONGEST_BACK_OFF_S = 0.25, 5.0
_SILENT_S = 5.0
_LONGEST_WAIT_S = 0.25
_BURST_S, _BURST_EVERY_S = 1.5, 10.0
_STOP_GRACE_S = 0.05


@dataclass(frozen=True)
class SourcePlan:
    """One link to keep open."""

    name: str
    address: str
    make_device: Callable[[Notes], Device]
    is_sonar: bool
    is_listen_only: bool = False
    mount: Mount = CENTRED
    dry_after_s: float = 120.0
    input_rank: int | None = None
    clock: SharedOffset | None = None  # a sonar sets it, and navigation may follow it


class Source:
    """A thread that keeps one device connected, and reads it."""

    def __init__(self, plan: SourcePlan, intake: Intake, is_wanted: bool = True) -> None:
        self.plan = plan  # may be replaced by one for the same link
        self.is_wanted = is_wanted
        self.state = "connecting"
        self.error: str | None = None
        self.connections = 0
        self._intake, self._notes = intake, Notes()
        self._logged: set[str] = set()
        self._watch = SeabedWatch(plan.dry_after_s)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=plan.name, daemon=True)
        self._thread.start()

    @property
    def mode(self) -> Mode:
        """What the sonar is being told to do."""
        if self.plan.is_listen_only or not self.plan.is_sonar:
            return "on"
        return "off" if not self.is_wanted else "slow" if self._watch.is_dry else "on"

    def status(self) -> LinkStatus:
        """As of now."""
        damage = sum(self._notes.damage.copy().values())
        return LinkStatus(
            address=self.plan.address,
            state=self.state,
            mode=self.mode,
            connections=self.connections,
            damage=damage,
            error=self.error,
        )

    def ask_to_close(self) -> None:
        """Returns at once."""
        self._closing.set()

    def join(self, timeout_s: float) -> None:
        """Wait for it to stop its sonar and close."""
        self._thread.join(timeout_s)

    def _run(self) -> None:
        back_off_s = _FIRST_BACK_OFF_S
        while not self._closing.is_set():
            try:
                plan = self.plan
                device = plan.make_device(self._notes)
                with contextlib.closing(device.connect(self.plan.is_listen_only)) as link:
                    self.connections += 1
                    self.state = "connected"
                    self._converse(plan, device, link)
            except Exception as error:  # whatever a device provokes, nobody is there to restart this thread
                cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
                if cause != self.error:
                    _log.warning(
                        "%s at %s: %s; reconnecting",
                        self.plan.name,
                        self.plan.address,
                        cause,
                        exc_info=not isinstance(error, OSError),
                    )
                back_off_s = (
                    _FIRST_BACK_OFF_S
                    if self.state == "receiving"
                    else min(2 * back_off_s, _LONGEST_BACK_OFF_S)
                )
                self.state, self.error = "reconnecting", cause
                self._closing.wait(back_off_s)

    def _log_damage(self) -> None:
        """Each cause once."""
        if len(self._notes.damage) > len(self._logged):
            for cause in self._notes.damage.keys() - self._logged:
                _log.warning("%s at %s: skipping %s", self.plan.name, self.plan.address, cause)
            self._logged = set(self._notes.damage)

    def _converse(self, plan: SourcePlan, device: Device, link: Link) -> None:
        aligner = ClockAligner(device.clock_wrap_s, None if plan.is_sonar else plan.clock)
        is_commanded = plan.is_sonar and not plan.is_listen_only
        applied: Mode | None = None
        heard_s = now_s = time.monotonic()
        while not self._closing.is_set():
            if plan is not self.plan:
                # The link stays open, so that few pings are lost.
                plan, applied = self.plan, None
                device = plan.make_device(self._notes)
            wanted = self.mode
            if wanted == "slow" and not device.can_ping_slowly:
                wanted = "on" if now_s % _BURST_EVERY_S < _BURST_S else "off"
            if is_commanded and wanted != applied:
                device.stop(link) if wanted == "off" else device.start(link, wanted == "slow")
                applied = wanted
            wait_s = (
                _LONGEST_WAIT_S if plan.is_listen_only else min(device.prompt(link, now_s), _LONGEST_WAIT_S)
            )
            data = link.read(wait_s)
            now_s = time.monotonic()
            for record in device.receive(data, now_s):
                stamp_s, record.time_s = record.time_s, aligner.host_time(record.time_s, now_s)
                if not isinstance(record, Ping):
                    record.input_rank = plan.input_rank
                else:
                    if plan.clock:
                        plan.clock.offset_s = record.time_s - stamp_s
                    if fault := record.fault():
                        self._notes.damage[fault] += 1
                        continue
                    record.mount = plan.mount if record.mount == CENTRED else record.mount
                    if is_commanded:
                        self._watch.observe(record, now_s)
                self._intake.put(record, source=plan.address)
                if isinstance(record, Ping) or not plan.is_sonar:
                    if self.state != "receiving":
                        _log.info("%s at %s: receiving", plan.name, plan.address)
                    heard_s, self.state, self.error = now_s, "receiving", None
            if device.read_every_s and 0 < len(data) < READ_BYTES // 2:
                time.sleep(device.read_every_s)
            self._log_damage()
            if self.mode == "off":
                heard_s, self.state = now_s, "stopped"
            elif now_s - heard_s > _SILENT_S + _BURST_EVERY_S * (self.mode == "slow"):
                self.state = "silent"
                if not device.reconnects_itself:
                    raise TimeoutError("the link has gone silent")
        if is_commanded:
            device.stop(link)
            # Closing a socket with unread data resets it, which can discard the stop.
            deadline_s = time.monotonic() + _STOP_GRACE_S
            while time.monotonic() < deadline_s:
                link.read(_STOP_GRACE_S / 5)
