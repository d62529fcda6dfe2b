"""The report of `diff`: the verdict and its causes first, then all that was compared."""

from collections import defaultdict
from typing import Literal

from perfetto_rocm.analysis.measuring.labels import parents_of_module
from perfetto_rocm.counters.names import is_metric
from perfetto_rocm.gate.results import CheckResult, DiffResult, MatchedKernel
from perfetto_rocm.options.choices import RESOURCES
from perfetto_rocm.reports.differences import NOUNS, describe_difference
from perfetto_rocm.reports.document import (
    Block,
    Bullets,
    Line,
    Name,
    Paragraph,
    Section,
    Title,
    first_lines,
    table,
)
from perfetto_rocm.support.numbers import amount, counted, percent

MOST_LINES, MOST_NAMED = 5, 3
UNLIKE = "Warnings and differences:"
UNMATCHED = "those count only in the totals; if one was renamed, give --alias OLD=NEW"
REMARKS = {
    "work": "the work changed",
    "scratch": "scratch memory rose",
    "machine": "the GPUs differ",
}
LABELS = {
    "time": "time",
    "launch_time": "median launch",
    "kernel_time": "kernel time",
    "copy_time": "copy time",
    "busy_time": "GPU busy time",
    "idle_time": "GPU idle time",
    "overlap": "overlap",
    "span": "span",
    "sync_time": "time in synchronising calls",
    "host_time": "time in other HIP calls",
    "launches": "launches",
    "syncs": "synchronising calls",
    "copies": "copies",
    "copy_bytes": "bytes copied",
    "vgprs": "vector registers",
    "accum_vgprs": "accumulation registers",
    "sgprs": "scalar registers",
    "lds": "LDS",
    "scratch": "scratch",
}
EXPLAINED = {
    "waves_per_simd": "waves per SIMD",
    "scratch": "scratch for spills",
    "lds_conflicts_per_access": "LDS conflicts per access",
    "coalescing": "coalescing",
    "l1_hit_rate": "L1 hit rate",
    "l2_hit_rate": "L2 hit rate",
    "instruction_cache_hit_rate": "instruction cache hit rate",
}
STATUSES = {
    "regression": "REGRESSION",
    "unchanged": "ok",
    "not_gated": "not gated",
    "total_only": "median held",
    "work_changed": "work changed",
}


def headline(data: DiffResult) -> str:
    kinds = {difference["kind"] for difference in data["differences"]}
    remarks = [text for kind, text in REMARKS.items() if kind in kinds]
    is_improved = any(check["status"] == "improved" for check in all_checks(data))
    if data["verdict"] == "pass" and is_improved and not kinds & {"work", "machine"}:
        remarks.insert(0, "some things improved")
    return f"{data['verdict'].upper()}: {'; '.join([_meaning(data), *remarks])}"


def _meaning(data: DiffResult) -> str:
    match data["verdict"]:
        case "pass" if data["ruled_out"] is not None:
            where = " in what both sides run" * _has_unmatched(data)
            return f"a slowdown of over {percent(data['ruled_out'])} is ruled out{where}"
        case "pass":
            return "no threshold was crossed"
        case "inconclusive" if data["more_runs"]:
            return (
                f"a slowdown is not ruled out; try {counted(data['more_runs'], 'more run')} a side"
            )
        case "inconclusive":
            return "a slowdown is not ruled out"
        case "regression":
            return "the GPU work got worse"
    return "these runs cannot be compared"


def _has_unmatched(data: DiffResult) -> bool:
    return any(difference["what"] == "time" for difference in data["differences"])


def all_checks(data: DiffResult) -> list[CheckResult]:
    return [*data["metrics"], *(check for kernel in data["kernels"] for check in kernel["checks"])]


