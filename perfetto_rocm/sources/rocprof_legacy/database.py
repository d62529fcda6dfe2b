"""The results.db of rocprof v1."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Columns, absent
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.csv_table import Kind
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.rocprof_legacy.dispatches import RawTable, read_dispatches
from perfetto_rocm.sources.rocprof_legacy.reader import (
    INTEGERS,
    RESTATED,
    SECTIONS,
    TEXTS,
    Recording,
    lacks_times,
    no_events,
    probe_recording,
)
from perfetto_rocm.sources.sqlite.database import Database
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.support.errors import OtherFormat
from perfetto_rocm.support.progress import Advance

DISPATCH_TABLES = ("KERN", "A")  # The second is the name in older releases.


def probe(path: str) -> Probe:
    return probe_recording(path, partial(_read, path))


def _read(path: str, advance: Advance) -> Recording:
    strings, notes, parts, dispatches = StringPool(), Notes(), [no_events()], None
    with open_database(path) as database:
        columns = {
            name: [column.name for column in database.columns(name.lower()).values()]
            for name in (*SECTIONS, *DISPATCH_TABLES)
            if name.lower() in database.relations
        }
        traced = [name for name in SECTIONS if {"BeginNs", "EndNs"} <= {*columns.get(name, ())}]
        counted = [name for name in DISPATCH_TABLES if "KernelName" in columns.get(name, ())][:1]
        if not traced and not counted:
            raise OtherFormat("")

        def table(name: str) -> RawTable:
            return RawTable(
                columns[name], partial(_columns, database, name, strings, notes, advance)
            )

        parts += [_events(name, table(name), notes) for name in traced]
        for name in filter(database.count, counted):
            if "BeginNs" not in columns[name]:
                raise lacks_times(path)
            dispatches = read_dispatches(table(name), strings)
        for name in database.relations:
            if name not in map(str.lower, (*traced, *counted)) and not database.is_view(name):
                notes.add(Note.UNREAD_ROWS, database.count(name), name)
        notes.add(Note.RECOVERED, database.rolled_back)
    notes.add(Note.BAD_TEXT, strings.repaired)
    events = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    if dispatches and traced and "__section" not in columns[traced[0]]:
        events["pid"][:] = dispatches.columns["pid"][0]
    return Recording(events, dispatches, strings, notes)


def _columns(
    database: Database,
    table: str,
    strings: StringPool,
    notes: Notes,
    advance: Advance,
    kinds: Mapping[str, Kind],
) -> Columns:
    # SQLite ignores the case of ASCII letters only.
    lower = {name: name.encode().lower().decode() for name in kinds}
    columns, mistyped = database.read_columns(
        table.lower(),
        {
            lower[name]: "integer" if kind == "fractional_time" else kind
            for name, kind in kinds.items()
        },
        strings,
        advance,
    )
    notes.add(Note.MISTYPED, sum(mistyped.values()), table)
    return {name: columns[lower[name]] for name in kinds}


def _events(name: str, table: RawTable, notes: Notes) -> Columns:
    known = INTEGERS | TEXTS
    for column in table.names:
        notes.add(Note.UNREAD_COLUMNS, column not in (*known, *RESTATED), f"{name}.{column}")
    found = table.read(
        {key: "text" if key in TEXTS else "integer" for key in known if key in table.names}
    )
    count = len(found["BeginNs"])
    events = {ours: found.get(theirs, absent(count)) for theirs, ours in known.items()}
    if "__section" not in found:  # Older releases have no pid, only the number of the section.
        events["section"], events["pid"] = np.full(count, SECTIONS[name]), absent(count)
    return events
