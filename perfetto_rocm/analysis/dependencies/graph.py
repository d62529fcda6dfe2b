"""A process as a graph: its GPU work and its threads' moments, joined by what each waited for."""

from collections.abc import Mapping

import numpy as np

from perfetto_rocm._native.graphs import chain, latest_edges, replay
from perfetto_rocm._native.intervals import covered_before
from perfetto_rocm._native.joins import gather, group_rows
from perfetto_rocm.analysis.dependencies.links import Dependencies, Link
from perfetto_rocm.analysis.dependencies.threads import Threads
from perfetto_rocm.analysis.dependencies.waits import Waits
from perfetto_rocm.analysis.measuring.intervals import idle_gaps, union
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.workload import MeasuredWork
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, as_ints, stable_order
from perfetto_rocm.model.ranges import NEVER

# An edge that was not the latest shows no lag of its own, so it gets the usual one of its kind.
LONGEST_USUAL_LAG = 20_000  # A run whose every lag is longer, in nanoseconds, has a fault.
DEFAULT_LAG = 2000  # This stands in where no edge of a kind was the latest.
SAMPLE = 10_000


class Graph:
    """The first nodes are the rows of the work, and the threads' moments follow.

    Times count from the first work, on a clock that stands still during warm-up, pauses and
    whatever a scope left out. So the last work ends at the span.
    """

    def __init__(self, process: MeasuredProcess) -> None:
        work, self.threads = process.work, (threads := Threads(process))
        waits, count = Waits(process, threads), len(work)
        in_order, launches, returns = (
            threads.in_order(),
            threads.launches(work.start),
            waits.of_calls(),
        )
        in_order.source = np.where(in_order.source == ABSENT, ABSENT, in_order.source + count)
        in_order.target += count
        launches.source += count
        returns.target = threads.exit[returns.target] + count
        of_work, seems_early = waits.of_work(), threads.launch != ABSENT
        seems_early[launches.target] = False
        # Work that its clock puts before its launch has surely waited for that launch.
        of_work.link[(of_work.link == Link.STREAM) & seems_early[of_work.target]] = Link.HOST_CODE
        # A graph's kernels reach the GPU one by one, while its launch call is still running.
        trickles = gather(threads.inside, threads.launch) == Link.IN_SLOW_LAUNCH
        trickles &= work.start + threads.skew < work.launch_end
        launches.link[trickles[launches.target]] = Link.DURING_LAUNCH
        of_work.link[(of_work.link == Link.STREAM) & trickles[of_work.target]] = Link.DURING_LAUNCH
        # The pieces of a copy from pageable memory wait for its call, and not for each other.
        is_piece = gather(threads.inside, threads.launch) == Link.IN_COPY
        is_piece &= work.start + threads.skew < work.launch_end
        follows = threads.launch[of_work.source] == threads.launch[of_work.target]
        of_work.link[follows & is_piece[of_work.target]] = Link.COPY_LAUNCH
        edges = Dependencies.joined([in_order, launches, returns, of_work])
        del in_order, launches, waits, of_work
        rows, self.bounds = group_rows(edges.target, count + len(threads.time))
        self.source, self.link = gather(edges.source, rows), gather(edges.link, rows)
        del edges, rows
        # A moment goes before work of the same time, which it may have launched.
        self.order: Ints = stable_order(np.append(threads.time, work.start)).astype(np.int32)
        self.order = np.where(
            self.order < len(threads.time), self.order + count, self.order - len(threads.time)
        )
        self.counted = _counted_time(work, process.options.warmup)
        moments = self.clock(threads.time)
        self.start = np.append(self.clock(work.start), moments)
        self.end = np.append(self.clock(work.end), moments)
        self._work_count, self.span = count, int(self.end[:count].max())
        self._usual = np.zeros(len(Link), np.int64)
        self.latest = latest_edges(self, self._usual)
        self._usual = self._usual_lags()
        self.latest = latest_edges(self, self._usual)

    def clock(self, times: Ints) -> Ints:
        return covered_before(*self.counted, times)

    def critical_path(self) -> Ints:
        """Return the nodes that lead to the last work, each by its latest edge."""
        return chain(gather(self.source, self.latest), int(self.end[: self._work_count].argmax()))

    def saving(self, longest: Mapping[Link, int], free: Mask | None = None) -> int:
        """Return how much sooner the run ends if some lags are limited, or some work takes no time.

        A limit of ABSENT takes that kind of dependency away.
        """
        lengths = self.end - self.start
        if free is not None:
            lengths[: self._work_count][free] = 0
        limits = as_ints([longest.get(link, NEVER) for link in Link])
        ends = replay(self, self.latest, self._usual, limits, lengths)
        return max(self.span - int(ends[: self._work_count].max()), 0)

    def _usual_lags(self) -> Ints:
        nodes = np.arange(0, len(self.start), len(self.start) // SAMPLE | 1)
        edges = self.latest[nodes]
        links, sources = gather(self.link, edges), gather(self.source, edges)
        lags = self.start[nodes] - self.end[sources]
        usual = np.full(len(Link), DEFAULT_LAG, np.int64)
        for link in Link:
            if len(own := lags[(links == link) & (sources != ABSENT) & (lags > 0)]):
                usual[link] = min(np.sort(own)[len(own) // 4], LONGEST_USUAL_LAG)
        return usual


def _counted_time(work: MeasuredWork, warmup: int) -> tuple[Ints, Ints]:
    if not (warmup or work.resumes[1:].any()):
        return work.start[:1], work.end.max(keepdims=True)
    rows, gap_starts = idle_gaps(work, warmup)
    starts = work.start.copy()
    starts[rows] = gap_starts
    return union(starts[~work.is_warmup], work.end[~work.is_warmup])
