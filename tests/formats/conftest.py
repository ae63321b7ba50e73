import pytest

from drivers.simulator.sweeps import sweeps_of


@pytest.fixture(scope="session")
def sweeps(records):
    return list(sweeps_of(records))
