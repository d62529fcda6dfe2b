"""Sharing one input's work among threads."""

import sqlite3
import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfetto_rocm._native.memory import spilled_bytes
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import holds_for_any, is_rising, rows_where
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.support.cores import in_order
from perfetto_rocm.support.spilling import spilling
from tests.support.threads import in_small_parts


def test_results_come_in_order_while_tasks_run_at_once():
    together = threading.Barrier(3, timeout=60)

    def task(number):
        if number < 3:
            together.wait()
        return number

    with in_small_parts(threads=4):
        assert list(in_order(partial(task, number) for number in range(50))) == list(range(50))


def test_the_first_error_is_the_one_raised_whichever_thread_met_it():
    second_failed = threading.Event()

    def first():
        second_failed.wait(1)
        raise KeyError

    def second():
        second_failed.set()
        raise ValueError

    with in_small_parts(threads=2), pytest.raises(KeyError):
        list(in_order([first, second]))


def test_only_a_few_tasks_run_ahead_and_closing_ends_the_threads():
    begun, before = [], threading.active_count()
    tasks = (partial(begun.append, number) for number in range(1000))
    with in_small_parts(threads=3), closing(in_order(tasks)) as results:
        next(results)
        time.sleep(0.05)
    assert len(begun) <= 5
    assert threading.active_count() == before


def test_arrays_of_other_threads_spill_too():
    caller, ran = threading.current_thread(), threading.Event()

    def task():
        if threading.current_thread() is caller:
            return ran.wait(60) and None
        ran.set()
        return np.ones(1 << 20)

    with spilling(0), in_small_parts(threads=2):
        kept = list(in_order([task, task]))
        assert spilled_bytes()[0] >= max(own.nbytes for own in kept if own is not None)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)))
    | st.sets(st.tuples(st.integers(0, 99), st.just(0))).map(sorted)
)
def test_rows_that_meet_a_condition(pairs):
    left, right = np.array(pairs, int).reshape(-1, 2).T
    expected = [row for row, (a, b) in enumerate(pairs) if a < b]
    with in_small_parts():
        assert rows_where(np.less, left, right).tolist() == expected
        assert holds_for_any(np.less, left, right) == bool(expected)
        assert is_rising(left) == (left.tolist() == sorted(set(left.tolist())))


def test_threads_that_ask_sqlite_for_defaults_at_once(tmp_path):
    """From Python 3.12, threads that share a statement get each other's rows, or an error."""
    with closing(sqlite3.connect(path := tmp_path / "added.db")) as db, db:
        db.execute("CREATE TABLE t (padding)")
        db.executemany("INSERT INTO t VALUES (?)", [[bytes(3000)]] * 2000)
        db.execute("ALTER TABLE t ADD COLUMN late DEFAULT 7")
    with open_database(str(path)) as database, in_small_parts(threads=4):
        filled = database.read_columns("t", {"late": "integer"}, StringPool(), lambda _: None)
    assert filled.columns["late"].tolist() == [7] * 2000
