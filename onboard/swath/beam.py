"""Where a transducer's beam meets the seabed."""

import cmath
import math

from drivers.records import Mount, Side
from onboard.geo.geodesy import Point, moved
from onboard.swath.navigation import Fix


def abeam(fix: Fix, mount: Mount, side: Side, drop_m: float, *grounds_m: float) -> list[Point]:
    """Points on the seabed, each so far out along the transducer's beam, which pitch swings fore and aft."""
    bow = cmath.rect(1, math.radians(90 - fix.heading_deg))
    beam = bow * cmath.rect(1, -math.radians(mount.yaw_deg + (90 if side == "starboard" else -90)))
    forward_m = mount.forward_m - fix.layback_m + drop_m * math.sin(math.radians(fix.pitch_deg))
    under, points = bow * complex(forward_m, -mount.starboard_m), []
    for ground_m in grounds_m:
        step = under + ground_m * beam
        points.append(moved((fix.x, fix.y), fix.is_geographic, step.real, step.imag))
    return points
