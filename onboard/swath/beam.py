"""Where a transducer's beam meets the seabed."""

import math

from drivers.records import Mount, Side
from onboard.geo.geodesy import Point, moved
from onboard.swath.navigation import Fix


def abeam(fix: Fix, mount: Mount, side: Side, ground_m: float, drop_m: float) -> Point:
    """The point on the seabed this far out along the transducer's beam, which pitch swings fore and aft."""
    heading = math.radians(fix.heading_deg)
    beam = heading + math.radians(mount.yaw_deg + (90 if side == "starboard" else -90))
    forward_m = mount.forward_m - fix.layback_m + drop_m * math.sin(math.radians(fix.pitch_deg))
    east_m = forward_m * math.sin(heading) + mount.starboard_m * math.cos(heading) + ground_m * math.sin(beam)
    north_m = (
        forward_m * math.cos(heading) - mount.starboard_m * math.sin(heading) + ground_m * math.cos(beam)
    )
    return moved((fix.x, fix.y), fix.is_geographic, east_m, north_m)
