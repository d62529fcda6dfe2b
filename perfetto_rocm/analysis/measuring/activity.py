"""What a host thread was doing at some time, by the calls that were traced on it."""

import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.intervals import covered_before
from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm._native.lanes import latest_running
from perfetto_rocm.analysis.measuring.step_numbers import StepNumbers
from perfetto_rocm.model.autograd import Callers
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import (
    ABSENT,
    Ints,
    Mask,
    absent,
    as_ints,
    distinct,
    lexical_order,
    rows_with,
    sorted_values,
)
from perfetto_rocm.model.events import (
    OPERATOR_CATEGORY,
    PROFILER_PREFIX,
    PYTHON_CATEGORY,
    XLA_CATEGORY,
    CallKind,
    Calls,
)
from perfetto_rocm.model.hip_calls import SYNC, is_named
from perfetto_rocm.model.sums import sums_by
from perfetto_rocm.model.texts import each_text, map_text, text_is
from perfetto_rocm.operators.frames import NVTX_DETAILS

API_CATEGORY = re.compile(r"rocm_\w+_api|rpd")
UNTRACED = "(untraced host code)"


class NamedCalls:
    """A table of calls, with what each one is."""

    def __init__(self, capture: Capture, calls: Calls) -> None:
        strings, self.calls = capture.strings, calls
        self.strings = strings
        self.is_call: Mask = calls.kind == CallKind.CALL
        # `codes` index the names of functions. Ranges are left out, as theirs may all differ.
        self.codes, used = distinct(np.where(self.is_call, calls.name, ABSENT))
        self.names = [strings[max(id, 0)] for (id,) in used]
        is_finished = self.is_call & (calls.end >= calls.start)
        frames = [
            strings.intern(name) for name in (OPERATOR_CATEGORY, PYTHON_CATEGORY, XLA_CATEGORY)
        ]
        is_frame = np.isin(calls.category, frames)
        is_kineto = text_is(calls.category, strings, lambda text: text.startswith(PROFILER_PREFIX))
        # Frames nest, so have no sum. Kineto's other events are about the profiler or the GPU.
        self.is_timed_call: Mask = is_finished & ~is_frame & ~is_kineto
        self.is_sync = self.named(SYNC) & self.is_timed_call
        self.is_hip = self.is_timed_call & (calls.category == strings.intern("rocm_hip_api"))
        # Only API calls count: some profilers add a call that spans the whole program.
        is_api = text_is(calls.category, strings, API_CATEGORY.fullmatch)
        self.is_traced: Mask = is_finished & (is_frame | is_api | self.is_sync)
        is_range = (calls.kind == CallKind.THREAD_RANGE) & (calls.end >= calls.start)
        self.is_code: Mask = self.is_traced | is_range

    def named(self, pattern: re.Pattern[str]) -> Mask:
        matches = [is_named(name, pattern) for name in self.names]
        if not any(matches):
            return np.zeros(len(self.codes), bool)
        found: Mask = np.array(matches)[self.codes] & self.is_call
        return found


class Doing(NamedTuple):
    """What a thread did in a stretch of time."""

    call: str | None  # It was in this function for at least half of the time.
    call_ns: int
    untraced_ns: int  # It was in no traced call for this long.
    range: str | None  # This is the innermost ROCTx range around the middle.


