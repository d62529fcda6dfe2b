"""Apply a scope to all captures of a job, and refuse one that leaves nothing."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

from perfetto_rocm._native.journal import WINDOW_OPENED
from perfetto_rocm.config import Scope
from perfetto_rocm.errors import NothingInScope
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.columns import distinct
from perfetto_rocm.model.events import CallKind
from perfetto_rocm.model.kernel_names import short_name
from perfetto_rocm.model.notes import Note, Notes
from perfetto_rocm.model.ranges import NEVER
from perfetto_rocm.scope.expressions import Expression, parse
from perfetto_rocm.scope.patterns import Pattern
from perfetto_rocm.scope.selection import Rules, Selection
from perfetto_rocm.scope.window import MOST_NAMES, Survey, Window, marker_names
from perfetto_rocm.values import nearest

NO_LAUNCHES = (
    "the capture has no launch records, so it is not known in which range its GPU work was "
    "launched, only when it ran. Choose by that with --start and --end, which take a range's name, "
    "or record again with `perfetto-rocm record` or `rocprofv3 --runtime-trace`."
)


def rules_of(scope: Scope) -> Rules:
    return Rules(
        [parse(text) for text in scope.range_include],
        [parse(text) for text in scope.range_exclude],
        scope.range_occurrence,
        scope.range_threads == "process",
        [Pattern(text) for text in scope.kernel_include],
        [Pattern(text) for text in scope.kernel_exclude],
        scope.dispatch_range,
        scope.kernel_iteration_range,
        scope.gpu,
        scope.stream,
    )


def apply_scope(probes: list[Probe], scope: Scope) -> list[Probe]:
    if not scope.selects:
        return probes
    job = JobScope(probes, scope)
    first, *others = (probe._replace(read=partial(job.read, probe)) for probe in probes)
    return [first._replace(finish=job.finish), *others]


def last_window(probes: list[Probe]) -> list[Probe]:
    """Of journals: what each process did since its recording was last started."""

    def read(probe: Probe, advance: Advance) -> Generator[Capture, None, None]:
        for capture in probe.read(advance):
            calls, name = capture.calls, capture.strings.intern(WINDOW_OPENED)
            if len(starts := calls.start[(calls.name == name) & (calls.kind == CallKind.MARK)]):
                Selection(capture, rules_of(Scope()), (int(starts[-1]), NEVER))
            yield capture

    return [probe._replace(read=partial(read, probe)) for probe in probes]


class JobScope:
    def __init__(self, probes: list[Probe], scope: Scope) -> None:
        self._probes, self._scope, self._rules = probes, scope, rules_of(scope)
        self._windows: dict[tuple[str, str], Window] | None = None
        self._tally: Counter[str] = Counter()
        self._matches: Counter[str] = Counter()  # The most in one process.
        self._matched_kernels: set[str] = set()
        self._most: Counter[str] = Counter()
        self._gpus: set[str] = set()
        self._range_names: dict[str, None] = {}
        self._kernel_names: dict[str, None] = {}

    def read(self, probe: Probe, advance: Advance) -> Generator[Capture, None, None]:
        is_timed = self._scope.start is not None or self._scope.end is not None
        with closing(probe.read(advance)) as reading:
            captures: Iterable[Capture] = reading
            if is_timed and self._windows is None:
                captures = list(reading)  # So that this input, often the only one, is read once.
                self._windows = self._survey(probe, captures)
            for capture in captures:
                self._select(capture)
                yield capture
                del capture  # Before the next is read.

    def finish(self, notes: Notes) -> None:
        rules, tally = self._rules, self._tally
        for expression in (*rules.range_include, *rules.range_exclude):
            if not self._matches[expression.text]:
                if expression.fault:
                    raise expression.fault
                guess = nearest(expression.text, self._range_names)
                notes.add(Note.UNMATCHED, 1, f"{expression.text!r}{guess}:")
        for pattern in (*rules.kernel_include, *rules.kernel_exclude):
            notes.add(
                Note.UNMATCHED, pattern.text not in self._matched_kernels, f"{pattern.text!r}:"
            )
        if tally["unplaced"] == tally["work"] > 0 and any(self._matches.values()):
            raise NothingInScope(NO_LAUNCHES)
        by_name = rules.kernel_include or rules.kernel_exclude
        wants_kernels = by_name or rules.dispatch_range or rules.kernel_iteration_range
        if not tally["kept kernels" if wants_kernels else "kept work" if tally["work"] else "kept"]:
            where = self._probes[0].path + " and the other inputs" * (len(self._probes) > 1)
            raise NothingInScope(f"the scope matches nothing in {where}: {self._why()}")

    def _survey(self, first: Probe, read: list[Capture]) -> dict[tuple[str, str], Window]:
        start, end = self._scope.start, self._scope.end
        markers = list({moment.marker for moment in (start, end) if moment and moment.marker})
        surveys: defaultdict[tuple[str, str], Survey] = defaultdict(Survey)
        for probe in self._probes:
            for capture in read if probe is first else probe.read(lambda _: None):
                surveys[capture.process.host, capture.process.machine_id].add(capture, markers)
        self._most["ns"] = max(survey.last - survey.first for survey in surveys.values())
        return {
            host: survey.window(start, end, host[0] * (len(surveys) > 1))
            for host, survey in surveys.items()
        }

    def _select(self, capture: Capture) -> None:
        if len(self._range_names) < MOST_NAMES and (
            self._rules.range_include or self._rules.range_exclude
        ):
            kinds = (CallKind.THREAD_RANGE, CallKind.PROCESS_RANGE)
            self._range_names |= dict.fromkeys(marker_names(capture, kinds))
        if len(self._kernel_names) < MOST_NAMES and self._rules.kernel_include:
            symbols = capture.catalogue.symbols[:MOST_NAMES]
            self._kernel_names |= dict.fromkeys(short_name(each.full_name) for each in symbols)
        self._tally["work"] += len(capture.kernels) + len(capture.copies)
        process, kernels = capture.process, capture.kernels
        self._most |= Counter(launches=len(kernels), stream=int(kernels.stream_id.max(initial=0)))
        self._gpus |= {
            capture.catalogue.agents[row].label for (row,) in distinct(kernels.agent)[1] if row >= 0
        }
        window = self._windows and self._windows[process.host, process.machine_id]
        selection = Selection(capture, self._rules, window or None)
        self._matches |= Counter(selection.matches)
        self._matched_kernels |= selection.matched_kernels
        self._tally.update(
            {
                "unplaced": selection.unplaced,
                "other threads": selection.of_other_threads,
                "kept kernels": len(capture.kernels),
                "kept work": len(capture.kernels) + len(capture.copies),
                "kept": len(capture.calls),
            }
        )

    def _why(self) -> str:
        rules, listing = self._rules, "`perfetto-rocm summary --list-ranges` shows the names."
        most = max((self._matches[it.text] for it in rules.range_include), default=None)
        if most == 0 and not self._range_names:
            return "it has no ROCTx ranges. Record with `roctx` in --trace, or --marker-trace."
        if most == 0:
            return f"{self._no_range(rules.range_include[0])} {listing}"
        patterns = [pattern.text for pattern in rules.kernel_include]
        if patterns and self._matched_kernels.isdisjoint(patterns):
            word = patterns[0]
            part_of = any(word in name for name in self._kernel_names)
            hint = f" A pattern matches a whole name: try '*{word}*'." * part_of
            guess = nearest(word, self._kernel_names, 3)
            return f"no kernel is named {word!r}.{guess}{hint} `perfetto-rocm summary` lists them."
        if most and rules.range_occurrence and min(rules.range_occurrence)[0] > most:
            return f"the range occurs at most {most:,} times in a process. Choose an earlier one."
        if others := self._tally["other threads"]:
            return f"its {others:,} launches are of other threads. Try --range-threads process."
        return (
            f"none of its {self._tally['work']:,} kernels and copies meets all the options. "
            f"It has {', '.join(sorted(self._gpus)) or 'no kernels'}, streams up to "
            f"{self._most['stream']} and up to {self._most['launches']:,} launches in a process"
            + (
                f", and lasts {self._most['ns'] / 1e6:,g}ms from its first event"
                * ("ns" in self._most)
            )
            + ". Widen the scope."
        )

    def _no_range(self, expression: Expression) -> str:
        missing = [name for name in expression.names if name not in self._range_names]
        if missing or not expression.names:
            word = (*missing, expression.text)[0]
            return f"no range is named {word!r}.{nearest(word, self._range_names, 3)}"
        return f"no ranges are nested as {expression.text!r} asks; A/*/B allows some between."
