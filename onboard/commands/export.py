import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from drivers.reading import Notes, ReadOptions
from drivers.records import InputError
from drivers.simulator.xtf_writer import xtf_bytes
from onboard.commands.console import progress, refuse_to_overwrite, tell
from onboard.desk.inspection import counted
from onboard.desk.tracks import Track, find_logs, plan_tracks, records_of
from onboard.desk.xtf_export import export_sweeps
from onboard.schema.controls import Input
from onboard.schema.settings import Settings


def _records(track: Track) -> Iterator[Input]:
    for log in track.logs:
        yield from log.header.state if log.header else ()
        yield from records_of(log, ReadOptions(), notes := Notes())
        if notes.damage:
            tell(f"{log.name}: skipped {'; '.join(counted(notes.damage))}")


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    logs, complaints = find_logs([arguments.mission])
    if complaints:
        raise InputError(complaints[0])
    if arguments.out.resolve() in (log.path.resolve() for log in logs):
        raise InputError(f"{arguments.out}: is one of the logs to be exported; choose another name")
    refuse_to_overwrite([arguments.out], arguments.overwrite)
    tracks = plan_tracks(logs, ReadOptions())
    settings = logs[0].header.settings if logs[0].header else Settings()
    sweeps = export_sweeps(map(_records, tracks), settings.navigation)
    packets = xtf_bytes(progress(0, "export", sweeps, " pings"), sonar="unknown")
    with tempfile.TemporaryDirectory(prefix=".building-", dir=arguments.out.parent) as folder:
        with (unnamed := Path(folder, "export")).open("wb") as file:
            count = sum(bool(file.write(packet)) for packet in packets) - 1
        if count < 1:
            raise InputError(f"{arguments.mission}: holds no pings")
        unnamed.replace(arguments.out)
    tell(f"wrote {count} pings to {arguments.out}")
    return 0
