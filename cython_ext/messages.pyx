"""Read one field of many protobuf messages at once, which are spans of one buffer."""

from cells cimport Column, column_of, push
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from fields cimport Field, Span, malformed, next_field
from ints cimport Ints, at, ints, ints_of_size
from libc.stdint cimport int64_t, uint8_t
from pool cimport Pool, intern_text, pool_of

from perfetto_rocm._native.builder import ColumnBuilder


cdef Span bytes_of(data) except *:
    """The caller keeps the array alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    cdef Span whole = Span(<uint8_t*>view.buf, <uint8_t*>view.buf + view.len)
    PyBuffer_Release(&view)
    return whole


cdef inline Span span_of(Span whole, int64_t begin, int64_t end) except *:
    if not 0 <= begin <= end <= whole.end - whole.p:
        malformed()
    return Span(whole.p + begin, whole.p + end)


def find_fields(data, begins, ends, int number, strings):
    cdef Ints begin = ints(begins), end = ints_of_size(ends, begin.size)
    cdef Span whole = bytes_of(data)
    cdef Column* columns[4]
    cdef Span rest
    cdef Field field
    cdef int64_t row
    builders = [ColumnBuilder("integer", strings) for _ in range(4)]
    for row in range(4):
        columns[row] = column_of(builders[row])
    for row in range(begin.size):
        rest = span_of(whole, at(begin, row), at(end, row))
        while next_field(&rest, &field):
            if field.number == <unsigned>number:
                push(columns[0], row)
                push(columns[1], field.value)
                push(columns[2], field.body.p - whole.p)
                push(columns[3], field.body.end - whole.p)
    return tuple([builder.finish() for builder in builders])


def intern_spans(data, begins, ends, strings):
    cdef Ints begin = ints(begins), end = ints_of_size(ends, begin.size)
    builder = ColumnBuilder("integer", strings)
    cdef Column* ids = column_of(builder)
    cdef Pool* pool = pool_of(strings)
    cdef Span text, whole = bytes_of(data)
    cdef int64_t row
    for row in range(begin.size):
        text = span_of(whole, at(begin, row), at(end, row))
        push(ids, intern_text(pool, text.p, text.end - text.p))
    return builder.finish()
