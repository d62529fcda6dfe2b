"""Give kernels the counters of other passes, and kernels and samples their metrics."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm._native.journal import WINDOW_CLOSED
from perfetto_rocm.counters.evaluation import Evaluator, Unavailable
from perfetto_rocm.counters.library import DENOMINATOR
from perfetto_rocm.counters.readings import counters_of_kernels, facts_of, facts_of_kernels
from perfetto_rocm.counters.recipe import Output, Recipe
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Metric
from perfetto_rocm.model.columns import (
    ABSENT,
    Columns,
    Ints,
    Mask,
    Reals,
    absent,
    as_ints,
    distinct,
    expand_spans,
    lexical_order,
    stable_order,
)
from perfetto_rocm.model.events import RATE_UNIT, SHAPE, KernelCounters, Samples
from perfetto_rocm.model.kernel_names import short_name
from perfetto_rocm.model.note_kinds import Note


class KernelValues:
    """The first pass's capture is the one that is shown, and `finish` changes it.

    Columns have a row for each counted kernel alone, as a scope may spare nearly all.
    """

    def __init__(self, capture: Capture, recipe: Recipe) -> None:
        self._capture, self._recipe = capture, recipe
        is_counted = _is_counted(capture)
        self._rows = np.flatnonzero(is_counted | (not is_counted.any()))
        self._about = {metric.name: metric for metric in capture.catalogue.metrics}
        self._passes = [_readings(capture, self._rows)] if is_counted.any() else []
        self._recorded = {
            name: ~np.isnan(values) for own, _ in self._passes for name, values in own.items()
        }
        self._metrics: dict[str, Reals] = {}

    def add_pass(self, other: Capture) -> None:
        partners = _partners(self._capture, other)
        left = np.delete(partners, self._rows)
        self._capture.notes.add(Note.PASSES_DIFFER, _is_counted(other)[left[left != ABSENT]])
        self._about = {metric.name: metric for metric in other.catalogue.metrics} | self._about
        self._passes.append(_readings(other, partners[self._rows]))

    def finish(self) -> None:
        counters: dict[str, Reals] = {}
        for own, _ in self._passes:
            for name, values in own.items():
                _fill(counters, name, values)
        if not counters:
            return
        notes, facts = self._capture.notes, _readings(self._capture, self._rows)[1]
        across = Evaluator(counters | facts, self._recipe.meanings)
        for own, facts in self._passes:
            self._derive(own | facts, across)
        for output in self._recipe.outputs:
            if output.name not in self._metrics:
                try:
                    self._metrics |= dict(_evaluated(across, output))
                    notes.add(Note.SPLIT_METRICS, 1, f"{output.name}:")
                except Unavailable as cause:
                    lacks = "was not collected" if str(cause) == output.name else f"needs {cause}"
                    notes.add(Note.UNDERIVED, 1, f"{output.name} {lacks}:")
        for output in self._recipe.outputs:
            is_worked_out = output.name in self._metrics and "::_1" not in output.formula
            if is_worked_out and np.isnan(self._metrics[output.name]).all():
                notes.add(Note.UNDERIVED, 1, f"{output.name} divides by zero in every launch:")
        self._store({name: values for name, values in counters.items() if name in self._about})

    def _derive(self, values: dict[str, Reals], across: Evaluator) -> None:
        """A metric and its times come from one pass. Its denominator may come from any."""
        try:
            Evaluator(values, self._recipe.meanings).evaluate(DENOMINATOR)
        except Unavailable:
            with suppress(Unavailable):
                values[DENOMINATOR] = across.evaluate(DENOMINATOR)
        evaluator = Evaluator(values, self._recipe.meanings)
        for output in self._recipe.outputs:
            with suppress(Unavailable):
                for name, column in _evaluated(evaluator, output):
                    _fill(self._metrics, name, column)
                self._metrics.setdefault(output.name, np.full(len(self._rows), np.nan))

    def _store(self, counters: dict[str, Reals]) -> None:
        capture, kernels = self._capture, self._capture.kernels
        owners, rows = expand_spans(kernels.counters_begin, kernels.counters_end)
        parts = [
            (owners, capture.kernel_counters.metric[rows], capture.kernel_counters.value[rows])
        ]
        outputs = {output.name: output for output in self._recipe.outputs}
        metrics = list(capture.catalogue.metrics)  # Captures of one file may share it.
        for name, values in (self._metrics | counters).items():
            new = np.flatnonzero(~np.isnan(values) & ~self._recorded.get(name, np.False_))
            if len(new):
                about = (
                    outputs.get(name) or outputs.get(name.rpartition("[")[0]) or self._about[name]
                )
                parts.append((self._rows[new], np.full(len(new), len(metrics)), values[new]))
                metrics.append(Metric(name, ABSENT, about.unit, about.description))
        owners, metric, value = map(np.concatenate, zip(*parts, strict=True))
        order, bounds = group_rows(owners, len(kernels))
        kernels.counters_begin, kernels.counters_end = bounds[:-1], bounds[1:]
        capture.kernel_counters = KernelCounters(metric=metric[order], value=value[order])
        capture.catalogue = capture.catalogue._replace(metrics=metrics)


def derive_samples(capture: Capture, recipe: Recipe) -> None:
    """Replace the rates of events over ranges of time with what was asked for."""
    is_ranged, catalogue = capture.samples.end > 0, capture.catalogue
    if not is_ranged.any() or not recipe.outputs:
        return
    ranged, metrics = capture.samples.take(is_ranged), list(catalogue.metrics)
    agent = gather(as_ints([metric.agent for metric in metrics]), ranged.metric)
    reading, firsts = factorize(agent, ranged.time)
    agent, start, end = agent[firsts], ranged.time[firsts], ranged.end[firsts]
    amounts: dict[str, Reals] = {}
    for row, metric in enumerate(metrics):
        if (own := ranged.metric == row).any():
            column = amounts.setdefault(metric.name, np.full(len(firsts), np.nan))
            column[reading[own]] = ranged.value[own] * (ranged.end - ranged.time)[own] / 1e9
    sampled = Evaluator(amounts | facts_of(catalogue.agents, agent, end - start), recipe.meanings)
    # Made-up ranges of two lengths, so that a track's unit does not hang on what was measured.
    lengths = as_ints([10**6, 2 * 10**6])
    made_up: Columns = {name: lengths * (1 + 0.37 * place) for place, name in enumerate(amounts)}
    trial = Evaluator(made_up | facts_of(catalogue.agents, agent[[0, 0]], lengths), recipe.meanings)
    parts = [capture.samples.take(~is_ranged)]
    for output in recipe.outputs:
        try:
            values, (once, twice) = (
                evaluator.evaluate(output.formula) for evaluator in (sampled, trial)
            )
        except Unavailable as cause:
            capture.notes.add(Note.UNDERIVED, 1, f"{output.name} needs {cause}:")
            continue
        unit = output.unit
        # An amount grows with the range, and so is shown as a rate. A ratio does not.
        if abs(twice) > 1.5 * abs(once):
            values, unit = values * 1e9 / (end - start), f"{unit}/s" if unit else RATE_UNIT
        for gpu in np.unique(agent).tolist():
            rows = np.flatnonzero((agent == gpu) & ~np.isnan(values))
            none, metric_rows = absent(len(rows)), np.full(len(rows), len(metrics))
            columns: Columns = {"time": start[rows], "end": end[rows], "value": values[rows]}
            parts.append(Samples(**columns, metric=metric_rows, thread=none, label=none))
            metrics.append(Metric(output.name, gpu, unit, output.description))
    joined = Samples.joined(parts)
    capture.samples = joined.take(stable_order(joined.time))
    capture.catalogue = catalogue._replace(metrics=metrics)


def _is_counted(capture: Capture) -> Mask:
    return capture.kernels.counters_end > capture.kernels.counters_begin


def _readings(capture: Capture, rows: Ints) -> tuple[dict[str, Reals], dict[str, Reals]]:
    """Return the counters and facts of those kernels. An ABSENT kernel has no values."""
    is_there = rows != ABSENT
    part = replace(capture, kernels=capture.kernels.take(rows[is_there]))
    places = np.where(is_there, np.cumsum(is_there) - 1, ABSENT)
    counters, facts = (
        {name: np.append(column, np.nan)[places] for name, column in read(part).items()}
        for read in (counters_of_kernels, facts_of_kernels)
    )
    return counters, facts


def _evaluated(evaluator: Evaluator, output: Output) -> Iterator[tuple[str, Reals]]:
    if "::_1" not in output.formula:
        yield output.name, evaluator.evaluate(output.formula)
        return
    for channel in range(1024):
        try:
            yield f"{output.name}[{channel}]", evaluator.evaluate(output.formula, channel)
        except Unavailable:
            if not channel:
                raise
            return


def _fill(columns: dict[str, Reals], name: str, values: Reals) -> None:
    """An earlier pass's value stands."""
    columns[name] = (
        np.where(np.isnan(columns[name]), values, columns[name]) if name in columns else values
    )


