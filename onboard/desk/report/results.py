"""Writes the exports and the report of a replay."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from drivers.records import SIDES
from onboard.bus.plan import write_plan
from onboard.desk import exports
from onboard.desk.inspection import counted
from onboard.desk.replay import Survey, TrackResult
from onboard.desk.report.artist import Sketch
from onboard.desk.report.charts import Charts
from onboard.desk.report.deliverable import write_deliverable
from onboard.desk.report.waterfall import crop
from onboard.desk.result_folder import PAGE
from onboard.desk.review import MATCHING, Review
from onboard.desk.reviewed import drawn
from onboard.desk.text import printable
from onboard.desk.track_run import Job
from onboard.schema.messages import Contact

_PAGE_FILES = Path(__file__).with_name("page")
_WRITERS = {
    "csv": exports.write_csv,
    "geojson": exports.write_geojson,
    "kml": exports.write_kml,
    "gpx": exports.write_gpx,
}
_BLURRED_CELL_M = 0.3  # a large object's own chip is this coarse, so its picture is cut from the waterfall
_MARGIN_M = 1.5
_KNOT_STEP = 2


def _knots(track: TrackResult) -> dict[str, list[list[float]]]:
    """Along track, source, ping and drop. The page needs fewer than the mosaic does."""
    sides: dict[str, list[list[float]]] = {}
    for side in SIDES:
        knots = track.trace.knots(side)
        is_end = (knots["is_joined"] == 0) | np.append(np.diff(knots["log"]) != 0, True)[: len(knots)]
        is_kept = (
            is_end | np.roll(is_end, 1) | np.roll(is_end, -1) | (np.arange(len(knots)) % _KNOT_STEP == 0)
        )
        sides[side] = (
            np.column_stack([knots[name][is_kept] for name in ("along_m", "log", "ping", "drop_m")])
            .round(2)
            .tolist()
        )
    return sides


def _track_data(survey: Survey, track: TrackResult, charts: Charts) -> dict[str, Any]:
    footprints = [
        [stretch.state, *place]
        for stretch in survey.coverage_of(track)
        if stretch.footprint and stretch.path
        if (place := charts.place(stretch.footprint + stretch.path, stretch.frame == "wgs84"))
    ]
    logs = [
        {
            "key": log.key,
            "name": printable(log.name),
            "sonar": printable(log.notes.sonar or log.notes.format),
            "error": log.error and printable(log.error),
            "notes": [printable(note) for note in (*counted(log.notes.damage), *log.notes.assumptions)],
        }
        for log in track.logs
    ]
    unplaced = (
        [
            [
                SIDES.index(stretch.side),
                stretch.along_m,
                round(stretch.length_m, 2),
                stretch.far_m and round(stretch.far_m, 1),
                [round(100 * band.probability) for band in stretch.bands],
            ]
            for stretch in survey.coverage_of(track)
            if stretch.bands
        ]
        if not footprints
        else []
    )
    return {
        "logs": logs,
        "keys": list(map(track.key_of, track.trace.sources)),
        "knots": _knots(track),
        "strips": [asdict(strip) for strip in track.artwork.strips] if track.artwork else [],
        "footprints": footprints,
        "unplaced": unplaced,
    }


def _picture(folder: Path, survey: Survey, contact: Contact, sketch: Sketch | None) -> Sketch:
    """Writes its chip. One that the analyst boxed, or that has none of its own, is cut from the waterfall."""
    path, mark = folder / exports.chip_name(contact.id), survey.marks.get(contact.id)
    if sketch:
        (folder / sketch.chip_file).rename(path)
    if mark and (mark.box or not sketch) and (place := drawn(survey, mark)):
        if sketch:
            (folder / sketch.stages_file).unlink()
        half_m = (mark.box.along_m if mark.box else mark.size_m) / 2
        near_m, far_m = (
            (mark.box.near_m, mark.box.far_m)
            if mark.box
            else (mark.slant_m - half_m, mark.slant_m + 4 * half_m)
        )
        sketch = Sketch.round_box(
            place.track, (place.along_m - half_m, place.along_m + half_m, near_m, far_m), _MARGIN_M
        )
    # A contact from the vehicle's store may have no recorded pings at all.
    sketch = sketch or Sketch.round_box(-1, (0.0, 0.0, 0.0, 0.0), _MARGIN_M)
    if not sketch.stages or sketch.cell_m > _BLURRED_CELL_M:
        artwork = survey.tracks[sketch.track].artwork if sketch.track >= 0 else None
        strips = [strip for strip in artwork.strips if strip.side == contact.side] if artwork else []
        size_m = (sketch.size[1] * sketch.cell_m, sketch.size[0] * sketch.cell_m)
        crop(folder, strips, sketch.corner_m, size_m).save(path, compress_level=1)
    return sketch


def _contacts_data(folder: Path, survey: Survey, charts: Charts) -> list[dict[str, Any]]:
    sketches = {
        key: one for track in survey.tracks if track.artwork for key, one in track.artwork.sketches.items()
    }
    contacts = []
    for contact in survey.contacts:
        entry = survey.book.entries[contact.id]
        looks = [
            [
                survey.tracks[seen.track].key_of(look.source),
                look.side,
                look.ping,
                round(look.slant_range_m, 2),
                round(look.length_m, 2),
                seen.track,
                *seen.box_m,
            ]
            for look in sorted(entry.looks.values(), key=lambda look: -look.score)
            if (seen := sketches.get(look.key))
        ]
        sketch = _picture(folder, survey, contact, sketches.pop(entry.best_key, None))
        if not contact.score and (mark := survey.marks.get(contact.id)):
            looks = [[mark.log, mark.side, mark.ping, mark.slant_m, mark.size_m, sketch.track, *sketch.box_m]]
        elif not looks:
            # Its pings were not recorded, so it has no box. A mark can still be tied to it.
            look, log = entry.looks[entry.best_key], entry.best_key.partition("/")[0]
            looks = [[log, look.side, look.ping, look.slant_range_m, look.length_m, -1, *sketch.box_m]]
        is_geographic = contact.latitude is not None
        x, y = (
            (contact.longitude, contact.latitude)
            if is_geographic
            else (contact.easting_m, contact.northing_m)
        )
        point = None if x is None or y is None else charts.place([(x, y)], is_geographic)
        contacts.append(
            {"fields": exports.fields_of(contact), "sketch": asdict(sketch), "looks": looks, "point": point}
        )
    for unused in sketches.values():
        (folder / unused.chip_file).unlink()
        (folder / unused.stages_file).unlink()
    return contacts


def write_results(folder: Path, survey: Survey, job: Job, searched: list[str], review: Review | None) -> None:
    """The report and every export."""
    for suffix, write in _WRITERS.items():
        write(folder / f"contacts.{suffix}", survey.contacts)
    wanted = [one for one in survey.contacts if one.verdict != "rejected"]
    write_plan(
        folder / "contacts.plan",
        [(one.longitude or 0.0, one.latitude) for one in wanted if one.latitude is not None],
    )
    coverage = survey.book.coverage
    exports.write_coverage(
        folder / "coverage.geojson", (stretch.message() for stretch in coverage.stretches())
    )
    charts, times_s = (
        Charts(survey, job.crs),
        [time_s for one in coverage.stretches() if (time_s := one.coverage.time)],
    )
    settings = survey.tracks[0].settings or job.settings
    page = {
        "tracks": [_track_data(survey, track, charts) for track in survey.tracks],
        "contacts": _contacts_data(folder, survey, charts),
        "sites": charts.write(folder, job.has_mosaic),
        "searched": searched,
        "span_s": [min(times_s), max(times_s)] if times_s else None,
        "reference": f"{settings.coverage.size_m:g} m across and {settings.coverage.height_m:g} m high",
        "min_score": settings.detect.min_score,
        "matching": MATCHING,
        "columns": exports.COLUMNS,
        "review": review
        and {"logs": msgspec.to_builtins(review.logs), "marks": msgspec.to_builtins(review.marks)},
    }
    write_deliverable(folder, page)
    # A browser parses JSON in a string several times faster than the same as code.
    text = json.dumps(json.dumps(page, separators=(",", ":")))
    (folder / "report" / "data.js").write_text(f"const SURVEY = JSON.parse({text});\n")
    for file in _PAGE_FILES.iterdir():
        shutil.copyfile(file, folder / PAGE if file.name == PAGE else folder / "report" / file.name)
