"""The verb `query`."""

import io
import os
import weakref
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.options import values
from perfetto_rocm.options.config import StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.cores import usable_cores
from perfetto_rocm.support.errors import UsageError, printable

if TYPE_CHECKING:
    from perfetto_rocm.querying.database import Database

QUERY_FORMATS = ("text", "csv", "json", "markdown", "parquet")
QUERY_ROWS = 100
LIST_COLUMNS = """
    SELECT table_name AS "table", column_name AS "column", data_type AS type
    FROM duckdb_columns() WHERE NOT internal AND table_name NOT LIKE 'perfetto_rocm%'
    ORDER BY table_name, column_index
"""


class Query:
    """The rows that the SQL gave. They are held until `close`, or the end of a `with` block."""

    def __init__(self, database: "Database", notices: tuple[str, ...], inputs: list[str]) -> None:
        self._database, self._notices, self._inputs = database, notices, inputs
        self._close = weakref.finalize(self, database.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __str__(self) -> str:
        return self.render()

    @property
    def notices(self) -> tuple[str, ...]:
        return self._notices

    def close(self) -> None:
        self._close()

    def rows(self) -> list[dict[str, Any]]:
        """Return each row as a dict. An unknown value is None."""
        from perfetto_rocm.querying.database import ANSWER, translate_sql_errors

        with translate_sql_errors():
            answer = self._database.connection.table(ANSWER)
            names = answer.columns
            return [dict(zip(names, row, strict=True)) for row in answer.fetchall()]

    def render(self, format: str = "text", *, top: int = QUERY_ROWS) -> str:
        """Return the rows as text, csv, json or markdown. Tables for people show `top`, or all."""
        self._write(file := io.BytesIO(), values.choice(QUERY_FORMATS[:-1], format, "format"), top)
        return file.getvalue().decode()

    def write(self, output: StrPath, format: str = "parquet", *, top: int = QUERY_ROWS) -> None:
        """Write the rows to a file, whole or not at all; gzipped if its name ends in .gz."""
        import gzip

        from perfetto_rocm.formats.replacing import REPORT, check_output
        from perfetto_rocm.support.output import replace_atomically
        from perfetto_rocm.support.permissions import readers_of

        path, format = os.fspath(output), values.choice(QUERY_FORMATS, format, "format")
        check_output(path, REPORT, self._inputs)
        with replace_atomically(path, readers_of(self._inputs)) as file:
            if path.endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    self._write(packed, format, top)  # type: ignore[arg-type]
            else:
                self._write(file, format, top)

    def _write(self, file: BinaryIO, format: str, top: int) -> None:
        from perfetto_rocm.reports.query import write_answer

        write_answer(self._database, format, values.whole(0, top, "top"), file)


@takes_options
def query(
    inputs: Inputs, sql: str | None = None, *, config: ConfigSources = None, **options: object
) -> Query:
    """Run DuckDB's SQL over the tables of `load`. With no `sql`, list the tables and columns.

    A value that was not recorded is NULL, and rows that others refer to have an `id`.
    """
    from perfetto_rocm.pipeline.job import Goal
    from perfetto_rocm.pipeline.stages import prepare_job
    from perfetto_rocm.querying.database import Database
    from perfetto_rocm.querying.frames import read_frames

    if sql is not None and not (
        isinstance(sql, str) and sql.encode(errors="ignore").decode() == sql
    ):
        raise UsageError(f"the SQL cannot be {sql!r:.100}. Give it as text in UTF-8.")
    settings = resolve_config(config, options)
    database = Database(min(settings.jobs or usable_cores(), usable_cores()))
    try:
        tables = [] if sql is None else database.check(sql)
        with open_workers(settings) as workers:
            job = prepare_job(as_paths(inputs), settings, workers, Goal())
            database.answer(sql or LIST_COLUMNS, read_frames(job, tables) if tables else {})
            notices = tuple(map(printable, job.notes.lines()))
    except BaseException:
        database.close()
        raise
    return Query(database, notices, [*job.files, *settings.files])
