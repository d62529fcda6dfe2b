"""Streams that could not overlap because they shared an HSA queue."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm.analysis.run import Work
from perfetto_rocm.model.columns import ABSENT, Ints


class SharedQueue(NamedTuple):
    process: int
    device: int
    queue_id: int
    stream_ids: list[int]
    kernels_held: int | None  # None without launch times.
    held_ns: int | None


def shared_queues(work: Work) -> list[SharedQueue]:
    """A kernel is held while it is launched, its own stream is free, and the kernel before it on
    its queue, which is of another stream, has not ended."""
    has_stream = work.stream_id != ABSENT
    on_stream = _previous(*factorize(work.process, work.device, work.stream_id))
    queue, firsts = factorize(work.process, work.device, work.queue_id)
    queue[~has_stream | (work.kernel == ABSENT) | (work.queue_id == ABSENT)] = ABSENT
    ahead = _previous(queue, firsts)

    ready = np.maximum(work.launch_time, gather(work.end, on_stream))
    freed = gather(work.end, ahead)
    is_held = (ahead != ABSENT) & (gather(work.stream_id, ahead) != work.stream_id)
    is_held &= (work.launch_time != ABSENT) & (freed > ready) & (freed <= work.start)
    is_held &= ~work.is_warmup

    rows, bounds = group_rows(queue, len(firsts))
    found = []
    for index, first in enumerate(firsts):
        own = rows[bounds[index] : bounds[index + 1]]
        if len(streams := np.unique(work.stream_id[own])) > 1:
            held, is_known = own[is_held[own]], (work.launch_time[own] != ABSENT).any()
            cost = (len(held), int((freed[held] - ready[held]).sum())) if is_known else (None, None)
            place = (int(each[first]) for each in (work.process, work.device, work.queue_id))
            found.append(SharedQueue._make((*place, streams.tolist(), *cost)))
    return found


def _previous(groups: Ints, firsts: Ints) -> Ints:
    """Each row's predecessor in its group."""
    rows, _ = group_rows(groups, len(firsts))
    previous = np.full(len(groups), ABSENT)
    previous[rows[1:]] = np.where(groups[rows[1:]] == groups[rows[:-1]], rows[:-1], ABSENT)
    return previous
