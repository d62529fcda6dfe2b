"""A run's large tables as raw columns, and references between them, the broken ones counted."""

from collections.abc import Collection, Container, Iterable

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.formats import rocpd as layout
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    absent,
    as_ints,
    contains,
    replace_value,
)
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.variants import VARIANT
from perfetto_rocm.sources.rocpd.schema import EVENT_TABLES, Run
from perfetto_rocm.sources.sqlite.values import Kind
from perfetto_rocm.support.progress import Advance


class Tables:
    def __init__(self, run: Run, notes: Notes, advance: Advance) -> None:
        self.run, self.notes, self._advance = run, notes, advance
        self.strings = StringPool()
        self._targets: dict[str, Columns] = {}
        # For each column that has only a row for each variant, this has every event's row.
        self._variant_of: dict[str, Ints] = {}
        self._text_tables = {"string": self.read("string", "id", text="string")}
        if "info_category" in run.tables:
            names = self.read("info_category", "id", text="name")
            self._text_tables["info_category"] = {"id": names["id"], "string": names["name"]}

    def read(
        self,
        table: str,
        integers: str,
        text: str = "",
        reals: str = "",
        strings: StringPool | None = None,
        repeating: Collection[str] = (),
    ) -> Columns:
        """Columns that the table lacks are all ABSENT; a table that the run lacks has no rows.

        If VARIANT is among the columns, those in `repeating` have only a row for each variant.
        """
        kinds = _kinds(integers, text, reals)
        columns: Columns = {}
        if relation := self.run.tables.get(table):
            present, moved = self._stored(table, kinds)
            pool, only = strings or self.strings, self.run.only(table)
            columns, mistyped = self.run.database.read_columns(
                relation, present, pool, self._advance, only, repeating
            )
            if VARIANT in columns:
                self._variant_of |= {f"{table}.{name}": columns[VARIANT] for name in repeating}
            for name, count in mistyped.items():
                self.notes.add(Note.MISTYPED, count, f"{table}.{name}")
            rows = {
                key: self.resolve(self._target(target)["id"], columns[key], f"{table}.{key}")
                for key, target in dict.fromkeys(move[:2] for move in moved.values())
            }
            for name, (key, target, theirs) in moved.items():
                columns[name] = gather(self._target(target)[theirs], rows[key])
            columns = {name: own for name, own in columns.items() if name in (*kinds, VARIANT)}
        for name in kinds.keys() - columns.keys():
            is_of_variants = VARIANT in columns and name in repeating
            alike = columns.keys() & repeating if is_of_variants else columns
            size = max((len(columns[key]) for key in alike), default=0)
            columns[name] = np.full(size, np.nan) if kinds[name] == "real" else absent(size)
        return columns

    def _stored(
        self, table: str, kinds: dict[str, Kind]
    ) -> tuple[dict[str, Kind], dict[str, tuple[str, str, str]]]:
        """The columns to read for these, and those of them that are `_moved`."""
        known = self.run.database.columns(self.run.tables[table])
        present = {name: kind for name, kind in kinds.items() if name in known}
        moved = self._moved(table, kinds.keys() - present.keys(), known)
        return present | {key: "integer" for key, _, _ in moved.values()}, moved

    def _moved(
        self, table: str, missing: Iterable[str], present: Container[str]
    ) -> dict[str, tuple[str, str, str]]:
        """For each column that schema 4 keeps elsewhere: our reference, that table, its column."""
        places = {name: (f"{name}_id", "timestamp", "value") for name in layout.TIMES}
        places |= {name: ("track_id", "track", name) for name in layout.ON_TRACK}
        if self.run.schema == 3 or table not in EVENT_TABLES:
            return {}
        return {
            name: places[name]
            for name in sorted(missing)
            if name in places and places[name][0] in present
        }

    def _target(self, table: str) -> Columns:
        if table not in self._targets:
            names = "value" if table == "timestamp" else " ".join(layout.ON_TRACK[1:])
            self._targets[table] = self.read(table, f"id {names}")
        return self._targets[table]

    def resolve(self, ids: Ints | Iterable[int], references: Ints, column: str) -> Ints:
        """Return the row of `ids` that each reference means."""
        rows = find_rows(ids if isinstance(ids, np.ndarray) else as_ints(list(ids)), references)
        if contains(rows, ABSENT):
            dangles = (rows == ABSENT) & (references != ABSENT)
            if dangles.any() and column in self._variant_of:  # The notice counts events.
                dangles = dangles[self._variant_of[column]]
            self.notes.add(Note.DANGLING, dangles, column)
        return rows

    def text(self, references: Ints, column: str, default: str, table: str = "string") -> Ints:
        """Follow references to that table of texts, or else to the string table."""
        texts = self._text_tables.get(table, self._text_tables["string"])
        ids = gather(texts["string"], self.resolve(texts["id"], references, column))
        replace_value(ids, ABSENT, self.strings.intern(default))
        return ids


def _kinds(integers: str, text: str, reals: str) -> dict[str, Kind]:
    listed: dict[Kind, str] = {"integer": integers, "text": text, "real": reals}
    return {name: kind for kind, names in listed.items() for name in names.split()}
