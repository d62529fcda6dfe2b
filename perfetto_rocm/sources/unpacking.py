"""Open a file that may be gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase

from perfetto_rocm.signatures import GZIP_MAGIC

BAD_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)


@contextmanager
def unpacking(path: str) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """Yield its content and the file itself, which are one if it is plain."""
    with open(path, "rb") as raw:
        is_compressed = raw.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
        yield gzip.GzipFile(fileobj=raw) if is_compressed else raw, raw
