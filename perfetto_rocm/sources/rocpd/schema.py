"""Which tables make a run, and which of their columns we read.

The recorded schema version is the same for layouts that differ, so columns decide.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from perfetto_rocm.errors import InputError, OtherFormat
from perfetto_rocm.sources.sqlite.database import Database, Filter, Value, as_text

NEWEST_SCHEMA = 3
PREFIX = "rocpd_"

# What a table must have to be read. Any other column may be missing, and is then absent.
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
    "track": "id",
    "event": "id stack_id",
    "arg": "event_id name value",
    "pmc_event": "event_id pmc_id value",
    "region": "start end name_id",
    "sample": "timestamp track_id",
    "kernel_dispatch": "start end kernel_id",
    "memory_copy": "start end name_id",
    "memory_allocate": "start end type",
}
EVENT_TABLES = ("region", "sample", "kernel_dispatch", "memory_copy", "memory_allocate")


class Run(NamedTuple):
    """One profiler run's tables. Ids are unique only within a run."""

    database: Database
    suffix: str
    tables: dict[str, str]  # By their name without prefix and suffix.
    guid: Filter | None = None  # Set where several runs share the tables.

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
        run = Run(database, suffix, {t: name for t, name in names.items() if name in relations})
        _check_readable(run, path)
        runs += _split_by_guid(run)
    if runs:
        return runs
    if {"rocpd_api", "rocpd_op"} <= relations:
        raise OtherFormat(
            f"{path} is a legacy rpd database, which this version does not read. "
            "Profile with `rocprofv3 --output-format rocpd`."
        )
    raise OtherFormat(
        f"{path} is an SQLite database, but has none of rocpd's event tables. "
        "Name the .db file that rocprofv3 or rocprofiler-systems wrote."
    )


def unread_tables(database: Database, runs: list[Run]) -> Counter[str]:
    """Count the rows of tables that no run uses."""
    used = {name for run in runs for name in run.tables.values()}
    suffixes = sorted({run.suffix for run in runs}, key=len, reverse=True)
    rows: Counter[str] = Counter()
    # What lies behind a view may well have been read through it.
    if not any(database.is_view(name) for name in used):
        for name in database.relations:
            if name not in used and not name.startswith("sqlite_") and not database.is_view(name):
                suffix = next((each for each in suffixes if name.endswith(each)), "")
                rows[name.removesuffix(suffix)] += database.count(name)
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


def _check_readable(run: Run, path: str) -> None:
    recorded = {as_text(tag): as_text(value) for tag, value in run.rows("metadata", "tag value")}
    version = recorded.get("schema_version", "")
    major = re.match(r"\d{1,9}", version)
    if major and int(major[0]) > NEWEST_SCHEMA:
        raise InputError(
            f"{path} has rocpd schema {version[:20]}, and this version reads {NEWEST_SCHEMA}.x. "
            "Upgrade perfetto-rocm, or use the `rocpd convert` of the ROCm that wrote it."
        )
    for table, name in run.tables.items():
        present = run.database.columns(name)
        if missing := [column for column in REQUIRED[table].split() if column not in present]:
            raise InputError(
                f"{path} has an unknown rocpd schema: {PREFIX}{table} lacks "
                f"{', '.join(missing)}. If a newer ROCm wrote it, upgrade perfetto-rocm."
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
