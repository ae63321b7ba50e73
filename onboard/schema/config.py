"""The configuration file: its tables, and errors that name the key and the fix."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from charset_normalizer import from_bytes
from msgspec import Meta, field, inspect

from drivers.makes import DRIVERS
from drivers.records import InputError
from onboard.schema.settings import (
    CoverageSettings,
    DetectSettings,
    NavigationSettings,
    Section,
    Settings,
    SwathSettings,
)
from onboard.schema.topics import DEFAULT_ENDPOINT

if TYPE_CHECKING:
    Driver = str
else:
    Driver = Literal[tuple(DRIVERS)]
_LARGEST_FILE_BYTES = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class SonarConfig(Section, frozen=True):
    """The [sonar] table."""

    driver: Annotated[Driver | None, Meta(description="The make of sonar. Needed by `run`.")] = None
    port: Annotated[
        str | None, Meta(description="Omniscan: the device that looks to port, as `tcp://HOST:PORT`.")
    ] = None
    starboard: Annotated[str | None, Meta(description="Omniscan: the device that looks to starboard.")] = None
    address: Annotated[
        str | None, Meta(description="Every other driver: the device, or EdgeTech's command port.")
    ] = None
    data_address: Annotated[
        str | None, Meta(description="EdgeTech: the data port, if it is not the command port plus one.")
    ] = None
    range_m: Annotated[
        Annotated[float, Meta(ge=1, le=600)] | None,
        Meta(
            description="Slant range of one side. Needed unless the pings state it and the sonar is "
            "not commanded."
        ),
    ] = None
    samples: Annotated[
        Annotated[int, Meta(ge=16, le=4000)] | None,
        Meta(
            description="Samples a side. Omniscan takes 200 to 1200 (default 1200); DeepVision "
            "defaults to 500."
        ),
    ] = None
    gain: Annotated[
        Annotated[int, Meta(ge=0, le=100)] | None,
        Meta(description="Omniscan 0 to 7 (default automatic); Imagenex 0 to 100 (default 40)."),
    ] = None
    frequency: Annotated[
        Literal["high", "low"], Meta(description="Which band of a dual-frequency sonar or log to search.")
    ] = "high"
    sound_speed_m_s: Annotated[
        float,
        Meta(ge=1300, le=1800, description="Sent to an Omniscan, and used where EdgeTech pings carry none."),
    ] = 1500.0
    listen_only: Annotated[bool, Meta(description="Send the sonar nothing: another program controls it.")] = (
        False
    )
    autostart: Annotated[
        bool, Meta(description="Ping from start-up. If false, wait for a `start` request.")
    ] = True
    min_depth_m: Annotated[
        Annotated[float, Meta(ge=0, le=1000)] | None,
        Meta(description="Do not ping while navigation says that the vehicle is shallower."),
    ] = None
    dry_after_s: Annotated[
        float, Meta(ge=1, le=3600, description="Ping slowly after this long with no seabed in range.")
    ] = 120.0
    forward_m: Annotated[
        float,
        Meta(ge=-500, le=500, description="How far the transducers are ahead of the navigation reference."),
    ] = 0.0
    starboard_m: Annotated[
        float, Meta(ge=-100, le=100, description="How far their midpoint is to starboard of it.")
    ] = 0.0
    yaw_deg: Annotated[float, Meta(ge=-180, le=180, description="How far they are turned clockwise.")] = 0.0


class NavigationInput(Section, frozen=True):
    """One [[navigation.inputs]] table."""

    driver: Annotated[Literal["nmea", "mavlink", "zeromq"], Meta(description="The protocol.")]
    address: Annotated[
        str,
        Meta(
            description="`serial:///dev/NAME?baud=RATE`, `udp://ADDRESS:PORT` to listen, "
            "`tcp://HOST:PORT`, or a ZeroMQ endpoint."
        ),
    ]
    system_id: Annotated[
        Annotated[int, Meta(ge=1, le=255)] | None,
        Meta(description="The MAVLink system to follow. Without it, the autopilot is told by its heartbeat."),
    ] = None


class NavigationConfig(NavigationSettings, frozen=True):
    """The [navigation] table."""

    inputs: Annotated[
        tuple[NavigationInput, ...],
        Meta(description="One `[[navigation.inputs]]` table for each source of poses, best first."),
    ] = ()


class BudgetConfig(Section, frozen=True):
    """The [budget] table."""

    share: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(
            description="A tile's deadline, as a share of the time its pings took. `run` defaults to "
            "0.25; `replay` to no deadline."
        ),
    ] = None


class PublishConfig(Section, frozen=True):
    """The [publish] table."""

    endpoint: Annotated[str, Meta(description="Where messages are published.")] = DEFAULT_ENDPOINT
    requests: Annotated[
        str | None, Meta(description="Where requests are answered. By default the next port up.")
    ] = None
    keys: Annotated[str | None, Meta(description="A folder from `sidewatch keys`. Turns on CURVE.")] = None
    insecure: Annotated[bool, Meta(description="Allow an address other than loopback without keys.")] = False


class StorageConfig(Section, frozen=True):
    """The [storage] table."""

    directory: Annotated[
        str,
        Meta(
            min_length=1,
            description="Missions are kept here. A relative path starts from the working directory.",
        ),
    ] = "mission-data"
    record: Annotated[bool, Meta(description="Record raw pings and poses.")] = True
    file_mb: Annotated[
        float, Meta(ge=0.1, le=100_000, description="Start a new recording file at this size.")
    ] = 256.0
    reserve_mb: Annotated[float, Meta(ge=0, description="Stop recording when less than this is free.")] = (
        500.0
    )
    mission_idle_s: Annotated[
        float, Meta(ge=1, description="A mission ends after this long without pings.")
    ] = 21_600.0


class Config(Section, frozen=True):
    """A whole configuration file."""

    sonar: SonarConfig = field(default_factory=SonarConfig)
    navigation: NavigationConfig = field(default_factory=NavigationConfig)
    swath: SwathSettings = field(default_factory=SwathSettings)
    detect: DetectSettings = field(default_factory=DetectSettings)
    coverage: CoverageSettings = field(default_factory=CoverageSettings)
    budget: BudgetConfig = field(default_factory=BudgetConfig)
    publish: PublishConfig = field(default_factory=PublishConfig)
    storage: StorageConfig = field(default_factory=StorageConfig)

    def settings(self) -> Settings:
        """The part that the core needs."""
        navigation = {name: getattr(self.navigation, name) for name in NavigationSettings.__struct_fields__}
        return Settings(
            swath=self.swath,
            navigation=NavigationSettings(**navigation),
            detect=self.detect,
            coverage=self.coverage,
        )


def _bare(kind: inspect.Type) -> inspect.Type:
    """A type without its metadata, and without the None that only means "not set"."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        return _bare(next(member for member in kind.types if not isinstance(member, inspect.NoneType)))
    return kind


