"""Get the runs that `summary` and `diff` work on: from captures, baselines or commands."""

import os
import shutil
import sys
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from perfetto_rocm.analysis.baseline import Baseline, encode_baseline, read_baseline
from perfetto_rocm.analysis.findings import findings
from perfetto_rocm.analysis.gate import Gate
from perfetto_rocm.analysis.profile import Profile, profile_of
from perfetto_rocm.analysis.run import Measuring, Run, read_run
from perfetto_rocm.analysis.summary import Json, summarise
from perfetto_rocm.analysis.validity import find_problems
from perfetto_rocm.api.tracing import probe_job, write_trace
from perfetto_rocm.config import COLLECTIVES, Config, Counting, Scope
from perfetto_rocm.errors import InputError, UsageError
from perfetto_rocm.model.capture import Probe
from perfetto_rocm.output import check_output, replace_atomically
from perfetto_rocm.progress import Progress
from perfetto_rocm.scope.patterns import Pattern
from perfetto_rocm.signatures import HEAD_BYTES, is_baseline

if TYPE_CHECKING:
    from perfetto_rocm.record.alternation import Command

DEFAULT_MEASURING = Measuring(warmup=0, by_shape=False, collectives=COLLECTIVES)
TRACE_OF_BASELINE = (
    "a baseline holds no events to put in a trace. Leave out --trace, or give captures."
)


class Measured(NamedTuple):
    profile: Profile
    probes: list[Probe]  # Empty for a run of a baseline.
    first_work: dict[tuple[str, str], int]


def summarise_job(paths: list[str], config: Config, progress: bool) -> Json:
    (run,) = _read([probe_job(paths, config)], _measuring(config), progress)
    return summarise(run, paths)


def save_baseline(paths: list[str], output: str, config: Config, progress: bool) -> Json:
    notices: list[str] = []
    probed = {path: probe_job([path], config) for path in _each_once(paths, notices)}
    if not probed:
        raise UsageError("no input was given. Name a capture, a trace or a folder for each run.")
    check_output(
        output, [probe.path for probes in probed.values() for probe in probes], keeps_traces=True
    )
    measuring, profiles = _measuring(config), []
    first: Json = {}
    for path, run in zip(probed, _read(list(probed.values()), measuring, progress), strict=True):
        if run.problems:
            raise InputError(f"{path} cannot be a baseline: {run.problems[0]}. Record it again.")
        profiles.append(profile_of(run, path))
        first = first or summarise(run, [path])
    if problems := find_problems(profiles, config.allow_other_gpu)[0]:
        raise InputError(f"these runs cannot be one baseline: {problems[0].partition('. To ')[0]}.")
    with replace_atomically(output) as file:
        file.write(encode_baseline(Baseline(measuring, profiles)))
    if len(profiles) > 1:
        notices.append(f"{output} holds all {len(profiles)} runs; the summary is of the first.")
    first["notices"] += notices
    return first