class CheckDescriber:
    """Words a check as one sentence. A diff may have thousands, so it indexes them by kernel."""

    def __init__(self, data: DiffResult) -> None:
        self._data = data
        self._matched = {kernel["name"]: kernel for kernel in reversed(data["kernels"])}
        self._appeared = {row["name"]: row["related"] for row in reversed(data["appeared"])}
        self._also_changed: defaultdict[str, list[str]] = defaultdict(list)
        for own in data["explanations"]:
            base, new = (_figure(value, own["unit"]) for value in (own["base"], own["new"]))
            self._also_changed[own["kernel"]].append(f"{EXPLAINED[own['what']]} {base} -> {new}")
        self._inner: defaultdict[str, list[MatchedKernel]] = defaultdict(list)
        for module in data["kernels"] if data["by"] == "module" else ():
            for outer in parents_of_module(module["name"]):
                self._inner[outer].append(module)

    def describe(self, check: CheckResult) -> Line:
        data, name = self._data, check["kernel"]
        kernel = [Name(name), ": "] if name else []
        if check["metric"] == "appeared":
            return [*kernel, f"is new, and takes {amount(check['new'])}", *self._related(check)]
        base, new = (amount(check[side], check["unit"]) for side in ("base", "new"))
        details = [_change(check), *([f"95%: {_interval(check)}"] if check["interval"] else [])]
        text = f"{label(check, data)} {base} -> {new} ({'; '.join(details)})"
        if (check["time_lost_ns"] or 0) > 0:
            text += f", {amount(check['time_lost_ns'])} lost"
        if check["status"] == "inconclusive":
            text += f"; {_doubt(check, data)}"
        if name and name in self._also_changed and check["metric"] in ("time", "launch_time"):
            text += f"; also changed: {', '.join(self._also_changed[name])}"
        calls = data["sync_changes"] if check["metric"] == "syncs" else []
        risen = [call["call"] for call in calls if call["new"] > call["base"]]
        more = (piece for call in risen for piece in (", more of ", Name(call)))
        return [*kernel, text, *more, *self._related(check)]

    def _related(self, check: CheckResult) -> Line:
        """Name a kernel's operators, or the kernel that an operator runs in place of another."""
        if not (name := check["kernel"]):
            return []
        inner = [
            module["name"]
            for module in self._inner.get(name, ())
            if 2 * module["checks"][0]["change"] > check["change"] > 0
        ]
        if inner:
            return ["; most of that in ", Name(max(inner, key=len).rpartition("/")[2])]
        kernel = self._matched.get(name)
        if self._data["by"] == "kernel":
            related = kernel["new"]["related"] if kernel else self._appeared.get(name, [])
            return _listed("; launched by ", related)
        base, new = _other_kernels(kernel) if kernel else ([], [])
        return [
            *_listed("; it now runs ", new[:1]),
            *_listed(", and no longer ", base[: len(new[:1])]),
        ]


def _listed(lead: str, names: list[str]) -> Line:
    return [lead, Name(", ".join(names[:MOST_NAMED]))] if names else []


def _other_kernels(subject: MatchedKernel) -> tuple[list[str], list[str]]:
    base, new = subject["base"]["related"], subject["new"]["related"]
    return [name for name in base if name not in new], [name for name in new if name not in base]


def _figure(value: float, unit: str) -> str:
    return f"{value:.0f}%" if unit == "%" else amount(value, unit)


def _doubt(check: CheckResult, data: DiffResult) -> str:
    """Say why a check is inconclusive."""
    if check["metric"] == "launch_time" and not check["more_runs"]:
        return "there are fewer launches, and without grid sizes each may be doing more work"
    if data["method"] == "single_run" and not check["interval"]:
        if check["kernel"] and len(data["base"]) == len(data["new"]):
            return "only its slowest launches rose"
        return "one run cannot tell that from noise"
    return (
        "noise could explain it"
        if check["change"] > (check["limit"] or 0)
        else "noise could hide a rise"
    )


def label(check: CheckResult, data: DiffResult) -> str:
    if check["counter"]:
        return str(check["counter"])
    per_launch = " per launch" if check["kernel"] else " for equal work"
    per_launch *= bool(data["per_launch"] and check["unit"] == "ns")
    if check["kernel"] and check["metric"] == "launches":
        return NOUNS[data["by"]][1]
    direction = f" {check['direction']}" if check["direction"] else ""
    return LABELS[check["metric"]] + direction + per_launch


