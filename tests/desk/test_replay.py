import csv
import json
import shutil

import gpxpy
import pytest
import shapely
from fastkml import KML, Placemark
from fastkml.utils import find_all
from PIL import Image
from pyproj import Transformer

from tests.support import assert_finds, replayed, sidewatch, with_poses, write_xtf


def test_a_line_split_over_files_loses_nothing_at_the_joins(records, simulated_log, tmp_path):
    for name, start in zip("cadb", range(0, len(records), 15), strict=True):
        write_xtf(tmp_path / f"{name}.XTF", records[start : start + 15])
    (tmp_path / "notes.txt").write_text("calm sea")
    keys = ("side", "latitude", "longitude", "length_m", "score")
    split, whole = (
        sorted([contact[key] for key in keys] for contact in replayed(path))
        for path in (tmp_path, simulated_log)
    )
    assert split == whole


def test_one_bad_file_stops_nothing_and_two_logs_of_one_object_are_one_contact(
    survey, simulated_log, tmp_path
):
    for name in ("a.xtf", "c.xtf"):
        shutil.copy(simulated_log, tmp_path / name)
    (tmp_path / "b.xtf").write_text("a letter")
    serial, parallel = (sidewatch("replay", tmp_path, "--json", "--jobs", jobs) for jobs in (1, 3))
    assert serial == parallel
    assert serial.status == 1
    assert "b.xtf: not a sonar log" in serial.err
    assert_finds(serial.contacts, survey.truth())
    assert {contact["looks"] for contact in serial.contacts} == {2}


def test_projected_navigation_takes_a_crs(survey, records, tmp_path):
    def projected(columns):
        to_utm = Transformer.from_crs(4326, 32630, always_xy=True).transform
        columns["easting_m"], columns["northing_m"] = to_utm(
            columns.pop("longitude"), columns.pop("latitude")
        )
        return columns

    log = write_xtf(tmp_path / "utm.xtf", with_poses(records, projected))
    assert {contact["latitude"] for contact in replayed(log)} == {None}
    assert_finds(replayed(log, "--crs", "EPSG:32630"), survey.truth())
    assert "not a known coordinate system" in sidewatch("replay", log, "--crs", "UTM").err


def test_min_score_zero_keeps_every_candidate(simulated_log):
    assert len(replayed(simulated_log, "--min-score", 0)) > 3 * len(replayed(simulated_log))


def test_inspect(simulated_log, tmp_path):
    (tmp_path / "cut.xtf").write_bytes(simulated_log.read_bytes()[:-100])
    text = " ".join(sidewatch("inspect", tmp_path / "cut.xtf").out.split())
    for fact in (
        "1066 pings of 600 samples, range 30 m, 20.0 pings/s",
        "duration 53.2 s",
        "in degrees",
        "bytes outside any whole packet",
        "taken as UTC",
    ):
        assert fact in text


def test_simulate_writes_a_log_and_its_truth_and_overwrites_nothing(tmp_path):
    assert [sidewatch("simulate", tmp_path / "line.xtf", "--length", 50).status for _ in range(2)] == [0, 1]
    assert_finds(replayed(tmp_path / "line.xtf"), json.loads((tmp_path / "line.truth.json").read_text()))


def test_exports_are_read_back_by_other_libraries_and_names_stay_text(simulated_log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = shutil.copy(simulated_log, '=cmd|"<b>&]]>,.xtf')
    contacts, out = replayed(name, "--out", "out"), tmp_path / "out"
    points = [(contact["longitude"], contact["latitude"]) for contact in contacts]
    assert len(points) == 4

    rows = list(csv.DictReader((out / "contacts.csv").read_text().splitlines()))
    assert [(float(row["longitude"]), float(row["latitude"])) for row in rows] == points
    assert {row["source"] for row in rows} == {f"'{name}"}
    assert all(min(Image.open(out / row["chip"]).size) > 20 for row in rows)
    assert [
        (point.x, point.y) for point in shapely.from_geojson((out / "contacts.geojson").read_text()).geoms
    ] == points
    marks = list(find_all(KML.parse(out / "contacts.kml", validate=False), of_type=Placemark))
    assert [(mark.geometry.x, mark.geometry.y) for mark in marks] == points
    assert name in [data.value for data in marks[0].extended_data.elements]
    waypoints = gpxpy.parse((out / "contacts.gpx").read_text()).waypoints
    assert [(point.longitude, point.latitude, point.source) for point in waypoints] == [
        (*point, name) for point in points
    ]

    footprints = shapely.from_geojson((out / "coverage.geojson").read_text()).geoms
    assert all(footprint.is_valid and footprint.exterior.is_ccw for footprint in footprints)
    assert shapely.union_all(footprints).covers(shapely.MultiPoint(points))


def test_an_earlier_result_is_replaced_only_when_asked_and_a_foreign_one_never(simulated_log, tmp_path):
    replayed(simulated_log, "--out", tmp_path, "--min-score", 0)
    (tmp_path / "notes.txt").write_text("mine")
    assert "--overwrite" in sidewatch("replay", simulated_log, "--out", tmp_path).err
    assert sidewatch("replay", tmp_path / "notes.txt", "--out", tmp_path, "--overwrite").status == 1
    assert len(list((tmp_path / "chips").iterdir())) > 4
    replayed(simulated_log, "--out", tmp_path, "--overwrite")
    assert len(list((tmp_path / "chips").iterdir())) == 4
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / ".sidewatch-result").unlink()
    assert "did not write" in sidewatch("replay", simulated_log, "--out", tmp_path, "--overwrite").err


@pytest.mark.parametrize(
    "name", ["scotsman-iver2.xtf", "Demowreck.xtf", "barbados-iver2.logdoc", "humminbird"]
)
def test_every_real_log_gives_a_report(name, real_data, tmp_path):
    assert (
        len(replayed(real_data / "logs" / name, "--out", tmp_path))
        == len(list((tmp_path / "chips").iterdir()))
        > 0
    )
