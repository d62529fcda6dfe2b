"""What a summary's page and its display in a notebook share: the answer, and the tables."""

import shlex
from collections.abc import Iterator

from perfetto_rocm.analysis.summary import SUMMARY_ANALYSES
from perfetto_rocm.options.resolving import as_flags
from perfetto_rocm.reports.document import Block, Bullets, Name, Paragraph, Section
from perfetto_rocm.reports.html import line_html
from perfetto_rocm.reports.ranks import rank_blocks
from perfetto_rocm.reports.split_charts import whole_split
from perfetto_rocm.reports.summary import ViewRenderer
from perfetto_rocm.support.json_data import Json
from perfetto_rocm.support.numbers import amount, counted, share

CEILINGS = "Each saving is a ceiling. They may overlap, so they do not add up."
NO_FINDINGS = "None: nothing that was found could save 1% of the span."
NO_CALLS = " No HIP calls were recorded, so idle time was not judged."


def headline(data: Json) -> str:
    if not data["gpus"]:
        return "No GPU work"
    kernels, copies = (sum(row["count"] for row in data[key]) for key in ("kernels", "copies"))
    return (
        f"{counted(kernels, 'kernel launch', 'kernel launches')} and "
        f"{counted(copies, 'copy', 'copies')} on {counted(len(data['gpus']), 'GPU')} "
        f"in {amount(data['span_ns'])}"
    )


def answer_parts(data: Json) -> Iterator[Block | str]:
    if models := dict.fromkeys(gpu["product"] for gpu in data["gpus"] if gpu["product"]):
        yield Paragraph([", ".join(models)])
    if data["scope"]:
        yield Paragraph(["Scope: ", Name(shlex.join(as_flags(data["scope"])))])
    if left_out := data["warmup_launches"]:
        yield Paragraph([f"Warm-up launches left out: {left_out:,}"])
    if data["warnings"]:
        yield Bullets([[f"Warning: {warning}"] for warning in data["warnings"]])
    if not data["gpus"]:
        return
    yield whole_split(data["gpus"])
    yield Section("Findings")
    if data["findings"]:
        yield f"<ol>{''.join(_finding(data, finding) for finding in data['findings'])}</ol>"
    yield Paragraph([CEILINGS if data["findings"] else NO_FINDINGS, NO_CALLS * (not data["calls"])])


def table_blocks(data: Json, top: int) -> Iterator[Block]:
    """Yield every table that has rows. Each starts with a Section."""
    if "ranks" in data:
        yield Section("Stragglers")
        yield from rank_blocks(data, top)
    renderer = ViewRenderer(data, top)
    views = (view for kind in SUMMARY_ANALYSES for view in kind.views)
    for view in sorted(views, key=lambda view: view.position):
        yield from renderer.blocks(view)


def _finding(data: Json, finding: Json) -> str:
    ceiling = finding["ceiling_ns"]
    lines = [
        f"<b>At most {share(ceiling, data['span_ns'])} ({amount(ceiling)}):</b> "
        + line_html([finding["text"]]),
        line_html([finding["remedy"] or ""]),
        f"<small>{line_html([Name(finding['kind']), *_window(data, finding)])}</small>",
    ]
    return f"<li>{'<br>'.join(filter(None, lines))}</li>"


def _window(data: Json, finding: Json) -> list[str]:
    start, end = finding["start_ns"], finding["end_ns"]
    line = [f". Look at the {amount(end - start)} from ", Name(start), " ns"]
    if step := data["steps"].at(finding, (start + end) // 2):
        line += [f", in step {step['number']} (", Name(step["name"]), ")"]
    if finding["rank"] is not None:
        line.append(f", on rank {finding['rank']}")
    elif finding["pid"] is not None and data["processes"] > 1:
        line.append(f", in pid {finding['pid']}")
    if finding["host"] and data["processes"] > 1:
        line += [" of ", Name(finding["host"])]
    return [*line, "."]
