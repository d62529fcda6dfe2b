"""Write a prepared job as one trace or several, in place of what an earlier command wrote."""

from collections.abc import Mapping
from contextlib import closing

from perfetto_rocm.formats.file_kinds import FileKind
from perfetto_rocm.formats.replacing import check_output
from perfetto_rocm.formats.signatures import LARGEST_FOR_THE_UI
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.support.output import is_device
from perfetto_rocm.support.progress import Progress
from perfetto_rocm.timeline.earlier import EarlierOutputs
from perfetto_rocm.timeline.trace import Outcome, TracePlan, write_whole


def write_trace(
    job: Job, path: str, config: Config, progress: bool, moved: Mapping[str, int] | None = None
) -> Outcome:
    """`moved` is for a diff, as TracePlan explains."""
    check_output(path, FileKind.OUR_TRACE, [*job.files, *config.files])
    earlier = (
        None if is_device(path) else EarlierOutputs(path, bool(config.split_by or config.max_size))
    )
    plan = TracePlan(job, config, path, moved)
    with closing(Progress(job.size, progress)) as bar:
        if config.split_by or config.max_size or job.workers.is_remote:
            from perfetto_rocm.timeline.splitting import write_from_pieces

            outcome = write_from_pieces(plan, bar)
        else:
            outcome = write_whole(plan, bar)
    if earlier:
        job.notes.remarks += earlier.remove([outcome.path, *outcome.traces], job.files)
    largest, extent = max(outcome.traces.items(), key=lambda trace: trace[1].size)
    if extent.size > LARGEST_FOR_THE_UI:
        job.notes.remarks.append(
            f"{largest} holds {extent.size / 1e6:,.0f} MB, and the UI may fail above "
            f"{LARGEST_FOR_THE_UI // 10**6}. `perfetto-rocm open` shows it at any size; or convert "
            f"with --max-size {LARGEST_FOR_THE_UI // 10**6}MB, or with --overview."
        )
    return outcome
