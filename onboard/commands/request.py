import time
from argparse import Namespace

import msgspec

from drivers.records import InputError
from onboard.bus.subscriber import Subscriber
from onboard.schema.topics import STATUS

_PATIENCE_S = 3.0


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    with Subscriber(arguments.endpoint, arguments.keys) as subscriber:
        # A status says where requests go.
        deadline_s = time.monotonic() + _PATIENCE_S
        while (received := subscriber.receive(max(deadline_s - time.monotonic(), 0))) and received[
            0
        ] != STATUS:
            pass
        if received is None:
            raise InputError(f"{arguments.endpoint}: no service is publishing there")
        reply = subscriber.request(arguments.name, _PATIENCE_S)
    if "error" in reply:
        raise InputError(reply["error"])
    print(msgspec.json.encode(reply).decode())
    return 0
