"""Derive from a capture what most analyses need: kernels' names, warm-up, and launch times."""

from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm.analysis.measuring.earlier_work import (
    is_seen_from_its_start,
    launched_before_capture,
)
from perfetto_rocm.analysis.measuring.host import HostCalls
from perfetto_rocm.analysis.measuring.labels import LABELLING, labels_of
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.workload import (
    Device,
    KernelName,
    MeasuredWork,
    Workload,
    join_by_start,
    rows_of,
    shape_text,
)
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import NO_HOST
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, absent, distinct
from perfetto_rocm.model.devices import gpus_of_copies
from perfetto_rocm.model.events import SHAPE, GpuWork
from perfetto_rocm.model.kernel_names import DESCRIPTOR_SUFFIX
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.operators.labels import of_all_work
from perfetto_rocm.support import limits


class LaunchGroup(NamedTuple):
    """Launches of a kernel that share their resources."""

    kernel: KernelName
    resources: list[int]  # These are in the order of RESOURCES.
    launches_with_grid: int
    work_items: float  # This is the sum of their grids.


class MeasuredProcess:
    def __init__(self, capture: Capture, options: MeasureOptions) -> None:
        _check_total_time(capture)
        self.options, self.capture, self.host = options, capture, HostCalls(capture)
        self.dispatch_ids = capture.kernels.dispatch_id  # These include any earlier work's.
        is_whole = is_seen_from_its_start(capture)
        if options.skips_earlier_work and not is_whole:
            self._drop_earlier_work()
        codes, self.launch_groups = group_launches(self.capture, options.by_shape)
        self._devices: dict[Device, int] = {}
        # These two have a row for each of the capture's kernels, finished or not.
        kernel_names, self.kernel_rows, ordinal, self.is_warmup = self._name_kernels(codes)
        del codes
        kernels, copies = self.capture.kernels, self.capture.copies
        loads_code = self.host.loads_code((ordinal == 0) & is_whole).astype(np.int32)
        direction, names = distinct(copies.name)
        directions: dict[str, int] = {}
        direction = gather(
            rows_of(directions, (self._direction(name) for (name,) in names)), direction
        )
        described = {}
        if kernels.has("collective"):
            described["is_described"] = (kernels.collective != ABSENT).astype(np.int32)
        tables = [
            self._measured(
                kernels,
                kernels.agent,
                row=np.arange(len(kernels), dtype=np.int32),
                kernel=self.kernel_rows,
                ordinal=ordinal,
                is_warmup=self.is_warmup,
                loads_code=loads_code,
                **described,
            ),
            self._measured(
                copies,
                gpus_of_copies(self.capture),
                row=np.arange(len(kernels), len(kernels) + len(copies), dtype=np.int32),
                direction=direction,
                size=copies.size,
                is_warmup=np.zeros(len(copies), bool),
            ),
        ]
        del ordinal, loads_code
        self.work = join_by_start(tables)
        labels = self._label_work() if options.by in LABELLING else []
        self.workload = Workload(
            self.work, [self.host], list(self._devices), kernel_names, list(directions), labels
        )

    def column(self, name: str, work: MeasuredWork) -> Ints:
        """Return a column of the capture for some of its work. Copies may lack it."""
        kernels, copies = self.capture.kernels, self.capture.copies
        if not (kernels.has(name) or copies.has(name)):
            return absent(len(work))
        has_both = name in copies.declared()
        return gather(
            of_all_work(self.capture, name) if has_both else getattr(kernels, name), work.row
        )

    def text(self, id: int) -> str | None:
        return None if id == ABSENT else self.capture.strings[id]

    def _label_work(self) -> list[KernelName]:
        """Give the work its column `label`, and return what that refers to."""
        column_named = partial(self.column, work=self.work)
        self.work.label, labels = labels_of(self.options.by, column_named, self.capture.strings)
        return labels

    def _drop_earlier_work(self) -> None:
        kernels, copies = launched_before_capture(self.capture, self.host)
        if kernels.any() or copies.any():
            self.capture.notes.add(Note.EARLIER_WORK, np.append(kernels, copies))
            self.capture = self.capture.copy()
            self.capture.keep("kernels", ~kernels)
            self.capture.keep("copies", ~copies)
            self.host = HostCalls(self.capture)

    def _direction(self, name: int) -> str:
        return self.capture.strings[max(name, 0)].removeprefix("MEMORY_COPY_") or "UNKNOWN"

    def _measured(self, work: GpuWork, agents: Ints, **derived: Ints | Mask) -> MeasuredWork:
        process, listed = self.capture.process, self.capture.catalogue.agents
        rank = process.rank if process.host_id == NO_HOST else ABSENT
        codes, used = distinct(agents)
        devices = (
            Device(process.host_id, None if row == ABSENT else listed[row], rank) for (row,) in used
        )
        measured = MeasuredWork(
            **{
                name: getattr(work, name)
                for name in ("start", "end", "stream_id", "queue_id", "resumes")
            },
            device=gather(rows_of(self._devices, devices), codes),
            **self.host.launches_of(work),
            **derived,
        )
        has_end = work.has_sound_end
        return measured if has_end.all() else measured.take(has_end)

    def _name_kernels(self, codes: Ints) -> tuple[list[KernelName], Ints, Ints, Mask]:
        """Return the names, and each kernel's row of them, ordinal and whether it is warm-up."""
        kernels = self.capture.kernels
        names: dict[KernelName, int] = {}
        rows = rows_of(names, (group.kernel for group in self.launch_groups))
        any_shape = rows_of({}, (group.kernel[:2] for group in self.launch_groups))

        groups, firsts = factorize(gather(any_shape, codes), kernels.agent)
        members, bounds = group_rows(groups, len(firsts))
        ordinal = np.empty(len(kernels), np.int32)
        ordinal[members] = np.arange(len(kernels)) - np.repeat(bounds[:-1], np.diff(bounds))
        ordinal = np.where(kernels.iteration > 0, kernels.iteration - 1, ordinal)
        is_warmup = ordinal < np.int64(min(self.options.warmup, 2**62))
        # A kernel with no later launch stays, or it could get slower unseen.
        is_warmup &= (np.bincount(groups[~is_warmup], minlength=len(firsts)) > 0)[groups]
        return list(names), gather(rows, codes), ordinal, is_warmup


