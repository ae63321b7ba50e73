"""These files stand for what users have kept. Add a folder for each new version, and never rewrite one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from onboard.detect.verifier import Verifier
from onboard.vehicle import store
from tests.support import sidewatch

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
    ((contact, (look,)),) = stored.contacts
    assert (contact.id, contact.latitude, contact.height_m, look.ping) == (1, 47.0000356, 0.56, 132)
    assert store.ENDED_AT in stored.facts


def test_verifier_weights():
    chips = np.linspace(-1, 1, 2048, dtype=np.float32).reshape(1, 32, 64)
    assert Verifier(VERSION_1 / "verifier.npz").logits(chips) == pytest.approx([0.114], abs=1e-3)
