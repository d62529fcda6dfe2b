"""Encode and compress chunks, on several threads if allowed, and write them in their order."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from zlib_ng import zlib_ng

from perfetto_rocm._native.disk import expect_bytes
from perfetto_rocm.support.compression import GZIP_FRAMING
from perfetto_rocm.timeline.extent import Extent

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Encoded = bytes | memoryview
Encode = Callable[[], Encoded]

GZIP_LEVEL = 2
# Starting threads costs a small trace more than they save it.
BYTES_BEFORE_THREADS = 1 << 20
BYTES_WORTH_RESERVING = 1 << 20
MOST_THREADS = 8  # More outrun the one writer, and each holds a chunk.


def packed(data: Encoded, compress: bool) -> tuple[Encoded, Extent]:
    stored = zlib_ng.compress(data, GZIP_LEVEL, GZIP_FRAMING) if compress else data
    return stored, Extent(len(stored), len(data), zlib_ng.crc32(data))


class ChunkStream:
    def __init__(self, file: BinaryIO, compress: bool, threads: int) -> None:
        self._file, self._compress, self._threads = file, compress, min(threads, MOST_THREADS)
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[tuple[Future[tuple[Encoded, Extent]], Encode]] = deque()
        self._extent = Extent()

    def put(self, encode: Encode) -> None:
        if self._threads == 1 or self._extent.size < BYTES_BEFORE_THREADS:
            self._write(*self._pack(encode))
            return
        if self._pool is None:
            from concurrent import futures

            self._pool = futures.ThreadPoolExecutor(self._threads - 1)
        self._pending.append((self._pool.submit(self._pack, encode), encode))
        if len(self._pending) > self._threads + 1:
            self._write_next()

    def drain(self) -> Extent:
        """Return all that was put since the last time."""
        while self._pending:
            self._write_next()
        extent, self._extent = self._extent, Extent()
        return extent

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _write_next(self) -> None:
        """This thread encodes too, but only while it has nothing to write, as writing is serial."""
        from concurrent import futures

        first = self._pending[0][0]
        for place, (later, encode) in enumerate(list(self._pending)):
            if not first.done() and later.cancel():
                self._pending[place] = (done := futures.Future[tuple[Encoded, Extent]](), encode)
                done.set_result(self._pack(encode))
        self._write(*self._pending.popleft()[0].result())

    def _pack(self, encode: Encode) -> tuple[Encoded, Extent]:
        return packed(encode(), self._compress)

    def _write(self, stored: Encoded, extent: Extent) -> None:
        if len(stored) >= BYTES_WORTH_RESERVING:
            expect_bytes(self._file.fileno(), len(stored))
        self._file.write(stored)
        self._extent = self._extent.then(extent)
