"""Make small inputs take the path on which threads share large ones."""

from contextlib import contextmanager
from unittest import mock

from perfetto_rocm.sources.sqlite import table_walk
from perfetto_rocm.support import cores


@contextmanager
def in_small_parts(threads=3, rows=2):
    token = cores.THREADS.set(threads)
    try:
        with (
            mock.patch.object(cores, "ROWS_PER_TASK", rows),
            mock.patch.object(table_walk, "PART_BYTES", 1),
        ):
            yield
    finally:
        cores.THREADS.reset(token)
