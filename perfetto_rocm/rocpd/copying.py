"""Copy the runs of a rocpd database into another, with every row and column, in SQL."""

import re
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import closing
from itertools import count

from perfetto_rocm.limits import naming_input
from perfetto_rocm.model.capture import Probe
from perfetto_rocm.model.notes import Note, Notes
from perfetto_rocm.rocpd.merged import MergedDatabase
from perfetto_rocm.sources.rocpd.catalogue import CatalogueReader
from perfetto_rocm.sources.rocpd.layout import FORMER_GUID_TAG
from perfetto_rocm.sources.rocpd.schema import PREFIX, Run, find_runs
from perfetto_rocm.sources.sqlite.database import Database, quoted
from perfetto_rocm.sources.sqlite.opening import open_database

QUOTED_NAME = r"[`\"'\[]?\b{}\b[`\"'\]]?"


class Copier:
    def __init__(self, merged: MergedDatabase, notes: Notes) -> None:
        self._merged, self._out, self._notes = merged, merged.connection, notes

    def copy(self, probe: Probe) -> None:
        failure: sqlite3.Error | None = None
        with naming_input(probe.path), open_database(probe.path) as database:
            try:
                self._copy(probe, database)
            except sqlite3.OperationalError as error:  # Ours, such as a full disk, not the input's.
                if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE")):
                    raise
                failure = error
        if failure:
            raise failure

    def _copy(self, probe: Probe, database: Database) -> None:
        runs = find_runs(database, probe.path)
        self._notes.add(Note.RECOVERED, database.rolled_back)
        self._definitions = defaultdict(list)
        self._renamed: dict[str, str] = {}
        for kind, name, table, text in database.definitions():
            self._definitions[table].append((kind, name, text))
        numbers = count()
        new = [
            run
            for run in runs
            if not {next(numbers) for _ in CatalogueReader(run, Notes()).processes()}
            <= probe.skipped
        ]
        suffixes = sorted({run.suffix for run in runs}, key=len, reverse=True)
        owned = defaultdict(list)
        for name in database.relations:
            if not name.startswith("sqlite_") and not database.is_view(name):
                owned[next((it for it in suffixes if name.endswith(it)), None)].append(name)
        if database.is_utf8:  # SQLite attaches only databases of one encoding.
            self._out.execute("ATTACH ? AS input", [database.uri])
        self._out.execute("BEGIN")
        for run in new:
            self._copy_run(run, dict.fromkeys([*run.tables.values(), *owned[run.suffix]]))
        for name in owned[None]:
            free = self._merged.free_name(name)
            self._notes.add(Note.RENAMED, free != name, f"{name} to {free}:")
            self._copy_table(database, name, {name: free}, "*", None)
        self._out.execute("COMMIT")
        if database.is_utf8:
            self._out.execute("DETACH input")
        for name in filter(database.is_view, database.relations):
            for kind, _, text in self._definitions[name]:
                if kind == "view" and name not in self._merged.views:
                    is_plain = not any(suffix and suffix in text for suffix in suffixes)
                    self._merged.views[name] = text if is_plain else _rename(text, self._renamed)

    def _copy_run(self, run: Run, tables: Iterable[str]) -> None:
        """Views join rows by guid, so a run whose guid or suffix is taken gets new ones."""
        old = run.first_guid()
        guid, suffix = old, run.suffix
        if not (guid and suffix) or run.guid or self._merged.is_taken(guid, suffix):
            guid = self._merged.new_guid(run.mark().encode())
            suffix = "_" + guid.replace("-", "_")
        names = {name: name.removesuffix(run.suffix) + suffix for name in tables}
        for name in names:
            columns = run.database.columns(name)
            listed = ", ".join(
                f"'{guid}'" if it == "guid" else quoted(it)
                for it in columns
                if not columns[it].generated
            )
            only = old if run.guid and "guid" in columns else None
            self._copy_table(run.database, name, names, "*" if guid == old else listed, only)
        metadata = quoted(PREFIX + "metadata" + suffix)
        if guid != old or "metadata" not in run.tables:
            self._out.execute(
                f"CREATE TABLE IF NOT EXISTS {metadata} (id INTEGER PRIMARY KEY, tag, value)"
            )
            self._out.execute(f"DELETE FROM {metadata} WHERE tag IN ('uuid', 'guid')")
            tags = [("uuid", suffix), ("guid", guid), (FORMER_GUID_TAG, old)]
            self._out.executemany(f"INSERT INTO {metadata} (tag, value) VALUES (?, ?)", tags)
        self._merged.add_run(
            guid, suffix, [*(it.removesuffix(suffix) for it in names.values()), PREFIX + "metadata"]
        )

    def _copy_table(
        self, database: Database, name: str, names: dict[str, str], listed: str, only: str | None
    ) -> None:
        target = quoted(names[name])
        if database.is_computed(name):  # Read with limits first, as a copy has none.
            deque(database.rows(name, list(database.columns(name))), maxlen=0)
        if database.is_view(name):
            self._out.execute(
                f"CREATE TABLE {target} ({', '.join(map(quoted, database.columns(name)))})"
            )
        renamed = {old: new for old, new in names.items() if old != new}
        self._renamed |= renamed
        for kind, own_name, text in self._definitions[name]:
            if kind in ("table", "index"):
                if kind == "index" and (free := self._merged.free_name(own_name)) != own_name:
                    text = _rename(text, {own_name: free})
                self._out.execute(_rename(text, renamed))
        self._merged.free_name(names[name])
        where, values = ("", []) if only is None else (" WHERE CAST(guid AS TEXT) = ?", [only])
        if database.is_utf8:  # With `*`, SQLite moves the records without taking them apart.
            self._out.execute(
                f"INSERT INTO main.{target} SELECT {listed} FROM input.{quoted(name)}{where}",
                values,
            )
            return
        with closing(sqlite3.connect(database.uri, uri=True)) as source:
            rows = source.execute(f"SELECT {listed} FROM {quoted(name)}{where}", values)
            marks = ", ".join("?" * len(rows.description))
            self._out.executemany(f"INSERT INTO {target} VALUES ({marks})", rows)


def _rename(definition: str, names: dict[str, str]) -> str:
    if not names:
        return definition
    pattern = QUOTED_NAME.format(
        f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})"
    )
    return re.sub(
        pattern, lambda found: quoted(names[found[1].lower()]), definition, flags=re.IGNORECASE
    )
