"""Each step's time on each GPU: compute, what communication and copies add to it, and idle time."""

from collections.abc import Iterator

import numpy as np

from perfetto_rocm._native.intervals import covered_before
from perfetto_rocm._native.joins import factorize
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.intervals import idle_gaps
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.rows import place_of
from perfetto_rocm.analysis.measuring.steps import Steps, find_steps
from perfetto_rocm.analysis.measuring.views import PLACE, Cell, Row, View
from perfetto_rocm.analysis.measuring.workload import MeasuredWork
from perfetto_rocm.analysis.step_rows import PARTS, StepRows
from perfetto_rocm.model.columns import ABSENT, Ints, Mask, distinct
from perfetto_rocm.support.json_data import LongTable

PART_CELLS = tuple(Cell(header.removeprefix("exposed "), key) for key, header in PARTS.items())
# A step is unusual if it is this far from the median: as a share of that, and in median deviations.
UNUSUAL_SHARE, UNUSUAL_DEVIATIONS, FEWEST_COMPARED = 0.25, 6, 3
LEAST_OUTSIDE = 0.02  # People are shown what the steps leave out from this share of the span.
MOST_IN_ORDER = 15  # Of more steps, people would not see the unusual ones unless those came first.


class ShownSteps(LongTable):
    """The steps as people see them, and then what they leave out."""

    def __init__(self, summary: Row) -> None:
        self._steps: StepRows = summary["steps"]
        self._outside: list[Row] = []
        for gpu in summary["gpus"] if self._steps and summary["processes"] == 1 else ():
            rest = {key: gpu[key] - time for key, time in self._steps.totals(gpu["gpu"]).items()}
            if rest["span_ns"] > LEAST_OUTSIDE * gpu["span_ns"]:
                outside = {"number": None, "name": "(outside the steps)", "remark": ""}
                self._outside.append({**gpu, **rest, **outside})

    def __len__(self) -> int:
        return len(self._steps) + len(self._outside)

    def __iter__(self) -> Iterator[Row]:
        for row in self._steps.unusual_first() if len(self._steps) > MOST_IN_ORDER else self._steps:
            part = PARTS.get(f"{row['unusual_part']}_ns", "").removeprefix("exposed ")
            yield {
                **row,
                "remark": part and f"{'more' if row['unusual_ns'] > 0 else 'less'} {part}",
            }
        yield from self._outside


class StepTimes(Analysis):
    views = (
        View(
            "Steps",
            ShownSteps,
            (
                PLACE,
                Cell("#", "number", "id"),
                Cell("span", "span_ns"),
                *PART_CELLS,
                Cell("step", "name", "name"),
                Cell("unusual", "remark", "text"),
            ),
            15,
            ("kernel", "range", "phase"),
        ),
    )

    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self._rows = StepRows()

    def add(self, process: MeasuredProcess) -> None:
        if not len(process.work) or (steps := find_steps(process)) is None:
            return
        work, workload = process.work, process.workload
        for (device,) in distinct(work.device)[1]:
            is_own = work.device == device
            own = work if is_own.all() else work.take(is_own)
            used, starts, ends, leads = _windows(own, steps._replace(of_work=steps.of_work[is_own]))
            if len(used):
                is_collective = workload.is_collective(own, self.options.collectives)
                parts = _parts(own, is_collective, self.options.warmup, starts, ends)
                codes, names = distinct(steps.name[used])
                texts = np.array([process.text(id) or "" for (id,) in names], object)
                self._rows.add(
                    place_of(process.capture.process, workload.devices[device]),
                    texts[codes].tolist(),
                    np.stack([starts, ends, parts.sum(axis=0), *parts, *_unusual(parts, leads)]),
                )

    def merge(self, other: "StepTimes") -> None:
        self._rows.extend(other._rows)

    def tables(self, run: Measurements) -> dict[str, StepRows]:
        return {"steps": self._rows}


def _windows(work: MeasuredWork, steps: Steps) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the steps that have work on this GPU, their bounds there, and their first waits.

    A step includes the wait for its first work, from when the host began it. Steps never overlap.
    """
    rows = np.flatnonzero((steps.of_work != ABSENT) & ~work.is_warmup)
    codes, firsts = factorize(steps.of_work[rows])
    heads, ends = rows[firsts], np.zeros(len(firsts), np.int64)
    np.maximum.at(ends, codes, work.end[rows])
    np.maximum.accumulate(ends, out=ends)
    idle_since = np.append(work.start[0], np.maximum.accumulate(work.end))[heads]
    used = steps.of_work[heads]
    starts = np.minimum(work.start[heads], np.maximum(idle_since, steps.begin[used]))
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    return used, starts, ends, (work.start[heads] - starts).clip(0)


def _parts(work: MeasuredWork, is_collective: Mask, warmup: int, starts: Ints, ends: Ints) -> Ints:
    edges = np.append(starts, ends)

    def within(first: Ints, last: Ints) -> Ints:
        before = covered_before(first, last, edges)
        return before[len(starts) :] - before[: len(starts)]

    is_timed = ~work.is_warmup
    is_kernel = is_timed & (work.kernel != ABSENT)
    compute, kernels, busy = (
        within(work.start[rows], work.end[rows])
        for rows in (is_kernel & ~is_collective, is_kernel, is_timed)
    )
    rows, gap_starts = idle_gaps(work, warmup)
    return np.stack(
        [compute, kernels - compute, busy - kernels, within(gap_starts, work.start[rows])]
    )


def _unusual(parts: Ints, leads: Ints) -> tuple[Ints, Ints]:
    """Return how far each unusual step is from the median, or 0, and the part that moved most."""
    parts = parts.copy()
    if not leads[0]:  # The first step lacks the wait before its first work, so it gets the usual.
        parts[-1, 0] += np.sort(leads)[len(leads) // 2]
    spans = parts.sum(axis=0)
    excess = spans - (usual := np.median(spans))
    limit = max(UNUSUAL_SHARE * usual, UNUSUAL_DEVIATIONS * np.median(abs(excess)))
    is_unusual = (abs(excess) > limit) & (len(spans) >= FEWEST_COMPARED)
    moved = ((parts - np.median(parts, axis=1, keepdims=True)) * np.sign(excess)).argmax(axis=0)
    return (excess * is_unusual).astype(np.int64), moved
