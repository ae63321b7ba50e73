import os
import shutil
from pathlib import Path

import pytest

from drivers.simulator.survey import survey_with_objects
from tests.support import write_xtf


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SIDEWATCH_DATA"):
        pytest.skip("real sonar data is not at hand: set SIDEWATCH_DATA to a folder with logs/ and frames/")
    return Path(os.environ["SIDEWATCH_DATA"]).resolve()


@pytest.fixture(scope="session")
def program():
    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("SIDEWATCH_REQUIRE_TOOLS") else pytest.skip)(
                f"{name} is not installed"
            )
        return path

    return find


@pytest.fixture(scope="session")
def survey():
    return survey_with_objects(4, length_m=80, course_deg=40)


@pytest.fixture(scope="session")
def records(survey):
    return list(survey.records())


@pytest.fixture(scope="session")
def simulated_log(records, tmp_path_factory):
    return write_xtf(tmp_path_factory.mktemp("logs") / "line.xtf", records)
