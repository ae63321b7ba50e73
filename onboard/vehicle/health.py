"""Gathers the `status` message from the service's parts."""

import time
from collections.abc import Sequence
from typing import Literal

from drivers.records import SIDES
from onboard.core.budget import Governor
from onboard.schema.status import DiskStatus, NavigationStatus, VehicleStatus
from onboard.vehicle.intake import Intake
from onboard.vehicle.mission import Mission
from onboard.vehicle.recorder import Recorder
from onboard.vehicle.source import Source


class Health:
    """Rates are over the time since the last status."""

    def __init__(self, intake: Intake, governor: Governor, recorder: Recorder) -> None:
        self._intake, self._governor, self._recorder = intake, governor, recorder
        self._started_s = self.reported_s = time.monotonic()
        self._pings = dict(intake.pings)

    def status(
        self,
        state: Literal["running", "stopped"],
        mission: Mission,
        sources: Sequence[Source],
        unstored: int,
        navigation: NavigationStatus,
    ) -> VehicleStatus:
        """As of now."""
        intake, governor, recorder, now_s = self._intake, self._governor, self._recorder, time.monotonic()
        pings, elapsed_s = dict(intake.pings), max(now_s - self.reported_s, 1e-3)
        rates_hz = {side: round((pings[side] - self._pings[side]) / elapsed_s, 1) for side in SIDES}
        self.reported_s, self._pings = now_s, pings
        return VehicleStatus(
            state=state,
            time=time.time(),
            contacts=mission.book.active_count,
            effort=governor.level,
            tile_s=governor.tile_s,
            budget_s=governor.deadline_s,
            uptime_s=round(now_s - self._started_s, 1),
            tiles=governor.tiles,
            late_tiles=governor.late_tiles,
            links={source.plan.name: source.status() for source in sources},
            pings=pings,
            ping_rate_hz=rates_hz,
            dropped_pings=sum(intake.dropped.values()),
            navigation_age_s=navigation.age_s,
            navigation=navigation,
            disk=DiskStatus(
                free_mb=recorder.free_mb,
                recording=recorder.is_recording,
                recording_error=recorder.error,
                unrecorded_pings=recorder.unrecorded,
                store_error=mission.store.error or mission.keeper.error,
                unstored_contacts=unstored,
            ),
        )