class Comparison:
    """Making one checks all that can be checked before the long work."""

    def __init__(
        self,
        paths: Mapping[str, list[str]],
        commands: Mapping[str, "Command"],
        trace: str | None,
        config: Config,
        progress: bool,
    ) -> None:
        self._commands, self._trace, self._config, self._progress = (
            commands,
            trace,
            config,
            progress,
        )
        self._notices: list[str] = []
        self._sides: dict[str, list[Measured]] = {side: [] for side in paths}
        aliased = (text for texts in config.aliases.values() for text in texts)
        for text in (*config.ignore, *config.kernel_budgets, *aliased):
            Pattern(text)
        stored, unread = {}, []
        for side, own in paths.items():
            if bool(own) == (side in commands):
                raise UsageError(
                    f"the {side} side needs either runs or a command. Try: diff BASE NEW"
                )
            for path in _each_once(own, self._notices):
                if _is_baseline(path):
                    stored[path] = baseline = read_baseline(path)
                    self._sides[side] += [Measured(each, [], {}) for each in baseline.profiles]
                else:
                    unread.append((side, path))
        self._is_stored = bool(stored)
        self._measuring = self._shared_measuring(stored)
        self._config = config._replace(scope=self._measuring.scope)
        self._captures = [(side, path, probe_job([path], self._config)) for side, path in unread]
        if trace is not None:
            if stored:
                raise UsageError(TRACE_OF_BASELINE)
            check_output(trace, [probe.path for *_, probes in self._captures for probe in probes])

    def run(self) -> Json:
        probed = [probes for *_, probes in self._captures]
        with closing(_read(probed, self._measuring, self._progress)) as runs:
            for side, path, probes in self._captures:
                self._add(side, path, probes, next(runs))  # One is in memory at a time.
        with ExitStack() as cleanup:
            if self._commands:
                self._record(cleanup)
            base, new = ([each.profile for each in side] for side in self._sides.values())
            paired = len(self._commands) == len(self._sides)
            gate = Gate(base, new, self._config, paired=paired, is_stored=self._is_stored)
            if self._trace is not None and not gate.problems:
                self._write_trace(self._trace, gate)
        return findings(
            gate, self._config.per_launch, self._measuring.by, list(dict.fromkeys(self._notices))
        )

    def _shared_measuring(self, stored: dict[str, Baseline]) -> Measuring:
        if not stored:
            return _measuring(self._config)
        (first, baseline), *others = stored.items()
        for path, other in others:
            if other.measuring._replace(collectives=()) != baseline.measuring._replace(
                collectives=()
            ):
                raise InputError(
                    f"{first} and {path} were saved with other options. Save one again."
                )
        scope, by = baseline.measuring.scope, baseline.measuring.by
        if self._config.scope not in (Scope(), scope) or self._config.by not in (None, by):
            raise UsageError(
                f"{first} was saved by {by}, with the scope {scope.options() or 'of all'}, and "
                "holds no events to choose from anew. Save it again with these options."
            )
        if scope != self._config.scope:
            self._notices.append(
                f"{first} has the scope {scope.options()}, so that is used for all."
            )
        for key in ("warmup", "by_shape"):
            if getattr(self._config, key) not in (None, saved := getattr(baseline.measuring, key)):
                self._notices.append(
                    f"{first} was saved with {key} = {str(saved).lower()}, so that is used for all."
                )
        return baseline.measuring

    def _add(self, side: str, source: str, probes: list[Probe], run: Run) -> None:
        self._sides[side].append(Measured(profile_of(run, source), probes, run.first_work()))
        self._notices += run.notes.lines()

    def _record(self, cleanup: ExitStack) -> None:
        from perfetto_rocm.record.alternation import journal_folder, record_in_turns

        config = self._config
        folder = cleanup.enter_context(journal_folder(config))
        for side, number, journals, notices in record_in_turns(self._commands, folder, config):
            if self._progress:
                print(f"recorded {side} run {number} of {config.runs}", file=sys.stderr)
            probes = probe_job([journals], config._replace(counting=Counting()))
            self._add(side, f"{side} run {number}", probes, read_run(probes, self._measuring))
            self._notices += notices
            if self._trace is None and not config.journal_dir:
                shutil.rmtree(journals, ignore_errors=True)

    def _write_trace(self, path: str, gate: Gate) -> None:
        from perfetto_rocm.timeline.alignment import Side, align

        sides = []
        for label, runs in self._sides.items():
            typical = sorted(runs, key=lambda run: run.profile.totals["busy_time"])[len(runs) // 2]
            sides.append(Side(label, typical.probes, typical.first_work))
        probes, moved = align(sides)
        marked = {
            name.mangled
            for check in gate.checks
            if check.kernel and check.status == "regression"
            for name in check.kernel.names
        }
        write_trace(probes, path, self._config, self._progress, marked, moved)


def _measuring(config: Config) -> Measuring:
    given = {key: getattr(config, key) for key in Measuring._fields}
    return DEFAULT_MEASURING._replace(**{k: v for k, v in given.items() if v is not None})


def _read(
    runs: list[list[Probe]], measuring: Measuring, progress: bool
) -> Generator[Run, None, None]:
    size = sum(probe.size for probes in runs for probe in probes)
    with closing(Progress(size, progress, "reading")) as bar:
        bar.begin_input(size)
        for probes in runs:
            yield read_run(probes, measuring, bar.advance)


def _each_once(paths: list[str], notices: list[str]) -> list[str]:
    """A run that counted twice would make the noise look smaller."""
    once = {os.path.realpath(path): path for path in paths}
    if len(once) < len(paths):
        notices.append("a run is named twice, and counts once.")
    return list(once.values())


def _is_baseline(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return is_baseline(file.read(HEAD_BYTES))
    return False
