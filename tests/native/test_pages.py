"""The page reader against sqlite3."""

import math
import os
import random
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfetto_rocm import InputError
from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm._native.pages import find_leaves, walk_leaves
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.sources.sqlite import table_walk
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.sources.sqlite.page_layout import DamagedPage, PageLayout, WantedColumns
from tests.support.effort import IS_THOROUGH
from tests.support.sql import execute
from tests.support.threads import in_small_parts

EDGES = [
    sign * 2**bits + step for bits in (7, 15, 23, 31, 47) for sign in (1, -1) for step in (-1, 0)
]
VALUES = st.one_of(
    st.none(),
    st.sampled_from([0, 1, -1, 2**63 - 1, -(2**63), 2.0**63, 3.0, *EDGES]),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.text(max_size=30),
    st.binary(max_size=30),
    st.builds(
        lambda text, size: (text * size)[:size], st.text(min_size=1), st.integers(400, 70_000)
    ),
)
TYPES = st.sampled_from(["", "INTEGER", "REAL", "TEXT", "BLOB", "JSONB"])
DEFAULTS = st.sampled_from(["NULL", "7", "-2.5", "'text'", "'12'", "x'00ff'"])
KEYS = st.sampled_from(
    ["INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY DESC", "INT PRIMARY KEY", "INT"]
)


def as_kind(value, kind):
    """The rule for reading a value, written again in the plainest way."""
    if isinstance(value, float) and value.is_integer() and -(2**63) <= value < 2**63:
        value = int(value)
    if kind == "integer":
        return value if isinstance(value, int) else -1
    if kind == "real":
        return float(value) if isinstance(value, int | float) else None
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace").replace("\0", "\ufffd")
    return None if value is None else repr(value)


def read(path, names, kind):
    """Return the table's columns, and whether the page reader read them."""
    strings = StringPool()
    with (
        open_database(str(path)) as db,
        mock.patch.object(table_walk, "walk_leaves", wraps=walk_leaves) as spy,
    ):
        filled = db.read_columns("t", dict.fromkeys(names, kind), strings, lambda _: None)
    plain = {
        "integer": lambda value: value,
        "real": lambda value: None if math.isnan(value) else value,
        "text": lambda id: None if id == -1 else strings[id],
    }[kind]
    return [list(map(plain, filled.columns[name].tolist())) for name in names], spy.called


def assert_reads_as_sqlite3_does(path, names, by_pages):
    with closing(sqlite3.connect(path)) as db:
        db.text_factory = bytes
        rows = db.execute(f"SELECT {', '.join(names)} FROM t NOT INDEXED").fetchall()
    for kind in ("integer", "real", "text"):
        expected = [[as_kind(row[index], kind) for row in rows] for index in range(len(names))]
        assert read(path, names, kind) == (expected, by_pages)
        with in_small_parts(rows=1000):
            assert read(path, names, kind) == (expected, by_pages)


