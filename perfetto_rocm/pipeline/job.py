"""The inputs of one job, and what shows only when they are seen together."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import NO_HOST, HostId
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import JobNotes, Notes
from perfetto_rocm.options.config import Config
from perfetto_rocm.pipeline.workers import Workers
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.support.errors import InputError
from perfetto_rocm.support.progress import Advance, Progress

Result = TypeVar("Result")


class Goal(NamedTuple):
    """What a job is read for, which decides some of its stages."""

    writes_trace: bool = False
    stores_processes: bool = False  # The output names each process's command.
    keeps_last_window: bool = False
    explains_idle: bool = False
    explain: Callable[[Capture], None] | None = None  # This adds to a capture what --explain draws.
    reads_instructions: bool = False


@dataclass(eq=False, repr=False)
class Job:
    config: Config
    workers: Workers
    goal: Goal
    probes: list[Probe] = field(default_factory=list)
    notes: JobNotes = field(default_factory=JobNotes)
    files: list[str] = field(default_factory=list)  # These were found, whether read or not.
    # These have PC samples or a thread trace's totals. With any, a job may have no probes.
    instruction_files: list[str] = field(default_factory=list)
    # Adding these to each host's times gives one clock. There are none if it is not aligned.
    shifts: dict[HostId, int] = field(default_factory=dict)
    alignment: dict[str, Any] = field(default_factory=dict)  # This says how, and how well.
    # `finish` calls these with the job's notes.
    checks: list[Callable[[Notes], None]] = field(default_factory=list)

    @property
    def keeps_going(self) -> bool:
        return self.config.keep_going

    @property
    def size(self) -> int:
        return sum(probe.size for probe in self.probes)

    @property
    def hosts(self) -> list[HostId]:
        found = dict.fromkeys(
            process.host_id for probe in self.probes for process in probe.processes
        )
        return [host for host in found if host != NO_HOST]

    def for_each(self, change: Callable[[Capture], object]) -> None:
        """Have every capture changed in place when it is read."""
        self.probes = [probe.for_each(change) for probe in self.probes]

    def survey(
        self, task: Callable[[Probe, Progress], Result], probes: Sequence[Probe] | None = None
    ) -> Iterator[tuple[Probe, Result]]:
        """Run a task for each input, in a stage that must look at them before the long work."""
        probes = list(self.probes if probes is None else probes)
        results = self.workers.map(
            (partial(task, probe) for probe in probes), [probe.size for probe in probes]
        )
        for probe, result in zip(probes, results, strict=True):
            if isinstance(result, InputError):
                self.skip(probe.path, result)
            else:
                yield probe, result

    def skip(self, path: str, error: InputError) -> None:
        """Leave an input out. Raise its error unless the job keeps going and has others."""
        others = [probe for probe in self.probes if probe.path != path]
        if not self.keeps_going or not (others or self.instruction_files):
            raise error
        self.probes = others
        self.notes.add(Note.SKIPPED, 1, f"{os.path.basename(path)}:")
        self.notes.remarks.append(f"skipped, as {error}")

    def finish(self, shows_times: bool = True) -> None:
        hosts, notes, probes = self.hosts, self.notes, self.probes
        notes.add(
            Note.HOSTS, len(hosts) if shows_times and len(hosts) > 1 and not self.shifts else 0
        )
        ranks = {
            (process.rank, probe.run)
            for probe in probes
            if probe.run
            for process in probe.processes
        }
        runs = max(Counter(rank for rank, _ in ranks).values(), default=0)
        notes.add(Note.RUNS, runs if runs > 1 else 0)
        for probe in probes:
            name = os.path.basename(probe.path)  # A trace is the same wherever it is made.
            own = Notes()
            own.add(Note.OTHER_FORMATS, len(probe.repeats), f"{name} was used:")
            for used in probe.skipped.values():
                other = os.path.basename(used)
                own.add(Note.SAME_RUN, 1, f"{'another ' * (other == name)}{other} was used:")
            notes.add_input(probe.path, own)
        for check in self.checks:
            check(notes)


def read_input(probe: Probe, advance: Advance, notes: Notes) -> Generator[Capture, None, None]:
    """Yield the input's captures. Their notes go to `notes`, with any that the caller adds."""
    is_empty = not probe.skipped
    with closing(probe.read(advance)) as captures:
        for capture in captures:
            is_empty &= not capture.event_count and not capture.notes.is_reduced
            yield capture
            notes.update(capture.notes)
            del capture  # Free it before the next is read.
    notes.add(Note.EMPTY, is_empty)


def read_here(job: Job, probe: Probe, advance: Advance) -> Generator[Capture, None, None]:
    notes = Notes()
    yield from read_input(probe, advance, notes)
    job.notes.add_input(probe.path, notes)
