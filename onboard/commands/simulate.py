import json
import math
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from drivers.reading import Notes, ReadOptions
from drivers.records import SOUND_SPEED_M_S, InputError, Ping, PingBlock, Pose, PoseBlock, Record
from drivers.simulator.faults import Spoiler
from drivers.simulator.lawnmower import lawnmower_with_objects
from drivers.simulator.player import Player
from drivers.simulator.scene import SeabedObject
from drivers.simulator.survey import Survey, survey_with_objects
from drivers.simulator.sweeps import sweeps_of
from drivers.simulator.xtf_writer import xtf_bytes
from onboard.commands.console import progress, refuse_to_overwrite, tell
from onboard.desk.tracks import Log, records_of

_OBJECT_SPACING_M = 25.0
_SPACING_SHARE = 0.8  # of the range
_LINGER_S = 1.0


def _survey(arguments: Namespace) -> Survey:
    lines, spacing_m = arguments.lines, arguments.spacing or arguments.range * _SPACING_SHARE
    count = (
        round(lines * arguments.length / _OBJECT_SPACING_M)
        if arguments.objects is None
        else arguments.objects
    )
    plan = {
        "length_m": arguments.length,
        "range_m": arguments.range,
        "samples": arguments.samples,
        "altitude_m": arguments.range * 4 / 30,
        "ping_rate_hz": min(20.0, SOUND_SPEED_M_S / 2 / arguments.range),
    }
    survey: Survey
    if lines > 1:
        plan |= {"lines": lines, "spacing_m": spacing_m, "current_m_s": complex(arguments.current)}
        survey = lawnmower_with_objects(count, arguments.bed, arguments.seed, **plan)
    elif {"drift", "creep"} & set(arguments.fault):
        raise InputError("drift and creep are between lines: add --lines")
    else:
        crab_deg = -math.degrees(math.atan2(arguments.current, Survey.speed_m_s))
        survey = survey_with_objects(count, arguments.bed, arguments.seed, crab_deg=crab_deg, **plan)
    if arguments.wreck:
        wreck = SeabedObject(
            "wreck",
            *survey.place(survey.length_m / 2, 0.45 * survey.range_m),
            30,
            6,
            0.3 * survey.altitude_m,
            15,
            2.0,
        )
        clear = [
            item
            for item in survey.scene.objects
            if item.east_m < 0 or abs(item.north_m - wreck.north_m) > wreck.reach_m + 5
        ]
        survey.scene.objects = [*clear, wreck]
    return survey


def _records(survey: Survey, arguments: Namespace) -> Iterator[Record]:
    if not arguments.fault:
        return survey.records()
    return Spoiler(survey, arguments.fault, arguments.seed, drift_m=arguments.drift).records(survey.records())


def _write(arguments: Namespace) -> None:
    survey, path = _survey(arguments), arguments.file or Path("simulated.xtf")
    truth_path = path.with_suffix(".truth.json")
    refuse_to_overwrite((path, truth_path), arguments.overwrite)
    with path.open("wb") as file:
        file.writelines(
            xtf_bytes(
                progress(survey.ping_count, "simulate", sweeps_of(_records(survey, arguments)), " pings")
            )
        )
    truth_path.write_text(json.dumps(survey.truth(), indent=1) + "\n")
    tell(f"wrote {path}, and its {len(survey.scene.objects)} objects to {truth_path}")


def _play(arguments: Namespace) -> None:
    source = (
        records_of(Log(arguments.log, Path(arguments.log)), ReadOptions(), Notes())
        if arguments.log
        else _records(_survey(arguments), arguments)
    )
    sweeps = sweeps_of(record for record in source if isinstance(record, Ping | PingBlock | Pose | PoseBlock))
    if (first := next(sweeps, None)) is None:
        raise InputError(f"{arguments.log}: holds no pings")
    with closing(Player(arguments.play, arguments.port)) as player:
        print(player.config(player.sonar.nearest_range_m(first.pings[0].range_m)), flush=True)
        tell("waiting to be started: give that configuration to `sidewatch run --config`")
        player.play(chain([first], sweeps), arguments.speed)
        player.idle(time.monotonic() + _LINGER_S)
        tell(f"played {player.sweeps_played} pings")


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if arguments.play and arguments.file:
        raise InputError(f"--play writes no file; to play a log, use --from {arguments.file}")
    if arguments.play:
        _play(arguments)
    elif arguments.log:
        raise InputError("--from needs --play DRIVER")
    else:
        _write(arguments)
    return 0
