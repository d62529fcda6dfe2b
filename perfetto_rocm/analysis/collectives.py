"""Each kind of collective: its time and bandwidth, and how much of that was waiting for others.

All ranks leave a collective together, so the one that came last has the shortest kernel. That is
the transfer, and other ranks' extra time is waiting.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import group_rows
from perfetto_rocm.analysis.measuring.base import Analysis, Measurements
from perfetto_rocm.analysis.measuring.collectives import (
    Matched,
    RankCollectives,
    match,
    match_in_group,
)
from perfetto_rocm.analysis.measuring.durations import Durations
from perfetto_rocm.analysis.measuring.intervals import busy_time
from perfetto_rocm.analysis.measuring.options import MeasureOptions
from perfetto_rocm.analysis.measuring.process import MeasuredProcess
from perfetto_rocm.analysis.measuring.rows import Timing, or_none, timings_of
from perfetto_rocm.analysis.measuring.views import Cell, Row, View
from perfetto_rocm.analysis.measuring.workload import rows_of
from perfetto_rocm.model.columns import ABSENT, distinct
from perfetto_rocm.model.ranges import NEVER
from perfetto_rocm.model.sums import sums_by
from perfetto_rocm.operators.collectives import POINT_TO_POINT, bus_factor, operation_in
from perfetto_rocm.operators.collectives import Collective as Labels


class Kind(NamedTuple):
    operation: str
    dtype: str | None = None
    bytes: int | None = None
    group: str | None = None
    group_size: int | None = None
    kernel: str | None = None  # Only those that the capture does not describe go by their kernel.


class CollectiveRow(Timing):
    operation: str
    dtype: str | None
    bytes: int | None
    group: str | None
    group_size: int | None
    kernel: str | None
    algorithm_bytes_per_second: float | None
    bus_bytes_per_second: float | None
    matched: int
    wait_ns: int | None
    transfer_ns: int | None
    transfer_bus_bytes_per_second: float | None


def _with_titles(summary: Row) -> Iterator[Row]:
    for row in summary["collectives"]:
        yield {
            **row,
            "title": row["kernel"] or " ".join(filter(None, [row["operation"], row["dtype"]])),
        }


class CollectiveTimes(Analysis):
    """Processes that have GPU work are numbered here by their place in the job."""

    views = (
        View(
            "Collectives",
            _with_titles,
            (
                Cell("count", "count", "count"),
                Cell("total", "total_ns"),
                Cell("waiting", "wait_ns"),
                Cell("size", "bytes", "bytes"),
                Cell("ranks", "group_size", "count"),
                Cell("bandwidth", "algorithm_bytes_per_second", "bandwidth"),
                Cell("on the bus", "bus_bytes_per_second", "bandwidth"),
                Cell("collective", "title", "name"),
            ),
            28,
        ),
    )

    def __init__(self, options: MeasureOptions) -> None:
        super().__init__(options)
        self._durations, self._places = Durations[Kind](), 0
        self._launches: defaultdict[Kind, list[RankCollectives]] = defaultdict(list)
        self._matches: list[tuple[Kind, Matched]] | None = None

    def add(self, process: MeasuredProcess) -> None:
        if not len(work := process.work.without_warmup()):
            return
        self._places += 1
        is_collective = process.workload.is_collective(work, self.options.collectives)
        if not is_collective.any():
            return
        compute, work = busy_time(work, ~is_collective), work.take(is_collective)
        labels = [process.column(key, work) for key in Labels._fields]
        codes, found = distinct(np.where(labels[0] == ABSENT, work.kernel, ABSENT), *labels)
        kinds: dict[Kind, int] = {}
        rows = [kinds.setdefault(_kind(process, *ids), len(kinds)) for ids in found]
        self._durations.add(kinds, codes := np.array(rows)[codes], work.duration)
        # One that a window's end cuts is there only for the ranks that came early.
        is_whole = work.end <= (process.capture.window_end or NEVER)
        # Launches are matched across ranks whatever their size.
        series: dict[Kind, int] = {}
        codes = rows_of(series, (kind._replace(bytes=None) for kind in kinds))[codes]
        members, bounds = group_rows(np.where(is_whole, codes, ABSENT), len(series))
        owner = self._places - 1, process.capture.process.host_id
        numbers, sizes = (
            process.column(f"collective_{key}", work) for key in ("sequence", "bytes")
        )
        for kind, own in zip(series, np.split(members, bounds[1:-1]), strict=True):
            if len(own):
                times = work.start[own], work.end[own]
                launches = RankCollectives(*owner, *times, compute, numbers[own], sizes[own])
                self._launches[kind].append(launches)

    def merge(self, other: "CollectiveTimes") -> None:
        self._durations.merge(other._durations)
        for kind, of_ranks in other._launches.items():
            # Arrays that came from a worker can spill only once they are copied.
            self._launches[kind] += [
                deepcopy(own)._replace(place=self._places + own.place) for own in of_ranks
            ]
        self._places += other._places

    def matches(self, run: Measurements) -> list[tuple[Kind, Matched]]:
        if self._matches is None:
            self._matches = [
                (kind, found)
                for kind, ranks in self._launches.items()
                if len(ranks) > 1
                for found in _match(kind, ranks, self._places, run)
            ]
        return self._matches

    def tables(self, run: Measurements) -> dict[str, list[CollectiveRow]]:
        counts, waits, transfers = (Counter[Kind]() for _ in range(3))
        for series, found in self.matches(run):
            codes, sizes = distinct(found.size.ravel())
            transfer = (found.length - found.wait) * found.is_shared
            for counter, cells in (
                (counts, found.is_shared),
                (waits, found.wait),
                (transfers, transfer),
            ):
                sums = sums_by(codes, cells.ravel().astype(np.int64), len(sizes)).tolist()
                for (size,), total in zip(sizes, sums, strict=True):
                    counter[series._replace(bytes=or_none(size))] += total
        rows = []
        for kind, timing in timings_of(self._durations):
            factor = bus_factor(kind.operation, kind.group_size)
            times = timing["count"], timing["total_ns"]
            rows.append(
                CollectiveRow(
                    **kind._asdict(),  # type: ignore[typeddict-item]
                    **timing,
                    algorithm_bytes_per_second=_rate(kind, 1, *times),
                    bus_bytes_per_second=_rate(kind, factor, *times),
                    matched=counts[kind],
                    wait_ns=waits[kind] if counts[kind] else None,
                    transfer_ns=transfers[kind] if counts[kind] else None,
                    transfer_bus_bytes_per_second=_rate(
                        kind, factor, counts[kind], transfers[kind]
                    ),
                )
            )
        return {"collectives": rows}


def _kind(process: MeasuredProcess, kernel: int, *labels: int) -> Kind:
    if kernel != ABSENT:
        name = process.workload.kernels[kernel].short
        # vLLM's all-reduce is `cross_device_reduce`.
        operation = operation_in(name.partition("<")[0].replace("cross_device_", "all_"))
        return Kind(operation or "unknown", kernel=name)
    named, dtype, size, group, ranks = labels
    text = process.text
    return Kind(text(named) or "", text(dtype), or_none(size), text(group), or_none(ranks))


def _match(
    kind: Kind, ranks: list[RankCollectives], job_size: int, run: Measurements
) -> Iterator[Matched]:
    """RCCL's handles do not say which ranks share a group, so only a whole job is surely one."""
    is_named = kind.group and not kind.group.startswith("communicator")
    size = kind.group_size or 0
    is_one_group = len(ranks) <= size if is_named else len(ranks) == size == job_size
    if is_one_group and kind.operation not in POINT_TO_POINT and (found := match_in_group(ranks)):
        yield found
        return
    by_count = defaultdict(list)
    for rank in ranks:
        by_count[len(rank.start)].append(rank)
    for alike in by_count.values():
        yield from match(alike, run.wall_offsets)


def _rate(kind: Kind, factor: float | None, count: int, time: int) -> float | None:
    if kind.bytes is None or factor is None or not time:
        return None
    return kind.bytes * factor * count * 1e9 / time
