"""One process's events, and the contract by which a source delivers them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.catalogue import Catalogue, Process
from perfetto_rocm.model.events import (
    Allocations,
    Arguments,
    Calls,
    Copies,
    KernelCounters,
    Kernels,
    Samples,
)
from perfetto_rocm.model.notes import Notes

Advance = Callable[[int], None]

TIMED_TABLES = ("calls", "kernels", "copies", "allocations")  # Of a Capture.


@dataclass(eq=False, repr=False)
class Capture:
    """Captures from one file may share their strings and arguments, and the first has its notes."""

    process: Process
    catalogue: Catalogue
    strings: StringPool
    calls: Calls
    kernels: Kernels
    copies: Copies
    allocations: Allocations
    samples: Samples
    arguments: Arguments
    kernel_counters: KernelCounters
    notes: Notes

    @property
    def event_count(self) -> int:
        tables = (self.calls, self.kernels, self.copies, self.allocations, self.samples)
        return sum(map(len, tables))


class Probe(NamedTuple):
    """What is known of an input before the long work."""

    path: str
    size: int
    # One for each capture that `read` yields, in the same order. Captures after those hold
    # events whose process is not known.
    processes: list[Process]
    # Tells its argument how many more bytes it has read.
    read: Callable[[Advance], Generator[Capture, None, None]]
    run: str = ""  # Inputs that have one rank and differ in this are of different runs.
    label: str = ""  # To show before its processes' names.
    finish: Callable[[Notes], None] | None = None  # To call when the whole job has been read.
    format: str = ""
    schemas: frozenset[int] = frozenset()  # Of a rocpd database's runs: 3, or 4 for that and later.
    more_paths: tuple[str, ...] = ()  # Other files that it reads.
    # One for each process, if any: equal in copies of a run, or empty. In rocpd, its guid first.
    marks: tuple[str, ...] = ()
    made_from: frozenset[str] = frozenset()  # The guids of rocpd runs that it was exported from.
    skipped: frozenset[int] = frozenset()  # Its file's processes that an earlier input has too.
    repeats: tuple[str, ...] = ()  # Files that hold the same run, and are not read.
    passed_over: int = 0  # Traces in the same folder.
