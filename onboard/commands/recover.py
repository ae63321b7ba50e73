from argparse import Namespace

from drivers.reading import Notes
from drivers.records import InputError
from onboard.commands.console import refuse_to_overwrite, tell
from onboard.desk.inspection import counted
from onboard.vehicle.recording import close_copy, read_header


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if arguments.out.exists() and arguments.out.samefile(arguments.recording):
        raise InputError(f"{arguments.out}: that is the recording itself; name another file for the copy")
    refuse_to_overwrite([arguments.out], arguments.overwrite)
    read_header(arguments.recording)
    with arguments.out.open("wb") as file:
        count = close_copy(arguments.recording, file, notes := Notes())
    tell(
        f"wrote {count} messages to {arguments.out}"
        + "".join(f"; skipped {what}" for what in counted(notes.damage))
    )
    return 0
