"""An open database: its relations, and their rows as columns."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from threading import Lock
from typing import NamedTuple, TypeAlias

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.sources.sqlite.metering import metered_rows
from perfetto_rocm.sources.sqlite.page_layout import DamagedPage, PageLayout
from perfetto_rocm.sources.sqlite.table_walk import TableWalk
from perfetto_rocm.sources.sqlite.values import Filled, Kind, Value, finished
from perfetto_rocm.support.limits import PastLimit
from perfetto_rocm.support.progress import Advance

Filter: TypeAlias = tuple[str, Value]  # It keeps only the rows whose column has this value.

ROWS_PER_FETCH = 4096
TYPICAL_ROW_BYTES = 80  # This estimates progress where sqlite3 does the reading.
INDEX_PAGE_TYPES = (b"\x02", b"\x0a")  # A WITHOUT ROWID table is stored as an index.


class ColumnInfo(NamedTuple):
    position: int
    declared_type: bytes
    in_primary_key: bool
    generated: bool
    name: str  # This is as the file spells it.


class Database:
    """Names of relations and columns are in lower case, since SQLite ignores their case."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        find_pages: Callable[[], PageLayout | None],
        rolled_back: bool = False,
    ) -> None:
        self._connection = connection
        self._find_pages = find_pages
        self.rolled_back = rolled_back
        self.uri = getattr(connection, "uri", "")  # The database can be opened again by this.
        self.is_utf8 = connection.execute("PRAGMA encoding").fetchone()[0] == b"UTF-8"
        self._columns: dict[str, dict[str, ColumnInfo]] = {}
        query = "SELECT lower(name), rootpage FROM sqlite_master WHERE type IN ('table', 'view')"
        self._roots: dict[str, int] = {
            as_text(name): root for name, root in connection.execute(query + " ORDER BY rowid")
        }

    @cached_property
    def _layout(self) -> PageLayout | None:
        """Return None if the page reader must not be used. It is lazy, as a WAL is slow to scan."""
        return self._find_pages() if self.is_utf8 else None

    @property
    def relations(self) -> list[str]:
        return list(self._roots)

    def is_view(self, relation: str) -> bool:
        return not self._roots[relation]

    def is_computed(self, relation: str) -> bool:
        return self.is_view(relation) or any(
            column.generated for column in self.columns(relation).values()
        )

    def columns(self, relation: str) -> dict[str, ColumnInfo]:
        if relation not in self._columns:
            described = self._query(f"PRAGMA table_xinfo({quoted(relation)})")
            self._columns[relation] = {
                as_text(name.lower()): ColumnInfo(
                    position, declared, pk > 0, hidden > 0, as_text(name)
                )
                for position, name, declared, _, _, pk, hidden in described
            }
        return self._columns[relation]

    def rowid_alias(self, relation: str) -> str | None:
        """Return the column that is the rowid, and so is not stored in the record."""
        key = [name for name, column in self.columns(relation).items() if column.in_primary_key]
        if len(key) != 1 or self.columns(relation)[key[0]].declared_type.lower() != b"integer":
            return None
        # INTEGER PRIMARY KEY DESC is an ordinary column with an index.
        indexes = self._query("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", relation)
        return None if indexes.fetchall() else key[0]

    def definitions(self) -> list[tuple[str, ...]]:
        """Return the type, name, table and SQL of everything in it."""
        query = (
            "SELECT type, lower(name), lower(tbl_name), sql FROM sqlite_master WHERE sql NOT NULL"
        )
        return [tuple(map(as_text, row)) for row in self._query(query)]

    def count(self, relation: str) -> int:
        return int(self._query(f"SELECT count(*) FROM {quoted(relation)}").fetchone()[0])

    def rows(
        self, relation: str, names: Sequence[str], only: Filter | None = None
    ) -> Iterator[tuple[Value, ...]]:
        """Rows through sqlite3, in rowid order. A column that the relation lacks is NULL."""
        present, values = self.columns(relation), [only[1]] if only else []
        listed = ", ".join(quoted(name) if name in present else "NULL" for name in names)
        query = f"SELECT {listed} FROM {quoted(relation)} NOT INDEXED"
        if only:
            query += f" WHERE CAST({quoted(only[0])} AS TEXT) IS CAST(? AS TEXT)"
        if not self.is_computed(relation):
            return self._query(query, *values)
        sizes = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return metered_rows(
            self._connection, relation, query, values, *self._query(sizes).fetchone()
        )

    def read_columns(
        self,
        relation: str,
        kinds: Mapping[str, Kind],
        strings: StringPool,
        advance: Advance,
        only: Filter | None = None,
        repeating: Collection[str] = (),
    ) -> Filled:
        """Read the relation's columns in `kinds`, the fastest way.

        The page reader adds VARIANT, which has each row's place in the columns of `repeating`.
        """
        layout = None if only else self._layout
        if layout and self._has_plain_pages(relation, layout):
            try:
                filled = self._walk_of(relation, layout, kinds, repeating).read(strings, advance)
                if not layout.is_outdated():
                    return filled
            except (DamagedPage, PastLimit):
                if not layout.is_outdated():
                    raise
        return self._columns_of_rows(relation, kinds, strings, advance, only)

    def _columns_of_rows(
        self,
        relation: str,
        kinds: Mapping[str, Kind],
        strings: StringPool,
        advance: Advance,
        only: Filter | None,
    ) -> Filled:
        builders = {name: ColumnBuilder(kind, strings) for name, kind in kinds.items()}
        selected = self.rows(relation, list(kinds), only)
        while rows := list(islice(selected, ROWS_PER_FETCH)):
            for builder, values in zip(builders.values(), zip(*rows, strict=True), strict=True):
                builder.extend(values)
            advance(len(rows) * TYPICAL_ROW_BYTES)
        return finished(builders)

    def _has_plain_pages(self, relation: str, layout: PageLayout) -> bool:
        if self.is_computed(relation):
            return False
        return layout.read(self._roots[relation], 1) not in INDEX_PAGE_TYPES

    def _walk_of(
        self,
        relation: str,
        layout: PageLayout,
        kinds: Mapping[str, Kind],
        repeating: Collection[str],
    ) -> TableWalk:
        columns, alias = self.columns(relation), self.rowid_alias(relation)
        lock = Lock()  # Threads that ran one query at once would share its cached statement.

        def default_of(position: int, rowid: int) -> Value:
            column = quoted(list(columns)[position])
            query = f"SELECT {column} FROM {quoted(relation)} WHERE _rowid_ = ?"
            with lock:
                row: tuple[Value] | None = self._query(query, rowid).fetchone()
            return row[0] if row else None

        positions = {name: columns[name].position for name in kinds if name != alias}
        shared = kinds.keys() & repeating if alias not in repeating else set()
        return TableWalk(layout, self._roots[relation], kinds, positions, shared, default_of)

    def _query(self, query: str, *parameters: str | Value) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def as_text(value: Value) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace").replace("\0", "\ufffd")
    return "" if value is None else str(value)
