"""Whether the sonar should be pinging: the operator's word, and the depth gate."""

from onboard.schema.config import Config

_HYSTERESIS_M = 0.2


class SonarSwitch:
    """With no fresh depth the gate stays open: a blind dive is worse, and the seabed watch guards."""

    def __init__(self, config: Config) -> None:
        self.is_started = config.sonar.autostart
        self._gate_m, self._stale_s = config.sonar.min_depth_m, config.navigation.stale_s
        self._is_deep_enough = True

    def is_on(self, depth_m: float, depth_age_s: float) -> bool:
        """Given the latest depth."""
        self._is_deep_enough = (
            self._gate_m is None
            or depth_age_s >= self._stale_s
            or depth_m >= self._gate_m - _HYSTERESIS_M * self._is_deep_enough
        )
        return self.is_started and self._is_deep_enough
