"""Save some runs as a baseline, and summarise the first."""

from perfetto_rocm.analysis.measuring.jobs import measure_jobs
from perfetto_rocm.analysis.measuring.options import measure_options
from perfetto_rocm.analysis.summary import SUMMARY_ANALYSES, summarise
from perfetto_rocm.formats.file_kinds import FileKind
from perfetto_rocm.formats.replacing import check_output
from perfetto_rocm.gate.baseline import Baseline, encode_baseline
from perfetto_rocm.gate.profile import PROFILE_ANALYSES, profile_of
from perfetto_rocm.gate.runs import each_once, refuse_parts_as_runs, refuse_ranks
from perfetto_rocm.gate.validity import find_problems
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Goal
from perfetto_rocm.pipeline.stages import prepare_job
from perfetto_rocm.pipeline.workers import Workers
from perfetto_rocm.support.errors import InputError, UsageError
from perfetto_rocm.support.json_data import Json
from perfetto_rocm.support.output import write_document
from perfetto_rocm.support.permissions import Readers, readers_of


def save_runs(
    paths: list[str], output: str, config: Config, workers: Workers, progress: bool
) -> tuple[Json, Readers]:
    refuse_ranks(config)
    notices: list[str] = []
    jobs = {
        path: prepare_job([path], config, workers, Goal(explains_idle=True))
        for path in each_once(paths, notices)
    }
    if not jobs:
        raise UsageError("no input was given. Name a capture, a trace or a folder for each run.")
    refuse_parts_as_runs(jobs)
    files = [path for job in jobs.values() for path in job.files]
    check_output(output, FileKind.BASELINE, [*files, *config.files])
    readers = readers_of(files)
    measuring, profiles = measure_options(config)._replace(skips_earlier_work=True), []
    first: Json = {}
    runs = measure_jobs(
        list(jobs.values()), (*SUMMARY_ANALYSES, *PROFILE_ANALYSES), measuring, progress
    )
    for path, run in zip(jobs, runs, strict=True):
        profiles.append(profile := profile_of(run, path))
        if profile.problems:
            raise InputError(
                f"{path} cannot be a baseline: {profile.problems[0]}. Record it again."
            )
        first = first or summarise(run, [path])
    if problems := find_problems(profiles, config)[0]:
        raise InputError(f"these runs cannot be one baseline: {problems[0].partition('. To ')[0]}.")
    write_document(output, [encode_baseline(Baseline(measuring, profiles))], readers)
    if len(profiles) > 1:
        notices.append(f"{output} holds all {len(profiles)} runs; the summary is of the first.")
    first["notices"] += notices
    return first, readers
