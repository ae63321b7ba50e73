"""Pairs the looks of one line with those of an earlier line, by following the offset between the two.

Several guesses are kept. Each is a Kalman filter on the offset and its slope along the line, with the
pairs that it rests on, and its weight is how well it explains the pattern of both lines.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from onboard.contacts.locate import Look

# Navigation is as good as it says, or has drifted by more.
_DRIFTED_SHARE, _DRIFT_M = 0.4, 5.0
_SLOPE = 0.03  # how fast the offset may change along the line: a standard deviation
_WANDER_M2_A_M = 0.005
_CENTRING_M, _CENTRING_SHARE, _BEARING_SHARE = 0.4, 0.15, 0.02  # of an object's length, and of its range
_GATE_SIGMAS, _WIDEST_GATE_M = 3.0, 40.0
_SURE_SIGHT = 0.85  # real objects are found again less surely than the reference object
_SIZE_RATIO, _SIZE_SLACK_M = 3.0, 1.0  # two looks at one object differ in length by no more
# The logarithm of the ratio of two sizes spreads by the first for one object, and the second for two.
_SAME_SPREAD, _OTHER_SPREAD, _MISMEASURED_SHARE = 0.2, 0.5, 0.15
# Guesses kept in all, and for each cell of offset; none under this share of the best one's weight.
_GUESSES, _GUESSES_A_CELL, _CELL_M, _FAINTEST = 24, 3, 2.0, 1e-5
_OPEN_LOOKS = 32  # older ones keep their pairs
_PAIR_ABOVE, _PART_BELOW = 0.9, 0.5  # shares of the guesses' weight; the gap stops a pair from flapping


class Partner(NamedTuple):
    """A look of the earlier line, near the new one."""

    look: Look
    offset: complex  # from it to the new look: metres east, plus i metres north


class Sight(NamedTuple):
    """The chance that each line would have seen something at these steps from the new look."""

    earlier: Callable[[Sequence[complex]], Sequence[float]]
    own: Callable[[Sequence[complex]], Sequence[float]]


class _Guess(NamedTuple):
    weight: float
    offset: complex
    slope: complex
    variances: tuple[float, float, float]  # of the offset, of offset with slope, and of the slope
    pairs: tuple[str | None, ...]  # the partner of each open look


class _Step(NamedTuple):
    look: Look
    partners: list[Partner]
    sight: Sight
    before: list[_Guess]
    clock_before_s: float


def reach_m(look: Look, other_uncertainty_m: float) -> float:
    """How far off another line might place the same object."""
    own_m = look.place.uncertainty_m if look.place else 0.0
    spread_m = math.hypot(own_m, other_uncertainty_m, _DRIFT_M)
    return min(_GATE_SIGMAS * spread_m + look.length_m / 3, _WIDEST_GATE_M)


def may_be_one_object(first: Look, second: Look) -> bool:
    """By size alone."""
    shorter_m, longer_m = sorted((first.length_m, second.length_m))
    return longer_m <= _SIZE_RATIO * shorter_m + _SIZE_SLACK_M


def _likeness(first: Look, second: Look) -> float:
    """How much likelier these sizes are of one object than of two."""
    ratios = [(first.length_m + 0.5) / (second.length_m + 0.5)]
    if (
        first.height_m
        and second.height_m
        and not (first.is_height_lower_bound or second.is_height_lower_bound)
    ):
        ratios.append((first.height_m + 0.2) / (second.height_m + 0.2))
    sharpness = (_SAME_SPREAD**-2 - _OTHER_SPREAD**-2) / 2
    return math.prod(
        _MISMEASURED_SHARE
        + (1 - _MISMEASURED_SHARE)
        * _OTHER_SPREAD
        / _SAME_SPREAD
        * math.exp(-sharpness * math.log(ratio) ** 2)
        for ratio in ratios
    )


def _scatter_m2(first: Look, second: Look) -> float:
    """Of two places for one object, with the lines' offset taken out."""
    length_m, range_m = max(first.length_m, second.length_m), max(first.ground_range_m, second.ground_range_m)
    return _CENTRING_M**2 + (_CENTRING_SHARE * length_m) ** 2 + (_BEARING_SHARE * range_m) ** 2


def _carried(guess: _Guess, step_m: float) -> _Guess:
    pp, pv, vv = guess.variances
    return guess._replace(
        offset=guess.offset + guess.slope * step_m,
        variances=(
            pp + 2 * pv * step_m + vv * step_m**2 + _WANDER_M2_A_M * abs(step_m),
            pv + vv * step_m,
            vv,
        ),
    )


