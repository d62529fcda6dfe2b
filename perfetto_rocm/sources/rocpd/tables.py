"""A run's large tables as raw columns, and references between them, the broken ones counted."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.capture import Advance
from perfetto_rocm.model.columns import ABSENT, Ints, absent, as_ints
from perfetto_rocm.model.notes import Note, Notes
from perfetto_rocm.sources.rocpd.schema import Run
from perfetto_rocm.sources.sqlite.database import Kind

Columns: TypeAlias = dict[str, NDArray[Any]]


class Tables:
    def __init__(self, run: Run, notes: Notes, advance: Advance) -> None:
        self.run, self.notes, self._advance = run, notes, advance
        self.strings = StringPool()
        self._string_table = self.read("string", "id", text="string")

    def read(
        self,
        table: str,
        integers: str,
        text: str = "",
        reals: str = "",
        strings: StringPool | None = None,
    ) -> Columns:
        """Columns that the table lacks are all ABSENT; a table that the run lacks has no rows."""
        kinds: dict[str, Kind] = dict.fromkeys(integers.split(), "integer")
        kinds.update(dict.fromkeys(text.split(), "text"))
        kinds.update(dict.fromkeys(reals.split(), "real"))
        columns: Columns = {}
        if relation := self.run.tables.get(table):
            database = self.run.database
            present = {name: kinds[name] for name in kinds if name in database.columns(relation)}
            builders = database.read_columns(
                relation, present, strings or self.strings, self._advance, self.run.only(table)
            )
            for name, builder in builders.items():
                self.notes.add(Note.MISTYPED, builder.mistyped, f"{table}.{name}")
                columns[name] = builder.finish()
        count = max(map(len, columns.values()), default=0)
        for name in kinds.keys() - columns.keys():
            columns[name] = np.full(count, np.nan) if kinds[name] == "real" else absent(count)
        return columns

    def resolve(self, ids: Ints | Iterable[int], references: Ints, column: str) -> Ints:
        """Return the row of `ids` that each reference means."""
        rows = find_rows(ids if isinstance(ids, np.ndarray) else as_ints(list(ids)), references)
        self.notes.add(Note.DANGLING, (rows == ABSENT) & (references != ABSENT), column)
        return rows

    def text(self, references: Ints, column: str, default: str) -> Ints:
        """Follow references to the string table."""
        rows = self.resolve(self._string_table["id"], references, column)
        ids = gather(self._string_table["string"], rows)
        ids[ids == ABSENT] = self.strings.intern(default)
        return ids


def keep_rows(columns: Columns, rows: NDArray[Any]) -> None:
    """In place and a column at a time, so that the table is never in memory twice.

    `rows` is a mask, or distinct rows in the order wanted. Usually it changes nothing.
    """
    is_mask = rows.dtype == bool
    as_they_are = rows.all() if is_mask else (rows[1:] > rows[:-1]).all()
    for name, column in columns.items():
        if not as_they_are or len(rows) != len(column):
            columns[name] = (
                column[rows] if is_mask or column.dtype.kind != "i" else gather(column, rows)
            )
