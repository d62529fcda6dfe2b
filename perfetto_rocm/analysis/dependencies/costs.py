"""What each kind of cost adds to a process's span, found by replaying its graph without it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.analysis.dependencies.graph import Graph
from perfetto_rocm.analysis.dependencies.links import Link
from perfetto_rocm.analysis.dependencies.path import CriticalPath
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.model.columns import ABSENT, Mask
from perfetto_rocm.model.events import OPERATOR_CATEGORY, PYTHON_CATEGORY

COPY_KERNEL = "__amd_rocclr_copyBuffer"  # HIP does some copies with this.
IN_CALLS = "(in calls)"  # This stands for a part of the copies' time that is on the host.
LATE_START = 200_000  # Launched work on a free stream starts within far fewer nanoseconds.
LEAST_SHARE = 0.01  # No cost below this share of the span is reported.
# Slow host code is reported only if removing it saves this many times what removing syncs does.
BEYOND_SYNC = 1.1


class Cost(NamedTuple):
    """One kind of cost, with its evidence from the critical path."""

    kind: str
    saving: int
    path_time: int
    events: int  # This counts its calls, kernels or gaps.
    largest_part: str  # This names the kernel, copy, call or code with the most of that time.
    window: tuple[int, int]
    host_code: str = ""  # The GPU waited for this after a synchronisation.
    longest_gap: int = 0
    has_stacks: bool = False  # PyTorch traced Python's frames, which slows the host.
    is_matched: bool = False  # The collectives were matched across ranks.


class Costs:
    def __init__(self, process: MeasuredProcess, graph: Graph, path: CriticalPath) -> None:
        self._process, self._graph, self._path = process, graph, path
        self._least = LEAST_SHARE * graph.span

    def all(self) -> list[Cost]:
        found = [*self._communication(), *self._copies(), *self._queues()]
        if len(self._graph.threads.time):
            found += [
                *self._allocation(),
                *self._first_launches(),
                *self._host(),
                *self._late_starts(),
            ]
        return [cost for cost in found if cost.saving >= max(self._least, 1)]

    def _on(self, *links: Link) -> Mask:
        return np.isin(self._path.link, links)

    def _communication(self) -> Iterator[Cost]:
        process = self._process
        is_collective = process.workload.is_collective(process.work, process.options.collectives)
        yield from self._of_work("exposed_communication", is_collective, {})

    def _copies(self) -> Iterator[Cost]:
        workload, work = self._process.workload, self._process.work
        by_kernel = [name.full.startswith(COPY_KERNEL) for name in workload.kernels]
        by_direction = [name != "MEMORY_FILL" for name in workload.directions]
        is_copy = np.array([*by_kernel, False])[work.kernel]
        is_copy |= np.array([*by_direction, False])[work.direction]
        in_calls = (Link.IN_COPY, Link.COPY_LAUNCH, Link.COPY_RETURNS)
        yield from self._of_work("copies", is_copy, dict.fromkeys(in_calls, 0))

    def _of_work(self, kind: str, is_free: Mask, longest: dict[Link, int]) -> Iterator[Cost]:
        path, work, workload = self._path, self._process.work, self._process.workload
        is_own = np.append(is_free, False)[path.work]
        times = path.length * is_own + path.wait * self._on(*longest)
        if times.sum() < self._least or not times.any():
            return
        row, names = int(times.argmax()), Counter[str]()
        rows, lengths = path.work[is_own], path.length[is_own]
        for codes, known in (
            (work.kernel[rows], [name.short for name in workload.kernels]),
            (work.direction[rows], workload.directions),
        ):
            for code, time in enumerate(np.bincount(codes + 1, lengths)[1:].tolist()):
                names[known[code]] += time
        names[IN_CALLS] = int(times.sum() - lengths.sum())
        yield Cost(
            kind,
            self._graph.saving(longest, is_free),
            int(times.sum()),
            int(is_own.sum()),
            _largest(names),
            (int(path.waiting_since[row]), int(path.end[row])),
        )

    def _queues(self) -> Iterator[Cost]:
        path, work, is_held = self._path, self._process.work, self._on(Link.QUEUE)
        if is_held.any():
            ahead = np.roll(path.length, 1) * is_held
            row = int(ahead.argmax())
            yield Cost(
                "shared_queue",
                self._graph.saving({Link.QUEUE: ABSENT}),
                int(ahead.sum()),
                int(is_held.sum()),
                str(work.queue_id[path.work[row]]),
                (int(path.start[row - 1]), int(path.end[row])),
            )

    def _allocation(self) -> Iterator[Cost]:
        limits = {Link.IN_ALLOCATION: 0, Link.ALLOCATION_RETURNS: ABSENT}
        yield from self._of_host("allocation", limits)

    def _first_launches(self) -> Iterator[Cost]:
        yield from self._of_host("first_launch", {Link.IN_FIRST_LAUNCH: 0})

    def _host(self) -> Iterator[Cost]:
        """If synchronisation explains the idle time, report that and not the host code."""
        path, capture = self._path, self._process.capture
        limits = dict.fromkeys([Link.HOST_CODE, Link.IN_SLOW_LAUNCH, Link.DURING_LAUNCH], 0)
        bound = next(self._of_host("host_bound", limits), None)
        returns, saving = self._on(Link.SYNC_RETURNS, Link.COPY_RETURNS), 0
        if returns.any():
            limits = {Link.SYNC_RETURNS: ABSENT, Link.COPY_RETURNS: ABSENT}
            saving = self._graph.saving(limits)
            between = np.append(0, np.cumsum(path.work != ABSENT)[:-1])
            stalls = path.stalls(np.isin(between, between[returns]))
            calls = gather(self._graph.threads.call, path.moment[returns])
            host = self._process.host
            waited = host.calls.end[calls] - host.calls.start[calls]
            name = host.names[np.bincount(host.codes[calls], waited + 1).argmax()]
            code = _largest(stalls.code)
            is_cause = 2 * stalls.code.total() >= stalls.time and code != name
            found = stalls.time, int(returns.sum()), name, stalls.window, code * is_cause
            yield Cost("synchronisation", saving, *found)
        if bound and bound.saving > BEYOND_SYNC * saving:
            ids = map(capture.strings.intern, (PYTHON_CATEGORY, OPERATOR_CATEGORY))
            has_stacks = all((capture.calls.category == id).any() for id in ids)
            yield bound._replace(has_stacks=has_stacks)

    def _of_host(self, kind: str, limits: dict[Link, int]) -> Iterator[Cost]:
        is_own = self._on(*limits)
        if is_own.any() and (saving := self._graph.saving(limits)) >= self._least:
            time, gaps, longest, window, code = self._path.stalls(is_own)
            yield Cost(kind, saving, time, gaps, _largest(code), window, longest_gap=longest)

    def _late_starts(self) -> Iterator[Cost]:
        """These are waits of launched work that nothing in the capture explains."""
        path = self._path
        is_long = self._on(Link.LAUNCH, Link.STREAM) & (path.wait > LATE_START)
        is_long &= gather(self._graph.threads.launch, path.work) != ABSENT
        if (time := int((waits := path.wait * is_long).sum())) >= max(self._least, 1):
            row, limits = int(waits.argmax()), dict.fromkeys([Link.LAUNCH, Link.STREAM], LATE_START)
            window = int(path.waiting_since[row]), int(path.start[row])
            saving = min(self._graph.saving(limits), time)
            yield Cost("late_start", saving, time, int(is_long.sum()), "", window)


def _largest(times: Counter[str]) -> str:
    return max(times, key=times.__getitem__, default="")
