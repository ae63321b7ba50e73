import os
import platform
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from drivers.reading import Notes
from drivers.records import SOUND_SPEED_M_S, InputError, in_arrival_order
from drivers.simulator.survey import survey_with_objects
from onboard.bus.publisher import Publisher
from onboard.commands.console import compile_if_cold
from onboard.compiled.location import cache_root
from onboard.core.detector import Detector
from onboard.core.warm_up import is_cold, warm_up
from onboard.schema.config import Config, load_config
from onboard.vehicle.devices import plan_sources
from onboard.vehicle.service import DEFAULT_BUDGET_SHARE
from onboard.vehicle.source import SourcePlan

_LISTEN_S = 3.0
_TEST_LINE_M = 60.0


def _kernels() -> str:
    compile_if_cold()
    warm_up()
    if is_cold():
        raise InputError(
            f"{cache_root()} cannot be written, so every start will compile; set SIDEWATCH_CACHE to a "
            "folder that can"
        )
    return f"compiled for {platform.machine()}, in {cache_root()}"


def _storage(config: Config) -> str:
    directory = Path(config.storage.directory).absolute()
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    with tempfile.TemporaryFile(dir=existing) as file:
        file.write(b"x")
        file.flush()
        os.fsync(file.fileno())
    free_mb = shutil.disk_usage(existing).free / 1e6
    if free_mb < config.storage.reserve_mb:
        raise InputError(
            f"{directory} has {free_mb:.0f} MB free, less than storage.reserve_mb, so nothing would "
            "be recorded"
        )
    return f"{directory} can be written, and has {free_mb:.0f} MB free"


def _bus(config: Config) -> str:
    try:
        with closing(Publisher(config.publish)) as publisher:
            return f"can publish on {publisher.endpoint}"
    except InputError as error:
        raise InputError(f"{error} (if the service is running, stop it first)") from error


def _link(plan: SourcePlan) -> str:
    """A sonar is sent nothing, since it may be in air."""
    device = plan.make_device(Notes())
    try:
        with closing(device.connect(plan.is_listen_only)) as link:
            if plan.is_sonar and not plan.is_listen_only:
                return f"{plan.address} opens; it was not started"
            deadline_s = time.monotonic() + _LISTEN_S
            while (now_s := time.monotonic()) < deadline_s:
                if not plan.is_sonar:
                    device.prompt(link, now_s)
                if device.receive(link.read(0.1), now_s):
                    return f"{plan.address} is sending"
    except OSError as error:
        raise InputError(f"{plan.address}: {error.strerror or error}") from error
    raise InputError(f"{plan.address} opens, but sent nothing usable in {_LISTEN_S:g} s")


def _speed(config: Config) -> str:
    range_m = max(config.sonar.range_m or 30.0, 10.0)
    rate_hz, samples = min(20.0, SOUND_SPEED_M_S / 2 / range_m), config.sonar.samples or 1200
    survey = survey_with_objects(
        3,
        length_m=_TEST_LINE_M,
        range_m=range_m,
        altitude_m=range_m / 7,
        samples=samples,
        ping_rate_hz=rate_hz,
    )
    records, detector = list(in_arrival_order(survey.records())), Detector(config.settings())
    started_s = time.perf_counter()
    for record in records:
        detector.feed(record)
    detector.flush()
    share = (time.perf_counter() - started_s) / (survey.length_m / survey.speed_m_s)
    report = (
        f"{1 / share:.0f} times real time on a simulated 2 x {samples} samples at {range_m:g} m "
        f"and {rate_hz:.0f} pings/s"
    )
    if share / 2 > (config.budget.share or DEFAULT_BUDGET_SHARE):
        raise InputError(f"{report}: full effort will not fit the budget")
    return report


def _checks(config: Config, is_configured: bool) -> Iterator[tuple[str, Callable[[], str]]]:
    plans = plan_sources(config) if is_configured else []
    yield "kernels", _kernels
    if is_configured:
        yield "storage", partial(_storage, config)
        yield "bus", partial(_bus, config)
    yield from ((plan.name, partial(_link, plan)) for plan in plans)
    yield "speed", partial(_speed, config)


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    failures = 0
    for name, check in _checks(load_config(arguments.config), arguments.config is not None):
        try:
            print(f"ok    {name:10} {check()}", flush=True)
        except (InputError, OSError) as error:
            print(f"FAIL  {name:10} {error}", flush=True)
            failures += 1
    return 1 if failures else 0
