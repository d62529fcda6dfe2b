"""All that `diff` needs of one run. A baseline stores these."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from perfetto_rocm.analysis.busy_time import BusyTime
from perfetto_rocm.analysis.copies import CopyTimes
from perfetto_rocm.analysis.counters import CounterReadings
from perfetto_rocm.analysis.findings import Findings
from perfetto_rocm.analysis.host_time import HostTime
from perfetto_rocm.analysis.kernel_limits.launches import LaunchShapes
from perfetto_rocm.analysis.kernel_parts import KernelParts, Part
from perfetto_rocm.analysis.kernels import KernelTimes
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.durations import Durations, Spread
from perfetto_rocm.analysis.measuring.labels import module_label, operator_label
from perfetto_rocm.analysis.measuring.range_paths import RangePath
from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.analysis.modules import MISSING, ModuleTimes
from perfetto_rocm.analysis.operators import UNLABELLED_REPLAYS, OperatorTimes
from perfetto_rocm.analysis.ranges import RangeTimes
from perfetto_rocm.analysis.replays import PARTIAL, WHOLE, GraphReplays
from perfetto_rocm.analysis.soundness import Soundness
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.options.choices import RESOURCES

LEVELS = (0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1)
MEDIAN = LEVELS.index(0.5)
MOST_RELATED = 8
LEAST_SHARE = 0.02  # A main kernel has this share of the kernel time.
LEAST_TIME_LOST = 0.001  # A smaller kernel fails only if it loses this share of it.
DOUBTFUL = (
    *(Note.RUNS, Note.PAUSED, Note.OTHER_THREADS, Note.UNPLACED),
    *(Note.SERIALISED, Note.PASSES_DIFFER, Note.PASS_MISSING),
)


class KernelUse(NamedTuple):
    launches: int
    total: int
    quantiles: list[int]  # They are at LEVELS.
    resources: list[int]
    # These three are its parts of the run's times, for when it is ignored. A range has none.
    alone: int = 0
    hidden: int = 0  # It ran beside other work for this long.
    wait: int = 0  # The GPU was idle for this long before its launches.
    counters: Mapping[str, float] = {}  # Each is the mean for a launch.
    mean_grid: float = ABSENT  # This counts the work-items of a launch.
    # These name a kernel's operators, or the kernels of an operator or module, the longest first.
    related: Sequence[str] = ()
    # These two complete its Part. A baseline of format 1 has no `kernel_launches`.
    copy_time: int = 0
    kernel_launches: int = ABSENT

    @property
    def own_kernel_time(self) -> int:
        return self.alone + self.hidden - self.copy_time


@dataclass
class Profile:
    source: str
    gpus: list[tuple[str, str]]  # Each has its product and architecture.
    totals: dict[str, int]  # The keys are those RUN_METRICS that were recorded.
    copies: dict[str, tuple[int, int]]  # Count and bytes, which may be ABSENT, by direction.
    syncs: dict[str, int]
    kernels: dict[KernelName, KernelUse]  # With --by, these are ranges, operators or modules.
    problems: list[str]
    warnings: list[str]
    left_out: frozenset[str]  # "kernels" or "copies" by the `events` option; "cut" for parts.
    scopes: frozenset[str]  # Each scope that was applied to it is here as JSON.
    unknown_sizes: dict[str, int] = field(default_factory=dict)  # This counts copies by direction.
    # Each graph has how often it ran whole, and how often in part.
    replays: dict[str, list[int]] = field(default_factory=dict)
    # With autograd threads and a scope by ranges, this says whether it kept the backward pass.
    has_backward: bool | None = None
    ranks: list[int] | None = None  # Each process that ran kernels has one, which may be ABSENT.
    joins_runs: bool = False  # Several recorded runs were taken together.
    lost_launches: int = 0  # Their call or dispatch id is there, and their kernel is not.
    copy_calls_without_work: int | None = None  # It is None if the run has no HIP calls.
    # GPU events from before the capture began, which are left out. None: any such are still in.
    earlier_work: int | None = None
    # Each kind of finding has its ceiling. This is None until a diff needs it, as it takes time.
    ceilings: dict[str, int] | None = None
    waves_per_simd: dict[KernelName, int] = field(default_factory=dict)  # Some may be unknown.

    @property
    def copy_count(self) -> int:
        return sum(count for count, _ in self.copies.values())

    @cached_property
    def has_counters(self) -> bool:
        return any(use.counters for use in self.kernels.values())

    @property
    def chooses_kernels(self) -> bool:
        return any("kernel_include" in _options_in(scope) for scope in self.scopes)


PROFILE_ANALYSES: tuple[type[Analysis], ...] = (
    Soundness,
    HostTime,
    BusyTime,
    KernelTimes,
    KernelParts,
    LaunchShapes,
    RangeTimes,
    OperatorTimes,
    ModuleTimes,
    CounterReadings,
    CopyTimes,
    GraphReplays,
)


def profile_of(run: Measurements, source: str) -> Profile:
    gpus, host, soundness, scope = (
        run[BusyTime].gpus,
        run[HostTime],
        run[Soundness],
        run.options.scope,
    )
    totals = {
        "kernel_time": run[KernelTimes].total_time,
        "copy_time": run[CopyTimes].total_time,
        "busy_time": sum(gpu.busy for gpu in gpus.values()),
        "idle_time": sum(gpu.idle for gpu in gpus.values()),
        "overlap": sum(gpu.overlap for gpu in gpus.values()),
        "span": run[BusyTime].span,
        "launches": run[KernelTimes].launches,
    }
    if host.has_calls:
        totals |= {
            "sync_time": host.sync_time,
            "host_time": host.other_time,
            "syncs": host.syncs.total(),
        }
    copies, replays = run[CopyTimes].durations.spreads(()), run[GraphReplays].counts
    unsized = {
        name: spread.count - run[CopyTimes].sized_count[name] for name, spread in copies.items()
    }
    noted = run.notes.totals()
    doubts = [run.notes.describe(note) for note in DOUBTFUL if note in noted]
    doubts += [UNLABELLED_REPLAYS] * run[OperatorTimes].has_unlabelled_replays
    notes = run.notes.to_record()
    scopes = {*notes.get("scoped", {}), *[json.dumps(scope.options())] * scope.is_set}
    if "prefiltered" in notes and not scopes:
        scopes.add("that it was recorded with")
    left_out = notes.get("excluded", {}).keys() & {"kernels", "copies"} | notes.keys() & {"cut"}
    earlier_work = noted.get(Note.EARLIER_WORK, 0)
    return Profile(
        source=source,
        gpus=sorted((gpu.agent.product, gpu.agent.arch) for gpu in gpus if gpu.agent),
        totals=totals,
        copies={
            name: (spread.count, run[CopyTimes].bytes_of(name)) for name, spread in copies.items()
        },
        syncs=dict(host.syncs),
        kernels=USES[run.options.by](run),
        problems=[*soundness.problems(run), *_missing_labels(run)],
        warnings=[*soundness.warnings(run), *doubts],
        left_out=frozenset(left_out),
        scopes=frozenset(map(_comparable, scopes)),
        unknown_sizes={name: count for name, count in unsized.items() if count},
        replays={
            graph: [count, replays[graph, PARTIAL]]
            for (graph, kind), count in replays.items()
            if kind == WHOLE
        },
        has_backward=_has_backward(run, scopes),
        ranks=sorted(soundness.ranks.elements()),
        joins_runs=Note.RUNS in noted,
        lost_launches=soundness.lost_launches,
        copy_calls_without_work=host.copy_calls_without_work if host.has_calls else None,
        earlier_work=earlier_work if run.options.skips_earlier_work else None,
        ceilings=ceilings_of(run) if Findings in run.analyses else None,
        waves_per_simd=run[LaunchShapes].waves_per_simd() if run.options.by == "kernel" else {},
    )


def ceilings_of(run: Measurements) -> dict[str, int]:
    found = Counter[str]()
    for finding in run[Findings].ranked(run):
        found[finding["kind"]] += finding["ceiling_ns"]
    return dict(found)


def _options_in(scope: str) -> dict[str, object]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(scope))
    return {}


def _comparable(scope: str) -> str:
    """`thread` and `auto` differ only for autograd's threads, which `has_backward` is for."""
    options = _options_in(scope)
    return json.dumps(options) if options.pop("range_threads", None) == "thread" else scope


