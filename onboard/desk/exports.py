"""Contacts as CSV, GeoJSON, KML and GPX, and coverage as GeoJSON."""

import csv
import json
from collections.abc import Iterable
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import asdict
from pyproj import CRS

from onboard.desk.text import iso_time, number, printable
from onboard.schema.messages import Contact, Coverage

_LEFT_OUT = ("revision", "state", "merged_into")
_LATER = ("is_height_lower_bound", "is_size_distorted", "misses", "verdict")  # columns are only ever appended
_REVIEWED: dict[str, Any] = {"object_class": "", "note": "", "is_added": False}
COLUMNS = (
    *(name for name in Contact.__struct_fields__ if name not in _LEFT_OUT + _LATER),
    "time_utc",
    "chip",
    *_LATER,
    *_REVIEWED,
)
_TEXTS = ("source", "object_class", "note")
_WHOLE, _REAL = ("id", "ping", "looks", "misses"), ("score", "time", "latitude", "longitude")
_DATA = {name: f'<Data name="{name}"><value>' for name in COLUMNS}
_BUFFER_BYTES = 1 << 20
_FORMULA_STARTS = ("=", "+", "-", "@")


def chip_name(contact_id: int) -> str:
    """Its picture's path in a result folder."""
    return f"chips/{contact_id:05d}.png"


def fields_of(contact: Contact) -> dict[str, Any]:
    """A contact's keys, as the exports give them."""
    fields = asdict(contact)
    for name in _LEFT_OUT:
        del fields[name]
    fields["source"], fields["time_utc"] = printable(contact.source), iso_time(contact.time)
    fields["chip"] = chip_name(contact.id)
    if "note" not in fields:
        fields.update(_REVIEWED)
        return fields
    for name in ("object_class", "note"):
        fields[name] = "\n".join(map(printable, fields[name].splitlines()))
    return fields


