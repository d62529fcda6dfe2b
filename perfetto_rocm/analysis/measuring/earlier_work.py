"""Find the GPU work that was launched before its capture began.

A profiler that starts in the middle of a run sees whatever was still queued. How much that is
depends on the moment, so a comparison must leave it out.
"""

import numpy as np

from perfetto_rocm._native.joins import factorize
from perfetto_rocm.analysis.measuring.host import HostCalls
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Mask
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.ranges import NEVER


def launched_before_capture(capture: Capture, host: HostCalls) -> tuple[Mask, Mask]:
    """Return a mask of the kernels and one of the copies."""
    kernels, copies = capture.kernels, capture.copies
    has_launch = np.concatenate(
        [(work.launch != ABSENT) | (work.launch_time != ABSENT) for work in (kernels, copies)]
    )
    found = np.zeros(len(has_launch), bool)
    # A capture that links no kernel to a launch cannot show which came before it.
    if has_launch[: len(kernels)].any() and not has_launch.all():
        start, corr_id, stream_id = (
            np.append(getattr(kernels, name), getattr(copies, name)).astype(np.int64)
            for name in ("start", "corr_id", "stream_id")
        )
        streams, first_rows = factorize(stream_id)
        first_launched = np.full(len(first_rows), NEVER)
        np.minimum.at(first_launched, streams[has_launch], start[has_launch])
        first_launched[first_launched == NEVER] = first_launched.min()
        # After a launch call that has no work, unlinked work may be that call's.
        leads_its_stream = start < np.minimum(
            first_launched[streams], host.first_launch_without_work
        )
        call_ids = capture.calls.corr_id[host.is_call & (capture.calls.corr_id > 0)]
        has_earlier_id = (corr_id > 0) & (corr_id < (call_ids.min() if len(call_ids) else 0))
        found = ~has_launch & (leads_its_stream | has_earlier_id)
        if not has_launch[len(kernels) :].any() and host.count_copy_calls_without_work():
            found[len(kernels) :] &= has_earlier_id[len(kernels) :]  # It links no copy at all.
    return found[: len(kernels)], found[len(kernels) :]


def is_seen_from_its_start(capture: Capture) -> bool:
    """Return whether the capture begins with the process's first launch."""
    ids, notes = capture.kernels.dispatch_id, capture.notes.totals()
    # The SDK counts launches from 1. A scope keeps their numbers, and a pause does not.
    if not len(ids) or ids.min() < 1 or Note.PAUSED in notes or Note.CUT in notes:
        return False
    return ids.min() == 1 or Note.OUT_OF_SCOPE in notes
