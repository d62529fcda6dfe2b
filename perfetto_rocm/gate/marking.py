"""Mark the kernels behind a regression, for the trace that `diff` writes."""

from collections.abc import Collection
from functools import partial

import numpy as np

from perfetto_rocm._native.nesting import add_down
from perfetto_rocm.analysis.measuring.earlier_work import (
    is_seen_from_its_start,
    launched_before_capture,
)
from perfetto_rocm.analysis.measuring.host import HostCalls
from perfetto_rocm.analysis.measuring.labels import labels_of, parents_of_module
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import group_launches
from perfetto_rocm.analysis.measuring.range_paths import DEEPEST, OUTSIDE, RangePaths, is_in_any
from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.gate.profile import range_names
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Mask


def mark_regressed(
    blamed: Collection[KernelName], options: MeasureOptions, capture: Capture
) -> None:
    """`blamed` names kernels, operators, modules or ranges, as `options.by` says."""
    column_named = partial(getattr, capture.kernels)
    if options.by == "kernel":
        codes, groups = group_launches(capture, options.by_shape)
        is_marked = np.array([group.kernel in blamed for group in groups], bool)[codes]
    elif options.by == "op":
        codes, labels = labels_of("op", column_named, capture.strings)
        is_marked = np.array([label in blamed for label in labels], bool)[codes]
    elif options.by == "module":
        codes, labels = labels_of("module", column_named, capture.strings)
        paths = {name.full for name in blamed}
        is_within = [bool(paths & {own.full, *parents_of_module(own.full)}) for own in labels]
        is_marked = np.array(is_within, bool)[codes]
    else:
        is_marked = _is_launched_in(blamed, RangePaths(capture, options), capture)
    if options.skips_earlier_work and not is_seen_from_its_start(capture):
        is_marked &= ~launched_before_capture(capture, HostCalls(capture))[0]
    capture.kernels.is_regressed = is_marked.astype(np.int32)


def _is_launched_in(blamed: Collection[KernelName], paths: RangePaths, capture: Capture) -> Mask:
    (rows, pushed_codes, pushed), (started_codes, started) = paths.pushed(), paths.started()
    forest, names = paths.forest, range_names([*pushed, *started, OUTSIDE])
    is_pushed_blamed, is_started_blamed = (
        np.array([names[path] in blamed for path in own], bool) for own in (pushed, started)
    )
    is_blamed = np.zeros(len(forest.pushed), bool)
    is_blamed[rows] = is_pushed_blamed[pushed_codes]
    launches = forest.launches(capture.kernels)
    owners = forest.owners(launches, DEEPEST)
    found: Mask = np.append(add_down(forest.parent, is_blamed) > 0, False)[owners]
    found |= is_in_any(forest.started.take(is_started_blamed[started_codes]), launches.time)
    if names[OUTSIDE] in blamed:
        found |= (owners == ABSENT) & ~is_in_any(forest.started, launches.time)
    return found