def write_csv(path: Path, contacts: list[Contact]) -> None:
    """Every contact. Text that looks like a formula is defused."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for row in map(fields_of, contacts):
            # A spreadsheet would run text that looks like a formula.
            writer.writerow(
                row
                | {name: f"'{row[name]}" for name in _TEXTS if row[name].lstrip().startswith(_FORMULA_STARTS)}
            )
    # GDAL reads each column's type, and which are the geometry, from these two files.
    is_local = all(contact.latitude is None for contact in contacts)
    kinds = dict.fromkeys(_WHOLE, "Integer") | {
        name: "Real" for name in COLUMNS if name in _REAL or name.endswith(("_m", "_deg"))
    }
    kinds |= zip(
        ("easting_m", "northing_m") if is_local else ("longitude", "latitude"),
        ("CoordX", "CoordY"),
        strict=True,
    )
    path.with_suffix(".csvt").write_text(",".join(kinds.get(name, "String") for name in COLUMNS) + "\n")
    if not is_local:
        path.with_suffix(".prj").write_text(CRS.from_epsg(4326).to_wkt("WKT1_GDAL"))


def _write_features(path: Path, features: Iterable[tuple[dict[str, Any] | None, dict[str, Any]]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, (geometry, properties) in enumerate(features):
            file.write(
                ("," if index else "")
                + "\n"
                + json.dumps({"type": "Feature", "geometry": geometry, "properties": properties})
            )
        file.write("\n]}\n")


def write_geojson(path: Path, contacts: list[Contact]) -> None:
    """Every contact."""

    def point(contact: Contact) -> dict[str, Any] | None:
        return (
            None
            if contact.latitude is None
            else {"type": "Point", "coordinates": [contact.longitude, contact.latitude]}
        )

    _write_features(path, ((point(contact), fields_of(contact)) for contact in contacts))


def _polygon(coverage: Coverage) -> dict[str, Any] | None:
    if coverage.frame != "wgs84" or not coverage.footprint:
        return None
    # Longitudes run on past 180 rather than jump, so that the polygon stays small.
    first = coverage.footprint[0][0]
    corners = [(round(first + (x - first + 180) % 360 - 180, 7), round(y, 7)) for x, y in coverage.footprint]
    # In a turn the corners cross over, and only their hull is a valid ring. RFC 7946 wants it anticlockwise.
    ring: list[tuple[float, float]] = []
    for ordered in (sorted(corners), sorted(corners, reverse=True)):
        start = len(ring)
        for x, y in ordered:
            while len(ring) - start >= 2 and (ring[-1][0] - ring[-2][0]) * (y - ring[-2][1]) <= (
                ring[-1][1] - ring[-2][1]
            ) * (x - ring[-2][0]):
                ring.pop()
            ring.append((x, y))
        ring.pop()
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]} if len(ring) >= 3 else None


def write_coverage(path: Path, coverage: Iterable[Coverage]) -> None:
    """Each stretch, as GeoJSON."""

    def properties(stretch: Coverage) -> dict[str, Any]:
        fields = {
            name: round(value, 3) if isinstance(value, float) else value
            for name, value in asdict(stretch).items()
        }
        fields["bands"] = [asdict(band) for band in stretch.bands]
        return fields if stretch.frame == "local" else fields | {"footprint": None, "path": None}

    _write_features(path, ((_polygon(stretch), properties(stretch)) for stretch in coverage))


def _summary(contact: Contact) -> str:
    """No free text: viewers render a description as HTML."""
    size = f"{contact.length_m:.1f} x {contact.width_m:.1f} x {number(contact.height_m, 1)}"
    verdict = f", {contact.verdict}" if contact.verdict else ""
    return (
        f"score {contact.score:.2f}, {size} m, position good to {number(contact.uncertainty_m, 1)} m{verdict}"
    )


def _placemark(contact: Contact) -> str:
    fields = fields_of(contact)
    for name in _TEXTS:
        fields[name] = escape(fields[name]) if fields[name] else None
    data = "</value></Data>".join(
        [f"{_DATA[name]}{one!s}" for name, one in fields.items() if one is not None]
    )
    return (
        f"<Placemark><name>C{contact.id}</name><description>{_summary(contact)}</description>"
        f"<ExtendedData>{data}</value></Data></ExtendedData>"
        f"<Point><coordinates>{contact.longitude:.7f},{contact.latitude:.7f}</coordinates></Point></Placemark>\n"
    )


def _waypoint(contact: Contact) -> str:
    fields = fields_of(contact)
    texts = {
        "time": fields["time_utc"],
        "name": f"C{contact.id}",
        "cmt": fields["note"],
        "desc": _summary(contact),
        "src": fields["source"],
        "type": fields["object_class"],
    }
    parts = "".join(f"<{tag}>{escape(text)}</{tag}>" for tag, text in texts.items() if text)
    return f'<wpt lat="{contact.latitude:.7f}" lon="{contact.longitude:.7f}">{parts}</wpt>\n'


def _write_xml(path: Path, head: str, items: Iterable[str], tail: str) -> None:
    """As text, since a tree of elements takes ten times as long."""
    with path.open("w", _BUFFER_BYTES, "utf-8") as file:
        file.writelines(chain([f'<?xml version="1.0" encoding="utf-8"?>\n{head}\n'], items, [f"{tail}\n"]))


def write_kml(path: Path, contacts: list[Contact]) -> None:
    """The contacts that have a latitude."""
    head = '<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>sidewatch contacts</name>'
    _write_xml(
        path, head, (_placemark(one) for one in contacts if one.latitude is not None), "</Document></kml>"
    )


def write_gpx(path: Path, contacts: list[Contact]) -> None:
    """The contacts that have a latitude, as waypoints."""
    head = '<gpx version="1.1" creator="sidewatch" xmlns="http://www.topografix.com/GPX/1/1">'
    _write_xml(path, head, (_waypoint(one) for one in contacts if one.latitude is not None), "</gpx>")
