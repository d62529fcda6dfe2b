"""The database that a merge is writing: its runs, and the views that unite them."""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count

from perfetto_rocm.rocpd.views import user_views
from perfetto_rocm.sources.rocpd.layout import tables_of
from perfetto_rocm.sources.rocpd.schema import PREFIX
from perfetto_rocm.sources.sqlite.database import quoted

TERMS_PER_UNION = 400  # SQLite takes 500.
MOST_FINDINGS = 20
APPLICATION_ID = b"PFRM"  # In the header, to know our own output.


class MergedDatabase:
    def __init__(self, connection: sqlite3.Connection, schema: int) -> None:
        self.connection, self.schema = connection, schema
        self.views: dict[str, str] = {}  # Those of the inputs, by name.
        self.suffixes: list[str] = []
        self._taken: set[str] = set()  # Names, guids and suffixes.
        self._suffixes_of: defaultdict[str, list[str]] = defaultdict(list)
        # A failed merge's file is thrown away, so it needs no journal.
        connection.executescript("PRAGMA journal_mode = off; PRAGMA synchronous = off")
        connection.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")

    def is_taken(self, *words: str) -> bool:
        return not self._taken.isdisjoint(words)

    def new_guid(self, seed: bytes) -> str:
        guids = (
            str(uuid.uuid5(uuid.NAMESPACE_OID, f"{seed.hex()} {n}"))
            for n in count(len(self.suffixes))
        )
        return next(it for it in guids if not self.is_taken(it, "_" + it.replace("-", "_")))

    def free_name(self, name: str) -> str:
        numbered = (f"{name}_{number}" for number in count(len(self.suffixes)))
        free = next(it for it in chain([name], numbered) if not self.is_taken(it))
        self._taken.add(free)
        return free

    def add_run(self, guid: str, suffix: str, tables: Iterable[str]) -> None:
        self._taken |= {guid, suffix}
        self.suffixes.append(suffix)
        for table in dict.fromkeys(tables):
            self._suffixes_of[table].append(suffix)

    def finish(self) -> None:
        execute = self.connection.execute
        known = {
            PREFIX + table: ["id", "guid", *(column.name for column in columns)]
            for table, columns in tables_of(self.schema).items()
        }
        # All are read first, since each new view makes SQLite look at the schema again.
        unions = {
            it: self._union(it, known.get(it, []))
            for it in dict.fromkeys([*self._suffixes_of, *known])
        }
        views = {
            it: f"CREATE VIEW {quoted(it)} AS {query}"
            for it, query in (unions | user_views(self.schema)).items()
        }
        execute("BEGIN")
        theirs = {name: text for name, text in self.views.items() if name not in unions}
        for name, definition in (views | theirs).items():
            if name not in self._taken:
                execute(definition)
        execute("COMMIT")

    def findings(self) -> Iterator[str]:
        """Damage, and references to rows that are missing."""
        execute = self.connection.execute
        for (text,) in execute(f"PRAGMA integrity_check({MOST_FINDINGS})"):
            yield from [text] * (text != "ok")
        for table, columns in tables_of(self.schema).items():
            for suffix in self._suffixes_of[PREFIX + table]:
                name = PREFIX + table + suffix
                present = self._columns(name)
                for column in (it for it in columns if it.refers_to and it.name in present):
                    target = PREFIX + column.refers_to
                    has_target = suffix in self._suffixes_of[target]
                    ids = f"SELECT id FROM {quoted(target + suffix)}" if has_target else "SELECT 0"
                    # Writers put 0 for no queue, stream or agent.
                    is_broken = f'"{column.name}" NOT IN ({ids}) AND "{column.name}" != 0'
                    query = f"SELECT count(*) FROM {quoted(name)} WHERE {is_broken}"
                    if dangling := execute(query).fetchone()[0]:
                        yield f"{name}.{column.name} refers to no {target} in {dangling:,} rows"

    def _columns(self, table: str) -> list[str]:
        described = self.connection.execute(f"PRAGMA table_info({quoted(table)})")
        return [name.lower() for _, name, *_ in described]

    def _union(self, table: str, known: list[str]) -> str:
        """It has every column that any run has; one that a run lacks is NULL there."""
        parts = {
            table + suffix: self._columns(table + suffix) for suffix in self._suffixes_of[table]
        }
        extra = [name for columns in parts.values() for name in columns]
        names = list(dict.fromkeys([*known, *extra] if set(known) - set(extra) else extra))
        selects = [
            f"SELECT {'*' if columns == names else _listed(names, columns)} FROM {quoted(name)}"
            for name, columns in parts.items()
        ] or [f"SELECT {_listed(names, [])} WHERE 0"]
        if len(selects) == 1:
            return selects[0]
        while len(selects) > TERMS_PER_UNION:
            groups = (
                selects[at : at + TERMS_PER_UNION] for at in range(0, len(selects), TERMS_PER_UNION)
            )
            selects = [f"SELECT * FROM ({' UNION ALL '.join(group)} LIMIT -1)" for group in groups]
        # The limit keeps SQLite from multiplying out the unions of a join.
        return " UNION ALL ".join(selects) + " LIMIT -1"


def _listed(names: list[str], present: list[str]) -> str:
    return ", ".join(quoted(it) if it in present else f"NULL AS {quoted(it)}" for it in names)
