"""The verb `convert`."""

import os
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.options.config import Config, StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from perfetto_rocm.pipeline.job import Goal, Job


@dataclass(kw_only=True)
class Converted:
    """What `convert` wrote."""

    path: str  # This is the trace, or the index if the job was split.
    parts: tuple[str, ...]  # These are the traces.
    size: int
    group_by: str
    processes: int
    kernels: int
    copies: int
    calls: int
    allocations: int
    counter_values: int
    notices: tuple[str, ...]


@takes_options
def convert(
    inputs: Inputs,
    output: StrPath,
    *,
    executor: "Executor | None" = None,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Converted:
    """Write captures, or folders of them, as one Perfetto trace; gzipped if `output` ends in .gz.

    An option left at None comes from the environment, then from `config` (a TOML file or a
    preset's name), then from its default. `progress` shows a bar if stderr is a terminal.
    """
    from perfetto_rocm.pipeline.stages import prepare_job

    settings = resolve_config(config, options)
    with open_workers(settings, executor) as workers:
        job = prepare_job(as_paths(inputs), settings, workers, goal_of_trace(settings))
        return convert_job(job, os.fspath(output), settings, progress)


def goal_of_trace(config: Config) -> "Goal":
    from perfetto_rocm.pipeline.stages import FOR_A_TRACE

    if not config.explain:
        return FOR_A_TRACE
    from perfetto_rocm.analysis.explaining import explain
    from perfetto_rocm.analysis.measuring.options import measure_options

    options = measure_options(config)._replace(warmup=0)
    return FOR_A_TRACE._replace(explain=partial(explain, options))


def convert_job(job: "Job", path: str, config: Config, progress: bool) -> Converted:
    from perfetto_rocm.timeline.writing import write_trace

    outcome = write_trace(job, path, config, progress)
    return Converted(
        path=outcome.path,
        parts=tuple(outcome.traces),
        size=sum(extent.stored for extent in outcome.traces.values()),
        group_by=config.group_by,
        notices=tuple(job.notes.lines()),
        **outcome.counts,
    )
