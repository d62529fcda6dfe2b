"""GPU time for each path of ranges: the sum of the work launched in each occurrence."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from perfetto_rocm._native.nesting import add_up
from perfetto_rocm.analysis.copies import CopyTimes
from perfetto_rocm.analysis.kernels import KernelTimes
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.durations import Durations
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.range_paths import (
    DEEPEST,
    OUTSIDE,
    RangePath,
    RangePaths,
    is_in_any,
)
from perfetto_rocm.analysis.measuring.rows import TIMING_CELLS, NamedTiming, timings_of
from perfetto_rocm.analysis.measuring.views import Cell, Row, View
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, stable_order
from perfetto_rocm.model.ranges import Moments


class RangeRow(NamedTiming):
    path: str
    depth: int
    kind: str
    self_ns: int
    gpu_events: int


def _longest_first(summary: Row) -> list[Row]:
    return sorted(summary.get("ranges", []), key=lambda row: -row["total_ns"])


class RangeTimes(Analysis):
    needs = (KernelTimes, CopyTimes)
    views = (
        View(
            "GPU time of the work launched in each range, for each occurrence",
            _longest_first,
            (
                *TIMING_CELLS,
                Cell("self", "self_ns"),
                Cell("GPU events", "gpu_events", "count"),
                Cell("range", "path", "name"),
            ),
            20,
        ),
    )

    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self.durations = Durations[RangePath]()  # Each occurrence has the total of its work.
        self._self_time, self._events = Counter[RangePath](), Counter[RangePath]()

    def add(self, process: MeasuredProcess) -> None:
        if self.options.by != "range":
            return
        capture = process.capture
        # A user who chose kernels by name does not ask about a range's copies.
        is_left_out = np.append(
            process.is_warmup | (capture.kernels.has_false_end == 1),
            (capture.copies.has_false_end == 1) | bool(self.options.scope.kernel_include),
        )
        self._add_ranges(capture, is_left_out)

    def merge(self, other: "RangeTimes") -> None:
        self.durations.merge(other.durations)
        self._self_time.update(other._self_time)
        self._events.update(other._events)

    def tables(self, run: Measurements) -> dict[str, list[RangeRow]]:
        """Each range comes before those within it, and the longest first."""
        if self.options.by != "range":
            return {}
        whole = run[KernelTimes].total_time + run[CopyTimes].total_time
        children: defaultdict[str | None, list[RangeRow]] = defaultdict(list)
        for path, timing in timings_of(self.durations):
            timing["share"] = timing["total_ns"] / whole if whole else 0
            children[path.parent].append(
                RangeRow(
                    path=path.text,
                    name=path.name,
                    depth=path.depth,
                    kind=path.kind,
                    **timing,
                    self_ns=self._self_time[path],
                    gpu_events=self._events[path],
                )
            )

        def below(parent: str | None) -> Iterator[RangeRow]:
            for child in children.pop(parent, []):
                yield child
                yield from below(child["path"]) if child["kind"] == "push" else ()

        return {"ranges": list(below(None))}

    def _add_ranges(self, capture: Capture, is_left_out: Mask) -> None:
        """`is_left_out` is for the kernels and then the copies."""
        paths, tables = RangePaths(capture, self.options), (capture.kernels, capture.copies)
        forest = paths.forest
        durations = np.concatenate([table.end - table.start for table in tables]).astype(np.int64)
        counts = (durations >= 0) & ~is_left_out
        both = zip(*map(forest.launches, tables), strict=True)
        launches, durations = (
            Moments(*(np.concatenate(parts)[counts] for parts in both)),
            durations[counts],
        )
        capture.notes.sums["outside_all_ranges"] += int(np.count_nonzero(launches.time == ABSENT))
        owners = forest.owners(launches, DEEPEST)
        self._add_pushed(paths, owners, durations)
        self._add_started(paths, launches, durations)
        is_outside = (owners == ABSENT) & ~is_in_any(forest.started, launches.time)
        if is_outside.any():
            total = durations[is_outside].sum(keepdims=True)
            self._append(
                [OUTSIDE], np.zeros(1, np.int32), total, total, is_outside.sum(keepdims=True)
            )

    def _add_pushed(self, paths: RangePaths, owners: Ints, times: Ints) -> None:
        forest, (rows, codes, listed) = paths.forest, paths.pushed()
        own = np.zeros(len(forest.pushed) + 1, np.int64)
        np.add.at(own, owners, times)
        events = np.bincount(owners + 1, minlength=len(own))[1:]
        totals, events = (add_up(forest.parent, values)[rows] for values in (own[:-1], events))
        self._append(listed, codes, totals, own[rows], events)

    def _add_started(self, paths: RangePaths, launches: Moments, times: Ints) -> None:
        ranges, order = paths.forest.started, stable_order(launches.time)
        first, past = (
            launches.time[order].searchsorted(edges) for edges in (ranges.start, ranges.end)
        )
        sums = np.append(0, np.cumsum(times[order]))
        (codes, listed), totals = paths.started(), sums[past] - sums[first]
        self._append(listed, codes, totals, totals, past - first)

    def _append(
        self, paths: list[RangePath], codes: Ints, total: Ints, own: Ints, events: Ints
    ) -> None:
        """Add occurrences, each of the path that its code numbers."""
        self.durations.add(paths, codes, total)
        for counter, values in ((self._self_time, own), (self._events, events)):
            np.add.at(sums := np.zeros(len(paths), np.int64), codes, values)
            for path, value in zip(paths, sums.tolist(), strict=True):
                counter[path] += value
