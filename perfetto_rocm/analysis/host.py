"""What one process's host threads did, as far as it explains what its GPUs did."""

import re
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import find_rows, gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, Mask, absent, distinct
from perfetto_rocm.model.events import OPERATOR_CATEGORY, PYTHON_CATEGORY, CallKind, GpuWork

# Calls that wait for the GPU: by name, blocking copies, and frees, which drain the device.
SYNC = re.compile(r"(hip|cuda)(\w+Synchronize|Memcpy(?!\w*Async)\w*|Free|HostFree|FreeHost)(_spt)?")
LAUNCH = re.compile(r"hip(Graph|\w*)Launch(?!Host)\w*Kernel(?!Get)\w*|hipGraphLaunch(_spt)?")
BEGIN_CAPTURE = re.compile(r"hipStreamBeginCapture\w*")
END_CAPTURE = re.compile(r"hipStreamEndCapture\w*")
HSA_CATEGORY = "rocm_hsa_api"
DEEPEST_HSA = 8
LONGEST_FUNCTION = 200  # HIP has none as long, and the patterns would take cubic time.


class Doing(NamedTuple):
    call: str | None  # The function that takes the most of a stretch of time,
    call_ns: int  # and how much.
    range: str | None  # The innermost ROCTx range around its middle.


class Host:
    def __init__(self, capture: Capture) -> None:
        self.process, self.calls = capture.process, capture.calls
        self.window_end = capture.window_end
        calls, strings = capture.calls, capture.strings
        self.codes, used = distinct(calls.name)
        self.names = [strings[max(id, 0)] for (id,) in used]  # By code.
        self.is_call: Mask = calls.kind == CallKind.CALL
        self.is_timed_call: Mask = self.is_call & (calls.end >= calls.start)
        frames = [strings.intern(name) for name in (OPERATOR_CATEGORY, PYTHON_CATEGORY)]
        self.is_timed_call &= ~np.isin(calls.category, frames)  # They nest, so have no sum.
        self.is_sync = self._named(SYNC) & self.is_timed_call
        self._is_hsa = calls.category == strings.intern(HSA_CATEGORY)
        self.has_calls = bool(self._named(re.compile("(hip|cuda).*")).any())
        self.is_hip = self.is_timed_call & (calls.category == strings.intern("rocm_hip_api"))
        self.fruitless_launches = self._count_fruitless(capture)

    def launches_of(self, work: GpuWork) -> Columns:
        calls, launch = self.calls, self._outermost(work.launch).copy()
        has_call = launch != ABSENT
        time = np.where(has_call, gather(calls.start, launch), work.launch_time).astype(np.int64)
        # Without HIP tracing, rocprofv3 links work to its range, which tells no time of launch.
        is_range = has_call & (gather(calls.kind, launch) != CallKind.CALL)
        time[is_range] = launch[is_range] = ABSENT
        thread = np.where(launch != ABSENT, gather(calls.thread, launch), work.thread)
        return {
            "thread": thread,
            "launch_time": time,
            "launch_end": np.maximum(gather(calls.end, launch), time),
            "sync_end": self._last_sync_end(thread, time),
        }

    def doing(self, thread: int, start: int, end: int) -> Doing:
        calls = self.calls
        rows = np.flatnonzero((calls.start < end) & (calls.end > start))
        rows = rows if thread == ABSENT else rows[calls.thread[rows] == thread]
        middle = (start + end) // 2
        around = rows[
            ~self.is_call[rows] & (calls.start[rows] <= middle) & (calls.end[rows] > middle)
        ]
        rows = rows[self.is_call[rows]]
        # A call that spans the whole program, as some profilers add, explains nothing.
        rows = rows[self.is_hip[rows]] if self.is_hip.any() else rows
        overlap = np.minimum(calls.end[rows], end) - np.maximum(calls.start[rows], start)
        by_name = np.bincount(self.codes[rows], overlap)
        return Doing(
            self.names[by_name.argmax()] if len(rows) else None,
            min(int(by_name.max(initial=0)), end - start),
            self.names[self.codes[around[-1]]] if len(around) else None,
        )

    def _named(self, pattern: re.Pattern[str]) -> Mask:
        matches = [len(it) <= LONGEST_FUNCTION and bool(pattern.fullmatch(it)) for it in self.names]
        found: Mask = np.array(matches, bool)[self.codes] & self.is_call
        return found

    def _outermost(self, launch: Ints) -> Ints:
        """With HSA tracing, the recorded launch is a call within the HIP call."""
        if not self._is_hsa.any():
            return launch
        calls, launch = self.calls, launch.copy()
        ids = np.where(self.is_call, calls.corr_id, ABSENT)
        for _ in range(DEEPEST_HSA):
            rows = np.flatnonzero((launch != ABSENT) & self._is_hsa[launch])
            parents = find_rows(ids, calls.parent_corr_id[launch[rows]])
            if (parents == ABSENT).all():
                break
            launch[rows] = np.where(parents == ABSENT, launch[rows], parents)
        return launch

    def _last_sync_end(self, threads: Ints, times: Ints) -> Ints:
        """Sort syncs and launches together by thread and time: the last sync before each."""
        ends, sync_threads = self.calls.end[self.is_sync], self.calls.thread[self.is_sync]
        if not len(ends) or not len(times):
            return absent(len(times))
        order = np.lexsort((np.append(ends, times), np.append(sync_threads, threads)))
        is_sync = order < len(ends)
        last = gather(order, np.maximum.accumulate(np.where(is_sync, np.arange(len(order)), -1)))
        sync = np.empty(len(times), np.int64)
        sync[order[~is_sync] - len(ends)] = last[~is_sync]
        return np.where(gather(sync_threads, sync) == threads, gather(ends, sync), ABSENT)

    def _count_fruitless(self, capture: Capture) -> int:
        is_fruitless = np.append(self._named(LAUNCH), False)
        for work in (capture.kernels, capture.copies):
            is_fruitless[self._outermost(work.launch)] = False
        # Launches into a graph that is being captured run nothing yet.
        captures = np.cumsum(self._named(BEGIN_CAPTURE).astype(np.int32) - self._named(END_CAPTURE))
        return int(np.count_nonzero(is_fruitless[:-1] & (captures <= 0)))
