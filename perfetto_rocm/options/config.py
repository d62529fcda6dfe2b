"""Every option, declared once.

The flags, the keys of config files, the environment variables, Python's keywords and
docs/reference/options.md all follow from the fields below. Code reads an option as that field.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeAlias

from perfetto_rocm.options import values
from perfetto_rocm.options.choices import (
    BREAKDOWNS,
    EVENT_KINDS,
    GROUPINGS,
    KERNEL_NAMES,
    RANGE_THREADS,
    STREAM_WAYS,
    TRACE_KINDS,
)
from perfetto_rocm.options.option import Alias, Option, ValueType, Variable, declared_in
from perfetto_rocm.options.table_types import (
    COUNTER_BUDGETS,
    KERNEL_ALIASES,
    KERNEL_BUDGETS,
    METRIC_LIST,
    PEAK_TABLE,
    RUN_BUDGETS,
)
from perfetto_rocm.options.topics import (
    COMPARING_RUNS,
    COUNTERS,
    FAILING,
    JOURNALS,
    MANY_INPUTS,
    MATCHING,
    MEASURING,
    MEASURING_RUNS,
    PLANNING,
    PRIVACY,
    READING_CAPTURES,
    RECORDING,
    RERUNNING,
    SAMPLING,
    SCOPE,
    SPLITTING,
    TRACE,
    WINDOWS,
    WORKERS,
)
from perfetto_rocm.options.value_types import (
    EVENTS,
    MOMENT,
    NAME_LIST,
    PATTERNS,
    RANGES,
    SIZE,
    SWITCH,
    count_from,
    numbers_from,
    one_of,
    path_of,
    some_of,
    time_up_to,
)

StrPath: TypeAlias = str | os.PathLike[str]

FALSE_WORDS = ("0", "off", "false", "no", "n", "f")
SELECTING_COUNTERS = (*READING_CAPTURES, "counters plan")


def _regex_alias(way: str) -> Alias:
    about = "the same, by any part of the name, as in rocprofv3"
    return Alias(f"--kernel-{way}-regex", about, "search:{}", "REGEX")


class Scope(NamedTuple):
    """The options that choose events."""

    range_include: Annotated[
        tuple[str, ...],
        Option(
            SCOPE,
            RANGES,
            "keep only what is in these ROCTx ranges, operators or modules: step/attn, 'layer*'",
            flags=("--range-include", "--roctx-include"),
        ),
    ] = ()
    range_exclude: Annotated[
        tuple[str, ...],
        Option(
            SCOPE,
            RANGES,
            "leave out what is in these; it beats --range-include",
            flags=("--range-exclude", "--roctx-exclude"),
        ),
    ] = ()
    range_occurrence: Annotated[
        values.Spans | None,
        Option(
            SCOPE,
            numbers_from(1),
            "keep only these occurrences of --range-include in each process, from 1",
        ),
    ] = None
    range_threads: Annotated[
        str,
        Option(
            SCOPE,
            one_of(RANGE_THREADS),
            "whose launches a push/pop range covers; auto is its own thread's, and those of the "
            "PyTorch backward pass that it calls",
        ),
    ] = "auto"
    kernel_include: Annotated[
        tuple[str, ...],
        Option(SCOPE, PATTERNS, "keep only these kernels", aliases=(_regex_alias("include"),)),
    ] = ()
    kernel_exclude: Annotated[
        tuple[str, ...],
        Option(SCOPE, PATTERNS, "leave out these kernels", aliases=(_regex_alias("exclude"),)),
    ] = ()
    dispatch_range: Annotated[
        values.Spans | None,
        Option(SCOPE, numbers_from(0), "only the kernel launches with these dispatch ids"),
    ] = None
    kernel_iteration_range: Annotated[
        values.Spans | None, Option(SCOPE, numbers_from(1), "only these launches of each kernel")
    ] = None
    start: Annotated[
        values.Moment | None,
        Option(SCOPE, MOMENT, "from 1.5s after the first event, 25%, or a marker's name"),
    ] = None
    end: Annotated[
        values.Moment | None, Option(SCOPE, MOMENT, "up to this time, written as for --start")
    ] = None
    gpu: Annotated[
        values.Spans | None, Option(SCOPE, numbers_from(0), "only the work of these GPUs")
    ] = None
    stream: Annotated[
        values.Spans | None, Option(SCOPE, numbers_from(0), "only the work of these streams")
    ] = None
    ranks: Annotated[
        values.Spans | None, Option(SCOPE, numbers_from(0), "only these ranks of the job")
    ] = None

    @property
    def is_timed(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def has_ranges(self) -> bool:
        return bool(self.range_include or self.range_exclude)

    @property
    def is_set(self) -> bool:
        return self._replace(range_threads="auto") != Scope()

    def options(self) -> dict[str, Any]:
        """Return the options that are set, as a config file would have them."""
        defaults = Scope()._asdict()
        return {
            key: values.written(value)
            for key, value in self._asdict().items()
            if value != defaults[key]
        }


class CounterOptions(NamedTuple):
    """The options that choose hardware counters and metrics."""

    counters: Annotated[
        tuple[str, ...],
        Option(
            COUNTERS, NAME_LIST, "counters of each kernel, such as SQ_WAVES", SELECTING_COUNTERS
        ),
    ] = ()
    metrics: Annotated[
        tuple[str, ...],
        Option(
            COUNTERS,
            NAME_LIST,
            "metrics of each kernel: names, ids, sets such as cache, or all",
            SELECTING_COUNTERS,
        ),
    ] = ()
    blocks: Annotated[
        tuple[str, ...],
        Option(
            PLANNING,
            NAME_LIST,
            "hardware blocks such as TCC, or panels such as 17",
            flags=("--block",),
        ),
    ] = ()
    counter_input: Annotated[
        str | None, Option(PLANNING, path_of("FILE"), "the counters of an input file of rocprofv3")
    ] = None
    definitions: Annotated[
        tuple[str, ...],
        Option(
            COUNTERS,
            ValueType(values.paths, "FILE", repeats=True),
            "more definitions: the SDK's YAML, or your own TOML",
        ),
    ] = ()
    analysis_configs: Annotated[
        str | None, Option(COUNTERS, path_of("DIR"), "the metrics of rocprofiler-compute")
    ] = None
    arch: Annotated[
        str | None,
        Option(COUNTERS, ValueType(values.word, "ARCH"), "the GPU's architecture, such as gfx942"),
    ] = None
    priority: Annotated[
        tuple[str, ...], Option(PLANNING, NAME_LIST, "metrics whose counters must stay in one pass")
    ] = ()
    all_whole: Annotated[
        bool, Option(PLANNING, SWITCH, "keep each metric's counters in one pass, if they fit")
    ] = False
    sample_counters: Annotated[
        tuple[str, ...], Option(SAMPLING, NAME_LIST, "counters or metrics of each GPU to sample")
    ] = ()
    sample_interval: Annotated[
        float, Option(SAMPLING, ValueType(values.interval, "TIME"), "the time between samples")
    ] = 0.001

    @property
    def per_dispatch(self) -> bool:
        """Return whether values are asked for each kernel dispatch."""
        return bool(self.counters or self.metrics or self.blocks or self.counter_input)


class Config(NamedTuple):
    scope: Scope = Scope()
    counting: CounterOptions = CounterOptions()
    files: tuple[str, ...] = ()  # No output may replace these files, which options came from.

    group_by: Annotated[
        str,
        Option(
            TRACE,
            one_of(GROUPINGS),
            "a track for each HIP stream or for each HSA queue",
            aliases=(Alias("--group-by-queue", "the same as --group-by queue", "queue"),),
            variables=(
                Variable("PERFETTO_ROCM_GROUP_BY", "`stream` or `queue`"),
                Variable(
                    "ROCPROFSYS_ROCM_GROUP_BY_QUEUE",
                    f"by stream if it is one of {', '.join(FALSE_WORDS)}; else by queue",
                    lambda text: "stream" if text.lower() in FALSE_WORDS else "queue",
                ),
            ),
        ),
    ] = "stream"
    kernel_names: Annotated[
        str, Option(TRACE, one_of(KERNEL_NAMES), "the name that a kernel's slice shows")
    ] = "short"
    events: Annotated[
        tuple[str, ...],
        Option(
            TRACE,
            EVENTS,
            f"keep only these of: {', '.join(EVENT_KINDS)}; no_python drops Python's frames",
        ),
    ] = EVENT_KINDS
    explain: Annotated[
        bool,
        Option(
            TRACE,
            SWITCH,
            "also draw the critical path, the findings and waits",
            ("convert", "open"),
        ),
    ] = False
    keep_environment: Annotated[
        bool,
        Option(
            PRIVACY,
            SWITCH,
            "also store command-line arguments and environments, which may hold secrets",
        ),
    ] = False
    jobs: Annotated[
        int | None,
        Option(WORKERS, count_from(1), "cores to use (default: all)", flags=("-j", "--jobs")),
    ] = None
    spill_above: Annotated[
        int | None,
        Option(
            WORKERS,
            SIZE,
            "memory for a process's events; the rest is in TMPDIR (default: 128MB)",
            (*WORKERS.commands, "merge"),
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        Option(
            WORKERS,
            path_of("ADDRESS"),
            "work on this Dask cluster: tcp://HOST:PORT, or its scheduler file",
            ("convert", *MEASURING_RUNS),
        ),
    ] = None
    align: Annotated[
        values.Alignment,
        Option(
            MANY_INPUTS,
            ValueType(values.alignment, "HOW"),
            "hosts' clocks: auto (default), wall, collectives, marker:NAME, HOST=1.5ms or none",
        ),
    ] = values.Alignment()
    graph_capture: Annotated[
        tuple[str, ...],
        Option(
            MANY_INPUTS,
            ValueType(values.paths, "PATH", repeats=True),
            "the trace in which the replayed graphs were captured, which names their operators",
        ),
    ] = ()
    keep_going: Annotated[
        bool, Option(MANY_INPUTS, SWITCH, "skip and list the inputs that cannot be read")
    ] = False

    split_by: Annotated[
        values.Split | None,
        Option(
            SPLITTING,
            ValueType(values.split, "rank|host|time[:2s]"),
            "write several traces, and OUT.index.json",
        ),
    ] = None
    max_size: Annotated[
        int | None,
        Option(
            SPLITTING,
            SIZE,
            "the most for one trace, such as 200MB: convert splits, and open shows an overview",
            ("convert", "open"),
        ),
    ] = None
    overview: Annotated[bool, Option(SPLITTING, SWITCH, "write a small trace of the whole job")] = (
        False
    )

    trace: Annotated[
        tuple[str, ...],
        Option(RECORDING, some_of(TRACE_KINDS), f"record only these of: {', '.join(TRACE_KINDS)}"),
    ] = TRACE_KINDS
    sdk: Annotated[
        str | None,
        Option(
            RECORDING,
            path_of("PATH"),
            "librocprofiler-sdk.so, its folder, or a ROCm installation",
            ("record", "diff", "doctor", "counters plan", "counters list"),
        ),
    ] = None
    streams_from: Annotated[
        str, Option(RECORDING, one_of(STREAM_WAYS), "how to learn a launch's stream")
    ] = "auto"
    delay: Annotated[
        float, Option(WINDOWS, time_up_to(10_000), "start recording after this long, such as 90s")
    ] = 0
    duration: Annotated[
        float,
        Option(
            WINDOWS, time_up_to(10_000), "stop each window after this long; the program runs on"
        ),
    ] = 0
    paused: Annotated[bool, Option(WINDOWS, SWITCH, "wait for `control JOURNALS start`")] = False
    journal_dir: Annotated[
        str | None,
        Option(
            JOURNALS,
            path_of("DIR"),
            "write the journals under DIR, and keep them",
            ("record", "diff"),
        ),
    ] = None
    max_journal_size: Annotated[
        int | None, Option(JOURNALS, SIZE, "a limit for each process, such as 2GiB")
    ] = None
    flush_period: Annotated[
        float, Option(JOURNALS, time_up_to(1), "how often journals are written")
    ] = 0.1
    stall_limit: Annotated[
        float, Option(JOURNALS, time_up_to(1), "how long to wait for a stuck disk")
    ] = 5.0

    # For the next four, None means what a baseline has, or else the default.
    warmup: Annotated[
        int | None, Option(MEASURING, count_from(0), "leave out each kernel's first N launches")
    ] = None
    by: Annotated[
        str | None,
        Option(
            MEASURING,
            one_of(BREAKDOWNS),
            "time for each kernel (default), path of ROCTx ranges, operator or nn.Module; "
            "a summary also takes phase, of training, and rank: who waits for whom",
            ("summary", *COMPARING_RUNS),
        ),
    ] = None
    by_shape: Annotated[
        bool | None,
        Option(MEASURING, SWITCH, "tell apart the shapes of launches and of operators' inputs"),
    ] = None
    collectives: Annotated[
        tuple[str, ...] | None,
        Option(
            MEASURING,
            PATTERNS,
            "kernels that count as collectives (default: those of RCCL, PyTorch and vLLM)",
            ("summary", "kernels"),
        ),
    ] = None
    peaks: Annotated[
        Mapping[str, float],
        Option(
            MEASURING,
            PEAK_TABLE,
            "a GPU's peak a second, in place of the published one, such as bf16=980T or memory=4T",
            ("summary", "kernels"),
            flags=("--peak",),
        ),
    ] = {}

    runs: Annotated[
        int | None,
        Option(RERUNNING, count_from(1), "record each command at least N times (default: 5)"),
    ] = None
    max_runs: Annotated[
        int | None,
        Option(
            RERUNNING, count_from(1), "add runs until the verdict is clear, up to N (default: 30)"
        ),
    ] = None
    threshold: Annotated[
        float | None,
        Option(
            FAILING,
            ValueType(values.percentage, "PERCENT"),
            "the least rise in time that fails (default: 10%; 2% with several fresh runs a side)",
        ),
    ] = None
    budgets: Annotated[
        Mapping[str, values.Allowance],
        Option(
            FAILING,
            RUN_BUDGETS,
            "the rise allowed in a run's metric, such as span=5% or syncs=2",
            flags=("--budget",),
        ),
    ] = {}
    kernel_budgets: Annotated[
        Mapping[str, Mapping[str, values.Allowance]],
        Option(
            FAILING,
            KERNEL_BUDGETS,
            "the rise allowed in some kernels' time, such as 'gemm*=5%'",
            flags=("--kernel-budget",),
        ),
    ] = {}
    counter_budgets: Annotated[
        Mapping[str, float],
        Option(
            FAILING,
            COUNTER_BUDGETS,
            "the change allowed in each kernel's mean, such as SQ_WAVES=5% or l2_hit_rate=-2%",
            flags=("--counter-budget",),
        ),
    ] = {}
    gate_scratch: Annotated[
        bool,
        Option(
            FAILING, SWITCH, "fail if a kernel uses more scratch memory, as when registers spill"
        ),
    ] = False
    allow_other_gpu: Annotated[
        bool, Option(FAILING, SWITCH, "compare runs from different GPU models")
    ] = False
    strict: Annotated[bool, Option(FAILING, SWITCH, "exit 3 if the verdict is inconclusive")] = True
    ignore: Annotated[tuple[str, ...], Option(MATCHING, PATTERNS, "kernels that do not count")] = ()
    ignore_metrics: Annotated[
        tuple[str, ...],
        Option(
            MATCHING, METRIC_LIST, "a run's metrics that do not count", flags=("--ignore-metric",)
        ),
    ] = ()
    aliases: Annotated[
        Mapping[str, tuple[str, ...]],
        Option(MATCHING, KERNEL_ALIASES, "two patterns that are one kernel", flags=("--alias",)),
    ] = {}
    per_launch: Annotated[
        bool,
        Option(
            MATCHING, SWITCH, "compare time per launch and not counts, for loops of a fixed time"
        ),
    ] = False


OPTIONS = declared_in(Config, Scope, CounterOptions)
