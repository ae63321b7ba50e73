"""A simulated vehicle that carries the real service, and flies wherever it is sent."""

import math
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from drivers.records import Ping, Pose, in_arrival_order
from drivers.simulator.box import SearchBox
from onboard.geo.geodesy import offset_m
from onboard.schema.config import config_of
from onboard.schema.controls import Flush
from onboard.vehicle.service import Service

_MOST_QUEUED, _POLL_S = 2000, 0.005


class SimulatedVehicle(ExitStack):
    """Its sonar is off between legs. `track_m` counts that way too."""

    def __init__(self, box: SearchBox) -> None:
        super().__init__()
        self.track_m, self.legs = 0.0, 0
        self._box = box
        self._place: complex | None = None
        folder = self.enter_context(tempfile.TemporaryDirectory())
        tables = {
            "sonar": {"driver": "zeromq", "address": f"ipc://{folder}/sonar", "range_m": box.survey.range_m},
            "publish": {"endpoint": "tcp://127.0.0.1:*"},
            "storage": {"directory": folder, "record": False},
        }
        self._service = Service(config_of(tables))
        self.endpoint = self._service.endpoint
        thread = threading.Thread(target=self._service.run)
        thread.start()
        self.callback(thread.join)
        self.callback(self._service.stop)

    def fly(self, start: Sequence[float], end: Sequence[float]) -> None:
        """Between two points in degrees. Returns once every ping has been searched."""
        survey, intake = self._box.survey, self._service.intake
        origin = (survey.origin_longitude, survey.origin_latitude)
        first, last = (complex(*offset_m(origin, (point[0], point[1]), True)) for point in (start, end))
        self.track_m += 0.0 if self._place is None else abs(first - self._place)
        leg = replace(
            survey,
            start_east_m=first.real,
            start_north_m=first.imag,
            length_m=abs(last - first),
            course_deg=math.degrees(math.atan2((last - first).real, (last - first).imag)),
            # A minute goes on each turn.
            start_time_s=survey.start_time_s + self.track_m / survey.speed_m_s + 60 * self.legs,
        )
        for record in in_arrival_order(leg.records()):
            while len(intake) > _MOST_QUEUED:
                time.sleep(_POLL_S)
            if isinstance(record, Ping | Pose):
                intake.put(record, source="simulator")
        intake.put(Flush())
        while len(intake):
            time.sleep(_POLL_S)
        self.track_m, self.legs, self._place = self.track_m + leg.length_m, self.legs + 1, last