def allowed_values(kind: inspect.Type) -> str:
    """What a key of this type accepts, in words."""
    match kind := _bare(kind):
        case inspect.LiteralType():
            return "one of " + ", ".join(f'"{value}"' for value in kind.values)
        case inspect.FloatType() | inspect.IntType():
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            low = f"above {kind.gt:g}" if kind.gt is not None else f"from {kind.ge:g}"
            return f"{noun} {low}" + (f" to {kind.le:g}" if kind.le is not None else " up")
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text in quotes"
        case inspect.VarTupleType():
            return "a list of [[tables]]"
    return "a [table]"


def declared_keys(table: type = Config, prefix: str = "") -> Iterator[tuple[str, inspect.Field]]:
    """Every table and key, by its dotted name."""
    info = inspect.type_info(table)
    for declared in info.fields if isinstance(info, inspect.StructType) else ():
        yield prefix + declared.name, declared
        kind = _bare(declared.type)
        kind = kind.item_type if isinstance(kind, inspect.VarTupleType) else kind
        if isinstance(kind, inspect.StructType):
            yield from declared_keys(kind.cls, f"{prefix}{declared.name}.")


def _explain(error: msgspec.ValidationError) -> str:
    message, _, where = str(error).partition(" - at `$.")
    key, keys = where.rstrip("`"), dict(declared_keys())
    table = ".".join(part.partition("[")[0] for part in key.split("."))
    named = f"{table}.{message.split('`')[1]}".lstrip(".") if "`" in message else table
    if "unknown field" in message:
        elsewhere = [name for name in keys if name.rpartition(".")[2] == named.rpartition(".")[2].lower()]
        close = difflib.get_close_matches(named.lower(), elsewhere or keys, 1, 0 if elsewhere else 0.6)
        return f"{named} is not a setting; " + (
            f"did you mean {close[0]}?" if close else "see docs/configuration.md"
        )
    if "missing required" in message:
        return f"{named} is missing; set it to {allowed_values(keys[named].type)}"
    return f"{key} must be {allowed_values(keys[table].type)}" if table in keys else str(error)


def config_of(tables: dict[str, Any]) -> Config:
    """Raises an InputError that names the key."""
    try:
        return msgspec.convert(tables, Config, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(_explain(error)) from error


def read_text(path: Path, largest_bytes: int = _LARGEST_FILE_BYTES) -> str:
    """A text file, as any editor saves it."""
    with path.open("rb") as file:
        content = file.read(min(largest_bytes, path.stat().st_size or largest_bytes) + 1)
    if len(content) > largest_bytes:
        raise InputError(f"{path}: not a text file of at most {largest_bytes >> 20} MB")
    if (text := from_bytes(content, threshold=1.0, cp_isolation=_ENCODINGS).best()) is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return str(text)


def load_config(path: Path | None) -> Config:
    """Raises an InputError that names the file and the key."""
    if path is None:
        return Config()
    try:
        lines = read_text(path).splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    try:
        return config_of(tomllib.loads("\n".join(lines)))
    except (tomllib.TOMLDecodeError, InputError) as error:
        # Quoting the line shows up characters that an editor hides.
        found = re.search(r"\(at line (\d+)", str(error))
        quoted = f": {lines[int(found[1]) - 1][:80]!r}" if found else ""
        raise InputError(f"{path}: {error}{quoted}") from error
