"""What requests have changed in the configuration, kept with the mission so that a restart obeys it."""

import logging
import os
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from drivers.makes import DRIVERS
from drivers.records import InputError
from onboard.schema.config import Config
from onboard.schema.requests import Configure, Orders
from onboard.vehicle.devices import plan_sources
from onboard.vehicle.files import sync_folder

_log = logging.getLogger(__name__)
FILE_NAME = "orders.json"


def settings_in(config: Config) -> Configure:
    """Those that a request can change."""
    sonar = config.sonar
    return Configure(config.detect.min_score, sonar.range_m, sonar.frequency, sonar.gain)


def _stated(changes: Configure) -> dict[str, object]:
    return {name: value for name, value in asdict(changes).items() if value is not None}


def with_changes(config: Config, changes: Configure) -> Config:
    """Raises InputError if this sonar cannot be run so."""
    sonar = _stated(changes)
    detect = replace(config.detect, min_score=sonar.pop("min_score", config.detect.min_score))
    make = DRIVERS[config.sonar.driver or ""]
    if sonar and (config.sonar.listen_only or not make.is_commanded):
        raise InputError(f"this sonar is only listened to; its own controller sets its {min(sonar)}")
    if others := sonar.keys() - {"range_m", *make.settings}:
        raise InputError(f"the {make.driver} driver has no {min(others)} to set")
    plan_sources(config := replace(config, sonar=replace(config.sonar, **sonar), detect=detect))
    return config


def amended(orders: Orders, request: Configure, config: Config) -> Orders:
    """With this request too. `config` is the file's."""
    return replace(orders, changes=replace(orders.changes, **_stated(request)), over=settings_in(config))


def read_orders(folder: Path, config: Config) -> Orders:
    """A change gives way if the configuration file's own value has been edited since."""
    try:
        orders = msgspec.json.decode((folder / FILE_NAME).read_bytes(), type=Orders)
    except FileNotFoundError:
        return Orders()
    except (OSError, msgspec.DecodeError) as error:
        _log.error(
            "%s cannot be read (%s): the configuration file holds, with no area", folder / FILE_NAME, error
        )
        return Orders()
    now, before = asdict(settings_in(config)), asdict(orders.over)
    changes = replace(orders.changes, **{name: None for name in now if now[name] != before[name]})
    try:
        with_changes(config, changes)
    except InputError as error:
        _log.error("an earlier request no longer holds: %s", error)
        changes = Configure(changes.min_score)
    return replace(orders, changes=changes)


def write_orders(folder: Path, orders: Orders) -> None:
    """Whole or not at all. Raises OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    with (unnamed := folder / f".{FILE_NAME}").open("wb") as file:
        file.write(msgspec.json.encode(orders))
        file.flush()
        os.fsync(file.fileno())
    unnamed.replace(folder / FILE_NAME)
    sync_folder(folder)
