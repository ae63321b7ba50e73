"""Waypoints as a QGroundControl plan."""

import json
from collections.abc import Sequence
from pathlib import Path

_WAYPOINT, _ABOVE_HOME = 16, 3  # MAV_CMD_NAV_WAYPOINT, MAV_FRAME_GLOBAL_RELATIVE_ALT
_ARDUPILOT, _SUBMARINE = 3, 12


def write_plan(path: Path, waypoints: Sequence[Sequence[float]], depth_m: float = 0.0) -> None:
    """Each is a longitude and a latitude. The first is also home."""
    items = [
        {
            "type": "SimpleItem",
            "autoContinue": True,
            "command": _WAYPOINT,
            "doJumpId": number,
            "frame": _ABOVE_HOME,
            "params": [0, 0, 0, None, latitude, longitude, 0.0 - depth_m],
        }
        for number, (longitude, latitude) in enumerate(waypoints, 1)
    ]
    mission = {
        "version": 2,
        "firmwareType": _ARDUPILOT,
        "vehicleType": _SUBMARINE,
        "plannedHomePosition": [waypoints[0][1], waypoints[0][0], 0] if waypoints else [0, 0, 0],
        "items": items,
    }
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "sidewatch",
        "mission": mission,
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
    }
    path.write_text(json.dumps(plan) + "\n")