def lead_blocks(data: DiffResult) -> list[Block]:
    blocks: list[Block] = [Title(headline(data), data["verdict"])]
    if data["problems"]:
        return [*blocks, Bullets([[problem] for problem in data["problems"]])]
    if unlike := _unlike(data):
        blocks += [Paragraph([UNLIKE]), Bullets(first_lines(unlike, MOST_LINES))]
    if causes := list(map(CheckDescriber(data).describe, data["causes"])):
        blocks += [Paragraph(["Behind the verdict:"])] if unlike else []
        blocks.append(Bullets(first_lines(causes, MOST_LINES)))
    if grown := data["grown_findings"][:MOST_NAMED]:
        texts = (
            f"{row['kind']} {amount(row['base_ns']) if row['base_ns'] else 'none'} -> "
            + amount(row["new_ns"])
            for row in grown
        )
        blocks.append(
            Paragraph([f"Findings that grew, by the most they cost: {'; '.join(texts)}."])
        )
    return [*blocks, Paragraph([_method(data) + _outliers(data)])]


def _unlike(data: DiffResult) -> list[Line]:
    differences = [
        describe_difference(difference, data["by"]) for difference in data["differences"]
    ]
    hints = [[UNMATCHED]] if _has_unmatched(data) and data["appeared"] and data["vanished"] else []
    return [*([warning] for warning in data["warnings"]), *differences, *hints]


def detail_blocks(data: DiffResult, top: int) -> list[Block]:
    def numbers(check: CheckResult) -> list[str]:
        sides = [amount(check[side], check["unit"]) for side in ("base", "new")]
        return [*sides, _change(check), *[_interval(check)] * has_noise]

    def both(kernel: MatchedKernel, key: Literal["median_ns", "launches"], unit: str) -> str:
        texts = [amount(side[key], unit) for side in (kernel["base"], kernel["new"])]
        return " -> ".join(dict.fromkeys(texts))

    has_noise = data["method"] != "single_run"
    noun, times = NOUNS[data["by"]]
    columns = "base,new,change" + ",95% interval" * has_noise
    kernels = sorted(data["kernels"], key=lambda kernel: _worst(kernel) != data["verdict"])
    tables: list[tuple[str, str, list[list[str]]]] = [
        (
            f"{noun.title()}s, by the change in their "
            + ("time per launch" if data["per_launch"] else "total time"),
            f"{columns},median,{times},<status,<{noun}",
            [
                [
                    *numbers(kernel["checks"][0]),
                    both(kernel, "median_ns", "ns"),
                    both(kernel, "launches", "count"),
                    _status(_worst(kernel)),
                    Name(kernel["name"]),
                ]
                for kernel in kernels
            ],
        ),
        *(
            (
                f"{noun.title()}s that {key}",
                f"{times},total,<{noun}",
                [
                    [
                        amount(kernel["launches"], "count"),
                        amount(kernel["total_ns"]),
                        Name(kernel["name"]),
                    ]
                    for kernel in data[key]
                ],
            )
            for key in ("appeared", "vanished")
        ),
        (
            f"{noun.title()}s whose kernels changed",
            f"<{noun},<base,<new",
            [
                [Name(kernel["name"]), *(Name(", ".join(names)) for names in others)]
                for kernel in kernels
                if data["by"] != "kernel" and any(others := _other_kernels(kernel))
            ],
        ),
        (
            "Counters, for one launch, by their change",
            f"{columns},<status,<counter,<kernel",
            [
                [
                    *numbers(check),
                    _status(check["status"]),
                    Name(check["counter"]),
                    Name(check["kernel"]),
                ]
                for check in sorted(
                    (listed for listed in all_checks(data) if listed["counter"]),
                    key=lambda ranked: (
                        ranked["status"] != "regression",
                        not is_metric(ranked["counter"] or ""),
                        -abs(ranked["relative_change"] or 0),
                    ),
                )
            ],
        ),
        (
            "Changed use of registers, LDS and scratch",
            "<resource,base,new,<kernel",
            [
                [
                    LABELS[change["resource"]],
                    *(
                        amount(change[side], RESOURCES[change["resource"]])
                        for side in ("base", "new")
                    ),
                    Name(change["kernel"]),
                ]
                for change in data["resource_changes"]
            ],
        ),
    ]
    whole = [
        [label(metric, data), *numbers(metric), _status(metric["status"])]
        for metric in data["metrics"]
    ]
    blocks = table("The whole run", f"<metric,{columns},<status", whole, 0)
    blocks += [block for arguments in tables for block in table(*arguments, top)]
    if len(unlike := _unlike(data)) > (0 if data["problems"] else MOST_LINES):
        blocks += [Section("All warnings and differences"), Bullets(first_lines(unlike, top))]
    return blocks


