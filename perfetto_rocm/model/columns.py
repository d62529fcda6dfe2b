"""The conventions that all columns keep.

Times are int64 nanoseconds. Other integers are int32, or int64 if a value needs it, so widen
before multiplying. A missing integer is ABSENT. Text is an id in the capture's string pool.
"""

from collections.abc import Sequence
from functools import cache
from inspect import get_annotations
from typing import Any, Self, TypeAlias, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.joins import factorize, gather, group_rows

ABSENT = -1

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Reals: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Columns: TypeAlias = dict[str, NDArray[Any]]  # A table that a source is still making.

ZEROS: Ints = np.zeros(0, np.int32)  # The default of a column that most sources do not have.


@dataclass_transform(kw_only_default=True)
class Table:
    """Columns of one length, declared like a dataclass's fields, which cost more to import."""

    def __init__(self, **columns: Any) -> None:
        declared = self.column_names()
        for name in declared - columns.keys():
            if getattr(self, name, None) is ZEROS:  # Pages that nobody writes take no memory.
                columns[name] = np.zeros(len(next(iter(columns.values()))), np.int32)
        if columns.keys() != declared or len(set(map(len, columns.values()))) != 1:
            raise TypeError(f"{type(self).__name__} takes these, of one length: {sorted(declared)}")
        vars(self).update(columns)

    @classmethod
    @cache
    def column_names(cls) -> frozenset[str]:
        return frozenset(name for base in cls.__mro__ for name in get_annotations(base))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            **{
                name: np.concatenate([vars(it)[name] for it in parts] or [absent(0)])
                for name in sorted(cls.column_names())
            }
        )

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def replace(self, **columns: Ints) -> Self:
        return type(self)(**(vars(self) | columns))


def absent(count: int) -> Ints:
    return np.full(count, ABSENT, np.int32)


def as_ints(values: list[int]) -> Ints:
    return np.array(values, np.int64)


def distinct(*columns: Ints) -> tuple[Ints, list[tuple[int, ...]]]:
    """Return each row's index among the distinct rows, and those, which must be few."""
    codes, first_rows = factorize(*columns)
    return codes, list(zip(*(column[first_rows].tolist() for column in columns), strict=True))


def time_order(starts: Ints, ends: Ints) -> Ints:
    """Return the rows by start, the longer first; equal ones keep their order."""
    # Captures are nearly sorted, which a stable sort exploits and lexsort does not.
    order = np.argsort(starts, kind="stable").astype(np.int32)
    ordered = starts[order]
    ties = np.flatnonzero(ordered[1:] == ordered[:-1])
    if len(ties):
        tied = np.zeros(len(order), bool)
        tied[ties] = tied[ties + 1] = True
        rows = order[tied]
        order[tied] = rows[np.lexsort((~ends[rows], starts[rows]))]
    return order


def keep_rows(columns: Columns, rows: NDArray[Any]) -> None:
    """In place and a column at a time, so that the table is never in memory twice.

    `rows` is a mask, or distinct rows in the order wanted. Usually it changes nothing.
    """
    is_mask = rows.dtype == bool
    as_they_are = rows.all() if is_mask else (rows[1:] > rows[:-1]).all()
    for name, column in columns.items():
        if not as_they_are or len(rows) != len(column):
            columns[name] = (
                column[rows] if is_mask or column.dtype.kind != "i" else gather(column, rows)
            )


def split_rows(
    columns: Columns, groups: Ints, count: int, order: Ints | None = None
) -> list[Columns]:
    """A table for each group, with its rows in that order. They are views of `columns`, sorted."""
    rows, bounds = group_rows(groups if order is None else gather(groups, order), count)
    keep_rows(columns, rows if order is None else gather(order, rows))
    return [
        {name: column[bounds[group] : bounds[group + 1]] for name, column in columns.items()}
        for group in range(count)
    ]


def expand_spans(begins: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For rows that each own `begin:end` of a ragged table, return each item's owner and row."""
    counts = ends - begins
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return owners, np.arange(len(owners)) + (ends - np.cumsum(counts))[owners]
