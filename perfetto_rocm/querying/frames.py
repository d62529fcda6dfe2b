"""The public tables of `load`: every capture's events, with the catalogue's values filled in."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model import events
from perfetto_rocm.model.arguments import distinct_values, spelled
from perfetto_rocm.model.capture import TABLES, TIMED_TABLES, Capture
from perfetto_rocm.model.catalogue import SYMBOL_NUMBERS, SYMBOL_TEXTS, Catalogue, Process
from perfetto_rocm.model.columns import ABSENT, Ints, absent, as_ints, distinct, expand_spans
from perfetto_rocm.model.kernel_names import short_name
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.ranges import link_parents
from perfetto_rocm.model.table import Column
from perfetto_rocm.pipeline.job import Job, read_here
from perfetto_rocm.querying.lazy_columns import (
    LazyColumn,
    LazyFrame,
    Texts,
    constant,
    is_constant,
    joined,
    texts,
)
from perfetto_rocm.support.errors import InputError

TABLE_NAMES = ("processes", "kernels", "copies", "calls", "arguments", "allocations", "counters")
LEADING = ("name", "operation", "level")  # These come first, then the others as they are declared.


def read_frames(job: Job, names: Sequence[str] = TABLE_NAMES) -> dict[str, LazyFrame]:
    """Read the job, and return the tables of these names."""
    parts: list[dict[str, LazyFrame]] = []
    first_rows = dict.fromkeys(TIMED_TABLES, 0)
    for probe in list(job.probes):
        own, rows = list[dict[str, LazyFrame]](), first_rows
        try:
            for capture in read_here(job, probe, lambda _: None):
                frames = CaptureFrames(capture, len(parts) + len(own), rows)
                own.append({name: frames.table(name) for name in names})
                rows = {name: rows[name] + len(getattr(capture, name)) for name in TIMED_TABLES}
        except InputError as error:
            job.skip(probe.path, error)
        else:
            parts, first_rows = parts + own, rows
    job.finish()
    return {name: joined([part.pop(name) for part in parts]) for name in names}


def empty_frames() -> dict[str, LazyFrame]:
    """Return every table's columns, with no events."""
    tables: dict[str, Any] = {name: table.empty() for name, table in TABLES.items()}
    capture = Capture(Process(), Catalogue([], [], [], [], {}, {}), StringPool(), Notes(), **tables)
    frames = CaptureFrames(capture, 0, dict.fromkeys(TIMED_TABLES, 0))
    return {name: frames.table(name) for name in TABLE_NAMES}


