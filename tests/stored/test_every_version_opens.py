"""These files stand for what users have kept. Add a folder for each new version, and never rewrite one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from onboard.desk.learning.frames import find_frames
from onboard.desk.learning.strips import Kind, sides_of
from onboard.detect.weights import load_weights
from onboard.schema.config import StorageConfig
from onboard.vehicle import journal, recording, store
from onboard.vehicle.ledger import read_ledger
from onboard.vehicle.missions import Missions
from tests.support import assert_finds, replayed, sidewatch

VERSION_1, VERSION_2 = (Path(__file__).with_name(f"version-{number}") for number in (1, 2))


def test_a_recording():
    result = sidewatch("replay", "--json", VERSION_1 / "recording.mcap")
    (contact,) = result.contacts
    assert "skipped" not in result.err
    assert (contact["source"], contact["ping"]) == ("tcp://127.0.0.1:51210", pytest.approx(132, abs=3))
    assert (contact["latitude"], contact["longitude"]) == pytest.approx((47.000036, -4.999882), abs=5e-6)


def test_a_contact_store(tmp_path):
    shutil.copy(VERSION_1 / store.FILE_NAME, tmp_path)
    stored = store.load(tmp_path)
    (filed,) = stored.contacts.values()
    contact, (look,) = filed.contact, filed.looks
    assert (contact.id, contact.latitude, contact.height_m, look.ping) == (1, 47.0000356, 0.56, 132)
    assert store.ENDED_AT in stored.facts


def test_verifier_weights(survey, simulated_log, tmp_path):
    seen = np.linspace(-1, 1, 2048).reshape(32, 64)
    standard = (8 * seen / np.maximum(1 - np.abs(seen), 1e-9)).astype(np.float32)
    assert load_weights(VERSION_1 / "verifier.npz").verifier.run(standard)[0] == pytest.approx(
        0.114, abs=1e-3
    )
    (tmp_path / "old.toml").write_text(f'[detect]\nweights = "{VERSION_1 / "trained-verifier.npz"}"')
    contacts = replayed(simulated_log, "--config", tmp_path / "old.toml")
    assert_finds(contacts, survey.truth())
    assert contacts != replayed(simulated_log)


def test_a_review():
    (frame,) = find_frames([VERSION_1 / "review.json"])
    assert (len(frame.boxes), len(frame.rejected)) == (1, 1)
    kinds = [patch.kind for side in sides_of(frame) for patch in side.patches]
    assert {Kind.REAL_OBJECT, Kind.REJECTED} <= set(kinds)


def test_a_mission_of_the_first_release_resumes_whole(tmp_path):
    (folder := tmp_path / "0001-20260101T000000Z").mkdir()
    shutil.copy(VERSION_1 / store.FILE_NAME, folder)
    before = store.load(folder).contacts
    with closing(sqlite3.connect(folder / store.FILE_NAME)) as database, database:
        database.execute("DELETE FROM mission")
    mission = Missions(StorageConfig(directory=str(tmp_path))).resume()
    mission.end()
    assert (mission.folder, mission.book.next_id) == (folder, 2)
    assert (
        store.load(folder).contacts
        == before
        == {one.contact.id: one for one in journal.read(folder / journal.FILE_NAME, journal.Filed)}
    )


def test_a_mission_of_version_2(tmp_path):
    folder = shutil.copytree(VERSION_2 / "mission", tmp_path / "mission")
    (filed,) = journal.read(folder / journal.FILE_NAME, journal.Filed)
    assert store.read_database(folder / store.FILE_NAME).contacts == {1: filed}
    assert (read_ledger(folder).next_id, recording.filed_in(next(folder.glob("*.mcap")))) == (2, [filed])
    (contact,) = replayed(folder)
    assert (contact["id"], contact["ping"]) == (1, pytest.approx(filed.contact.ping, abs=3))


def test_weights_of_version_2(survey, simulated_log, tmp_path):
    (tmp_path / "own.toml").write_text(f'[detect]\nweights = "{VERSION_2 / "weights.npz"}"')
    assert_finds(replayed(simulated_log, "--config", tmp_path / "own.toml"), survey.truth())
