"""Get the two sides of a `diff`, recording runs until its verdict is clear."""

import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from perfetto_rocm.formats.file_kinds import FileKind
from perfetto_rocm.formats.replacing import check_output
from perfetto_rocm.gate.checks import USUAL_RUNS
from perfetto_rocm.gate.findings import blamed_names, findings
from perfetto_rocm.gate.growth import has_grown
from perfetto_rocm.gate.looks import ONLY_LOOK, Look, plan_looks
from perfetto_rocm.gate.results import DiffResult
from perfetto_rocm.gate.runs import Measured, RunReader, each_once, refuse_parts_as_runs
from perfetto_rocm.gate.verdict import Gate
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.pipeline.stages import FOR_A_TRACE, prepare_again_for_a_trace
from perfetto_rocm.pipeline.workers import Workers
from perfetto_rocm.support.errors import UsageError
from perfetto_rocm.support.permissions import readers_of
from perfetto_rocm.timeline.writing import write_trace

if TYPE_CHECKING:
    from perfetto_rocm.recording.alternation import Command

USUAL_MAX_RUNS = 30
TRACE_OF_BASELINE = (
    "a baseline holds no events to put in a trace. Leave out --trace, or give captures."
)


class Comparison:
    """Making one checks all that can be checked before the long work."""

    def __init__(
        self,
        paths: Mapping[str, list[str]],
        commands: Mapping[str, "Command"],
        trace: str | None,
        config: Config,
        workers: Workers,
        progress: bool,
    ) -> None:
        self._commands, self._trace = commands, trace
        self._workers, self._progress = workers, progress
        self._looks = _looks(config) if commands else []
        for side, own in paths.items():
            if bool(own) == (side in commands):
                raise UsageError(
                    f"the {side} side needs either runs or a command. Try: diff BASE NEW"
                )
        self._reader = reader = RunReader(chain(*paths.values()), config, workers)
        self._config, self._notices = reader.config, reader.notices
        self._paths = {side: each_once(own, self._notices) for side, own in paths.items()}
        self._sides: dict[str, list[Measured]] = {}
        for own in self._paths.values():
            refuse_parts_as_runs({path: reader.jobs[path] for path in own if path in reader.jobs})
        self.readers = readers_of(reader.files)
        if trace is not None:
            if reader.baselines:
                raise UsageError(TRACE_OF_BASELINE)
            words = [
                command.split() if isinstance(command, str) else command
                for command in commands.values()
            ]
            programs = (os.fspath(word) for own in words for word in own)
            check_output(trace, FileKind.OUR_TRACE, [*reader.files, *config.files, *programs])

    def run(self) -> DiffResult:
        runs_of = self._reader.read(self._progress)
        for side, paths in self._paths.items():
            self._sides[side] = [run for path in paths for run in runs_of[path]]
        with ExitStack() as cleanup:
            gate = self._record_until_settled(cleanup) if self._commands else self._gate(ONLY_LOOK)
            if self._trace is not None and not gate.problems:
                self._write_trace(self._trace, gate)
            elif self._trace is not None:
                self._notices.append(f"{self._trace} was not written, as the diff is invalid.")
            if has_grown(gate):
                for runs in self._sides.values():
                    typical = sorted(runs, key=lambda run: run.profile.totals["span"])[
                        len(runs) // 2
                    ]
                    self._reader.add_ceilings(typical)
        return findings(gate, self._reader.measuring.by, list(dict.fromkeys(self._notices)))

    def _gate(self, look: Look) -> Gate:
        base, new = ([run.profile for run in side] for side in self._sides.values())
        took_turns, is_stored = (
            len(self._commands) == len(self._sides),
            bool(self._reader.baselines),
        )
        return Gate(base, new, self._config, took_turns=took_turns, is_stored=is_stored, look=look)

    def _record_until_settled(self, cleanup: ExitStack) -> Gate:
        from perfetto_rocm.recording.alternation import journal_folder, record_in_turns

        config, done = self._config, 0
        folder = cleanup.enter_context(journal_folder(config))
        for look in self._looks:
            numbers = range(done + 1, look.runs + 1)
            for run in record_in_turns(self._commands, numbers, folder, config):
                source = f"{run.side} run {run.number}"
                self._show(f"recorded {source} of {look.runs}")
                self._sides[run.side].append(self._reader.read_journals(run.journals, source))
                self._notices += run.notices
                if self._trace is None and not config.journal_dir:
                    shutil.rmtree(run.journals, ignore_errors=True)
            gate, done = self._gate(look), look.runs
            if gate.is_settled:
                break
            self._show(f"not clear at run {done}, so recording more, up to {look.most_runs}")
        return gate

    def _show(self, line: str) -> None:
        if self._progress:
            print(line, file=sys.stderr)

    def _write_trace(self, path: str, gate: Gate) -> None:
        from perfetto_rocm.gate.marking import mark_regressed
        from perfetto_rocm.timeline.side_by_side import Side, align

        sides = []
        for label, runs in self._sides.items():
            typical = sorted(runs, key=lambda run: run.profile.totals["busy_time"])[len(runs) // 2]
            sides.append(Side(label, typical.probes, typical.first_work))
        probes, moved = align(sides)
        measuring = self._reader.measuring
        mark = partial(mark_regressed, blamed_names(gate, measuring.by), measuring)
        probes = [probe.for_each(mark) for probe in probes]
        config = self._config._replace(
            split_by=None, max_size=None, overview=False, keep_going=False
        )
        job = Job(config, self._workers, FOR_A_TRACE, probes, files=self._reader.files)
        prepare_again_for_a_trace(job)
        write_trace(job, path, config, self._progress, moved)


def _looks(config: Config) -> list[Look]:
    least = config.runs or min(USUAL_RUNS, config.max_runs or USUAL_RUNS)
    most = config.max_runs or max(USUAL_MAX_RUNS, least)
    if least > most:
        raise UsageError(f"--runs {least} is more than --max-runs {most}. Change one of them.")
    return plan_looks(least, most)
