"""Unions of intervals, and the idle gaps between them."""

import numpy as np

from perfetto_rocm._native.intervals import covered
from perfetto_rocm._native.joins import group_rows
from perfetto_rocm.analysis.measuring.workload import MeasuredWork
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, absent


def idle_gaps(work: MeasuredWork, warmup: int) -> tuple[Ints, Ints]:
    """Return the row that ends each gap, and its start."""
    reach = np.maximum.accumulate(work.end)
    rows = np.flatnonzero(work.start[1:] > reach[:-1]) + 1
    rows = rows[ends_idle(work, rows, warmup)]
    return rows, reach[rows - 1]


def ends_idle(work: MeasuredWork, rows: Ints, warmup: int) -> Mask:
    """A gap before a warm-up launch is warm-up too."""
    found: Mask = work.resumes[rows] == 0
    if warmup:
        ordinal = work.ordinal[rows].astype(np.int64)
        found &= (ordinal == ABSENT) | (ordinal >= warmup)
    return found


def busy_time(work: MeasuredWork, rows: Mask | slice = slice(None)) -> int:
    return covered(work.start[rows], work.end[rows])


def union(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Return disjoint intervals that cover the same time as these, which are sorted by start."""
    reach = np.maximum.accumulate(ends)
    firsts = np.flatnonzero(np.append(True, starts[1:] > reach[:-1])[: len(starts)])
    return starts[firsts], reach[np.roll(firsts, -1) - 1]


def previous_in_group(groups: Ints, firsts: Ints) -> Ints:
    """Take what `factorize` returns, and return each row's predecessor in its group."""
    rows, bounds = group_rows(groups, len(firsts))
    previous = absent(len(groups))
    previous[rows[1:]] = rows[:-1]
    previous[rows[bounds[:-1][bounds[:-1] < len(rows)]]] = ABSENT
    return previous
