"""How long each kernel took, and what it needed."""

import numpy as np

from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.durations import Durations
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.rows import TIMING_CELLS, NamedTiming, or_none, timings_of
from perfetto_rocm.analysis.measuring.views import Cell, Row, View
from perfetto_rocm.analysis.measuring.workload import KernelName, MeasuredWork
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.options.choices import RESOURCES


class KernelRow(NamedTiming):
    full_name: str
    mangled_name: str


class KernelTimes(Analysis):
    views = (View("Kernels", "kernels", (*TIMING_CELLS, Cell("kernel", "name", "name")), 30),)

    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self.durations = Durations[KernelName]()
        self.resources: dict[KernelName, list[int]] = {}  # Each is the most of any launch.
        self._grids: dict[KernelName, tuple[int, float]] = {}  # Each has a count and a sum.
        self.launches = self.warmups = self.total_time = 0

    def add(self, process: MeasuredProcess) -> None:
        self.add_work(process.work, process.workload.kernels)
        for kernel, resources, grids, work_items in process.launch_groups:
            self._add_grids(kernel, grids, work_items)
            self._use(kernel, resources)

    def add_work(self, work: MeasuredWork, names: list[KernelName]) -> None:
        timed = np.where(work.is_warmup, ABSENT, work.kernel)
        self.durations.add(names, timed, duration := work.duration)
        self.launches += int(np.count_nonzero(work.kernel != ABSENT))
        self.warmups += int(np.count_nonzero(work.is_warmup))
        self.total_time += int(duration.sum(where=timed != ABSENT))

    def merge(self, other: "KernelTimes") -> None:
        self.durations.merge(other.durations)
        for kernel, grids in other._grids.items():
            self._add_grids(kernel, *grids)
        for kernel, resources in other.resources.items():
            self._use(kernel, resources)
        self.launches += other.launches
        self.warmups += other.warmups
        self.total_time += other.total_time

    def tables(self, run: Measurements) -> dict[str, list[Row]]:
        rows: list[Row] = []
        for name, timing in timings_of(self.durations):
            row = KernelRow(
                name=name.short, full_name=name.full, mangled_name=name.mangled, **timing
            )
            resources = zip(RESOURCES, map(or_none, self.resources[name]), strict=True)
            rows.append({**row, **dict(resources)})
        return {"kernels": rows}

    def mean_grid(self, kernel: KernelName) -> float:
        """Return the work-items of a launch, or ABSENT if no grid is recorded."""
        count, work_items = self._grids.get(kernel, (0, 0))
        return work_items / count if count else ABSENT

    def _add_grids(self, kernel: KernelName, count: int, work_items: float) -> None:
        before = self._grids.get(kernel, (0, 0))
        self._grids[kernel] = before[0] + count, before[1] + work_items

    def _use(self, kernel: KernelName, resources: list[int]) -> None:
        self.resources[kernel] = list(map(max, resources, self.resources.get(kernel, resources)))
