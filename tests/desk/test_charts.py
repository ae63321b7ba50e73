"""The GeoTIFFs and the CSV, as GDAL's own tools read them."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pyproj import Transformer

from drivers.simulator.scene import Scene, SeabedObject
from drivers.simulator.survey import Survey
from tests.support import replayed, sidewatch, with_poses, without, write_xtf


@pytest.fixture(scope="module")
def gdal(program):
    def run(tool, *arguments, text=""):
        return subprocess.run(
            [program(tool), *map(str, arguments)], input=text, capture_output=True, text=True, check=True
        ).stdout

    return run


def values_at(gdal, path, survey, east_m, north_m):
    latitudes, longitudes = survey.degrees(np.ravel(east_m), np.ravel(north_m))
    points = "".join(f"{x:.9f} {y:.9f}\n" for x, y in zip(longitudes, latitudes, strict=True))
    lines = gdal("gdallocationinfo", "-wgs84", "-valonly", path, text=points).splitlines()
    return np.reshape([float(line or 0) for line in lines], np.shape(east_m))


def plates(course_deg, **line):
    survey = Survey(Scene(), 30, course_deg=course_deg, samples=400, ping_rate_hz=12, **line)
    survey.scene.objects += [
        SeabedObject("box", *survey.place(15, out_m), 0.9, 0.9, 0.02, course_deg, 4) for out_m in (-21, 7)
    ]
    return survey


def assert_in_place(gdal, folder, survey, suffix=""):
    east_m, north_m = np.meshgrid(*[np.arange(-1.5, 1.51, 0.1)] * 2)
    for item in survey.scene.objects:
        is_bright = (
            values_at(
                gdal, folder / f"mosaic{suffix}.tif", survey, item.east_m + east_m, item.north_m + north_m
            )
            > 195
        )
        assert np.hypot(np.median(east_m[is_bright]), np.median(north_m[is_bright])) < 0.3
        assert is_bright.sum() > 30
    places = np.transpose(
        [survey.place(*at) for at in ((5, 15), (25, -15), (15, 32), (15, -32), (-2, 10), (32, 10))]
    )
    chances = values_at(gdal, folder / f"probability{suffix}.tif", survey, *places)
    assert 0.8 < chances[:2].min() <= chances[:2].max() <= 1
    assert not chances[2:].any()


def test_lines_of_every_heading_at_sites_far_apart(gdal, tmp_path):
    sites = ((0, 47, -5.9), (75, -33, 151), (160, 70, 20), (230, 10, 179.9999), (315, 0.0001, -30))
    surveys = [
        plates(course, origin_latitude=y, origin_longitude=x, start_time_s=1.78e9 + 1000 * course)
        for course, y, x in sites
    ]
    logs = [write_xtf(tmp_path / f"{number}.xtf", survey.records()) for number, survey in enumerate(surveys)]
    replayed(*logs, "--out", tmp_path / "out", "--mosaic")
    for number, survey in enumerate(surveys):
        assert_in_place(gdal, tmp_path / "out", survey, f"-{number + 1}" * bool(number))
    facts = json.loads(gdal("gdalinfo", "-json", tmp_path / "out" / "mosaic-2.tif"))
    assert facts["stac"]["proj:epsg"] == 32756
    assert facts["metadata"]["IMAGE_STRUCTURE"]["COMPRESSION"] == "DEFLATE"
    assert facts["bands"][0]["overviews"]
    assert facts["bands"][0]["block"] == [256, 256]


@pytest.mark.parametrize("code", [32618, 2263], ids=["metres", "feet"])
def test_navigation_in_a_named_system(code, gdal, tmp_path):
    survey, to_grid = (
        plates(50, origin_latitude=40.5, origin_longitude=-73.9),
        Transformer.from_crs(4326, code, always_xy=True),
    )

    def projected(columns):
        return columns | dict(
            zip(
                ("easting_m", "northing_m"),
                to_grid.transform(columns["longitude"], columns["latitude"]),
                strict=True,
            )
        )

    log = write_xtf(
        tmp_path / "grid.xtf", without(with_poses(survey.records(), projected), "latitude", "longitude")
    )
    replayed(log, "--out", tmp_path / "out", "--mosaic", "--crs", f"EPSG:{code}")
    assert_in_place(gdal, tmp_path / "out", survey)
    assert (
        json.loads(gdal("gdalinfo", "-json", tmp_path / "out" / "probability.tif"))["stac"]["proj:epsg"]
        == code
    )


def test_a_turn_leaves_no_holes_and_nadir_no_stripe(gdal, tmp_path):
    survey = replace(plates(0), length_m=60, turn_deg_m=1.5)
    replayed(write_xtf(tmp_path / "turn.xtf", survey.records()), "--out", tmp_path / "out", "--mosaic")
    east_m, north_m, heading_deg = survey.ground_track(np.arange(1, 39, 0.31)[:, None])
    out_m, turn = np.arange(-27, 27.1, 0.5), np.radians(heading_deg)
    greys = values_at(
        gdal,
        tmp_path / "out" / "mosaic.tif",
        survey,
        east_m + out_m * np.cos(turn),
        north_m - out_m * np.sin(turn),
    )
    assert greys.min() > 0
    assert np.abs(np.median(greys, axis=0) / np.median(greys) - 1).max() < 0.25


def test_the_csv_opens_with_its_geometry(gdal, simulated_log, tmp_path):
    contacts = replayed(simulated_log, "--out", tmp_path)
    features = json.loads(gdal("ogr2ogr", "-f", "GeoJSON", "/vsistdout/", tmp_path / "contacts.csv"))[
        "features"
    ]
    for feature, contact in zip(features, contacts, strict=True):
        assert feature["geometry"]["coordinates"] == pytest.approx(
            [contact["longitude"], contact["latitude"]], abs=1e-7
        )
        assert feature["properties"]["length_m"] == contact["length_m"]


def test_with_no_position_there_is_no_geotiff_and_it_says_so(records, tmp_path):
    log = write_xtf(tmp_path / "blind.xtf", without(records, "latitude", "longitude"))
    assert "so there is no GeoTIFF" in sidewatch("replay", log, "--out", tmp_path / "out", "--mosaic").err
    assert not list((tmp_path / "out").glob("*.tif"))


def test_a_log_kept_in_local_time(simulated_log):
    utc, local = (replayed(simulated_log, *zone) for zone in ((), ("--time-zone", "America/Halifax")))
    assert [one["time"] - other["time"] for one, other in zip(local, utc, strict=True)] == [3 * 3600] * 4


def test_the_scotsman_lies_under_its_contact_and_its_picture_is_sharp(gdal, real_data, tmp_path):
    contacts = replayed(real_data / "logs" / "scotsman-iver2.xtf", "--out", tmp_path, "--mosaic")
    wreck = max(contacts, key=lambda contact: contact["length_m"])
    centre = Survey(origin_latitude=wreck["latitude"], origin_longitude=wreck["longitude"])
    steps_m = np.meshgrid(*[np.arange(-5, 5, 0.4)] * 2)
    hull, seabed = (
        values_at(gdal, tmp_path / "mosaic.tif", centre, steps_m[0] + east_m, steps_m[1] + north_m)
        for east_m, north_m in ((0, 0), (17, -6))
    )
    assert hull.std() > 2 * seabed.std() > 0
    assert min(Image.open(tmp_path / "chips" / f"{wreck['id']:05d}.png").size) > 250
