import shutil
import sys
import time
from argparse import Namespace
from typing import NoReturn

import msgspec

from onboard.bus.subscriber import Fields, Subscriber
from onboard.desk.text import contact_table, number, printable
from onboard.schema.topics import STATUS

_REDRAW_S = 0.25
_SILENT_S = 3.0
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def health_lines(status: Fields) -> list[str]:
    """A status, as the terminal shows it."""
    milliseconds = [None if status[key] is None else 1000 * status[key] for key in ("tile_s", "budget_s")]
    lines = [
        f"effort {status['effort']}, tile {number(milliseconds[0], 1)} ms of {number(milliseconds[1], 0)}"
    ]
    if "links" in status:
        disk, age_s = status["disk"], status["navigation_age_s"]
        rates = ", ".join(f"{side} {rate_hz:g}/s" for side, rate_hz in status["ping_rate_hz"].items())
        lines[0] += f"; pings {rates}, {status['dropped_pings']} dropped; navigation " + (
            "none" if age_s is None else f"{age_s:.1f} s old"
        )
        lines.append(
            "; ".join(
                f"{name} {link['state']}" + " (pinging slowly)" * (link["mode"] == "slow")
                for name, link in status["links"].items()
            )
        )
        recording = (
            "recording" if disk["recording"] else f"NOT RECORDING ({disk['recording_error'] or 'turned off'})"
        )
        lines.append(
            f"{recording}, {number(disk['free_mb'], 0)} MB free"
            + (f"; NOT STORING ({disk['store_error']})" if disk["store_error"] else "")
        )
    return lines


def _show_live(subscriber: Subscriber, endpoint: str) -> NoReturn:
    status, heard_s, drawn_s = None, 0.0, 0.0
    while True:
        if received := subscriber.receive(_REDRAW_S):
            heard_s, status = time.monotonic(), received[1] if received[0] == STATUS else status
        if (now_s := time.monotonic()) - drawn_s < _REDRAW_S:
            continue
        drawn_s, (width, height) = now_s, shutil.get_terminal_size()
        state = status["state"] if status else "waiting"
        if state in ("running", "replaying") and now_s - heard_s > _SILENT_S:
            state = f"SILENT for {now_s - heard_s:.0f} s"
        contacts = list(subscriber.contacts.values())
        lines = [
            f"{endpoint}: {state}, {len(contacts)} contacts",
            *(health_lines(status) if status else ()),
            "",
        ]
        lines += contact_table(contacts[-max(height - len(lines) - 2, 1) :]).splitlines()
        print(
            _HOME + "".join(f"{printable(line)[:width]}{_CLEAR_LINE}\n" for line in lines),
            end=_CLEAR_BELOW,
            flush=True,
        )


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    with Subscriber(arguments.endpoint, arguments.keys) as subscriber:
        if sys.stdout.isatty() and not arguments.json:
            _show_live(subscriber, arguments.endpoint)
        for topic, message in subscriber:
            print(msgspec.json.encode({"topic": topic} | message).decode(), flush=True)
    return 0
