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
