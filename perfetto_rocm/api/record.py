"""The verb `record`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from perfetto_rocm.api.arguments import as_paths, open_workers, takes_options
from perfetto_rocm.api.convert import Converted, convert_job
from perfetto_rocm.options.config import CounterOptions, StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.errors import printable


@dataclass(kw_only=True)
class Recorded:
    """How the program of `record` ended, and what is left of it."""

    exit_code: int
    trace: Converted | None
    journals: str | None
    notices: tuple[str, ...]
    convert_command: str


class Interrupted(KeyboardInterrupt):
    """Ctrl-C went to the recorded program. Its trace is written before this is raised."""

    def __init__(self, result: Recorded) -> None:
        super().__init__()
        self.result = result


@takes_options
def record(
    command: Sequence[StrPath],
    output: StrPath = "trace.pftrace",
    *,
    convert: bool = True,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Recorded:
    """Run `command`, a list of words, and write what its GPUs did as a trace, however it ends."""
    from perfetto_rocm.recording.run import Recording

    settings = resolve_config(config, options)
    run = Recording(as_paths(command), os.fspath(output), settings, convert)
    written = None
    if convert and run.journals:
        with run.converting(), open_workers(settings) as workers:
            from perfetto_rocm.pipeline.stages import FOR_A_TRACE, prepare_job

            settings = settings._replace(counting=CounterOptions())
            job = prepare_job(run.journals, settings, workers, FOR_A_TRACE)
            job.checks.insert(0, run.check_that_something_is_left)
            written = convert_job(job, run.output, settings, progress)
    if written:
        has_gpu_work = bool(written.kernels or written.copies)
        run.add_conversion(written.notices, has_gpu_work)
    if convert:
        run.account_for_earlier_traces(has_trace=written is not None)
    if written:
        run.check_counters(written.counter_values, has_gpu_work)
    result = Recorded(
        exit_code=run.exit_code,
        trace=written,
        journals=run.folder if os.path.isdir(run.folder) else None,
        notices=tuple(map(printable, run.notices)),
        convert_command=run.convert_command,
    )
    if run.was_interrupted:
        raise Interrupted(result)
    return result
