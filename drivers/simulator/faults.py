"""Spoils a simulated survey's navigation in the ways that real navigation goes wrong."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from drivers.records import PoseBlock, Record
from drivers.simulator.lawnmower import Lawnmower
from drivers.simulator.survey import Survey

_BIAS_S = 200.0  # how long an error of position lasts
_COMPASS_DEG = 1.5
_SPIKED_SHARE, _SPIKE_M = 1 / 7, (10.0, 100.0)
_JUMP_M, _JUMP_S = (10.0, 40.0), (15.0, 60.0)
_FROZEN_S = (15.0, 60.0)
_JITTER_M = 1.0
_LATE_S = (0.1, 0.5)
_CLEAN_S = 200.0  # a jump or a freeze comes about this often


class Spoiler:
    """`accuracy_m` is the slow error that navigation owns up to, and `drift_m` the most that it hides."""

    def __init__(
        self,
        survey: Survey,
        faults: Collection[str],
        seed: int,
        accuracy_m: float = 0.0,
        drift_m: float = 8.0,
    ) -> None:
        random, self._survey, self._faults = np.random.default_rng([seed, 12]), survey, faults
        self._accuracy_m = accuracy_m
        count = int(survey.ping_count / survey.ping_rate_hz) + 2

        def ways(size: int) -> np.ndarray:
            return np.exp(2j * np.pi * random.random(size))

        def spells(lasting_s: tuple[float, float]) -> np.ndarray:
            """For each second, when the spell that it is in began, or -1."""
            began_s, start_s = np.full(count, -1), random.uniform(10, min(_CLEAN_S, max(count - 20, 11)))
            while start_s < count:
                stop_s = start_s + random.uniform(*lasting_s)
                began_s[int(start_s) : int(stop_s)], start_s = (
                    start_s,
                    stop_s + random.uniform(0.3, 1) * _CLEAN_S,
                )
            return began_s

        # Each of these is for one second of the survey. A place is metres east, plus i metres north.
        self._biases = accuracy_m * random.standard_normal(2 * count).view(complex)
        kept = np.exp(-1 / _BIAS_S)
        for second in range(1, count):
            self._biases[second] = (
                kept * self._biases[second - 1] + np.sqrt(1 - kept**2) * self._biases[second]
            )
        self._compass_deg = random.normal(0, _COMPASS_DEG) * (accuracy_m > 0)
        self._steps = np.zeros(count, complex)
        if "spikes" in faults:
            self._steps += (
                (random.random(count) < _SPIKED_SHARE) * random.uniform(*_SPIKE_M, count) * ways(count)
            )
        if "jump" in faults:
            began_s = spells(_JUMP_S)
            self._steps += (began_s >= 0) * (random.uniform(*_JUMP_M, count) * ways(count))[began_s]
        if "jitter" in faults:
            self._steps += _JITTER_M * random.standard_normal(2 * count).view(complex)
        self._frozen_s, self._stuck_s = spells(_FROZEN_S), spells(_FROZEN_S)
        self._late_s = random.uniform(*_LATE_S) * ("late" in faults)
        lines = survey.lines if isinstance(survey, Lawnmower) else 1
        self._drifts = np.cumsum(np.append(0, drift_m * np.sqrt(random.random(lines)) * ways(lines)))

    def records(self, records: Iterable[Record]) -> Iterator[Record]:
        """The survey's records, with spoilt poses."""
        return (self._spoilt(one) if isinstance(one, PoseBlock) else one for one in records)

    def _spoilt(self, block: PoseBlock) -> PoseBlock:
        survey, faults, columns = self._survey, self._faults, dict(block.columns)
        elapsed_s = columns["time_s"] - survey.start_time_s
        second = (elapsed_s + 1e-3).astype(int)
        # Acoustic and satellite fixes come once a second, and a log repeats each until the next.
        fixed_s = second.astype(float) if "spikes" in faults or "jitter" in faults else elapsed_s
        if "freeze" in faults:
            fixed_s = np.where(self._frozen_s[second] < 0, fixed_s, self._frozen_s[second])
        east_m, north_m, _ = survey.ground_track(np.maximum(fixed_s - self._late_s, 0))
        errors = self._steps[fixed_s.astype(int)] + np.interp(
            fixed_s, np.arange(len(self._biases)), self._biases
        )
        if isinstance(survey, Lawnmower):
            laps = np.arange(len(self._drifts))
            errors += np.interp(survey.line_at(fixed_s), laps, self._drifts) * ("drift" in faults)
            errors += np.interp(fixed_s * survey.speed_m_s / survey.lap_m, laps, self._drifts) * (
                "creep" in faults
            )
        columns["latitude"], columns["longitude"] = survey.degrees(
            east_m + errors.real, north_m + errors.imag
        )
        columns["heading_deg"] = (columns["heading_deg"] + self._compass_deg) % 360
        if "stuck-heading" in faults:
            stuck_deg = survey.ground_track(np.maximum(self._stuck_s[second], 0).astype(float))[2] % 360
            columns["heading_deg"] = np.where(self._stuck_s[second] < 0, columns["heading_deg"], stuck_deg)
        if self._accuracy_m:
            columns["uncertainty_m"] = np.full(len(second), self._accuracy_m)
        return PoseBlock(columns)
