"""The report of `summary`."""

import shlex
from itertools import islice

from perfetto_rocm.analysis.measuring.views import Cell, Row, View
from perfetto_rocm.analysis.step_rows import PARTS
from perfetto_rocm.analysis.summary import SUMMARY_ANALYSES
from perfetto_rocm.options.resolving import as_flags
from perfetto_rocm.reports.document import (
    Block,
    Bullets,
    Name,
    Paragraph,
    Section,
    Table,
    Title,
    table,
)
from perfetto_rocm.reports.ranks import rank_blocks
from perfetto_rocm.support.json_data import Json, LongTable
from perfetto_rocm.support.numbers import amount, counted, percent

WIDTH, FIRST_FINDINGS = 100, 3
KINDS = {"push": "push/pop", "start": "start/stop"}
WORK = {"kernels": ("kernel launch", "kernel launches"), "copies": ("copy", "copies")}
TEXT_FORMS = ("text", "name", "place")


def range_tree(data: Json) -> list[Block]:
    rows = [
        [
            f"{row['count']:,}",
            amount(row["total_ns"]),
            KINDS[row["kind"]],
            Name("  " * (row["depth"] - 1) + row["name"]),
        ]
        for row in data["ranges"]
        if row["kind"] in KINDS
    ]
    return [Table(["count", "GPU time", "<kind", "<range"], rows) if rows else Title("No ranges")]


def summary_blocks(data: Json, top: int) -> list[Block]:
    if "gpus" not in data:
        return range_tree(data)
    gpus = data["gpus"]
    # A profiler may not have traced a kind of work, so a count of 0 is left out.
    work = [
        counted(sum(row["count"] for row in data[key]), *words)
        for key, words in WORK.items()
        if data[key]
    ]
    where = f"{counted(len(gpus), 'GPU')} in {amount(data['span_ns'])}"
    blocks: list[Block] = [Title(f"{' and '.join(work)} on {where}" if gpus else "No GPU work")]
    if data["scope"]:
        blocks.append(Paragraph(["Scope: ", Name(shlex.join(as_flags(data["scope"])))]))
    if left_out := data["warmup_launches"]:
        blocks.append(Paragraph([f"Warm-up launches left out: {left_out:,}"]))
    if data["warnings"]:
        blocks.append(Bullets([[f"Warning: {warning}"] for warning in data["warnings"]]))
    if gpus and data["by"] == "kernel":
        blocks += _answer(data)
    if "ranks" in data:
        return [*blocks, *rank_blocks(data, top)]
    views = (
        view for kind in SUMMARY_ANALYSES for view in kind.views if data["by"] in view.shown_by
    )
    renderer = ViewRenderer(data, top)
    for view in sorted(views, key=lambda view: view.position):
        blocks += renderer.blocks(view)
    return blocks


def _answer(data: Json) -> list[Block]:
    """Say where the GPUs' time went, and what to fix first."""
    gpus, findings, span = data["gpus"], data["findings"], data["span_ns"] or 1
    whole = sum(gpu["span_ns"] for gpu in gpus) or 1
    times = ((name, sum(gpu[key] for gpu in gpus)) for key, name in PARTS.items())
    split = ", ".join(f"{percent(time / whole)} {name}" for name, time in times if time)
    blocks: list[Block] = [Paragraph([f"The GPU{'s' * (len(gpus) > 1)} had {split or 'no time'}."])]
    lines = [
        [
            f"At most {percent(row['ceiling_ns'] / span)} ({amount(row['ceiling_ns'])}), "
            f"{row['kind'].replace('_', ' ')}: {row['text']} {row['remedy'] or ''}".rstrip()
        ]
        for row in findings[:FIRST_FINDINGS]
    ]
    if lines:
        return [*blocks, Section("What a fix could save, as a share of the span"), Bullets(lines)]
    if 10 * sum(gpu["idle_ns"] for gpu in gpus) <= whole:
        reason = "nothing that was found could save 1% of the span"
    elif data["calls"]:
        reason = "no cost that is looked for explains the idle time"
    else:
        reason = "without HIP calls, idle time has no known cause"
    return [*blocks, Paragraph([f"No findings: {reason}."])]


class ViewRenderer:
    def __init__(self, summary: Json, top: int) -> None:
        self._summary, self._top = summary, top
        self._has_several_hosts = len({gpu["host"] for gpu in summary["gpus"]}) > 1

    def blocks(self, view: View) -> list[Block]:
        rows = self._summary[view.rows] if isinstance(view.rows, str) else view.rows(self._summary)
        headers = ["<" * (cell.form in TEXT_FORMS) + cell.header for cell in view.cells]
        rows = rows if isinstance(rows, LongTable) else list(rows)
        shown = islice(rows, self._top or None)
        texts = [[self._text(row, cell) for cell in view.cells] for row in shown]
        return table(view.title, headers, texts, self._top, len(rows))

    def _text(self, row: Row, cell: Cell) -> str:
        value, suffix = row[cell.key], row[cell.suffix_key] if cell.suffix_key else ""
        if value is None:
            return suffix or "-"
        match cell.form:
            case "name":
                return Name(value)
            case "place":
                text = self._place(row)
            case "share":
                text = percent(value)
            case "id" | "text":
                text = str(value)
            case unit:
                text = amount(value, unit)
        return text + suffix

    def _place(self, row: Row) -> str:
        """Name only as much as tells the summary's GPUs and processes apart."""
        host = row["host"] if self._has_several_hosts else None
        has_pid = self._summary["processes"] > 1 and row.get("pid") is not None
        owner = (
            f"rank {row['rank']}"
            if row.get("rank") is not None
            else f"pid {row['pid']}"
            if has_pid
            else None
        )
        return ", ".join(filter(None, [host, owner, row["gpu"]]))
