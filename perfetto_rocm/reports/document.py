"""A report as blocks, and those as plain text or Markdown."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from perfetto_rocm.support.errors import printable

LONGEST_NAME, SHORTEST_NAME = 300, 12
MARKDOWN_SPECIALS = re.compile(r"([\\`*_\[\]<>|&~$#@!]|(?<=\w):(?=\S)|(?<=www)\.)")


class Name(str):
    """The user's own text, such as a kernel's name, which is set as code."""


Line: TypeAlias = Sequence[str]  # A line is a list of pieces, some of which may be Names.


class Title(NamedTuple):
    text: str
    verdict: str = ""


class Section(NamedTuple):
    text: str
    name: str = ""  # This follows the text, and may be a Name.


class Paragraph(NamedTuple):
    line: Line


class Bullets(NamedTuple):
    lines: Sequence[Line]


class Table(NamedTuple):
    # A header that starts with "<" is over text; the others are over numbers.
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


Block: TypeAlias = Title | Section | Paragraph | Bullets | Table


def table(
    title: str, headers: str | list[str], rows: Sequence[Sequence[str]], top: int, count: int = 0
) -> list[Block]:
    """`headers` may be one text with commas. Show nothing without rows, and all if `top` is 0.

    If `rows` are only the first of a table, `count` is the number of all.
    """
    headers = headers.split(",") if isinstance(headers, str) else headers
    shown = rows[: top or None]
    blocks: list[Block] = [Section(title), Table(headers, shown)]
    if more := (count or len(rows)) - len(shown):
        blocks.append(Paragraph([f"and {more:,} more (--top 0 shows all)"]))
    return blocks if rows else []


def first_lines(lines: Sequence[Line], most: int) -> list[Line]:
    """Cut a list for people, and say how much is left. All lines stay if `most` is 0."""
    shown = list(lines[: most or None])
    return shown if len(shown) == len(lines) else [*shown, [f"and {len(lines) - most:,} more"]]


def shortened(text: str) -> str:
    half = LONGEST_NAME // 2
    is_long = isinstance(text, Name) and len(text) > LONGEST_NAME
    return printable(f"{text[:half]}...{text[-half:]}" if is_long else text)


def as_text(blocks: Sequence[Block], width: int = 0) -> str:
    """With a width, lines are wrapped and names in tables are cut to fit it, as far as they can."""
    lines = []
    for block in blocks:
        match block:
            case Title(text):
                lines.append(printable(text))
            case Section(text, name):
                lines += ["", printable(text) + shortened(name)]
            case Paragraph(line):
                lines += _wrapped("", line, width)
            case Bullets(items):
                lines += [text for line in items for text in _wrapped("  - ", line, width)]
            case Table(headers, rows):
                cells = [[header.lstrip("<") for header in headers]]
                cells += [list(map(shortened, row)) for row in rows]
                if width:
                    _cut_names(cells, rows, width)
                forms = [
                    f"{'<' if header.startswith('<') else '>'}{max(map(len, column))}"
                    for header, column in zip(headers, zip(*cells, strict=True), strict=True)
                ]
                lines += [f"  {'  '.join(map(format, row, forms))}".rstrip() for row in cells]
    return "\n".join(lines) + "\n"


def _wrapped(lead: str, line: Line, width: int) -> list[str]:
    text = "".join(map(shortened, line))
    if not width:
        return [lead + text]
    indent = " " * len(lead)
    return textwrap.wrap(
        text, width, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )


def _cut_names(cells: list[list[str]], rows: Sequence[Sequence[str]], width: int) -> None:
    """Take from the widest column of names. A name loses its middle, as its ends tell it apart."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    named = [n for n in range(len(widths)) if any(isinstance(row[n], Name) for row in rows)]
    while named and sum(widths) + 2 * len(widths) > width:
        if widths[widest := max(named, key=widths.__getitem__)] <= SHORTEST_NAME:
            break
        widths[widest] -= 1
    for row in cells[1:]:
        for place in named:
            if len(text := row[place]) > (room := widths[place]):
                row[place] = f"{text[: room - room // 3 - 3]}...{text[-(room // 3) :]}"


def as_markdown(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Title(text):
                parts.append(f"## {_markdown(text)}")
            case Section(text, name):
                parts.append(f"### {_markdown(text)}{_markdown(name)}")
            case Paragraph(line):
                parts.append("".join(map(_markdown, line)))
            case Bullets(items):
                parts.append("\n".join(f"- {''.join(map(_markdown, line))}" for line in items))
            case Table(headers, rows):
                cells = [
                    [header.lstrip("<") for header in headers],
                    ["---" if header.startswith("<") else "---:" for header in headers],
                    *([_markdown(cell, in_table=True) for cell in row] for row in rows),
                ]
                parts.append("\n".join(f"| {' | '.join(row)} |" for row in cells))
    return "\n\n".join(parts) + "\n"


def _markdown(text: str, in_table: bool = False) -> str:
    safe = shortened(text)
    if not isinstance(text, Name) or not safe.strip():
        return MARKDOWN_SPECIALS.sub(r"\\\1", safe)
    fence = "`" * (1 + max(map(len, re.findall("`+", safe)), default=0))
    padding = " " if len(fence) > 1 else ""
    return fence + padding + (safe.replace("|", r"\|") if in_table else safe) + padding + fence
