"""Encode and compress chunks, on several threads if allowed, and write them in their order."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from perfetto_rocm._native.disk import expect_bytes
from perfetto_rocm.support.compression import GZIP_FRAMING
from perfetto_rocm.support.cores import in_order
from perfetto_rocm.support.progress import Progress
from perfetto_rocm.timeline.extent import Extent

Encoded = bytes | memoryview

GZIP_LEVEL = 2
EVENTS_WORTH_THREADS = 1 << 16  # Starting threads costs a smaller trace more than they save it.
BYTES_WORTH_RESERVING = 1 << 20


class Chunk(NamedTuple):
    events: int
    encode: Callable[[], Encoded]


def packed(data: Encoded, compress: bool) -> tuple[Encoded, Extent]:
    stored = zlib_ng.compress(data, GZIP_LEVEL, GZIP_FRAMING) if compress else data
    return stored, Extent(len(stored), len(data), zlib_ng.crc32(data))


def write_chunks(
    chunks: Iterable[Chunk], events: int, file: BinaryIO, compress: bool, progress: Progress
) -> Extent:
    def pack(chunk: Chunk) -> tuple[int, Encoded, Extent]:
        return chunk.events, *packed(chunk.encode(), compress)

    written, tasks = Extent(), (partial(pack, chunk) for chunk in chunks)
    with closing(in_order(tasks, events > EVENTS_WORTH_THREADS)) as results:
        for count, stored, extent in results:
            if len(stored) >= BYTES_WORTH_RESERVING:
                expect_bytes(file.fileno(), len(stored))
            file.write(stored)
            del stored  # The next chunk then takes this one's memory, which is in the cache.
            written = written.then(extent)
            progress.wrote(count)
    return written
