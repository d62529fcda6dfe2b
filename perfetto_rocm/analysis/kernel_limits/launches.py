"""The time that each kernel spent in each of its launch shapes, on each model of GPU."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm.analysis.kernel_limits.shapes import Setup, Shapes, ShapeTimes
from perfetto_rocm.analysis.measuring.base import Analysis
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.workload import KernelName, rows_of
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.model.columns import Ints, distinct, stable_order
from perfetto_rocm.model.events import SHAPE, Kernels
from perfetto_rocm.model.launches import LaunchDescriber
from perfetto_rocm.model.sums import sums_by

GRID, WORKGROUP = SHAPE[:3], SHAPE[3:]
OF_SETUP = ("scratch_bytes", "agent", "symbol", "lds_bytes", *WORKGROUP)


class Subject(NamedTuple):
    """What a page is about. A kernel has other limits on another model of GPU."""

    kernel: KernelName
    gpu: Agent


def timed_rows(process: MeasuredProcess) -> Ints:
    """Return the rows of the kernels that finished and are not warm-up."""
    return np.flatnonzero(process.capture.kernels.has_sound_end & ~process.is_warmup)


class LaunchShapes(Analysis):
    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self._setups: dict[Setup, int] = {}
        self._parts: list[ShapeTimes] = []  # A shape may be in several, or twice in one.
        self.longest: dict[KernelName, tuple[int, int]] = {}  # This is a launch's time and start.

    def add(self, process: MeasuredProcess) -> None:
        kernels, rows = process.capture.kernels, timed_rows(process)
        durations = (kernels.end - kernels.start)[rows]
        self._add_longest_launches(process, rows, durations)
        codes, firsts = factorize(kernels.grouped(*OF_SETUP, *GRID)[0][rows])
        alike = kernels.take(rows[firsts])
        part = ShapeTimes(
            setup=self._setup_rows(process, alike, process.kernel_rows[rows[firsts]]),
            **{axis: getattr(alike, axis) for axis in GRID},
            launches=np.bincount(codes),
            time=sums_by(codes, durations, len(firsts)),
        )
        self._append(part)

    def merge(self, other: "LaunchShapes") -> None:
        rows = rows_of(self._setups, other._setups)
        for part in other._parts:
            self._append(part.replace(setup=gather(rows, part.setup)))
        for kernel, launch in other.longest.items():
            self._add_longest(kernel, launch)

    def by_subject(self) -> dict[Subject, Shapes]:
        """Both the subjects and the shapes of each come with the longest first."""
        whole, setups = self._whole(), list(self._setups)
        order, subjects = stable_order(-whole.time), dict[Subject, int]()
        of_setups = rows_of(subjects, (Subject(own.kernel, own.launch.gpu) for own in setups))
        codes, used = distinct(gather(of_setups, whole.setup[order]))
        members, bounds = group_rows(codes, len(used))
        whole, listed = whole.take(order[members]), list(subjects)
        found = {
            listed[row]: Shapes(whole.take(slice(*own)), setups)
            for (row,), own in zip(used, pairwise(bounds.tolist()), strict=True)
        }
        return dict(sorted(found.items(), key=lambda item: -item[1].time))

    def waves_per_simd(self) -> dict[KernelName, int]:
        """Return that of each kernel's main shape, if it is known."""
        found = {}
        for (kernel, _), shapes in reversed(self.by_subject().items()):
            if occupancy := shapes.main.launch.sure_occupancy:
                found[kernel] = occupancy.waves_per_simd
        return found

    def _setup_rows(self, process: MeasuredProcess, kernels: Kernels, names: Ints) -> Ints:
        codes, kinds = distinct(names, *(getattr(kernels, column) for column in OF_SETUP))
        described = LaunchDescriber(process.capture.catalogue, self.options.counting.arch)
        setups = (
            Setup(process.workload.kernels[name], described.launch(*launch), scratch)
            for name, scratch, *launch in kinds
        )
        return gather(rows_of(self._setups, setups), codes)

    def _add_longest_launches(self, process: MeasuredProcess, rows: Ints, durations: Ints) -> None:
        names, codes = process.workload.kernels, process.kernel_rows[rows]
        longest = np.full(len(names), -1, np.int64)
        np.maximum.at(longest, codes, durations)
        starts, is_longest = np.zeros_like(longest), durations == longest[codes]
        starts[codes[is_longest]] = process.capture.kernels.start[rows[is_longest]]
        for kernel, time, start in zip(names, longest.tolist(), starts.tolist(), strict=True):
            if time >= 0:
                self._add_longest(kernel, (time, start))

    def _add_longest(self, kernel: KernelName, launch: tuple[int, int]) -> None:
        self.longest[kernel] = max(launch, self.longest.get(kernel, launch))

    def _append(self, part: ShapeTimes) -> None:
        """Ranks mostly repeat each other's shapes, so add them up whenever they have doubled."""
        self._parts.append(part)
        if sum(map(len, self._parts)) > 2 * len(self._parts[0]):
            self._parts = [self._whole()]

    def _whole(self) -> ShapeTimes:
        joined = ShapeTimes.joined(self._parts)
        codes, firsts = joined.grouped("setup", *GRID)
        return firsts.replace(
            launches=sums_by(codes, joined.launches, len(firsts)),
            time=sums_by(codes, joined.time, len(firsts)),
        )
