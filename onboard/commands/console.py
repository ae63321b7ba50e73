"""What commands share in talking to a person. All of it goes to standard error."""

import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from drivers.records import InputError
from onboard.desk.text import printable

tqdm.monitor_interval = 0  # its thread would be forked into workers
tqdm.set_lock(threading.RLock())  # its own lock starts a process, which would outlive the command


def tell(line: str) -> None:
    """On standard error."""
    print(printable(line), file=sys.stderr, flush=True)


def progress(total: float, label: str, items: Iterable[Any] | None = None, unit: str = "") -> tqdm[Any]:
    """Shown only in a terminal, and only once the work has taken a moment."""
    return tqdm(
        items, label, total, leave=False, disable=None, delay=0.5, unit=unit, unit_scale=unit in ("B", "%")
    )


def compile_if_cold() -> None:
    """Say so first, since it takes a while."""
    from onboard.core.warm_up import COLD_NOTICE, is_cold, warm_up

    if is_cold():
        tell(COLD_NOTICE)
        warm_up()


def refuse_to_overwrite(paths: Iterable[Path], is_allowed: bool) -> None:
    """Raises InputError if any exists, unless that is allowed."""
    for path in paths:
        if path.exists() and not is_allowed:
            raise InputError(f"{path}: already exists; choose another name, or add --overwrite")
