"""Carries a review onto a replay's contacts: verdicts, measurements, and added objects."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import asdict, replace

from onboard.contacts.fusion import fuse
from onboard.contacts.locate import Look, Place
from onboard.coverage.stretches import unix_time
from onboard.desk import trace
from onboard.desk.replay import Survey
from onboard.desk.review import Mark, Review, ReviewedContact, matched
from onboard.geo.geodesy import Plane

_MEASURED = ("length_m", "width_m", "height_m", "shadow_length_m")
_POSITION = ("latitude", "longitude", "easting_m", "northing_m", "uncertainty_m")
_SIGHTING = ("source", "side", "ping", "time", "slant_range_m", "ground_range_m")
_BY_EYE_M = 0.5


class Drawn(NamedTuple):
    """Where a mark lies on a track's waterfall."""

    track: int
    look: Look
    along_m: float


def drawn(survey: Survey, mark: Mark) -> Drawn | None:
    """At its box, if it has one. None if its ping is not in this replay."""
    spot = mark.box or mark
    for number, track in enumerate(survey.tracks):
        sources = [source for source in track.trace.sources if track.key_of(source) == spot.log]
        if not (found := track.trace.at_ping(mark.side, sources, spot.ping)):
            continue
        first, last, share = found
        at = {
            name: float(first[name] + share * (last[name] - first[name]))
            for name in ("along_m", "clock_s", "drop_m", "far_m")
        }
        ground_m, place = math.sqrt(max(spot.slant_m**2 - at["drop_m"] ** 2, 0)), None
        if first["frame"] == last["frame"] != trace.NO_FRAME:
            plane = Plane(
                (float(first["near_x"]), float(first["near_y"])), bool(first["frame"] == trace.GEOGRAPHIC)
            )
            near, far = (
                complex((1 - share) * plane.place(first[x], first[y]) + share * plane.place(last[x], last[y]))
                for x, y in (("near_x", "near_y"), ("far_x", "far_y"))
            )
            place = Place(
                plane.point(near + (far - near) * ground_m / at["far_m"]),
                plane.point(near),
                plane.is_geographic,
                math.hypot(first["uncertainty_m"], _BY_EYE_M),
                float(first["heading_deg"]),
            )
        look = Look(
            key=f"marked/{mark.log}/{mark.side}/{mark.ping}/{mark.slant_m}",
            track="marked",
            clock_s=at["clock_s"],
            speed_m_s=0.0,
            score=0.0,
            evidence="both",
            source=track.trace.sources[int(first["log"])],
            side=mark.side,
            ping=spot.ping,
            time=unix_time(at["clock_s"], track.unix_offset_s),
            slant_range_m=spot.slant_m,
            ground_range_m=ground_m,
            place=place,
            length_m=mark.size_m,
            width_m=mark.size_m,
            height_m=None,
            orientation_deg=place.heading_deg % 180 if place else 0.0,
            shadow_length_m=None,
            altitude_m=at["drop_m"] or None,
        )
        return Drawn(number, look, at["along_m"])
    return None


def _looks(survey: Survey) -> Iterator[tuple[str, Look, int]]:
    for number, entry in survey.book.entries.items():
        for key, look in entry.looks.items():
            # A look from the vehicle's store names its own track.
            track = key.partition("/")[0]
            yield survey.tracks[int(track)].key_of(look.source) if track.isdecimal() else track, look, number


def apply_review(survey: Survey, review: Review) -> list[str]:
    """In place. What was accepted stays, even if these settings miss it. Returns what to tell the user."""
    survey.marks, alone = matched(review.marks, _looks(survey))
    keys, book = {log.key for track in survey.tracks for log in track.logs}, survey.book
    unplaced = 0
    for mark in alone:
        if mark.log in keys and (
            mark.verdict == "accepted" or (mark.is_added and not mark.verdict and mark.box)
        ):
            if place := drawn(survey, mark):
                survey.marks[book.next_id] = mark
                book.restore(
                    replace(fuse(book.next_id, {place.look.key: place.look}).contact, revision=1),
                    [place.look],
                )
            unplaced += place is None
    survey.contacts = []
    for contact in book.active():
        fields = asdict(contact)
        if own := survey.marks.get(contact.id):
            if own.box and (place := drawn(survey, own)):
                moved = asdict(fuse(contact.id, {place.look.key: place.look}, book.tie).contact)
                fields |= {name: moved[name] for name in (*_SIGHTING, *_POSITION * bool(place.look.place))}
            fields |= {
                name: round(value, 2) for name in _MEASURED if (value := getattr(own, name)) is not None
            }
            fields |= {"verdict": own.verdict or None, "object_class": own.object_class, "note": own.note}
            fields["is_added"] = not contact.score
        survey.contacts.append(ReviewedContact(**fields))
    foreign = [mark for mark in review.marks if mark.log not in keys]
    names = sorted({review.logs[mark.log].name if mark.log in review.logs else mark.log for mark in foreign})
    return [
        f"review: {len(survey.marks)} contacts are marked",
        *[
            f"review: {len(foreign)} marks are of logs that are not in this replay, such as {name}"
            for name in names[:1]
        ],
        *[f"review: {unplaced} marked objects lie in pings that were not searched, and are left out"]
        * bool(unplaced),
    ]