class Activity:
    def __init__(self, known: NamedCalls, callers: Callers) -> None:
        self._known, self._calls, self._callers = known, known.calls, callers
        self._threads = self.acting_threads(self._calls.thread, self._calls.start)
        self._rows_by_thread: tuple[Ints, Ints] | None = None

    def acting_threads(self, threads: Ints, times: Ints) -> Ints:
        """An autograd thread and the one that waits for it take turns, and so count as one."""
        if not self._callers:
            return threads
        acting, rows = threads.copy(), self._callers.autograd_rows(threads)
        acting[rows] = self._callers.at(times[rows])
        return acting

    def threads_of_calls(self, calls: Calls) -> Ints:
        return (
            self._threads
            if calls is self._calls
            else self.acting_threads(calls.thread, calls.start)
        )

    def time_by_code(self, threads: Ints, starts: Ints, ends: Ints) -> Counter[str]:
        """Divide stretches among the innermost calls and ranges that their threads were in.

        A thread's stretches are sorted and disjoint.
        """
        calls, known = self._calls, self._known
        found = Counter({UNTRACED: int((ends - starts).sum())})
        codes, firsts = factorize(threads)
        members, bounds = group_rows(codes, len(firsts))
        for first, own in zip(firsts.tolist(), np.split(members, bounds[1:-1]), strict=False):
            rows = self._rows_of(int(threads[first]))
            rows = rows[known.is_code[rows]]
            stretches = gather(starts, own), gather(ends, own)
            before, until = (
                covered_before(*stretches, gather(times, rows))
                for times in (calls.start, calls.end)
            )
            is_used = until > before
            rows, before, until = rows[is_used], before[is_used], until[is_used]
            # On this clock, which runs only during the stretches, each piece has one innermost.
            times = sorted_values(np.append(before, until))
            innermost = latest_running(before, until, times)[:-1]
            codes, named = factorize(names := gather(self._code_names, rows))
            sums = sums_by(gather(codes, innermost), np.diff(times), len(named))
            for name, time in zip(each_text(names[named], known.strings), sums.data, strict=True):
                found[name] += time
            found[UNTRACED] -= int(sums.sum())
        return +found

    def last_sync_end(self, threads: Ints, times: Ints) -> Ints:
        """Sort syncs and launches together by thread and time: the last sync before each."""
        ends, sync_threads = (
            column[self._known.is_sync] for column in (self._calls.end, self._threads)
        )
        if not len(ends) or not len(times):
            return absent(len(times))
        order = lexical_order((np.append(ends, times), np.append(sync_threads, threads)))
        is_sync = order < len(ends)
        last = gather(order, np.maximum.accumulate(np.where(is_sync, np.arange(len(order)), -1)))
        sync = np.empty(len(times), np.int64)
        sync[order[~is_sync] - len(ends)] = last[~is_sync]
        return np.where(gather(sync_threads, sync) == threads, gather(ends, sync), ABSENT)

    def time_in_calls(self, thread: int, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Return how much of each stretch it was in any traced call, and in a synchronising one."""
        rows = self._rows_of(thread)
        traced, in_sync = (
            self._covered(rows[is_kind[rows]], starts, ends)
            for is_kind in (self._known.is_traced, self._known.is_sync)
        )
        return traced, in_sync

    def doing(self, thread: int, start: int, end: int) -> Doing:
        calls, known = self._calls, self._known
        rows = np.flatnonzero((calls.start < end) & (calls.end > start))
        if thread != ABSENT:
            rows = rows[self._threads[rows] == thread]
        middle = (start + end) // 2
        around = rows[
            ~known.is_call[rows] & (calls.start[rows] <= middle) & (calls.end[rows] > middle)
        ]
        rows = rows[known.is_traced[rows]]
        traced = self._covered(rows, as_ints([start]), as_ints([end]))
        overlap = np.minimum(calls.end[rows], end) - np.maximum(calls.start[rows], start)
        by_name = np.bincount(known.codes[rows], overlap * known.is_hip[rows])
        code, time = None, 0
        if 2 * by_name.max(initial=0) >= end - start:
            code, time = by_name.argmax(), min(int(by_name.max()), end - start)
        elif len(long := np.flatnonzero(2 * overlap >= end - start)):  # The last is the innermost.
            code, time = known.codes[rows[long[-1]]], int(overlap[long[-1]])
        return Doing(
            None if code is None else known.names[code],
            time,
            end - start - int(traced[0]),
            known.strings[max(calls.name[around[-1]], 0)] if len(around) else None,
        )

    @cached_property
    def _code_names(self) -> Ints:
        """Return the calls' names without step numbers or `emit_nvtx`'s details, to add up by."""
        strings, rows = self._known.strings, rows_with(self._calls.kind, CallKind.THREAD_RANGE)
        if not len(rows):
            return self._calls.name
        names = self._calls.name.copy()
        bare = map_text(
            names[rows], strings, lambda name: strings.intern(NVTX_DETAILS.split(name, 1)[0])
        )
        fold = StepNumbers(bare, strings, adds_up=True).fold
        names[rows] = map_text(bare, strings, lambda name: strings.intern(fold(name)))
        return names

    def _rows_of(self, thread: int) -> Ints:
        if self._rows_by_thread is None:
            self._rows_by_thread = group_rows(self._threads, int(self._threads.max(initial=0)) + 1)
        rows, bounds = self._rows_by_thread
        has_calls = 0 <= thread < len(bounds) - 1
        return rows[bounds[thread] : bounds[thread + 1]] if has_calls else rows[:0]

    def _covered(self, rows: Ints, firsts: Ints, lasts: Ints) -> Ints:
        """Return how much of each stretch from `firsts` to `lasts` lies in any of these calls."""
        starts, ends = gather(self._calls.start, rows), gather(self._calls.end, rows)
        return covered_before(starts, ends, lasts) - covered_before(starts, ends, firsts)
