"""The conventions that all columns keep, and operations on columns.

Times are int64 nanoseconds. Other integers are int32, or int64 if a value needs it, so widen
before multiplying. A missing integer is ABSENT. Text is an id in the capture's string pool.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.joins import bounds_of_sorted, factorize, gather, group_rows
from perfetto_rocm.support.cores import by_rows

ABSENT = -1
LONGEST_SORT = 1 << 23  # For so many rows, numpy takes up to 32 MiB that cannot spill.

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Reals: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Columns: TypeAlias = dict[str, NDArray[Any]]  # This is a table that a source is still making.


def absent(count: int) -> Ints:
    return np.full(count, ABSENT, np.int32)


def as_ints(values: list[int]) -> Ints:
    return np.array(values, np.int64)


def distinct(*columns: Ints) -> tuple[Ints, list[tuple[int, ...]]]:
    """Return each row's index among the distinct rows, and those rows. They must be few."""
    codes, first_rows = factorize(*columns)
    return codes, list(zip(*(column[first_rows].tolist() for column in columns), strict=True))


def unique(column: Ints) -> Ints:
    """This is `np.unique`, which imports more of numpy than a small job can afford."""
    return np.sort(column[factorize(column)[1]])


def stable_order(values: NDArray[Any]) -> Ints:
    """This is a stable `np.argsort` in bounded memory: it merges long halves in columns."""
    if len(values) <= LONGEST_SORT:
        return np.argsort(values, kind="stable")
    if (values[1:] >= values[:-1]).all():
        return np.arange(len(values))
    half = len(values) // 2
    first, second = stable_order(values[:half]), stable_order(values[half:])
    second += half
    places = values[first].searchsorted(values[second], "right")
    places += np.arange(len(second))
    order, is_of_first = np.empty(len(values), np.intp), np.ones(len(values), bool)
    order[places], is_of_first[places] = second, False
    order[is_of_first] = first
    return order


def lexical_order(keys: Sequence[NDArray[Any]]) -> Ints:
    """This is `np.lexsort` in bounded memory. As there, the last key counts most."""
    if len(keys[0]) <= LONGEST_SORT:
        return np.lexsort(keys)
    order = stable_order(keys[0])
    for key in keys[1:]:
        order = order[stable_order(key[order])]
    return order


def sorted_values(values: Ints) -> Ints:
    """A merge sort is the fastest for nearly sorted values, but a quicksort needs no memory."""
    return np.sort(values, kind="stable" if len(values) <= LONGEST_SORT else "quicksort")


def is_rising(values: Ints) -> bool:
    return not holds_for_any(np.less_equal, values[1:], values[:-1])


def holds_for_any(test: Callable[..., Mask], *columns: Ints) -> bool:
    """This is `test(*columns).any()`, with no large mask, and on several threads."""
    return any(by_rows(lambda *own: test(*own).any(), *columns))


def rows_where(test: Callable[..., Mask], *columns: Ints) -> Ints:
    """This is `np.flatnonzero(test(*columns))`, with no large mask, and on several threads."""
    found = by_rows(
        lambda rows, *own: np.flatnonzero(test(*own)) + rows.start, range(len(columns[0])), *columns
    )
    return np.concatenate([np.empty(0, np.intp), *found])


def contains(column: Ints, value: int) -> bool:
    return holds_for_any(lambda own: own == value, column)


def rows_with(column: Ints, value: int) -> Ints:
    return rows_where(lambda own: own == value, column)


def replace_value(column: Ints, old: int, new: int) -> None:
    by_rows(lambda own: np.copyto(own, new, where=own == old), column)


def concatenated(first: Ints, second: Ints) -> Ints:
    """Return the two columns joined, which may be the first itself."""
    return np.concatenate([first, second]) if len(second) else first


def time_order(starts: Ints, ends: Ints) -> Ints:
    """Return the rows by start, the longer first; equal ones keep their order."""
    if is_rising(starts):
        return np.arange(len(starts), dtype=np.int32)
    # Captures are nearly sorted, which a stable sort exploits and lexsort does not.
    order = stable_order(starts).astype(np.int32)
    ordered = gather(starts, order)
    ties = np.flatnonzero(ordered[1:] == ordered[:-1])
    if len(ties):
        tied = np.zeros(len(order), bool)
        tied[ties] = tied[ties + 1] = True
        rows = order[tied]
        order[tied] = rows[lexical_order((~ends[rows], starts[rows]))]
    return order


def keep_rows(columns: Columns, rows: NDArray[Any]) -> None:
    """Keep some rows in place, a column at a time, so that the table is never in memory twice.

    `rows` is a mask, or distinct rows in the order wanted. Usually it changes nothing.
    """
    is_mask = rows.dtype == bool
    is_in_order = rows.all() if is_mask else is_rising(rows)
    for name, column in columns.items():
        if not is_in_order or len(rows) != len(column):
            can_gather = not is_mask and column.dtype in (np.int32, np.int64)
            columns[name] = gather(column, rows) if can_gather else column[rows]


def sort_by_group(columns: Columns, groups: Ints, count: int) -> Ints:
    """Sort in place, drop the rows of no group, and return where each group begins and ends."""
    if (bounds := bounds_of_sorted(groups, count)) is None:
        rows, bounds = group_rows(groups, count)
        keep_rows(columns, rows)
    return bounds


def split_rows(columns: Columns, groups: Ints, count: int) -> list[Columns]:
    """Move the rows out of `columns`, into a table for each group."""
    return cut_rows(columns, sort_by_group(columns, groups, count).tolist())


def cut_rows(columns: Columns, bounds: list[int]) -> list[Columns]:
    """Move the rows out of `columns`, into a table for each two neighbouring bounds."""
    tables = [
        # An empty view would keep the whole column in memory.
        {
            name: column[first:past] if past > first else column[:0].copy()
            for name, column in columns.items()
        }
        for first, past in pairwise(bounds)
    ]
    columns.clear()
    return tables


def expand_spans(begins: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For rows that each own `begin:end` of a ragged table, return each item's owner and row."""
    counts = ends - begins
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return owners, np.arange(len(owners)) + (ends - np.cumsum(counts))[owners]
