"""Read one process of a torch.profiler trace into batches."""

import re

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm.model import events as model
from perfetto_rocm.model.arguments import Value, distinct_values, texts_at
from perfetto_rocm.model.catalogue import Agent, Catalogue, Metric, Process, Symbol, Thread
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, as_ints, distinct
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.sources.batches import Batch, Batches, EndOfProcess
from perfetto_rocm.sources.conventions import (
    FILL,
    copy_agents,
    copy_between,
    graph_columns,
    grids_in_work_items,
    sizes_in,
)
from perfetto_rocm.sources.torch import levels, links
from perfetto_rocm.sources.torch.events import HOST_CATEGORIES, Events, Role

DIRECTION = re.compile(r"\b([HDP])to([HDP])\b")
TRIPLE = re.compile(r"\A\[([^,]*), ([^,]*), ([^,]*)\]\Z")


class ProcessReader:
    """Every event keeps all its arguments, also those that become columns."""

    def __init__(self, events: Events, pid: str) -> None:
        self._events, self._strings, self._pid = events, events.strings, pid
        self._agents, self._corr_ids = levels.Agents(), links.correlation_ids(events)

    def batches(self, process: Process, gpu: Agent) -> Batches:
        events, metrics = self._events, list[Metric]()
        self._count_unread()
        kernels = events.rows(Role.KERNEL)
        symbol, names = distinct(events["name"][kernels])
        yield Batch("kernels", self._kernels(kernels) | {"symbol": symbol})
        yield Batch("copies", self._copies(events.rows(Role.COPY)))
        rows = events.rows(Role.MEMORY)
        memory = levels.read_allocations(events, rows, self._agents)
        for totals in levels.read_totals(events, rows, memory["agent"], metrics):
            yield Batch("samples", totals)
        yield Batch("allocations", memory | self._timed(rows) | {"tid": events.ids(rows, "tid")})
        yield Batch("samples", levels.read_counters(events, self._pid, self._agents, metrics))
        threads = [
            Thread(*pair) for pair in self._names("thread_name").items() if pair[0] != ABSENT
        ]
        command = next(iter(self._names("process_name").values()), "")
        yield Batch("calls", self._calls())
        events.columns.clear()
        yield Batch("arguments", dict(events.document.arguments))
        symbols = [Symbol(ABSENT, self._strings[id]) for (id,) in names]
        catalogue = Catalogue(threads, self._agents.listed(gpu), symbols, metrics, {}, {})
        named, notes = process._replace(command=command), events.notes
        del self._corr_ids, kernels, symbol
        yield EndOfProcess(named, catalogue, self._strings, notes, finish=grids_in_work_items)

    def _count_unread(self) -> None:
        events, rows = self._events, self._events.rows(Role.UNREAD)
        codes, kinds = distinct(
            events["ph"][rows], events["cat"][rows], events["ts"][rows].clip(max=0)
        )
        for (phase, category, time), count in zip(kinds, np.bincount(codes).tolist(), strict=True):
            what = f"{self._strings[category] or 'events'} of phase {self._strings[phase] or '?'}"
            events.notes.add(
                Note.UNREAD_ROWS, count * bool(phase or category or time != ABSENT), what
            )

    def _names(self, key: str) -> dict[int, str]:
        events, intern = self._events, self._strings.intern
        rows = events.rows(Role.METADATA)
        rows = rows[
            (events["name"][rows] == intern(key)) & (events["pid"][rows] == intern(self._pid))
        ]
        codes, names = self._values(rows, "name")
        tids = events.ids(rows, "tid").tolist()
        return {tid: str(names[code] or "") for tid, code in zip(tids, codes.tolist(), strict=True)}

    def _calls(self) -> Columns:
        events, strings = self._events, self._strings
        is_kept = events.have(Role.CALL, Role.OTHER_SLICE, Role.INSTANT)
        is_kept[self._unexplained_gpu_ranges()] = True
        rows = np.flatnonzero(is_kept).astype(np.int32)
        is_call = events["role"][rows] == Role.CALL
        on_thread = is_call | (events["pid"][rows] == strings.intern(self._pid))
        on_thread &= events["role"][rows] != Role.GPU_RANGE
        category = map_text(
            events["cat"][rows], strings, lambda text: strings.intern(_category(text))
        )
        is_range = category == strings.intern(model.MARKER_CATEGORY)
        return self._timed(rows) | {
            "fwdbwd_id": links.backward_ids(events)[rows],
            "tid": np.where(on_thread, events.ids(rows, "tid"), ABSENT),
            "name": events["name"][rows],
            "category": category,
            "kind": is_range * np.int32(model.CallKind.THREAD_RANGE),
        }

    def _unexplained_gpu_ranges(self) -> Ints:
        """A trace draws each range on the GPU anew, so keep only those whose range is missing."""
        events = self._events
        rows = events.rows(Role.GPU_RANGE)
        ranges = events["name"][events["cat"] == self._strings.intern("user_annotation")]
        return rows.compress(find_rows(ranges, events["name"][rows]) == ABSENT)

    def _kernels(self, rows: Ints) -> Columns:
        columns = self._work(rows) | {"lds_bytes": self._events.numbers(rows, "shared memory")}
        arguments, null = self._events.arguments, self._strings.intern("null")
        for key, size in (("grid", "grid"), ("block", "workgroup")):
            found = self._events.argument_rows(rows, key)
            texts = texts_at(arguments, found)
            columns |= sizes_in(size, texts, self._strings, TRIPLE)
            is_given = (found != ABSENT) & (texts != null)
            self._events.notes.add(Note.MISTYPED, is_given & (columns[f"{size}_x"] == ABSENT), key)
        return columns

    def _copies(self, rows: Ints) -> Columns:
        events, strings, columns = self._events, self._strings, self._work(rows)
        codes, kinds = distinct(events["name"][rows], events["cat"][rows])
        texts = [_copy_name(strings[name], strings[category]) for name, category in kinds]
        names, agents = (
            gather(as_ints(list(map(strings.intern, texts))), codes),
            columns.pop("agent"),
        )
        sizes = events.numbers(rows, "bytes")
        return columns | copy_agents(names, agents, strings) | {"name": names, "size": sizes}

    def _work(self, rows: Ints) -> Columns:
        """Where the arguments lack them, the pid is the device and the tid is the stream."""
        events = self._events
        devices, streams = events.numbers(rows, "device"), events.numbers(rows, "stream")
        queues = events.numbers(rows, "hsa_queue")
        if (streams == ABSENT).any():
            tids = np.where(streams == ABSENT, events.ids(rows, "tid"), ABSENT)
            # Releases whose launches name their stream put the queue in the tid instead.
            if (events.argument_rows(events.rows(Role.CALL), "stream") != ABSENT).any():
                queues = np.where(queues == ABSENT, tids, queues)
            else:
                streams = np.maximum(streams, tids)
        devices = np.where(devices == ABSENT, events.ids(rows, "pid"), devices)
        graphs = graph_columns(
            events.numbers(rows, "graph id"), events.numbers(rows, "graph node id")
        )
        return (
            self._timed(rows)
            | graphs
            | {"agent": self._agents.rows_of(devices), "stream_id": streams, "queue_id": queues}
        )

    def _timed(self, rows: Ints) -> Columns:
        events = self._events
        starts, lengths = events["ts"][rows].astype(np.int64, copy=False), events["dur"][rows]
        lengths[events.have(Role.INSTANT, Role.MEMORY)[rows]] = 0
        return {
            "start": starts,
            "end": np.where(lengths == ABSENT, ABSENT, starts + lengths),
            "corr_id": self._corr_ids[rows],
            **{key: events[key][rows] for key in ("arguments_begin", "arguments_end")},
        }

    def _values(self, rows: Ints, name: str) -> tuple[Ints, list[Value | None]]:
        events = self._events
        return distinct_values(events.arguments, events.argument_rows(rows, name), self._strings)


def _category(recorded: str) -> str:
    other = model.PROFILER_PREFIX + (recorded.lower() or "trace")
    return HOST_CATEGORIES.get(recorded.lower(), other)


def _copy_name(name: str, category: str) -> str:
    if found := DIRECTION.search(name):
        return copy_between(found[1], found[2])
    return FILL if category.lower().endswith("memset") else name
