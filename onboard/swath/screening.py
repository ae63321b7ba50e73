"""Tells good fixes from spikes, and a spike from a lasting jump, with two Kalman filters.

One follows the track. The other follows the fixes that the first rejects, and takes over if they
agree with each other for long enough.
"""

import math

import numpy as np

from onboard.compiled.jit import helper, kernel

_ACCELERATION_NOISE_M2_S3 = 0.1
_FIRST_SPEED_SIGMA_M_S = 6.0
_FIRST_JITTER_M, _LEAST_JITTER_M = 2.0, 0.02
_JITTER_FIXES = 30  # that the jitter is averaged over
_GATE_SIGMAS, _NARROWEST_GATE_M = 4.0, 3.0
_STAMP_ERROR_S = 0.3  # a fix that is stamped on arrival is out by this much travel
_LASTING_S, _LASTING_FIXES = 3.0, 3  # fixes that agree for so long are a jump, not a spike
_DOUBT_S = 60.0  # after a jump, either side of it may be the wrong one

# A filter's row. Both axes share one covariance, of place (P) and velocity (V).
_TIME, _BEGAN, _FIXES, _EAST, _NORTH, _EAST_RATE, _NORTH_RATE, _PP, _PV, _VV, _JITTER_M2 = range(11)
TRACK, CHALLENGER, TOTALS = range(3)
# The row of totals.
REJECTED, JUMPS, _JUMPED_EAST, _JUMPED_NORTH, _DOUBT_M, _JUMPED_AT = range(6)
STATE_SHAPE = (3, 11)
# The columns of what is accepted. The steady place leaves out every jump.
COLUMNS = 6
EAST_M, NORTH_M, STEADY_EAST_M, STEADY_NORTH_M, JITTER_M, DOUBT_M = range(COLUMNS)


@helper
def _begin(own: np.ndarray, time_s: float, east_m: float, north_m: float) -> None:
    own[:] = 0
    own[_TIME], own[_BEGAN], own[_FIXES], own[_EAST], own[_NORTH] = time_s, time_s, 1, east_m, north_m
    own[_PP], own[_VV], own[_JITTER_M2] = _FIRST_JITTER_M**2, _FIRST_SPEED_SIGMA_M_S**2, _FIRST_JITTER_M**2


@helper
def _surprise_m(own: np.ndarray, time_s: float, east_m: float, north_m: float) -> tuple[float, float]:
    step_s = time_s - own[_TIME]
    return east_m - own[_EAST] - own[_EAST_RATE] * step_s, north_m - own[_NORTH] - own[_NORTH_RATE] * step_s


@helper
def _is_challengers(state: np.ndarray, time_s: float, east_m: float, north_m: float) -> bool:
    """The track's gate widens while it waits, and would in time swallow a jump as travel."""
    own_m, others_m = (
        _surprise_m(state[CHALLENGER], time_s, east_m, north_m),
        _surprise_m(state[TRACK], time_s, east_m, north_m),
    )
    is_nearer = math.hypot(own_m[0], own_m[1]) < math.hypot(others_m[0], others_m[1])
    return bool(state[CHALLENGER, _FIXES] >= 2) and is_nearer


