# Read an SQLite database's pages, from its file or its write-ahead log.
#
# Pages come by pread, so a file that shrinks is an error and not a signal.

from cpython.exc cimport PyErr_CheckSignals
from growable cimport Bytes, room
from ints cimport ABSENT, Ints, at_or_absent, ints
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport strerror
from records cimport SLACK

from posix.unistd cimport pread


cdef struct PageFile:
    int fd, wal_fd
    Ints wal_offsets
    int64_t page_size, usable, page_count


cdef inline int damaged(const char* what, int64_t page) except -1 with gil:
    from perfetto_rocm.sources.sqlite.page_layout import DamagedPage
    raise DamagedPage(f"page {page} {what.decode()}")


cdef inline PageFile file_of(layout) except *:
    cdef PageFile file
    file.fd, file.page_size, file.usable, file.page_count = layout[:4]
    file.wal_fd = layout.wal.fd if layout.wal else ABSENT
    file.wal_offsets = ints(layout.wal_offsets)
    if not 480 <= file.usable <= file.page_size <= 65536:
        damaged("gives an impossible page size", 1)
    return file


cdef inline const uint8_t* read_pages(
    const PageFile* file, Bytes* into, int64_t first, int64_t count
) except NULL nogil:
    cdef int64_t page = first, end = first + count, offset, run
    if first < 1 or end - 1 > file.page_count:
        damaged("is outside the file", first)
    cdef uint8_t* data = room(into, count * file.page_size + SLACK)
    while page < end:
        offset, run = at_or_absent(file.wal_offsets, page), 1
        if offset != ABSENT:
            read_run(file, file.wal_fd, offset, data, page, 1)
        else:
            while page + run < end and at_or_absent(file.wal_offsets, page + run) == ABSENT:
                run += 1
            read_run(file, file.fd, (page - 1) * file.page_size, data, page, run)
        page, data = page + run, data + run * file.page_size
    return into.data + into.size


cdef inline int read_run(
    const PageFile* file, int fd, int64_t offset, uint8_t* data, int64_t first, int64_t count
) except -1 nogil:
    cdef int64_t size = count * file.page_size, done = 0, got
    while done < size:
        got = pread(fd, data + done, size - done, offset + done)
        if got > 0:
            done += got
        elif got == 0:
            damaged("vanished while it was read", first + done // file.page_size)
        else:
            read_failed(errno)
    return 0


cdef inline int read_failed(int code) except -1 with gil:
    if code == EINTR:
        return PyErr_CheckSignals()
    raise OSError(code, strerror(code).decode())
