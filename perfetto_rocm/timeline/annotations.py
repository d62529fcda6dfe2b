"""The name, category and annotations of each kind of slice."""

from collections.abc import Iterable
from itertools import starmap
from operator import attrgetter

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.formats.perfetto.annotations import (
    RATES,
    annotated_columns,
    annotations_of,
    words_of,
)
from perfetto_rocm.model import events
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import SYMBOL_NUMBERS, SYMBOL_TEXTS
from perfetto_rocm.model.columns import ABSENT, Ints, as_ints, distinct, holds_for_any
from perfetto_rocm.model.kernel_counters import KernelTotals
from perfetto_rocm.model.kernel_names import NAME_STYLES
from perfetto_rocm.model.launches import sure_occupancies
from perfetto_rocm.model.table import Column
from perfetto_rocm.support.numbers import amount
from perfetto_rocm.timeline.flows import Flows
from perfetto_rocm.timeline.kernel_groups import SHARED, KernelGroups
from perfetto_rocm.timeline.operator_spans import OperatorSpans
from perfetto_rocm.timeline.projection import Projections
from perfetto_rocm.timeline.slices import NO_ROWS, Annotation, AnnotationList, Lookup, Slices

REGRESSED = "REGRESSED "  # This goes in front, as the UI cuts off the end of a name.

Values = dict[str, Ints | Lookup]  # The keys are the names of annotations.


class SliceMaker:
    """Each declared column becomes an annotation. The methods add the derived annotations."""

    def __init__(self, capture: Capture, flows: Flows) -> None:
        self._capture, self._flows = capture, flows
        self._intern = capture.strings.intern
        self._numbers = {
            "threads": as_ints([thread.tid for thread in capture.catalogue.threads]),
            "agents": as_ints([agent.number for agent in capture.catalogue.agents]),
        }

    def calls(self, track: Lookup) -> Slices:
        calls, flows = self._capture.calls, self._flows
        slices = self._slices(calls, track, Lookup(calls.name), Lookup(calls.category), {})
        return slices._replace(
            flow_out=flows.out_of_calls,
            flow_out_bounds=flows.call_bounds,
            flow_in=flows.into_calls,
            flow_in_bounds=flows.target_bounds,
        )

    def kernels(
        self, track: Lookup, name_style: str, groups: KernelGroups, totals: KernelTotals
    ) -> Slices:
        kernels = self._capture.kernels
        values: Values = {
            key: NO_ROWS if value is NO_ROWS else _through(value, groups.of_kernels)
            for key, value in self._of_groups(groups.firsts).items()
        }
        values["launch_time"] = _launch_times(kernels)
        values |= {key: _rates(kernels, column) for key, column in RATES.items()}
        category = self._constant(events.KERNEL_CATEGORY, len(groups.firsts))
        category = _through(category, groups.of_kernels)
        slices = self._slices(
            kernels, track, self._kernel_names(name_style, groups), category, values
        )
        counters = AnnotationList(
            totals.bounds[:-1], totals.bounds[1:], totals.name, totals.value.view(np.int64), "real"
        )
        slices = slices._replace(lists=[counters, *slices.lists], flow_in=self._flows.into_kernels)
        return self._with_waits(slices, 0)

    def _of_groups(self, kernels: events.Kernels) -> Values:
        """Return the annotations that follow from the SHARED columns."""
        catalogue = self._capture.catalogue
        values: Values = {
            "regressed": _unless_zero(kernels.is_regressed),
            "grid_size": self._triples(kernels.grid_x, kernels.grid_y, kernels.grid_z),
            "workgroup_size": self._triples(
                kernels.workgroup_x, kernels.workgroup_y, kernels.workgroup_z
            ),
        }
        codes, occupancies = sure_occupancies(kernels, catalogue)
        waves = as_ints([found.waves_per_simd if found else ABSENT for found in occupancies])
        limits = (found.limited_by if found else None for found in occupancies)
        values["waves_per_simd"] = Lookup(waves, codes) if any(occupancies) else NO_ROWS
        values["occupancy_limited_by"] = self._texts(limits, codes) if any(occupancies) else NO_ROWS
        for key in SYMBOL_NUMBERS:
            numbers = as_ints(list(map(attrgetter(key), catalogue.symbols)))
            values[key] = Lookup(numbers, kernels.symbol)
        for key in SYMBOL_TEXTS:
            values[key] = self._texts(map(attrgetter(key), catalogue.symbols), kernels.symbol)
        for key, (column, declaration) in annotated_columns(events.Kernels).items():
            if column in SHARED:
                values[key] = self._shown(getattr(kernels, column), declaration)
        return values

    def copies(self, track: Lookup) -> Slices:
        copies = self._capture.copies
        values: Values = {
            "queue": _real_queues(copies.queue_id),
            "launch_time": _launch_times(copies),
        }
        category = self._constant(events.COPY_CATEGORY, len(copies))
        slices = self._slices(copies, track, Lookup(copies.name), category, values)
        return self._with_waits(slices._replace(flow_in=self._flows.into_copies), 1)

    def _with_waits(self, slices: Slices, table: int) -> Slices:
        of_work = self._flows.of_work
        return slices._replace(**of_work[table]._asdict()) if of_work else slices

    def _kernel_names(self, style: str, groups: KernelGroups) -> Lookup:
        """RCCL has one kernel for all its operations, so its short name says nothing."""
        symbols, strings = self._capture.catalogue.symbols, self._capture.strings
        names = [NAME_STYLES[style](symbol) for symbol in symbols]
        shows_operations = style == "short" and self._capture.kernels.has("collective")
        kernels = self._capture.kernels if shows_operations else groups.firsts
        keys = ("symbol", "is_regressed", "collective", "collective_bytes")
        codes, kinds = distinct(*(getattr(kernels, key) for key in keys))

        def name(symbol: int, is_regressed: int, operation: int, size: int) -> str:
            if not shows_operations or operation == ABSENT:
                return REGRESSED * is_regressed + names[symbol]
            shown_size = f" {amount(size, 'bytes')}" * (size != ABSENT)
            return REGRESSED * is_regressed + strings[operation] + shown_size

        shown = self._texts(starmap(name, kinds), codes)
        return shown if shows_operations else _through(shown, groups.of_kernels)

    def operator_spans(self, spans: OperatorSpans, track: Lookup) -> Slices:
        category = self._constant(events.GPU_OPERATOR_CATEGORY, len(spans))
        annotations = [
            Annotation(self._intern(key), "text", Lookup(getattr(spans, key)))
            for key in ("module", "operator_shapes")
        ]
        return Slices(spans.start, spans.end, track, Lookup(spans.name), category, annotations, [])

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
            {"queue": _real_queues(allocations.queue_id)},
        )

    def _slices(
        self, table: events.Timed, track: Lookup, name: Lookup, category: Lookup, values: Values
    ) -> Slices:
        values = values | _unfinished(table)
        for key, (column, declaration) in annotated_columns(type(table)).items():
            if key not in values:
                values[key] = (
                    self._shown(getattr(table, column), declaration)
                    if table.has(column)
                    else NO_ROWS
                )
        annotations = [
            Annotation(
                self._intern(key), kind, value if isinstance(value, Lookup) else Lookup(value)
            )
            for key, kind in annotations_of(type(table)).items()
            for value in [values[key]]
            if value is not NO_ROWS
        ]
        arguments = self._capture.arguments
        types = arguments.type if arguments.has("type") else NO_ROWS
        own = AnnotationList(
            table.arguments_begin if table.has("arguments_end") else NO_ROWS,
            table.arguments_end if table.has("arguments_end") else NO_ROWS,
            arguments.name,
            arguments.value,
            "text",
            types,
        )
        return Slices(table.start, table.end, track, name, category, annotations, [own])

    def _shown(self, values: Ints, column: Column) -> Ints | Lookup:
        if column.words:
            return self._texts(words_of(column), values)
        if column.refers_to in self._numbers:
            return Lookup(self._numbers[column.refers_to], values)
        return _unless_zero(values) if column.missing == 0 else values

    def _texts(self, texts: Iterable[str | None], via: Ints) -> Lookup:
        return Lookup(
            as_ints([ABSENT if text is None else self._intern(text) for text in texts]), via
        )

    def _constant(self, text: str, count: int) -> Lookup:
        return self._texts([text], np.zeros(count, np.int32))

    def _triples(self, *axes: Ints) -> Lookup:
        codes, firsts = factorize(*axes)
        return Lookup(self._capture.strings.intern_triples(*(own[firsts] for own in axes)), codes)