def group_launches(capture: Capture, by_shape: bool) -> tuple[Ints, list[LaunchGroup]]:
    """Return each kernel's group, and the groups. Every launch may have a grid of its own."""
    keys = ("symbol", "lds_bytes", "scratch_bytes")
    of_kernels, alike = capture.kernels.grouped(*keys, *SHAPE)
    codes, kinds = distinct(*(getattr(alike, key) for key in keys + SHAPE * by_shape))
    with_grid = np.bincount(of_kernels) * (alike.grid_x > 0)
    items = alike.grid_x.astype(float) * alike.grid_y.clip(1) * alike.grid_z.clip(1)
    sums = (np.bincount(codes, weights).tolist() for weights in (with_grid, with_grid * items))
    groups = []
    for (row, lds, scratch, *shape), grids, work_items in zip(kinds, *sums, strict=True):
        symbol = capture.catalogue.symbols[row]
        mangled = DESCRIPTOR_SUFFIX.sub("", symbol.mangled_name)
        name = KernelName(mangled, symbol.full_name, shape_text(shape) if shape else "")
        resources = [symbol.vgpr_count, symbol.accum_vgpr_count, symbol.sgpr_count, lds, scratch]
        groups.append(LaunchGroup(name, resources, int(grids), work_items))
    return gather(codes, of_kernels), groups


def _check_total_time(capture: Capture) -> None:
    tables = (capture.kernels, capture.copies, capture.calls)
    total = sum(
        (table.end - table.start).sum(dtype=float, where=table.end > table.start)
        for table in tables
    )
    if total > limits.LONGEST_TOTAL:
        raise limits.PastLimit(
            "has events that last over 36 years in all, so some of its times are wrong. "
            "Convert it to find them, and leave them out with a scope."
        )
