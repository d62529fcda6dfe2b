"""The GPU work of some processes in one table, with what measuring has derived of each event."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple, TypeVar

import numpy as np

from perfetto_rocm._native.joins import gather, group_rows
from perfetto_rocm.analysis.measuring.host import HostCalls
from perfetto_rocm.model.catalogue import Agent, HostId
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, is_rising, stable_order
from perfetto_rocm.model.kernel_names import spellings
from perfetto_rocm.model.patterns import is_collective
from perfetto_rocm.model.table import Table, internal

SHAPE_TEXT = "grid ({},{},{}) workgroup ({},{},{})"

Key = TypeVar("Key", bound=Hashable)


class KernelName(NamedTuple):
    mangled: str
    full: str
    shape: str = ""

    @property
    def short(self) -> str:
        return f"{spellings(self.mangled, self.full)[0]} {self.shape}".rstrip()

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*spellings(self.mangled, self.full), self.short)


class Device(NamedTuple):
    host: HostId
    agent: Agent | None
    rank: int = (
        ABSENT  # This is set only if the host is not known, as ranks may then be on several.
    )

    @property
    def label(self) -> str:
        return self.agent.label if self.agent else "GPU ?"


class MeasuredWork(Table):
    """Finished kernels and copies, by start."""

    start: Annotated[Ints, internal("when it began")]
    end: Annotated[Ints, internal("when it ended")]
    stream_id: Annotated[Ints, internal("its HIP stream")]
    queue_id: Annotated[Ints, internal("its HSA queue")]
    resumes: Annotated[Ints, internal("1 if the time before it is not idle time", missing=0)]
    thread: Annotated[Ints, internal("the thread that acted for its launch")]
    launch_time: Annotated[Ints, internal("when it was launched")]
    row: Annotated[Ints, internal("its place among its capture's kernels and then its copies")]
    process: Annotated[Ints, internal("its row of the workload's hosts", missing=0)]
    device: Annotated[Ints, internal("its row of the workload's devices", missing=0)]
    kernel: Annotated[Ints, internal("its row of the workload's kernels; ABSENT for a copy")]
    label: Annotated[Ints, internal("its row of the workload's labels")]
    direction: Annotated[
        Ints, internal("its row of the workload's directions; ABSENT for a kernel")
    ]
    size: Annotated[Ints, internal("the bytes of a copy")]
    launch_end: Annotated[Ints, internal("when its launch call returned")]
    sync_end: Annotated[Ints, internal("when its thread last left a synchronising call before it")]
    ordinal: Annotated[Ints, internal("its place among its kernel's launches on its GPU, from 0")]
    is_warmup: Annotated[Mask, internal("whether --warmup leaves it out")]
    is_described: Annotated[
        Ints, internal("1 if its capture says that it is a collective", missing=0)
    ]
    loads_code: Annotated[
        Ints, internal("1 for a kernel's first launch, if that was slow", missing=0)
    ]

    @property
    def duration(self) -> Ints:
        return self.end - self.start

    def without_warmup(self) -> "MeasuredWork":
        return self.take(~self.is_warmup) if self.is_warmup.any() else self


class Workload(NamedTuple):
    work: MeasuredWork
    hosts: list[HostCalls]  # There is one for each process.
    devices: list[Device]
    kernels: list[KernelName]
    directions: list[str]
    labels: Sequence[KernelName] = ()  # With --by, these are operators or innermost modules.

    def by_device(self) -> Iterator[tuple[Device, MeasuredWork]]:
        rows, bounds = group_rows(self.work.device, len(self.devices))
        for device, (first, past) in zip(self.devices, pairwise(bounds.tolist()), strict=True):
            if first < past:
                yield (
                    device,
                    self.work
                    if past - first == len(self.work)
                    else self.work.take(rows[first:past]),
                )

    def is_collective(self, work: MeasuredWork, patterns: tuple[str, ...]) -> Mask:
        by_kernel = [is_collective(name.mangled, name.full, patterns) for name in self.kernels]
        found: Mask = np.array([*by_kernel, False])[work.kernel]
        return found | (work.is_described == 1) if work.has("is_described") else found


def join_workloads(parts: list[Workload]) -> Workload:
    """Join workloads of one process each, and empty the list to free them."""
    if len(parts) == 1:
        return parts.pop()
    devices, kernels, directions = dict[Device, int](), dict[KernelName, int](), dict[str, int]()
    labels = dict[KernelName, int]()
    tables = [
        part.work.replace(
            process=np.full(len(part.work), row, np.int32),
            device=gather(rows_of(devices, part.devices), part.work.device),
            kernel=gather(rows_of(kernels, part.kernels), part.work.kernel),
            direction=gather(rows_of(directions, part.directions), part.work.direction),
        )
        for row, part in enumerate(parts)
    ]
    for row in range(len(parts)):
        if own := parts[row].labels:
            tables[row].label = gather(rows_of(labels, own), tables[row].label)
    hosts = [part.hosts[0] for part in parts]
    parts.clear()
    work = join_by_start(tables)
    return Workload(work, hosts, list(devices), list(kernels), list(directions), list(labels))


def join_by_start(tables: list[MeasuredWork]) -> MeasuredWork:
    """Empty the list, so that each column is freed once it is joined."""
    starts = np.concatenate([table.start for table in tables])
    order = slice(None) if is_rising(starts) else stable_order(starts)
    del starts
    names = dict.fromkeys(name for table in tables for name in vars(table))
    parts = {name: [getattr(table, name) for table in tables] for name in names}
    tables.clear()
    return MeasuredWork(**{name: np.concatenate(parts.pop(name))[order] for name in names})


def rows_of(rows: dict[Key, int], keys: Iterable[Key]) -> Ints:
    """Return each key's row, and give new keys the next ones."""
    return np.array([rows.setdefault(key, len(rows)) for key in keys], np.int32)


def shape_text(shape: Sequence[int]) -> str:
    return SHAPE_TEXT.format(*shape).replace(str(ABSENT), "?")
