"""The command line. Each command's module loads only when it is run, so that --help is instant."""

import argparse
import atexit
import gc
import io
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from drivers.makes import DRIVERS
from drivers.simulator import NAVIGATION_FAULTS
from onboard.schema.topics import DEFAULT_ENDPOINT, REQUEST_NAMES

_EXTRA_OF = {"matplotlib": "desk", "torch": "train", "pymoos2": "moos", "pymavlink": "mavlink"}


def _between(
    low: float, high: float = math.inf, kind: Callable[[str], float] = float
) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (low <= (value := kind(text)) <= high and math.isfinite(value)):
            raise argparse.ArgumentTypeError(
                f"must be from {low:g} " + (f"to {high:g}" if high < math.inf else "up")
            )
        return value

    return number


def _parents() -> dict[str, argparse.ArgumentParser]:
    names = ("config", "geometry", "logs", "jobs", "frames", "bus")
    parents = {name: argparse.ArgumentParser(add_help=False) for name in names}
    parents["config"].add_argument("--config", type=Path, metavar="FILE", help="a TOML configuration")
    add = parents["geometry"].add_argument
    add(
        "--range",
        type=_between(1, 2000),
        metavar="M",
        help="slant range of one side, where the file does not store it (pictures: 30)",
    )
    add(
        "--side", choices=("port", "starboard"), help="marks a one-sided picture; port has nadir on its right"
    )
    add = parents["logs"].add_argument
    add("logs", nargs="+", metavar="LOG", help="logs, waterfall pictures, or folders of them")
    add("--frequency", choices=("high", "low"), help="which band of a dual-frequency log (default: high)")
    parents["jobs"].add_argument(
        "--jobs",
        type=_between(1, 256, int),
        default=os.cpu_count() or 1,
        metavar="N",
        help="processes (default: one a core)",
    )
    add = parents["frames"].add_argument
    add(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="pictures with a .txt of boxes beside each, or a report's review.json",
    )
    add(
        "--partly-labelled",
        action="append",
        default=[],
        metavar="SURVEY",
        help="a folder whose objects are not all labelled",
    )
    add = parents["bus"].add_argument
    add("endpoint", nargs="?", default=DEFAULT_ENDPOINT, metavar="ENDPOINT", help="default: %(default)s")
    add("--keys", type=Path, metavar="DIR", help="CURVE keys, from `sidewatch keys`")
    return parents


def _time_zone(name: str) -> str:
    zoneinfo = import_module("zoneinfo")
    try:
        return str(zoneinfo.ZoneInfo(name))
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise argparse.ArgumentTypeError(
            f"{name!r} is not a known zone; write it like America/Halifax"
        ) from error


def _datum(text: str) -> tuple[float, float]:
    latitude, _, longitude = text.partition(",")
    return _between(-180, 180)(longitude), _between(-90, 90)(latitude)


def _add_bridges(parser: argparse.ArgumentParser, bus: argparse.ArgumentParser) -> None:
    stacks, adders = parser.add_subparsers(dest="stack", metavar="STACK", required=True), {}
    for name, summary, port in (
        ("ros2", "ROS 2", 5561),
        ("moos", "MOOS", 5562),
        ("mavlink", "MAVLink", 5563),
    ):
        add = adders[name] = stacks.add_parser(
            name, help=f"to {summary} (extra: {name})", parents=[bus]
        ).add_argument
        add("--poses", default=f"tcp://127.0.0.1:{port}", metavar="ENDPOINT", help="default: %(default)s")
        add("--insecure", action="store_true", help="allow poses to be published beyond loopback")
        if name != "mavlink":
            add(
                "--datum",
                type=_datum,
                metavar="LAT,LON",
                help="the origin of x and y; in the south, --datum=-33,151",
            )
    add = adders["ros2"]
    add("--odometry", default="odom", metavar="TOPIC", help="default: %(default)s")
    add("--fix", default="fix", metavar="TOPIC", help="a NavSatFix (default: %(default)s)")
    add("--frame", metavar="ID", help="of what is published (default: the odometry's, or else map)")
    add = adders["moos"]
    add("--mission", type=Path, metavar="FILE.moos", help="gives the datum, and where the MOOSDB is")
    add("--host", help="of the MOOSDB (default: localhost)")
    add("--port", type=_between(1, 65_535, int), help="default: 9000")
    add("--utm", action="store_true", help="the mission's x and y follow the UTM grid, and not true north")
    add("--variable", default="UHZ_DETECTION_REPORT", metavar="NAME", help="default: %(default)s")
    add(
        "--obstacles",
        action="store_true",
        help="also post TRACKED_FEATURE, which makes the helm avoid contacts",
    )
    add = adders["mavlink"]
    add("--link", default="udpout://127.0.0.1:14550", metavar="ADDRESS", help="default: %(default)s")
    add("--system-id", type=_between(1, 255, int), default=1, metavar="N", help="the vehicle's (default: 1)")


