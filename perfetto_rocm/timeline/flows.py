"""One flow for each launched kernel or copy, and each edge. A shared id would chain them."""

from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import gather, group_rows
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, absent, concatenated
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.operators.labels import of_all_work
from perfetto_rocm.timeline.ids import Numbers


class WorkFlows(NamedTuple):
    """The fields are those of Slices."""

    flow_in: Ints
    flow_in_bounds: Ints
    flow_out: Ints
    flow_out_bounds: Ints


class Flows(NamedTuple):
    into_kernels: Ints
    into_copies: Ints
    out_of_calls: Ints
    call_bounds: Ints  # Call c starts the flows `out_of_calls[call_bounds[c]:call_bounds[c + 1]]`.
    into_calls: Ints
    target_bounds: Ints  # These do the same for `into_calls`. They are empty if there is no edge.
    # With --explain, these have the flows of the kernels and of the copies, in place of the first.
    of_work: tuple[WorkFlows, ...] = ()


def plan_flows(capture: Capture, numbers: Numbers) -> Flows:
    work = (capture.kernels, capture.copies)
    if not (len(capture.calls) or work[0].has("waited_for")):
        numbers.skip(sum(map(len, work)))
        none = absent(0)
        return Flows(none, none, none, none, none, none)
    launch = np.concatenate([table.launch for table in work])
    # Perfetto's flows follow time: one that points backwards is dropped or reversed.
    early = np.concatenate([table.start < table.launch_time for table in work]) & (launch != ABSENT)
    capture.notes.add(Note.EARLY_START, early)
    launch[early] = ABSENT
    sources = concatenated(launch, capture.edges.source)
    ids = numbers.take(len(sources))
    ids[sources == ABSENT] = ABSENT
    into_kernels, into_copies, of_edges = np.split(ids, [len(capture.kernels), len(launch)])
    rows, bounds = group_rows(sources, len(capture.calls))
    targets = group_rows(capture.edges.target, len(capture.calls)) if len(of_edges) else None
    into_calls, target_bounds = (of_edges[targets[0]], targets[1]) if targets else (of_edges,) * 2
    of_work = _with_waits(capture, ids[: len(launch)], numbers) if work[0].has("waited_for") else ()
    return Flows(
        into_kernels, into_copies, gather(ids, rows), bounds, into_calls, target_bounds, of_work
    )


def _with_waits(capture: Capture, launched: Ints, numbers: Numbers) -> tuple[WorkFlows, ...]:
    count, total = len(capture.kernels), len(launched)
    kernel, copy = (of_all_work(capture, f"awaited_{kind}") for kind in ("kernel", "copy"))
    sources = np.where(copy == ABSENT, kernel, copy + count)
    waiting = np.flatnonzero(sources != ABSENT)
    waits, has_launch = numbers.take(len(waiting)), np.flatnonzero(launched != ABSENT)
    into, into_bounds = group_rows(np.append(has_launch, waiting), total)
    out, out_bounds = group_rows(sources[waiting], total)
    ids = np.append(launched[has_launch], waits)[into]
    return tuple(
        WorkFlows(ids, into_bounds[own], waits[out], out_bounds[own])
        for own in (slice(count + 1), slice(count, None))
    )