def _partners(first: Capture, other: Capture) -> Ints:
    """For each kernel, the same launch in the other pass: by name, GPU, shape and order.

    A kernel that the passes launched unequally often has none, as the order then proves nothing.
    """
    names: dict[str, int] = {}
    both, keys, numbers = (first, other), [], count()
    # A pass without a list of its agents knows a GPU only by its number among them all.
    used = [
        capture.catalogue.agents[row]
        for capture in both
        for (row,) in distinct(capture.kernels.agent)[1]
        if row >= 0
    ]
    identity = "gpu" if all(agent.gpu != ABSENT for agent in used) else "number"
    for capture in both:
        kernels, catalogue = capture.kernels, capture.catalogue
        ids = [names.setdefault(symbol.full_name, next(numbers)) for symbol in catalogue.symbols]
        agents = [getattr(agent, identity) for agent in catalogue.agents]
        gpus = gather(as_ints(agents), kernels.agent)
        keys.append(
            [
                gather(as_ints(ids), kernels.symbol),
                gpus,
                *(getattr(kernels, size) for size in SHAPE),
            ]
        )
    columns = [np.concatenate(pair) for pair in zip(*keys, strict=True)]
    codes, firsts = factorize(*columns)
    # A window of time catches other launches in each pass, so their order is no evidence.
    if any((capture.calls.name == capture.strings.intern(WINDOW_CLOSED)).any() for capture in both):
        codes, firsts = factorize(
            codes, np.concatenate([capture.kernels.dispatch_id for capture in both])
        )
    sides = np.split(codes, [len(first.kernels)])
    mine, theirs = (np.bincount(side, minlength=len(firsts)) for side in sides)
    titles = {id: short_name(name) for name, id in names.items()}
    for code in np.flatnonzero(mine != theirs).tolist():
        title = titles[int(columns[0][firsts[code]])]
        first.notes.add(Note.PASSES_DIFFER, int(mine[code] or theirs[code]), title)
    orders = [
        lexical_order((capture.kernels.dispatch_id, side))
        for capture, side in zip(both, sides, strict=True)
    ]
    own, partner = (
        order[(mine == theirs)[side[order]]] for order, side in zip(orders, sides, strict=True)
    )
    rows = absent(len(first.kernels))
    rows[own] = partner
    return rows
