"""Read one run into batches for each of its processes.

Each table starts as raw columns, which are renamed and resolved until they are the model's.
"""

from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm.formats import rocpd as layout
from perfetto_rocm.formats.rocpd import COMMON, PLACED, TIMED
from perfetto_rocm.model import events as model
from perfetto_rocm.model.arguments import append_arguments
from perfetto_rocm.model.capture import TIMED_TABLES
from perfetto_rocm.model.catalogue import Catalogue, Metric, Process, Symbol, unknown_symbol
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    cut_rows,
    distinct,
    keep_rows,
    split_rows,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.model.variants import VARIANT
from perfetto_rocm.sources.batches import Batch, EndOfProcess, batches_of
from perfetto_rocm.sources.conventions import graph_columns
from perfetto_rocm.sources.rocpd.calls import classify, repeats
from perfetto_rocm.sources.rocpd.catalogue import CatalogueReader, placeholders_in
from perfetto_rocm.sources.rocpd.counters import place_values, split_samples
from perfetto_rocm.sources.rocpd.event_table import EventTable
from perfetto_rocm.sources.rocpd.schema import Run
from perfetto_rocm.sources.rocpd.tables import Tables
from perfetto_rocm.support.progress import Advance

Entry = TypeVar("Entry")

UNKNOWN_NAME = "(unknown)"
# These columns of a kernel make its variant. In schema 4, some come from its track.
VARIANT_COLUMNS = {
    name: own
    for name, own in (COMMON | TIMED["kernel_dispatch"] | {"track_id": "track_id"}).items()
    if name not in ("start", "end", "dispatch_id")
}


