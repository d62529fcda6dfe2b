"""XLA's profile has a thread twice: its own slices under a hash, and its HIP calls under its id.

Nothing links the two, except that each launch lies in a slice named for the kernel's operator.
"""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.arguments import arguments_named, texts_at
from perfetto_rocm.model.capture import Capture
from perfetto_rocm.model.columns import ABSENT, Ints, rows_with, unique
from perfetto_rocm.model.note_kinds import Note

MOST_COMPARED = 64  # So many of each thread's launches are looked at.
# Threads that run one program side by side often are in the same operator, but not nearly always.
NEARLY_ALWAYS = 0.9


def join_threads(hashed: Collection[int], capture: Capture) -> None:
    """`hashed` has the rows of the threads that have no real id."""
    calls, threads = capture.calls, capture.catalogue.threads
    matches = list(_matches(hashed, capture))
    uses = Counter(thread for pair in matches for thread in pair)
    rows = np.arange(len(threads), dtype=np.int32)
    for launcher, line in matches:
        if uses[launcher] == uses[line] == 1:
            rows[line] = launcher
            threads[launcher] = threads[launcher]._replace(name=threads[line].name)
            capture.notes.add(Note.JOINED_THREADS, 1)
    calls.thread = gather(rows, calls.thread)


def _matches(hashed: Collection[int], capture: Capture) -> Iterator[tuple[int, int]]:
    """Yield each launching thread with each hashed one that holds nearly all its launches."""
    calls, kernels = capture.calls, capture.kernels
    named = arguments_named(capture, kernels, np.arange(len(kernels)), "hlo_op")
    operators = texts_at(capture.arguments, named)
    launchers = np.where(operators == ABSENT, ABSENT, gather(calls.thread, kernels.launch))
    slices: dict[int, Ints] = {}  # Each operator has the rows of its slices.
    for launcher in set(unique(launchers).tolist()) - {ABSENT, *hashed}:
        own = rows_with(launchers, launcher)
        own = own[:: -(-len(own) // MOST_COMPARED)]
        holders = Counter[int]()
        for operator, launch in zip(operators[own].tolist(), kernels.launch[own], strict=True):
            if operator not in slices:
                slices[operator] = rows_with(calls.name, operator)
            rows = slices[operator]
            rows = rows[calls.start[rows] <= calls.start[launch]]
            holders.update(set(calls.thread[rows[calls.end[rows] >= calls.end[launch]]].tolist()))
        for line, count in holders.items():
            if line in hashed and count >= NEARLY_ALWAYS * len(own):
                yield launcher, line
