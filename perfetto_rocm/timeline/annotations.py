"""The name, category and annotations of each kind of slice."""

from collections.abc import Collection, Iterable

import numpy as np

from perfetto_rocm.model import events
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, as_ints, distinct
from perfetto_rocm.model.kernel_counters import KernelTotals
from perfetto_rocm.model.kernel_names import DESCRIPTOR_SUFFIX, NAME_STYLES
from perfetto_rocm.timeline.flows import Flows
from perfetto_rocm.timeline.projection import Projections
from perfetto_rocm.timeline.slices import (
    NO_ROWS,
    Annotation,
    AnnotationList,
    Lookup,
    Slices,
    ValueKind,
)
from perfetto_rocm.timeline.tracks import shown

REGRESSED = "REGRESSED "  # In front, as the UI cuts off the end of a name.

Values = dict[str, Ints | Lookup]


class SliceMaker:
    def __init__(self, capture: Capture, flows: Flows, regressed: Collection[str]) -> None:
        self._capture, self._flows, self._regressed = capture, flows, regressed
        self._intern = capture.strings.intern
        self._tids = as_ints([thread.tid for thread in capture.catalogue.threads])
        self._agent_numbers = as_ints([agent.number for agent in capture.catalogue.agents])

    def calls(self, track: Lookup) -> Slices:
        calls = self._capture.calls
        slices = self._slices(
            calls,
            track,
            Lookup(calls.name),
            Lookup(calls.category),
            integer={"parent_corr_id": calls.parent_corr_id},
            text={"marker": self._texts(events.MARKER_WORDS, calls.kind)},
        )
        flows = self._flows
        return slices._replace(flow_out=flows.out_of_calls, flow_out_bounds=flows.call_bounds)

    def kernels(self, track: Lookup, name_style: str, totals: KernelTotals) -> Slices:
        kernels, symbols = self._capture.kernels, self._capture.catalogue.symbols

        def of_symbol(field: str) -> Lookup:
            return Lookup(as_ints([getattr(symbol, field) for symbol in symbols]), kernels.symbol)

        marks = [DESCRIPTOR_SUFFIX.sub("", it.mangled_name) in self._regressed for it in symbols]
        names = map(NAME_STYLES[name_style], symbols)
        slices = self._slices(
            kernels,
            track,
            self._texts(
                (REGRESSED * mark + name for mark, name in zip(marks, names, strict=True)),
                kernels.symbol,
            ),
            self._constant(events.KERNEL_CATEGORY, len(kernels)),
            integer={
                "stream_id": kernels.stream_id,
                "queue": kernels.queue_id,
                "agent": Lookup(self._agent_numbers, kernels.agent),
                "tid": Lookup(self._tids, kernels.thread),
                "launch_time": _launch_times(kernels),
                "regressed": Lookup(as_ints([mark or ABSENT for mark in marks]), kernels.symbol)
                if any(marks)
                else NO_ROWS,
                "resumes": _unless_zero(kernels.resumes),
                "iteration": _unless_zero(kernels.iteration),
                "dispatch_id": kernels.dispatch_id,
                "kernel_id": of_symbol("kernel_id"),
                "group_segment_size": kernels.lds_bytes,
                "private_segment_size": kernels.scratch_bytes,
                "sgpr_count": of_symbol("sgpr_count"),
                "vgpr_count": of_symbol("vgpr_count"),
                "accum_vgpr_count": of_symbol("accum_vgpr_count"),
            },
            text={
                "grid_size": self._triples(kernels.grid_x, kernels.grid_y, kernels.grid_z),
                "workgroup_size": self._triples(
                    kernels.workgroup_x, kernels.workgroup_y, kernels.workgroup_z
                ),
                "full_name": self._texts((each.full_name for each in symbols), kernels.symbol),
                "mangled_name": self._texts(
                    (each.mangled_name for each in symbols), kernels.symbol
                ),
            },
        )
        counters = AnnotationList(
            totals.bounds[:-1], totals.bounds[1:], totals.name, totals.value.view(np.int64), "real"
        )
        return slices._replace(lists=[counters, *slices.lists], flow_in=self._flows.into_kernels)

    def copies(self, track: Lookup) -> Slices:
        copies = self._capture.copies
        slices = self._slices(
            copies,
            track,
            Lookup(copies.name),
            self._constant(events.COPY_CATEGORY, len(copies)),
            integer={
                "stream_id": copies.stream_id,
                "queue": _real_queues(copies.queue_id),
                "src_agent": Lookup(self._agent_numbers, copies.src_agent),
                "dst_agent": Lookup(self._agent_numbers, copies.dst_agent),
                "copy_bytes": copies.size,
                "tid": Lookup(self._tids, copies.thread),
                "launch_time": _launch_times(copies),
                "resumes": _unless_zero(copies.resumes),
            },
            address={"src_address": copies.src_address, "dst_address": copies.dst_address},
        )
        return slices._replace(flow_in=self._flows.into_copies)

    def projections(self, found: Projections, track: Lookup) -> Slices:
        calls, category = self._capture.calls, self._constant(events.GPU_RANGE_CATEGORY, len(found))
        corr_id = Annotation(self._intern("corr_id"), "integer", Lookup(calls.corr_id, found.range))
        name = Lookup(calls.name, found.range)
        return Slices(found.start, found.end, track, name, category, [corr_id], [])

    def allocations(self, track: Lookup) -> Slices:
        allocations = self._capture.allocations
        is_scratch = (allocations.level == events.MemoryLevel.SCRATCH).astype(np.int32)
        names = [*events.Operation.__members__, "(unknown)"]
        return self._slices(
            allocations,
            track,
            self._texts(names, allocations.operation % len(names)),
            self._texts([events.ALLOCATION_CATEGORY, events.SCRATCH_CATEGORY], is_scratch),
            integer={
                "size": allocations.size,
                "agent": Lookup(self._agent_numbers, allocations.agent),
                "stream_id": allocations.stream_id,
                "queue": _real_queues(allocations.queue_id),
                "tid": Lookup(self._tids, allocations.thread),
            },
            address={"address": allocations.address},
            text={"level": self._texts(events.MemoryLevel.__members__, allocations.level)},
        )

    def _slices(
        self,
        table: events.Timed,
        track: Lookup,
        name: Lookup,
        category: Lookup,
        integer: Values,
        text: Values | None = None,
        address: Values | None = None,
    ) -> Slices:
        integer = {"corr_id": table.corr_id, **integer, **_unfinished(table)}
        kinds: dict[ValueKind, Values | None] = {
            "integer": integer,
            "text": text,
            "address": address,
        }
        annotations = [
            Annotation(
                self._intern(key), kind, value if isinstance(value, Lookup) else Lookup(value)
            )
            for kind, values in kinds.items()
            for key, value in (values or {}).items()
        ]
        arguments = self._capture.arguments
        own = AnnotationList(
            table.arguments_begin, table.arguments_end, arguments.name, arguments.value, "text"
        )
        return Slices(table.start, table.end, track, name, category, annotations, [own])

    def _texts(self, texts: Iterable[str | None], via: Ints) -> Lookup:
        return Lookup(
            as_ints([ABSENT if text is None else self._intern(text) for text in texts]), via
        )

    def _constant(self, text: str, count: int) -> Lookup:
        return self._texts([text], np.zeros(count, np.int32))

    def _triples(self, *axes: Ints) -> Lookup:
        codes, sizes = distinct(*axes)
        return self._texts(map(_triple, sizes), codes)


def _triple(sizes: tuple[int, ...]) -> str | None:
    if all(size == ABSENT for size in sizes):
        return None
    return "({},{},{})".format(*map(shown, sizes))


def _real_queues(queue_ids: Ints) -> Ints:
    """Writers put queue 0 on work that ran on no queue."""
    return np.where(queue_ids == 0, ABSENT, queue_ids)


def _unless_zero(values: Ints) -> Ints:
    return np.where(values == 0, ABSENT, values) if values.any() else NO_ROWS


def _launch_times(work: events.GpuWork) -> Ints:
    """Only where no call in the trace tells it."""
    is_lone = (work.launch == ABSENT) & (work.launch_time != ABSENT)
    return np.where(is_lone, work.launch_time, ABSENT) if is_lone.any() else NO_ROWS


def _unfinished(table: events.Timed) -> Values:
    unfinished = table.end < table.start
    if not unfinished.any():
        return {"unfinished": NO_ROWS, "recorded_end": NO_ROWS}
    return {
        "unfinished": np.where(unfinished, 1, ABSENT),
        "recorded_end": np.where(unfinished, table.end, ABSENT),
    }