class RunReader:
    def __init__(self, run: Run, notes: Notes, advance: Advance) -> None:
        self._notes, self._is_ours = notes, bool(run.tag(layout.OUR_TAG))
        self._catalogue = CatalogueReader(run, notes)
        self._processes = self._catalogue.processes()
        self._threads = self._catalogue.threads()
        self._agents = self._catalogue.agents()
        self._streams = self._catalogue.names("info_stream")
        self._queues = self._catalogue.names("info_queue")
        self._tables = Tables(run, notes, advance)
        self._strings = self._tables.strings
        self._events = EventTable(self._tables)
        self._variants: Columns = {}  # These are the kernels', if the page reader finds them.

    def read(self) -> tuple[list[Batch | EndOfProcess], list[Batch | EndOfProcess]]:
        """Return the batches of the listed processes, and those of events of no known process."""
        kernels, copies = self._timed("kernel_dispatch"), self._timed("memory_copy")
        allocations, samples, values = self._allocations(), self._samples(), self._values()
        symbols = self._symbols(kernels)
        if VARIANT in kernels:
            self._variants = {
                name: kernels.pop(name) for name in VARIANT_COLUMNS.values() if name in kernels
            }
        metrics = self._metrics(values)
        calls = self._calls(split_samples(samples, values, self._notes))
        self._drop_repeats(calls, kernels, copies, allocations)

        counters = place_values(values, kernels, samples, [calls, copies, allocations], self._notes)
        if len(counters.kernel_bounds):
            kernels["counters_begin"] = counters.kernel_bounds[:-1]
            kernels["counters_end"] = counters.kernel_bounds[1:]
        timed = {
            "region": calls,
            "kernel_dispatch": kernels,
            "memory_copy": copies,
            "memory_allocate": allocations,
        }
        for columns in timed.values():
            self._attach_event(columns)
        self._add_graph_launches(calls)
        self._notes.add(Note.ORPHANS, self._events.unclaimed_arguments(), "arg")
        self._notes.add(Note.BAD_TEXT, self._strings.repaired)
        arguments = self._events.arguments
        del self._events

        samples = counters.samples
        samples["time"], samples["end"] = samples.pop("start"), samples.pop("range_end")
        parts = [self._by_process(columns, table) for table, columns in timed.items()]
        parts.append(self._by_process(samples, "track"))
        catalogue = Catalogue(
            list(self._threads.values()),
            list(self._agents.values()),
            symbols,
            metrics,
            self._streams,
            self._queues,
            self._catalogue.lds_part(),
        )
        self._catalogue.restore_notes()
        of_processes: list[Batch | EndOfProcess] = []
        of_no_process: list[Batch | EndOfProcess] = []
        for index, process in enumerate([*self._processes.values(), Process()]):
            tables = dict(
                zip((*TIMED_TABLES, "samples"), (part[index] for part in parts), strict=True)
            )
            is_listed = index < len(self._processes)
            if is_listed or any(len(own) for table in tables.values() for own in table.values()):
                items = of_processes if is_listed else of_no_process
                items.append(Batch("kernels", tables.pop("kernels"), self._variants))
                items += batches_of(
                    **tables, arguments=dict(arguments), kernel_counters=dict(counters.of_kernels)
                )
                notes, is_shared = Notes() if index else self._notes, len(self._processes) > 1
                items.append(
                    EndOfProcess(process, catalogue, self._strings, notes, is_shared, self._is_ours)
                )
        return of_processes, of_no_process

    def _timed(self, table: str, text: str = "") -> Columns:
        names = COMMON | TIMED[table]
        text += " extdata" * self._is_ours
        raw = self._tables.read(
            table, self._integers_of(table), text, repeating=self._repeating(table)
        )
        if self._is_ours:
            self._restore(table, raw)
        columns = {names.get(name, name): column for name, column in raw.items()}
        del raw
        if "graph_exec_id" in columns:
            columns |= graph_columns(columns.pop("graph_exec_id"), columns.pop("graph_node_id"))
        columns["event"] = self._events.rows_of(columns.pop("event_id"), table)
        for recorded, name in names.items():
            where = f"{table}.{recorded}"
            if recorded.endswith("agent_id"):
                columns[name] = self._tables.resolve(self._agents, columns[name], where)
            elif recorded == "name_id":
                columns[name] = self._tables.text(columns[name], where, UNKNOWN_NAME)
            elif recorded in PLACED:  # The id is what we show, so it stands even if it dangles.
                listed = self._streams if recorded == "stream_id" else self._queues
                self._tables.resolve([0, *listed], columns[name], where)
        return columns

    def _repeating(self, table: str) -> Collection[str]:
        """Our own files mark placeholders row by row, so they are read without variants."""
        return VARIANT_COLUMNS if table == "kernel_dispatch" and not self._is_ours else ()

    def _integers_of(self, table: str) -> str:
        run = self._tables.run
        is_work = table in ("kernel_dispatch", "memory_copy") and table in run.tables
        has_graphs = is_work and "graph_exec_id" in run.database.columns(run.tables[table])
        has_graphs &= not self._is_ours
        return " ".join([*COMMON, *TIMED[table], "event_id", layout.GRAPH_IDS * has_graphs])

    def _add_graph_launches(self, calls: Columns) -> None:
        """Give each hipGraphLaunch its graph and its count of kernels, as arguments."""
        launches = self._tables.read(
            layout.GRAPH_LAUNCH, " ".join(["event_id", *layout.OF_GRAPH_LAUNCH])
        )
        if len(launches["event_id"]):
            events = self._events.rows_of(launches["event_id"], layout.GRAPH_LAUNCH)
            is_call = (calls["kind"] == model.CallKind.CALL) & (calls["corr_id"] > 0)
            rows = find_rows(
                np.where(is_call, calls["corr_id"], ABSENT), gather(self._events.corr_id, events)
            )
            self._notes.add(Note.UNREAD_ROWS, rows == ABSENT, "graph launches with no HIP call")
            is_found = rows != ABSENT
            for name in layout.OF_GRAPH_LAUNCH:
                values = launches[name][is_found]
                added = {
                    "name": np.full(len(values), self._strings.intern(name)),
                    "value": values,
                    "type": np.full(len(values), model.ArgumentType.INTEGER),
                }
                append_arguments(calls, self._events.arguments, rows[is_found], added)

    def _restore(self, table: str, raw: Columns) -> None:
        """Undo the placeholders that our own writer flagged, and add what it kept aside."""
        codes, texts = distinct(raw.pop("extdata"))
        flagged = [placeholders_in(self._strings[max(id, 0)]) for (id,) in texts]
        for name in raw.keys() & {name for names in flagged for name in names}:
            raw[name] = np.where(
                np.array([name in placeholders for placeholders in flagged])[codes],
                ABSENT,
                raw[name],
            )
        declared = layout.KEPT_ASIDE.get(table, {"range_end": model.Samples.declared()["end"]})
        if declared:
            aside = self._tables.read(layout.OUR_TABLE, " ".join(["event_id", *declared]))
            rows = find_rows(aside.pop("event_id"), raw["event_id"])
            for name, column in declared.items():
                values = gather(aside[name], rows)
                raw[name] = np.where(values == ABSENT, column.missing, values)
                if column.refers_to == "strings":
                    texts_of_rows = self._tables.text(values, f"{layout.OUR_TABLE}.{name}", "")
                    raw[name] = np.where(values == ABSENT, ABSENT, texts_of_rows)

    def _allocations(self) -> Columns:
        columns = self._timed("memory_allocate", text="type level")
        for recorded, name, members in (
            ("type", "operation", model.Operation.__members__),
            ("level", "level", model.MemoryLevel.__members__),
        ):
            texts = columns.pop(recorded)
            columns[name] = map_text(texts, self._strings, _lookup_in(members))
            unknown = (columns[name] == ABSENT) & (texts != ABSENT)
            self._notes.add(Note.MISTYPED, unknown, f"memory_allocate.{recorded}")
        return columns

    def _samples(self) -> Columns:
        tracks = self._tables.read("track", "id pid tid name_id")
        raw = self._tables.read(
            "sample", "id track_id timestamp name_id event_id", "extdata" * self._is_ours
        )
        track = self._tables.resolve(tracks["id"], raw["track_id"], "sample.track_id")
        names = self._tables.text(tracks["name_id"], "track.name_id", UNKNOWN_NAME)
        own_names = self._tables.text(raw["name_id"], "sample.name_id", UNKNOWN_NAME)
        raw["name_id"] = np.where(raw["name_id"] == ABSENT, gather(names, track), own_names)
        raw["tid"] = gather(tracks["tid"], track)
        if self._is_ours:
            self._restore("sample", raw)
        return {
            "id": raw["id"],
            "start": raw["timestamp"],
            "process_id": gather(tracks["pid"], track),
            "thread_id": raw["tid"],
            "name": raw["name_id"],
            "range_end": raw.get("range_end", np.zeros(len(track), np.int32)),
            "event": self._events.rows_of(raw["event_id"], "sample"),
        }

    def _values(self) -> Columns:
        columns = self._tables.read("pmc_event", "event_id sample_id pmc_id", reals="value")
        columns["event"] = self._events.rows_of(columns.pop("event_id"), "pmc_event")
        return columns

    def _calls(self, instants: Columns) -> Columns:
        """The writer stores a call that took no time, so every ROCTx mark, as a sample."""
        calls = self._timed("region")
        if len(instants["start"]):
            instants["end"] = instants["start"]
            instants["name"][instants["name"] == ABSENT] = self._strings.intern(UNKNOWN_NAME)
            for name, column in calls.items():
                calls[name] = np.concatenate(
                    [column, instants.get(name, absent(len(instants["start"])))]
                )
        classify(calls, self._events, self._strings)
        return calls

    def _drop_repeats(
        self, calls: Columns, kernels: Columns, copies: Columns, allocations: Columns
    ) -> None:
        """Builds of rocprofiler-systems write each GPU event a second time, as a region."""
        for events, categories in (
            (kernels, [model.KERNEL_CATEGORY]),
            (copies, [model.COPY_CATEGORY]),
            (allocations, [model.ALLOCATION_CATEGORY, model.SCRATCH_CATEGORY]),
        ):
            ids = [self._strings.intern(name) for name in categories]
            if len(repeated := repeats(calls, ids, events, self._variants)):
                self._notes.add(Note.DUPLICATES, len(repeated))
                is_kept = np.ones(len(calls["start"]), bool)
                is_kept[repeated] = False
                keep_rows(calls, is_kept)

    def _symbols(self, kernels: Columns) -> list[Symbol]:
        kernels["symbol"], symbols = self._used_entries(
            kernels["symbol"],
            "kernel_dispatch.kernel_id",
            self._catalogue.symbols,
            unknown_symbol,
        )
        return symbols

    def _metrics(self, values: Columns) -> list[Metric]:
        values["metric"], metrics = self._used_entries(
            values.pop("pmc_id"),
            "pmc_event.pmc_id",
            lambda used: self._catalogue.metrics(used, list(self._agents)),
            lambda id: Metric(f"(unknown counter {id})"),
        )
        return metrics

    def _used_entries(
        self,
        ids: Ints,
        column: str,
        read: Callable[[set[int]], dict[int, Entry]],
        placeholder: Callable[[int], Entry],
    ) -> tuple[Ints, list[Entry]]:
        rows, found = distinct(ids)
        used = [id for (id,) in found]
        entries = read(set(used))
        if len(entries) < len(used):
            self._tables.resolve(entries, ids, column)
        return rows, [entries.get(id) or placeholder(id) for id in used]

    def _attach_event(self, columns: Columns) -> None:
        event = columns.pop("event")
        columns["corr_id"] = gather(self._events.corr_id, event)
        columns |= self._events.claim_arguments(event)

    def _by_process(self, columns: Columns, table: str) -> list[Columns]:
        """Split a table into each listed process's rows, and then all other rows."""
        resolve, count = self._tables.resolve, len(self._processes)
        owners = self._variants if VARIANT in columns else columns
        owners["thread"] = resolve(self._threads, owners.pop("thread_id"), f"{table}.tid")
        process = resolve(self._processes, owners.pop("process_id"), f"{table}.pid")
        if count == 1:  # A row of no known process is then the only one's.
            rows = len(columns.get(VARIANT, process))
            return cut_rows(columns, [0, rows, rows])
        process[process == ABSENT] = count
        if VARIANT in columns:
            process = gather(process, columns[VARIANT])
        return split_rows(columns, process, count + 1)


def _lookup_in(members: Mapping[str, int]) -> Callable[[str], int]:
    return lambda text: members.get(text.upper(), ABSENT)
