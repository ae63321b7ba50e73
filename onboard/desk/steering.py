"""An autonomy loop that uses only the shipped subscriber. It is the manual's example."""

from collections.abc import Callable, Sequence

from onboard.bus.subscriber import Subscriber

Point = Sequence[float]


def cover(sidewatch: Subscriber, fly: Callable[[Point, Point], object], box: Sequence[Point]) -> None:
    """Fly one leg, and ask again, until the box has a mean probability of 0.9."""
    sidewatch.request("area", polygon=box)
    for _ in range(100):
        if not (legs := sidewatch.request("legs", probability=0.9)["legs"]):
            break
        fly(*legs[0])


def confirm(sidewatch: Subscriber, fly: Callable[[Point, Point], object], most: int) -> None:
    """Look again at the strongest contacts that were seen only once, and judge each."""
    contacts = sidewatch.request("snapshot")["contacts"]
    unsure = [one for one in contacts if one["state"] == "active" and one["looks"] == 1]
    for contact in sorted(unsure, key=lambda one: -one["score"])[:most]:
        for leg in sidewatch.request("legs", id=contact["id"]).get("legs", []):
            fly(*leg)
    for contact in sidewatch.request("snapshot")["contacts"]:
        if contact["state"] == "active" and (contact["looks"] > 1 or contact["misses"]):
            verdict = "accepted" if contact["looks"] > contact["misses"] else "rejected"
            sidewatch.request("verdict", id=contact["id"], verdict=verdict)
