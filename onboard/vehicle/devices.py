"""From the configuration to the devices to be read, with each driver's own demands on it."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

from drivers.device import Device, SonarSetup
from drivers.links import Address
from drivers.navigation.mavlink import MavlinkReceiver
from drivers.navigation.nmea import NmeaReceiver
from drivers.reading import Notes
from drivers.records import SIDES, InputError, Mount
from drivers.sonar import deepvision, edgetech, imagenex, omniscan
from drivers.sonar.zeromq import PING_TOPIC, POSE_TOPIC, ZeroMqInput
from onboard.config import Config, NavigationInput, SonarConfig
from onboard.vehicle.source import SourcePlan

Maker = Callable[[Notes], Device]


def _refuse(key: str, fix: str) -> NoReturn:
    raise InputError(f"{key} {fix}")


def _address(key: str, text: str | None, schemes: tuple[str, ...]) -> Address:
    forms = " or ".join(
        "serial:///dev/NAME?baud=RATE" if scheme == "serial" else f"{scheme}://HOST:PORT"
        for scheme in schemes
    )
    if text is None:
        _refuse(key, f"is missing; set it to the device's address, as {forms}")
    try:
        address = Address.parse(text)
    except InputError:
        address = None
    if address is None or address.scheme not in schemes:
        _refuse(key, f"must be written as {forms}, not {text!r}")
    return address


def _subscription(key: str, text: str | None, topics: tuple[bytes, ...]) -> Maker:
    if not (text and text.startswith("ipc://")):
        _address(key, text, ("tcp",))
    return partial(ZeroMqInput, text or "", topics=topics)


def _omniscans(sonar: SonarConfig, setup: SonarSetup) -> dict[str, tuple[str, Maker]]:
    if sonar.address or not (sonar.port or sonar.starboard):
        _refuse(
            "sonar.port",
            "or sonar.starboard is needed, and not sonar.address: an Omniscan is one device a side, as tcp://HOST:PORT",
        )
    if sonar.port == sonar.starboard:
        _refuse(
            "sonar.starboard", "is the same as sonar.port; give each device's own address, or leave one out"
        )
    if not omniscan.FEWEST_SAMPLES <= (sonar.samples or omniscan.MOST_SAMPLES) <= omniscan.MOST_SAMPLES:
        _refuse(
            "sonar.samples",
            f"must be from {omniscan.FEWEST_SAMPLES} to {omniscan.MOST_SAMPLES} for an Omniscan",
        )
    if (sonar.gain or 0) > 7:
        _refuse("sonar.gain", "must be from 0 to 7 for an Omniscan; leave it out for automatic gain")
    return {
        side: (
            text,
            partial(omniscan.Omniscan, _address(f"sonar.{side}", text, ("tcp",)), setup=setup, side=side),
        )
        for side in SIDES
        if (text := getattr(sonar, side))
    }


def _sonar_devices(sonar: SonarConfig) -> dict[str, tuple[str, Maker]]:
    if sonar.driver is None:
        _refuse(
            "sonar.driver",
            'is missing; set it to "omniscan450", "edgetech", "imagenex872", "deepvision" or "zeromq"',
        )
    states_range = sonar.driver == "zeromq" or (sonar.listen_only and sonar.driver != "deepvision")
    if sonar.range_m is None and not states_range:
        _refuse("sonar.range_m", "is missing; set it to the slant range of one side in metres, such as 30")
    setup = SonarSetup(
        sonar.range_m or 0.0, sonar.samples, sonar.frequency, sonar.gain, sonar.sound_speed_m_s
    )
    if sonar.driver == "omniscan450":
        return _omniscans(sonar, setup)
    if sonar.port or sonar.starboard:
        _refuse("sonar.port", f"and sonar.starboard are for an Omniscan; {sonar.driver} takes sonar.address")
    maker: Maker
    if sonar.driver == "edgetech":
        data = _address("sonar.data_address", sonar.data_address, ("tcp",)) if sonar.data_address else None
        maker = partial(
            edgetech.EdgeTech, _address("sonar.address", sonar.address, ("tcp",)), setup=setup, data=data
        )
    elif sonar.driver == "imagenex872":
        if sonar.listen_only:
            _refuse(
                "sonar.listen_only",
                "cannot work with an Imagenex 872, which only answers requests; pass its pings in "
                "with the zeromq driver",
            )
        if sonar.range_m not in imagenex.PERIODS_MS:
            _refuse(
                "sonar.range_m",
                f"must be one of {', '.join(map(str, imagenex.PERIODS_MS))} for an Imagenex 872",
            )
        maker = partial(imagenex.Imagenex, _address("sonar.address", sonar.address, ("tcp",)), setup=setup)
    elif sonar.driver == "deepvision":
        address = _address("sonar.address", sonar.address, ("serial",))
        if address.baud not in (None, *deepvision.BAUD_CODES):
            _refuse(
                "sonar.address",
                f"must have a baud of {', '.join(map(str, deepvision.BAUD_CODES))} for a DeepVision",
            )
        maker = partial(deepvision.DeepVision, address, setup=setup)
    else:
        maker = _subscription("sonar.address", sonar.address, (PING_TOPIC, POSE_TOPIC))
    return {"sonar": (sonar.address or "", maker)}


def _navigation_device(index: int, source: NavigationInput) -> Maker:
    key = f"navigation.inputs[{index}].address"
    if source.driver == "zeromq":
        return _subscription(key, source.address, (POSE_TOPIC,))
    return partial(
        NmeaReceiver if source.driver == "nmea" else MavlinkReceiver,
        _address(key, source.address, ("serial", "udp", "tcp")),
    )


def plan_sources(config: Config) -> list[SourcePlan]:
    sonar = config.sonar
    is_listen_only = sonar.listen_only or sonar.driver == "zeromq"
    mount = Mount(sonar.forward_m, sonar.starboard_m, sonar.yaw_deg)
    plans = [
        SourcePlan(name, address, maker, True, is_listen_only, mount, sonar.dry_after_s)
        for name, (address, maker) in _sonar_devices(sonar).items()
    ]
    if (
        sonar.min_depth_m is not None
        and all(source.driver == "nmea" for source in config.navigation.inputs)
        and sonar.driver != "edgetech"
    ):
        _refuse(
            "sonar.min_depth_m",
            "needs the vehicle's depth; add a mavlink or zeromq table under [[navigation.inputs]]",
        )
    for index, source in enumerate(config.navigation.inputs):
        plans.append(
            SourcePlan(
                f"{source.driver}{index or ''}",
                source.address,
                _navigation_device(index, source),
                is_sonar=False,
            )
        )
    return plans
