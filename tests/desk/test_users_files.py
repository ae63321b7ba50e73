"""A user's files are never removed, and never passed over in silence."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from drivers.simulator.sweeps import sweeps_of
from onboard.desk.learning.frames import Box, find_frames
from tests.formats.writers import waterfall
from tests.support import assert_finds_by_range, replayed, sidewatch, started, wait_until


def test_overwriting_keeps_the_users_files_among_the_results(simulated_log, tmp_path):
    replayed(simulated_log, "--out", tmp_path)
    mine = [tmp_path / name for name in ("chips/best.png", "chips/99999.png", "report/notes.txt")]
    for path in mine:
        path.write_text("mine")
    replayed(simulated_log, "--out", tmp_path, "--overwrite")
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_logs_beside_an_earlier_result_are_still_replayed(simulated_log, tmp_path):
    (day := tmp_path / "day1").mkdir()
    shutil.copy(simulated_log, day)
    shutil.copy(simulated_log, tmp_path / "day2.xtf")
    replayed(day, "--out", day)
    assert [contact["looks"] for contact in replayed(tmp_path)] == [2] * 4


def test_an_unreadable_folder_is_named_and_fails_the_run(simulated_log, tmp_path, monkeypatch):
    (locked := tmp_path / "locked").mkdir()
    shutil.copy(simulated_log, tmp_path)

    def refusing(function):
        def listing(path):
            # Permissions do not bind root, as whom tests may run.
            if path in (locked, str(locked)):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path)

        return listing

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    result = sidewatch("replay", tmp_path, "--json", "--jobs", 1)
    assert (result.status, len(result.contacts)) == (1, 4)
    assert "locked: " in result.err


def test_sigterm_leaves_no_worker_and_no_half_result(simulated_log, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for number in range(100):
        (logs / f"{number}.xtf").symlink_to(shutil.copy(simulated_log, tmp_path / f"{number}"))
    with started(
        "replay", logs, "--out", tmp_path / "out", "--jobs", 2, stderr=subprocess.DEVNULL
    ) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        workers = wait_until(lambda: found if len(found := children.read_text().split()) == 2 else None, 200)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert not any(Path("/proc", worker).exists() for worker in workers)
    assert not list(tmp_path.glob("out/*"))


def test_a_picture_is_read_as_it_is_displayed(survey, records, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = Image.fromarray(waterfall(list(sweeps_of(records)))).transpose(Image.Transpose.ROTATE_90)
    turned.save(tmp_path / "turned.jpg", exif=exif, quality=95)
    assert_finds_by_range(replayed(tmp_path / "turned.jpg", "--range", 30), survey.truth())


@pytest.mark.parametrize("label", ["0 0.5 0.25 0.25 0.125", "0 0.375 0.1875 0.625 0.25 0.5 0.3125"])
@pytest.mark.parametrize("split", ["", "train"])
def test_yolo_layouts(label, split, tmp_path):
    for tree in ("images", "labels"):
        (tmp_path / tree / split).mkdir(parents=True)
    Image.new("L", (64, 64)).save(tmp_path / "images" / split / "a.png")
    (tmp_path / "labels" / split / "a.txt").write_text(label)
    assert [frame.boxes for frame in find_frames([tmp_path])] == [(Box(0.5, 0.25, 0.25, 0.125),)]
