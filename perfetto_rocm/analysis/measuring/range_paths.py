"""The path under which each occurrence of a range is added up, such as `step */forward`."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm._native.nesting import number_paths
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.step_numbers import StepNumbers
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, absent
from perfetto_rocm.model.events import CallKind
from perfetto_rocm.model.ranges import RangeForest, Ranges
from perfetto_rocm.model.texts import each_text
from perfetto_rocm.pipeline.scope.expressions import escape
from perfetto_rocm.pipeline.scope.membership import open_at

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


class RangePaths:
    def __init__(self, capture: Capture, options: MeasureOptions) -> None:
        self._capture, self._folds_steps = capture, options.folds_steps
        self.forest = RangeForest(capture, options.scope.range_threads)

    def pushed(self) -> tuple[Ints, Ints, list[RangePath]]:
        """Return the push/pop ranges that are not too deep, each one's row of a list, and that."""
        forest = self.forest
        name_rows, names = self._names(forest.pushed, CallKind.THREAD_RANGE)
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
        return rows, codes, list(paths.values())

    def started(self) -> tuple[Ints, list[RangePath]]:
        """Return each start/stop range's row of a list, and that list."""
        codes, names = self._names(self.forest.started, CallKind.PROCESS_RANGE)
        return codes, [RangePath(pattern, name, 1, "start") for name, pattern in names]

    def _names(self, ranges: Ranges, kind: CallKind) -> tuple[Ints, list[Folded]]:
        """Return the distinct names, with step numbers folded, and each range's row in them."""
        capture = self._capture
        names = _all_names(capture, kind) if self._folds_steps else absent(0)
        fold = StepNumbers(names, capture.strings).fold
        codes, firsts = factorize(ranges.name)
        rows: dict[Folded, int] = {}
        own = [
            rows.setdefault((fold(name), fold(name, escape)), len(rows))
            for name in each_text(ranges.name[firsts], capture.strings)
        ]
        return gather(np.array(own, np.int32), codes), list(rows)


def is_in_any(ranges: Ranges, times: Ints) -> Mask:
    return open_at(ranges.start, ranges.end, np.ones(len(ranges), bool), times) > 0


def _all_names(capture: Capture, kind: CallKind) -> Ints:
    """Take those before any scope, as within one step the layers would come only once too."""
    calls = capture.calls if capture.unscoped_calls is None else capture.unscoped_calls
    return calls.name.compress(calls.kind == kind)
