"""All that `diff` needs of one run. A baseline stores these."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfetto_rocm.analysis import occupancy
from perfetto_rocm.analysis.by_range import RangeTimes
from perfetto_rocm.analysis.run import KernelName, Run, Work
from perfetto_rocm.analysis.spread import spreads
from perfetto_rocm.config import RESOURCES
from perfetto_rocm.model.columns import ABSENT, Ints
from perfetto_rocm.model.notes import Note

LEVELS = (0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1)
MEDIAN = LEVELS.index(0.5)
DOUBTFUL = (
    *(Note.RUNS, Note.PAUSED, Note.OTHER_THREADS, Note.UNPLACED),
    *(Note.SERIALISED, Note.PASSES_DIFFER, Note.PASS_MISSING),
)


class KernelUse(NamedTuple):
    launches: int
    total: int
    quantiles: list[int]  # At LEVELS.
    resources: list[int]
    # Its parts of the run's times, for when it is ignored. A range has none.
    alone: int = 0
    hidden: int = 0  # Beside other work.
    wait: int = 0  # Idle before its launches.
    counters: Mapping[str, float] = {}  # The mean for a launch.


@dataclass
class Profile:
    source: str
    gpus: list[tuple[str, str]]  # Product and architecture.
    totals: dict[str, int]  # By config.RUN_METRICS, as far as they were recorded.
    copies: dict[str, tuple[int, int]]  # Count and bytes, which may be ABSENT, by direction.
    syncs: dict[str, int]
    kernels: dict[KernelName, KernelUse]  # Or ranges, if it was measured by range.
    problems: list[str]
    warnings: list[str]
    left_out: frozenset[str]  # Of kernels and copies, by the `events` option.
    scopes: frozenset[str]  # All that have been applied to it, as JSON.


def profile_of(run: Run, source: str) -> Profile:
    work = run.work
    by_device = dict(occupancy.work_by_device(run))
    copies = {}
    for row, name in enumerate(run.directions):
        sizes = work.size[work.direction == row]
        copies[name] = len(sizes), ABSENT if ABSENT in sizes else int(sizes.sum(dtype=np.int64))
    times = [occupancy.occupancy(run, own) for own in by_device.values()]
    totals = {
        "kernel_time": int(
            (work.end - work.start)[(work.kernel != ABSENT) & ~work.is_warmup].sum()
        ),
        "copy_time": int((work.end - work.start)[work.kernel == ABSENT].sum()),
        "busy_time": sum(each.busy for each in times),
        "idle_time": sum(each.idle for each in times),
        "overlap": sum(each.overlap for each in times),
        "span": occupancy.span(run),
        "launches": int(np.count_nonzero(work.kernel != ABSENT)),
    }
    syncs: Counter[str] = Counter()
    if run.has_calls:
        totals |= {"sync_time": 0, "host_time": 0}
        for host in run.hosts:
            durations = host.calls.end - host.calls.start
            totals["sync_time"] += int(durations[host.is_sync].sum())
            totals["host_time"] += int(durations[host.is_hip & ~host.is_sync].sum())
            counts = np.bincount(host.codes[host.is_sync]).tolist()
            syncs.update({name: n for name, n in zip(host.names, counts, strict=False) if n})
        totals["syncs"] = syncs.total()
    agents = [agent for row in by_device if (agent := run.devices[row].agent)]
    gpus = sorted((agent.product, agent.arch) for agent in agents)
    mixed = [note for note in DOUBTFUL if note in run.notes.totals()]
    warnings = [*run.warnings, *(f"it has {run.notes.describe(note)}" for note in mixed)]
    notes, scope = run.notes.to_record(), run.measuring.scope
    scopes = {*notes.get("scoped", {}), *[json.dumps(scope.options())] * scope.selects}
    if "prefiltered" in notes and not scopes:
        scopes.add("that it was recorded with")
    left_out = frozenset(notes.get("excluded", {}).keys() & {"kernels", "copies"})
    uses = _uses_of_ranges(run.ranges) if run.ranges else _uses_of_kernels(run, by_device.values())
    return Profile(
        source,
        gpus,
        totals,
        copies,
        dict(syncs),
        uses,
        run.problems,
        warnings,
        left_out,
        frozenset(scopes),
    )


def _uses_of_kernels(run: Run, by_device: Iterable[Work]) -> dict[KernelName, KernelUse]:
    work, count = run.work, len(run.kernels)
    is_timed = (work.kernel != ABSENT) & ~work.is_warmup
    parts = [occupancy.own_parts(own, run.measuring.warmup, count) for own in by_device]
    alone, wait = sum(map(np.array, parts), np.zeros((2, count), np.int64)).tolist()
    counters: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for (row, name), spread in run.counters.items():
        counters[row][name] = spread.mean
    return {
        run.kernels[row]: KernelUse(
            launches,
            total,
            quantiles,
            run.resources[row],
            alone[row],
            total - alone[row],
            wait[row],
            counters[row],
        )
        for row, launches, total, quantiles in _rows(
            work.kernel[is_timed], (work.end - work.start)[is_timed]
        )
    }


def _uses_of_ranges(ranges: RangeTimes) -> dict[KernelName, KernelUse]:
    """An occurrence counts as a launch."""
    columns, pushed = ranges.columns(), {it.text for it in ranges.paths if it.kind != "start"}
    names = [
        it.text + " (start/stop)" * (it.kind == "start" and it.text in pushed)
        for it in ranges.paths
    ]
    return {
        KernelName(names[row], names[row]): KernelUse(
            count, total, quantiles, [ABSENT] * len(RESOURCES)
        )
        for row, count, total, quantiles in _rows(columns["path"], columns["total"])
        if total
    }


def _rows(groups: Ints, times: Ints) -> Iterator[tuple[int, int, int, list[int]]]:
    found = spreads(groups, times, LEVELS)
    columns = (*found[:3], np.rint(found.quantiles).astype(np.int64))
    return zip(*(each.tolist() for each in columns), strict=True)
