"""The one table that names each make of sonar. Its modules load only when they are needed."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Make(NamedTuple):
    """A log's module has `recognises` and `read`. A live driver's has `connections`."""

    log_format: str | None = None
    log_module: str | None = None
    suffixes: tuple[str, ...] = ()  # a file so named is refused, and not passed over, if it is no log
    driver: str | None = None
    driver_module: str | None = None
    simulator: str | None = None  # its twin in drivers.simulator.devices
    is_commanded: bool = True
    gives_depth: bool = False
    settings: tuple[str, ...] = ()  # those that its driver sends, beside the range


# Logs are tried in this order.
MAKES = (
    Make("XTF", "xtf", (".xtf",)),
    Make(
        "JSF",
        "jsf",
        (".jsf",),
        "edgetech",
        "edgetech",
        "SimulatedEdgeTech",
        gives_depth=True,
        settings=("frequency",),
    ),
    Make(
        "svlog",
        "svlog",
        (".svlog", ".svlz"),
        "omniscan450",
        "omniscan",
        "SimulatedOmniscan",
        settings=("gain",),
    ),
    Make(
        "872",
        "imagenex",
        (".872",),
        "imagenex872",
        "imagenex",
        "SimulatedImagenex",
        settings=("frequency", "gain"),
    ),
    Make("logdoc", "starfish", (".logdoc",)),
    Make("Humminbird", "humminbird"),
    Make(
        "dvs",
        "deepvision",
        (".dvs",),
        "deepvision",
        "deepvision",
        "SimulatedDeepVision",
        settings=("frequency",),
    ),
    Make("picture", "picture"),
    Make(
        driver="zeromq",
        driver_module="zeromq",
        simulator="SimulatedPublisher",
        is_commanded=False,
        gives_depth=True,
    ),
)
DRIVERS = {make.driver: make for make in MAKES if make.driver}
LOG_SUFFIXES = frozenset(suffix for make in MAKES for suffix in make.suffixes)


def module_named(name: str | None) -> ModuleType:
    """One of drivers.sonar."""
    return import_module(f"drivers.sonar.{name}")
