"""convert, record and load"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from perfetto_rocm.config import Config, Counting, SharedOptions, StrPath, resolve_config
from perfetto_rocm.errors import printable
from perfetto_rocm.output import refuse_to_replace_a_capture, replace_atomically
from perfetto_rocm.progress import Progress
from perfetto_rocm.signatures import pass_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from perfetto_rocm.model.capture import Probe

Inputs: TypeAlias = StrPath | Iterable[StrPath]
Columns: TypeAlias = "dict[str, NDArray[Any]]"


@dataclass(kw_only=True)
class Converted:
    """What `convert` wrote."""

    path: str
    size: int
    group_by: str
    processes: int
    kernels: int
    copies: int
    calls: int
    allocations: int
    counter_values: int
    notices: tuple[str, ...]


@dataclass(kw_only=True)
class Recorded:
    """How the program of `record` ended, and what is left of it."""

    exit_code: int
    trace: Converted | None
    journals: str | None
    notices: tuple[str, ...]
    convert_command: str


class Interrupted(KeyboardInterrupt):
    """Ctrl-C went to the recorded program. Its trace is written, and now it is the caller's."""

    def __init__(self, result: Recorded) -> None:
        super().__init__()
        self.result = result


@dataclass(kw_only=True, eq=False, repr=False)
class Events:
    """What `load` read. Each table is a dict of numpy columns, as `pandas.DataFrame` takes it."""

    processes: Columns
    kernels: Columns
    copies: Columns
    calls: Columns
    arguments: Columns
    allocations: Columns
    counters: Columns
    notices: tuple[str, ...]

    def __repr__(self) -> str:
        tables = {name: table for name, table in vars(self).items() if isinstance(table, dict)}
        rows = (f"{name}: {len(next(iter(table.values()))):,}" for name, table in tables.items())
        return f"<Events with rows of {', '.join(rows)}>"


def convert(
    inputs: Inputs,
    output: StrPath,
    *,
    group_by: str | None = None,
    kernel_names: str | None = None,
    events: Iterable[str] | None = None,
    jobs: int | None = None,
    config: StrPath | None = None,
    progress: bool = False,
    **shared: Unpack[SharedOptions],
) -> Converted:
    """Write captures, or folders of them, as one Perfetto trace; gzipped if `output` ends in .gz.

    An option left at None comes from the environment, then from `config` (a TOML file or a
    preset's name), then from its default. `progress` shows a bar if stderr is a terminal.
    """
    settings = resolve_config(
        config, shared, group_by=group_by, kernel_names=kernel_names, events=events, jobs=jobs
    )
    return _convert(as_paths(inputs), os.fspath(output), settings, progress)


def record(
    command: Sequence[StrPath],
    output: StrPath = "trace.pftrace",
    *,
    trace: Iterable[str] | None = None,
    sdk: StrPath | None = None,
    journal_dir: StrPath | None = None,
    max_journal_size: int | str | None = None,
    flush_period: str | None = None,
    stall_limit: str | None = None,
    streams_from: str | None = None,
    delay: str | None = None,
    duration: str | None = None,
    paused: bool | None = None,
    convert: bool = True,
    group_by: str | None = None,
    kernel_names: str | None = None,
    events: Iterable[str] | None = None,
    jobs: int | None = None,
    config: StrPath | None = None,
    progress: bool = False,
    **shared: Unpack[SharedOptions],
) -> Recorded:
    """Run `command`, a list of words, and write what its GPUs did as a trace, however it ends."""
    settings = resolve_config(
        config,
        shared,
        trace=trace,
        sdk=sdk,
        journal_dir=journal_dir,
        max_journal_size=max_journal_size,
        flush_period=flush_period,
        stall_limit=stall_limit,
        streams_from=streams_from,
        delay=delay,
        duration=duration,
        paused=paused,
        group_by=group_by,
        kernel_names=kernel_names,
        events=events,
        jobs=jobs,
    )
    from perfetto_rocm.record.recording import Recording

    run = Recording(as_paths(command), os.fspath(output), settings, convert)
    written = None
    if convert and run.journals:
        with run.converting():
            written = _convert(
                run.journals, run.output, settings._replace(counting=Counting()), progress
            )
    if written:
        run.add_conversion(written.notices, has_gpu_work=bool(written.kernels or written.copies))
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


def load(inputs: Inputs, **shared: Unpack[SharedOptions]) -> Events:
    """Read captures, or folders of them, into columns. A number that was not recorded is -1."""
    from perfetto_rocm.analysis.frames import read_frames

    tables, notices = read_frames(probe_job(as_paths(inputs), resolve_config(None, shared)))
    return Events(**tables, notices=tuple(notices))


def _convert(inputs: list[str], path: str, settings: Config, progress: bool) -> Converted:
    return write_trace(probe_job(inputs, settings), path, settings, progress)


def probe_job(inputs: list[str], config: Config) -> "list[Probe]":
    """Each step is imported only if it has work, which spares a small job much of its time."""
    from perfetto_rocm.sources import probe_inputs

    probes = probe_inputs(inputs)
    if config.counting.asks or any(pass_of(probe.path)[1] for probe in probes):
        from perfetto_rocm.counters.passes import with_counters

        probes = with_counters(probes, config.counting)
    if config.scope.selects:
        from perfetto_rocm.scope.job import apply_scope

        probes = apply_scope(probes, config.scope)
    return probes


def write_trace(
    probes: "list[Probe]",
    path: str,
    settings: Config,
    progress: bool,
    regressed: Collection[str] = (),
    moved: Mapping[str, int] | None = None,
) -> Converted:
    """The last two are for a diff: kernels to mark, by mangled name, and how far times moved."""
    from perfetto_rocm.timeline.stream import ChunkStream
    from perfetto_rocm.timeline.trace import TraceWriter

    refuse_to_replace_a_capture(
        path, [it for probe in probes for it in (probe.path, *probe.more_paths, *probe.repeats)]
    )
    with (
        replace_atomically(path) as file,
        closing(ChunkStream(file, path.endswith(".gz"), settings.jobs or _cores())) as stream,
        closing(Progress(sum(probe.size for probe in probes), progress)) as bar,
    ):
        writer = TraceWriter(stream, settings, bar, regressed)
        writer.write(probes, moved)
    return Converted(
        path=path,
        size=stream.size,
        group_by=settings.group_by,
        notices=tuple(writer.notes.lines()),
        **writer.counts,
    )


def as_paths(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else inputs
    return [os.fsdecode(path) for path in several]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
