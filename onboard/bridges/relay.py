"""The loop that every bridge runs: sidewatch's messages out to a stack, and the stack's poses in."""

import time
from collections.abc import Iterable
from contextlib import closing
from typing import NoReturn, Protocol

import zmq

from drivers.records import InputError, Pose
from drivers.sonar.zeromq import POSE_TOPIC
from drivers.wire import encode_pose
from onboard.bus.subscriber import Fields, Subscriber
from onboard.schema.topics import COVERAGE, DETECTION, STATUS

_TURN_S, _HEALTH_EVERY_S, _SILENT_S = 0.02, 1.0, 4.0
_MESSAGES_A_TURN = 200


class Stack(Protocol):
    """One autonomy stack's end of a bridge."""

    def poll(self) -> Iterable[Pose]:
        """Do whatever is due, without waiting. Returns the poses that have come."""

    def show_contacts(self, contacts: dict[int, Fields], is_new_list: bool) -> None:
        """Every active contact. A new list's ids have nothing to do with the last one's."""

    def show_coverage(self, stretch: Fields) -> None:
        """One `coverage` message."""

    def show_health(self, status: Fields | None, troubles: list[str]) -> None:
        """Once a second. There is no status while sidewatch is silent."""

    def close(self) -> None:
        """Leave the stack."""


def troubles_in(status: Fields | None) -> list[str]:
    """What an operator should know, worst first."""
    if status is None:
        return ["no word from sidewatch"]
    if "links" not in status:
        return []
    links = {name: link["state"] for name, link in status["links"].items()}
    troubles = {
        "stopped": status["state"] == "stopped",
        **{f"{name} {state}": state not in ("receiving", "stopped") for name, state in links.items()},
        "no position": status["navigation"]["state"] != "good",
        "not storing contacts": status["disk"]["store_error"],
        "not recording": status["disk"]["recording_error"],
    }
    return [trouble for trouble, is_so in troubles.items() if is_so]


def relay(subscriber: Subscriber, stack: Stack, poses_endpoint: str) -> NoReturn:
    """For ever. Poses are published for a `zeromq` navigation input."""
    poses: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PUB)
    with closing(stack), poses:
        poses.linger = 0
        try:
            poses.bind(poses_endpoint)
        except zmq.ZMQError as error:
            raise InputError(
                f"cannot publish poses on {poses_endpoint}: {zmq.strerror(error.errno or 0)}"
            ) from error
        status, heard_s, told_s, mission = None, 0.0, 0.0, None
        while True:
            for pose in stack.poll():
                poses.send_multipart((POSE_TOPIC, encode_pose(pose)))
            has_changed = False
            for count in range(_MESSAGES_A_TURN):
                if not (received := subscriber.receive(0 if count else _TURN_S)):
                    break
                topic, message = received
                has_changed |= topic == DETECTION
                if topic == COVERAGE:
                    stack.show_coverage(message)
                elif topic == STATUS:
                    status, heard_s = message, time.monotonic()
            if has_changed or subscriber.mission != mission:
                stack.show_contacts(subscriber.contacts, subscriber.mission != mission)
                mission = subscriber.mission
            if (now_s := time.monotonic()) - told_s >= _HEALTH_EVERY_S:
                is_silent = now_s - heard_s > _SILENT_S and not (status and status["state"] == "finished")
                told_s, status = now_s, None if is_silent else status
                stack.show_health(status, troubles_in(status))
