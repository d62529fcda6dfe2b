"""The critical path of a process: the chain of work and waits that its span consists of."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.intervals import intersect
from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.analysis.dependencies.graph import Graph
from perfetto_rocm.analysis.dependencies.links import Link
from perfetto_rocm.analysis.measuring.intervals import idle_gaps, union
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, distinct
from perfetto_rocm.model.sums import sums_by

# The path's other waits are the host's.
GPU_WAITS = {
    Link.HOST_CODE: "for a launch that seems to come after it",
    Link.LAUNCH: "from launch to start",
    Link.COPY_LAUNCH: "before or between the pieces of a copy",
    Link.DURING_LAUNCH: "for a launch call that is still running",
    Link.STREAM: "between work of one stream",
    Link.QUEUE: "between work of one queue",
    Link.EVENT: "for an event",
    Link.INFERRED_EVENT: "for an event (inferred)",
    Link.UNSEEN_LAUNCH: "before work with no recorded launch",
}


class Part(NamedTuple):
    kind: str  # This is "kernel", "collective", "copy", "host" or "wait".
    name: str
    operator: str | None = None


class Stalls(NamedTuple):
    time: int
    gaps: int
    longest: int
    window: tuple[int, int]  # This is the gap that has the longest.
    code: Counter[str]


class CriticalPath:
    """Each node on it has a wait, from the end of the node before, and then any work of its own."""

    def __init__(self, process: MeasuredProcess, graph: Graph) -> None:
        self._process, self._graph = process, graph
        work, nodes = process.work, graph.critical_path()
        self.work = np.where(nodes < len(work), nodes, ABSENT)
        self.moment = np.where(nodes < len(work), ABSENT, nodes - len(work))
        self.link = gather(graph.link, graph.latest[nodes])
        first, last = int(graph.counted[0][0]), int(graph.counted[1][-1])
        starts, ends = (
            gather(np.append(times, graph.threads.time), nodes) for times in (work.start, work.end)
        )
        # These three are recorded times. Where work overlaps, the earlier has the time.
        self.end: Ints = np.maximum.accumulate(ends.clip(first, last, out=ends), out=ends)
        self.waiting_since: Ints = np.append(first, self.end[:-1])
        self.start: Ints = starts.clip(self.waiting_since, self.end, out=starts)
        since, start, end = map(graph.clock, (self.waiting_since, self.start, self.end))
        self.wait, self.length = start - since, end - start

    def host_code(self, rows: Mask, during: tuple[Ints, Ints] | None = None) -> Counter[str]:
        """Divide the waits of some of its moments among the code that their threads were in."""
        threads, rows = self._graph.threads, rows & (self.wait > 0) & (self.moment != ABSENT)
        waits = self.waiting_since[rows], self.start[rows]
        owners, starts, ends = intersect(*waits, during or self._graph.counted)
        return self._process.host.activity.time_by_code(
            threads.thread[self.moment[rows][owners]], starts + threads.skew, ends + threads.skew
        )

    def parts(self) -> tuple[Counter[Part], Counter[Part]]:
        """Return each part's time on the path, which adds up to the span, and all time of work."""
        work = self._process.work
        codes, parts = parts_of_work(self._process)
        on_path, totals = Counter[Part](), Counter[Part]()
        own = sums_by(gather(codes, self.work), self.length, len(parts))
        whole = sums_by(codes, work.duration * ~work.is_warmup, len(parts))
        for part, time, total in zip(parts, own.tolist(), whole.tolist(), strict=True):
            on_path[part] += time
            totals[part] += total
        for name, time in self.host_code(self.moment != ABSENT).items():
            on_path[Part("host", name)] += time
        reasons, names = self.reasons_for_waits()
        for name, time in zip(names, sums_by(reasons, self.wait, len(names)).tolist(), strict=True):
            on_path[Part("wait", name)] += time
        return +on_path, totals

    def reasons_for_waits(self) -> tuple[Ints, list[str]]:
        """Return a row of the names for each wait before work, and ABSENT for the host's."""
        names = [GPU_WAITS.get(link, "") for link in Link]
        has_launch = gather(self._graph.threads.launch, self.work) != ABSENT
        is_unknown = (self.link == ABSENT) | ((self.link == Link.STREAM) & ~has_launch)
        reasons = np.where(is_unknown, Link.UNSEEN_LAUNCH, self.link)
        return np.where(self.work == ABSENT, ABSENT, reasons), names

    def stalls(self, rows: Mask) -> Stalls:
        """Return how some of its waits left the GPU idle, or else the waits themselves.

        The host can be on the path while the GPU still runs, and that is no stall.
        """
        rows = rows & (self.wait > 0)
        waits, gaps = (self.waiting_since[rows], self.start[rows]), self._idle
        _, starts, ends = intersect(*waits, gaps)
        if not len(starts):
            (_, starts, ends), gaps = intersect(*waits, self._graph.counted), union(*waits)
        times = np.bincount(gaps[1].searchsorted(starts, "right"), ends - starts)
        if not len(times):
            return Stalls(0, 0, 0, (int(self.start[0]), int(self.end[-1])), Counter())
        window = int(gaps[0][times.argmax()]), int(gaps[1][times.argmax()])
        code = self.host_code(rows, gaps if gaps is self._idle else None)
        return Stalls(
            int(times.sum()), int(np.count_nonzero(times)), int(times.max()), window, code
        )

    @cached_property
    def _idle(self) -> tuple[Ints, Ints]:
        rows, starts = idle_gaps(self._process.work, self._process.options.warmup)
        return starts, self._process.work.start[rows]


def parts_of_work(process: MeasuredProcess) -> tuple[Ints, list[Part]]:
    work, workload = process.work, process.workload
    labels = (process.column(key, work) for key in ("operator", "collective"))
    codes, kinds = distinct(work.kernel, work.direction, *labels)
    is_collective = workload.is_collective(
        work.take(factorize(codes)[1]), process.options.collectives
    )
    parts = []
    for (kernel, direction, operator, operation), in_group in zip(
        kinds, is_collective, strict=True
    ):
        if kernel == ABSENT:
            parts.append(Part("copy", workload.directions[direction], process.text(operator)))
        elif in_group:
            parts.append(
                Part("collective", process.text(operation) or workload.kernels[kernel].short)
            )
        else:
            parts.append(Part("kernel", workload.kernels[kernel].short, process.text(operator)))
    return codes, parts
