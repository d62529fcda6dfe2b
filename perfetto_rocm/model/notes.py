"""Counts of whatever was lost, repaired or left out, so that none of it happens silently."""

from collections import Counter
from enum import Enum

import numpy as np

from perfetto_rocm.errors import printable
from perfetto_rocm.model.columns import Mask

MOST_DETAILS = 6


class Note(Enum):
    """The name, in lower case, is the note's key in a trace: part of the trace format."""

    NO_START = "events with no usable start time, left out"
    NO_END = "events with no end time, kept as instants marked 'unfinished'"
    END_BEFORE_START = "events that end before they start, kept as instants marked 'unfinished'"
    DANGLING = "references to rows that are missing; the events are kept without that fact"
    ORPHANS = "rows that belong to no event, left out"
    MISTYPED = "values of the wrong type, read as absent"
    BAD_TEXT = "texts that are not valid UTF-8, kept with U+FFFD for the bad bytes"
    BAD_MESSAGE = "ROCTx messages that are not valid JSON, kept under their function's name"
    NO_VALUE = "counter rows with no value, left out"
    SAMPLE_TIMES = "samples that share an event with an earlier one, whose time their values get"
    DUPLICATES = "GPU events that were also recorded as host regions, shown once"
    UNREAD_ROWS = "rows of tables that this version does not read"
    RECOVERED = "files with an unfinished transaction, read as of their last commit"
    EMPTY = "inputs that hold no events"
    NO_STREAM = "GPU events with no recorded stream, placed on their queue's or agent's track"
    EARLY_START = "GPU events that start before their launch, shown without a flow"
    UNMATCHED_FREE = "frees of memory whose allocation was not recorded, not in the live bytes"
    MISSED_FREE = "allocations at an address still in use, which replace it in the live bytes"
    RENUMBERED = "processes shown under a new pid, as their own is taken or unusable"
    HOSTS = "hosts whose clocks are shown as recorded, not aligned"
    EXCLUDED = "records left out by the 'events' option"


class Notes:
    def __init__(self) -> None:
        self._counts: dict[Note, Counter[str]] = {}

    def add(self, note: Note, count: int | Mask, detail: str = "") -> None:
        if number := int(count) if isinstance(count, int) else int(np.count_nonzero(count)):
            self._counts.setdefault(note, Counter())[detail] += number

    def update(self, other: "Notes") -> None:
        for note, details in other._counts.items():
            self._counts.setdefault(note, Counter()).update(details)

    def totals(self) -> dict[Note, int]:
        return {note: self._counts[note].total() for note in Note if note in self._counts}

    def describe(self, note: Note) -> str:
        counts = self._counts[note]
        details = [f"{detail} {count:,}" for detail, count in counts.most_common() if detail]
        listed = ", ".join(details[:MOST_DETAILS] + ["..."] * (len(details) > MOST_DETAILS))
        return f"{note.value}: {counts.total():,}" + (f" ({listed})" if listed else "")


class JobNotes(Notes):
    """The notes of all inputs: one line for each kind, however many files have it."""

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[Note, dict[str, None]] = {}

    def add_input(self, path: str, notes: Notes) -> None:
        self.update(notes)
        for note in notes.totals():
            self._paths.setdefault(note, {})[path] = None

    def lines(self) -> list[str]:
        return [printable(self._where(note) + self.describe(note)) for note in self.totals()]

    def _where(self, note: Note) -> str:
        paths = list(self._paths.get(note, ()))
        if len(paths) > 1:
            return f"{paths[0]} and {len(paths) - 1:,} more: "
        return f"{paths[0]}: " if paths else ""
