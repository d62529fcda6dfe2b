"""A diff as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from perfetto_rocm.reports.diff import detail_blocks, headline, lead_blocks
from perfetto_rocm.reports.document import (
    Block,
    Bullets,
    Name,
    Paragraph,
    Section,
    Table,
    Title,
    shortened,
)
from perfetto_rocm.reports.numbers import amount

Json = dict[str, Any]

MOST_CHARTS = 24
LEFT, WIDTH, ROW = 44, 340, 24
SIDES = ("base", "new")
STYLE = """
:root { color-scheme: light dark; --base: #6b7a90; --new: #d9730d; --line: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; padding: .5em .8em; border-radius: 6px; color: #fff; background: #6b5b95 }
h1.pass { background: #1a7f37 } h1.regression { background: #c62828 }
h1.inconclusive { background: #9a6700 }
h2 { font-size: 1.1em; margin-top: 1.8em }
code { overflow-wrap: anywhere; font-size: .92em }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap; vertical-align: top }
.text { text-align: left } td code { white-space: normal; display: block; min-width: 16em }
.REGRESSION { color: #e53935; font-weight: 600 }
figure { margin: 0 0 1em; padding: .6em .8em; border: 1px solid var(--line); border-radius: 6px }
svg { width: 400px; max-width: 100%; margin-right: 2em; font-size: 12px; fill: currentColor }
svg .base { color: var(--base) } svg .new { color: var(--new) }
svg g { fill: currentColor } line { stroke: currentColor } rect, circle { fill-opacity: .45 }
"""


def diff_html(data: Json, top: int) -> str:
    sources: list[Block] = [
        Section("Inputs"),
        Bullets([[f"{side}: ", Name(source)] for side in SIDES for source in data[side]]),
        *([Bullets([[notice] for notice in data["notices"]])] if data["notices"] else []),
    ]
    body = [
        *map(_block, lead_blocks(data)),
        *map(_block, detail_blocks(data, top)),
        *_charts(data),
        *map(_block, sources),
    ]
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(headline(data))}</title>\n<style>{STYLE}</style>\n"
        + "\n".join(body)
        + "\n</html>\n"
    )


def _block(block: Block) -> str:
    match block:
        case Title(text, verdict):
            return f'<h1 class="{verdict}">{escape(text)}</h1>'
        case Section(text):
            return f"<h2>{escape(text)}</h2>"
        case Paragraph(line):
            return f"<p>{_line(line)}</p>"
        case Bullets(lines):
            return f"<ul>{''.join(f'<li>{_line(line)}</li>' for line in lines)}</ul>"
        case Table(headers, rows):
            kinds = ["text" if header.startswith("<") else "number" for header in headers]
            head = _row("th", [header.lstrip("<") for header in headers], kinds)
            body = "\n".join(_row("td", row, kinds) for row in rows)
            return f'<div class="scroll"><table>{head}\n{body}</table></div>'


def _row(tag: str, cells: Sequence[str], kinds: list[str]) -> str:
    pieces = (
        f'<{tag} class="{kind}{" REGRESSION" * (cell == "REGRESSION")}">{_line([cell])}</{tag}>'
        for cell, kind in zip(cells, kinds, strict=True)
    )
    return f"<tr>{''.join(pieces)}</tr>"


def _line(line: Sequence[str]) -> str:
    return "".join(
        f"<code>{escape(shortened(it))}</code>" if isinstance(it, Name) else escape(shortened(it))
        for it in line
    )


def _charts(data: Json) -> Iterator[str]:
    if not data["kernels"]:
        return
    yield "<h2>Before and after</h2>"
    yield (
        "<p>For the kernels that changed most. A box holds the middle half of the launches, and "
        "its line runs from the 5th to the 95th percentile. A dot is one run.</p>"
    )
    levels = data["quantile_levels"]
    ranked = sorted(data["kernels"], key=lambda it: it["checks"][0]["status"] != data["verdict"])
    for kernel in ranked[:MOST_CHARTS]:
        boxes = [
            [kernel[side]["quantiles_ns"][levels.index(it)] for it in (0.05, 0.25, 0.5, 0.75, 0.95)]
            for side in SIDES
        ]
        runs = [kernel["checks"][0][f"{side}_runs"] for side in SIDES]
        per_run = "mean launch of each run" if data["per_launch"] else "total of each run"
        yield (
            f"<figure><figcaption>{_line([Name(kernel['name'])])}</figcaption>"
            f"{_chart('time of a launch', boxes, True)}{_chart(per_run, runs, False)}</figure>"
        )


def _chart(title: str, sides: list[list[float]], as_boxes: bool) -> str:
    """The axis starts at zero, so that a small change looks small."""
    most = max(max(map(max, sides)) * 1.05, 1)
    shapes = []
    for index, (side, values) in enumerate(zip(SIDES, sides, strict=True)):
        xs, y = [round(LEFT + WIDTH * value / most, 1) for value in values], 16 + ROW * index
        marks = "".join(f'<circle cx="{x}" cy="{y}" r="5"/>' for x in xs)
        if as_boxes:
            low, left, middle, right, high = xs
            marks = (
                f'<line x1="{low}" x2="{high}" y1="{y}" y2="{y}"/>'
                f'<rect x="{left}" y="{y - 7}" width="{max(right - left, 1):.1f}" height="14"/>'
                f'<line x1="{middle}" x2="{middle}" y1="{y - 9}" y2="{y + 9}" stroke-width="2"/>'
            )
        hint = ", ".join(map(amount, values))
        shapes.append(
            f'<g class="{side}"><title>{hint}</title><text y="{y + 4}">{side}</text>{marks}</g>'
        )
    axis, end = 8 + 2 * ROW, LEFT + WIDTH
    return (
        f'<svg viewBox="0 0 400 76" role="img" aria-label="{title}">{"".join(shapes)}'
        f'<line x1="{LEFT}" x2="{end}" y1="{axis}" y2="{axis}" opacity=".4"/>'
        f'<text x="{LEFT}" y="{axis + 15}">0</text>'
        f'<text x="{LEFT + WIDTH / 2}" y="{axis + 15}" text-anchor="middle">{title}</text>'
        f'<text x="{end}" y="{axis + 15}" text-anchor="end">{amount(most)}</text></svg>'
    )