def _through(value: Ints | Lookup, group: Ints) -> Lookup:
    """Give each kernel its group's value."""
    values, via = value if isinstance(value, Lookup) else Lookup(value)
    return Lookup(values if via is None else gather(values, via), group)


def _real_queues(queue_ids: Ints) -> Ints:
    """Writers put queue 0 on work that ran on no queue."""
    return np.where(queue_ids == 0, ABSENT, queue_ids)


def _unless_zero(values: Ints) -> Ints:
    return np.where(values == 0, ABSENT, values) if values.any() else NO_ROWS


def _rates(kernels: events.Kernels, column: str) -> Ints:
    if not kernels.has(column):
        return NO_ROWS
    amounts, times = getattr(kernels, column), kernels.operator_time
    rates = (amounts * 1e9 / np.maximum(times, 1)).clip(max=2.0**62).astype(np.int64)
    return np.where((amounts > 0) & (times > 0), rates, ABSENT)


def _launch_times(work: events.GpuWork) -> Ints:
    """Return the launch times that no call in the trace tells."""
    if not work.has("launch_time"):
        return NO_ROWS
    is_lone = (work.launch == ABSENT) & (work.launch_time != ABSENT)
    return np.where(is_lone, work.launch_time, ABSENT) if is_lone.any() else NO_ROWS


def _unfinished(table: events.Timed) -> Values:
    if not holds_for_any(np.less, table.end, table.start):
        return {"unfinished": NO_ROWS, "recorded_end": NO_ROWS}
    unfinished = table.end < table.start
    return {
        "unfinished": np.where(unfinished, 1, ABSENT),
        "recorded_end": np.where(unfinished, table.end, ABSENT),
    }
