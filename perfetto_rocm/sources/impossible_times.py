"""Find times that a profiler wrote and no GPU can have had. One would ruin every total."""

import numpy as np

from perfetto_rocm._native.joins import factorize, group_rows
from perfetto_rocm.model.capture import TIMED_TABLES, Capture
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, holds_for_any, lexical_order, unique
from perfetto_rocm.model.events import CallKind, Copies, GpuWork, Kernels

SECOND = 10**9
# Clocks count from the boot or from 1970, so a start of 0 is false if all other events are over a
# minute later.
LONG_AFTER_ZERO, SPANS_AFTER_ZERO = 60 * SECOND, 100
WORST_CLOCK_SKEW, LONGEST_WAIT = SECOND, 365 * 24 * 3600 * SECOND
# Neighbours on a stream do overlap a little, and a graph's branches wholly.
LEAST_OVERSHOOT, TIMES_THE_USUAL, FEWEST_TO_COMPARE, MANY_SUCCESSORS = 100_000, 10, 3, 10


def false_starts(capture: Capture) -> dict[str, Mask]:
    """Return the events whose start was never really recorded, for each table that has any."""
    tables = {name: getattr(capture, name) for name in TIMED_TABLES if len(getattr(capture, name))}
    found = {}
    if any(table.start[0] == 0 for table in tables.values()) and _is_far_from_zero(capture):
        found = {name: table.start == 0 for name, table in tables.items()}
        if "calls" in found:  # A range around all else may be what the times count from.
            last = max(int(table.start[-1]) for table in tables.values())
            found["calls"] &= (capture.calls.kind == CallKind.CALL) | (capture.calls.end < last)
    for name in ("kernels", "copies"):
        if name in tables and tables[name].has("launch_time"):
            found[name] = found.get(name, np.False_) | _far_from_launch(tables[name])
    return {name: rows for name, rows in found.items() if rows.any()}


def false_ends(work: Kernels | Copies) -> Mask:
    """A stream runs one thread's launches in order, so none can outlast those after it.

    As some may be launched in any order, and a clock may be coarse, it must also take far longer
    than is usual for it, and than there was room for before the next began.
    """
    found = np.zeros(len(work), bool)
    if not holds_for_any(
        lambda end, start: end - start >= LEAST_OVERSHOOT, work.end[:-1], work.start[1:]
    ):
        return found
    place = work.agent if isinstance(work, Kernels) else work.dst_agent
    lanes, firsts = factorize(place, work.stream_id, work.queue_id, work.thread)
    lanes[(work.stream_id == ABSENT) | (work.end < work.start)] = ABSENT
    rows, bounds = group_rows(lanes, len(firsts))
    outlasts = (work.end[rows[:-1]] - work.end[rows[1:]] >= LEAST_OVERSHOOT) & (
        lanes[rows[:-1]] == lanes[rows[1:]]
    )
    suspects = np.flatnonzero(outlasts)
    for lane in unique(lanes[rows[suspects]]).tolist():
        first, past = bounds[lane : lane + 2]
        own = suspects[slice(*suspects.searchsorted([first, past]))] - first
        _judge_lane(work, rows[first:past], own, found)
    return found


def _judge_lane(work: Kernels | Copies, rows: Ints, suspects: Ints, found: Mask) -> None:
    """`suspects` are places in `rows`, which are one lane's."""
    ends, ids, lengths = work.end[rows], work.corr_id[rows], work.end[rows] - work.start[rows]
    past = work.start[rows].searchsorted(ends[suspects])
    # Work that shares its launch is of one graph, or the pieces of one copy.
    is_overtaken = (ids[past - 1] != ids[suspects]) | (ids[suspects] == ABSENT)
    room = work.start[rows[suspects + 1]] - work.start[rows[suspects]]
    is_overtaken &= lengths[suspects] // TIMES_THE_USUAL >= room
    alike = (work.symbol,) if isinstance(work, Kernels) else (work.name, work.size)
    kinds = factorize(*(column[rows] for column in alike))[0]
    counts = np.bincount(kinds)
    medians = lengths[lexical_order((lengths, kinds))][np.cumsum(counts) - counts // 2 - 1]
    is_unusual = np.where(
        counts[kinds[suspects]] >= FEWEST_TO_COMPARE,
        lengths[suspects] // TIMES_THE_USUAL >= medians[kinds[suspects]],
        # Some profilers put all work of an unknown stream on stream 0, with its queue.
        (past - suspects > MANY_SUCCESSORS) & (work.stream_id[rows[0]] > 0),
    )
    found[rows[suspects[is_overtaken & is_unusual]]] = True


def _is_far_from_zero(capture: Capture) -> bool:
    starts = [getattr(capture, name).start for name in TIMED_TABLES]
    later = [column[column > 0] for column in starts if len(column) and column[-1] > 0]
    if not later:
        return False
    first = min(int(column[0]) for column in later)
    span = capture.bounds[1] - first
    return first >= LONG_AFTER_ZERO or first >= max(SECOND, SPANS_AFTER_ZERO * span)


def _are_far_apart(launch_time: Ints, start: Ints) -> Mask:
    wait = start - launch_time
    is_far: Mask = (launch_time > 0) & ((wait < -WORST_CLOCK_SKEW) | (wait > LONGEST_WAIT))
    return is_far


def _far_from_launch(work: GpuWork) -> Mask:
    """Find work that starts impossibly far from both its launch and all other work."""
    if not holds_for_any(_are_far_apart, work.launch_time, work.start):
        return np.zeros(len(work), bool)
    is_far = _are_far_apart(work.launch_time, work.start)
    others = work.start[(work.launch_time > 0) & ~is_far]
    if len(others) < np.count_nonzero(is_far):  # The GPU only has another clock than the host.
        return np.zeros(len(work), bool)
    is_far &= (others[0] - work.start > WORST_CLOCK_SKEW) | (work.start - others[-1] > LONGEST_WAIT)
    return is_far
