"""Writes the exports and the report of a replay."""

import hashlib
import json
import math
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from onboard.desk import exports
from onboard.desk.inspection import counted
from onboard.desk.replay import Survey, TrackResult
from onboard.desk.report.artist import blank_sketch
from onboard.desk.result_folder import PAGE
from onboard.desk.text import printable
from onboard.geo.geodesy import Point, offset_m

_SITE_RADIUS_M = 50_000.0
_PAGE_FILES = Path(__file__).with_name("page")
_WRITERS = {
    "csv": exports.write_csv,
    "geojson": exports.write_geojson,
    "kml": exports.write_kml,
    "gpx": exports.write_gpx,
}


class _Plan:
    """Places a point as metres east and north within a site: surveys far apart each get their own plan."""

    def __init__(self) -> None:
        self._origins: list[tuple[Point, bool]] = []

    def place(self, points: list[Point], is_geographic: bool) -> tuple[int, list[list[float]]]:
        for site, (origin, is_origin_geographic) in enumerate([*self._origins, (points[0], is_geographic)]):
            if is_origin_geographic == is_geographic:
                offsets_m = [offset_m(origin, point, is_geographic) for point in points]
                if math.hypot(*offsets_m[0]) < _SITE_RADIUS_M:
                    self._origins[site : site + 1] = [(origin, is_geographic)]
                    return site, [[round(east_m, 1), round(north_m, 1)] for east_m, north_m in offsets_m]
        return -1, []


def _track_data(track: TrackResult, plan: _Plan) -> dict[str, Any]:
    footprints = [
        [stretch.state, *plan.place(stretch.footprint + stretch.path, stretch.frame == "wgs84")]
        for stretch in track.coverage
        if stretch.footprint and stretch.path
    ]
    logs = [
        {
            "name": printable(log.name),
            "sonar": printable(log.notes.sonar or log.notes.format),
            "notes": [
                printable(note)
                for note in (*filter(None, [log.error]), *counted(log.notes.damage), *log.notes.assumptions)
            ],
        }
        for log in track.logs
    ]
    return {
        "logs": logs,
        "strips": [asdict(strip) for strip in track.artwork.strips] if track.artwork else [],
        "footprints": footprints,
        "area_m2": round(
            sum(
                stretch.length_m * ((stretch.far_m or 0) - (stretch.near_m or 0))
                for stretch in track.coverage
                if stretch.state != "gap"
            )
        ),
    }


def write_results(folder: Path, survey: Survey) -> None:
    """The report and every export."""
    for suffix, write in _WRITERS.items():
        write(folder / f"contacts.{suffix}", survey.contacts)
    exports.write_coverage(
        folder / "coverage.geojson", (stretch for track in survey.tracks for stretch in track.coverage)
    )

    sketches = {
        key: sketch
        for track in survey.tracks
        if track.artwork
        for key, sketch in track.artwork.sketches.items()
    }
    plan, contacts = _Plan(), []
    for contact in survey.contacts:
        entry = survey.book.entries[contact.id]
        sketch = sketches.pop(entry.best_key, None) or blank_sketch(folder, contact.id)
        (folder / sketch.chip_file).rename(folder / exports.chip_name(contact.id))
        boxes = [
            [look.side, seen.track, *seen.box_m]
            for look in entry.looks.values()
            if (seen := sketch if look.key == entry.best_key else sketches.get(look.key))
        ]
        point = plan.place([entry.place.point], entry.place.is_geographic) if entry.place else None
        contacts.append(
            {"fields": exports.fields_of(contact), "sketch": asdict(sketch), "boxes": boxes, "point": point}
        )
    for unused in sketches.values():
        (folder / unused.chip_file).unlink()
        (folder / unused.stages_file).unlink()

    data = json.dumps(
        {"tracks": [_track_data(track, plan) for track in survey.tracks], "contacts": contacts},
        separators=(",", ":"),
    )
    # The key keeps one result's verdicts apart from another's in the browser's storage.
    key = hashlib.sha256(data.encode()).hexdigest()[:16]
    (folder / "report" / "data.js").write_text(f'const SURVEY_KEY = "{key}";\nconst SURVEY = {data};\n')
    for file in _PAGE_FILES.iterdir():
        shutil.copyfile(file, folder / PAGE if file.name == PAGE else folder / "report" / file.name)
