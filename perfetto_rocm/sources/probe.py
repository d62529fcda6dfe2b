"""What a source knows of an input before the long work, and how that input is then read."""

from collections.abc import Callable, Generator, Hashable, Mapping
from contextlib import ExitStack, closing
from enum import Flag
from functools import partial
from typing import NamedTuple, TypeAlias

from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import HostId, Process
from perfetto_rocm.sources.assembler import assemble
from perfetto_rocm.sources.batches import Batches
from perfetto_rocm.support.progress import Advance

Captures: TypeAlias = Generator[Capture, None, None]
Step: TypeAlias = Callable[[Captures, Advance], Captures]  # It must pickle, to reach a worker.


class FileSet(NamedTuple):
    """Says that a file is one of several that are read together."""

    key: Hashable  # Only the files of one set share this.
    join: Callable[[list["Probe"]], "Probe"]
    number: int = 0  # If the files are numbered, this orders them and shows which are copies.


class GraphUse(Flag):
    NONE = 0
    CAPTURES = 1
    REPLAYS = 2


class Probe(NamedTuple):
    path: str
    size: int
    # These match the captures that `read` yields. Any further captures hold events of no process.
    processes: list[Process]
    # This starts the source, which reports the bytes that it reads to the callback.
    batches: Callable[[Advance], Batches]
    run: str = ""  # Inputs that share a rank and differ in this are of different runs.
    label: str = ""  # The trace shows this before the names of the processes.
    wall_offsets: Mapping[HostId, int] = {}  # Add these to a host's times to count from 1970.
    clock: str = ""  # Inputs whose hosts were aligned alike share this.
    format: str = ""
    # These are the rocpd schema versions in the file; 4 also stands for later ones.
    schemas: frozenset[int] = frozenset()
    more_paths: tuple[str, ...] = ()  # It also reads these files.
    # Copies of a process share its fingerprint, unless that is empty. In rocpd, the guid is first.
    run_fingerprints: tuple[str, ...] = ()
    made_from: frozenset[str] = frozenset()  # It was exported from the rocpd runs of these guids.
    skipped: Mapping[int, str] = {}  # Each of these processes is read from that other input.
    split_id: str = ""  # All traces of one split share this.
    graph_use: GraphUse = (
        GraphUse.NONE
    )  # This is what its calls do with graphs, where that is known.
    file_set: FileSet | None = None
    repeats: tuple[str, ...] = ()  # These files hold the same run, and are not read.
    steps: tuple[Step, ...] = ()  # The stages of the pipeline add these.

    @property
    def files(self) -> tuple[str, ...]:
        return self.path, *self.more_paths, *self.repeats

    def read(self, advance: Advance) -> Captures:
        """Assemble the source's batches, and pass the captures through each step in turn."""
        with ExitStack() as stack:
            captures = stack.enter_context(closing(assemble(self.path, self.batches(advance))))
            for step in self.steps:
                captures = stack.enter_context(closing(step(captures, advance)))
            yield from captures

    def then(self, step: Step) -> "Probe":
        return self._replace(steps=(*self.steps, step))

    def for_each(self, change: Callable[[Capture], object]) -> "Probe":
        """Add a step that changes each capture in place."""
        return self.then(partial(_change_each, change))

    def only(self, is_wanted: Callable[[int], bool]) -> "Probe":
        """Keep the processes whose number, from 0, is wanted. With none, the file is not read."""
        processes = [process for number, process in enumerate(self.processes) if is_wanted(number)]
        step = partial(_keep_some, is_wanted if processes else None)
        return self._replace(processes=processes).then(step)


def _change_each(change: Callable[[Capture], object], captures: Captures, _: Advance) -> Captures:
    for capture in captures:
        change(capture)
        yield capture
        del capture  # Free it before the next is read.


def _keep_some(is_wanted: Callable[[int], bool] | None, captures: Captures, _: Advance) -> Captures:
    if is_wanted:
        yield from (capture for number, capture in enumerate(captures) if is_wanted(number))
