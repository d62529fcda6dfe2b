"""Open an SQLite file read-only, and word whatever goes wrong with it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from perfetto_rocm.sources.reading import changed_while_read
from perfetto_rocm.sources.sqlite.database import Database
from perfetto_rocm.sources.sqlite.page_layout import (
    COPY_AGAIN,
    HEADER_BYTES,
    DamagedPage,
    layout_of_file,
    layout_with_wal,
)
from perfetto_rocm.sources.sqlite.wal import Wal
from perfetto_rocm.support.compression import plain_file
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.limits import LONGEST_TEXT, too_long
from perfetto_rocm.support.temporary import temporary_folder

LOCK_WAIT_SECONDS = 1.0


@contextmanager
def open_database(path: str) -> Iterator[Database]:
    """Hold a read transaction throughout, so that no writer changes pages under the page reader."""
    try:
        with ExitStack() as stack:
            path = stack.enter_context(plain_file(path))
            # This is closed last: closing any descriptor of a file drops the process's locks on it.
            file = stack.enter_context(open(path, "rb", buffering=0))
            yield _open(path, file.fileno(), stack)
    except (sqlite3.Error, DamagedPage, UnicodeDecodeError) as error:
        if (name := getattr(error, "sqlite_errorname", "")) == "SQLITE_TOOBIG":
            raise too_long() from None
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise InputError(
                f"{path} is locked: another program is writing it. "
                "Wait for the profiler to finish, or close that program."
            ) from None
        raise InputError(f"{path} is damaged: {error}. {COPY_AGAIN}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {COPY_AGAIN}") from None


class Connection(sqlite3.Connection):
    uri: str


def _open(path: str, fd: int, stack: ExitStack) -> Database:
    real = os.path.realpath(path)
    header = os.pread(fd, HEADER_BYTES, 0)
    if len(header) < HEADER_BYTES:
        raise InputError(f"{path} is cut short, within its header. {COPY_AGAIN}")
    logs = [suffix for suffix in ("-wal", "-journal") if _has_content(real + suffix)]
    if logs:
        return _open_with_log(path, real, logs, fd, stack)

    # Any other way of opening a file in WAL mode would create -wal and -shm files beside it.
    if is_in_wal_mode := header[18] == 2:
        stack.enter_context(_refusing_changes(path, fd))
    try:
        connection = _connect(real, "immutable=1" if is_in_wal_mode else "mode=ro", stack)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT:
            layout_of_file(path, fd)  # Has better words for a file that is cut short.
        raise
    layout = layout_of_file(path, fd)
    return Database(connection, lambda: layout)


@contextmanager
def _refusing_changes(path: str, fd: int) -> Iterator[None]:
    """SQLite takes no lock on an immutable file, so a writer that comes later can tear our read."""
    before = os.fstat(fd)

    def check() -> None:
        after = os.fstat(fd)
        if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise changed_while_read(path) from None

    try:
        yield
    except (sqlite3.Error, DamagedPage, InputError):
        check()
        raise
    check()


def _open_with_log(path: str, real: str, logs: list[str], fd: int, stack: ExitStack) -> Database:
    """The file alone is not the database now: a log holds changes, or what they replaced."""
    if "-wal" not in logs or os.path.exists(real + "-shm"):
        wal = None
        if "-wal" in logs:
            wal = Wal(_held_open(real + "-wal", stack), _held_open(real + "-shm", stack))
        try:
            connection = _connect(real, "mode=ro&readonly_shm=1", stack)
            if wal:
                wal.confirm()
                return Database(connection, partial(layout_with_wal, path, fd, wal))
            # SQLite found no need to roll back, and our lock keeps writers from the file.
            return Database(connection, partial(layout_of_file, path, fd))
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise
    # Replaying the log of a writer that died needs to write: let that happen to a copy.
    import shutil

    try:
        copy = os.path.join(stack.enter_context(temporary_folder()), "capture.db")
        for suffix in ("", *logs):
            shutil.copyfile(real + suffix, copy + suffix)
    except OSError as error:
        raise InputError(
            f"{path} has a {logs[0]} file beside it, and a temporary copy to recover them in "
            f"failed: {error.strerror}. Set TMPDIR to a folder with room."
        ) from None
    with closing(sqlite3.connect(f"{uri_of(copy)}?mode=rw", uri=True)) as recovering:
        recovering.executescript("PRAGMA synchronous = off; PRAGMA wal_checkpoint(TRUNCATE)")
    pages = partial(layout_of_file, path, _held_open(copy, stack))
    return Database(_connect(copy, "mode=rw", stack), pages, rolled_back="-journal" in logs)


def _held_open(path: str, stack: ExitStack) -> int:
    stack.callback(os.close, fd := os.open(path, os.O_RDONLY))
    return fd


def uri_of(path: str) -> str:
    return "file:" + "".join(f"%{byte:02x}" for byte in os.fsencode(path))


def _connect(path: str, options: str, stack: ExitStack) -> sqlite3.Connection:
    uri = f"{uri_of(path)}?{options}"
    connection = sqlite3.connect(
        uri,
        timeout=LOCK_WAIT_SECONDS,
        isolation_level=None,
        uri=True,
        factory=Connection,
        check_same_thread=False,
    )
    connection.uri = uri
    stack.enter_context(closing(connection))
    connection.text_factory = bytes  # Names need not be valid UTF-8.
    connection.execute("BEGIN")
    connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_TEXT)
    return connection


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0