def _has_backward(run: Measurements, scopes: set[str]) -> bool | None:
    ranged = [
        options
        for options in map(_options_in, scopes)
        if options.keys() & {"range_include", "range_exclude"}
    ]
    if not (ranged and run[HostTime].has_autograd):
        return None
    return all(options.get("range_threads") != "thread" for options in ranged)


def _uses_of_kernels(run: Measurements) -> dict[KernelName, KernelUse]:
    parts, kernels = run[KernelParts].totals(), run[KernelTimes]
    counters: defaultdict[KernelName, dict[str, float]] = defaultdict(dict)
    for (kernel, name), readings in run[CounterReadings].readings.items():
        counters[kernel][name] = readings.mean
    times = run[OperatorTimes].kernel_times.items()
    operators = _longest((kernel, operator.name, time) for (operator, kernel), time in times)
    return {
        kernel: KernelUse(
            *_rounded(spread),
            kernels.resources[kernel],
            counters=counters[kernel],
            mean_grid=kernels.mean_grid(kernel),
            related=operators[kernel],
            **parts[kernel]._asdict(),
        )
        for kernel, spread in kernels.durations.spreads(LEVELS).items()
    }


def range_names(paths: Collection[RangePath]) -> dict[RangePath, KernelName]:
    """A start/stop range gets a suffix if a push/pop range has its name."""
    pushed = {path.text for path in paths if path.kind != "start"}
    return {
        path: KernelName(name, name)
        for path in paths
        for name in [path.text + " (start/stop)" * (path.kind == "start" and path.text in pushed)]
    }


