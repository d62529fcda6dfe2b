"""The page reader on databases with a write-ahead log, against sqlite3."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from perfetto_rocm import InputError
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.sources.sqlite.database import Database
from perfetto_rocm.sources.sqlite.opening import open_database
from tests.support.sql import execute

FILL = """WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
    INSERT INTO t SELECT i, printf('%.*c', i * 5, 'x') FROM n"""
CHANGES = [
    FILL,
    "UPDATE t SET a = a + 1 WHERE rowid % 50 = 0",
    "DELETE FROM t WHERE rowid % 7 < 3",
    "PRAGMA wal_checkpoint(PASSIVE)",
    "VACUUM",
    f"BEGIN; {FILL}; ROLLBACK",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "live.db"


@pytest.fixture
def writer(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            f"""PRAGMA page_size = 512; PRAGMA synchronous = off; CREATE TABLE t (a, b); {FILL};
            PRAGMA journal_mode = wal; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = 1"""
        )
        yield db


def values(db):
    return [a for (a,) in db.execute("SELECT a FROM t")]


def read(db):
    """Return the values, and whether the page reader gave them."""
    with mock.patch.object(Database, "rows", autospec=True, side_effect=Database.rows) as spy:
        filled = db.read_columns("t", {"a": "integer"}, StringPool(), lambda _: None)
    return filled.columns["a"].tolist(), not spy.called


def left_by_a_kill(path):
    copy = path.with_name("killed.db")
    for suffix in ("", "-wal", "-shm"):
        shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    return copy


@pytest.mark.parametrize("seed", range(12))
def test_the_last_commit_is_read_by_pages(seed, path, writer):
    for change in random.Random(seed).choices(CHANGES, k=8):
        writer.executescript(change)
    writer.execute("UPDATE t SET a = 7000 WHERE rowid = (SELECT max(rowid) FROM t)")
    expected = values(writer)
    writer.executescript(f"BEGIN; UPDATE t SET a = 0; {FILL}")
    for source in (left_by_a_kill(path), path):
        with open_database(str(source)) as db:
            assert read(db) == (expected, True)


def test_a_log_with_no_commit(path, writer):
    expected = values(writer)
    writer.executescript(f"BEGIN; UPDATE t SET a = 0; {FILL}")
    with open_database(str(left_by_a_kill(path))) as db:
        assert read(db) == (expected, True)


def test_a_torn_commit_is_left_out(path, writer):
    writer.execute(FILL)
    expected = values(writer)
    writer.execute("UPDATE t SET a = 0")
    copy = left_by_a_kill(path)
    log = bytearray(copy.with_name("killed.db-wal").read_bytes())
    log[-700] ^= 1
    copy.with_name("killed.db-wal").write_bytes(log)
    with open_database(str(copy)) as db:
        assert read(db) == (expected, False)


def test_a_commit_that_the_index_does_not_count_yet(path, writer):
    """This is the state of the files while a writer waits for its commit to reach the disk."""
    writer.execute(FILL)
    expected, index = values(writer), path.with_name("live.db-shm")
    before = index.read_bytes()[:96]
    writer.execute("UPDATE t SET a = 0")
    with open(index, "r+b") as file:
        file.write(before)
    with open_database(str(path)) as db:
        assert read(db) == (expected, False)


def test_a_commit_after_opening_is_left_out(path, writer):
    writer.execute(FILL)
    expected = values(writer)
    with open_database(str(path)) as db:
        writer.execute("UPDATE t SET a = 0")
        assert read(db) == (expected, False)


def test_a_writer_that_comes_when_there_is_no_log_yet(path, writer):
    writer.close()
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="changed while it was read"), open_database(str(path)):
        execute(path, "UPDATE t SET a = 0")


def test_a_log_that_is_restarted_while_it_is_read(path, writer):
    writer.executescript(f"{FILL}; PRAGMA wal_checkpoint(PASSIVE)")
    expected = values(writer)
    with open_database(str(path)) as db:
        assert read(db) == (expected, True)
        writer.execute("UPDATE t SET a = 0")
        assert read(db) == (expected, False)
