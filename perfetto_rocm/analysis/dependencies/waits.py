"""What GPU work and blocking calls waited for. Sources are rows of the process's work."""

from functools import cached_property

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.analysis.dependencies import links
from perfetto_rocm.analysis.dependencies.links import Dependencies, Link
from perfetto_rocm.analysis.dependencies.threads import Threads
from perfetto_rocm.analysis.measuring.intervals import previous_in_group
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.model.columns import ABSENT, Ints, absent, stable_order
from perfetto_rocm.model.handles import handles_of, last_before, records_of
from perfetto_rocm.model.hip_calls import DRAINS_DEVICE, EVENT_SYNC, STREAM_SYNC, STREAM_WAIT

# What starts or returns within this many nanoseconds of other work's end may have waited for it.
SOON_AFTER = 50_000
LEAST_UNEXPLAINED = 10_000  # A start must be this many nanoseconds late to need such a cause.


def _edges(source: Ints, target: Ints, link: Link) -> Dependencies:
    rows = np.flatnonzero((source != ABSENT) & (target != ABSENT))
    return Dependencies(
        source=source[rows].astype(np.int32, copy=False),
        target=target[rows].astype(np.int32, copy=False),
        link=np.full(len(rows), link, np.int32),
    )


class Waits:
    def __init__(self, process: MeasuredProcess, threads: Threads) -> None:
        self._process, self._threads, self._work = process, threads, process.work
        work = process.work
        # Work with no recorded stream is in order at least on its queue.
        queues = np.where(work.stream_id == ABSENT, work.queue_id, ABSENT)
        self._streams, firsts = factorize(work.device, work.stream_id, queues)
        self._previous = previous_in_group(self._streams, firsts)
        self._launched = np.flatnonzero(threads.launch != ABSENT)
        self._has_several_streams = len(firsts) > 1

    def of_work(self) -> Dependencies:
        """The targets are rows of the work."""
        work, rows = self._work, np.arange(len(self._work), dtype=np.int32)
        found = [_edges(self._previous, rows, Link.STREAM)]
        if self._has_several_streams:
            others = Dependencies.joined([self._on_queues(), *self._for_events()])
            found.append(others.take(work.end[others.source] <= work.start[others.target]))
        # A launch's time alone, with no call, does not say what the launch had waited for.
        launched = np.where(self._threads.launch == ABSENT, ABSENT, work.launch_end)
        ready = np.maximum(launched - self._threads.skew, gather(work.end, self._previous))
        del launched
        for edges in found[1:]:
            np.maximum.at(ready, edges.target, work.end[edges.source])
        late = np.flatnonzero(work.start - ready > LEAST_UNEXPLAINED)
        return Dependencies.joined(
            [*found, self._inferred(late, ready[late]), self._overlapped(late, ready[late])]
        )

    def of_calls(self) -> Dependencies:
        """The targets are rows of the calls."""
        threads, work = self._threads, self._work
        returned = gather(threads.time, threads.exit)
        waiting = np.flatnonzero(np.isin(threads.inside, list(links.RETURNS)))
        if not len(waiting):
            return Dependencies.empty()
        own = self._launched[threads.inside[threads.launch[self._launched]] == Link.IN_COPY]
        named, guessed = self._of_stream_syncs()
        found = Dependencies.joined(
            [_edges(own, threads.launch[own], Link.EVENT), self._of_drains(), named, guessed]
        )
        found = found.take(work.end[found.source] <= returned[found.target])
        latest = np.full(len(returned), ABSENT, np.int64)
        np.maximum.at(latest, found.target, work.end[found.source])
        # A stream's sync also covers the events that it waits for, or all streams if it is null.
        waiting = waiting[returned[waiting] - latest[waiting] > SOON_AFTER]
        entered = threads.time[threads.entry[waiting]]
        ended = self._last_ended(returned[waiting])
        since = returned[waiting] - gather(work.end, ended)
        is_cause = (gather(work.end, ended) > np.maximum(entered, latest[waiting])) & (
            (since <= SOON_AFTER) | (threads.inside[waiting] == Link.IN_SYNC)
        )
        is_cause &= gather(threads.launch, ended) < waiting
        found = Dependencies.joined([found, _edges(ended[is_cause], waiting[is_cause], Link.EVENT)])
        kinds = np.array([links.RETURNS.get(link, ABSENT) for link in Link], np.int32)
        found.link = kinds[threads.inside[found.target]]
        return found.take(found.link != ABSENT)

    def _on_queues(self) -> Dependencies:
        """Streams that share a queue take turns on it."""
        work = self._work
        queues, firsts = factorize(work.device, work.queue_id)
        queues[(work.kernel == ABSENT) | (work.queue_id == ABSENT)] = ABSENT
        ahead = previous_in_group(queues, firsts)
        ahead[gather(self._streams, ahead) == self._streams] = ABSENT
        edges = _edges(ahead, np.arange(len(work)), Link.QUEUE)
        # Without its launch, it is not known whether the work was ready any earlier.
        is_unlaunched = self._threads.launch[edges.target] == ABSENT
        is_soon = work.start[edges.target] - work.end[edges.source] <= SOON_AFTER
        edges.link[is_unlaunched & is_soon] = Link.INFERRED_EVENT
        edges.link[is_unlaunched & ~is_soon] = Link.UNSEEN_LAUNCH
        return edges

    def _for_events(self) -> list[Dependencies]:
        capture, launched = self._process.capture, self._launched
        waits = np.flatnonzero(self._process.host.named(STREAM_WAIT))
        if not len(waits) or not len(launched):
            return []
        records, streams = records_of(capture, waits), handles_of(capture, waits, "stream")
        targets = self._first_after(self._handles, streams, waits)
        sources = self._last_before(self._handles, handles_of(capture, records, "stream"), records)
        known = _edges(sources, targets, Link.EVENT)
        # Without handles, a thread's next launch is taken to wait for its last on another stream.
        waits = waits[(records == ABSENT) | (streams == ABSENT)]
        callers = self._process.host.activity.threads_of_calls(capture.calls)[waits]
        own = self._work.thread[launched]
        targets, sources = (
            self._first_after(own, callers, waits),
            self._last_before(own, callers, waits),
        )
        sources[gather(self._streams, sources) == gather(self._streams, targets)] = ABSENT
        return [known, _edges(sources, targets, Link.INFERRED_EVENT)]

    def _inferred(self, late: Ints, ready: Ints) -> Dependencies:
        work, launch = self._work, self._threads.launch
        if not len(late):
            return Dependencies.empty()
        ended = self._last_ended(work.start[late])
        end = gather(work.end, ended)
        is_before, is_soon = (end > ready) & (ended < late), work.start[late] - end <= SOON_AFTER
        has_launch = launch[late] != ABSENT
        # An event is recorded before anything is launched that waits for it.
        is_cause = is_before & is_soon & (~has_launch | (gather(launch, ended) <= launch[late]))
        # Its unseen launch may have waited for any earlier work, so none of that is off the path.
        may_follow = is_before & ~is_soon & ~has_launch
        return Dependencies.joined(
            [
                _edges(ended[is_cause], late[is_cause], Link.INFERRED_EVENT),
                _edges(ended[may_follow], late[may_follow], Link.UNSEEN_LAUNCH),
            ]
        )

    def _overlapped(self, late: Ints, ready: Ints) -> Dependencies:
        """Work with no launch also follows running work, if most of that lay within its wait."""
        work, is_unlaunched = self._work, (self._threads.launch[late] == ABSENT) & (late > 0)
        late, ready = late[is_unlaunched], ready[is_unlaunched]
        if not len(late):
            return Dependencies.empty()
        reach = np.maximum.accumulate(work.end)
        running = reach.searchsorted(reach[late - 1])  # Of the earlier work, this ends last.
        start, end = work.start[running], work.end[running]
        within = work.start[late] - np.maximum(start, ready)
        follows = (end > work.start[late]) & (2 * within >= end - start)
        return _edges(running[follows], late[follows], Link.UNSEEN_LAUNCH)

    def _of_drains(self) -> Dependencies:
        """Each stream's last work before such a call leads to it. Later calls follow that one."""
        drains = np.flatnonzero(self._process.host.named(DRAINS_DEVICE))
        if not len(drains):
            return Dependencies.empty()
        rows = self._launched[::-1].copy()
        calls = gather(drains, drains.searchsorted(self._threads.launch[rows]))
        lasts = factorize(calls, self._streams[rows])[1]
        return _edges(rows[lasts], calls[lasts], Link.EVENT)

    def _of_stream_syncs(self) -> tuple[Dependencies, Dependencies]:
        """Return those whose handles say what they waited for, and a guess for the others."""
        capture, host = self._process.capture, self._process.host
        of_streams, of_events = (
            np.flatnonzero(host.named(pattern)) for pattern in (STREAM_SYNC, EVENT_SYNC)
        )
        syncs = np.append(of_streams, of_events)
        if not len(syncs):
            return Dependencies.empty(), Dependencies.empty()
        naming = np.append(of_streams, records_of(capture, of_events))
        sources = self._last_before(self._handles, handles_of(capture, naming, "stream"), naming)
        unnamed = of_streams[sources[: len(of_streams)] == ABSENT]
        callers = host.activity.threads_of_calls(capture.calls)[unnamed]
        latest = self._last_before(self._work.thread[self._launched], callers, unnamed)
        return _edges(sources, syncs, Link.EVENT), _edges(latest, unnamed, Link.EVENT)

    @cached_property
    def _handles(self) -> Ints:
        return handles_of(self._process.capture, self._threads.launch[self._launched], "stream")

    def _last_before(self, keys: Ints, wanted: Ints, calls: Ints) -> Ints:
        """The launched work has these keys. Return the last that came before each call."""
        launches = self._threads.launch[self._launched]
        return gather(self._launched, last_before(keys, launches, wanted, calls))

    def _first_after(self, keys: Ints, wanted: Ints, calls: Ints) -> Ints:
        rows, last = self._launched[::-1].copy(), len(self._threads.inside)
        found = last_before(
            keys[::-1].copy(), last - self._threads.launch[rows], wanted, last - calls
        )
        return gather(rows, found)

    @cached_property
    def _by_end(self) -> Ints:
        return stable_order(self._work.end)

    def _last_ended(self, times: Ints) -> Ints:
        if not len(times):
            return absent(0)
        return gather(self._by_end, self._work.end[self._by_end].searchsorted(times, "right") - 1)
