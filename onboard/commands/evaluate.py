from argparse import Namespace
from functools import partial

import msgspec

from drivers.records import InputError
from onboard.commands.console import compile_if_cold, progress, refuse_to_overwrite, tell
from onboard.desk.learning.curve import Curve
from onboard.desk.learning.evaluation import in_parallel, outcome_of, summary
from onboard.desk.learning.frames import find_frames
from onboard.schema.config import load_config

_OUTPUTS = ("summary.txt", "curve.png", "misses.png", "false-alarms.png")


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    settings = load_config(arguments.config).settings()
    detect = msgspec.structs.replace(
        settings.detect,
        verifier=settings.detect.verifier and not arguments.no_verifier,
        weights=arguments.weights or settings.detect.weights,
    )
    frames = find_frames(arguments.folders, arguments.partly_labelled, arguments.range, arguments.side)
    if not any(frame.boxes for frame in frames):
        raise InputError(f"{arguments.folders[0]}: no frame has a labelled object")
    if not any(frame.is_fully_labelled for frame in frames):
        raise InputError(
            f"{arguments.folders[0]}: false alarms can be counted only on fully labelled frames, and "
            "there are none; in a report, tick Looked through for each log that you have finished"
        )
    if arguments.out:
        from onboard.desk.learning import figures

        refuse_to_overwrite((arguments.out / name for name in _OUTPUTS), arguments.overwrite)
        arguments.out.mkdir(parents=True, exist_ok=True)
    compile_if_cold()
    work = partial(outcome_of, settings=msgspec.structs.replace(settings, detect=detect))
    curve = Curve(
        list(progress(len(frames), "evaluate", in_parallel(work, frames, arguments.jobs), " frames"))
    )
    print(text := summary(curve))
    if arguments.out:
        summary_path, curve_path, misses_path, false_alarms_path = (arguments.out / name for name in _OUTPUTS)
        summary_path.write_text(text + "\n")
        figures.plot_curves(curve_path, {"sidewatch": curve})
        figures.draw_errors(misses_path, false_alarms_path, curve, detect.min_score)
        tell(f"wrote {', '.join(_OUTPUTS)} to {arguments.out}")
    return 0
