"""Mark the kernels behind a regression, for the trace that `diff` writes."""

from collections.abc import Collection

import numpy as np

from perfetto_rocm.analysis.measuring.labels import LABELLING, parents_of_module
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import group_launches
from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.gate.profile import START_STOP
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, distinct
from perfetto_rocm.model.ranges import RangeForest
from perfetto_rocm.pipeline.scope.expressions import parse
from perfetto_rocm.pipeline.scope.membership import TermMatches


def mark_regressed(
    regressed: Collection[KernelName], options: MeasureOptions, capture: Capture
) -> None:
    """`regressed` names kernels, operators, modules or ranges, as `options.by` says."""
    if options.by == "kernel":
        codes, groups = group_launches(capture, options.by_shape)
        is_marked = np.array([group.kernel in regressed for group in groups], bool)[codes]
    elif options.by == "op":
        codes, labels = _labels(capture, "op")
        is_marked = np.array([label in regressed for label in labels], bool)[codes]
    elif options.by == "module":
        paths, (codes, labels) = _innermost(regressed), _labels(capture, "module")
        is_within = [bool(paths & {own.full, *parents_of_module(own.full)}) for own in labels]
        is_marked = np.array(is_within, bool)[codes]
    else:
        is_marked = _is_launched_in(_innermost(regressed), capture, options.scope.range_threads)
    capture.kernels.is_regressed = is_marked.astype(np.int32)


def _labels(capture: Capture, by: str) -> tuple[Ints, list[KernelName]]:
    """Return each kernel's row of a list of labels, and that list."""
    columns, label_of = LABELLING[by]
    codes, kinds = distinct(*(getattr(capture.kernels, name) for name in columns))
    texts = ([None if id == ABSENT else capture.strings[id] for id in ids] for ids in kinds)
    return codes, [label_of(*own) for own in texts]


def _innermost(regressed: Collection[KernelName]) -> set[str]:
    """The module or range around a slower one is slower too, and may hold the whole run."""
    paths = {name.full for name in regressed}
    return paths - {parent for path in paths for parent in parents_of_module(path)}


def _is_launched_in(paths: set[str], capture: Capture, threads: str) -> Mask:
    forest = RangeForest(capture, threads)
    launches, found = forest.launches(capture.kernels), np.zeros(len(capture.kernels), bool)
    for path in paths:
        for term in parse(path.removesuffix(START_STOP)).terms:
            matches = TermMatches(forest, capture.strings, term._replace(at_bottom=True))
            # Of two ranges with one name, the start/stop one has the suffix.
            if path.endswith(START_STOP):
                matches.pushed[:] = False
            elif matches.pushed.any():
                matches.started[:] = False
            found |= matches.hold(launches, forest.any_thread)
    return found
