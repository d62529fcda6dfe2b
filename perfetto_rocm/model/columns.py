"""The conventions that all columns keep.

Times are int64 nanoseconds. Other integers are int32, or int64 if a value needs it, so widen
before multiplying. A missing integer is ABSENT. Text is an id in the capture's string pool.
"""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

ABSENT = -1

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Reals: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(eq=False, repr=False)
class Table:
    """A dataclass whose fields are columns of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in vars(self).items()})


def absent(count: int) -> Ints:
    return np.full(count, ABSENT, np.int32)


def as_ints(values: list[int]) -> Ints:
    return np.array(values, np.int64)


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


def expand_spans(begins: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For rows that each own `begin:end` of a ragged table, return each item's owner and row."""
    counts = ends - begins
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return owners, np.arange(len(owners)) + (ends - np.cumsum(counts))[owners]
