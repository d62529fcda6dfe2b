"""Give GPU work that has no stream the one that its launch call names, as the hooks do."""

import numpy as np

from perfetto_rocm._native.joins import factorize, find_rows, gather
from perfetto_rocm._native.nesting import nest
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, stable_order, unique
from perfetto_rocm.model.handles import NULL_STREAM, handles_of
from perfetto_rocm.model.hip_calls import (
    PER_THREAD_CALL,
    STREAM_DESTROY,
    TAKES_NO_STREAM,
    are_named,
)
from perfetto_rocm.model.note_kinds import Note

PER_THREAD = 2  # This is HIP's handle for each thread's own stream.


def take_streams_from_launches(capture: Capture) -> None:
    kernels, copies = capture.kernels, capture.copies
    if not len(capture.arguments) or not any(
        len(work) and ABSENT in work.possible_values("stream_id") for work in (kernels, copies)
    ):
        return
    streams, launches = (
        np.append(getattr(kernels, key), getattr(copies, key)) for key in ("stream_id", "launch")
    )
    if not (launches[streams == ABSENT] != ABSENT).any():
        return
    calls = capture.calls
    hip = np.flatnonzero(calls.category == capture.strings.intern("rocm_hip_api"))
    handles = handles_of(capture, hip, "stream")
    if (handles == ABSENT).all():
        return
    of_work = gather(_streams_of_calls(capture, hip, handles), _hip_calls(capture, hip, launches))
    found = gather(_ids(of_work, streams), of_work)
    is_given = (streams == ABSENT) & (found != ABSENT)
    streams = np.where(is_given, found, streams)
    kernels.stream_id, copies.stream_id = np.split(streams, [len(kernels)])
    capture.notes.add(Note.STREAM_OF_LAUNCH, is_given)


def _streams_of_calls(capture: Capture, rows: Ints, handles: Ints) -> Ints:
    """Number the streams in the order in which calls first name them, with 0 for the null one."""
    calls, strings = capture.calls, capture.strings
    names = calls.name[rows]
    takes_none = (handles == ABSENT) & are_named(names, strings, TAKES_NO_STREAM)
    handles = np.where(takes_none, NULL_STREAM, handles)
    is_per_thread = are_named(names, strings, PER_THREAD_CALL)
    handles[is_per_thread & (handles == NULL_STREAM)] = PER_THREAD
    threads = np.where(handles == PER_THREAD, calls.thread[rows], ABSENT)
    # A new stream often gets the handle of one that was destroyed.
    order, lives = stable_order(handles), np.zeros(len(rows), np.int64)
    ends = are_named(names, strings, STREAM_DESTROY) & (handles > PER_THREAD)
    lives[order] = np.cumsum(ends[order]) - ends[order]
    streams = factorize(handles, lives, threads)[0] + 1
    return np.select([handles == ABSENT, handles == NULL_STREAM], [ABSENT, 0], streams)


def _hip_calls(capture: Capture, hip: Ints, launches: Ints) -> Ints:
    """Return each launch's place in `hip`. With HSA tracing, a launch lies within its HIP call."""
    calls, places = capture.calls, find_rows(hip, launches)
    is_hsa = gather(calls.category, launches) == capture.strings.intern("rocm_hsa_api")
    rows = np.flatnonzero(is_hsa)[stable_order(launches[is_hsa])]
    inner = calls.start[launches[rows]], calls.thread[launches[rows]]
    places[rows] = nest(calls.start[hip], calls.end[hip], calls.thread[hip], *inner)[1]
    return places


def _ids(of_work: Ints, recorded: Ints) -> Ints:
    """Return each stream's id: that of its other work, or else the next one that is free.

    It is ABSENT if that work has several ids, as when a stream was destroyed unseen.
    """
    used = unique(of_work[of_work != ABSENT])
    ids = np.zeros(int(used.max(initial=0)) + 1, np.int64)
    known = gather(recorded, find_rows(np.where(recorded == ABSENT, ABSENT, of_work), used))
    is_new = (known == ABSENT) & (used != 0)
    ids[used] = np.where(is_new, recorded.max(initial=0) + np.cumsum(is_new), known.clip(0))
    ids[of_work[(of_work != ABSENT) & (recorded != ABSENT) & (recorded != ids[of_work])]] = ABSENT
    return ids
