"""What the vehicle itself made of a mission, so that a replay can give its contacts the same ids."""

import contextlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from onboard.contacts.locate import Look
from onboard.desk.tracks import Track
from onboard.vehicle import journal, recording, store
from onboard.vehicle.journal import Filed
from onboard.vehicle.ledger import read_ledger

_SAME_PINGS, _SAME_RANGE_M = 8, 0.7


def _stored(folder: Path) -> Iterator[Filed]:
    """SQLite may write to a file that it opens, so it is given a copy."""
    with tempfile.TemporaryDirectory() as name, contextlib.suppress(OSError, store.NewerStoreError):
        for path in folder.glob(f"{store.FILE_NAME}*"):
            shutil.copyfile(path, Path(name) / path.name)
        yield from store.read_database(Path(name) / store.FILE_NAME).contacts.values()
    yield from journal.read(folder / journal.FILE_NAME, Filed)


def _track_of(look: Look) -> str:
    return look.key.partition("/")[0]


class Flown:
    """Empty, unless the tracks are the recordings of one mission."""

    def __init__(self, tracks: list[Track]) -> None:
        logs = [log for track in tracks for log in track.logs]
        self._names = {
            str(number): header.track
            for number, track in enumerate(tracks)
            if (header := track.logs[0].header)
        }
        folders = {log.path.resolve().parent for log in logs}
        revisions: list[Filed] = []
        self.next_id, self.is_whole = 1, False
        if len(folders) == 1 and all(log.header for log in logs):
            (folder,) = folders
            revisions = list(_stored(folder))
            if not revisions and len({log.header.mission for log in logs if log.header}) == 1:
                revisions = [filed for log in logs for filed in recording.filed_in(log.path)]
            if not any(
                _track_of(look) in self._names.values() for filed in revisions for look in filed.looks
            ) and not read_ledger(folder):
                revisions = []
            self.is_whole = len(logs) >= len(list(folder.glob("[!.]*.mcap")))
            self.next_id = ledger.next_id if (ledger := read_ledger(folder)) else 1
        self.latest: dict[int, Filed] = {}
        self._looks: defaultdict[tuple[str, str, int], list[tuple[Look, int]]] = defaultdict(list)
        for filed in sorted(revisions, key=lambda filed: filed.contact.revision):
            self.latest[filed.contact.id], self.next_id = filed, max(self.next_id, filed.contact.id + 1)
            for look in filed.looks:
                self._looks[_track_of(look), look.side, look.ping // _SAME_PINGS].append(
                    (look, filed.contact.id)
                )

    def ids_for(self, look: Look) -> list[int]:
        """The vehicle's contacts that were once seen at this place in the recording, nearest first."""
        track, step = self._names.get(_track_of(look), ""), look.ping // _SAME_PINGS
        near = [
            (
                abs(own.ping - look.ping) / _SAME_PINGS
                + abs(own.slant_range_m - look.slant_range_m) / _SAME_RANGE_M,
                number,
            )
            for nearby in (step - 1, step, step + 1)
            for own, number in self._looks.get((track, look.side, nearby), ())
        ]
        return [number for distance, number in sorted(near) if distance < 2]

    def name_of(self, number: int) -> str | None:
        """The vehicle's name for one of the replay's tracks."""
        return self._names.get(str(number))
