"""The results.json of rocprof v1. Each event's arguments are its row of the database, as text."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.arguments import distinct_values, find_argument
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    as_ints,
    distinct,
    expand_spans,
    lexical_order,
)
from perfetto_rocm.model.events import Arguments, ArgumentType
from perfetto_rocm.model.hip_calls import HIP_COPY, MAY_QUEUE_WORK_IN_V1, SYNC, are_named
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.sources.conventions import real_number, whole_number
from perfetto_rocm.sources.csv_table import Kind
from perfetto_rocm.sources.json_records import Document, Shape, read_document
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.rocprof_legacy.dispatches import RawTable, read_dispatches
from perfetto_rocm.sources.rocprof_legacy.reader import (
    INTEGERS,
    SECTIONS,
    Recording,
    probe_recording,
)
from perfetto_rocm.support.errors import OtherFormat
from perfetto_rocm.support.progress import Advance

OF_CALLS = {"BeginNs": "integer", "EndNs": "integer", "pid": "integer", "tid": "integer"}
EVENT: Shape = {
    **dict.fromkeys(["ph", "name"], "text"),
    **dict.fromkeys(["pid", "tid", "ts", "id"], "integer"),
    "args": {**OF_CALLS, "Name": "skip", "DurationNs": "skip", "*": "argument"},
    "*": "skip",
}
DOCUMENT: Shape = {"traceEvents": [EVENT], "otherData": "skip"}  # That is the output of rocminfo.


def probe(path: str) -> Probe:
    return probe_recording(path, partial(_read, path))


def _read(path: str, advance: Advance) -> Recording:
    document = read_document(path, DOCUMENT, ("",), "rocprof JSON", advance)
    raw, strings, notes = document.tables["traceEvents"], document.strings, document.notes
    if not (is_event := raw["args.BeginNs"] != ABSENT).any():
        raise OtherFormat("")
    notes.add(
        Note.UNREAD_ROWS, ~is_event & (raw["ph"] == strings.intern("X")), "events with no BeginNs"
    )
    for key in document.unknown:
        notes.add(Note.UNREAD_COLUMNS, 1, key)
    rows = np.flatnonzero(is_event)
    is_dispatch = _columns(document, rows, {"KernelName": "text"})["KernelName"] != ABSENT
    counted, rows = rows[is_dispatch], rows[~is_dispatch]
    kinds: dict[str, Kind] = {**dict.fromkeys(INTEGERS, "integer"), "args": "text", "Data": "text"}
    events = {
        INTEGERS.get(key, key): column for key, column in _columns(document, rows, kinds).items()
    }
    events |= {"name": raw["name"][rows], "section": raw["pid"][rows], "lane": raw["tid"][rows]}
    events["corr_id"] = _ids_from_flows(document, rows, events["name"])
    notes.add(Note.LAUNCH_BY_ORDER, _link_copies_in_order(events, strings))
    for name in _argument_names(document, rows):
        notes.add(Note.UNREAD_COLUMNS, name not in kinds, name)
    table = RawTable(
        [*_argument_names(document, counted), *OF_CALLS], partial(_columns, document, counted)
    )
    return Recording(
        events, read_dispatches(table, strings) if len(counted) else None, strings, notes
    )


def _argument_names(document: Document, rows: Ints) -> list[str]:
    raw = document.tables["traceEvents"]
    found = expand_spans(raw["arguments_begin"][rows], raw["arguments_end"][rows])[1]
    return [document.strings[id] for (id,) in distinct(document.arguments["name"][found])[1]]


def _columns(document: Document, rows: Ints, kinds: Mapping[str, Kind]) -> Columns:
    raw, strings, arguments = (
        document.tables["traceEvents"],
        document.strings,
        Arguments(**document.arguments),
    )
    spans, columns = (raw["arguments_begin"][rows], raw["arguments_end"][rows]), {}
    for name, kind in kinds.items():
        found = find_argument(arguments, strings.intern(name), *spans)
        if name in OF_CALLS:
            columns[name] = raw[f"args.{name}"][rows]
        elif kind == "text":
            is_text = gather(arguments.type, found) == ArgumentType.TEXT
            columns[name] = np.where(is_text, gather(arguments.value, found), ABSENT)
        else:
            codes, values = distinct_values(arguments, found, strings)
            numbers = (
                np.array(list(map(real_number, values)))
                if kind == "real"
                else as_ints(list(map(whole_number, values)))
            )
            columns[name] = numbers[codes]
    return columns


def _link_copies_in_order(events: Columns, strings: StringPool) -> int:
    """Copies have no flows, and their clock drifts. But blocking calls make theirs in turn."""
    ids, (threads, firsts) = events["corr_id"], factorize(events["pid"], events["tid"])
    is_call = (events["section"] == SECTIONS["HIP"]) & are_named(events["name"], strings, HIP_COPY)
    is_blocking = is_call & are_named(events["name"], strings, SYNC)
    is_copy = (events["section"] == SECTIONS["COPY"]) & (ids == ABSENT)
    of_calls, of_blocking, of_copies = (
        np.bincount(threads[own], minlength=len(firsts)) for own in (is_call, is_blocking, is_copy)
    )
    is_paired = ((of_calls == of_blocking) & (of_calls == of_copies))[threads]
    calls, copies = (
        rows[lexical_order((events["start"][rows], threads[rows]))]
        for rows in map(np.flatnonzero, (is_call & is_paired, is_copy & is_paired))
    )
    ids[copies] = ids[calls] = calls + 1
    return len(copies)


def _ids_from_flows(document: Document, rows: Ints, names: Ints) -> Ints:
    """The JSON has no correlation ids. A flow goes from within the launch to the work's start."""
    raw, strings = document.tables["traceEvents"], document.strings
    starts, ends = (np.flatnonzero(raw["ph"] == strings.intern(phase)) for phase in "st")
    codes = factorize(*(raw[key][np.append(rows, ends)] for key in ("pid", "tid", "ts")))[0]
    work = find_rows(codes[: len(rows)], codes[len(rows) :])
    is_api = (raw["pid"][rows] == SECTIONS["HIP"]) | (raw["pid"][rows] == SECTIONS["HSA"])
    launches = np.flatnonzero(is_api & are_named(names, strings, MAY_QUEUE_WORK_IN_V1))
    # Sorted by thread and time, a flow's start follows the launch that it is in.
    both = np.append(rows[launches], starts)
    threads = factorize(raw["pid"][both], raw["tid"][both])[0]
    order = lexical_order((raw["ts"][both], threads))
    latest = np.empty(len(both), np.int64)
    latest[order] = order[
        np.maximum.accumulate(np.where(order < len(launches), np.arange(len(both)), 0))
    ]
    callers = np.where(threads[latest] == threads, gather(launches, latest), ABSENT)[
        len(launches) :
    ]
    callers = gather(callers, find_rows(raw["id"][starts], raw["id"][ends]))
    is_linked = (work != ABSENT) & (callers != ABSENT) & ~np.append(is_api, True)[work]
    ids = absent(len(rows))
    ids[callers[is_linked]] = ids[work[is_linked]] = callers[is_linked] + 1
    return ids
