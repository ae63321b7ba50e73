"""The public API. Names load on first use, so that `sidewatch --help` need not import numba."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drivers.logs import read_log
    from drivers.reading import ReadOptions
    from drivers.records import InputError, Ping, Pose
    from onboard.bus.subscriber import Subscriber
    from onboard.core.detector import Detector
    from onboard.schema.messages import Contact, ContactChip, Coverage
    from onboard.schema.settings import DetectSettings, Settings

__all__ = [
    "Contact",
    "ContactChip",
    "Coverage",
    "DetectSettings",
    "Detector",
    "InputError",
    "Ping",
    "Pose",
    "ReadOptions",
    "Settings",
    "Subscriber",
    "read_log",
]
_HOMES = {
    "drivers.logs": ("read_log",),
    "drivers.reading": ("ReadOptions",),
    "drivers.records": ("InputError", "Ping", "Pose"),
    "onboard.bus.subscriber": ("Subscriber",),
    "onboard.core.detector": ("Detector",),
    "onboard.schema.messages": ("Contact", "ContactChip", "Coverage"),
    "onboard.schema.settings": ("DetectSettings", "Settings"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'onboard' has no attribute {name!r}")
