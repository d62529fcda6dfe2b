"""Make captures of the batches of any source: join, sort, link, repair, and count the repairs."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm.model.autograd import label_autograd_threads
from perfetto_rocm.model.capture import TABLES, TIMED_TABLES, Capture
from perfetto_rocm.model.catalogue import Thread
from perfetto_rocm.model.columns import (
    ABSENT,
    distinct,
    holds_for_any,
    is_rising,
    rows_where,
    stable_order,
    time_order,
)
from perfetto_rocm.model.handles import records_of
from perfetto_rocm.model.hip_calls import STREAM_WAIT, calls_named
from perfetto_rocm.model.kernel_names import short_name
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.relations import EdgeKind, Edges
from perfetto_rocm.model.table import Table
from perfetto_rocm.operators.labelling import label_work
from perfetto_rocm.sources.batches import REQUIRED, Batch, Batches, EndOfProcess
from perfetto_rocm.sources.demangling import with_full_names
from perfetto_rocm.sources.impossible_times import false_ends, false_starts
from perfetto_rocm.sources.launch_sizes import take_sizes_from_launches
from perfetto_rocm.sources.launch_streams import take_streams_from_launches
from perfetto_rocm.sources.launches import find_launches
from perfetto_rocm.sources.narrowing import narrow_catalogue
from perfetto_rocm.sources.reading import reading
from perfetto_rocm.support import limits


def assemble(path: str, batches: Batches) -> Generator[Capture, None, None]:
    parts: defaultdict[str, list[Batch]] = defaultdict(list)
    with reading(path), closing(batches):
        for item in batches:
            if isinstance(item, Batch):
                _check_batch(item, parts[item.table])
                columns = {key: np.ascontiguousarray(own) for key, own in item.columns.items()}
                parts[item.table].append(item._replace(columns=columns))
                del columns
                item.columns.clear()  # Otherwise the source would keep each column in memory.
            else:
                yield _assemble_process(parts, item)


def _check_batch(batch: Batch, earlier: list[Batch]) -> None:
    """A fault of a source must not pass for a capture with fewer events."""
    table, names = batch.table, (batch.columns | (batch.variants or {})).keys()
    if table not in TABLES or not names >= REQUIRED.get(table, set()) or "launch" in names:
        raise TypeError(f"a batch of {table} cannot have the columns {list(names)}")
    if earlier and {"tid", "thread"} <= names | earlier[-1].columns.keys():
        raise TypeError(f"the batches of {table} mix tid and thread")


def _assemble_process(parts: dict[str, list[Batch]], end: EndOfProcess) -> Capture:
    has_tids = [name for name, own in parts.items() if any("tid" in batch.columns for batch in own)]
    tables: dict[str, Any] = {
        name: _join(table, parts.pop(name, [])) for name, table in TABLES.items()
    }
    capture = Capture(end.process, end.catalogue, end.strings, end.notes, **tables)
    _sort(capture)
    if not end.has_stored_notes:
        _count_unfinished(capture)
    _number_threads(capture, has_tids)
    _link_launches(capture)
    _link_backward_operators(capture)
    _link_waits(capture)
    if not (end.has_stored_notes or end.has_all_streams):
        take_streams_from_launches(capture)
    if not end.has_stored_notes:
        take_sizes_from_launches(capture)
    if end.shares_catalogue:
        narrow_catalogue(capture)
    capture.catalogue = capture.catalogue._replace(
        symbols=with_full_names(capture.catalogue.symbols)
    )
    _check_limits(capture)
    if end.finish:
        end.finish(capture)
    _drop_false_starts(capture)
    _mark_false_ends(capture)
    label_autograd_threads(capture)
    label_work(capture)
    return capture


def _join(table: type[Table], batches: list[Batch]) -> Table:
    for _, columns, _ in batches:
        if "tid" in columns:  # `_number_threads` turns these into rows, once they are sorted.
            columns["thread"] = columns.pop("tid")
    return table.joined([table(batch.variants, **batch.columns) for batch in batches])


def _sort(capture: Capture) -> None:
    for name in TIMED_TABLES:
        table = getattr(capture, name)
        table.start = table.start.astype(np.int64, copy=False)
        table.end = table.end.astype(np.int64, copy=False)
        if holds_for_any(lambda start: start < 0, table.start):
            capture.notes.add(Note.NO_START, table.start < 0, name)
            capture.keep(name, table.start >= 0)
        if not is_rising(table.start):
            capture.keep(name, time_order(table.start, table.end))
    samples = capture.samples
    samples.time = samples.time.astype(np.int64, copy=False)
    capture.notes.add(Note.UNTIMED_SAMPLES, samples.time < 0)
    capture.keep("samples", samples.time >= 0)
    capture.keep("samples", stable_order(samples.time))


def _count_unfinished(capture: Capture) -> None:
    for name in TIMED_TABLES:
        table = getattr(capture, name)
        has_end = table.end[rows_where(np.less, table.end, table.start)] != ABSENT
        capture.notes.add(Note.NO_END, ~has_end, name)
        capture.notes.add(Note.END_BEFORE_START, has_end, name)


def _number_threads(capture: Capture, has_tids: list[str]) -> None:
    """Add the threads that the catalogue lacks, in the order of their first event."""
    threads = list(capture.catalogue.threads)
    rows = {thread.tid: row for row, thread in reversed(list(enumerate(threads)))} | {
        ABSENT: ABSENT
    }
    for table in (getattr(capture, name) for name in TABLES if name in has_tids):
        codes, tids = distinct(table.thread)
        for (tid,) in tids:
            if rows.setdefault(tid, len(threads)) == len(threads):
                threads.append(Thread(tid, ""))
        table.thread = gather(np.array([rows[tid] for (tid,) in tids], np.int32), codes)
    capture.catalogue = capture.catalogue._replace(threads=threads)


def _link_launches(capture: Capture) -> None:
    """A launch call gives its work the launch time, and the thread if the work has none."""
    calls = capture.calls
    for work in (capture.kernels, capture.copies):
        if not (len(calls) or work.has("launch_time")):
            continue
        work.launch, times = find_launches(calls, work.corr_id, capture.strings)
        if work.has("launch_time"):
            np.copyto(times, work.launch_time, where=work.launch == ABSENT)
        work.launch_time = times
        if ABSENT in work.possible_values("thread"):
            has_no_thread = work.thread == ABSENT
            work.thread = np.where(has_no_thread, gather(calls.thread, work.launch), work.thread)


def _link_backward_operators(capture: Capture) -> None:
    """Calls carry the id, and not the edge, so that it lasts through traces, splits and merges."""
    if capture.calls.has("fwdbwd_id"):
        rows = np.flatnonzero(capture.calls.fwdbwd_id != ABSENT)
        ids = capture.calls.fwdbwd_id[rows]
        firsts = rows[find_rows(ids, ids)]
        sources, targets = firsts[firsts != rows], rows[firsts != rows]
        kinds = np.full(len(sources), EdgeKind.FORWARD_TO_BACKWARD, np.int32)
        found = Edges(kind=kinds, source=sources, target=targets)
        capture.edges = Edges.joined([capture.edges, found])


def _link_waits(capture: Capture) -> None:
    """Join each record of an event to the calls that make a stream wait for it."""
    if not len(capture.arguments):  # Only these name the events.
        return
    waits = calls_named(capture, STREAM_WAIT)
    records = records_of(capture, waits)
    if count := np.count_nonzero(is_known := records != ABSENT):
        kinds = np.full(count, EdgeKind.RECORD_TO_WAIT, np.int32)
        found = Edges(kind=kinds, source=records[is_known], target=waits[is_known])
        capture.edges = Edges.joined([capture.edges, found])


def _check_limits(capture: Capture) -> None:
    threads, agents, symbols, metrics, stream_names, queue_names, _ = capture.catalogue
    limits.check_agents(len(agents))
    entries = (capture.process, *threads, *agents, *symbols, *metrics)
    values = chain(*entries, stream_names.values(), queue_names.values())
    if any(isinstance(value, str) and len(value) > limits.LONGEST_TEXT for value in values):
        raise limits.too_long()


def _drop_false_starts(capture: Capture) -> None:
    for name, is_false in false_starts(capture).items():
        capture.notes.add(Note.NO_START, is_false, f"{name} that start at an impossible time:")
        for work in (capture.kernels, capture.copies) if name == "calls" else ():
            has_false_launch = np.append(is_false, False)[work.launch]
            work.launch_time = np.where(has_false_launch, ABSENT, work.launch_time)
        capture.keep(name, ~is_false)


def _mark_false_ends(capture: Capture) -> None:
    kernels, copies, symbols = capture.kernels, capture.copies, capture.catalogue.symbols
    false_kernels, false_copies = (np.flatnonzero(false_ends(work)) for work in (kernels, copies))
    if not (len(false_kernels) or len(false_copies)):
        return
    kernels.has_false_end[false_kernels] = copies.has_false_end[false_copies] = 1
    names = [short_name(symbols[row].full_name) for row in kernels.symbol[false_kernels].tolist()]
    names += [capture.strings[max(id, 0)] for id in copies.name[false_copies].tolist()]
    capture.notes.forget(Note.IMPOSSIBLE_END)  # One of our traces brings its own count of them.
    for name in names:
        capture.notes.add(Note.IMPOSSIBLE_END, 1, name)
