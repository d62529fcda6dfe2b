"""Tell the file system what is about to be written."""

from posix.types cimport off_t
from posix.unistd cimport SEEK_CUR, lseek


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #ifdef __linux__
    #define try_reserving(fd, offset, size) fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, size)
    #else
    #define try_reserving(fd, offset, size) 0
    #endif
    """
    int try_reserving(int fd, off_t offset, off_t size)


def expect_bytes(int fd, off_t size):
    with nogil:
        try_reserving(fd, lseek(fd, 0, SEEK_CUR), size)
