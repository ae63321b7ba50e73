"""A kill may come between publishing a stretch and storing it. Then the next run must report a gap."""

import pytest

from onboard.coverage.map import Stretch
from onboard.schema.messages import Coverage
from onboard.vehicle import journal, store
from onboard.vehicle.ledger import Ledger, read_ledger
from onboard.vehicle.mission import Mission

SEARCHED = Coverage(
    state="searched", source="sonar", side="port", first_ping=0, last_ping=99, time=None, duration_s=5
)


def opened(folder):
    return Mission(folder, store.Stored(), read_ledger(folder) or Ledger())


def killed(mission, *stretches):
    """With as much of these on the disk as it will take."""
    for stretch in stretches:
        mission.keeper.add(Stretch(stretch))
        mission.note_coverage(stretch)
    mission.keeper.close(0.2)
    mission.settle()
    mission.store.close()


def first_pings(gaps):
    return {gap.side: gap.first_ping for gap in gaps}


@pytest.mark.parametrize("is_stored", [True, False])
def test_only_what_reached_the_disk_is_struck_from_the_ledger(is_stored, tmp_path, monkeypatch):
    append = journal.append

    def refuse(path, records):
        if not is_stored and path.name == journal.COVERAGE_NAME and records[0].message() in unstored:
            raise OSError("no space")
        append(path, records)

    unstored, mission = [Stretch(SEARCHED).message()], opened(tmp_path)
    monkeypatch.setattr(journal, "append", refuse)
    mission.begin_track()
    killed(mission, SEARCHED)

    mission = opened(tmp_path)
    gaps = mission.take_gaps(1.5)
    assert first_pings(gaps) == {"port": 100 * is_stored, "starboard": 0}
    assert mission.take_gaps(1.5) == []
    unstored += [Stretch(gap).message() for gap in gaps]
    killed(mission, *gaps)

    mission = opened(tmp_path)
    assert mission.take_gaps(1.5) == ([] if is_stored else gaps)
    killed(mission)
