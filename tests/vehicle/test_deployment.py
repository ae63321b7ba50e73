import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

from onboard.schema.config import load_config
from onboard.vehicle.devices import plan_sources

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", sorted((CHECKOUT / "systemd").iterdir()), ids=lambda path: path.stem)
def test_each_unit_passes_systemd_analyze(path, program, tmp_path):
    unit = path.read_text()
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


def refusal_of_the_installer(root, **environment):
    result = subprocess.run(
        [CHECKOUT / "deploy/install.sh", "--root", root, "--wheels", root],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert not (root / "opt").exists()
    return result.stderr


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_the_installer_refuses_a_python_that_the_service_could_not_see(tmp_path):
    python = script(tmp_path / "home/pi/.pyenv/python", 'echo "$0"')
    refusal = refusal_of_the_installer(tmp_path, PYTHON=str(python))
    assert "is under a home folder" in refusal
    assert "PYTHON=/path/to/python" in refusal


def test_the_installer_refuses_a_32_bit_system(tmp_path):
    folder = script(tmp_path / "bin/getconf", "echo 32").parent
    refusal = refusal_of_the_installer(tmp_path, PYTHON=sys.executable, PATH=f"{folder}:{os.environ['PATH']}")
    assert "Flash a 64-bit image" in refusal


def test_what_is_declared_is_what_is_imported():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = {
        re.match(r"[\w-]+", line)[0]
        for line in chain(project["dependencies"], *map(extras.get, ("desk", "train", "moos", "mavlink")))
    } - {"tzdata", "msgpack"}  # zoneinfo reads one, and the examples in the docs import the other
    modules = {
        name.partition(".")[0]
        for package in ("drivers", "onboard")
        for path in (CHECKOUT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [one.name for one in node.names])
    } - {*sys.stdlib_module_names, "drivers", "onboard"}
    modules = {
        name for name in modules if name != "rclpy" and not name.endswith("_msgs")
    }  # these come with ROS
    owners = packages_distributions()
    assert {owners.get(name, [name])[0].lower().replace("_", "-") for name in modules} == declared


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
