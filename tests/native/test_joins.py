import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfetto_rocm._native.joins import (
    factorize,
    find_rows,
    gather,
    group_rows,
    mark_rows,
)
from tests.support.threads import in_small_parts

SMALL = st.lists(st.integers(-2, 9))
ANY = SMALL | st.lists(st.sampled_from([-1, 0, 5, 2**40, 2**63 - 1, -(2**63)]))


@pytest.fixture(autouse=True, scope="module", params=[2, 1 << 20], ids=["in parts", "whole"])
def rows_per_task(request):
    with in_small_parts(rows=request.param):
        yield


def column(values):
    return np.array(values, np.int32 if all(abs(value) < 100 for value in values) else np.int64)


@given(ANY, ANY)
def test_gather(values, rows):
    expected = [values[row] if 0 <= row < len(values) else -1 for row in rows]
    assert gather(column(values), column(rows)).tolist() == expected


@given(st.integers(0, 8), ANY)
def test_mark_rows(size, rows):
    mark_rows(mask := np.zeros(size, bool), column(rows))
    assert mask.tolist() == [row in rows for row in range(size)]


@given(ANY | st.builds(range, st.integers(-2, 3), st.integers(0, 12)).map(list), ANY)
def test_find_rows(keys, wanted):
    expected = [keys.index(key) if key != -1 and key in keys else -1 for key in wanted]
    assert find_rows(column(keys), column(wanted)).tolist() == expected


@given(st.lists(st.tuples(st.integers(-1, 3), st.sampled_from([0, 1, 2**40]))))
def test_factorize(rows):
    distinct = list(dict.fromkeys(rows))
    codes, first_rows = factorize(column([a for a, _ in rows]), column([b for _, b in rows]))
    assert codes.tolist() == [distinct.index(row) for row in rows]
    assert first_rows.tolist() == [rows.index(row) for row in distinct]


@pytest.mark.parametrize("kinds", [1, 3, 700, 9000])
def test_factorize_many_blocks_of_rows(kinds):
    values = np.random.default_rng(kinds).integers(kinds, size=20_000)
    columns = (values % 7).astype(np.int32), np.full(len(values), 4), values << 33
    first_of = {}
    firsts = [first_of.setdefault(value, row) for row, value in enumerate(values.tolist())]
    codes, first_rows = factorize(*columns)
    assert first_rows.tolist() == list(first_of.values())
    assert first_rows[codes].tolist() == firsts


@given(SMALL | SMALL.map(sorted) | st.lists(st.integers(0, 7)).map(sorted))
def test_group_rows(groups):
    rows, bounds = group_rows(column(groups), 8)
    for group in range(8):
        expected = [row for row, own in enumerate(groups) if own == group]
        assert rows[bounds[group] : bounds[group + 1]].tolist() == expected
