"""Counts of whatever was lost, repaired or left out, so that none of it happens silently."""

from collections import Counter

import numpy as np

from perfetto_rocm.model.columns import Mask
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.support.errors import printable

MOST_DETAILS, LONGEST_DETAIL = 6, 600
MOST_STREAMS = 64  # After a crash, any of them may be the one that matters.
LARGEST_COUNT = 1 << 44  # A file may claim no more, so that the sum for a job fits a trace.


class Notes:
    def __init__(self) -> None:
        self._counts: dict[Note, Counter[str]] = {}
        # Steps count these in each capture, to judge the whole job by. They are never shown.
        self.sums: Counter[str] = Counter()
        self.peaks: Counter[str] = Counter()

    def add(self, note: Note, count: int | Mask, detail: str = "") -> None:
        if number := int(count) if isinstance(count, int) else int(np.count_nonzero(count)):
            self._counts.setdefault(note, Counter())[detail] += number

    def update(self, other: "Notes") -> None:
        for note, details in other._counts.items():
            self._counts.setdefault(note, Counter()).update(details)
        self.sums.update(other.sums)
        for key, value in other.peaks.items():
            self.peaks[key] = max(self.peaks[key], value)

    def forget(self, note: Note) -> None:
        self._counts.pop(note, None)

    def totals(self) -> dict[Note, int]:
        return {note: self._counts[note].total() for note in Note if note in self._counts}

    @property
    def is_reduced(self) -> bool:
        """Return whether it is partial, or lacks whole kinds of event by an option."""
        return self.is_partial or Note.EXCLUDED in self.totals()

    @property
    def is_partial(self) -> bool:
        """Return whether some events were left out on purpose."""
        return not self._counts.keys().isdisjoint(
            [Note.OUT_OF_SCOPE, Note.PREFILTERED, Note.PAUSED, Note.OVERVIEW, Note.CUT]
        )

    def to_record(self) -> dict[str, dict[str, int]]:
        return {note.name.lower(): dict(details) for note, details in self._counts.items()}

    def add_record(self, record: dict[str, dict[str, int]]) -> None:
        for key, details in record.items():
            for detail, count in details.items():
                if key.upper() in Note.__members__:  # Any other key is from a later release.
                    self.add(Note[key.upper()], min(max(int(count), 0), LARGEST_COUNT), detail)

    def describe(self, note: Note) -> str:
        """Return the note's sentence with its details, and no full stop."""
        counts = self._counts[note]
        shows_counts = 1 < len(counts) < counts.total()
        details = [
            _brief(detail).removesuffix(":") + f": {count:,}" * shows_counts
            for detail, count in counts.most_common()
            if detail
        ]
        most = MOST_STREAMS if note in (Note.LAST_LAUNCH, Note.NOT_COMPLETED) else MOST_DETAILS
        listed = ", ".join(details[:most] + ["..."] * (len(details) > most))
        return note.sentence(counts.total()) + (f" ({listed})" if listed else "")


class JobNotes(Notes):
    """The notes of all inputs: one line for each kind, however many files have it."""

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[Note, dict[str, None]] = {}
        # These are about this command, and so are not stored in its output.
        self.remarks: list[str] = []

    def add_input(self, path: str, notes: Notes) -> None:
        self.update(notes)
        for note in notes.totals():
            self._paths.setdefault(note, {})[path] = None

    def lines(self) -> list[str]:
        lines = (f"{self._where(note)}{self.describe(note)}." for note in self.totals())
        return list(map(printable, [*lines, *self.remarks]))

    def _where(self, note: Note) -> str:
        paths = list(self._paths.get(note, ()))
        if len(paths) > 1:
            return f"{paths[0]} and {len(paths) - 1:,} more: "
        return f"{paths[0]}: " if paths else ""


def _brief(detail: str) -> str:
    return detail if len(detail) <= LONGEST_DETAIL else detail[:LONGEST_DETAIL] + "..."
