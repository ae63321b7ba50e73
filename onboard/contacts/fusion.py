"""Makes one contact of the looks that several passes had at an object."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from onboard.contacts.locate import Look, Place
from onboard.geo.geodesy import moved, offset_m
from onboard.geo.tie import Tie
from onboard.schema.messages import Contact

_SHARED_ERROR = 0.5  # the part of its variance that a pass has in common with the others
_REPEAT_WEIGHT = 0.5  # what a further look's score counts for, from 0 to 1: looks are not independent
_WHOLE_SHARE, _LENGTH_SLACK_M = 0.8, 3.0


@dataclass(slots=True)
class Entry:
    """A contact, and the looks that it rests on."""

    contact: Contact
    looks: dict[str, Look]
    place: Place | None

    @property
    def best_key(self) -> str:
        """Of the look that the contact is described by."""
        if len(self.looks) == 1:
            return next(iter(self.looks))
        return _whole(best_of_each_line(self.looks.values()).values())[0].key


def line_of(look: Look) -> str:
    """A stored look may name no line, and is then a pass by itself."""
    return look.line or look.key


def best_of_each_line(looks: Collection[Look]) -> dict[str, Look]:
    """Best first. One line may see an object twice: under the track, or in a turn."""
    best: dict[str, Look] = {}
    for look in sorted(looks, key=lambda look: -look.score):
        best.setdefault(line_of(look), look)
    return best


def _whole(looks: Collection[Look]) -> list[Look]:
    """A pass that saw only a part of a large object saw neither its size nor where its middle is."""
    least_m = _WHOLE_SHARE * max(look.length_m for look in looks) - _LENGTH_SLACK_M
    return [look for look in looks if look.length_m >= least_m]


def fused_place(looks: Collection[Look]) -> Place | None:
    """The mean of their places, each weighted by the inverse of its variance."""
    if not (placed := [look for look in best_of_each_line(looks).values() if look.place]):
        return None
    places = [look.place for look in _whole(placed) if look.place]
    first = places[0]
    if len(places) == 1 and not first.drift_m:
        return first
    places = [place for place in places if place.is_geographic == first.is_geographic]
    weights = [1 / (place.uncertainty_m**2 + place.drift_m**2) for place in places]
    steps = (complex(*offset_m(first.point, place.point, first.is_geographic)) for place in places)
    step = sum(weight * step for weight, step in zip(weights, steps, strict=True)) / sum(weights)
    return replace(
        first,
        point=moved(first.point, first.is_geographic, step.real, step.imag),
        uncertainty_m=math.sqrt(_SHARED_ERROR / max(weights) + (1 - _SHARED_ERROR) / sum(weights)),
    )


def _rounded(value: float | None, digits: int = 2) -> float | None:
    return None if value is None else round(value, digits)


def fuse(number: int, looks: dict[str, Look], tie: Tie | None = None) -> Entry:
    """With a tie, the contact is placed in both frames."""
    surest, *others = best_of_each_line(looks.values()).values()
    best = _whole((surest, *others))[0] if others else surest
    doubt = (1 - surest.score) * math.prod(1 - _REPEAT_WEIGHT * look.score for look in others)
    place = fused_place(looks.values())
    degrees = place.point if place and place.is_geographic else (None, None)
    metres = place.point if place and not place.is_geographic else (None, None)
    if place and place.is_geographic and tie and tie.reaches(tied := tie.to_metres(place.point)):
        metres = tied
    contact = Contact(
        id=number,
        revision=0,
        state="active",
        merged_into=None,
        score=round(1 - doubt, 4),
        evidence=best.evidence,
        source=best.source,
        side=best.side,
        ping=best.ping,
        time=_rounded(best.time, 3),
        slant_range_m=round(best.slant_range_m, 2),
        ground_range_m=round(best.ground_range_m, 2),
        latitude=_rounded(degrees[1], 7),
        longitude=_rounded(degrees[0], 7),
        easting_m=_rounded(metres[0]),
        northing_m=_rounded(metres[1]),
        uncertainty_m=_rounded(place.uncertainty_m if place else None),
        length_m=round(best.length_m, 2),
        width_m=round(best.width_m, 2),
        height_m=_rounded(best.height_m),
        orientation_deg=round(best.orientation_deg, 1) % 180,
        shadow_length_m=_rounded(best.shadow_length_m),
        altitude_m=_rounded(best.altitude_m),
        heading_deg=_rounded(best.place.heading_deg if best.place else None, 1),
        looks=1 + len(others),
        is_height_lower_bound=best.is_height_lower_bound,
        is_size_distorted=best.is_size_distorted,
    )
    return Entry(contact, looks, place)
