"""The planes of XLA's profile, one for the host and each GPU, as raw columns."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.messages import intern_spans
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.arguments import Value, append_arguments, distinct_values
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, expand_spans
from perfetto_rocm.model.events import Arguments, ArgumentType
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.xplane.messages import Messages, whole_file
from perfetto_rocm.support.limits import MOST_AGENTS, check_count

# These are the numbers of the fields in xplane.proto.
SpaceField = IntEnum("SpaceField", "PLANES ERRORS WARNINGS HOSTNAMES")
PlaneField = IntEnum("PlaneField", "ID NAME LINES EVENT_METADATA STAT_METADATA STATS")
LineField = IntEnum("LineField", "ID NAME TIMESTAMP_NS EVENTS")
EventField = IntEnum("EventField", "METADATA_ID OFFSET_PS DURATION_PS STATS")
StatField = IntEnum("StatField", "METADATA_ID DOUBLE UINT INT TEXT BYTES REF")
ENTRY_VALUE, METADATA_ID, METADATA_NAME, METADATA_STATS = 2, 1, 2, 5
NUMBER_FIELDS = {
    StatField.DOUBLE: ArgumentType.REAL,
    StatField.UINT: ArgumentType.INTEGER,
    StatField.INT: ArgumentType.INTEGER,
    StatField.REF: ArgumentType.TEXT,  # It is the id of a stat, whose name is the text.
}


class Line(NamedTuple):
    id: int
    name: str


class Plane:
    def __init__(self, plane: Messages, notes: Notes) -> None:
        self._plane, self._notes, self._strings = plane, notes, plane.strings
        self.name = plane.strings[plane.texts(PlaneField.NAME)[0]]
        stats = plane.children(PlaneField.STAT_METADATA).children(ENTRY_VALUE)
        self._stat_ids, self._stat_names = stats.numbers(METADATA_ID), stats.texts(METADATA_NAME)
        self._lines = plane.children(PlaneField.LINES)
        ids, names = self._lines.numbers(LineField.ID), self._lines.texts(LineField.NAME)
        self.lines = [
            Line(id, self._strings[name])
            for id, name in zip(ids.tolist(), names.tolist(), strict=True)
        ]

    def stats(self) -> dict[str, Value | None]:
        columns = self._arguments(self._plane.children(PlaneField.STATS))[0]
        rows = np.arange(len(columns["name"]))
        codes, values = distinct_values(Arguments(**columns), rows, self._strings)
        return {self._strings[columns["name"][row]]: values[codes[row]] for row in rows}

    def events(self) -> tuple[Columns, Columns]:
        """Return the events with their `line`, and their stats as arguments."""
        events = self._lines.children(LineField.EVENTS)
        metadata = self._plane.children(PlaneField.EVENT_METADATA).children(ENTRY_VALUE)
        kinds = find_rows(metadata.numbers(METADATA_ID), events.numbers(EventField.METADATA_ID))
        self._notes.add(Note.DANGLING, kinds == ABSENT, "names")
        origins = self._lines.numbers(LineField.TIMESTAMP_NS)[events.owners]
        offsets = events.numbers(EventField.OFFSET_PS)
        arguments, owners = self._arguments(events.children(EventField.STATS))
        bounds = owners.searchsorted(np.arange(events.size + 1))
        columns = {
            "line": events.owners,
            "name": gather(metadata.texts(METADATA_NAME), kinds).clip(0),
            "start": origins + offsets // 1000,
            "end": origins + (offsets + events.numbers(EventField.DURATION_PS)) // 1000,
            "arguments_begin": bounds[:-1],
            "arguments_end": bounds[1:],
        }
        if events.size:  # Stats that all events of a name share are stored once, with that name.
            shared, owners = self._arguments(metadata.children(METADATA_STATS))
            gaining, rows = expand_spans(
                owners.searchsorted(kinds), owners.searchsorted(kinds, "right")
            )
            append_arguments(
                columns, arguments, gaining, {key: column[rows] for key, column in shared.items()}
            )
        return columns, arguments

    def _arguments(self, stats: Messages) -> tuple[Columns, Ints]:
        """Return the stats that have a value that a trace can show, and their owners."""
        values = stats.texts(StatField.TEXT, ABSENT).astype(np.int64)
        types = np.where(values == ABSENT, ABSENT, ArgumentType.TEXT).astype(np.int32)
        for field, type in NUMBER_FIELDS.items():
            rows, given = stats.given(field)
            values[rows] = self._name_of(given) if field == StatField.REF else given
            types[rows] = type
            for row in rows[given < 0].tolist() if field == StatField.UINT else ():
                values[row] = self._strings.intern(str(int(values[row]) + 2**64))
                types[row] = ArgumentType.TEXT
        self._notes.add(Note.UNREAD_ROWS, types == ABSENT, "binary or empty stats")
        names, rows = (
            self._name_of(stats.numbers(StatField.METADATA_ID)),
            np.flatnonzero(types != ABSENT),
        )
        return {"name": names[rows], "value": values[rows], "type": types[rows]}, stats.owners[rows]

    def _name_of(self, ids: Ints) -> Ints:
        names = gather(self._stat_names, find_rows(self._stat_ids, ids))
        self._notes.add(Note.DANGLING, names == ABSENT, "names")
        return names.clip(0)


class Space(NamedTuple):
    host: str
    planes: list[Plane]
    strings: StringPool


def read_space(path: str, notes: Notes) -> Space:
    space = whole_file(path)
    strings, planes = space.strings, space.children(SpaceField.PLANES)
    check_count(planes.size, MOST_AGENTS, "planes")
    for field in (SpaceField.ERRORS, SpaceField.WARNINGS):
        said = space.children(field)
        for id in intern_spans(space.data, said.begins, said.ends, strings).tolist():
            notes.add(Note.PROFILER_WARNING, 1, strings[id])
    found = [Plane(planes.take(slice(row, row + 1)), notes) for row in range(planes.size)]
    return Space(strings[space.texts(SpaceField.HOSTNAMES)[0]], found, strings)
