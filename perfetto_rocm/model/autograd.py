"""PyTorch runs the backward pass on threads of its own, while the thread that called it waits.

What those threads do is that caller's doing, and so belongs to the caller's ranges.
"""

import re

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.nesting import nest
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, as_ints, contains, stable_order, unique
from perfetto_rocm.model.events import OPERATOR_CATEGORY, CallKind
from perfetto_rocm.model.texts import text_is

LABEL = "(autograd)"  # Added to the name of a thread that is known only by what it did.
THREAD_NAME = re.compile(rf"pt_autograd|{re.escape(LABEL)}$")
# This matches the engine's own operator, and a node's range under `emit_nvtx`.
ENGINE_EVENT = re.compile(r"autograd::engine::|\w{1,100}Backward\d*(, (seq|op_id)|$)")
TORCH_KERNEL = re.compile(r"at::native::|2at6native")
BACKWARD_KERNEL = re.compile(r"(?i)backward|bwd|wrw")
LEAST_SHARE_OF_FORWARD = 0.1  # A thread that only prepares data launches fewer kernels.


def label_autograd_threads(capture: Capture) -> None:
    """Many formats have no thread names. A label lasts through scopes, traces and merges."""
    threads = capture.catalogue.threads
    if len(threads) < 2 or len(_named(capture)):
        return
    # Without ranges, a label makes no difference.
    if not contains(capture.calls.kind, CallKind.THREAD_RANGE):
        return
    rows = {row for row in _by_evidence(capture) if threads[row].tid != capture.process.pid}
    labelled = [
        thread._replace(name=f"{thread.name or f'Thread {thread.tid}'} {LABEL}")
        if row in rows
        else thread
        for row, thread in enumerate(threads)
    ]
    capture.catalogue = capture.catalogue._replace(threads=labelled)


class Callers:
    """For what an autograd thread did, the thread that had called `backward`."""

    def __init__(self, capture: Capture) -> None:
        self._workers = _named(capture)
        if len(self._workers):
            self._times, self._threads = _forward_launches(capture, self._workers)

    def __bool__(self) -> bool:
        return bool(len(self._workers))

    def autograd_rows(self, threads: Ints) -> Ints:
        """The places in `threads` that are autograd's."""
        return np.flatnonzero(find_rows(self._workers, threads) != ABSENT)

    def at(self, times: Ints) -> Ints:
        """The caller waits, so its last launch is the latest before the pass."""
        return self._threads[np.maximum(self._times.searchsorted(times, "right") - 1, 0)]


def _named(capture: Capture) -> Ints:
    threads = enumerate(capture.catalogue.threads)
    return as_ints([row for row, thread in threads if THREAD_NAME.search(thread.name)])


def _by_evidence(capture: Capture) -> list[int]:
    """Threads that launch mostly within the engine's events, or else PyTorch's backward kernels."""
    calls, kernels, strings = capture.calls, capture.kernels, capture.strings
    named = np.flatnonzero(
        (calls.kind == CallKind.THREAD_RANGE)
        | (calls.category == strings.intern(OPERATOR_CATEGORY))
    )
    engine = named[text_is(calls.name[named], strings, ENGINE_EVENT.match)]
    symbols = capture.catalogue.symbols
    is_torch = any(TORCH_KERNEL.search(symbol.full_name) for symbol in symbols)
    if is_torch or text_is(calls.name[engine], strings, re.compile("autograd::").match).any():
        times, threads = _launches(capture)
        spans = (calls.start[engine], calls.end[engine], calls.thread[engine])
        is_inside = nest(*spans, times, threads)[1] != ABSENT
        # The caller runs the nodes that are on the CPU, so it has such events too.
        inside, total = (np.bincount(threads + 1, weights)[1:] for weights in (is_inside, None))
        if (found := np.flatnonzero(2 * inside > total)).size or not is_torch:
            return list(map(int, found))
        is_backward = np.array(
            [bool(BACKWARD_KERNEL.search(symbol.full_name)) for symbol in symbols]
        )
        backward = set(unique(kernels.thread[is_backward[kernels.symbol]]).tolist()) - {ABSENT}
        # With no other thread that launches, one runs both passes itself.
        return list(backward) if np.count_nonzero(total) > len(backward) else []
    return []


def _launches(capture: Capture) -> tuple[Ints, Ints]:
    """Return each launched kernel's time and thread, by time."""
    kernels = capture.kernels
    rows = np.flatnonzero(kernels.launch_time != ABSENT)
    rows = rows[stable_order(kernels.launch_time[rows])]
    return kernels.launch_time[rows], kernels.thread[rows]


def _forward_launches(capture: Capture, workers: Ints) -> tuple[Ints, Ints]:
    """Return the times and threads of launches that may have begun a backward pass."""
    kernels, calls = capture.kernels, capture.calls
    is_backward = find_rows(workers, kernels.thread) != ABSENT
    # A node's gradient is worked out on the stream that ran the node.
    streams = factorize(kernels.agent, kernels.stream_id)[0]
    is_forward = ~is_backward & np.isin(streams, streams[is_backward])
    rows = np.flatnonzero(is_forward & (kernels.launch_time != ABSENT) & (kernels.thread != ABSENT))
    if len(rows):
        counts = np.bincount(kernels.thread[rows])
        rows = rows[counts[kernels.thread[rows]] >= LEAST_SHARE_OF_FORWARD * counts.max()]
        rows = rows[stable_order(kernels.launch_time[rows])]
        return kernels.launch_time[rows], kernels.thread[rows]
    # The forward pass is not in the capture: take the main thread, or the one with most ranges.
    ranged = calls.thread[calls.kind == CallKind.THREAD_RANGE]
    ranged = ranged[(find_rows(workers, ranged) == ABSENT) & (ranged != ABSENT)]
    tids = gather(as_ints([thread.tid for thread in capture.catalogue.threads]), ranged)
    ranged = ranged[is_main] if (is_main := tids == capture.process.pid).any() else ranged
    return as_ints([0]), as_ints([int(np.bincount(ranged).argmax()) if len(ranged) else ABSENT])