@kernel
def _update(own: np.ndarray, time_s: float, east_m: float, north_m: float) -> bool:
    """One step of a constant-velocity Kalman filter. False, and no change, for a fix outside its gate."""
    step_s, noise = time_s - own[_TIME], _ACCELERATION_NOISE_M2_S3
    vv = own[_VV] + noise * step_s
    pv = own[_PV] + own[_VV] * step_s + noise * step_s**2 / 2
    pp = own[_PP] + 2 * own[_PV] * step_s + own[_VV] * step_s**2 + noise * step_s**3 / 3
    east_off_m, north_off_m = _surprise_m(own, time_s, east_m, north_m)
    off_m2, spread_m2 = east_off_m**2 + north_off_m**2, pp + own[_JITTER_M2]
    travel_m = _STAMP_ERROR_S * math.hypot(own[_EAST_RATE], own[_NORTH_RATE])
    if off_m2 > _GATE_SIGMAS**2 * spread_m2 + _NARROWEST_GATE_M**2 + travel_m**2:
        return False
    gain, rate_gain = pp / spread_m2, pv / spread_m2
    own[_EAST], own[_NORTH] = east_m - (1 - gain) * east_off_m, north_m - (1 - gain) * north_off_m
    own[_EAST_RATE] += rate_gain * east_off_m
    own[_NORTH_RATE] += rate_gain * north_off_m
    own[_PP], own[_PV], own[_VV] = (1 - gain) * pp, (1 - gain) * pv, vv - rate_gain * pv
    # The fixes' own share of the surprise.
    seen_m2 = max((1 - gain) * off_m2 / 2, _LEAST_JITTER_M**2)
    own[_TIME], own[_FIXES] = time_s, own[_FIXES] + 1
    own[_JITTER_M2] += (seen_m2 - own[_JITTER_M2]) / min(own[_FIXES] / 2 + 1, _JITTER_FIXES)
    return True


@kernel
def screen(state: np.ndarray, fixes: np.ndarray, longest_gap_s: float) -> np.ndarray:
    """Of rows of time, east and north: the accepted ones, as a row of times and then one for each column."""
    track, challenger, totals = state[TRACK], state[CHALLENGER], state[TOTALS]
    accepted, count = np.empty((1 + COLUMNS, len(fixes))), 0
    for index in range(len(fixes)):
        time_s, east_m, north_m = fixes[index, 0], fixes[index, 1], fixes[index, 2]
        if track[_FIXES] and time_s <= track[_TIME]:
            continue
        if not track[_FIXES] or time_s - track[_TIME] > longest_gap_s:
            _begin(track, time_s, east_m, north_m)
        elif _is_challengers(state, time_s, east_m, north_m) or not _update(track, time_s, east_m, north_m):
            if not challenger[_FIXES] or not _update(
                challenger, max(time_s, challenger[_TIME]), east_m, north_m
            ):
                _begin(challenger, time_s, east_m, north_m)
            age_s = track[_TIME] - track[_BEGAN]
            if challenger[_FIXES] < _LASTING_FIXES or time_s - challenger[_BEGAN] < min(_LASTING_S, age_s):
                totals[REJECTED] += 1
                continue
            # A track that has only just begun was itself the spike.
            is_settled = age_s >= _LASTING_S
            rates, step_s = track if is_settled else challenger, time_s - track[_TIME]
            east_jump_m = challenger[_EAST] - track[_EAST] - rates[_EAST_RATE] * step_s
            north_jump_m = challenger[_NORTH] - track[_NORTH] - rates[_NORTH_RATE] * step_s
            totals[_JUMPED_EAST] += east_jump_m
            totals[_JUMPED_NORTH] += north_jump_m
            totals[JUMPS] += is_settled
            totals[_DOUBT_M], totals[_JUMPED_AT] = (
                is_settled * math.hypot(east_jump_m, north_jump_m) / 2,
                time_s,
            )
            for field in range(len(track)):
                track[field] = challenger[field]
        challenger[_FIXES] = 0
        accepted[0, count], columns = time_s, accepted[1:]
        columns[EAST_M, count], columns[NORTH_M, count] = track[_EAST], track[_NORTH]
        columns[STEADY_EAST_M, count] = track[_EAST] - totals[_JUMPED_EAST]
        columns[STEADY_NORTH_M, count] = track[_NORTH] - totals[_JUMPED_NORTH]
        columns[JITTER_M, count] = math.sqrt(track[_JITTER_M2])
        columns[DOUBT_M, count] = totals[_DOUBT_M] * max(1 - (time_s - totals[_JUMPED_AT]) / _DOUBT_S, 0.0)
        count += 1
    return accepted[:, :count]
