"""Whether a run can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from perfetto_rocm._native.intervals import covered
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.model.columns import ABSENT, sorted_values
from perfetto_rocm.model.note_kinds import Note

LOSSES = (Note.LOST, Note.DAMAGED, Note.CUT_SHORT, Note.RECOVERED, Note.NO_START, Note.OVERVIEW)
MOST_OWNERS = 8
# This maps each sign of trouble to its message.
PROBLEMS = {
    "abnormal_exit": "processes with GPU work that did not exit normally",
    "unfinished": "kernels and copies that never finished",
    "false_end": "kernels and copies with an impossible end, after later work of their stream",
}
WARNINGS = {
    "launches_without_work": "launch calls with no GPU work, a sign of lost kernels",
    "missing_ids": "holes in the dispatch ids, a sign of lost or filtered kernels",
}
CUT = (
    "it has processes that were cut in time, and these traces do not make them whole. Name all "
    "the parts, or their folder"
)
RERUNS = (
    "it has processes of one program that never ran side by side. If they are separate runs, "
    "name each by itself"
)
APART = (
    "most of its span lies between one process's kernels and the next's. If they are "
    "separate runs, name each by itself"
)


Period = tuple[tuple[str, int, str], int, int]  # It is a process's role, and its kernels' bounds.


class Soundness(Analysis):
    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self.ranks: Counter[int] = Counter()  # These count the processes that ran kernels.
        self._signs: Counter[tuple[str, str]] = Counter()  # The keys are a sign and its process.
        self._periods: list[Period] = []
        self.has_work = False

    def add(self, process: MeasuredProcess) -> None:
        capture, notes = process.capture, process.capture.notes
        pid, command, host, _, rank, _ = capture.process
        kernels, tables = capture.kernels, (capture.kernels, capture.copies)
        self.has_work |= bool(len(process.work))
        if len(kernels):
            self.ranks[rank] += 1
            self._periods.append(
                ((host, rank, command), int(kernels.start[0]), int(kernels.end.max()))
            )
        signs = {
            "abnormal_exit": Note.NOT_CLOSED in notes.totals() and any(map(len, tables)),
            "unfinished": sum(np.count_nonzero(work.end < work.start) for work in tables),
            "false_end": sum(np.count_nonzero(work.has_false_end) for work in tables),
            "launches_without_work": process.host.launches_without_work,
            "missing_ids": 0 if notes.is_partial else _count_missing_ids(process),
        }
        owner = f"rank {rank}" if rank != ABSENT else f"pid {pid}" if pid != ABSENT else ""
        self._signs.update({(sign, owner): int(count) for sign, count in signs.items() if count})

    def merge(self, other: "Soundness") -> None:
        self.ranks.update(other.ranks)
        self._signs.update(other._signs)
        self._periods += other._periods
        self.has_work |= other.has_work

    @property
    def lost_launches(self) -> int:
        """One lost kernel may leave both signs, so this is the greater count."""
        return max(self._count_by_owner(sign).total() for sign in WARNINGS)

    def problems(self, run: Measurements) -> list[str]:
        """Each of these makes a diff invalid."""
        notes = run.notes
        return [
            *["it has no GPU work"] * (not self.has_work),
            *(notes.describe(note) for note in LOSSES if note in notes.totals()),
            *self._describe(PROBLEMS, run),
        ]

    def warnings(self, run: Measurements) -> list[str]:
        totals = run.notes.totals()
        skipped = [run.notes.describe(Note.SKIPPED)] if Note.SKIPPED in totals else []
        if Note.CUT in totals:  # A launch and its kernel may be in two parts.
            return [*skipped, CUT]
        is_suspect = _look_like_reruns(self._periods) and Note.RUNS not in totals
        apart = [RERUNS] if is_suspect else [APART] * _lie_far_apart(self._periods)
        return [*skipped, *apart, *self._describe(WARNINGS, run)]

    def _count_by_owner(self, sign: str) -> Counter[str]:
        return Counter({owner: count for (key, owner), count in self._signs.items() if key == sign})

    def _describe(self, texts: dict[str, str], run: Measurements) -> Iterator[str]:
        for sign, text in texts.items():
            counts = self._count_by_owner(sign)
            owners = [owner for owner, _ in counts.most_common() if owner]
            where = (
                f" (in {', '.join(owners[:MOST_OWNERS])}{', ...' * (len(owners) > MOST_OWNERS)})"
            )
            if counts:
                is_telling = bool(owners) and run.process_count > 1
                yield f"it has {text}: {counts.total():,}{where * is_telling}"


def _count_missing_ids(process: MeasuredProcess) -> int:
    ids = sorted_values(process.dispatch_ids[process.dispatch_ids != ABSENT])
    holes = int(np.maximum(np.diff(ids) - 1, 0).sum())
    return max(holes - process.capture.notes.totals().get(Note.NO_START, 0), 0)


def _lie_far_apart(periods: list[Period]) -> bool:
    """Ranks that name no host may each have a clock of their own."""
    by_clock = defaultdict(list)
    for (host, rank, _), first, last in periods:
        by_clock[host or rank].append((first, last))
    for own in by_clock.values():
        starts, ends = np.array(sorted(own)).T.copy()
        if 2 * covered(starts, np.maximum(starts, ends)) < ends.max() - starts[0]:
            return True
    return False


def _look_like_reruns(periods: list[Period]) -> bool:
    ordered = sorted(periods)
    return len(ordered) > 1 and all(
        role == next_role and (start > end or start == first)
        for (role, first, end), (next_role, start, _) in pairwise(ordered)
    )
