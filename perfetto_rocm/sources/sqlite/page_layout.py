"""Where each page of a database is: in its file, or in its write-ahead log."""

import os
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm.model.columns import ABSENT, Ints, absent
from perfetto_rocm.sources.sqlite.wal import Wal
from perfetto_rocm.support.errors import InputError

HEADER_BYTES = 100
RESERVED_BYTES_AT = 20
COPY_AGAIN = "If the profiled job is still running, wait for it; otherwise copy the file again."


class DamagedPage(Exception):
    pass


class PageLayout(NamedTuple):
    fd: int
    page_size: int
    usable_size: int
    page_count: int
    wal: Wal | None = None
    wal_offsets: Ints = absent(0)  # The index is a page number. It is ABSENT if in the file.

    def read(self, page: int, size: int) -> bytes:
        """Return the start of a page."""
        if self.wal and 0 < page <= self.page_count and self.wal_offsets[page] != ABSENT:
            return os.pread(self.wal.fd, size, int(self.wal_offsets[page]))
        return os.pread(self.fd, size, (page - 1) * self.page_size)

    def is_outdated(self) -> bool:
        return self.wal is not None and self.wal.was_restarted()


def layout_of_file(path: str, fd: int) -> PageLayout:
    header = os.pread(fd, HEADER_BYTES, 0)
    page_size = int.from_bytes(header[16:18])
    page_size = page_size if page_size > 1 else 65536
    held, promised = os.fstat(fd).st_size // page_size, int.from_bytes(header[28:32])
    promise_is_current = header[24:28] == header[92:96]
    if promise_is_current and held < promised:
        raise _cut_short(path, promised, held)
    return PageLayout(fd, page_size, page_size - header[RESERVED_BYTES_AT], held)


def layout_with_wal(path: str, fd: int, wal: Wal) -> PageLayout | None:
    """Return None if only SQLite can tell what the read transaction sees."""
    if not (committed := wal.committed()):
        return None
    page_size, page_count, pages, offsets = committed
    if not page_count:
        return layout_of_file(path, fd)
    # SQLite never writes the page that holds the file's locks, at 1 GiB.
    if page_count > (held := os.fstat(fd).st_size // page_size + len(offsets)) + 1:
        raise _cut_short(path, page_count, held)
    wal_offsets = np.full(page_count + 1, ABSENT, np.int64)
    is_used = pages <= page_count
    np.maximum.at(wal_offsets, pages[is_used], offsets[is_used])  # The last frame of a page counts.
    layout = PageLayout(fd, page_size, page_size, page_count, wal, wal_offsets)
    reserved = int.from_bytes(layout.read(1, HEADER_BYTES)[RESERVED_BYTES_AT:][:1])
    return layout._replace(usable_size=page_size - reserved)


def _cut_short(path: str, promised: int, held: int) -> InputError:
    return InputError(
        f"{path} is cut short: its header promises {promised:,} pages "
        f"and the file holds {held:,}. {COPY_AGAIN}"
    )


class WantedColumns(NamedTuple):
    """What the page reader fills. The builders must share one string pool."""

    stored: dict[int, ColumnBuilder]  # The keys are positions in the record.
    rowids: ColumnBuilder | None
    # The columns at these positions skip a row that repeats an earlier one's values in all of them.
    repeating: set[int]
    variant: ColumnBuilder | None  # If any repeat, this gets each row's place in them.
