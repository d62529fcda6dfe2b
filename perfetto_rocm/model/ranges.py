"""A capture's ROCTx ranges as a forest, and which of them each launch was made in."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm._native.lanes import latest_running
from perfetto_rocm._native.nesting import add_down, nest
from perfetto_rocm.model.autograd import Callers
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, absent, rows_with, stable_order, time_order
from perfetto_rocm.model.events import CallKind, Calls, GpuWork
from perfetto_rocm.model.table import Table

NEVER = np.iinfo(np.int64).max


class Ranges(Table):
    """Ranges of one kind, by start, the longer first. Each holds its start and not its end."""

    row: Ints  # This is its row of Calls.
    start: Ints
    end: Ints  # NEVER if it was left open.
    thread: Ints
    name: Ints


class Moments(NamedTuple):
    """Things that host threads did."""

    time: Ints  # This is ABSENT if it is not known.
    top: Ints  # This is the innermost push/pop range of its thread then.


class RangeForest:
    """With `threads` at "auto", an autograd thread continues the stack of its caller."""

    def __init__(self, capture: Capture, threads: str, pushed: Ranges | None = None) -> None:
        self._calls = calls = capture.calls
        self.any_thread = threads == "process"
        self.pushed = _of_kind(calls, CallKind.THREAD_RANGE) if pushed is None else pushed
        self.started = _of_kind(calls, CallKind.PROCESS_RANGE)
        self.parent = parents_of(self.pushed)
        self._callers = Callers(capture) if threads == "auto" and len(self.pushed) else None
        if self._callers:
            self._adopt(self.pushed.start, self.pushed.thread, self.parent)
            # One that begins with its parent and outlasts it comes first, which no walk expects.
            self.parent[self.parent > np.arange(len(self.parent))] = ABSENT

    def __bool__(self) -> bool:
        return bool(len(self.pushed) or len(self.started))

    def at(self, times: Ints, threads: Ints) -> Moments:
        top = innermost(self.pushed, times, threads)
        self._adopt(times, threads, top)
        return Moments(times, top)

    def calls(self) -> Moments:
        moments = self.at(self._calls.start, self._calls.thread)
        real = np.flatnonzero(self.pushed.row != ABSENT)
        moments.top[self.pushed.row[real]] = real
        return moments

    def launches(self, work: GpuWork) -> Moments:
        calls = self._calls
        threads = np.where(work.launch == ABSENT, work.thread, gather(calls.thread, work.launch))
        moments = self.at(work.launch_time, threads)
        # Without HIP tracing, rocprofv3 links work to the range itself.
        if len(rows := np.flatnonzero(gather(calls.kind, work.launch) == CallKind.THREAD_RANGE)):
            moments.top[rows] = find_rows(self.pushed.row, work.launch[rows])
        return moments

    def owners(self, launches: Moments, deepest: int) -> Ints:
        """Return the push/pop range, at most `deepest` levels down, that each launch is counted
        under.

        With `any_thread`, one outside its own thread's ranges takes the newest of any thread.
        """
        top = launches.top.copy()
        if self.any_thread:
            rows = np.flatnonzero((top == ABSENT) & (launches.time != ABSENT))
            rows = rows[stable_order(launches.time[rows])]
            top[rows] = latest_running(self.pushed.start, self.pushed.end, launches.time[rows])
        if (depths := self.depths()).max(initial=0) <= deepest:
            return top
        own = np.arange(len(depths))
        at_limit = add_down(self.parent, np.where(depths == deepest, own, 0))
        return gather(np.where(depths > deepest, at_limit, own), top)

    def depths(self) -> Ints:
        """Return each range's nesting depth; roots are 1."""
        return add_down(self.parent, np.ones(len(self.parent), np.int32))

    def _adopt(self, times: Ints, threads: Ints, tops: Ints) -> None:
        """Where an autograd thread is in no range of its own, put the caller's in `tops`."""
        if self._callers:
            rows = self._callers.autograd_rows(threads)
            rows = rows[tops[rows] == ABSENT]
            tops[rows] = innermost(self.pushed, times[rows], self._callers.at(times[rows]))


def innermost(ranges: Ranges, times: Ints, threads: Ints) -> Ints:
    """Return the innermost of the ranges at each time, on each thread."""
    spans = ranges.start, ranges.end, ranges.thread
    if not len(ranges):
        return absent(len(times))
    if (times[1:] >= times[:-1]).all():
        return nest(*spans, times, threads)[1]
    order, top = stable_order(times), absent(len(times))
    top[order] = nest(*spans, times[order], threads[order])[1]
    return top


def parents_of(ranges: Ranges) -> Ints:
    return nest(ranges.start, ranges.end, ranges.thread, absent(0), absent(0))[0]


def link_parents(calls: Calls) -> None:
    """Fill in `parent` and `depth`. Start/stop ranges need not nest, so they take no part.

    A range may begin in one Python frame and end in another, so a parent must hold a call whole.
    """
    nested = ranges_at(calls, np.flatnonzero(calls.kind != CallKind.PROCESS_RANGE))
    lasts = np.where(nested.end == NEVER, nested.start, np.maximum(nested.start, nested.end - 1))
    parents = nest(nested.start, nested.end, nested.thread, absent(0), absent(0), lasts)[0]
    calls.parent, calls.depth = absent(len(calls)), np.ones(len(calls), np.int32)
    calls.parent[nested.row] = gather(nested.row, parents)
    calls.depth[nested.row] = add_down(parents, np.ones(len(nested), np.int32))


def _of_kind(calls: Calls, kind: CallKind) -> Ranges:
    return ranges_at(calls, rows_with(calls.kind, kind))


def ranges_at(calls: Calls, rows: Ints) -> Ranges:
    starts, ends = (times[rows].astype(np.int64) for times in (calls.start, calls.end))
    ends = np.where(ends == ABSENT, NEVER, np.maximum(starts, ends))
    ranges = Ranges(
        row=rows, start=starts, end=ends, thread=calls.thread[rows], name=calls.name[rows]
    )
    return ranges.take(time_order(starts, ends)) if (ends == NEVER).any() else ranges
