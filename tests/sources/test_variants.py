"""Kernels that share their GPU, stream and sizes are kept once, and nothing shows it."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import perfetto_rocm
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.events import Kernels
from perfetto_rocm.sources.sqlite.opening import open_database
from tests.support.sql import execute

NAMES, REPEATING = ["a", "unique_1", "b", "filler", "c", "late"], {"a", "b", "c", "late"}


@pytest.mark.parametrize(
    ("values", "filler", "is_folded"),
    [
        ([None, 0, 1, 300], "x", True),
        ([2**40, 2**40 + 1, -7], None, True),
        ([5, "five", 2.5, 3.0], "x", False),
        ([1, 2], "x" * 70, False),
        ([1, 2], "x" * 5000, False),
        (range(10**6), "x", False),
    ],
    ids=["small", "wide", "mistyped", "far apart", "overflowing", "all different"],
)
def test_the_page_reader_gives_each_row_its_own_values(values, filler, is_folded, tmp_path):
    chance, path = random.Random(1), tmp_path / "t.db"

    def rows(count, *late):
        for _ in range(count):
            a, b, c = chance.choices(values, k=3)
            yield a, chance.randrange(2**20, 2**23), b, filler, c, *late

    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE t ({', '.join(NAMES[:-1])})")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows(20))
        db.execute("ALTER TABLE t ADD COLUMN late DEFAULT 7")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", rows(3000, 8))
        stored = {
            name: [value for (value,) in db.execute(f"SELECT {name} FROM t")] for name in NAMES
        }
    kinds = {name: "integer" for name in NAMES if name != "filler"}
    with open_database(str(path)) as db:
        columns, mistyped = db.read_columns("t", kinds, StringPool(), lambda _: 0, None, REPEATING)

    for name in kinds:
        found = columns[name][columns["variant"]] if name in REPEATING else columns[name]
        assert found.tolist() == [-1 if it in (None, "five", 2.5) else it for it in stored[name]]
        assert mistyped[name] == sum(it in ("five", 2.5) for it in stored[name])
    assert (len(columns["a"]) < 300) == is_folded


def test_the_same_bytes_at_other_places_are_another_variant(tmp_path):
    """With the middle value masked, both records are 05 00 00 07."""
    path = execute(
        tmp_path / "t.db",
        "CREATE TABLE t (a, gap, b); INSERT INTO t VALUES (5, 300, 7), (1280, 9, 7), (5, 301, 7)",
    )
    with open_database(str(path)) as db:
        kinds = dict.fromkeys("ab", "integer")
        columns, _ = db.read_columns("t", kinds, StringPool(), lambda _: 0, None, {"a", "b"})
    assert (columns["variant"].tolist(), columns["a"].tolist()) == ([0, 1, 0], [5, 1280])


def test_a_table_fills_in_a_column_of_its_variants_once():
    variants = {"agent": np.array([7, 8, 7]), "symbol": np.array([0, 1, 0])}
    kernels = Kernels(variants, variant=np.array([2, 1, 0, 1]), start=np.arange(4))
    part = kernels.take(np.array([1, 2]))
    kernels.agent[0] = 9

    assert (kernels.agent.tolist(), part.agent.tolist()) == ([9, 8, 7, 8], [8, 7])
    codes, firsts = kernels.grouped("agent", "symbol")
    assert firsts.agent[codes].tolist() == [9, 8, 7, 8] and len(firsts) == 3
    joined = Kernels.joined([part, Kernels(start=np.array([5]), symbol=np.array([3]))])
    assert (joined.symbol.tolist(), joined.agent.tolist()) == ([1, 0, 3], [8, 7, -1])


@pytest.mark.parametrize("column", ["kernel_id", "agent_id", "stream_id", "tid", "pid"])
def test_each_kernel_of_a_dangling_variant_is_counted(column, run, converted):
    for start in range(1000, 1050, 10):
        run.kernel("k", (start, start + 2), **{column: 999})
    run.kernel("k", (2000, 2002))
    assert converted(run).counts == {"dangling": 5}


def test_more_variants_than_the_encoder_remembers(run, converted):
    grids = [(1 + number % 17_000, 2, 1) for number in range(18_000)]
    for number, grid in enumerate(grids):
        run.kernel("k", (10 * number + 1, 10 * number + 5), grid=grid, stream=1 + number % 2)
    found = sorted(converted(run).slices, key=lambda slice: slice.at)
    assert [(slice.args["grid_size"], slice.args["stream_id"]) for slice in found] == [
        (f"({grid[0]},2,1)", 1 + number % 2) for number, grid in enumerate(grids)
    ]


def test_a_graph_launch_gets_its_arguments_where_no_call_has_any(run, tmp_path):
    run.call("hipGraphLaunch", (1, 2))
    path = execute(
        run.write(tmp_path / "graph.db"),
        f"""CREATE TABLE rocpd_graph_launch{run.suffix} AS
        SELECT event_id, 4 AS graph_exec_id, 9 AS kernel_dispatch_count FROM rocpd_region""",
    )
    arguments = perfetto_rocm.load(path).arguments
    assert dict(zip(arguments["name"], arguments["value"], strict=True)) == {
        "graph_exec_id": "4",
        "kernel_dispatch_count": "9",
    }
