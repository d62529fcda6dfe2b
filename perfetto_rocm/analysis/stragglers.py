"""Which rank the others wait for.

All ranks leave a collective together, so the one that came last has the shortest. What another's
takes beyond that, it waited. This needs no common clock.
"""

from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from perfetto_rocm.analysis.occupancy import covered, split_work
from perfetto_rocm.analysis.run import Run
from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.model.columns import ABSENT, Ints
from perfetto_rocm.model.ranges import NEVER

# A straggler waits less than this share of what the others typically do,
CLEARLY_LESS = 0.5
LEAST_LOSS = 0.01  # and they lose at least this share of their busy time to it.


class Rank(NamedTuple):
    process: Process
    gpus: list[str]
    busy: int
    compute: int  # Busy with anything but collectives.
    collectives: int
    collective_time: int


@dataclass
class Meetings:
    """The launches of one collective kernel, by the ranks that have equally many."""

    shortest: Ints
    last: Ints  # The rank that has it.
    totals: dict[int, int]


class Waiting:
    """Ranks are numbered here by their place in `ranks`."""

    def __init__(self) -> None:
        self.ranks: list[Rank] = []
        self._meetings: dict[tuple[str, int], Meetings] = {}

    def add(self, run: Run) -> None:
        timed = run.work.take(~run.work.is_warmup)
        for process, work in split_work(timed, timed.process, len(run.hosts)):
            is_collective, lengths = run.is_collective(work), work.end - work.start
            # One that a window's end cuts is there only for the ranks that came early.
            is_whole = is_collective & (work.end <= (run.hosts[process].window_end or NEVER))
            for kernel in np.unique(work.kernel[is_whole]).tolist():
                own, place = lengths[is_whole & (work.kernel == kernel)], len(self.ranks)
                alone = Meetings(own, np.full(len(own), place), {place: int(own.sum())})
                self._join((run.kernels[kernel].short, len(own)), alone)
            gpus = [run.devices[row].label for row in np.unique(work.device).tolist()]
            busy = (covered(work, rows) for rows in (slice(None), ~is_collective))
            inside = int(is_collective.sum()), int(lengths[is_collective].sum())
            self.ranks.append(Rank._make((run.hosts[process].process, gpus, *busy, *inside)))

    def absorb(self, other: "Waiting") -> None:
        first = len(self.ranks)
        self.ranks += other.ranks
        for key, each in other._meetings.items():
            totals = {first + place: total for place, total in each.totals.items()}
            self._join(key, Meetings(each.shortest, each.last + first, totals))

    def report(self) -> dict[str, Any]:
        waits: dict[int, int] = {}
        matched, last = np.zeros((2, len(self.ranks)), np.int64)
        for each in (it for it in self._meetings.values() if len(it.totals) > 1):
            last += np.bincount(each.last, minlength=len(last))
            least = int(each.shortest.sum())
            for place, total in each.totals.items():
                waits[place] = waits.get(place, 0) + total - least
                matched[place] += len(each.shortest)
        rows: list[dict[str, Any]] = [
            {
                "rank": None if it.process.rank == ABSENT else it.process.rank,
                "host": it.process.host or None,
                "pid": None if it.process.pid == ABSENT else it.process.pid,
                "gpu": ", ".join(it.gpus),
                "busy_ns": it.busy,
                "compute_ns": it.compute,
                "collectives": it.collectives,
                "collective_ns": it.collective_time,
                "matched": int(matched[place]),
                "wait_ns": waits.get(place),
                "came_last": int(last[place]),
            }
            for place, it in enumerate(self.ranks)
        ]
        spread = {
            key: {"min": min(values), "median": median(values), "max": max(values)}
            for key in ("busy_ns", "compute_ns", "wait_ns")
            if (values := [row[key] for row in rows if row[key] is not None])
        }
        return {"ranks": rows, "rank_spread": spread, "straggler": _straggler(rows)}

    def _join(self, key: tuple[str, int], new: Meetings) -> None:
        if (known := self._meetings.setdefault(key, new)) is not new:
            known.last = np.where(new.shortest < known.shortest, new.last, known.last)
            known.shortest = np.minimum(known.shortest, new.shortest)
            known.totals |= new.totals


def _straggler(rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    if not (waiting := sorted((it for it in rows if it["matched"]), key=lambda it: it["wait_ns"])):
        return None
    least, *others = waiting
    usual, busy = (median(row[key] for row in others) for key in ("wait_ns", "busy_ns"))
    lost = usual - least["wait_ns"]
    stands_out = least["wait_ns"] < CLEARLY_LESS * usual and lost >= LEAST_LOSS * busy
    return least | {"others_wait_ns": usual} if stands_out else None
