import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import drivers
import onboard
from drivers.simulator.scene import SeabedObject
from drivers.simulator.survey import survey_with_objects
from onboard.core.warm_up import warm_up
from tests import reference
from tests.support import write_xtf

# In a process of its own, where no other test has loaded a kernel.
COUNT_KERNELS = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from onboard import Detector, read_log
from onboard.core.warm_up import warm_up

def count():
    return sum(len(item.signatures) for item in gc.get_objects() if type(item).__mro__.count(Dispatcher))

warm_up()
before, detector = count(), Detector()
for record in read_log(sys.argv[1]):
    detector.feed(record)
detector.flush()
print(before, count(), max(contact.length_m for contact in detector.contacts()))
"""


def test_nothing_is_left_to_compile_in_mid_dive(tmp_path):
    survey = survey_with_objects(2, "ripples", length_m=60)
    survey.scene.objects.append(SeabedObject("wreck", -14, 40, 20, 5, 1.3, 10))
    command = [sys.executable, "-c", COUNT_KERNELS, write_xtf(tmp_path / "line.xtf", survey.records())]
    before, after, longest_m = map(float, subprocess.check_output(command).split())
    assert before == after > 0
    assert longest_m > 15


@pytest.mark.parametrize("name", reference.LOGS)
def test_nor_in_a_real_log(name, real_data):
    command = [sys.executable, "-c", COUNT_KERNELS, real_data / "logs" / name]
    before, after, _ = map(float, subprocess.check_output(command).split())
    assert before == after > 0


def test_a_warm_start_leaves_the_compiler_alone_and_can_still_compile_against_what_it_loaded():
    warm_up()
    script = """
import sys, numba, numpy
from onboard.compiled.images import halve
from onboard.core.warm_up import warm_up
warm_up()
assert "numba.np.linalg" not in sys.modules
print(numba.njit(lambda image: halve(image)[0, 0])(numpy.ones((2, 2), "f4")))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0\n"


def test_a_copy_installed_elsewhere_finds_the_kernels_compiled(tmp_path):
    """It is told that they are warm, so systemd would not be asked to wait for them."""
    warm_up()
    for package in (drivers, onboard):
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    program = (
        "import numpy; from onboard.compiled import images; images.halve(numpy.ones((2, 2), 'f4'));"
        "print(images.__file__, len(images.halve.stats.cache_hits), len(images.halve.stats.cache_misses))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == f"{tmp_path}/onboard/compiled/images.py 1 0\n"
