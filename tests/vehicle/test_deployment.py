import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from onboard.schema.config import load_config
from onboard.vehicle.devices import plan_sources

CHECKOUT = Path(__file__).parents[2]


def test_the_unit_passes_systemd_analyze(program, tmp_path):
    unit = (CHECKOUT / "systemd" / "sidewatch.service").read_text()
    (tmp_path / "sidewatch.service").write_text(
        unit.replace("/opt/sidewatch/current/bin/sidewatch", sys.executable)
    )
    result = subprocess.run(
        [program("systemd-analyze"), "verify", tmp_path / "sidewatch.service"], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert "sidewatch" not in result.stderr


@pytest.mark.parametrize(
    "path", sorted((CHECKOUT / "deploy" / "examples").iterdir()), ids=lambda path: path.stem
)
def test_an_example_is_whole_once_its_addresses_are_filled_in(path, tmp_path):
    filled = re.sub(r"(?m)^# (?=(port|starboard|address|driver) = |\[\[)", "", path.read_text())
    (tmp_path / path.name).write_text(filled)
    assert plan_sources(load_config(tmp_path / path.name))[0].is_sonar


@pytest.mark.packaging
def test_every_vehicle_dependency_has_an_aarch64_wheel(tmp_path):
    subprocess.run(
        [CHECKOUT / "deploy" / "fetch-wheels.sh", tmp_path],
        env=os.environ | {"PYTHON": sys.executable},
        check=True,
    )
    assert all(re.search(r"(aarch64|none-any)\.whl$", wheel.name) for wheel in tmp_path.iterdir())
    assert list(tmp_path.glob("numba-*aarch64.whl"))


@pytest.mark.packaging
def test_an_offline_install_runs_the_demo_and_an_upgrade_keeps_config_and_data(tmp_path):
    def run(*command):
        environment = os.environ | {
            "PYTHON": sys.executable,
            "SIDEWATCH_CACHE": str(tmp_path / "var/cache/sidewatch"),
        }
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    run(CHECKOUT / "deploy/fetch-wheels.sh", "wheels", "{}.{}".format(*sys.version_info), os.uname().machine)
    kept = [tmp_path / "etc/sidewatch/sidewatch.toml", tmp_path / "var/lib/sidewatch/mission"]
    run(CHECKOUT / "deploy/install.sh", "--wheels", "wheels", "--root", ".")
    for path in kept:
        path.write_text("mine")
    run(CHECKOUT / "deploy/install.sh", "--wheels", "wheels", "--root", ".")
    assert [path.read_text() for path in kept] == ["mine", "mine"]
    assert "Found 8 of 8" in run(tmp_path / "usr/local/bin/sidewatch", "demo")
    run(tmp_path / "usr/local/bin/sidewatch", "simulate", "--length", "20")
    run(tmp_path / "usr/local/bin/sidewatch", "replay", "simulated.xtf", "--out", "out")
    assert (tmp_path / "out/report/views.js").exists()


@pytest.mark.packaging
def test_an_install_from_a_git_url_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", f"git+{CHECKOUT.as_uri()}"], check=True)
    environment = os.environ | {"SIDEWATCH_CACHE": str(tmp_path / "cache")}
    printed = subprocess.check_output([tmp_path / "bin/sidewatch", "demo"], env=environment, cwd=tmp_path)
    assert b"Found 8 of 8" in printed
