"""Ids that are unique across a trace, planned from the probes so that inputs need not meet."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from perfetto_rocm.model.columns import Ints
from perfetto_rocm.sources.probe import Probe

JOB_SEQUENCE = 1
LARGEST_PID = 2**31 - 1
FIRST_SPARE_PID = 5_000_000  # Linux gives none above 4,194,304.
FIRST_STRAY_PID = 2**30


class Numbers:
    """One input's share of the numbers from `first`: every `stride`th, which keeps them small."""

    def __init__(self, first: int, stride: int) -> None:
        self._next, self._stride = first, stride

    def take(self, count: int) -> Ints:
        first = self._next
        self.skip(count)
        return np.arange(first, self._next, self._stride)

    def skip(self, count: int) -> None:
        self._next += count * self._stride

    def one(self) -> int:
        return int(self.take(1)[0])


class IdShare(NamedTuple):
    place: int
    input_count: int
    pids: list[int]


class InputIds:
    def __init__(self, index: int, input_count: int, pids: list[int]) -> None:
        self.tracks = Numbers(1 + index, input_count)
        self.flows = Numbers(1 + index, input_count)
        self.sequences = Numbers(JOB_SEQUENCE + 1 + index, input_count)
        self._pids = iter(pids)
        self._stray_pids = Numbers(FIRST_STRAY_PID + index, input_count)

    def next_pid(self) -> int:
        return next(self._pids, 0) or self._stray_pids.one()


def plan_ids(probes: list[Probe]) -> list[IdShare]:
    """A process keeps its pid unless an earlier one has it, as happens across hosts and runs."""
    recorded = {process.pid for probe in probes for process in probe.processes}
    spare: Iterator[int] = (pid for pid in count(FIRST_SPARE_PID) if pid not in recorded)
    free = {pid for pid in recorded if 0 < pid < FIRST_STRAY_PID}

    def assign(pid: int) -> int:
        if pid not in free:
            return next(spare)
        free.remove(pid)
        return pid

    return [
        IdShare(index, len(probes), [assign(process.pid) for process in probe.processes])
        for index, probe in enumerate(probes)
    ]
