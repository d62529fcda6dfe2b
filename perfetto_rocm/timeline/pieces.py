"""Encode one input as pieces, any of which can stand between a trace's head and tail."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, count, pairwise
from typing import BinaryIO, NamedTuple

import numpy as np

from perfetto_rocm.model.capture import TIMED_TABLES, Capture
from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.model.ranges import NEVER
from perfetto_rocm.pipeline.job import read_input
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.support.limits import naming_input
from perfetto_rocm.support.output import translate_os_errors
from perfetto_rocm.support.progress import Progress
from perfetto_rocm.timeline.extent import Extent
from perfetto_rocm.timeline.ids import IdShare, InputIds
from perfetto_rocm.timeline.naming import Naming
from perfetto_rocm.timeline.process import ProcessTimeline, Style
from perfetto_rocm.timeline.stream import Chunk, write_chunks

# A window needs fewer, as it is cut again into only a few parts.
LANDMARKS, LANDMARKS_OF_A_WINDOW = 256, 16


class Piece(NamedTuple):
    """A process's events, or those that start in one window of time."""

    number: int  # This numbers its capture within the input.
    window: int
    process: Process
    pid: int  # The trace shows this pid.
    offset: int
    extent: Extent
    overhead: int  # A further window would take this many bytes again.
    counts: dict[str, int]
    # If it may be cut, these are starts that divide its events evenly, and its last time.
    landmarks: list[int]
    end: int


class Written(NamedTuple):
    pieces: list[Piece]
    notes: Notes


class Encoding(NamedTuple):
    """One input's task."""

    probe: Probe
    ids: IdShare
    style: Style
    naming: Naming
    compress: bool
    may_cut: bool
    # If given, only these captures are encoded, cut at these times.
    cuts: Mapping[int, Sequence[int]] | None = None

    def into(self, file: BinaryIO, progress: Progress) -> Written:
        written, ids, offset = Written([], Notes()), InputIds(*self.ids), 0
        landmarks = LANDMARKS if self.cuts is None else LANDMARKS_OF_A_WINDOW
        with (
            naming_input(self.probe.path),
            closing(read_input(self.probe, progress.read, written.notes)) as captures,
        ):
            numbers = count()  # `enumerate` would hold each capture while the next is read.
            for capture in captures:
                number = next(numbers)
                pid = ids.next_pid()
                progress.begin_writing(capture.event_count)
                for window, part in self._windows(capture, number):
                    extent, overhead = self._write(part, pid, ids, file, progress)
                    times = _times(part, landmarks) if self.may_cut else ([], ABSENT)
                    place = (number, window, part.process, pid, offset, extent, overhead)
                    written.pieces.append(Piece(*place, _counts(part), *times))
                    offset += extent.stored
                capture = part = None  # type: ignore[assignment]  # Free it before the next is read.
        return written

    def into_path(self, path: str, output: str, progress: Progress) -> Written:
        with translate_os_errors(output), open(path, "wb") as file:
            return self.into(file, progress)

    def _write(
        self, capture: Capture, pid: int, ids: InputIds, file: BinaryIO, progress: Progress
    ) -> tuple[Extent, int]:
        """Return what was written, and the size of its head."""
        heading = self.naming.heading(capture, pid, self.probe)
        timeline = ProcessTimeline(capture, self.style, ids, heading)
        head = timeline.head()
        chunks = chain([Chunk(0, lambda: head)], timeline.chunks())
        return write_chunks(chunks, capture.event_count, file, self.compress, progress), len(head)

    def _windows(self, capture: Capture, number: int) -> Iterator[tuple[int, Capture]]:
        if self.cuts is None:
            yield 0, capture
        elif number in self.cuts:
            notes = capture.notes
            for window, (first, past) in enumerate(pairwise([0, *self.cuts[number], NEVER])):
                part = _between(capture, first, past, notes)
                if part.event_count or not (window or capture.event_count):
                    notes.add(Note.CUT, 1)
                    yield window, part
                    notes = Notes()


def _between(capture: Capture, first: int, past: int, notes: Notes) -> Capture:
    part = capture.copy()
    part.notes = notes
    # Calls come last, so that only the launches of this window's work need new rows.
    for name in reversed(TIMED_TABLES):
        part.keep(name, slice(*getattr(part, name).start.searchsorted([first, past])))
    part.keep("samples", slice(*part.samples.time.searchsorted([first, past])))
    return part


def _times(capture: Capture, landmarks: int) -> tuple[list[int], int]:
    step = max(capture.event_count // landmarks, 1)
    starts = [*(getattr(capture, name).start for name in TIMED_TABLES), capture.samples.time]
    return np.sort(np.concatenate([start[::step] for start in starts])).tolist(), capture.bounds[1]


def _counts(capture: Capture) -> dict[str, int]:
    return {name: len(getattr(capture, name)) for name in TIMED_TABLES} | {
        "counter_values": len(capture.samples) + capture.kernels.counter_count
    }
