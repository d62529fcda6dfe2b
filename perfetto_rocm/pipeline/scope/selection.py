"""Cut one capture down to a scope."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.intervals import count_up_to
from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm._native.nesting import add_up
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import (
    ABSENT,
    Ints,
    Mask,
    absent,
    as_ints,
    sorted_values,
    stable_order,
)
from perfetto_rocm.model.devices import gpus_of_copies
from perfetto_rocm.model.events import GpuWork, Kernels, Timed
from perfetto_rocm.model.kernel_names import spellings
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.patterns import Pattern
from perfetto_rocm.model.ranges import Moments, RangeForest
from perfetto_rocm.operators.frames import has_frames
from perfetto_rocm.operators.labels import is_labelled
from perfetto_rocm.options.values import Spans
from perfetto_rocm.pipeline.scope.expressions import Expression
from perfetto_rocm.pipeline.scope.membership import Matches, within
from perfetto_rocm.pipeline.scope.operator_ranges import OperatorForest
from perfetto_rocm.pipeline.scope.window import Window


class Rules(NamedTuple):
    range_include: Sequence[Expression]
    range_exclude: Sequence[Expression]
    range_occurrence: Spans | None
    range_threads: str
    kernel_include: Sequence[Pattern]
    kernel_exclude: Sequence[Pattern]
    dispatch_range: Spans | None
    kernel_iteration_range: Spans | None
    gpu: Spans | None
    stream: Spans | None

    @property
    def any_thread(self) -> bool:
        return self.range_threads == "process"


class Selection:
    """Making one changes the capture, a column at a time, so that it is never in memory twice."""

    def __init__(self, capture: Capture, rules: Rules, window: Window | None) -> None:
        self._capture, self._rules, self._window = capture, rules, window
        self._forest = forest = _forest_for(capture, rules)
        capture.window_end = window and window[1]
        strings, work = capture.strings, (capture.kernels, capture.copies)
        self._include = [Matches(forest, strings, expression) for expression in rules.range_include]
        for matches in self._include if rules.range_occurrence else []:
            matches.keep_occurrences(rules.range_occurrence or (), rules.any_thread)
        self._exclude = [Matches(forest, strings, expression) for expression in rules.range_exclude]
        expressions = (*rules.range_include, *rules.range_exclude)
        found = (*self._include, *self._exclude)
        # The job explains itself with these if nothing is left.
        self.matches = {
            expression.text: matches.count
            for expression, matches in zip(expressions, found, strict=True)
        }
        self.matched_kernels: set[str] = set()
        self.unplaced = self.of_other_threads = 0

        capture.kernels.iteration = _iterations(capture.kernels)
        launches = [forest.launches(table) for table in work]
        kept = [self._is_launched_in_scope(*pair) for pair in zip(work, launches, strict=True)]
        kept[0] &= self._is_wanted_kernel() & self._is_on_gpu(capture.kernels.agent)
        kept[1] &= self._is_on_gpu(gpus := gpus_of_copies(capture))
        self._mark_resumptions(launches, kept, np.append(capture.kernels.agent, gpus))
        self._cut(self._kept_calls(launches, kept), *kept)

    def _is_included(self, moments: Moments, any_thread: bool) -> Mask:
        found = np.full(len(moments.time), not self._include)
        for matches in self._include:
            found |= matches.hold(moments, any_thread)
        return found

    def _is_in_ranges(self, moments: Moments, any_thread: bool) -> Mask:
        found = self._is_included(moments, any_thread)
        for matches in self._exclude:
            found &= ~matches.hold(moments, any_thread)
        return found

    def _is_in_window(self, table: Timed) -> Mask:
        if self._window is None:
            return np.ones(len(table), bool)
        first, last = map(np.int64, self._window)
        return (table.start < last) & ((table.start >= first) | (table.end > first))

    def _is_launched_in_scope(self, work: GpuWork, launches: Moments) -> Mask:
        rules, wanted = self._rules, self._is_in_window(work)
        if rules.stream is not None:
            wanted &= within(work.stream_id, rules.stream)
        if not self.matches:
            return wanted
        self.unplaced += int(np.count_nonzero(wanted & (launches.time == ABSENT)))
        found = wanted & self._is_in_ranges(launches, rules.any_thread)
        if self._include and not rules.any_thread and len(self._capture.catalogue.threads) > 1:
            rows = np.flatnonzero(wanted & ~found)
            others = Moments(launches.time[rows], launches.top[rows])
            self.of_other_threads += int(np.count_nonzero(self._is_in_ranges(others, True)))
        return found

    def _is_wanted_kernel(self) -> Mask:
        rules, kernels = self._rules, self._capture.kernels
        wanted = np.ones(len(kernels), bool)
        if rules.kernel_include or rules.kernel_exclude:
            symbols = self._capture.catalogue.symbols
            by_symbol = [
                self._is_wanted_name(spellings(symbol.mangled_name, symbol.full_name))
                for symbol in symbols
            ]
            wanted &= np.array(by_symbol, bool)[kernels.symbol]
        if rules.dispatch_range is not None:
            wanted &= within(_dispatch_numbers(kernels), rules.dispatch_range)
        if rules.kernel_iteration_range is not None:
            wanted &= within(kernels.iteration, rules.kernel_iteration_range)
        return wanted

    def _is_wanted_name(self, names: Sequence[str]) -> bool:
        rules = self._rules
        included, excluded = (
            {pattern.text for pattern in patterns if pattern.matches(names)}
            for patterns in (rules.kernel_include, rules.kernel_exclude)
        )
        self.matched_kernels |= included | excluded
        return bool(included or not rules.kernel_include) and not excluded

    def _is_on_gpu(self, agents: Ints) -> Mask:
        if self._rules.gpu is None:
            return np.ones(len(agents), bool)
        gpus = as_ints([agent.gpu for agent in self._capture.catalogue.agents])
        return within(gather(gpus, agents), self._rules.gpu)

    def _mark_resumptions(self, launches: list[Moments], kept: list[Mask], gpus: Ints) -> None:
        """Mark work whose gap had left-out work in it, or began in another visit to a range."""
        work = (self._capture.kernels, self._capture.copies)
        is_kept = np.concatenate(kept)
        moments = Moments(*map(np.concatenate, zip(*launches, strict=True)))
        counts = is_kept.copy()
        # Not what the hooks may have skipped, so that a scope gives the same however it is applied.
        cut = np.flatnonzero(~is_kept)
        counts[cut] = self._is_included(Moments(moments.time[cut], moments.top[cut]), True)
        counts |= isinstance(self._forest, OperatorForest)  # The hooks skip nothing for these.
        starts, ends, resumes = (
            np.concatenate([getattr(table, name) for table in work])
            for name in ("start", "end", "resumes")
        )
        entries = [times for matches in self._include for times in matches.entries]
        visits = sorted_values(np.concatenate([absent(0), *entries]))
        order = np.flatnonzero(counts)
        order = order[stable_order(starts[order])]
        groups, firsts = factorize(gpus[order])
        members, bounds = group_rows(groups, len(firsts))
        for first, past in pairwise(bounds.tolist()):
            rows = order[members[first:past]]
            stays = is_kept[rows]
            kept_reach = np.maximum.accumulate(ends[rows[stays]])
            cut_reach = np.maximum.accumulate(np.where(stays, ABSENT, ends[rows]))[stays]
            visit = count_up_to(visits, moments.time[rows := rows[stays]])
            resumes[rows[1:][(cut_reach[1:] > kept_reach[:-1]) | (visit[1:] != visit[:-1])]] = 1
            resumes[rows[:1]] = 1
        work[0].resumes, work[1].resumes = np.split(resumes, [len(work[0])])

    def _kept_calls(self, launches: list[Moments], kept: list[Mask]) -> Mask:
        """Keep the calls in scope, less the launches of work that goes, and all that led to what
        stays.
        """
        capture, forest, calls = self._capture, self._forest, self._capture.calls
        wanted = self._is_in_window(calls)
        if self._window is not None:
            wanted |= (calls.end == ABSENT) & (calls.start < np.int64(self._window[1]))
        if self.matches:
            wanted &= self._is_in_ranges(forest.calls(), self._rules.any_thread)
        wanted = np.append(wanted, False)  # An ABSENT launch indexes this last entry.
        pushed, started = forest.pushed, forest.started
        holds = np.append(wanted[pushed.row], False)
        work = list(zip((capture.kernels, capture.copies), launches, kept, strict=True))
        for table, _, is_kept in work:
            wanted[table.launch[~is_kept]] = False
        for table, moments, is_kept in work:
            wanted[table.launch[is_kept]] = holds[moments.top[is_kept]] = True
        wanted[pushed.row] = add_up(forest.parent, holds[:-1]) > 0
        if len(started):
            times = np.concatenate([moments.time[is_kept] for _, moments, is_kept in work])
            times = sorted_values(times)
            wanted[started.row] |= times.searchsorted(started.start) < times.searchsorted(
                started.end
            )
        return wanted[:-1]

    def _cut(self, calls: Mask, kernels: Mask, copies: Mask) -> None:
        capture, samples = self._capture, self._capture.samples
        allocations = self._is_in_window(capture.allocations)
        if self.matches:
            moments = self._forest.at(capture.allocations.start, capture.allocations.thread)
            allocations &= self._is_in_ranges(moments, self._rules.any_thread)
        is_sampled = np.ones(len(samples), bool)
        if self._window is not None:
            is_sampled = within(samples.time, ((self._window[0], self._window[1] - 1),))
        kept = {"kernels": kernels, "copies": copies, "calls": calls, "allocations": allocations}
        for name, rows in (kept | {"samples": is_sampled}).items():
            capture.notes.add(Note.OUT_OF_SCOPE, ~rows, name)
            capture.keep(name, rows)
        capture.notes.add(Note.UNPLACED, self.unplaced)
        capture.notes.add(Note.OTHER_THREADS, self.of_other_threads)


def _forest_for(capture: Capture, rules: Rules) -> RangeForest:
    """Operators and modules are levels only if an expression needs them to match anything."""
    forest, strings = RangeForest(capture, rules.range_threads), capture.strings
    expressions = (*rules.range_include, *rules.range_exclude)
    if not expressions or not (is_labelled(capture) or has_frames(capture)):
        return forest
    if unmatched := [own for own in expressions if not Matches(forest, strings, own).count]:
        wider = OperatorForest(capture, rules.range_threads)
        if any(Matches(wider, strings, expression).count for expression in unmatched):
            return wider
    return forest


def _dispatch_numbers(kernels: Kernels) -> Ints:
    """The SDK counts launches from 1, and older profilers from 0. Without ids, count from 1."""
    if (kernels.dispatch_id >= 0).all() and np.count_nonzero(kernels.dispatch_id == 0) <= 1:
        return kernels.dispatch_id
    times = np.where(kernels.launch_time == ABSENT, kernels.start, kernels.launch_time)
    return stable_order(stable_order(times)) + 1


def _iterations(kernels: Kernels) -> Ints:
    if kernels.iteration.all():
        return kernels.iteration
    order = stable_order(_dispatch_numbers(kernels))
    groups, firsts = factorize(kernels.symbol[order], kernels.agent[order])
    members, bounds = group_rows(groups, len(firsts))
    counted = np.empty(len(kernels), np.int32)
    counted[order[members]] = np.arange(1, len(order) + 1) - np.repeat(bounds[:-1], np.diff(bounds))
    return np.where(kernels.iteration > 0, kernels.iteration, counted)
