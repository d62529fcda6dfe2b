"""Count no event twice where a trace of a part of a run shares some with another input.

Two windows that meet share the few events that cross their edge, and those are kept once.
Inputs that share more are refused.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.joins import factorize
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import Ints, Mask, stable_order
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.pipeline.job import Job
from perfetto_rocm.pipeline.workers import or_raise
from perfetto_rocm.sources.probe import Captures, Probe
from perfetto_rocm.support.errors import UsageError
from perfetto_rocm.support.progress import Advance, Progress

TABLES = ("kernels", "copies", "allocations", "calls")  # Calls come after the work they launch.
MOST_SHARED = 0.1  # This is a share of one table of a part.

Identity = tuple[int, int]  # It is a process's pid and rank.
Repeated = dict[str, Ints]  # Each table has the rows that another input supplies.


class Presence(NamedTuple):
    """When a process ran, by one input."""

    identity: Identity
    bounds: tuple[int, int]
    is_part: bool  # We made it with a scope, or of some kinds of event.


class Held(NamedTuple):
    path: str
    number: int  # This numbers the capture within its input.
    capture: Capture


def presence_of(capture: Capture) -> Presence:
    identity = capture.process.pid, capture.process.rank
    return Presence(identity, capture.bounds, capture.notes.is_reduced)


def resolve_overlaps(job: Job, presences: list[tuple[str, Presence]]) -> None:
    """Each presence has its input's path. Only processes that seem to run at once are read."""
    groups: defaultdict[Identity, list[tuple[str, Presence]]] = defaultdict(list)
    for path, presence in sorted(presences, key=lambda pair: pair[1].bounds):
        groups[presence.identity].append((path, presence))
    tasks = [
        partial(_find_repeated, identity, [probe for probe in job.probes if probe.path in paths])
        for identity, group in groups.items()
        if len(paths := {path for path, _ in group}) > 1
        and any(presence.is_part for _, presence in group)
        and any(later.bounds[0] < own.bounds[1] for (_, own), (_, later) in pairwise(group))
    ]
    repeated: defaultdict[str, dict[int, Repeated]] = defaultdict(dict)
    for result in job.workers.map(tasks, [0] * len(tasks)):
        for (path, number), rows in or_raise(result).items():
            repeated[path][number] = rows
    job.probes = [
        probe.then(partial(_leave_out, own)) if (own := repeated[probe.path]) else probe
        for probe in job.probes
    ]


def _find_repeated(
    identity: Identity, probes: list[Probe], progress: Progress
) -> dict[tuple[str, int], Repeated]:
    held = [
        Held(probe.path, number, capture)
        for probe in probes
        for number, capture in enumerate(probe.read(progress.advance))
        if (capture.process.pid, capture.process.rank) == identity
    ]
    found: defaultdict[tuple[str, int], Repeated] = defaultdict(dict)
    for name in TABLES:
        for own, rows in zip(held, _repeated_rows(held, name, found), strict=True):
            if len(rows):
                found[own.path, own.number][name] = rows
    return dict(found)


def _repeated_rows(
    held: list[Held], name: str, found: Mapping[tuple[str, int], Repeated]
) -> list[Ints]:
    """Return each capture's rows that have the times of an event in another input."""
    tables = [getattr(own.capture, name) for own in held]
    sizes = [len(table) for table in tables]
    owners = np.repeat(np.arange(len(held)), sizes)
    starts, ends = (
        np.concatenate([getattr(table, key) for table in tables]) for key in ("start", "end")
    )
    order = np.arange(len(owners))
    if name == "calls":  # A call stays with the work that it launched.
        launches = [_is_launch(own.capture, found.get((own.path, own.number), {})) for own in held]
        order = stable_order(~np.concatenate(launches))
    codes, firsts = factorize(starts[order], ends[order])
    keepers = np.empty_like(owners)
    keepers[order] = owners[order[firsts[codes]]]
    paths = np.unique([own.path for own in held], return_inverse=True)[1]
    is_part = np.array([own.capture.notes.is_reduced for own in held])
    is_repeat = (paths[keepers] != paths[owners]) & (is_part[keepers] | is_part[owners])
    _refuse_if_many(held, sizes, keepers[is_repeat], owners[is_repeat])
    return [np.flatnonzero(own) for own in np.split(is_repeat, np.cumsum(sizes)[:-1])]


def _is_launch(capture: Capture, repeated: Repeated) -> Mask:
    found = np.zeros(len(capture.calls) + 1, bool)  # An ABSENT launch indexes the last.
    for name in ("kernels", "copies"):
        found[np.delete(getattr(capture, name).launch, repeated.get(name, []))] = True
    return found[:-1]


def _refuse_if_many(held: list[Held], sizes: list[int], keepers: Ints, owners: Ints) -> None:
    shared = np.bincount(np.append(keepers, owners), minlength=len(held)).tolist()
    for place, (own, size, count) in enumerate(zip(held, sizes, shared, strict=True)):
        is_many = count >= size > 0 or count > max(MOST_SHARED * size, 1)
        if is_many and own.capture.notes.is_reduced:
            other = held[np.append(keepers[owners == place], owners[keepers == place])[0]]
            raise UsageError(
                f"{other.path} and {own.path} hold some of the same events of one process, which "
                "would count twice. Name only one of them."
            )


def _leave_out(repeated: Mapping[int, Repeated], captures: Captures, _: Advance) -> Captures:
    for number, capture in enumerate(captures):
        for name, rows in repeated.get(number, {}).items():
            capture.notes.add(Note.SHARED_EVENTS, len(rows), name)
            capture.keep(name, np.delete(np.arange(len(getattr(capture, name))), rows))
        yield capture
