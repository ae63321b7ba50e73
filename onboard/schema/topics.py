"""The topics, their schema version and their default address."""

from urllib.parse import urlsplit

SCHEMA_VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
# ZeroMQ matches by prefix, so no topic may begin with another.
DETECTION, CHIP, COVERAGE, STATUS = TOPICS = ("detection", "chip", "coverage", "status")
REQUEST_NAMES = (
    "snapshot",
    "start",
    "stop",
    "new_mission",
    "coverage",
    "configure",
    "area",
    "gaps",
    "legs",
    "verdict",
)


def requests_endpoint(endpoint: str) -> str:
    """Where requests are answered by default."""
    address, _, port = endpoint.rpartition(":")
    if urlsplit(endpoint).scheme != "tcp":
        return f"{endpoint}.requests"
    return f"{address}:{int(port) + 1}" if port.isdecimal() and int(port) else endpoint
