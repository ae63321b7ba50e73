"""From the configuration to the devices to be read."""

from collections.abc import Callable
from functools import partial

from drivers.clock import SharedOffset
from drivers.device import Connection, Device, SonarSetup, address_of
from drivers.makes import DRIVERS, module_named
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.navigation.nmea import NmeaReceiver
from drivers.reading import Notes
from drivers.records import InputError, Mount
from drivers.sonar.zeromq import POSE_TOPIC, subscription
from onboard.schema.config import Config, NavigationInput, SonarConfig
from onboard.vehicle.source import SourcePlan

_ADDRESS_KEYS = ("port", "starboard", "address", "data_address")


def _setup_of(sonar: SonarConfig) -> SonarSetup:
    addresses = {key: text for key in _ADDRESS_KEYS if (text := getattr(sonar, key))}
    return SonarSetup(
        sonar.range_m or 0.0,
        sonar.samples,
        sonar.frequency,
        sonar.gain,
        sonar.sound_speed_m_s,
        sonar.listen_only,
        addresses,
    )


def _navigation_device(index: int, source: NavigationInput) -> Callable[[Notes], Device]:
    key = f"navigation.inputs[{index}].address"
    if source.system_id and source.driver != "mavlink":
        raise InputError(f"navigation.inputs[{index}].system_id is only for the mavlink driver")
    if source.driver == "zeromq":
        return subscription(key, source.address, (POSE_TOPIC,)).make_device
    receiver = (
        NmeaReceiver if source.driver == "nmea" else partial(MavlinkReceiver, system_id=source.system_id)
    )
    return partial(receiver, address_of(key, source.address, ("serial", "udp", "tcp")))


def plan_sources(config: Config) -> list[SourcePlan]:
    """The sonar's links, and then navigation's. Raises an InputError that names the key at fault."""
    sonar, inputs = config.sonar, config.navigation.inputs
    if sonar.driver is None:
        raise InputError(
            "sonar.driver is missing; set it to one of " + ", ".join(f'"{name}"' for name in DRIVERS)
        )
    make, mount = DRIVERS[sonar.driver], Mount(sonar.forward_m, sonar.starboard_m, sonar.yaw_deg)
    connections: list[Connection] = module_named(make.driver_module).connections(_setup_of(sonar))
    if (
        sonar.min_depth_m is not None
        and not make.gives_depth
        and all(source.driver == "nmea" for source in inputs)
    ):
        raise InputError(
            "sonar.min_depth_m needs the vehicle's depth; "
            "add a mavlink or zeromq table under [[navigation.inputs]]"
        )
    is_listen_only = sonar.listen_only or not make.is_commanded
    # Only a program that publishes pings can stamp poses on the same clock.
    clock = None if make.is_commanded else SharedOffset()
    # What the sonar itself says of navigation comes after every input that was configured.
    return [
        SourcePlan(*connection, True, is_listen_only, mount, sonar.dry_after_s, len(inputs) or None, clock)
        for connection in connections
    ] + [
        SourcePlan(
            f"{source.driver}{index or ''}",
            source.address,
            _navigation_device(index, source),
            is_sonar=False,
            input_rank=index,
            clock=clock if source.driver == "zeromq" else None,
        )
        for index, source in enumerate(inputs)
    ]
