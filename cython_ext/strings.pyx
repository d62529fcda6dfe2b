"""Every distinct string of a capture, held once and with no Python object."""

from cpython.pycapsule cimport PyCapsule_New
from growable cimport append, release
from ints cimport ABSENT, Ints, at, ints, ints_of_size, store
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdio cimport snprintf
from libc.string cimport memchr, memcmp
from pool cimport Pool, Text, intern_clean, intern_text, resize_slots, text_of

import numpy as np


cdef enum:
    LONGEST_SIZE = 24  # This has room for any int64, a separator and a NUL.


cdef inline char* put_size(char* p, char before, int64_t size) noexcept:
    if size == ABSENT:
        return p + snprintf(p, LONGEST_SIZE, "%c?", before)
    return p + snprintf(p, LONGEST_SIZE, "%c%lld", before, <long long>size)


cdef class StringPool:
    cdef Pool pool
    cdef readonly object capsule

    def __cinit__(self):
        append(&self.pool.offsets, &self.pool.text.size, sizeof(size_t))
        resize_slots(&self.pool, 4096)
        intern_clean(&self.pool, b"", 0)
        self.capsule = PyCapsule_New(&self.pool, b"Pool", NULL)

    def __dealloc__(self):
        release(self.pool.text.data)
        release(self.pool.offsets.data)
        release(self.pool.slots)

    def __len__(self):
        return self.pool.count

    def __getitem__(self, Py_ssize_t id):
        if not 0 <= id < self.pool.count:
            raise IndexError(id)
        cdef Text text = text_of(&self.pool, id)
        return text.data[:text.size].decode("utf-8")

    @property
    def repaired(self):
        return self.pool.repaired

    def intern(self, text):
        cdef bytes raw = text if isinstance(text, bytes) else text.encode("utf-8", "surrogatepass")
        return intern_text(&self.pool, raw, len(raw))

    def absorb(self, StringPool source):
        result = np.empty(source.pool.count, np.int32)
        cdef Ints ids = ints(result)
        cdef Text text
        cdef int32_t id
        for id in range(source.pool.count):
            text = text_of(&source.pool, id)
            store(ids, id, intern_clean(&self.pool, text.data, text.size))
        self.pool.repaired += source.pool.repaired
        return result

    def intern_triples(self, first, second, third):
        cdef Ints x = ints(first), y = ints_of_size(second, x.size), z = ints_of_size(third, x.size)
        result = np.full(x.size, ABSENT, np.int32)
        cdef Ints ids = ints(result)
        cdef char[3 * LONGEST_SIZE] text
        cdef char* p
        cdef Py_ssize_t row
        for row in range(x.size):
            if not at(x, row) == at(y, row) == at(z, row) == ABSENT:
                p = put_size(text, b"(", at(x, row))
                p = put_size(put_size(p, b",", at(y, row)), b",", at(z, row))
                p[0] = b")"
                store(ids, row, intern_clean(&self.pool, <uint8_t*>text, p + 1 - text))
        return result

    def intern_quoted(self, StringPool source, bytes prefix, bytes suffix):
        if source is self:
            raise ValueError("a pool cannot be its own source")
        result = np.full(source.pool.count, ABSENT, np.int32)
        cdef Ints ids = ints(result)
        cdef size_t head = len(prefix), tail = len(suffix)
        cdef Text text, inner
        cdef int32_t id
        for id in range(source.pool.count):
            text = text_of(&source.pool, id)
            if text.size < head + tail:
                continue
            inner = Text(text.data + head, text.size - head - tail)
            if (
                memcmp(text.data, <const char*>prefix, head) == 0
                and memcmp(inner.data + inner.size, <const char*>suffix, tail) == 0
                and memchr(inner.data, ord('"'), inner.size) == NULL
                and memchr(inner.data, ord("\\"), inner.size) == NULL
            ):
                store(ids, id, intern_clean(&self.pool, inner.data, inner.size))
        return result
