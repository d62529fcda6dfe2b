"""Count a run once, though it was saved in several formats, copied or merged."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.capture import TIMED_TABLES, Advance, Capture, Probe
from perfetto_rocm.model.columns import ABSENT, as_ints
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.sources.rocprof_csv import stem_of

ENDING = re.compile(r"(_?results)?\.(db|json|json\.gz)$")
COMPARED = ("rocpd", "json", "csv")  # The formats of rocprofv3, the fullest first.

Place = tuple[int, int]  # A probe, and one of its processes.


def drop_other_formats(probes: list[Probe]) -> list[Probe]:
    """Of the same folder and name, with no process that the better one lacks; or made from it."""
    by_stem = defaultdict(list)
    by_guid: dict[str, Probe] = {}
    for probe in probes:
        if probe.format in COMPARED:
            by_stem[ENDING.sub("", stem_of(probe.path))].append(probe)
        if probe.format == "rocpd":
            by_guid |= {mark.partition(" ")[0]: probe for mark in probe.marks if mark}
    kept = []
    repeats: defaultdict[str, list[str]] = defaultdict(list)
    for probe in probes:
        alike = by_stem[ENDING.sub("", stem_of(probe.path))] if probe.format in COMPARED else []
        better = [it for it in alike if _rank(it) < _rank(probe) and _pids(probe) <= _pids(it)]
        if probe.made_from and probe.made_from <= by_guid.keys():
            better.append(by_guid[min(probe.made_from)])
        if better:
            repeats[min(better, key=_rank).path] += [probe.path, *probe.more_paths]
        else:
            kept.append(probe)
    return [probe._replace(repeats=tuple(repeats[probe.path])) for probe in kept]


def drop_copies(probes: list[Probe]) -> list[Probe]:
    """Processes with the very same events. Only those that probes cannot tell apart are read."""
    suspects = _suspects(probes)
    seen: set[tuple[int, ...]] = set()
    kept = []
    for index, probe in enumerate(probes):
        skipped = set()
        if own := suspects[index]:
            for number, capture in enumerate(probe.read(lambda _: None)):
                if number in own and capture.event_count:
                    if (mark := _fingerprint(capture)) in seen:
                        skipped.add(number)
                    seen.add(mark)
        processes = [it for number, it in enumerate(probe.processes) if number not in skipped]
        read = partial(_read_but, probe.read, skipped) if processes else _read_nothing
        cut = probe._replace(processes=processes, read=read, skipped=frozenset(skipped))
        kept.append(cut if skipped else probe)
    return kept


def _suspects(probes: list[Probe]) -> defaultdict[int, set[int]]:
    by_pid: defaultdict[int, list[tuple[Place, str, str]]] = defaultdict(list)
    for index, probe in enumerate(probes):
        marks = probe.marks or [""] * len(probe.processes)
        for number, (process, mark) in enumerate(zip(probe.processes, marks, strict=True)):
            by_pid[process.pid].append(((index, number), process.host, mark))
    found = defaultdict(set)
    for members in by_pid.values():
        # An unknown host or mark may be any. For each way to be alike, the probes that are so.
        holders: defaultdict[tuple[str | None, str | None], set[int]] = defaultdict(set)
        for (index, _), host, mark in members:
            for key in ((host, mark), (None, mark), (host, None), (None, None)):
                holders[key].add(index)
        for place, host, mark in members:
            hosts, marks_alike = (((it, "") if it else (None,)) for it in (host, mark))
            alike = (holders[one, other] for one in hosts for other in marks_alike)
            if any(len(each) > (place[0] in each) for each in alike):
                found[place[0]].add(place[1])
    return found


def _fingerprint(capture: Capture) -> tuple[int, ...]:
    kernels, samples = capture.kernels, capture.samples
    names = as_ints([zlib.crc32(it.full_name.encode()) for it in capture.catalogue.symbols])
    calls = map_text(capture.calls.name, capture.strings, lambda it: zlib.crc32(it.encode()) >> 1)
    columns = [gather(names, kernels.symbol), kernels.stream_id, calls, samples.time]
    columns += [
        getattr(getattr(capture, it), key) for it in TIMED_TABLES for key in ("start", "end")
    ]
    sums = (zlib.crc32(np.ascontiguousarray(column, np.int64).data) for column in columns)
    return capture.process.pid, capture.process.rank, capture.event_count, *sums


def _read_but(
    read: Callable[[Advance], Generator[Capture, None, None]], skipped: set[int], advance: Advance
) -> Generator[Capture, None, None]:
    with closing(read(advance)) as captures:
        yield from (it for number, it in enumerate(captures) if number not in skipped)


def _read_nothing(_: Advance) -> Generator[Capture, None, None]:
    yield from ()


def _rank(probe: Probe) -> tuple[int, bool]:
    return COMPARED.index(probe.format), os.fspath(probe.path).endswith(".gz")


def _pids(probe: Probe) -> set[int]:
    return {process.pid for process in probe.processes} - {ABSENT}
