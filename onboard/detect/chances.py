"""The chance that an object would have been reported, from what was seen where it would lie."""

import math

import numpy as np
from msgspec import Struct

from onboard.compiled.images import add_scaled, copy
from onboard.compiled.jit import kernel
from onboard.compiled.scalars import clamp

# Of one band of one tile. Lengths and ratios are logarithms.
BAND_FEATURES = (
    "slope",  # ground range over altitude
    "shadow",  # the length that the object's would have within the swath
    "room",  # to the end of the swath
    "stretch",  # of the picture along track, in a turn
    "roughness",
    "grain",  # how much of that is left between neighbouring cells; noise is all grain
    "level",  # against the tile's seabed
    "signal",  # above the noise: the water column, or the darkest range if that is less
    "dim",  # shares of the band that are darker than that range has been, by three margins
    "dark",
    "black",
    "blank",
    "clutter",  # mean saliency
    "salient",
    "lead",  # metres from the first return to the object's top, which at nadir shows in the water
    "past_bottom",  # how far its foot lies beyond the first return
    "water",  # how far it lies below the seabed; this tells a compressed scale from a smooth seabed
    "echo",  # the share of its power that is not noise; the last of the signal goes quickly
    "headroom",  # below the tile's brightest, where a sonar may clip a highlight
    "grain_along",  # as `grain`, along track
    "relief",  # contrast at an object's own scale
    "patchiness",  # the spread of its level
)
TILE_FEATURES = (
    "cell",
    "sample",
    "spacing",  # of the pings as they were sent
    "exponent",  # of the amplitude law
    "altitude",
    "has_bottom",
    "lost",  # the share of the pings, beyond those whose silence hides the object whole
    "has_proposer",
    "verified",  # the most candidates that may be
    "crowding",  # candidates, against the room for them
    "size",  # of the object
    "height",
)
FEATURES = (*BAND_FEATURES, *TILE_FEATURES)


class ChanceTerms(Struct, frozen=True, forbid_unknown_fields=True):
    """A network of one hidden layer. Each row of weights ends with its bias."""

    features: list[str]
    lowest: list[float]  # each feature is held within what training met
    highest: list[float]
    hidden: list[list[float]]
    raised: list[float]  # gives the logit that the object is a candidate at all
    scored: list[float]  # and that it then scores above one half
    steepness: float  # how fast the second falls as the threshold rises


@kernel
def band_chances(
    features: np.ndarray, limits: np.ndarray, hidden: np.ndarray, outputs: np.ndarray, bar: float
) -> np.ndarray:
    """P = logistic(raised . h) logistic(scored . h - bar), where h = max(features . hidden, 0)."""
    chances, units = np.empty(len(features)), np.empty(hidden.shape[1], np.float32)
    for band in range(len(features)):
        copy(hidden[-1], units)
        for feature in range(features.shape[1]):
            add_scaled(
                units, hidden[feature], clamp(features[band, feature], limits[0, feature], limits[1, feature])
            )
        raised, scored = outputs[0, -1], outputs[1, -1]
        for unit in range(len(units)):
            active = max(units[unit], np.float32(0))
            raised, scored = raised + outputs[0, unit] * active, scored + outputs[1, unit] * active
        chances[band] = 1 / (1 + math.exp(-raised)) / (1 + math.exp(bar - scored))
    return chances


class ChanceModel:
    """Every number in it comes from `sidewatch train`."""

    def __init__(self, terms: ChanceTerms) -> None:
        self.terms = terms
        names, count = terms.features, len(terms.features)
        limits, hidden = np.array((terms.lowest, terms.highest)), np.array(terms.hidden)
        self._outputs = np.array((terms.raised, terms.scored), np.float32)
        shapes = (limits.shape[1:], hidden.shape[1:], self._outputs.shape[1:])
        if not set(names) <= set(FEATURES) or shapes != ((count,), (count + 1,), (len(hidden) + 1,)):
            raise ValueError("its model of coverage has other features")
        # A feature that it does not name counts for nothing.
        columns = [FEATURES.index(name) for name in names]
        self._limits = np.zeros((2, len(FEATURES)), np.float32)
        self._hidden = np.zeros((len(FEATURES) + 1, len(hidden)), np.float32)
        self._limits[:, columns], self._hidden[[*columns, -1]] = limits, hidden.T

    def chances(self, features: np.ndarray, threshold_logit: float) -> np.ndarray:
        """One for each row of features."""
        bar = self.terms.steepness * threshold_logit
        return band_chances(features, self._limits, self._hidden, self._outputs, bar)
