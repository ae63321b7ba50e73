import logging
from argparse import Namespace

from drivers.device import address_of
from drivers.records import InputError
from onboard.bridges.frame import LocalFrame
from onboard.bridges.relay import Stack, relay
from onboard.bus.security import is_local
from onboard.bus.subscriber import Subscriber

_MOOS_HOST, _MOOS_PORT = "localhost", 9000


def _moos(arguments: Namespace) -> Stack:
    from pymoos2 import MissionReader

    from onboard.bridges.moos import MoosStack

    datum, mission = arguments.datum, MissionReader(str(arguments.mission or ""))
    if arguments.mission and not datum:
        datum = mission.get_value("LongOrigin", type=float), mission.get_value("LatOrigin", type=float)
        if None in datum:
            raise InputError(f"{arguments.mission}: not a mission file with LatOrigin and LongOrigin")
    host = arguments.host or mission.get_value("ServerHost", _MOOS_HOST)
    port = arguments.port or mission.get_value("ServerPort", _MOOS_PORT, int)
    return MoosStack(host, port, LocalFrame(datum, arguments.utm), arguments.variable, arguments.obstacles)


def _stack(arguments: Namespace, subscriber: Subscriber) -> Stack:
    if arguments.stack == "moos":
        return _moos(arguments)
    if arguments.stack == "ros2":
        from onboard.bridges.ros2 import Ros2Stack

        return Ros2Stack(
            subscriber, LocalFrame(arguments.datum), arguments.frame, arguments.odometry, arguments.fix
        )
    from onboard.bridges.mavlink import MavlinkStack

    return MavlinkStack(
        address_of("--link", arguments.link, ("udpout", "udp", "tcp", "serial")), arguments.system_id
    )


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    if not is_local(arguments.poses) and not arguments.insecure:
        raise InputError(
            f"--poses {arguments.poses} can be reached from other machines: add --insecure to allow it"
        )
    with Subscriber(arguments.endpoint, arguments.keys) as subscriber:
        relay(subscriber, _stack(arguments, subscriber), arguments.poses)
