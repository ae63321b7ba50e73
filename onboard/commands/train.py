from argparse import Namespace

from drivers.records import InputError
from onboard.commands.console import compile_if_cold, progress, refuse_to_overwrite, tell
from onboard.desk.learning import training
from onboard.desk.learning.frames import find_frames
from onboard.desk.learning.holdout import comparison, split
from onboard.detect.weights import load_weights, save_weights, shipped_weights

_OBJECTS_TO_START_AFRESH = 100


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    frames = find_frames(arguments.folders, arguments.partly_labelled, arguments.range, arguments.side)
    objects = sum(len(frame.boxes) for frame in frames)
    rejections = sum(len(frame.rejected) for frame in frames)
    if not objects + rejections:
        raise InputError(f"{arguments.folders[0]}: no frame has a labelled object, or a rejected contact")
    surveys = sorted({frame.survey for frame in frames}) if arguments.leave_one_out else []
    if len(surveys) == 1:
        raise InputError("--leave-one-out needs frames in at least two folders, one for each survey")
    outputs = {None: arguments.out} | {
        survey: arguments.out.with_stem(f"{arguments.out.stem}-{survey}") for survey in surveys
    }
    refuse_to_overwrite(outputs.values(), arguments.overwrite)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    is_adapting = arguments.adapt or objects < _OBJECTS_TO_START_AFRESH
    steps = arguments.steps or (training.ADAPTING_STEPS if is_adapting else training.STEPS)
    tell(
        f"{objects} objects and {rejections} rejections in {len(frames)} frames; "
        + ("adapting the shipped weights" if is_adapting else "training afresh")
    )

    frames, judged = split(frames) if is_adapting and not surveys else (frames, [])
    compile_if_cold()
    for held_out, path in outputs.items():
        with progress(100, path.name, unit="%") as bar:
            plan = training.Plan(
                steps,
                shipped_weights() if is_adapting else None,
                arguments.seed,
                arguments.jobs,
                lambda share: bar.update(100 * share),
            )
            save_weights(path, training.train([frame for frame in frames if frame.survey != held_out], plan))
        tell(f"wrote {path}")
    if judged:
        print(comparison(judged, shipped_weights(), load_weights(arguments.out), arguments.jobs))
    elif is_adapting and not surveys:
        tell("there are too few frames to hold any out, so nothing shows whether this helped")
    tell(f'to use it, set weights = "{arguments.out.absolute()}" under [detect]')
    return 0
