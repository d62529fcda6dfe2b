"""How long each GPU was busy or idle, and how long the run's GPU work lasted."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.intervals import covered
from perfetto_rocm.analysis.measuring.base import GpuAnalysis
from perfetto_rocm.analysis.measuring.intervals import busy_time, ends_idle, idle_gaps
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.workload import Device, MeasuredWork, Workload
from perfetto_rocm.model.catalogue import HostId
from perfetto_rocm.model.columns import Ints, Mask, stable_order
from perfetto_rocm.model.table import Table


class Stretches(Table):
    """The times of one GPU that count, busy or idle, by start; and then its warm-up launches."""

    start: Ints
    end: Ints
    ends_idle: Mask  # This says whether a gap before it would count.
    is_warmup: Mask


class GpuTimes(NamedTuple):
    busy: int
    idle: int
    overlap: int  # This is all the time saved by doing several things at once.
    stretches: Stretches


class BusyTime(GpuAnalysis):
    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self.gpus: dict[Device, GpuTimes] = {}

    def add_gpus(self, workload: Workload) -> None:
        for device, work in workload.by_device():
            rows, gap_starts = idle_gaps(work, self.options.warmup)
            idle, busy = (
                int((work.start[rows] - gap_starts).sum()),
                busy_time(work, ~work.is_warmup),
            )
            overlap = int(work.duration.sum(where=~work.is_warmup)) - busy
            self.gpus[device] = GpuTimes(
                busy, idle, overlap, self._stretches(work, rows, gap_starts)
            )

    def merge(self, other: "BusyTime") -> None:
        self.gpus |= other.gpus

    @property
    def span(self) -> int:
        """Return the longest time from a host's first GPU work to its last, less warm-up."""
        return max(map(_span, self._stretches_by_host().values()), default=0)

    def first_work(self) -> dict[HostId, int]:
        return {
            host: min(int(stretches.start[~stretches.is_warmup][0]) for stretches in gpus)
            for host, gpus in self._stretches_by_host().items()
        }

    def _stretches_by_host(self) -> dict[HostId, list[Stretches]]:
        found: dict[HostId, list[Stretches]] = {}
        for device, gpu in self.gpus.items():
            found.setdefault(device.host, []).append(gpu.stretches)
        return found

    def _stretches(self, work: MeasuredWork, gap_rows: Ints, gap_starts: Ints) -> Stretches:
        starts = work.start.astype(np.int64)
        starts[gap_rows] = gap_starts
        timed, warm = np.flatnonzero(~work.is_warmup), np.flatnonzero(work.is_warmup)
        reach = np.maximum.accumulate(work.end[timed])
        firsts = np.flatnonzero(np.append(True, starts[timed[1:]] > reach[:-1])[: len(timed)])
        heads = np.append(timed[firsts], warm)
        return Stretches(
            start=starts[heads],
            end=np.append(reach[np.roll(firsts, -1) - 1], work.end[warm]),
            ends_idle=ends_idle(work, heads, self.options.warmup),
            is_warmup=work.is_warmup[heads],
        )


def _span(gpus: list[Stretches]) -> int:
    """Add up what counts for any GPU of one host, and the idle gaps between those stretches."""
    whole = Stretches.joined(gpus)
    whole = whole.take(stable_order(whole.start))
    gaps = np.maximum(whole.start[1:] - np.maximum.accumulate(whole.end)[:-1], 0)
    timed = whole.take(~whole.is_warmup)
    return covered(timed.start, timed.end) + int(gaps[whole.ends_idle[1:]].sum())
