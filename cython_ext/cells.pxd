# The inside of a ColumnBuilder, and the one rule by which SQLite's values become a column's.

from cpython.pycapsule cimport PyCapsule_GetPointer
from growable cimport Bytes, append, room, set_capacity, unlikely
from ints cimport ABSENT
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy
from pool cimport Pool, intern_text


cdef enum Kind:
    INTEGER
    REAL
    TEXT


cdef struct Column:
    Kind kind
    bint wide  # Values take eight bytes. Integers start at four and widen when one needs it.
    Bytes values
    Pool* strings
    int64_t mistyped


cdef inline Column* column_of(object builder) except NULL:
    return <Column*>PyCapsule_GetPointer(builder.capsule, b"Column")


cdef inline size_t width_of(const Column* column) noexcept nogil:
    return 8 if column.wide or column.kind == REAL else 4


cdef inline int reserve_rows(Column* column, size_t rows) except -1 nogil:
    if column == NULL or rows * width_of(column) < column.values.capacity:
        return 0
    return set_capacity(&column.values, rows * width_of(column) + 1)


cdef inline int widen(Column* column) except -1 nogil:
    cdef Py_ssize_t row
    cdef int32_t narrow
    cdef int64_t wide
    room(&column.values, column.values.size)
    for row in range(<Py_ssize_t>column.values.size // 4 - 1, -1, -1):
        memcpy(&narrow, column.values.data + 4 * row, 4)
        wide = narrow
        memcpy(column.values.data + 8 * row, &wide, 8)
    column.values.size *= 2
    column.wide = True
    return 0


cdef inline int make_room(Column* column, int64_t value) except -1 nogil:
    if not column.wide and <int32_t>value != value:
        widen(column)
    room(&column.values, 8)
    return 0


cdef inline int push(Column* column, int64_t value) except -1 nogil:
    if unlikely(
        column.values.size + 8 >= column.values.capacity
        or not column.wide and <int32_t>value != value
    ):
        make_room(column, value)
    if column.wide:
        (<int64_t*>(column.values.data + column.values.size))[0] = value
        column.values.size += 8
    else:
        (<int32_t*>(column.values.data + column.values.size))[0] = <int32_t>value
        column.values.size += 4
    return 0


cdef inline int push_real(Column* column, double value) except -1 nogil:
    return append(&column.values, &value, 8)


cdef inline int put_null(Column* column) except -1 nogil:
    return push_real(column, NAN) if column.kind == REAL else push(column, ABSENT)


cdef inline int put_mistyped(Column* column) except -1 nogil:
    column.mistyped += 1
    return put_null(column)


cdef inline int put_text(Column* column, const uint8_t* data, size_t size) except -1 nogil:
    if column.kind != TEXT:
        return put_mistyped(column)
    return push(column, intern_text(column.strings, data, size))


cdef inline int put_integer(Column* column, int64_t value) except -1 nogil:
    cdef char digits[24]
    if column.kind == INTEGER:
        return push(column, value)
    if column.kind == REAL:
        return push_real(column, <double>value)
    return put_text(column, <uint8_t*>digits, snprintf(digits, 24, "%lld", <long long>value))


cdef inline int put_real_as_text(Column* column, double value) except -1 with gil:
    cdef bytes text = repr(value).encode()
    return put_text(column, text, len(text))


cdef inline int put_real(Column* column, double value) except -1 nogil:
    # SQLite stores a whole REAL as an integer when it can, so the two must read alike.
    if -9223372036854775808.0 <= value < 9223372036854775808.0 and value == <int64_t>value:
        return put_integer(column, <int64_t>value)
    if isnan(value):
        return put_null(column)
    if column.kind == REAL:
        return push_real(column, value)
    if column.kind == TEXT:
        return put_real_as_text(column, value)
    return put_mistyped(column)
