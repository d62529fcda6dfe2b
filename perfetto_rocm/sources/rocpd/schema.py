"""Which tables make a run, and which of their columns we read.

The recorded schema version is the same for layouts that differ, so columns decide.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from perfetto_rocm.formats import rocpd as layout
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.sqlite.database import Database, Filter, as_text
from perfetto_rocm.sources.sqlite.values import Value
from perfetto_rocm.support.errors import InputError, OtherFormat

NEWEST_SCHEMA = 4
PREFIX = "rocpd_"

# A table must have these columns to be read. Any other may be missing, and is then absent.
REQUIRED = {
    "metadata": "tag value",
    "string": "id string",
    "info_node": "id",
    "info_process": "id pid",
    "info_thread": "id tid",
    "info_agent": "id type",
    "info_queue": "id",
    "info_stream": "id",
    "info_pmc": "id name",
    "info_code_object": "",
    "info_kernel_symbol": "id kernel_name",
    "info_category": "id name",
    "timestamp": "id value",
    "track": "id",
    "event": "id stack_id",
    "arg": "event_id name value",
    "pmc_event": "event_id pmc_id value",
    "region": "start end name_id",
    "sample": "timestamp track_id",
    "kernel_dispatch": "start end kernel_id",
    "memory_copy": "start end name_id",
    "memory_allocate": "start end type",
    layout.GRAPH_LAUNCH: "",
}
EVENT_TABLES = ("region", "sample", "kernel_dispatch", "memory_copy", "memory_allocate")


class Run(NamedTuple):
    """One profiler run's tables. Ids are unique only within a run."""

    database: Database
    suffix: str
    tables: dict[str, str]  # The keys are names without prefix and suffix.
    guid: Filter | None = None  # Set where several runs share the tables.

    @property
    def schema(self) -> int:
        return 4 if "timestamp" in self.tables else 3

    def tag(self, name: str) -> str:
        return next(
            (
                as_text(value)
                for tag, value in self.rows("metadata", "tag value")
                if as_text(tag) == name
            ),
            "",
        )

    def first_guid(self) -> str:
        rows = (
            row for table in ("event", *EVENT_TABLES, "string") for row in self.rows(table, "guid")
        )
        return as_text(self.guid[1] if self.guid else next(rows, (None,))[0])

    def fingerprint(self) -> str:
        """This goes in `Probe.run_fingerprints`. A run that we wrote may be a copy of any."""
        if self.tag(layout.OUR_TAG):
            return ""
        times = (
            row for table in ("timestamp", *EVENT_TABLES) for row in self.rows(table, "value start")
        )
        former = self.tag(layout.FORMER_GUID_TAG)
        return f"{former or self.first_guid()} {next(times, '')}"

    def only(self, table: str) -> Filter | None:
        return self.guid if "guid" in self.database.columns(self.tables[table]) else None

    def rows(self, table: str, names: str) -> Iterator[tuple[Value, ...]]:
        if table not in self.tables:
            return iter(())
        return self.database.rows(self.tables[table], names.split(), self.only(table))


def find_runs(database: Database, path: str) -> list[Run]:
    relations = set(database.relations)
    runs = []
    for suffix in _suffixes(database):
        names = {table: PREFIX + table + suffix for table in REQUIRED}
        names[layout.OUR_TABLE] = layout.OUR_TABLE + suffix
        run = Run(database, suffix, {t: name for t, name in names.items() if name in relations})
        _check_readable(run, path)
        runs += _split_by_guid(run)
    if runs:
        return runs
    raise OtherFormat(
        f"{path} is an SQLite database, but has none of rocpd's event tables. "
        "Name the .db file that rocprofv3 or rocprofiler-systems wrote."
    )


def tables_by_suffix(database: Database, runs: list[Run]) -> defaultdict[str | None, list[str]]:
    """List each stored table, under the longest suffix of a run that it has, or under None."""
    suffixes = {run.suffix for run in runs}
    lengths = sorted(set(map(len, suffixes)), reverse=True)
    found: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in database.relations:
        if not name.startswith("sqlite_") and not database.is_view(name):
            endings = (name[max(len(name) - length, 0) :] for length in lengths)
            found[next((ending for ending in endings if ending in suffixes), None)].append(name)
    return found


def unread_tables(database: Database, runs: list[Run]) -> Counter[str]:
    """Count the rows of tables that no run uses."""
    used = {name for run in runs for name in run.tables.values()}
    rows: Counter[str] = Counter()
    # What lies behind a view may well have been read through it.
    if not any(database.is_view(name) for name in used):
        for suffix, names in tables_by_suffix(database, runs).items():
            for name in (name for name in names if name not in used):
                rows[name.removesuffix(suffix or "")] += database.count(name)
    return rows


def _suffixes(database: Database) -> list[str]:
    relations = set(database.relations)
    is_stored: dict[str, bool] = {}
    for name in database.relations:
        for table in EVENT_TABLES:
            suffix = name.removeprefix(PREFIX + table)
            # rocpd_region_extra is no run's table unless that suffix has strings or events too.
            if suffix != name and relations & {f"{PREFIX}string{suffix}", f"{PREFIX}event{suffix}"}:
                is_stored[suffix] = is_stored.get(suffix, False) or not database.is_view(name)
    # The views without a suffix only repeat the tables that have one.
    return [suffix for suffix, stored in is_stored.items() if stored] or list(is_stored)


def note_novelties(run: Run, notes: Notes) -> None:
    major = re.match(r"\d{1,9}", version := run.tag("schema_version"))
    notes.add(Note.NEWER_SCHEMA, bool(major and int(major[0]) > NEWEST_SCHEMA), f"{version[:20]}:")
    for table in (table for table in run.tables if table in layout.SCHEMA_4):
        texts = (
            layout.SCHEMA_3.get(table, ""),
            layout.SCHEMA_4[table],
            "id guid sample_id",
            layout.GRAPH_IDS,
        )
        known = {name for name, *_ in layout.COLUMN.findall(" ".join(texts))}
        for column in run.database.columns(run.tables[table]):
            notes.add(Note.UNREAD_COLUMNS, column not in known, f"{table}.{column}")


def _check_readable(run: Run, path: str) -> None:
    if run.tag(layout.OUR_TAG) not in ("", str(layout.OUR_FORMAT)):
        raise InputError(f"{path} was written by a later perfetto-rocm. Upgrade to read it.")
    for table, name in run.tables.items():
        present = set(run.database.columns(name))
        if run.schema == 4:
            present |= {time for time in layout.TIMES if f"{time}_id" in present}
        if missing := [name for name in REQUIRED.get(table, "").split() if name not in present]:
            raise InputError(
                f"{path} has an unknown rocpd schema ({run.tag('schema_version')[:20] or '?'}): "
                f"{PREFIX}{table} lacks {', '.join(missing)}. If a newer ROCm wrote it, upgrade "
                "perfetto-rocm."
            )


def _split_by_guid(run: Run) -> list[Run]:
    """Tables made by a union of runs repeat their ids, and only the guid tells rows apart."""
    events = run.tables.get("event")
    if events is None or run.database.rowid_alias(events) == "id":
        return [run]
    guids = dict.fromkeys(run.rows("event", "guid"))
    if len(guids) < 2:
        return [run]
    for table in (*EVENT_TABLES, "arg", "pmc_event"):  # A row with any other guid must not vanish.
        if table in run.tables and "guid" not in run.database.columns(run.tables[table]):
            return [run]
        guids |= dict.fromkeys(run.rows(table, "guid"))
    return [run._replace(guid=("guid", guid)) for (guid,) in guids]