@settings(max_examples=150 if IS_THOROUGH else 60)
@given(
    page_size=st.sampled_from([512, 1024, 4096, 65536]),
    auto_vacuum=st.sampled_from(["none", "full"]),
    key=KEYS,
    types=st.lists(TYPES, min_size=1, max_size=5) | st.just([""] * 140),
    added=st.lists(st.tuples(TYPES, DEFAULTS), max_size=2),
    values=st.lists(VALUES, min_size=1, max_size=12),
    count=st.sampled_from([0, 3, 40, 600]),
    chance=st.randoms(use_true_random=True),
)
def test_random_tables_read_as_in_sqlite3(
    page_size, auto_vacuum, key, types, added, values, count, chance
):
    names = [f"c{index}" for index in range(len(types))]
    longest = max(len(value) if isinstance(value, str) else 1 for value in values)
    count = min(count, 1 + 1_000_000 // (max(longest, 1) * len(names)))

    def insert(db):
        for _ in range(count):
            id = chance.choice([chance.randrange(5000), chance.randrange(-(2**63), 2**63)])
            row = [id, *chance.choices(values, k=len(names))]
            db.execute(f"INSERT OR REPLACE INTO t VALUES ({', '.join('?' * len(row))})", row)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random.db")
        with closing(sqlite3.connect(path)) as db, db:
            db.executescript(f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = {auto_vacuum}")
            db.execute("PRAGMA synchronous = off")
            declared = ", ".join(map(" ".join, zip(names, types, strict=True)))
            db.execute(f"CREATE TABLE t (id {key}, {declared})")
            insert(db)
            for index, (type, default) in enumerate(added):
                db.execute(f"ALTER TABLE t ADD COLUMN late{index} {type} DEFAULT {default}")
                names.append(f"late{index}")
                insert(db)
            db.execute("DELETE FROM t WHERE id % 3 = 0")
        wanted = chance.sample(["id", *names], chance.randint(1, min(6, len(names) + 1)))
        assert_reads_as_sqlite3_does(path, wanted, by_pages=True)


@pytest.mark.parametrize("page_size", [512, 4096])
def test_rows_of_every_length_around_the_overflow_limits(page_size, tmp_path):
    path = execute(
        tmp_path / "long.db",
        f"""PRAGMA page_size = {page_size}; CREATE TABLE t (a TEXT, b);
        WITH n(i) AS (
            SELECT {page_size - 60} UNION ALL SELECT i + 1 FROM n WHERE i < {2 * page_size + 60}
        )
        INSERT INTO t SELECT printf('%.*c', i, 'x'), i FROM n""",
    )
    assert_reads_as_sqlite3_does(path, ["a", "b"], by_pages=True)


@pytest.mark.parametrize("width", [6, 20, 40])
def test_thousands_of_distinct_headers_and_a_late_wide_value(width, tmp_path):
    """The decoder remembers only some headers, and a column widens in the middle of a batch."""
    chance, names = random.Random(width), [f"c{index}" for index in range(width)]
    values = [None, 0, 1, -5, 300, 70_000, 2**30, "", "ab", "a text of over 24 bytes in all"]
    rows = [[number, *chance.choices(values, k=width - 1)] for number in range(4000)]
    rows[3100][0] = 2**40
    with closing(sqlite3.connect(tmp_path / "shapes.db")) as db, db:
        db.execute(f"CREATE TABLE t ({', '.join(names)})")
        db.executemany(f"INSERT INTO t VALUES ({', '.join('?' * width)})", rows)
    assert_reads_as_sqlite3_does(tmp_path / "shapes.db", [*names[:3], names[-1]], by_pages=True)


def test_pages_with_reserved_bytes(tmp_path):
    path = execute(tmp_path / "reserved.db", "PRAGMA user_version = 1")
    empty = bytearray(path.read_bytes())
    empty[20], empty[105:107] = 32, (len(empty) - 32).to_bytes(2)
    path.write_bytes(empty)
    execute(
        path,
        """CREATE TABLE t (a, b);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 97 FROM n WHERE i < 12000)
        INSERT INTO t SELECT printf('%.*c', i, 'x'), i FROM n""",
    )
    assert path.read_bytes()[20] == 32
    assert_reads_as_sqlite3_does(path, ["a", "b"], by_pages=True)


@pytest.mark.parametrize(
    "schema",
    [
        "PRAGMA encoding = 'UTF-16'; CREATE TABLE t (a, b); INSERT INTO t VALUES {}",
        "CREATE TABLE t (a, b PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES {}",
        "CREATE TABLE u (a, b); INSERT INTO u VALUES {}; CREATE VIEW t AS SELECT * FROM u",
        "CREATE TABLE t (g AS (1), a, b); INSERT INTO t VALUES {}",
    ],
)
def test_what_the_page_reader_declines_is_read_by_sqlite3(schema, tmp_path):
    rows = "('é', 1), (2.5, 5000000000), (NULL, 7)"
    path = execute(tmp_path / "declined.db", schema.format(rows))
    assert_reads_as_sqlite3_does(path, ["a", "b"], by_pages=False)


@pytest.fixture
def deep(tmp_path):
    return execute(
        tmp_path / "deep.db",
        """PRAGMA page_size = 512; CREATE TABLE t (a, b);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
        INSERT INTO t SELECT printf('%.*c', i * 3, 'x'), i FROM n""",
    )


def leaves_of(path):
    with open(path, "rb") as file:
        layout = PageLayout(file.fileno(), 512, 512, path.stat().st_size // 512)
        return find_leaves(layout, 2).tolist()


def walk(path, page_count):
    builder = ColumnBuilder("integer", StringPool())
    with open(path, "rb") as file:
        layout = PageLayout(file.fileno(), 512, 512, page_count)
        wanted = WantedColumns({1: builder}, None, set(), None)
        walk_leaves(layout, find_leaves(layout, 2), wanted, lambda *_: None, lambda _: None)
    return builder.finish().tolist()


def test_random_damage_is_an_error_or_harmless_but_never_a_crash(deep):
    sound, chance, errors = deep.read_bytes(), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(sound)
        for _ in range(10):
            page = chance.randrange(1, len(sound) // 512)
            damaged[page * 512 + chance.choice([chance.randrange(16), chance.randrange(512)])] = (
                chance.randrange(256)
            )
        deep.write_bytes(damaged)
        errors += 1
        with suppress(DamagedPage):
            assert len(walk(deep, len(sound) // 512)) <= 400
            errors -= 1
    assert 0 < errors < 300


def test_a_page_that_is_its_own_child(deep):
    data = bytearray(deep.read_bytes())
    data[512 + 3 : 512 + 5], data[512 + 8 : 512 + 12] = bytes(2), (2).to_bytes(4)
    deep.write_bytes(data)
    with pytest.raises(DamagedPage, match="cycle"):
        walk(deep, len(data) // 512)


@pytest.mark.parametrize("threads", [1, 3])
def test_leaves_that_changed_places(deep, threads):
    data = bytearray(deep.read_bytes())
    leaves = leaves_of(deep)
    first, second = (slice(512 * (page - 1), 512 * page) for page in leaves[5:7])
    data[first], data[second] = data[second], data[first]
    deep.write_bytes(data)
    with in_small_parts(threads), pytest.raises(InputError, match="rows out of order"):
        read(deep, ["b"], "integer")


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_that_share_their_overflow_pages(tmp_path, threads):
    """Each leaf alone is sound, and all of them would read the file many times over."""
    path = execute(
        tmp_path / "shared.db",
        """PRAGMA page_size = 512; CREATE TABLE t (a);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
        INSERT INTO t SELECT printf('%.*c', 20720, 'x') FROM n""",
    )
    data = bytearray(path.read_bytes())
    leaves = leaves_of(path)
    assert len(leaves) == 20  # So each ends with the first overflow page of its one row.
    for page in leaves:
        data[512 * page - 4 : 512 * page] = data[512 * leaves[0] - 4 : 512 * leaves[0]]
    # The last leaf takes the place of a page that no row needs now, and the file ends earlier.
    kept = leaves[-2] + 1
    data[512 * (kept - 1) : 512 * kept] = data[512 * (leaves[-1] - 1) : 512 * leaves[-1]]
    data[512 + 8 : 512 + 12] = kept.to_bytes(4)
    data[28:32] = kept.to_bytes(4)
    path.write_bytes(data[: 512 * kept])
    with in_small_parts(threads), pytest.raises(InputError, match="cycle"):
        read(path, ["a"], "text")


@pytest.mark.parametrize("threads", [1, 3])
def test_variants_mistyped_values_and_repairs_in_parts(tmp_path, threads):
    path = execute(
        tmp_path / "parts.db",
        """PRAGMA page_size = 512; CREATE TABLE t (a, b, c);
        WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
        INSERT INTO t
        SELECT i % 3, iif(i % 100, i % 2 << 40, 'x'), iif(i % 50, 'c', x'ff') FROM n""",
    )
    strings, kinds = StringPool(), {"a": "integer", "b": "integer", "c": "text"}
    with open_database(str(path)) as db, in_small_parts(threads):
        columns, mistyped = db.read_columns("t", kinds, strings, lambda _: None, None, {"a", "b"})
    assert columns["a"][columns["variant"]].tolist() == [i % 3 for i in range(1000)]
    expected = [i % 2 << 40 if i % 100 else -1 for i in range(1000)]
    assert columns["b"][columns["variant"]].tolist() == expected
    assert len(columns["a"]) <= 6 + 10
    assert (mistyped["a"], mistyped["b"], strings.repaired) == (0, 10, 20)


def test_a_type_that_runs_past_its_rows_header(tmp_path):
    path = execute(
        tmp_path / "row.db",
        "PRAGMA page_size = 512; CREATE TABLE t (a, b); INSERT INTO t VALUES (NULL, x'0107')",
    )
    data = path.read_bytes()
    assert data.endswith(bytes([3, 0, 16, 1, 7]))  # The header's size, two types, then the blob.
    path.write_bytes(data[:-3] + bytes([0x80, 1, 7]))
    with pytest.raises(DamagedPage, match="runs past"):
        walk(path, 2)


def test_a_file_that_shrinks_while_it_is_read(deep):
    with (
        pytest.raises(InputError, match="vanished while it was read"),
        open_database(str(deep)) as db,
    ):
        db.columns("t")
        os.truncate(deep, 20 * 512)
        db.read_columns("t", {"b": "integer"}, StringPool(), lambda _: None)
