"""Refuse a trace of some of a run's events beside another input that holds those too."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import Ints
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.support.errors import UsageError
from perfetto_rocm.support.progress import Progress

TABLES = ("kernels", "copies", "calls")
SAMPLED = 32  # So many events of each table are looked for in the other inputs.
LEAST_SHARE = 0.1  # Two windows that only meet share the few events that cross their edge.

Identity = tuple[int, int]  # It is a process's pid and rank.


class Sample(NamedTuple):
    """Some events of one process, spread over its time."""

    identity: Identity
    bounds: tuple[int, int]
    is_part: bool  # We made it with a scope, or of some kinds of event.
    times: dict[str, tuple[Ints, Ints]]  # Each table has the starts and the ends.


def sample_of(capture: Capture) -> Sample:
    times = {}
    for name in TABLES:
        if count := len(table := getattr(capture, name)):
            step = -(-count // SAMPLED)
            times[name] = table.start[::step].copy(), table.end[::step].copy()
    identity = capture.process.pid, capture.process.rank
    return Sample(identity, capture.bounds, capture.notes.is_reduced, times)


def refuse_overlaps(job: Job, samples: list[tuple[str, Sample]]) -> None:
    """Each sample has its input's path. Only processes that seem to run at once are read again."""
    groups: defaultdict[Identity, list[tuple[str, Sample]]] = defaultdict(list)
    for path, sample in sorted(samples, key=lambda pair: pair[1].bounds):
        groups[sample.identity].append((path, sample))
    doubtful = {
        identity: group
        for identity, group in groups.items()
        if any(sample.is_part for _, sample in group)
        and any(later.bounds[0] < own.bounds[1] for (_, own), (_, later) in pairwise(group))
    }
    paths = {path for group in doubtful.values() for path, _ in group}
    probes = [probe for probe in job.probes if probe.path in paths]
    for probe, other in job.survey(partial(_input_within, doubtful), probes):
        if other:
            raise UsageError(
                f"{probe.path} and {other} hold some of the same events of one process, which "
                "would count twice. Name only one of them."
            )


def _input_within(
    samples: Mapping[Identity, list[tuple[str, Sample]]], probe: Probe, progress: Progress
) -> str | None:
    """Return another input that is a part of a run, and shares events with this one."""
    for capture in probe.read(progress.advance):
        for path, sample in samples.get((capture.process.pid, capture.process.rank), []):
            if path != probe.path and sample.is_part and _shares_events(capture, sample):
                return path
    return None


def _shares_events(capture: Capture, sample: Sample) -> bool:
    for name, (starts, ends) in sample.times.items():
        table = getattr(capture, name)
        rows = table.start.searchsorted(starts)
        is_same = (gather(table.start, rows) == starts) & (gather(table.end, rows) == ends)
        if is_same.all() or is_same.sum() > max(LEAST_SHARE * len(starts), 1):
            return True
    return False
