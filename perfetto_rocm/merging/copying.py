"""Copy the runs of a rocpd database into another, with every row and column, in SQL."""

import re
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count
from typing import NamedTuple

from perfetto_rocm.formats.rocpd import FORMER_GUID_TAG, FORMER_VERSION_TAG
from perfetto_rocm.merging.common_layout import Definitions, definition_of, version_of
from perfetto_rocm.merging.merged import MergedDatabase
from perfetto_rocm.merging.redaction import redacted
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.rocpd.catalogue import CatalogueReader
from perfetto_rocm.sources.rocpd.schema import PREFIX, Run, find_runs, tables_by_suffix
from perfetto_rocm.sources.sqlite.database import Database, quoted
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.support.limits import naming_input

NAME = re.compile(r"""([`"'])([^`"'\n]+)\1|\[(.+?)\]|(\w+)""")


class Guids(NamedTuple):
    only: str | None = None  # Where runs share a table, only the rows of this guid are copied.
    new: str | None = None  # The copied rows get this guid instead.


class Copier:
    def __init__(self, merged: MergedDatabase, notes: Notes, keeps_environment: bool) -> None:
        self._merged, self._notes, self._keeps_environment = merged, notes, keeps_environment
        self._newest_views: set[str] = set()

    @property
    def _out(self) -> sqlite3.Connection:
        return self._merged.connection

    def copy(self, probe: Probe) -> None:
        failure: sqlite3.Error | None = None
        with naming_input(probe.path), open_database(probe.path) as database:
            try:
                self._copy(probe, database)
            # This fault is on our side, such as a full disk.
            except sqlite3.OperationalError as error:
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
            <= probe.skipped.keys()
        ]
        owned = tables_by_suffix(database, runs)
        if database.is_utf8:  # SQLite attaches only databases of one encoding.
            self._out.execute("ATTACH ? AS input", [database.uri])
        self._out.execute("BEGIN")
        for run in new:
            self._copy_run(run, dict.fromkeys([*run.tables.values(), *owned[run.suffix]]))
            self._merged.set_tables_aside()
        for name in owned[None]:
            free = self._merged.free_name(name)
            self._notes.add(Note.RENAMED, free != name, f"{name} to {free}:")
            self._copy_table(database, name, {name: free}, {}, Guids())
        self._out.execute("COMMIT")
        if database.is_utf8:
            self._out.execute("DETACH input")
        # The newest schema's views show all its columns.
        is_newest = any(version_of(run) == self._merged.layout.version for run in runs)
        for name in filter(database.is_view, database.relations):
            for kind, _, text in self._definitions[name]:
                is_better = is_newest and name not in self._newest_views
                if kind == "view" and (is_better or name not in self._merged.views):
                    self._merged.views[name] = _rename(text, self._renamed)
                    self._newest_views.update([name] * is_newest)

    def _copy_run(self, run: Run, tables: Iterable[str]) -> None:
        """Views join rows by guid, so a run whose guid or suffix is taken gets new ones."""
        old = run.first_guid()
        guid, suffix = old, run.suffix
        if not (guid and suffix) or run.guid or self._merged.is_taken(guid, suffix):
            guid = self._merged.new_guid(run.fingerprint().encode())
            suffix = "_" + guid.replace("-", "_")
        names = {name: name.removesuffix(run.suffix) + suffix for name in tables}
        for name in names:
            columns = run.database.columns(name)
            common = self._merged.layout.tables[name.removesuffix(run.suffix)]
            is_set = "guid" in common and (guid != old or "guid" not in columns)
            only = old if run.guid and "guid" in columns else None
            self._copy_table(
                run.database, name, names, common, Guids(only, guid if is_set else None)
            )
        tags: dict[str, str] = {}
        if guid != old or "metadata" not in run.tables:
            tags |= {"uuid": suffix, "guid": guid, FORMER_GUID_TAG: old}
        if (version := version_of(run)) != self._merged.layout.version:
            former = run.tag(FORMER_VERSION_TAG) or version
            tags |= self._merged.layout.version_tags | {FORMER_VERSION_TAG: former}
        self._set_tags(quoted(PREFIX + "metadata" + suffix), tags)
        self._merged.add_run(
            guid,
            suffix,
            [*(name.removesuffix(suffix) for name in names.values()), PREFIX + "metadata"],
        )

    def _set_tags(self, metadata: str, tags: dict[str, str]) -> None:
        if tags:
            execute, execute_many = self._out.execute, self._out.executemany
            execute(
                f"CREATE TABLE IF NOT EXISTS main.{metadata} (id INTEGER PRIMARY KEY, tag, value)"
            )
            replaced = [[tag] for tag in tags if tag != FORMER_GUID_TAG]
            execute_many(f"DELETE FROM main.{metadata} WHERE tag = ?", replaced)
            execute_many(f"INSERT INTO main.{metadata} (tag, value) VALUES (?, ?)", tags.items())

    def _copy_table(
        self,
        database: Database,
        name: str,
        names: dict[str, str],
        common: Definitions,
        guids: Guids,
    ) -> None:
        """It gets the `common` columns, if any are given."""
        described, target = database.columns(name), f"main.{quoted(names[name])}"
        if database.is_computed(name):  # Read with limits first, as a copy has none.
            deque(database.rows(name, list(described)), maxlen=0)
        keeps_definition = self._create_table(database, name, names, common)
        columns = [
            name for name, info in described.items() if not (keeps_definition and info.generated)
        ]
        columns += ["guid"] if guids.new and "guid" not in columns else []
        insert = f"INSERT INTO {target} ({', '.join(map(quoted, columns))})"
        from_python = f"{insert} VALUES ({', '.join('?' * len(columns))})"
        listed = ", ".join(
            "?" if column == "guid" and guids.new else quoted(column) for column in columns
        )
        where = "" if guids.only is None else " WHERE CAST(guid AS TEXT) = ?"
        values = [guid for guid in (guids.new, guids.only) if guid is not None]
        if name.startswith(PREFIX + "info_process") and not self._keeps_environment:
            # Redact on the way in, as an UPDATE would leave the old text in the file.
            self._out.executemany(from_python, _redacted_rows(database, name, columns, guids))
        elif not database.is_utf8:
            with closing(sqlite3.connect(database.uri, uri=True)) as source:
                rows = source.execute(f"SELECT {listed} FROM {quoted(name)}{where}", values)
                self._out.executemany(from_python, rows)
        elif keeps_definition and not values and columns == list(described):
            # In this form, SQLite moves the records without taking them apart.
            self._out.execute(f"INSERT INTO {target} SELECT * FROM input.{quoted(name)}")
        else:
            self._out.execute(f"{insert} SELECT {listed} FROM input.{quoted(name)}{where}", values)

    def _create_table(
        self, database: Database, name: str, names: dict[str, str], common: Definitions
    ) -> bool:
        """Return whether it has its own definition."""
        columns = database.columns(name)
        keeps_definition = not database.is_view(name) and list(common or columns) == list(columns)
        if not keeps_definition:
            definitions = common | {
                name: definition_of(name, info) for name, info in columns.items()
            }
            if not database.is_view(name) and (key := database.rowid_alias(name)):
                definitions[key] = f"{quoted(key)} INTEGER PRIMARY KEY"
            self._out.execute(
                f"CREATE TABLE {quoted(names[name])} ({', '.join(definitions.values())})"
            )
        renamed = {old: new for old, new in names.items() if old != new}
        self._renamed |= renamed
        for kind, own_name, text in self._definitions[name]:
            if kind == "index" and (free := self._merged.free_name(own_name)) != own_name:
                text = _rename(text, {own_name: free})
            if kind == "index" or (kind == "table" and keeps_definition):
                self._out.execute(_rename(text, renamed))
        self._merged.free_name(names[name])
        return keeps_definition


def _redacted_rows(
    database: Database, name: str, columns: list[str], guids: Guids
) -> Iterator[list[object]]:
    only = None if guids.only is None else ("guid", guids.only.encode())
    changed = {"guid": guids.new.encode()} if guids.new else {}
    for row in database.rows(name, columns, only):
        yield redacted(dict(zip(columns, row, strict=True)) | changed)


def _rename(definition: str, names: dict[str, str]) -> str:
    def renamed(found: re.Match[str]) -> str:
        name = (found[2] or found[3] or found[4]).lower()
        return quoted(names[name]) if name in names else found[0]

    return NAME.sub(renamed, definition) if names else definition