class CaptureFrames:
    """Rows are numbered across the job: `first_rows` has this capture's first in each table."""

    def __init__(self, capture: Capture, index: int, first_rows: dict[str, int]) -> None:
        self._capture, self._catalogue = capture, capture.catalogue
        self._index, self._first_rows = index, first_rows

    def table(self, name: str) -> LazyFrame:
        match name:
            case "processes":
                process = self._capture.process
                return {
                    "pid": as_ints([process.pid]),
                    "host": _same_text(process.host or None, 1),
                    "command": _same_text(process.command or None, 1),
                    "rank": as_ints([process.rank]),
                }
            case "kernels":
                return self._kernels()
            case "arguments":
                return joined([self._arguments(owner) for owner in TIMED_TABLES])
            case "counters":
                return joined([self._samples(), self._kernel_counters()])
            case "calls":
                link_parents(self._capture.calls)
        return self._declared(getattr(self._capture, name))

    def _declared(self, table: events.Timed) -> LazyFrame:
        frame: LazyFrame = {}
        for name, column in sorted(
            table.declared().items(), key=lambda item: item[0] not in LEADING
        ):
            if isinstance(table, events.Kernels) and name == "agent":
                frame["gpu"] = _numbers(self._catalogue.agents, "gpu", _column(table, name))
            if column.public_name:
                frame[column.public_name] = self._resolved(_column(table, name), column)
            if name == "end":
                frame["duration"] = np.where(
                    table.end < table.start, ABSENT, table.end - table.start
                )
                frame |= self._process(len(table))
        return frame

    def _resolved(self, values: Ints, column: Column) -> LazyColumn:
        if column.words:
            return texts(column.words, values)
        match column.refers_to:
            case "strings":
                return self._strings(values)
            case "threads":
                return _numbers(self._catalogue.threads, "tid", values)
            case "agents":
                return self._agent(values)
            case table if table in self._first_rows:
                return _shifted(values, self._first_rows[table])
        return values

    def _kernels(self) -> LazyFrame:
        kernels, symbols = self._capture.kernels, self._catalogue.symbols
        return {
            "name": texts([short_name(symbol.full_name) for symbol in symbols], kernels.symbol),
            **self._declared(kernels),
            **{key: _numbers(symbols, key, kernels.symbol) for key in SYMBOL_NUMBERS},
            **{key: texts(map(attrgetter(key), symbols), kernels.symbol) for key in SYMBOL_TEXTS},
        }

    def _arguments(self, name: str) -> LazyFrame:
        table, arguments = getattr(self._capture, name), self._capture.arguments
        owners, rows = expand_spans(table.arguments_begin, table.arguments_end)
        codes, values = distinct_values(arguments, rows, self._capture.strings)
        return {
            "table": _same_text(name, len(rows)),
            "row": _shifted(owners, self._first_rows[name]),
            "name": self._strings(arguments.name[rows]),
            "value": texts(spelled(values), codes),
            "type": texts(map(str.lower, events.ArgumentType.__members__), arguments.type[rows]),
        }

    def _samples(self) -> LazyFrame:
        samples = self._capture.samples
        agent = _numbers(self._catalogue.metrics, "agent", samples.metric)
        frame = self._counters(samples, samples.time, agent, absent(len(samples)))
        tid = _numbers(self._catalogue.threads, "tid", samples.thread)
        is_ranged = samples.end > 0
        return frame | {
            "tid": tid,
            "label": self._strings(samples.label),
            "end": np.where(is_ranged, samples.end, ABSENT),
            "scope": texts(["instant", "device_time_range"], is_ranged.astype(np.int32)),
            "dispatch_id": absent(len(samples)),
        }

    def _kernel_counters(self) -> LazyFrame:
        kernels = self._capture.kernels
        owners, rows = expand_spans(kernels.counters_begin, kernels.counters_end)
        values = self._capture.kernel_counters.take(rows)
        frame = self._counters(values, kernels.start[owners], kernels.agent[owners], owners)
        return frame | {
            "tid": absent(len(rows)),
            "label": _same_text(None, len(rows)),
            "end": kernels.end[owners],
            "scope": _same_text("dispatch", len(rows)),
            "dispatch_id": kernels.dispatch_id[owners],
        }

    def _counters(
        self, values: events.Samples | events.KernelCounters, time: Ints, agent: Ints, kernel: Ints
    ) -> LazyFrame:
        metrics = self._catalogue.metrics
        return {
            "name": texts([metric.name for metric in metrics], values.metric),
            "time": time,
            "value": values.value,
            "unit": texts([metric.unit for metric in metrics], values.metric),
            **self._process(len(values)),
            "agent": self._agent(agent),
            "kernel": _shifted(kernel, self._first_rows["kernels"]),
        }

    def _process(self, count: int) -> LazyFrame:
        return {
            "process": constant(self._index, count),
            "pid": constant(self._capture.process.pid, count),
        }

    def _agent(self, rows: Ints) -> Ints:
        return _numbers(self._catalogue.agents, "number", rows)

    def _strings(self, ids: Ints) -> Texts:
        if is_constant(ids) and ids[0] == ABSENT:
            return Texts([], ids)
        codes, used = distinct(ids)
        strings = self._capture.strings
        return texts([None if id == ABSENT else strings[id] for (id,) in used], codes)


def _column(table: events.Timed, name: str) -> Ints:
    """A column that is not yet filled in takes no memory if it has only one value."""
    values = table.possible_values(name)
    if len(values) < len(table) and values.min() == values.max():
        return constant(values[0], len(table))
    column: Ints = getattr(table, name)
    return column


def _numbers(entries: Sequence[object], field: str, rows: Ints) -> Ints:
    values = as_ints([getattr(entry, field) for entry in entries])
    if is_constant(rows):
        return constant(gather(values, rows[:1].copy())[0], len(rows))
    return gather(values, rows)


def _same_text(text: str | None, count: int) -> Texts:
    return Texts([text], constant(0, count))


def _shifted(rows: Ints, first: int) -> Ints:
    return np.where(rows == ABSENT, ABSENT, rows.astype(np.int64) + first) if first else rows
