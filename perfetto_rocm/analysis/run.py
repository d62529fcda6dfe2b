"""One run of a job as `summary` and `diff` see it: the GPU work of all processes in one table."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from perfetto_rocm._native.joins import factorize, gather, group_rows
from perfetto_rocm.analysis.by_range import RangeTimes
from perfetto_rocm.analysis.counters import Spread, spreads_of
from perfetto_rocm.analysis.host import Host
from perfetto_rocm.config import Scope
from perfetto_rocm.model.capture import Advance, Capture, Probe
from perfetto_rocm.model.catalogue import Agent
from perfetto_rocm.model.columns import ABSENT, ZEROS, Columns, Ints, Mask, Table, absent, distinct
from perfetto_rocm.model.devices import gpus_of_copies
from perfetto_rocm.model.events import GpuWork
from perfetto_rocm.model.kernel_names import DESCRIPTOR_SUFFIX, spellings
from perfetto_rocm.model.notes import JobNotes, Note
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.scope.patterns import Pattern
from perfetto_rocm.sources import note_job, read_input

SHAPE = "grid ({},{},{}) workgroup ({},{},{})"

Key = TypeVar("Key", bound=Hashable)


class Measuring(NamedTuple):
    """The options that shape what is measured, so that both sides of a diff must share them."""

    warmup: int
    by_shape: bool
    collectives: tuple[str, ...]
    by: str = "kernel"
    scope: Scope = Scope()


class KernelName(NamedTuple):
    mangled: str
    full: str
    shape: str = ""

    @property
    def short(self) -> str:
        return f"{spellings(self.mangled, self.full)[0]} {self.shape}".rstrip()

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*spellings(self.mangled, self.full), self.short)


class Device(NamedTuple):
    host: tuple[str, str]
    agent: Agent | None

    @property
    def label(self) -> str:
        return self.agent.label if self.agent else "GPU ?"


class Work(Table):
    """Finished kernels and copies, by start."""

    start: Ints
    end: Ints
    process: Ints
    device: Ints
    stream_id: Ints
    queue_id: Ints
    kernel: Ints  # ABSENT for a copy.
    direction: Ints  # ABSENT for a kernel.
    size: Ints
    thread: Ints
    launch_time: Ints
    launch_end: Ints
    sync_end: Ints  # When its thread last came out of a synchronising call before the launch.
    ordinal: Ints  # Among its process's launches of that kernel on that GPU, from 0.
    is_warmup: Mask
    resumes: Ints = ZEROS


@dataclass
class Run:
    """`work` refers to the lists by row."""

    measuring: Measuring
    work: Work
    hosts: list[Host]  # One for each process.
    devices: list[Device]
    kernels: list[KernelName]
    resources: list[list[int]]  # Each kernel's most, in the order of config.RESOURCES.
    directions: list[str]
    notes: JobNotes = field(default_factory=JobNotes)
    problems: list[str] = field(default_factory=list)  # Each makes a diff invalid.
    warnings: list[str] = field(default_factory=list)
    ranges: RangeTimes | None = None
    counters: dict[tuple[int, str], Spread] = field(default_factory=dict)  # By kernel and name.

    def is_collective(self, work: Work) -> Mask:
        known = [_is_collective(name, self.measuring.collectives) for name in self.kernels]
        found: Mask = np.array([*known, False])[work.kernel]
        return found

    def first_work(self) -> dict[tuple[str, str], int]:
        """When it starts on each host, after warm-up."""
        rows = np.flatnonzero(~self.work.is_warmup)
        firsts = rows[factorize(self.work.device[rows])[1]][::-1]
        return {
            self.devices[self.work.device[row]].host: int(self.work.start[row]) for row in firsts
        }

    @property
    def has_calls(self) -> bool:
        return any(host.has_calls for host in self.hosts)


def read_run(probes: list[Probe], measuring: Measuring, advance: Advance = lambda _: None) -> Run:
    for text in measuring.collectives:
        Pattern(text)
    collector, notes = Collector(measuring), JobNotes()
    for probe in probes:
        for capture in read_input(probe, advance, notes):
            collector.add(capture)
            del capture  # Before the next is read.
    note_job(probes, notes)
    return collector.finish(notes)


class Collector:
    def __init__(self, measuring: Measuring) -> None:
        self._measuring = measuring
        self._parts: list[Columns] = []
        self._hosts: list[Host] = []
        self._devices: dict[Device, int] = {}
        self._kernels: dict[KernelName, int] = {}
        self._directions: dict[str, int] = {}
        self._resources: dict[int, list[int]] = {}
        self._counters: dict[tuple[int, str], Spread] = {}
        self._unfinished = self._cut_short = self._missing_ids = 0
        self._periods: list[tuple[tuple[str, int, str], int, int]] = []
        any_thread = measuring.scope.range_threads == "process"
        self._ranges = RangeTimes(any_thread) if measuring.by == "range" else None

    def add(self, capture: Capture) -> None:
        kernels, copies, host = capture.kernels, capture.copies, Host(capture)
        self._hosts.append(host)
        direction = map_text(
            copies.name,
            capture.strings,
            lambda name: _row(self._directions, name.removeprefix("MEMORY_COPY_")),
        )
        direction[direction == ABSENT] = _row(self._directions, "") if ABSENT in direction else 0
        named = self._name_kernels(capture)
        self._add(capture, kernels, kernels.agent, **named)
        if len(capture.kernel_counters):
            capture.notes.add(Note.SERIALISED, kernels.counters_end > kernels.counters_begin)
            for key, new in spreads_of(capture, named["kernel"], named["is_warmup"]).items():
                self._counters[key] = (
                    self._counters[key].joined(new) if key in self._counters else new
                )
        if self._ranges:
            self._ranges.add(capture, named["is_warmup"])
        if len(kernels):
            role = (capture.process.host, capture.process.rank, capture.process.command)
            self._periods.append((role, int(kernels.start[0]), int(kernels.end.max())))
        self._add(capture, copies, gpus_of_copies(capture), direction=direction, size=copies.size)
        if len(kernels) or len(copies):
            self._cut_short += Note.NOT_CLOSED in capture.notes.totals()
        if not capture.notes.is_partial:
            ids = np.sort(kernels.dispatch_id[kernels.dispatch_id != ABSENT], kind="stable")
            self._missing_ids += int(np.maximum(np.diff(ids) - 1, 0).sum())

    def finish(self, notes: JobNotes) -> Run:
        columns = {name: [part[name] for part in self._parts] for name in self._parts[0]}
        self._parts.clear()
        order = np.argsort(np.concatenate(columns["start"]), kind="stable")
        run = Run(
            self._measuring,
            Work(**{name: np.concatenate(columns.pop(name))[order] for name in list(columns)}),
            self._hosts,
            list(self._devices),
            list(self._kernels),
            [self._resources[row] for row in self._kernels.values()],
            [name or "UNKNOWN" for name in self._directions],
            notes,
        )
        run.ranges, run.counters = self._ranges, self._counters
        self._judge(run)
        return run

    def _judge(self, run: Run) -> None:
        if not len(run.work):
            run.problems.append("it has no GPU work")
        lost = (Note.LOST, Note.DAMAGED, Note.RECOVERED, Note.NO_START)
        run.problems += [
            f"it has {run.notes.describe(note)}" for note in lost if note in run.notes.totals()
        ]
        counted = (
            (run.problems, self._cut_short, "processes with GPU work that did not exit normally"),
            (run.problems, self._unfinished, "kernels and copies that never finished"),
            (
                run.warnings,
                sum(host.fruitless_launches for host in run.hosts),
                "launch calls with no GPU work, a sign of lost kernels",
            ),
            (
                run.warnings,
                self._missing_ids,
                "holes in the dispatch ids, a sign of lost or filtered kernels",
            ),
        )
        if _look_like_reruns(self._periods) and Note.RUNS not in run.notes.totals():
            run.warnings.append(
                "it has processes with one command that never ran side by side. If they are "
                "separate runs, name each by itself"
            )
        if self._ranges and self._ranges.unplaced and Note.UNPLACED not in run.notes.totals():
            run.notes.add(Note.UNPLACED, self._ranges.unplaced)
        for target, count, what in counted:
            target += [f"it has {what}: {count:,}"] * bool(count)

    def _add(self, capture: Capture, work: GpuWork, agents: Ints, **own: Ints | Mask) -> None:
        process, listed = capture.process, capture.catalogue.agents
        codes, used = distinct(agents)
        host = (process.host, process.machine_id)
        devices = [
            _row(self._devices, Device(host, None if row == ABSENT else listed[row]))
            for (row,) in used
        ]
        none = absent(len(work))
        columns: Columns = {
            **dict.fromkeys(["kernel", "direction", "size", "ordinal"], none),
            "is_warmup": np.zeros(len(work), bool),
            **{
                name: getattr(work, name)
                for name in ("start", "end", "stream_id", "queue_id", "resumes")
            },
            "process": np.full(len(work), len(self._hosts) - 1, np.int32),
            "device": gather(np.array(devices, np.int32), codes),
            **self._hosts[-1].launches_of(work),
            **own,
        }
        self._unfinished += int(np.count_nonzero(work.end < work.start))
        if not (has_end := work.end >= work.start).all():
            columns = {name: column[has_end] for name, column in columns.items()}
        self._parts.append(columns)

    def _name_kernels(self, capture: Capture) -> Columns:
        kernels, symbols = capture.kernels, capture.catalogue.symbols
        sizes = [f"{size}_{axis}" for size in ("grid", "workgroup") for axis in "xyz"]
        shapes, texts = absent(len(kernels)), [""]
        if self._measuring.by_shape:
            shapes, found = distinct(*(getattr(kernels, size) for size in sizes))
            texts = [SHAPE.format(*numbers).replace(str(ABSENT), "?") for numbers in found]
        codes, kinds = distinct(kernels.symbol, kernels.lds_bytes, kernels.scratch_bytes, shapes)
        rows, bare_rows = [], []
        bare: dict[tuple[str, str], int] = {}
        for row, lds, scratch, shape in kinds:
            symbol = symbols[row]
            name = (DESCRIPTOR_SUFFIX.sub("", symbol.mangled_name), symbol.full_name)
            rows.append(_row(self._kernels, KernelName(*name, texts[shape])))
            bare_rows.append(_row(bare, name))
            uses = [symbol.vgpr_count, symbol.accum_vgpr_count, symbol.sgpr_count, lds, scratch]
            self._resources[rows[-1]] = list(map(max, uses, self._resources.get(rows[-1], uses)))

        groups, firsts = factorize(gather(np.array(bare_rows, np.int32), codes), kernels.agent)
        members, bounds = group_rows(groups, len(firsts))
        ordinal = np.empty(len(kernels), np.int32)
        ordinal[members] = np.arange(len(kernels)) - np.repeat(bounds[:-1], np.diff(bounds))
        ordinal = np.where(kernels.iteration > 0, kernels.iteration - 1, ordinal)
        is_warmup = ordinal < np.int64(min(self._measuring.warmup, 2**62))
        # A kernel with no later launch stays, or it could get slower unseen.
        is_warmup &= (np.bincount(groups[~is_warmup], minlength=len(firsts)) > 0)[groups]
        kernel = gather(np.array(rows, np.int32), codes)
        return {"kernel": kernel, "ordinal": ordinal, "is_warmup": is_warmup}


def _look_like_reruns(periods: list[tuple[tuple[str, int, str], int, int]]) -> bool:
    ordered = sorted(periods)
    return len(ordered) > 1 and all(
        role == next_role and (start > end or start == first)
        for (role, first, end), (next_role, start, _) in pairwise(ordered)
    )


def _row(rows: dict[Key, int], key: Key) -> int:
    return rows.setdefault(key, len(rows))


@cache
def _is_collective(name: KernelName, patterns: tuple[str, ...]) -> bool:
    """Not by its parameters' types, which may be a collective library's."""
    short, _, full, *_ = name.spellings
    scoped = full.partition("<")[0].replace("(anonymous namespace)", "").partition("(")[0]
    names = (short.partition("<")[0], scoped)
    return any(Pattern(text).matches(names) or text in name.spellings for text in patterns)
