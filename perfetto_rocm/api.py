"""The verbs. numpy and protobuf are imported on first use, so that `--help` is instant."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from perfetto_rocm.config import StrPath, resolve_config
from perfetto_rocm.output import refuse_to_replace_a_capture, replace_atomically
from perfetto_rocm.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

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
) -> Converted:
    """Write captures, or folders of them, as one Perfetto trace; gzipped if `output` ends in .gz.

    An option left at None comes from the environment, then from `config` (a TOML file or a
    preset's name), then from its default. `progress` shows a bar if stderr is a terminal.
    """
    settings = resolve_config(
        config, group_by=group_by, kernel_names=kernel_names, events=events, jobs=jobs
    )
    from perfetto_rocm.sources import probe_inputs
    from perfetto_rocm.timeline.stream import ChunkStream
    from perfetto_rocm.timeline.trace import TraceWriter

    probes = probe_inputs(_paths(inputs))
    path = os.fspath(output)
    refuse_to_replace_a_capture(path, [probe.path for probe in probes])
    with (
        replace_atomically(path) as file,
        closing(ChunkStream(file, path.endswith(".gz"), settings.jobs or _cores())) as stream,
        closing(Progress(sum(probe.size for probe in probes), progress)) as bar,
    ):
        writer = TraceWriter(stream, settings, bar)
        writer.write(probes)
    return Converted(
        path=path,
        size=stream.size,
        group_by=settings.group_by,
        notices=tuple(writer.notes.lines()),
        **writer.counts,
    )


def load(inputs: Inputs) -> Events:
    """Read captures, or folders of them, into columns. A number that was not recorded is -1."""
    from perfetto_rocm.analysis.frames import read_frames
    from perfetto_rocm.sources import probe_inputs

    tables, notices = read_frames(probe_inputs(_paths(inputs)))
    return Events(**tables, notices=tuple(notices))


def _paths(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | bytes | os.PathLike) else inputs
    return [os.fsdecode(path) for path in several]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