def _method(data: DiffResult) -> str:
    base, new, threshold = len(data["base"]), len(data["new"]), f"{data['threshold'] * 100:g}%"
    totals = {check["metric"]: check for check in data["metrics"] if check["limit"] is not None}
    main = "busy time" if "busy_time" in totals else "kernel time"
    if data["method"] == "single_run":
        has_held = any(check["status"] == "total_only" for check in all_checks(data))
        return (
            f"With one run on {'each' if base == new else 'one'} side, a pass means only that no "
            f"threshold was crossed: a main {NOUNS[data['by']][0]}'s time or the {main} may rise "
            f"by less than {threshold}, the span may not grow fourfold, and no count may rise, "
            "except as a budget allows. "
            + "A total may rise by more if its median held, as slow launches may be noise. "
            * has_held
            + "Several runs a side can rule a slowdown out."
        )
    runs = f"{base} pairs of runs" if data["method"] == "pairs" else f"{base} runs with {new}"
    text = f"Compared {runs}. A rise of {threshold} in time fails if noise cannot explain it."
    if data["ruled_out"] is not None:
        text += (
            f" The bound is the top of the 95% intervals of the {main} and of each "
            f"{NOUNS[data['by']][0]} with 5% of the time."
        )
        if (span := totals.get("span")) and span["base"] and span["interval"]:
            bound = max(span["interval"][1], span["limit"] or 0) / span["base"]
            text += f" For the span it is {percent(bound)}."
    return text


def _outliers(data: DiffResult) -> str:
    """Name the runs that were set aside for a total or a main kernel."""
    checks = [
        *data["metrics"],
        *(kernel["checks"][0] for kernel in data["kernels"] if kernel["is_main"]),
    ]
    names = [
        f"{side} run{'s' * (len(runs) > 1)} {', '.join(str(run + 1) for run in sorted(runs))}"
        for side in ("base", "new")
        if (
            runs := {
                run
                for check in checks
                if check["limit"] is not None
                for run in (check["base_outliers"] if side == "base" else check["new_outliers"])
            }
        )
    ]
    return f" Set aside as outliers, for some or all figures: {'; '.join(names)}." if names else ""


def _worst(kernel: MatchedKernel) -> str:
    statuses = [check["status"] for check in kernel["checks"]]
    return str(
        next(
            (status for status in ("regression", "inconclusive") if status in statuses), statuses[0]
        )
    )


def _status(status: str) -> str:
    return STATUSES.get(status, status)


def _change(check: CheckResult) -> str:
    if check["relative_change"] is None or check["unit"] not in ("ns", "value"):
        return amount(check["change"], check["unit"], signed=True)
    return percent(check["relative_change"], signed=True)


def _interval(check: CheckResult) -> str:
    if not (check["interval"] and (check["base"] or check["new"])):
        return "-"
    ends = [
        _change(
            check
            | {"change": end, "relative_change": end / check["base"] if check["base"] else None}
        )
        for end in check["interval"]
    ]
    return " to ".join(ends)