def _uses_of_ranges(run: Measurements) -> dict[KernelName, KernelUse]:
    """An occurrence counts as a launch."""
    names = range_names(run[RangeTimes].durations.rows)
    return {
        names[path]: KernelUse(*_rounded(spread), [ABSENT] * len(RESOURCES))
        for path, spread in run[RangeTimes].durations.spreads(LEVELS).items()
        if spread.total
    }


def _uses_of_operators(run: Measurements) -> dict[KernelName, KernelUse]:
    operators = run[OperatorTimes]
    kernels = (
        (own.label, kernel.short, time) for (own, kernel), time in operators.kernel_times.items()
    )
    uses = _uses_of_calls(operators.durations.regrouped(lambda own: own.label), _longest(kernels))
    return _with_parts(uses | _rest(operator_label(None), operators.unattributed), run)


def _uses_of_modules(run: Measurements) -> dict[KernelName, KernelUse]:
    modules = run[ModuleTimes]
    kernels = (
        (module_label(own), kernel.short, time)
        for (own, kernel), time in modules.kernel_times.items()
    )
    uses = _uses_of_calls(modules.durations.regrouped(module_label), _longest(kernels))
    rest = _rest(module_label(None), run[OperatorTimes].work_time - modules.self_time.total())
    return _with_parts(uses | rest, run)


def _with_parts(
    uses: dict[KernelName, KernelUse], run: Measurements
) -> dict[KernelName, KernelUse]:
    """A module that only calls others has no part of its own."""
    parts = run[KernelParts].totals()
    return {name: use._replace(**parts.get(name, Part())._asdict()) for name, use in uses.items()}


def _uses_of_calls(
    durations: Durations[KernelName], kernels: Mapping[KernelName, list[str]]
) -> dict[KernelName, KernelUse]:
    """A call counts as a launch."""
    return {
        name: KernelUse(*_rounded(spread), [ABSENT] * len(RESOURCES), related=kernels[name])
        for name, spread in durations.spreads(LEVELS).items()
        if spread.total
    }


def _rest(name: KernelName, time: int) -> dict[KernelName, KernelUse]:
    use = KernelUse(1, time, [time] * len(LEVELS), [ABSENT] * len(RESOURCES))
    return {name: use} if time else {}


def _longest(times: Iterable[tuple[KernelName, str, int]]) -> defaultdict[KernelName, list[str]]:
    found: defaultdict[KernelName, Counter[str]] = defaultdict(Counter)
    for subject, name, time in times:
        found[subject][name] += time
    return defaultdict(
        list,
        {key: [name for name, _ in own.most_common(MOST_RELATED)] for key, own in found.items()},
    )


def _missing_labels(run: Measurements) -> list[str]:
    by = run.options.by
    found = run[OperatorTimes].durations.rows if by == "op" else run[ModuleTimes].durations.rows
    return [f"none of its GPU work has {MISSING[by]}"] if by in MISSING and not found else []


USES = {
    "kernel": _uses_of_kernels,
    "range": _uses_of_ranges,
    "op": _uses_of_operators,
    "module": _uses_of_modules,
}


def _rounded(spread: Spread) -> tuple[int, int, list[int]]:
    return spread.count, spread.total, list(map(round, spread.quantiles))
