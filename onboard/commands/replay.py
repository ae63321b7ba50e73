import sys
from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from drivers.logs import format_of, read_head
from drivers.reading import ReadOptions
from drivers.records import InputError, Mount
from onboard.bus.publisher import Publisher
from onboard.commands.console import compile_if_cold, progress, tell
from onboard.compiled.memory import less_collecting
from onboard.core.spotter import method_of
from onboard.core.warm_up import warm_up
from onboard.coverage.totals import totals_of
from onboard.desk.inspection import counted
from onboard.desk.replay import Broadcast, Survey, replay
from onboard.desk.result_folder import PAGE, result_folder
from onboard.desk.review import Review, read_review
from onboard.desk.reviewed import apply_review
from onboard.desk.searched import in_words
from onboard.desk.text import contact_table
from onboard.desk.track_run import Job
from onboard.desk.tracks import Log, find_logs, is_recording, plan_tracks
from onboard.schema.config import load_config
from onboard.schema.requests import GetGaps


def _is_promising(log: Log) -> bool:
    try:
        return is_recording(log) or format_of(read_head(log.path)) is not None
    except InputError:
        return False


def _tell_notes(survey: Survey) -> int:
    """Returns how many logs failed. An assumption that holds for several logs is told once."""
    results = [log for track in survey.tracks for log in track.logs]
    assumed: dict[str, list[str]] = {}
    for log in results:
        if log.error:
            tell(f"sidewatch: {log.error}")
            continue
        if log.notes.damage:
            tell(f"{log.name}: skipped {'; '.join(counted(log.notes.damage))}")
        for assumption in log.notes.assumptions:
            assumed.setdefault(assumption, []).append(log.name)
    for assumption, names in assumed.items():
        tell(f"{names[0] if len(names) == 1 else f'{len(names)} logs'}: assumed: {assumption}")
    if survey.unrecorded:
        tell(
            f"{survey.unrecorded} contacts come from the vehicle's store, since their pings were not recorded"
        )
    return sum(log.error is not None for log in results)


def _review(path: Path) -> Review:
    if (review := read_review(path)).version == 1:
        raise InputError(
            f"{path}: a version 1 review holds only boxes on pictures; give it to `sidewatch train`"
        )
    return review


def _searched(survey: Survey) -> list[str]:
    lines = in_words(totals_of(survey.book.coverage))
    if survey.area:
        from onboard.coverage.area import Region, gaps_in

        with suppress(InputError):
            gaps = gaps_in(Region(survey.area, survey.book.tie), survey.book.coverage, GetGaps().probability)
            lines.append(f"the mission's area has a mean probability of {gaps.mean_probability:.2f}")
    return lines


def main(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if arguments.wait and not arguments.publish:
        raise InputError("--wait needs --publish ENDPOINT")
    if arguments.mosaic and not arguments.out:
        raise InputError("--mosaic needs --out DIR")
    review = _review(arguments.review) if arguments.review else None
    config = load_config(arguments.config)
    sonar = config.sonar
    job = Job(
        config.settings(),
        ReadOptions(arguments.range, arguments.side, arguments.frequency or sonar.frequency),
        is_configured=arguments.config is not None,
        min_score=arguments.min_score,
        mount=Mount(sonar.forward_m, sonar.starboard_m, sonar.yaw_deg),
        crs=arguments.crs,
        budget_share=arguments.budget or config.budget.share,
        speed=arguments.speed,
        has_mosaic=arguments.mosaic,
        is_reviewed=review is not None,
        time_zone=arguments.time_zone,
    )
    # Mistakes in these would otherwise be reported once for each log.
    job.projection(), method_of(job.settings)
    logs, complaints = find_logs(arguments.logs)
    for complaint in complaints:
        tell(f"sidewatch: {complaint}")
    if not logs:
        return 1
    with ExitStack() as stack:
        if arguments.out:
            from onboard.desk.report import results

            job = replace(job, folder=stack.enter_context(result_folder(arguments.out, arguments.overwrite)))
        broadcast = None
        if arguments.publish:
            publish = msgspec.structs.replace(config.publish, endpoint=arguments.publish, requests=None)
            publisher = stack.enter_context(closing(Publisher(publish, is_patient=not arguments.speed)))
            broadcast = Broadcast(publisher, job)
        if any(map(_is_promising, logs)):
            compile_if_cold()
            if len(logs) > 1 or job.budget_share or job.speed:
                warm_up()
            if broadcast and arguments.wait:
                tell(f"waiting for a subscriber on {publisher.endpoint}")
                publisher.wait_for_subscriber(broadcast.handlers)
        stack.enter_context(less_collecting())
        with progress(
            sum(log.path.stat().st_size for log in logs if log.path.is_file()), "replay", unit="B"
        ) as bar:
            survey = replay(plan_tracks(logs, job.options), job, arguments.jobs, bar.update, broadcast)
        failed = _tell_notes(survey)
        if failed == len(logs) and not survey.contacts:
            return 1
        for line in apply_review(survey, review) if review else ():
            tell(line)
        if projection := job.projection():
            survey.contacts = list(map(projection.with_metres, survey.contacts))
        searched = _searched(survey)
        if job.folder:
            results.write_results(job.folder, survey, job, searched, review)
            if not survey.book.coverage.frames:
                tell("nothing that was searched has a position, so there is no GeoTIFF")
            if unplaced := sum(contact.latitude is None for contact in survey.contacts):
                tell(
                    f"{unplaced} contacts have no latitude, so KML and GPX leave them out; navigation "
                    "in metres needs --crs"
                )
            tell(f"report: {arguments.out / PAGE}")
    if arguments.json:
        sys.stdout.write(msgspec.json.Encoder().encode_lines(survey.contacts).decode())
    elif survey.contacts:
        print(contact_table([msgspec.structs.asdict(contact) for contact in survey.contacts]))
    for line in searched:
        tell(line)
    tell(f"{len(survey.contacts)} contact{'s' * (len(survey.contacts) != 1)}")
    return 1 if failed or complaints else 0
