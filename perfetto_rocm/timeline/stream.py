"""Encode and compress chunks, on several threads if allowed, and write them in their order."""

import zlib
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from perfetto_rocm.signatures import GZIP_FRAMING

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Encoded = bytes | memoryview
Encode = Callable[[], Encoded]

GZIP_LEVEL = 2
# Starting threads costs a small trace more than they save it.
BYTES_BEFORE_THREADS = 1 << 20
MOST_THREADS = 8  # More outrun the one writer, and each holds a chunk.


class ChunkStream:
    def __init__(self, file: BinaryIO, compress: bool, jobs: int) -> None:
        self._file, self._compress, self._threads = file, compress, min(jobs, MOST_THREADS)
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[Future[tuple[Encoded, Encoded]]] = deque()
        self.size = 0
        self.checksum = 0  # CRC-32 of all that is written, before compression.

    def put(self, encode: Encode) -> None:
        if self._threads == 1 or self.size < BYTES_BEFORE_THREADS:
            self._write(*self._finish(encode))
            return
        if self._pool is None:
            from concurrent import futures

            self._pool = futures.ThreadPoolExecutor(self._threads)
        self._pending.append(self._pool.submit(self._finish, encode))
        if len(self._pending) > self._threads:
            self._write(*self._pending.popleft().result())

    def drain(self) -> None:
        while self._pending:
            self._write(*self._pending.popleft().result())

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _finish(self, encode: Encode) -> tuple[Encoded, Encoded]:
        data = encode()
        return data, zlib.compress(data, GZIP_LEVEL, GZIP_FRAMING) if self._compress else data

    def _write(self, data: Encoded, stored: Encoded) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        self._file.write(stored)
        self.size += len(stored)
