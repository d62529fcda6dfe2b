"""A DuckDB database in which the tables of `load` are views of our columns.

It can reach no network, no extension, and no file outside a temporary folder of its own.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count, starmap
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.querying.frames import TABLE_NAMES, empty_frames
from perfetto_rocm.querying.lazy_columns import LazyFrame, Texts, is_constant, row_count
from perfetto_rocm.support.errors import OutputError, UsageError
from perfetto_rocm.support.temporary import temporary_folder

# Rows that name our tables are taken out of an answer, so no user's text may equal such a name.
PREFIX = f"perfetto_rocm_{os.urandom(8).hex()}_"
ANSWER = f"{PREFIX}answer"
OUR_NAMES = rf"{PREFIX}(answer|[0-9]+)"  # These are ANSWER and the arrays behind the views.
LISTS_TABLES = re.compile(
    r"\b(show|pragma|information_schema|(duckdb|sqlite|pragma|pg)_\w+)\b", re.IGNORECASE
)
REFERRED_TO = ("processes", "kernels", "copies", "calls", "allocations")  # These get an `id`.
# DuckDB copies a list of texts as it plans each query, so a longer one is spelled out instead.
LONGEST_LIST = 20_000
SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}


class Database:
    """`answer` leaves its rows in the table ANSWER, which lasts until `close`."""

    def __init__(self, threads: int) -> None:
        with ExitStack() as stack, translate_sql_errors():
            try:
                self.folder = stack.enter_context(temporary_folder())
            except OSError as error:
                raise OutputError(
                    f"TMPDIR cannot be written: {error.strerror}. Set it to a folder with room."
                ) from None
            settings: dict[str, Any] = SETTINGS | {"threads": threads}
            settings["temp_directory"] = os.path.join(self.folder, "spill")
            self.connection = stack.enter_context(duckdb.connect(config=settings))
            self.connection.execute(
                f"SET allowed_directories = [{literal(self.folder)}];"
                "SET enable_progress_bar = false;"
                "SET enable_external_access = false;"
                "SET lock_configuration = true"
            )
            self._numbers, self._registered = count(), list[str]()
            self.connection.execute(";".join(starmap(_empty_view, empty_frames().items())))
            self.close = stack.pop_all().close

    def check(self, sql: str) -> list[str]:
        """Find what is wrong before the long read. Return the tables that `sql` may need."""
        with translate_sql_errors():
            statements = self.connection.extract_statements(sql)
            if not statements:
                raise UsageError("the SQL is empty. Leave --sql out to list the tables.")
            if statements[0].type == duckdb.StatementType.SELECT:
                self.connection.sql(statements[0])  # This binds its names, and does not run it.
        words = set(re.findall(r"\w+", sql.lower()))
        computes_names = words & {"query", "query_table"}
        return [name for name in TABLE_NAMES if name in words or computes_names]

    def answer(self, sql: str, frames: Mapping[str, LazyFrame]) -> None:
        """Run the statements, and keep the rows of the last."""
        with translate_sql_errors():
            self._define(frames)
            relation = self.connection.sql(sql)
            if relation is None:
                raise UsageError("the SQL's last statement gives no rows. End it with a SELECT.")
            relation.to_table(ANSWER)
            while self._registered:
                self.connection.unregister(self._registered.pop())
            if LISTS_TABLES.search(sql):
                self._hide_our_names()

    def columns_of(self, table: str) -> dict[str, str]:
        """Return each column's type, by its name."""
        relation = self.connection.sql(f"FROM {quoted(table)}")
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def _hide_our_names(self) -> None:
        """DuckDB has no hidden place for registered arrays, so their rows go from the answer."""
        for name, type in self.columns_of(ANSWER).items():
            if type == "VARCHAR":
                self.connection.execute(
                    f"DELETE FROM {ANSWER} WHERE regexp_full_match({quoted(name)}, '{OUR_NAMES}')"
                )

    def _define(self, frames: Mapping[str, LazyFrame]) -> None:
        for table, frame in frames.items():
            # DuckDB needs one real column to know how many rows there are.
            arrays: dict[str, NDArray[Any]] = {"id": np.arange(row_count(frame))}
            listed = ["id"] * (table in REFERRED_TO)
            for name, column in frame.items():
                if isinstance(column, Texts):
                    value = f"CAST({self._text(column, name, arrays)} AS VARCHAR)"
                elif column.dtype.kind == "i":
                    value = f"nullif(CAST({_operand(column, name, arrays)} AS BIGINT), {ABSENT})"
                else:
                    value = _operand(column, name, arrays)
                listed.append(f"{value} AS {quoted(name)}")
            self.connection.execute(
                f"CREATE OR REPLACE VIEW {table} AS "
                f"SELECT {', '.join(listed)} FROM {self._register(arrays)}"
            )

    def _text(self, column: Texts, name: str, arrays: dict[str, NDArray[Any]]) -> str:
        """Looking a code up in a list keeps the rows' order, and costs nothing if unused."""
        if not any(word is not None for word in column.words):
            return "NULL"
        words = [word and _as_unicode(word) for word in column.words]
        if len(words) > LONGEST_LIST:
            return _operand(Texts(words, column.codes).spelled(), name, arrays)
        source = self._register({"code": np.arange(len(words)), "word": np.array(words, object)})
        self.connection.execute(
            f"SET VARIABLE {source} = (SELECT list(word::VARCHAR ORDER BY code) FROM {source})"
        )
        return f"getvariable('{source}')[{_operand(column.codes, name, arrays)} + 1]"

    def _register(self, arrays: dict[str, NDArray[Any]]) -> str:
        name = f"{PREFIX}{next(self._numbers)}"
        self.connection.register(name, arrays)
        self._registered.append(name)
        return name


@contextmanager
def translate_sql_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException as error:
        raise UsageError(
            f"{_one_line(error)}. The SQL can use only its inputs; give -o to write a file."
        ) from None
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OutputError(
            f"{_one_line(error)}. Ask for fewer rows, or set TMPDIR to a folder with room."
        ) from None
    except duckdb.Error as error:
        raise UsageError(f"the SQL failed: {_one_line(error)}") from None
    except RuntimeError as error:  # DuckDB wraps what a signal's handler raises.
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
            raise error.__cause__ from None
        raise


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _empty_view(table: str, frame: LazyFrame) -> str:
    """Return the SQL for a view with these columns and no rows, against which names are bound."""
    types = {"id": "BIGINT"} if table in REFERRED_TO else {}
    for name, column in frame.items():
        if isinstance(column, Texts):
            types[name] = "VARCHAR"
        else:
            types[name] = "BIGINT" if column.dtype.kind == "i" else "DOUBLE"
    listed = ", ".join(f"NULL::{type} AS {quoted(name)}" for name, type in types.items())
    return f"CREATE VIEW {table} AS SELECT {listed} WHERE false"


def _operand(column: NDArray[Any], name: str, arrays: dict[str, NDArray[Any]]) -> str:
    if is_constant(column) and column.dtype.kind == "i":
        return f"({int(column[0])})"
    arrays[key := f"column_{name}"] = np.ascontiguousarray(column)
    return key


def _as_unicode(text: str) -> str:
    """DuckDB refuses the lone surrogates that stand for a name's stray bytes."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def _one_line(error: duckdb.Error) -> str:
    """Leave out the line that only has a caret."""
    return " ".join(filter(None, (line.strip(" ^") for line in str(error).splitlines())))
