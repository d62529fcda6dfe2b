"""What a gate found, as the data that `diff --format json` prints and every report is made from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.gate.checks import Check
from perfetto_rocm.gate.differences import Difference
from perfetto_rocm.gate.explanations import explanations
from perfetto_rocm.gate.growth import grown_findings
from perfetto_rocm.gate.matching import Kernel
from perfetto_rocm.gate.pairing import Pair, Uses, mean_of
from perfetto_rocm.gate.profile import LEAST_SHARE, LEVELS, MEDIAN, Profile
from perfetto_rocm.gate.results import (
    CheckResult,
    DifferenceResult,
    DiffResult,
    KernelNames,
    KernelSide,
    MatchedKernel,
    ResourceChange,
    SyncChange,
    UnmatchedKernel,
)
from perfetto_rocm.gate.run_checks import TOTALS_WITH_KERNELS
from perfetto_rocm.gate.verdict import Gate
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.options.choices import RESOURCES

FORMAT_VERSION = 1
NESTED = ("range", "module")  # With these choices of --by, a row's time includes that of others.


def findings(gate: Gate, by: str, notices: list[str]) -> DiffResult:
    runs = [*gate.base, *gate.new]
    pairing, rules = gate.pairing, gate.rules
    matched, appeared, vanished = (
        (pairing.matched, pairing.appeared, pairing.vanished) if pairing else ([], [], [])
    )
    checks: dict[int, list[Check]] = {}
    for check in gate.checks:
        checks.setdefault(id(check.kernel), []).append(check)
    kernels = [
        MatchedKernel(
            **_names(kernel),
            matched_by=kernel.matched_by,
            base=_side(base),
            new=_side(new),
            is_main=checks[id(kernel)][0].is_primary,
            checks=[_check(check) for check in checks[id(kernel)]],
        )
        for kernel, base, new, *_ in matched
    ]
    slower = [pair for pair in matched if any(map(_is_slower, checks[id(pair.kernel)]))]
    more_runs = [_more_runs(check) for check in gate.checks if gate.verdict == "inconclusive"]
    return {
        "format_version": FORMAT_VERSION,
        "verdict": gate.verdict,
        "method": ("pairs" if rules.took_turns else "runs") if rules.is_tested else "single_run",
        "threshold": rules.threshold,
        "per_launch": rules.config.per_launch,
        "by": by,
        "more_runs": max(filter(None, more_runs), default=None),
        "ruled_out": _ruled_out(gate),
        "base": [run.source for run in gate.base],
        "new": [run.source for run in gate.new],
        "problems": gate.problems,
        "differences": list(map(difference_as_json, gate.differences)),
        "causes": _causes(gate, appeared, by in NESTED),
        "explanations": list(explanations(slower, gate.base, gate.new, rules.config.counting)),
        "grown_findings": grown_findings(gate),
        "metrics": [_check(check) for check in checks.get(id(None), [])],
        "kernels": sorted(
            kernels, key=lambda kernel: -abs(kernel["checks"][0]["time_lost_ns"] or 0)
        ),
        "appeared": _lone([(pair.kernel, pair.new) for pair in appeared]),
        "vanished": _lone([(pair.kernel, pair.base) for pair in vanished]),
        "resource_changes": list(_resource_changes(matched)),
        "sync_changes": _sync_changes(gate) if all("syncs" in run.totals for run in runs) else [],
        "quantile_levels": list(LEVELS),
        "warnings": warnings_of_runs(runs),
        "notices": [*notices, *gate.notices],
    }


def _is_slower(check: Check) -> bool:
    is_time = check.metric in ("time", "launch_time")
    return is_time and check.status in ("regression", "inconclusive") and check.change > 0


def difference_as_json(difference: Difference) -> DifferenceResult:
    kind, what, base, new, kernel = difference
    return DifferenceResult(
        kind=kind, what=what, base=base, new=new, kernel=kernel.title if kernel else None
    )


def warnings_of_runs(runs: Sequence[Profile]) -> list[str]:
    """Return a line for each warning, however many runs have it."""
    sources: dict[str, dict[str, None]] = {}
    for run in runs:
        for warning in run.warnings:
            sources.setdefault(warning, {})[run.source] = None
    return [
        f"{first}{f' and {len(others):,} more' if others else ''}: {warning}"
        for warning, (first, *others) in sources.items()
    ]


def _ruled_out(gate: Gate) -> float | None:
    """Return the least slowdown that a pass excludes in the large kernels and the main total."""
    bounds = [
        max(check.worsening + check.noise.margin(), check.limit) / check.scale
        for check in gate.checks
        if check.is_in_headline and check.is_tested and check.scale
        if check.noise and check.limit is not None
    ]
    return round(max(bounds), 6) if bounds and gate.verdict == "pass" else None


def _more_runs(check: Check) -> int | None:
    return check.runs_to_settle() if check.status == "inconclusive" else None


def _causes(gate: Gate, appeared: list[Pair], is_nested: bool) -> list[CheckResult]:
    """A total is a cause only for what its parts leave unexplained."""
    failing = [check for check in gate.checks if check.status == gate.verdict]
    timed = {id(check.kernel) for check in failing if check.metric == "time"}
    causes: list[CheckResult] = []
    totals: list[CheckResult] = []
    for check in failing:
        is_total = check.kernel is None and check.metric in (*TOTALS_WITH_KERNELS, "launches")
        (totals if is_total else causes).append(_check(check))
        if check.metric in ("launches", "launch_time") and id(check.kernel) in timed:
            causes[-1]["time_lost_ns"] = None  # It is counted once.
    whole = max(fmean(run.totals["kernel_time"] for run in gate.new), 1)
    is_counted = any(total["metric"] == "launches" for total in totals)
    for kernel, _, uses, is_ignored, _ in appeared if totals else []:
        time = mean_of(uses, "total")
        if (is_counted or time >= LEAST_SHARE * whole) and not is_ignored:
            check = Check(
                "appeared", "ns", [0], [time], kernel, status=gate.verdict, time_lost=time
            )
            causes.append(_check(check))
    if is_nested:
        causes = _innermost(causes)
    for total in totals:
        explained = sum(cause["time_lost_ns"] or 0 for cause in causes)
        if not causes or total["time_lost_ns"] is None or total["time_lost_ns"] > 2 * explained:
            causes.append(total)
    return sorted(causes, key=lambda check: -(check["time_lost_ns"] or 0))


def blamed_names(gate: Gate, by: str) -> set[KernelName]:
    """Return the kernels, operators, modules or ranges that are causes of a regression."""
    failing = [check for check in gate.checks if check.kernel and check.status == "regression"]
    causes = list(map(_check, failing))
    titles = {cause["kernel"] for cause in (_innermost(causes) if by in NESTED else causes)}
    kernels = (check.kernel for check in failing if check.kernel and check.kernel.title in titles)
    return {name for kernel in kernels for name in kernel.names}


def _innermost(causes: list[CheckResult]) -> list[CheckResult]:
    """A range is a cause only if those within it explain less than half of its loss."""
    within: defaultdict[str, float] = defaultdict(float)
    kept = []
    for cause in sorted(causes, key=lambda check: -len(check["kernel"] or "")):
        path, lost = cause["kernel"] or "", cause["time_lost_ns"] or 0
        if not within[path] or lost > 2 * within[path]:
            kept.append(cause)
            for slash in re.finditer("/", path):
                within[path[: slash.start()]] += lost - within[path]
    return kept


def _check(check: Check) -> CheckResult:
    (base, new), reach = check.levels, check.noise.margin() if check.noise else None
    set_aside = check.estimate.set_aside if check.estimate else ([], [])
    return {
        "metric": check.metric,
        "kernel": check.kernel.title if check.kernel else None,
        "direction": check.direction,
        "counter": check.counter,
        "status": check.status,
        "unit": check.unit,
        "base": base,
        "new": new,
        "change": check.change,
        "relative_change": check.change / base if base else None,
        "interval": None if reach is None else [check.change - reach, check.change + reach],
        "limit": None if check.limit is None else float(f"{check.limit:.8g}"),
        "time_lost_ns": check.time_lost,
        "more_runs": _more_runs(check),
        "base_runs": check.base,
        "new_runs": check.new,
        "base_outliers": set_aside[0],
        "new_outliers": set_aside[1],
    }


def _names(kernel: Kernel) -> KernelNames:
    return {
        "name": kernel.title,
        "full_names": list(dict.fromkeys(name.full for name in kernel.names)),
        "mangled_names": list(dict.fromkeys(name.mangled for name in kernel.names)),
    }


def _side(uses: Uses) -> KernelSide:
    """Return the mean over its runs."""
    quantiles = [
        fmean(values) for values in zip(*(use.quantiles for use in uses if use), strict=True)
    ]
    return {
        "launches": mean_of(uses, "launches"),
        "total_ns": mean_of(uses, "total"),
        "median_ns": quantiles[MEDIAN],
        "quantiles_ns": quantiles,
        "related": list(dict.fromkeys(name for use in uses if use for name in use.related)),
    }


def _lone(kernels: list[tuple[Kernel, Uses]]) -> list[UnmatchedKernel]:
    found = [UnmatchedKernel(**_names(kernel), **_side(uses)) for kernel, uses in kernels]
    return sorted(found, key=lambda kernel: -kernel["total_ns"])


def _resource_changes(matched: list[Pair]) -> Iterator[ResourceChange]:
    for kernel, base_uses, new_uses, *_ in matched:
        for index, resource in enumerate(RESOURCES):
            base, new = (
                max(use.resources[index] for use in side if use) for side in (base_uses, new_uses)
            )
            if base != new and ABSENT not in (base, new):
                yield {"kernel": kernel.title, "resource": resource, "base": base, "new": new}


def _sync_changes(gate: Gate) -> list[SyncChange]:
    def calls(name: str, side: Sequence[Profile]) -> float:
        return fmean(run.syncs.get(name, 0) for run in side)

    names = sorted({name for run in (*gate.base, *gate.new) for name in run.syncs})
    found = [
        SyncChange(call=name, base=calls(name, gate.base), new=calls(name, gate.new))
        for name in names
    ]
    return [change for change in found if change["base"] != change["new"]]
