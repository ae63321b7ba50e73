"""Tells from the water column which end of a channel's samples is near the sonar."""

import numpy as np

from drivers.records import Side

_BINS, _GROUP_PINGS, _MOST_GROUPS = 64, 8, 16
FEWEST_PINGS = 2 * _GROUP_PINGS
_CLEAR_RISE = 0.7  # in log amplitude
_CLEAR_LIKENESS = 0.3


def _profiles(samples: np.ndarray) -> np.ndarray:
    """Log amplitude by range, for some groups of pings."""
    groups = samples[: len(samples) // _GROUP_PINGS * _GROUP_PINGS].reshape(
        -1, _GROUP_PINGS, samples.shape[1]
    )
    means = np.nan_to_num(np.abs(groups[:: len(groups) // _MOST_GROUPS + 1].mean(axis=1)), posinf=0)
    edges = np.linspace(0, samples.shape[1], _BINS, endpoint=False).astype(int)
    binned = np.add.reduceat(means, edges, axis=1) / np.maximum(np.diff(edges, append=samples.shape[1]), 1)
    return np.log(binned + 1e-3 * binned.mean() + 1e-30)


def _water_rise(profiles: np.ndarray) -> float:
    """The sharpest rise out of a dark stretch at the start, beyond the transmit pulse."""
    rises = [
        profiles[:, edge + 1] - profiles[:, edge // 2 : edge].max(axis=1) for edge in range(2, _BINS * 3 // 4)
    ]
    return float(np.median(np.max(rises, axis=0)))


def reversed_sides(samples: dict[Side, np.ndarray]) -> set[Side] | None:
    """Those whose samples run from far to near. None if these pings do not show it."""
    profiles = {side: _profiles(rows) for side, rows in samples.items() if len(rows) >= FEWEST_PINGS}
    advantages = {side: _water_rise(rows[:, ::-1]) - _water_rise(rows) for side, rows in profiles.items()}
    if len(profiles) == 2:
        # The two sides mirror each other under any amplitude law, whatever the water looks like.
        port, starboard = (
            rows.mean(axis=0) - rows.mean() for rows in (profiles["port"], profiles["starboard"])
        )
        likeness = (
            (port[::-1] - port) @ starboard / (np.linalg.norm(port) * np.linalg.norm(starboard) + 1e-30)
        )
        if abs(likeness) < _CLEAR_LIKENESS:
            return None
        if likeness < 0:
            return set()
        return {"starboard" if advantages["starboard"] > max(advantages["port"], _CLEAR_RISE) else "port"}
    for side, advantage in advantages.items():
        # Padding at the far end is dark too, but holds no noise.
        if advantage > _CLEAR_RISE and np.ptp(samples[side][:, -samples[side].shape[1] // 16 :]) > 0:
            return {side} if _water_rise(profiles[side]) < _CLEAR_RISE else None
    return None
