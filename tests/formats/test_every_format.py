import tracemalloc

import numpy as np
import pytest
from PIL import Image

from drivers.reading import Notes, ReadOptions
from drivers.records import InputError, Ping, in_arrival_order
from drivers.simulator.sweeps import Sweep
from onboard.desk.tracks import Log, records_of
from tests.formats import writers
from tests.fuzzing import mutated
from tests.support import assert_finds, assert_finds_by_range, replayed, sidewatch

MCAP_DATA_END = b"\x0f\x04" + bytes(7)


def pings_in(path, notes=None):
    records = records_of(Log(str(path), path), ReadOptions(), notes or Notes())
    return [record for record in in_arrival_order(records) if isinstance(record, Ping)]


def data_file(path):
    return path.with_suffix("") / "B002.SON" if path.suffix == ".DAT" else path


@pytest.mark.parametrize("write", writers.NAVIGATED)
def test_one_survey_gives_the_same_objects_in_every_format(write, survey, sweeps, tmp_path):
    assert_finds(replayed(write(tmp_path / "log", sweeps)), survey.truth(), within_m=1.0)


def colour_mapped(grey):
    return Image.fromarray(
        np.dstack((np.minimum(1.25 * grey, 255), 0.78 * grey, 0.5 * grey)).astype(np.uint8)
    )


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("grey.png", Image.fromarray),
        ("GREY.JPG", Image.fromarray),
        ("copper.png", colour_mapped),
        ("palette.png", lambda grey: colour_mapped(grey).quantize(256)),
        ("alpha.png", lambda grey: Image.fromarray(grey).convert("RGBA")),
        ("deep.png", lambda grey: Image.fromarray(grey.astype(np.uint16) * 200)),
        ("deep.tif", lambda grey: Image.fromarray(grey.astype(np.uint16) * 200)),
    ],
)
def test_pictures(name, convert, survey, sweeps, tmp_path):
    convert(writers.waterfall(sweeps)).save(tmp_path / name)
    contacts = replayed(tmp_path / name, "--range", 30)
    assert_finds_by_range(contacts, survey.truth())
    assert {(contact["latitude"], contact["time"]) for contact in contacts} == {(None, None)}


@pytest.mark.parametrize(("side", "columns"), [("port", slice(0, 320)), ("starboard", slice(480, 800))])
def test_one_sided_picture_with_no_water_column(side, columns, survey, sweeps, tmp_path):
    Image.fromarray(writers.waterfall(sweeps)[:, columns]).save(tmp_path / "side.png")
    contacts = replayed(tmp_path / "side.png", "--range", 24, "--side", side)
    expected_m = [np.hypot(item["ground_range_m"], 4) - 6 for item in survey.truth() if item["side"] == side]
    assert [contact["slant_range_m"] for contact in contacts] == pytest.approx(expected_m, abs=0.7)


@pytest.mark.parametrize("write", writers.NAVIGATED)
def test_a_cut_log_gives_all_before_the_cut_and_says_so(write, sweeps, tmp_path):
    path, notes = write(tmp_path / "log", sweeps[:100]), Notes()
    content = data_file(path).read_bytes()
    # A recording's pings are followed by its summary.
    end = content.rindex(MCAP_DATA_END) if write is writers.recording else len(content)
    data_file(path).write_bytes(content[: end - 1100])
    assert len(pings_in(path, notes)) in (198, 199)
    assert notes.damage


@pytest.mark.parametrize(
    "write",
    [
        writers.xtf,
        writers.jsf,
        writers.svlog,
        writers.imagenex,
        writers.logdoc,
        writers.humminbird,
        writers.recording,
    ],
)
def test_reading_goes_on_after_damage(write, sweeps, tmp_path):
    path, notes = write(tmp_path / "log", sweeps[:200]), Notes()
    content = data_file(path).read_bytes()
    middle = len(content) * 2 // 3
    data_file(path).write_bytes(
        content[:middle] + np.random.default_rng(0).bytes(3001) + content[middle + 5000 :]
    )
    assert 390 <= len(pings_in(path, notes)) < 400
    assert notes.damage


@pytest.mark.parametrize("write", [*writers.NAVIGATED, writers.png])
def test_fuzzed_logs_give_records_or_a_clear_error(write, sweeps, tmp_path):
    path, random = write(tmp_path / "log", sweeps[:6]), np.random.default_rng(1)
    content, readable = data_file(path).read_bytes(), 0
    start = 65_664 * (write is writers.logdoc)
    tracemalloc.start()
    for _ in range(100):
        data_file(path).write_bytes(content[:start] + mutated(content[start:], random))
        try:
            readable += bool(pings_in(path))
        except InputError as error:
            assert str(path) in str(error)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert readable or write is writers.png


@pytest.mark.parametrize("write", writers.NAVIGATED)
def test_fuzzed_logs_do_not_upset_the_core(write, sweeps, tmp_path):
    path, random = write(tmp_path / "log", sweeps[:80]), np.random.default_rng(2)
    content = data_file(path).read_bytes()
    for _ in range(15):
        data_file(path).write_bytes(content[:1024] + mutated(content[1024:], random, edits=400))
        assert "sidewatch failed" not in sidewatch("replay", path).err


@pytest.mark.parametrize(
    "content", [b"", b"PK\x03\x04" + bytes(4000), b"{\\rtf1 a letter}" * 200, b"\x89PNG broken"]
)
def test_empty_and_foreign_files_get_one_line(content, tmp_path):
    (tmp_path / "survey.xtf").write_bytes(content)
    result = sidewatch("replay", tmp_path / "survey.xtf")
    assert result.status == 1
    assert len(result.err.splitlines()) == 1
    assert "survey.xtf" in result.err


def test_starboard_only_svlog_without_navigation(survey, sweeps, tmp_path):
    lone = [Sweep(type(sweep.pose)(sweep.pose.time_s), sweep.pings[1:]) for sweep in sweeps]
    contacts = replayed(writers.svlog(tmp_path / "log", lone))
    assert_finds_by_range(contacts, survey.truth()[1::2])
    assert all(contact["latitude"] is None for contact in contacts)
