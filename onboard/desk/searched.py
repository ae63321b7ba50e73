"""Says how much was searched, how well, and why the rest was not."""

from onboard.coverage.totals import WELL_SEARCHED, Totals

_CAUSES = {
    "gap": "pings were missing or blank",
    "overload": "there was no time to search its pings",
    "turning": "a turn smeared the swath",
    "no_bottom": "no first return was found, so there may have been no seabed in range",
}


def _hectares(area_m2: float) -> str:
    return f"{area_m2 / 1e4:.2f} ha" if area_m2 >= 500 else f"{area_m2:.0f} m2"


def in_words(totals: Totals) -> list[str]:
    """A line for each fact."""
    lines = ["no seabed was searched"]
    if area_m2 := totals.area_m2:
        lines = [
            f"searched {_hectares(area_m2)}, with a mean probability of detection of "
            f"{totals.probability_m2 / area_m2:.2f}; {_hectares(totals.well_m2)} reached {WELL_SEARCHED:g}"
        ]
    if totals.unplaced_m2:
        lines.append(
            f"{_hectares(totals.unplaced_m2)} of that had no position, so any overlap is counted twice"
        )
    whole_m = totals.lengths_m.total()
    for state, cause in _CAUSES.items():
        if length_m := totals.lengths_m[state]:
            how = "not searched" if state in ("gap", "overload") else "poorly searched"
            lines.append(f"{how}: {length_m} of {whole_m} m of swath, since {cause}")
    if totals.thinned_m >= 1:
        lines.append(
            f"not searched: another {totals.thinned_m:.0f} m, in short runs of missing or blank pings"
        )
    if totals.stopped_s >= 1:
        lines.append(f"not searched: {totals.stopped_s:.0f} s of pings, since the vehicle stood still")
    return lines
