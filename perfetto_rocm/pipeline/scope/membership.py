"""Whether something that a thread did was inside the ranges that an expression names."""

from copy import copy

import numpy as np

from perfetto_rocm._native.intervals import count_up_to
from perfetto_rocm._native.nesting import add_down, match_stacks
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints, Mask, sorted_values, stable_order
from perfetto_rocm.model.ranges import NEVER, Moments, RangeForest
from perfetto_rocm.model.texts import text_is
from perfetto_rocm.operators.frames import MODULE_PREFIX
from perfetto_rocm.options.values import Spans
from perfetto_rocm.pipeline.scope.expressions import ANY_NUMBER, Element, Expression, Term


def within(numbers: Ints, spans: Spans) -> Mask:
    found = np.zeros(len(numbers), bool)
    for first, last in spans:
        found |= (numbers >= np.int64(first)) & (numbers <= np.int64(last))
    return found


class TermMatches:
    """The ranges at which a term is complete."""

    def __init__(self, forest: RangeForest, strings: StringPool, term: Term) -> None:
        self._forest, self._at_top = forest, term.at_top
        masks, stars = np.zeros(len(forest.pushed), np.int64), 0
        for bit, element in enumerate(term.elements):
            if element == ANY_NUMBER:
                stars |= 1 << bit
            else:
                masks |= _named(forest.pushed.name, strings, element).astype(np.int64) << bit
        self.pushed = match_stacks(forest.parent, masks, len(term.elements), stars, term.at_bottom)
        self.started = np.zeros(len(forest.started), bool)
        if term.takes_started:
            self.started = _named(forest.started.name, strings, term.elements[0])

    def __bool__(self) -> bool:
        return bool(self.pushed.any() or self.started.any())

    def hold(self, moments: Moments, any_thread: bool) -> Mask:
        forest, pushed = self._forest, self._forest.pushed
        if not self.pushed.any():
            found = np.zeros(len(moments.time), bool)
        elif any_thread:
            count = open_at(pushed.start, pushed.end, self.pushed, moments.time)
            if self._at_top:
                children = np.append(self.pushed, False)[forest.parent]
                count -= open_at(pushed.start, pushed.end, children, moments.time)
            found = count > 0
        else:
            inside = self.pushed if self._at_top else add_down(forest.parent, self.pushed) > 0
            found = np.append(inside, False)[moments.top]
        if self.started.any():
            started = forest.started
            found |= open_at(started.start, started.end, self.started, moments.time) > 0
        return found

    def entries(self) -> Ints:
        """Return when each match that is not within another begins."""
        is_outermost = self.pushed & (add_down(self._forest.parent, self.pushed) == 1)
        return np.append(
            self._forest.pushed.start[is_outermost], self._forest.started.start[self.started]
        )


class Matches:
    """The matches of one expression: as it parses, or as a range's whole name."""

    def __init__(self, forest: RangeForest, strings: StringPool, expression: Expression) -> None:
        readings = dict.fromkeys(filter(None, [expression.terms, (expression.whole_name,)]))
        found = [[TermMatches(forest, strings, term) for term in terms] for terms in readings]
        self._forest, self._readings = forest, [terms for terms in found if all(terms)]
        self._chosen: list[TermMatches] | None = None
        self.count = sum(
            int(last_term.pushed.sum() + last_term.started.sum())
            for *_, last_term in self._readings
        )
        self.entries = [term.entries() for terms in self._readings for term in terms]

    def keep_occurrences(self, chosen: Spans, any_thread: bool) -> None:
        """An occurrence is a range of one term that begins while the other terms hold."""
        forest = self._forest
        at_pushed = Moments(forest.pushed.start, np.arange(len(forest.pushed)))
        at_started = forest.at(forest.started.start, forest.started.thread)
        begins = Moments(*map(np.append, at_pushed, at_started))
        self._chosen, is_occurrence = [], np.zeros(len(begins.time), bool)
        joint = []
        for terms in self._readings:
            for term in terms:
                others = (other.hold(begins, any_thread) for other in terms if other is not term)
                joint.append(np.logical_and.reduce([np.append(term.pushed, term.started), *others]))
                is_occurrence |= joint[-1]
                self._chosen.append(copy(term))
        is_occurrence &= begins.time != NEVER
        rows = np.flatnonzero(is_occurrence)
        rows = rows[stable_order(begins.time[rows])]
        is_occurrence[rows] = within(np.arange(len(rows)) + 1, chosen)
        for term, own in zip(self._chosen, joint, strict=True):
            term.pushed, term.started = np.split(own & is_occurrence, [len(forest.pushed)])
        self.count = len(rows)

    def hold(self, moments: Moments, any_thread: bool) -> Mask:
        found = np.zeros(len(moments.time), bool)
        for terms in self._readings:
            found |= np.logical_and.reduce([term.hold(moments, any_thread) for term in terms])
        if self._chosen:
            found &= np.logical_or.reduce([term.hold(moments, any_thread) for term in self._chosen])
        return found


def _named(names: Ints, strings: StringPool, element: Element) -> Mask:
    """A module may be named with or without what a trace shows before it."""
    if pattern := element.pattern:
        prefix = MODULE_PREFIX * ("Module:" in pattern.pattern)
        return text_is(
            names, strings, lambda name: pattern.fullmatch(name) or pattern.fullmatch(prefix + name)
        )
    name = element.name or ""
    found: Mask = np.isin(
        names, list(map(strings.intern, (name, name.removeprefix(MODULE_PREFIX))))
    )
    return found


def open_at(starts: Ints, ends: Ints, rows: Mask, times: Ints) -> Ints:
    """Return how many of these rows of some ranges are open at each time."""
    count = count_up_to(starts[rows], times)
    count -= count_up_to(sorted_values(ends[rows]), times)
    return count
