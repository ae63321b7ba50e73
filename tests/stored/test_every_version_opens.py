"""These files stand for what users have kept. Add a folder for each new version, and never rewrite one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from onboard.detect.weights import load_weights
from onboard.vehicle import store
from tests.support import assert_finds, replayed, sidewatch

VERSION_1 = Path(__file__).with_name("version-1")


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
