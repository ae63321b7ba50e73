from argparse import Namespace

import msgspec

from drivers.records import InputError
from onboard.bus.plan import write_plan
from onboard.bus.subscriber import Fields, Subscriber
from onboard.commands.console import refuse_to_overwrite, tell
from onboard.schema.topics import DEFAULT_ENDPOINT

_PATIENCE_S = 3.0


def _value(key: str, text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        if text.lstrip().startswith("["):
            raise InputError(
                f"{key}: write a list as JSON, such as [[0,0],[0,50],[80,50]] ({error})"
            ) from error
        return text


def _waypoints(name: str, reply: Fields) -> list[tuple[float, float]]:
    if name == "legs":
        if reply["frame"] != "wgs84":
            raise InputError("a plan needs latitudes, and these legs are in a local frame")
        return reply["waypoints"]
    wanted = [one for one in reply["contacts"] if one["state"] == "active" and one["verdict"] != "rejected"]
    if unplaced := sum(one["latitude"] is None for one in wanted):
        tell(f"{unplaced} contacts have no latitude, so the plan leaves them out")
    return [(one["longitude"], one["latitude"]) for one in wanted if one["latitude"] is not None]


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    endpoint = DEFAULT_ENDPOINT
    keys: Fields = {}
    for word in arguments.words:
        key, is_pair, text = word.partition("=")
        if "://" in key:
            endpoint = word
        elif not is_pair or key in (*keys, "request", "name", "timeout_s"):
            raise InputError(
                f"{word!r}: write each key once, as KEY=VALUE, and an endpoint like {DEFAULT_ENDPOINT}"
            )
        else:
            keys[key] = _value(key, text)
    if arguments.plan:
        if arguments.name not in ("legs", "snapshot"):
            raise InputError("--plan is for legs and snapshot")
        refuse_to_overwrite([arguments.plan], arguments.overwrite)
    with Subscriber(endpoint, arguments.keys) as subscriber:
        subscriber.wait_for_status(_PATIENCE_S)
        reply = subscriber.request(arguments.name, **keys)
    if "error" in reply:
        raise InputError(reply["error"])
    if arguments.plan:
        write_plan(arguments.plan, _waypoints(arguments.name, reply), arguments.depth)
    print(msgspec.json.encode(reply).decode())
    return 0
