from argparse import Namespace

from drivers.reading import ReadOptions
from drivers.records import InputError
from onboard.commands.console import tell
from onboard.desk.inspection import inspect_log
from onboard.desk.tracks import find_logs
from onboard.schema.config import load_config


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    config = load_config(arguments.config)
    options = ReadOptions(arguments.range, arguments.side, arguments.frequency or config.sonar.frequency)
    logs, complaints = find_logs(arguments.logs)
    for log in logs:
        try:
            print(inspect_log(log, options, config.settings()), flush=True)
        except InputError as error:
            complaints.append(str(error))
    for complaint in complaints:
        tell(f"sidewatch: {complaint}")
    return 1 if complaints else 0
