"""What to fix first: each finding of a run, with the most that fixing it could save."""

from collections.abc import Iterator
from operator import itemgetter
from statistics import median

from perfetto_rocm.analysis.busy_time import BusyTime
from perfetto_rocm.analysis.critical_path import CriticalPaths, ExplainedProcess
from perfetto_rocm.analysis.dependencies.costs import LEAST_SHARE
from perfetto_rocm.analysis.dependencies.wording import REMEDIES, Finding, brief, finding_of
from perfetto_rocm.analysis.kernel_limits import span_findings
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.rows import owner_of
from perfetto_rocm.analysis.measuring.views import Cell, View
from perfetto_rocm.analysis.stragglers import Stragglers
from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.support.numbers import amount

COMMUNICATION = "exposed_communication"


class Findings(Analysis):
    needs = (*CriticalPaths.needs, CriticalPaths, *span_findings.NEEDS)

    views = (
        View(
            "All findings, and where to look",
            lambda summary: (
                {**row, "length": row["end_ns"] - row["start_ns"]} for row in summary["findings"]
            ),
            (
                Cell("at most", "ceiling_ns"),
                Cell("from (ns)", "start_ns", "id"),
                Cell("for", "length"),
                Cell("kind", "kind", "text"),
                Cell("kernel", "kernel", "name"),
            ),
            12,
        ),
    )

    def merge(self, other: "Findings") -> None:
        """It measures nothing itself."""

    def tables(self, run: Measurements) -> dict[str, list[Finding]]:
        return {"findings": self.ranked(run)}

    def ranked(self, run: Measurements) -> list[Finding]:
        found = [*_of_processes(run), *_straggler(run), *_uneven_ranks(run), *_of_kernels(run)]
        least = max(LEAST_SHARE * run[BusyTime].span, 1)
        kept = (finding for finding in found if finding["ceiling_ns"] >= least)
        return sorted(kept, key=lambda finding: -finding["ceiling_ns"])


def _saving(process: ExplainedProcess, kind: str) -> int:
    return process.costs[kind].saving if kind in process.costs else 0


def _of_processes(run: Measurements) -> Iterator[Finding]:
    """A job ends with its last process, so a fix must help all that would then end last."""
    processes, ranks = run[CriticalPaths].processes, run[Stragglers].found(run)["ranks"]
    groups = run[CriticalPaths].overlapping()
    main = [pair for group in groups for pair in group]
    for kind in dict.fromkeys(kind for _, own in main for kind in own.costs):
        ceiling = sum(
            max(end for end, _ in group) - max(end - _saving(own, kind) for end, own in group)
            for group in groups
        )
        ends = ((end - _saving(own, kind), own) for end, own in main if kind in own.costs)
        witness = max(ends, key=itemgetter(0))[1]
        cost = witness.costs[kind]
        row = next(row for own, row in zip(processes, ranks, strict=True) if own is witness)
        if kind == COMMUNICATION and row["matched"]:  # Faster links do not shorten the waiting.
            transfer = row["collective_ns"] - row["wait_ns"]
            cost = cost._replace(path_time=min(cost.path_time, transfer), is_matched=True)
            ceiling = min(ceiling, transfer)
        finding = finding_of(cost, ceiling, witness.process)
        if len(groups) > 1:
            finding["text"] += " These figures are for one process; the saving is that of all."
        yield finding


def _straggler(run: Measurements) -> Iterator[Finding]:
    """Waiting costs the others only as much as it adds to their exposed communication."""
    if (place := run[Stragglers].worst_place(run)) is None:
        return
    table, processes = run[Stragglers].found(run), run[CriticalPaths].processes
    worst, late = table["straggler"], processes[place]
    others = [
        own
        for own, row in zip(processes, table["ranks"], strict=True)
        if COMMUNICATION in own.costs and (row["wait_ns"] or 0) >= worst["others_wait_ns"]
    ]
    if not others:
        return
    exposed = median(_saving(own, COMMUNICATION) for own in others) - _saving(late, COMMUNICATION)
    waited = min(worst["others_wait_ns"] - worst["wait_ns"], exposed)
    # A rank with more to do also goes on for longer after the last collective.
    more_work = worst["compute_ns"] - median(row["compute_ns"] for row in table["ranks"])
    overhang = min(late.span - median(own.span for own in others), more_work - waited)
    name = f"Process {worst['pid']}" if worst["rank"] is None else f"Rank {worst['rank']}"
    cause, remedy = "", REMEDIES["straggler"]
    own_costs = [cost for cost in late.costs.values() if cost.kind != COMMUNICATION]
    if own_costs and 2 * (cost := max(own_costs, key=lambda cost: cost.saving)).saving >= waited:
        finding = finding_of(cost, cost.saving, late.process)
        cause, remedy = f" There: {finding['text']}", finding["remedy"] or remedy
    start, end = others[0].costs[COMMUNICATION].window
    yield Finding(
        kind="straggler",
        text=f"{name} came last to {worst['came_last']:,} of {worst['matched']:,} collectives, "
        f"and the others typically waited {amount(worst['others_wait_ns'])} in all.{cause}",
        remedy=remedy,
        ceiling_ns=round(waited + max(overhang, 0)),
        start_ns=start,
        end_ns=end,
        kernel=None,
        **owner_of(others[0].process),
    )


def _uneven_ranks(run: Measurements) -> Iterator[Finding]:
    """With no one straggler, every rank may still wait, for whichever is late in each step."""
    table = run[Stragglers].found(run)
    pairs = zip(run[CriticalPaths].processes, table["ranks"], strict=True)
    losses = [
        (min(row["wait_ns"], _saving(own, COMMUNICATION)), own)
        for own, row in pairs
        if row["matched"]
    ]
    if table["straggler"] or not losses:
        return
    least, own = min(losses, key=lambda pair: pair[0])
    if least:
        start, end = own.costs[COMMUNICATION].window
        yield Finding(
            kind="straggler",
            text=f"Ranks take turns to be late, and each waited at least {amount(least)} in all.",
            remedy="Give all ranks equal work in each step, such as equally long sequences.",
            ceiling_ns=least,
            start_ns=start,
            end_ns=end,
            kernel=None,
            **owner_of(own.process),
        )


def _of_kernels(run: Measurements) -> Iterator[Finding]:
    for own in span_findings.span_findings(run):
        yield {
            **own,
            "text": f"{brief(own['kernel'])}: {own['text']}",
            **owner_of(Process()),
        }
