import logging
import signal
from argparse import Namespace

from drivers.records import InputError
from onboard.schema.config import load_config
from onboard.vehicle import systemd
from onboard.vehicle.devices import plan_sources

_LONGEST_COMPILE_US = 1_800_000_000


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    config = load_config(arguments.config)
    try:
        plan_sources(config)
    except InputError as error:
        raise InputError(f"{arguments.config}: {error}") from error

    from onboard.compiled.memory import less_collecting
    from onboard.core.warm_up import COLD_NOTICE, is_cold, warm_up
    from onboard.vehicle.service import Service

    # Always, since numba may find its own reasons to compile again.
    systemd.notify(f"EXTEND_TIMEOUT_USEC={_LONGEST_COMPILE_US}")
    if is_cold():
        logging.info(COLD_NOTICE)
        systemd.notify(f"STATUS={COLD_NOTICE}")
    warm_up()
    service = Service(config)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: service.stop())
    with less_collecting():
        service.run()
    return 0
