"""The verb `control`."""

import os
from dataclasses import dataclass

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.convert import Converted, convert_job
from perfetto_rocm.formats.file_kinds import FileKind
from perfetto_rocm.formats.replacing import check_output
from perfetto_rocm.options import values
from perfetto_rocm.options.config import StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.errors import InputError, UsageError, printable

ACTIONS = ("start", "stop")


@dataclass(kw_only=True)
class Controlled:
    """How many processes obeyed `control`, and the trace of their window."""

    processes: int
    trace: Converted | None
    notices: tuple[str, ...]


@takes_options
def control(
    journals: Inputs,
    action: str,
    output: StrPath | None = None,
    *,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Controlled:
    """Start or stop the recording of the running job whose journals are under these folders.

    After a stop, `output` gets the trace of the last window.
    """
    settings = resolve_config(config, options)
    opens, places = values.choice(ACTIONS, action, "the action") == "start", as_paths(journals)
    if not places or (opens and output is not None):
        raise UsageError("control takes JOURNALS start, or JOURNALS stop [-o OUT].")
    if output is not None:
        check_output(os.fspath(output), FileKind.OUR_TRACE, settings.files)
    from perfetto_rocm.recording.windows import give_order

    outcome = give_order(places, opens, settle=output is not None)
    notices = [
        f"{path}: its process has not answered; it may be stopped." for path in outcome.silent
    ]
    if not outcome.switched and not outcome.silent:
        notices.append("no process has started HIP or ROCTx yet; each will obey when it does.")
    written = None
    if output is not None:
        if not outcome.journals:
            raise InputError(f"{places[0]} has no journal yet, so there is no trace to write.")
        from perfetto_rocm.pipeline.stages import FOR_A_TRACE, prepare_job

        goal = FOR_A_TRACE._replace(keeps_last_window=True)
        with open_workers(settings) as workers:
            job = prepare_job(outcome.journals, settings, workers, goal)
            written = convert_job(job, os.fspath(output), settings, progress)
        notices += written.notices
        if not written.kernels + written.copies:
            notices.append("the window holds no GPU work. Was the recording started before it?")
    return Controlled(
        processes=outcome.switched, trace=written, notices=tuple(map(printable, notices))
    )
