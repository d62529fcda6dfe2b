"""Count a run once, though it was saved in several formats, copied or merged."""

import re
import zlib
from collections import defaultdict
from collections.abc import Container
from functools import partial

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.capture import TIMED_TABLES, Capture
from perfetto_rocm.model.columns import ABSENT, as_ints
from perfetto_rocm.model.texts import map_text
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.pipeline.overlaps import Presence, presence_of, resolve_overlaps
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.rocprof_csv import stem_of
from perfetto_rocm.support.compression import plain_name
from perfetto_rocm.support.progress import Progress

ENDING = re.compile(r"(_?results)?\.(db|json|csv)$")
# One run may be saved in several of these. The fullest come first.
COMPARED = ("rocpd", "json", "csv", "v1 db", "v1 json", "v1 csv")

Place = tuple[int, int]  # It numbers a probe, and one of its processes.
Fullness = tuple[int, int]  # It counts kinds of event and detail, and then events.


def drop_other_formats(probes: list[Probe]) -> list[Probe]:
    """Drop a file exported from a fuller one, or with its folder and name and no other process."""
    by_stem = defaultdict(list)
    by_guid: dict[str, Probe] = {}
    for probe in probes:
        if probe.format in COMPARED:
            by_stem[ENDING.sub("", stem_of(probe.path))].append(probe)
        if probe.format == "rocpd":
            by_guid |= {
                fingerprint.partition(" ")[0]: probe
                for fingerprint in probe.run_fingerprints
                if fingerprint
            }
    kept = []
    repeats: defaultdict[str, list[str]] = defaultdict(list)
    for probe in probes:
        alike = by_stem[ENDING.sub("", stem_of(probe.path))] if probe.format in COMPARED else []
        better = [
            other for other in alike if _rank(other) < _rank(probe) and _pids(probe) <= _pids(other)
        ]
        if probe.made_from and probe.made_from <= by_guid.keys():
            better.append(by_guid[min(probe.made_from)])
        if better:
            repeats[min(better, key=_rank).path] += [probe.path, *probe.more_paths]
        else:
            kept.append(probe)
    return [probe._replace(repeats=tuple(repeats[probe.path])) for probe in kept]


def drop_copies(job: Job) -> None:
    """Keep the fullest of the processes that have the very same kernels.

    Only those that probes cannot tell apart are read.
    """
    suspects = {job.probes[index].path: own for index, own in _suspects(job.probes).items()}
    copies: defaultdict[tuple[int, ...], list[tuple[Fullness, str, int]]] = defaultdict(list)
    presences: dict[tuple[str, int], Presence] = {}
    for probe, fingerprints in job.survey(
        _fingerprints, [probe for probe in job.probes if probe.path in suspects]
    ):
        for number in sorted(suspects[probe.path] & fingerprints.keys()):
            fingerprint, size, presences[probe.path, number] = fingerprints[number]
            copies[fingerprint].append((size, probe.path, number))
    skipped: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for alike in copies.values():
        fullest = max(alike, key=lambda copy: copy[0])
        for _, path, number in (copy for copy in alike if copy is not fullest):
            skipped[path][number] = fullest[1]
            del presences[path, number]
    job.probes = [
        probe.only(partial(_is_not_in, own))._replace(skipped=own)
        if (own := skipped[probe.path])
        else probe
        for probe in job.probes
    ]
    resolve_overlaps(job, [(path, own) for (path, _), own in presences.items()])


def _is_not_in(numbers: Container[int], number: int) -> bool:
    return number not in numbers


def _fingerprints(
    probe: Probe, progress: Progress
) -> dict[int, tuple[tuple[int, ...], Fullness, Presence]]:
    """Return what the copies of each process share, how much it holds, and when it ran."""
    return {
        number: (_fingerprint(capture), _fullness(capture), presence_of(capture))
        for number, capture in enumerate(probe.read(progress.advance))
        if capture.event_count
    }


def _fullness(capture: Capture) -> Fullness:
    """Another tool's trace may have a few more slices than its database, and far less detail."""
    kernels, copies, catalogue = capture.kernels, capture.copies, capture.catalogue
    tables = (*TIMED_TABLES, "samples", "arguments")
    details = (kernels.stream_id, kernels.queue_id, kernels.grid_x, copies.size)
    kinds = [
        *(len(getattr(capture, name)) for name in tables),
        kernels.counter_count,
        *((column != ABSENT).any() for column in details),
        any(symbol.vgpr_count != ABSENT for symbol in catalogue.symbols),
        any(agent.product for agent in catalogue.agents),
    ]
    return sum(map(bool, kinds)), capture.event_count + kernels.counter_count


def _suspects(probes: list[Probe]) -> defaultdict[int, set[int]]:
    by_pid: defaultdict[int, list[tuple[Place, str, str]]] = defaultdict(list)
    for index, probe in enumerate(probes):
        fingerprints = probe.run_fingerprints or [""] * len(probe.processes)
        for number, (process, fingerprint) in enumerate(
            zip(probe.processes, fingerprints, strict=True)
        ):
            by_pid[process.pid].append(((index, number), process.host, fingerprint))
    found = defaultdict(set)
    for members in by_pid.values():
        # An unknown host or fingerprint may be any. This lists the probes alike in each way.
        holders: defaultdict[tuple[str | None, str | None], set[int]] = defaultdict(set)
        for (index, _), host, fingerprint in members:
            for key in ((host, fingerprint), (None, fingerprint), (host, None), (None, None)):
                holders[key].add(index)
        for place, host, fingerprint in members:
            hosts, alike_fingerprints = (
                ((known, "") if known else (None,)) for known in (host, fingerprint)
            )
            alike = (holders[one, other] for one in hosts for other in alike_fingerprints)
            if any(len(holding) > (place[0] in holding) for holding in alike):
                found[place[0]].add(place[1])
    return found


def _fingerprint(capture: Capture) -> tuple[int, ...]:
    kernels, samples = capture.kernels, capture.samples
    names = as_ints([zlib.crc32(symbol.full_name.encode()) for symbol in capture.catalogue.symbols])
    columns = [gather(names, kernels.symbol), kernels.start, kernels.end]
    # With kernels, only they count, as the rest depends on the format and on what was traced.
    if not len(kernels):
        calls = map_text(
            capture.calls.name, capture.strings, lambda name: zlib.crc32(name.encode()) >> 1
        )
        tables = [getattr(capture, name) for name in TIMED_TABLES]
        columns = [
            calls,
            samples.time,
            *(table.start for table in tables),
            *(table.end for table in tables),
        ]
    sums = (zlib.crc32(np.ascontiguousarray(column, np.int64).data) for column in columns)
    return capture.process.pid, capture.process.rank, *sums


def _rank(probe: Probe) -> tuple[int, bool]:
    return COMPARED.index(probe.format), plain_name(probe.path) != probe.path


def _pids(probe: Probe) -> set[int]:
    return {process.pid for process in probe.processes} - {ABSENT}
