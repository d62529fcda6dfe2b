"""GPU time for each path of ranges: the sum of the work launched in each occurrence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm._native.nesting import add_up, number_paths
from perfetto_rocm.analysis.copies import CopyTimes
from perfetto_rocm.analysis.kernels import KernelTimes
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.durations import Durations
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.rows import TIMING_CELLS, NamedTiming, timings_of
from perfetto_rocm.analysis.measuring.step_numbers import StepNumbers
from perfetto_rocm.analysis.measuring.views import Cell, Row, View
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, absent, stable_order
from perfetto_rocm.model.events import CallKind
from perfetto_rocm.model.ranges import Moments, RangeForest, Ranges
from perfetto_rocm.model.texts import each_text
from perfetto_rocm.pipeline.scope.expressions import escape

DEEPEST = 32  # What is deeper counts under its ancestor, or ranges left open would make huge paths.

# It is the name to show, and the pattern that --range-include takes for it.
Folded = tuple[str, str]


class RangePath(NamedTuple):
    text: str  # --range-include takes this.
    name: str
    depth: int
    kind: str
    parent: str | None = None


OUTSIDE = RangePath("(no range)", "(no range)", 1, "none")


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
        forest, tables = (
            RangeForest(capture, self.options.scope.range_threads),
            (capture.kernels, capture.copies),
        )
        durations = np.concatenate([table.end - table.start for table in tables]).astype(np.int64)
        counts = (durations >= 0) & ~is_left_out
        both = zip(*map(forest.launches, tables), strict=True)
        launches, durations = (
            Moments(*(np.concatenate(parts)[counts] for parts in both)),
            durations[counts],
        )
        capture.notes.sums["outside_all_ranges"] += int(np.count_nonzero(launches.time == ABSENT))
        owners = forest.owners(launches, DEEPEST)
        self._add_pushed(capture, forest, owners, durations)
        is_outside = (owners == ABSENT) & ~self._add_started(capture, forest, launches, durations)
        if is_outside.any():
            total = durations[is_outside].sum(keepdims=True)
            self._append(
                [OUTSIDE], np.zeros(1, np.int32), total, total, is_outside.sum(keepdims=True)
            )

    def _add_pushed(self, capture: Capture, forest: RangeForest, owners: Ints, times: Ints) -> None:
        own = np.zeros(len(forest.pushed) + 1, np.int64)
        np.add.at(own, owners, times)
        events = np.bincount(owners + 1, minlength=len(own))[1:]
        name_rows, names = self._names(capture, forest.pushed, CallKind.THREAD_RANGE)
        numbers = number_paths(forest.parent, name_rows)
        rows = np.flatnonzero(forest.depths() <= DEEPEST)
        codes, firsts = factorize(numbers[rows])
        paths: dict[int, RangePath] = {}
        for row in rows[firsts].tolist():
            (name, pattern), parent = names[name_rows[row]], forest.parent[row]
            above = None if parent == ABSENT else paths[numbers[parent]]
            text = f"{above.text}/{pattern}" if above else pattern
            paths[numbers[row]] = RangePath(
                text, name, above.depth + 1 if above else 1, "push", above and above.text
            )
        totals, events = (add_up(forest.parent, values)[rows] for values in (own[:-1], events))
        self._append(list(paths.values()), codes, totals, own[rows], events)

    def _add_started(
        self, capture: Capture, forest: RangeForest, launches: Moments, times: Ints
    ) -> Mask:
        """Return which launches are in one."""
        ranges, order = forest.started, stable_order(launches.time)
        first, past = (
            launches.time[order].searchsorted(edges) for edges in (ranges.start, ranges.end)
        )
        sums = np.append(0, np.cumsum(times[order]))
        codes, names = self._names(capture, ranges, CallKind.PROCESS_RANGE)
        paths = [RangePath(pattern, name, 1, "start") for name, pattern in names]
        self._append(paths, codes, sums[past] - sums[first], sums[past] - sums[first], past - first)
        begun = ranges.start.searchsorted(launches.time, "right")
        inside: Mask = begun > np.sort(ranges.end).searchsorted(launches.time, "right")
        return inside

    def _names(self, capture: Capture, ranges: Ranges, kind: CallKind) -> tuple[Ints, list[Folded]]:
        """Return the distinct names, with step numbers folded, and each range's row in them."""
        names = _all_names(capture, kind) if self.options.folds_steps else absent(0)
        fold = StepNumbers(names, capture.strings).fold
        codes, firsts = factorize(ranges.name)
        rows: dict[Folded, int] = {}
        own = [
            rows.setdefault((fold(name), fold(name, escape)), len(rows))
            for name in each_text(ranges.name[firsts], capture.strings)
        ]
        return gather(np.array(own, np.int32), codes), list(rows)

    def _append(
        self, paths: list[RangePath], codes: Ints, total: Ints, own: Ints, events: Ints
    ) -> None:
        """Add occurrences, each of the path that its code numbers."""
        self.durations.add(paths, codes, total)
        for counter, values in ((self._self_time, own), (self._events, events)):
            np.add.at(sums := np.zeros(len(paths), np.int64), codes, values)
            for path, value in zip(paths, sums.tolist(), strict=True):
                counter[path] += value


def _all_names(capture: Capture, kind: CallKind) -> Ints:
    """Take those before any scope, as within one step the layers would come only once too."""
    calls = capture.calls if capture.unscoped_calls is None else capture.unscoped_calls
    return calls.name.compress(calls.kind == kind)
