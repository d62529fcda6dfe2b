"""Charts of how time splits into compute, exposed communication, exposed copies and idle time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import accumulate, islice
from typing import NamedTuple

from perfetto_rocm.analysis.measuring.views import Row
from perfetto_rocm.analysis.step_rows import PARTS, StepRows
from perfetto_rocm.reports.document import Block, Section
from perfetto_rocm.reports.html import figure
from perfetto_rocm.support.errors import printable
from perfetto_rocm.support.json_data import Json
from perfetto_rocm.support.numbers import amount, share

# These go with PARTS. Three are of Okabe and Ito's palette for colour-blind readers.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#9aa0a8")
WIDTH, ROW_HEIGHT, COLUMN_HEIGHT, MARGIN = 1100, 24, 220, 70
MOST_ROWS, MOST_COLUMNS = 16, 1024  # More bars than MOST_ROWS stand as columns.
LONGEST_LABEL, LETTER_WIDTH, COLUMN_LABELS = 32, 7, 4


class Bar(NamedTuple):
    label: str
    parts: list[float]

    @property
    def total(self) -> float:
        return sum(self.parts)

    @property
    def stacked(self) -> Iterator[tuple[float, float, str]]:
        """Yield the start, length and colour of each part that has a length."""
        starts = accumulate(self.parts, initial=0.0)
        return (part for part in zip(starts, self.parts, COLORS, strict=False) if part[1])


def whole_split(gpus: Sequence[Json]) -> str:
    """Return one bar for the run. Its styles are inline, so that a notebook can show it."""
    bar = _mean("", gpus)
    pieces = "".join(
        f'<div style="width:{100 * length / bar.total:.2f}%;background:{color}"></div>'
        for _, length, color in bar.stacked
    )
    figures = [f" <b>{share(part, bar.total)}</b> ({amount(part)})" for part in bar.parts]
    about = f"<small>mean of {len(gpus):,} GPUs</small>" * (len(gpus) > 1)
    return f'<div style="display:flex;height:22px">{pieces}</div><p>{_legend(figures)}{about}</p>'


def step_chart(data: Json) -> Iterator[Block | str]:
    steps: StepRows = data["steps"]
    if count := steps.step_count():
        bars = (_mean("{number}. {name}".format(**rows[0]), rows) for rows in steps.by_step())
        caption = "A bar is the mean of the step's GPUs." * (count < len(steps))
        yield Section("Time of each step")
        yield _chart("time of each step", bars, count, caption)


def gpu_chart(data: Json) -> Iterator[Block | str]:
    gpus = data["gpus"]
    if len(gpus) < 2:
        return
    # A GPU's row has no rank if its host is known, but the rows of its streams do.
    ranks = defaultdict(set)
    for stream in data["streams"]:
        if stream.get("rank") is not None:
            ranks[stream["host"], stream["gpu"]].add(stream["rank"])
    has_several_hosts = len({gpu["host"] for gpu in gpus}) > 1
    ranked = []
    for gpu in gpus:
        own = [gpu["rank"]] if "rank" in gpu else sorted(ranks[gpu["host"], gpu["gpu"]])
        names = [
            f"rank {' and '.join(map(str, own))}" if own else None,
            gpu["host"] if has_several_hosts else None,
            gpu["gpu"],
        ]
        ranked.append((own, _mean(", ".join(filter(None, names)), [gpu])))
    bars = [bar for _, bar in sorted(ranked, key=lambda pair: pair[0])]
    most = max(bars, key=lambda bar: bar.parts[0])
    title = f"Time of each {'rank' if all(own for own, _ in ranked) else 'GPU'}"
    yield Section(title)
    caption = f"Most compute: {most.label}, with {amount(most.parts[0])}."
    yield _chart(title, bars, len(bars), caption)


def _mean(label: str, rows: Sequence[Row]) -> Bar:
    return Bar(printable(label), [sum(row[key] for row in rows) / len(rows) for key in PARTS])


def _legend(figures: Sequence[str] = ("",) * len(PARTS)) -> str:
    return "".join(
        '<span style="display:inline-block;margin-right:1.5em">'
        f'<span style="color:{color}">&#9632;</span> {name}{text}</span>'
        for name, color, text in zip(PARTS.values(), COLORS, figures, strict=True)
    )


def _chart(title: str, all_bars: Iterable[Bar], count: int, caption: str) -> str:
    group, waiting = -(-count // MOST_COLUMNS), iter(all_bars)
    bars = [max(islice(waiting, group), key=lambda bar: bar.total) for _ in range(0, count, group)]
    if group > 1:
        caption += f" Of every {group:,} in turn, the longest is drawn."
    longest = max(*(bar.total for bar in bars), 1)
    if len(bars) <= MOST_ROWS:
        shapes, height = _rows(bars, longest), len(bars) * ROW_HEIGHT
    else:
        shapes, height = _columns(bars, longest), COLUMN_HEIGHT + ROW_HEIGHT
    return figure(
        [caption],
        f'<svg class="history split" viewBox="0 -8 {WIDTH} {height + 8}" role="img" '
        f'aria-label="{title}">{"".join(shapes)}</svg><div>{_legend()}</div>',
    )


def _rows(bars: list[Bar], longest: float) -> Iterator[str]:
    left = LETTER_WIDTH * max(len(_brief(bar.label)) for bar in bars) + 12
    scale = (WIDTH - left - MARGIN) / longest
    for place, bar in enumerate(bars):
        y = place * ROW_HEIGHT
        boxes = (
            _box(left + start * scale, y, length * scale, ROW_HEIGHT - 6, color)
            for start, length, color in bar.stacked
        )
        yield _with_hint(bar, "".join(boxes))
        yield _text(left - 8, y + 13, _brief(bar.label), "end")
        yield _text(left + bar.total * scale + 6, y + 13, amount(bar.total), "start")


def _columns(bars: list[Bar], longest: float) -> Iterator[str]:
    pitch, scale = (WIDTH - MARGIN) / len(bars), COLUMN_HEIGHT / longest
    width = pitch - 1 if pitch > 5 else pitch + 0.1  # Thin columns overlap, to leave no seams.
    for time in (0, longest / 2, longest):
        yield _text(MARGIN - 8, COLUMN_HEIGHT - time * scale + 4, amount(time), "end")
    for place, bar in enumerate(bars):
        x = MARGIN + place * pitch
        boxes = (
            _box(x, COLUMN_HEIGHT - (start + length) * scale, width, length * scale, color)
            for start, length, color in bar.stacked
        )
        yield _with_hint(bar, "".join(boxes))
    for place in range(0, len(bars), -(-len(bars) // COLUMN_LABELS)):
        x = MARGIN + place * pitch
        yield _box(x, COLUMN_HEIGHT, 1, 18, "currentColor")
        yield _text(x + 5, COLUMN_HEIGHT + 17, _brief(bars[place].label), "start")


def _brief(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 3]}..."


def _with_hint(bar: Bar, shapes: str) -> str:
    parts = (f"{name} {amount(part)}" for name, part in zip(PARTS.values(), bar.parts, strict=True))
    hint = f"{bar.label}: {', '.join(parts)}"
    return f'<g shape-rendering="crispEdges"><title>{escape(hint)}</title>{shapes}</g>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return (
        f'<rect x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" fill="{color}"/>'
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
