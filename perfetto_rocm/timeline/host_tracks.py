"""Which track each host call and each allocation goes on."""

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.catalogue import Thread
from perfetto_rocm.model.columns import ABSENT, Ints, rows_with
from perfetto_rocm.model.events import (
    FINDING_CATEGORY,
    PATH_CATEGORY,
    PROFILER_PREFIX,
    PYTHON_CATEGORY,
    Allocations,
    CallKind,
    MemoryLevel,
)
from perfetto_rocm.support.limits import check_tracks
from perfetto_rocm.timeline.ids import LARGEST_PID
from perfetto_rocm.timeline.tracks import Track, shown

EXPLAINING = {PATH_CATEGORY: "Critical path", FINDING_CATEGORY: "Findings"}


def call_tracks(capture: Capture) -> tuple[list[Track], list[Track], Ints]:
    """Return the threads' tracks, the tracks that hold calls, and each call's row of the latter.

    Start/stop ranges need not nest with anything, so they have a track beside their thread's.
    Python frames are often a hundred deep, so they are in a group, which the UI opens closed.
    """
    calls = capture.calls
    python = capture.strings.intern(PYTHON_CATEGORY)
    own_tracks = {capture.strings.intern(key): Track(name) for key, name in EXPLAINING.items()}
    kinds = np.zeros(len(calls), np.int32)
    kinds[rows_with(calls.kind, CallKind.PROCESS_RANGE)] = 1
    kinds[rows_with(calls.category, python)] -= 1
    for number, category in enumerate(own_tracks, 2):
        kinds[rows_with(calls.category, category)] = number
    codes, first_rows = factorize(calls.thread, kinds)
    check_tracks(len(first_rows))
    threads: dict[int, Track] = {}
    holders: dict[Track, int] = {}
    holder_of_code = []
    for row in first_rows:
        if own := own_tracks.get(int(calls.category[row])):
            holder_of_code.append(holders.setdefault(own, len(holders)))
            continue
        listed = int(calls.thread[row])
        thread = Thread(ABSENT, "") if listed == ABSENT else capture.catalogue.threads[listed]
        track = threads.setdefault(thread.tid, _thread_track(thread))
        if listed == ABSENT and capture.strings[max(calls.category[row], 0)].startswith(
            PROFILER_PREFIX
        ):
            track.name = "PyTorch Profiler"
        if calls.kind[row] == CallKind.PROCESS_RANGE:
            track = _child(track, "ROCTx start/stop ranges")
        elif calls.category[row] == python:
            track = _child(_child(track, "Python frames"), "Python")
        holder_of_code.append(holders.setdefault(track, len(holders)))
    ordered = [
        *filter(holders.__contains__, own_tracks.values()),
        *map(threads.__getitem__, sorted(threads)),
    ]
    return ordered, list(holders), gather(np.array(holder_of_code, np.int32), codes)


def _child(parent: Track, name: str) -> Track:
    if not any(child.name == name for child in parent.children):
        parent.children.append(Track(name))
    return next(child for child in parent.children if child.name == name)


def allocation_tracks(allocations: Allocations) -> tuple[list[Track], Ints]:
    is_scratch = allocations.level == MemoryLevel.SCRATCH
    return [Track("Memory Allocations"), Track("Memory Scratch")], is_scratch.astype(np.int32)


def _thread_track(thread: Thread) -> Track:
    if not 0 < thread.tid <= LARGEST_PID:  # To Perfetto, thread 0 is the kernel's idle task.
        return Track(f"Thread {shown(thread.tid)}")
    # The UI adds the tid, which rocprofiler-systems' default name would repeat.
    name = "" if thread.name == f"Thread {thread.tid}" else thread.name
    return Track(name, thread=thread)
