from argparse import Namespace

from onboard.bus.security import make_keys


def main(arguments: Namespace) -> int:
    make_keys(arguments.folder)
    print(f"Set publish.keys to {arguments.folder.absolute()} on the vehicle.")
    print(
        "A subscriber needs server.key and client.key_secret from it; server.key_secret stays on the vehicle."
    )
    return 0