def _fewer(guesses: list[_Guess]) -> list[_Guess]:
    """The best, but not so many of one offset that they crowd out the others."""
    guesses.sort(key=lambda guess: -guess.weight)
    kept: list[_Guess] = []
    counts: defaultdict[tuple[int, int], int] = defaultdict(int)
    for guess in guesses:
        if len(kept) == _GUESSES or guess.weight < _FAINTEST * guesses[0].weight:
            break
        cell = round(guess.offset.real / _CELL_M), round(guess.offset.imag / _CELL_M)
        counts[cell] += 1
        if counts[cell] <= _GUESSES_A_CELL:
            kept.append(guess)
    total = sum(guess.weight for guess in kept)
    return [guess._replace(weight=guess.weight / total) for guess in kept]


class Pairing:
    """Of one line with one earlier line. `pairs` gives each open look's partner, and how sure that is."""

    def __init__(self, stated_m: float, clock_s: float) -> None:
        self.stated_m = stated_m  # the offset's standard deviation, if both lines' navigation is right
        self.pairs: dict[str, tuple[str, float]] = {}
        self._guesses = [
            _Guess(weight, 0j, 0j, (stated_m**2 + drift_m**2, 0.0, _SLOPE**2), ())
            for weight, drift_m in ((1 - _DRIFTED_SHARE, 0.0), (_DRIFTED_SHARE, _DRIFT_M))
        ]
        self._clock_s = clock_s
        self._steps: deque[_Step] = deque(maxlen=_OPEN_LOOKS)

    @property
    def offset(self) -> complex | None:
        """From the earlier line's places to this one's, once some pair is sure."""
        return self._guesses[0].offset if self.pairs else None

    def add(self, look: Look, partners: list[Partner], sight: Sight) -> set[str]:
        """A look that is seen again replaces itself. Returns the looks whose partner has changed."""
        again = []
        if any(step.look.key == look.key for step in self._steps):
            while (step := self._steps.pop()).look.key != look.key:
                again.append(step)
            self._guesses, self._clock_s = step.before, step.clock_before_s
        self._weigh(look, partners, sight)
        for step in reversed(again):
            self._weigh(step.look, step.partners, step.sight)
        return self._decide()

    def _weigh(self, look: Look, partners: list[Partner], sight: Sight) -> None:
        self._steps.append(_Step(look, partners, sight, self._guesses, self._clock_s))
        guesses = [
            _carried(guess, (look.clock_s - self._clock_s) * look.speed_m_s) for guess in self._guesses
        ]
        self._clock_s = look.clock_s
        # The earlier line's swath holds about half of the gate.
        density = max(len(partners) - 1, 0.5) / (math.pi * reach_m(look, self.stated_m) ** 2 / 2)
        seen_before = sight.earlier([-guess.offset for guess in guesses])
        measured = [(one, _scatter_m2(look, one.look), _likeness(look, one.look)) for one in partners]
        grown, paired, steps = [], [], []
        for guess, chance in zip(guesses, seen_before, strict=True):
            (pp, pv, vv), pairs = guess.variances, guess.pairs[1 - _OPEN_LOOKS :]
            alone = guess.weight * density * (1 - min(chance, _SURE_SIGHT))
            grown.append(guess._replace(weight=alone, pairs=(*pairs, None)))
            for partner, scatter_m2, likeness in measured:
                surprise, spread_m2 = partner.offset - guess.offset, pp + scatter_m2
                if (sigmas2 := abs(surprise) ** 2 / spread_m2) > 16 or partner.look.key in pairs:
                    continue
                gain, slope_gain = pp / spread_m2, pv / spread_m2
                steps.append(-surprise)
                paired.append(
                    _Guess(
                        guess.weight
                        * _SURE_SIGHT
                        * likeness
                        * math.exp(-sigmas2 / 2)
                        / (2 * math.pi * spread_m2),
                        guess.offset + gain * surprise,
                        guess.slope + slope_gain * surprise,
                        ((1 - gain) * pp, (1 - gain) * pv, vv - slope_gain * pv),
                        (*pairs, partner.look.key),
                    )
                )
        # A pair also explains its partner, which this line would otherwise have missed.
        for guess, chance in zip(paired, sight.own(steps), strict=True):
            grown.append(guess._replace(weight=guess.weight / (1 - min(chance, _SURE_SIGHT))))
        self._guesses = _fewer(grown)

    def _decide(self) -> set[str]:
        before, self.pairs, changed = self.pairs, {}, set()
        for age, step in enumerate(reversed(self._steps), 1):
            key, shares = step.look.key, defaultdict[str | None, float](float)
            for guess in self._guesses:
                shares[guess.pairs[-age]] += guess.weight
            partner, known = max(shares, key=shares.__getitem__), before.get(key, (None,))[0]
            if partner and shares[partner] >= (_PART_BELOW if partner == known else _PAIR_ABOVE):
                self.pairs[key] = partner, shares[partner]
            if self.pairs.get(key, (None,))[0] != known:
                changed.add(key)
        return changed
