"""Give kernels the counters of other passes, and kernels and samples their metrics."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm.counters.evaluation import Evaluator, Unavailable
from perfetto_rocm.counters.readings import counters_of_kernels, facts_of, facts_of_kernels
from perfetto_rocm.counters.recipe import Output, Recipe
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Metric
from perfetto_rocm.model.columns import ABSENT, Columns, Ints, Reals, absent, as_ints, expand_spans
from perfetto_rocm.model.events import RATE_UNIT, KernelCounters, Samples
from perfetto_rocm.model.kernel_names import short_name
from perfetto_rocm.model.notes import Note

SHAPE = [f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz"]


class KernelValues:
    """The first pass's capture is the one that is shown, and `finish` changes it."""

    def __init__(self, capture: Capture, recipe: Recipe) -> None:
        self._capture, self._recipe = capture, recipe
        self._counters = counters_of_kernels(capture)
        self._recorded = {name: ~np.isnan(it) for name, it in self._counters.items()}
        self._about = {metric.name: metric for metric in capture.catalogue.metrics}
        self._metrics: dict[str, Reals] = {}
        self._derive(capture, self._counters, np.arange(len(capture.kernels)))

    def add_pass(self, other: Capture) -> None:
        rows, counters = _partners(self._capture, other), counters_of_kernels(other)
        self._about = {metric.name: metric for metric in other.catalogue.metrics} | self._about
        self._derive(other, counters, rows)
        for name, values in counters.items():
            _fill(self._counters, name, np.append(values, np.nan)[rows])

    def finish(self) -> None:
        capture, notes = self._capture, self._capture.notes
        if not self._counters:
            return
        evaluator = Evaluator(self._counters | facts_of_kernels(capture), self._recipe.meanings)
        for output in self._recipe.outputs:
            if output.name not in self._metrics:
                try:
                    self._metrics |= dict(_evaluated(evaluator, output))
                    notes.add(Note.SPLIT_METRICS, 1, f"{output.name}:")
                except Unavailable as cause:
                    notes.add(Note.UNDERIVED, 1, f"{output.name} needs {cause}:")
        self._store({name: it for name, it in self._counters.items() if name in self._about})

    def _derive(self, source: Capture, counters: dict[str, Reals], rows: Ints) -> None:
        """Each metric is read from one pass, with that pass's own times."""
        evaluator = Evaluator(counters | facts_of_kernels(source), self._recipe.meanings)
        for output in self._recipe.outputs if counters else []:
            try:
                for name, values in _evaluated(evaluator, output):
                    _fill(self._metrics, name, np.append(values, np.nan)[rows])
                self._metrics.setdefault(output.name, np.full(len(rows), np.nan))
            except Unavailable:
                continue

    def _store(self, counters: dict[str, Reals]) -> None:
        capture, kernels, metrics = (
            self._capture,
            self._capture.kernels,
            self._capture.catalogue.metrics,
        )
        owners, rows = expand_spans(kernels.counters_begin, kernels.counters_end)
        parts = [
            (owners, capture.kernel_counters.metric[rows], capture.kernel_counters.value[rows])
        ]
        outputs = {output.name: output for output in self._recipe.outputs}
        metrics = list(metrics)  # Captures of one file may share it.
        for name, values in (self._metrics | counters).items():
            new = np.flatnonzero(~np.isnan(values) & ~self._recorded.get(name, np.False_))
            if len(new):
                about = (
                    outputs.get(name) or outputs.get(name.rpartition("[")[0]) or self._about[name]
                )
                parts.append((new, np.full(len(new), len(metrics)), values[new]))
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
    once, twice = (
        Evaluator(
            {name: n * it for name, it in amounts.items()}
            | facts_of(catalogue.agents, agent, n * (end - start)),
            recipe.meanings,
        )
        for n in (1, 2)
    )
    parts = [capture.samples.take(~is_ranged)]
    for output in recipe.outputs:
        try:
            values, doubled = (it.evaluate(output.formula) for it in (once, twice))
        except Unavailable as cause:
            capture.notes.add(Note.UNDERIVED, 1, f"{output.name} needs {cause}:")
            continue
        unit = output.unit
        # An amount grows with the range, and so is shown as a rate. A ratio does not.
        if np.nansum(np.abs(doubled)) >= 1.5 * np.nansum(np.abs(values)) and (
            not unit or values.any()
        ):
            values, unit = values * 1e9 / (end - start), f"{unit}/s" if unit else RATE_UNIT
        for gpu in np.unique(agent).tolist():
            rows = np.flatnonzero((agent == gpu) & ~np.isnan(values))
            none, metric_rows = absent(len(rows)), np.full(len(rows), len(metrics))
            columns: Columns = {"time": start[rows], "end": end[rows], "value": values[rows]}
            parts.append(Samples(**columns, metric=metric_rows, thread=none, label=none))
            metrics.append(Metric(output.name, gpu, unit, output.description))
    joined = Samples(
        **{key: np.concatenate([vars(it)[key] for it in parts]) for key in vars(ranged)}
    )
    capture.samples = joined.take(np.argsort(joined.time, kind="stable"))
    capture.catalogue = catalogue._replace(metrics=metrics)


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
    for capture in both:
        kernels, catalogue = capture.kernels, capture.catalogue
        ids = [names.setdefault(it.full_name, next(numbers)) for it in catalogue.symbols]
        gpus = gather(as_ints([agent.gpu for agent in catalogue.agents]), kernels.agent)
        keys.append(
            [gather(as_ints(ids), kernels.symbol), gpus, *(vars(kernels)[it] for it in SHAPE)]
        )
    columns = [np.concatenate(pair) for pair in zip(*keys, strict=True)]
    codes, firsts = factorize(*columns)
    sides = np.split(codes, [len(first.kernels)])
    mine, theirs = (np.bincount(side, minlength=len(firsts)) for side in sides)
    titles = {id: short_name(name) for name, id in names.items()}
    for code in np.flatnonzero(mine != theirs).tolist():
        title = titles[int(columns[0][firsts[code]])]
        first.notes.add(Note.PASSES_DIFFER, int(max(mine[code], theirs[code])), title)
    orders = [
        np.lexsort((capture.kernels.dispatch_id, side))
        for capture, side in zip(both, sides, strict=True)
    ]
    own, partner = (it[(mine == theirs)[side[it]]] for it, side in zip(orders, sides, strict=True))
    rows = absent(len(first.kernels))
    rows[own] = partner
    return rows