def build_parser() -> argparse.ArgumentParser:
    """Every command and option."""
    parser = argparse.ArgumentParser(
        prog="sidewatch",
        description="Finds objects on the seabed in side-scan sonar, on the vehicle or on a desk.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands, parents = parser.add_subparsers(dest="command", metavar="COMMAND"), _parents()

    def command(name: str, summary: str, *shared: str) -> Callable[..., argparse.Action]:
        return commands.add_parser(
            name, help=summary, description=summary, parents=[parents[part] for part in shared]
        ).add_argument

    add = command(
        "demo", "run a simulated survey through the detector and ZeroMQ, and compare with the truth"
    )
    add("--search", action="store_true", help="steer a simulated vehicle by `legs`, until a box is covered")
    add("--seed", type=_between(0, 2**31, int), default=0, help="another seabed")

    add = command("replay", "find the contacts in logs", "logs", "geometry", "config", "jobs")
    add("--json", action="store_true", help="print each contact as a line of JSON")
    add(
        "--min-score",
        type=_between(0, 1),
        metavar="S",
        help="lowest score reported (default 0.5; 0 keeps every candidate)",
    )
    add("--out", type=Path, metavar="DIR", help="write the report, exports and chips here")
    add("--overwrite", action="store_true", help="replace an earlier result in --out")
    add("--mosaic", action="store_true", help="also write mosaic.tif in --out")
    add("--review", type=Path, metavar="FILE", help="carry a report's saved review onto these contacts")
    add(
        "--time-zone",
        type=_time_zone,
        metavar="ZONE",
        help="of logs kept in local time, such as Europe/Lisbon",
    )
    add("--crs", help="the projection of navigation in metres, such as EPSG:32619")
    add("--publish", metavar="ENDPOINT", help=f"publish as the vehicle would, such as on {DEFAULT_ENDPOINT}")
    add("--wait", action="store_true", help="hold until a subscriber has joined")
    add("--speed", type=_between(0.01), metavar="X", help="1 is real time (default: as fast as possible)")
    add(
        "--budget",
        type=_between(1e-6, 1),
        metavar="SHARE",
        help="give each tile this share of its pings' time (default: full effort)",
    )

    command("inspect", "say what a log holds and what replay will assume", "logs", "geometry", "config")

    add = command("listen", "show what is published: a live table in a terminal, JSON lines in a pipe", "bus")
    add("--json", action="store_true", help="JSON lines even in a terminal")

    add = command("request", "ask the vehicle service for something, and print its reply as JSON")
    add("name", choices=REQUEST_NAMES)
    add(
        "words",
        nargs="*",
        metavar="KEY=VALUE",
        help=f"its keys, and an endpoint if it is not {DEFAULT_ENDPOINT}",
    )
    add("--keys", type=Path, metavar="DIR", help="CURVE keys, from `sidewatch keys`")
    add("--plan", type=Path, metavar="FILE", help="also write legs, or a snapshot, as a QGroundControl plan")
    add("--depth", type=_between(0, 11_000), default=0.0, metavar="M", help="of its waypoints (default: 0)")
    add("--overwrite", action="store_true", help="replace an earlier plan")

    _add_bridges(
        commands.add_parser("bridge", help="carry contacts to an autonomy stack, and its poses back"),
        parents["bus"],
    )

    command("run", "run the vehicle service")(
        "--config", type=Path, required=True, metavar="FILE", help="a TOML configuration"
    )
    command("doctor", "check this board: kernels, storage, links and speed", "config")
    command("keys", "make CURVE keys, for publishing beyond loopback")("folder", type=Path, metavar="DIR")

    add = command("recover", "copy a recording that a power cut left open, finished for other MCAP tools")
    add("recording", type=Path, metavar="FILE.mcap")
    add("out", type=Path, metavar="COPY.mcap")
    add("--overwrite", action="store_true", help="replace an earlier copy")

    add = command("export", "write a mission's pings and navigation as XTF, for other tools")
    add("mission", metavar="MISSION", help="its folder, or one recording")
    add("out", type=Path, metavar="FILE.xtf")
    add("--overwrite", action="store_true", help="replace an earlier file")

    add = command("simulate", "write a simulated log with its truth, or play a sonar on a live link")
    add("file", nargs="?", type=Path, metavar="FILE.xtf", help="the log to write (default: simulated.xtf)")
    add(
        "--play",
        choices=DRIVERS,
        help="act as this sonar on loopback or a pseudo-terminal, and print a configuration for it",
    )
    add("--from", dest="log", metavar="LOG", help="play this log instead of a simulated seabed")
    add(
        "--port",
        type=_between(0, 65_000, int),
        default=0,
        help="the first TCP port to play on (default: any free ones)",
    )
    add(
        "--speed",
        type=_between(0.1, 8),
        default=1.0,
        metavar="X",
        help="play as if the vehicle flew this much faster",
    )
    add("--bed", choices=("flat", "ripples", "rocks", "slope", "mixed"), default="flat")
    add("--length", type=_between(5, 100_000), default=200.0, metavar="M", help="of the line (default: 200)")
    add("--range", type=_between(10, 300), default=30.0, metavar="M", help="of one side (default: 30)")
    add("--samples", type=_between(100, 16_384, int), default=600, metavar="N", help="a side (default: 600)")
    add("--objects", type=_between(0, 10_000, int), metavar="N", help="default: one every 25 m")
    add(
        "--lines", type=_between(1, 200, int), default=1, metavar="N", help="fly a lawnmower of so many lines"
    )
    add("--spacing", type=_between(4, 600), metavar="M", help="between lines (default: 0.8 of the range)")
    add("--current", type=_between(-1, 1), default=0.0, metavar="M/S", help="setting east; lines run north")
    add(
        "--fault",
        action="append",
        default=[],
        choices=NAVIGATION_FAULTS,
        help="of navigation; may be repeated",
    )
    add("--drift", type=_between(0, 50), default=8.0, metavar="M", help="the most between lines (default: 8)")
    add("--wreck", action="store_true", help="add a 30 m wreck")
    add("--seed", type=_between(0, 2**31, int), default=0)
    add("--overwrite", action="store_true", help="replace an earlier log")

    add = command("evaluate", "score the detector on labelled frames", "frames", "geometry", "config", "jobs")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="also write the curve and sheets of the worst errors (extra: desk)",
    )
    add("--overwrite", action="store_true", help="replace an earlier result in --out")
    add(
        "--weights",
        metavar="FILE",
        help="weights from `train`; {survey} in the name picks a file for each survey",
    )
    add("--no-verifier", action="store_true", help="score without the networks")

    add = command(
        "train",
        "train the networks and the scorer on labelled frames (extra: train)",
        "frames",
        "geometry",
        "jobs",
    )
    add("--out", type=Path, default=Path("verifier.npz"), metavar="FILE", help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace earlier weights")
    add(
        "--adapt",
        action="store_true",
        help="start from the shipped weights; the default with fewer than 100 objects",
    )
    add(
        "--leave-one-out",
        action="store_true",
        help="also write FILE-SURVEY.npz, trained without each survey in turn",
    )
    add(
        "--steps",
        type=_between(20, 1e6, int),
        metavar="N",
        help="for the verifier; the proposer gets half (default 14000, or 3600 when adapting)",
    )
    add("--seed", type=_between(0, 2**31, int), default=0)
    return parser


def _fail(message: object) -> int:
    print(f"sidewatch: {message}", file=sys.stderr)
    return 1


def _skip_last_collection() -> None:
    # PyTorch's compiler lists its uncollected objects as leaks.
    if "torch" not in sys.modules:
        gc.freeze()


def _module_of(command: str) -> ModuleType:
    """The libraries' objects last until the end, so searching them for garbage only costs time."""
    atexit.register(_skip_last_collection)
    gc.disable()
    try:
        return import_module(f"onboard.commands.{command}")
    finally:
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.version:
        print(import_module("importlib.metadata").version("sidewatch"))
        return 0
    if arguments.command is None:
        parser.print_help()
        return 2
    # numpy's BLAS would start a thread on every core, and nothing here uses it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 whatever the locale
    if threading.current_thread() is threading.main_thread():
        # Leave as after Ctrl-C, taking workers and half-built folders along.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    from drivers.records import InputError
    from onboard.desk.text import printable

    try:
        status: int = _module_of(arguments.command).main(arguments)
        sys.stdout.flush()
    except InputError as error:
        return _fail(printable(str(error)))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(printable(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
    except ModuleNotFoundError as error:
        if error.name == "rclpy":
            return _fail("this needs rclpy: source the setup file of a ROS 2 installation for this Python")
        if error.name not in _EXTRA_OF:
            raise
        return _fail(
            f'this needs {error.name}; in the checkout, run: pip install ".[{_EXTRA_OF[error.name]}]"'
        )
    return status
