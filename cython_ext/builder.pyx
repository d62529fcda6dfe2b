"""A column that is filled value by value, by the page reader or from sqlite3's rows."""

from cells cimport (
    INTEGER,
    REAL,
    TEXT,
    Column,
    put_integer,
    put_null,
    put_real,
    put_text,
    reserve_rows,
    widen,
    width_of,
)
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pycapsule cimport PyCapsule_New
from growable cimport release, room, set_capacity
from ints cimport Ints, at, at_or_absent, ints, store
from pool cimport pool_of

import numpy as np

KINDS = {"integer": INTEGER, "real": REAL, "text": TEXT}


cdef class ColumnBuilder:
    cdef Column column
    cdef object strings  # This keeps the pool alive.
    cdef readonly object capsule

    def __cinit__(self, str kind, strings):
        self.strings = strings
        self.column.kind = KINDS[kind]
        self.column.strings = pool_of(strings)
        room(&self.column.values, 0)
        self.capsule = PyCapsule_New(&self.column, b"Column", NULL)

    def __dealloc__(self):
        release(self.column.values.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.column.values.data, self.column.values.size, 0, flags)

    @property
    def mistyped(self):
        return self.column.mistyped

    def __len__(self):
        return self.column.values.size // width_of(&self.column)

    cdef int require_open(self) except -1:
        if self.capsule is None:
            raise ValueError("the column is finished")
        return 0

    def append(self, ColumnBuilder part, new_ids, size_t expected_rows):
        self.require_open()
        if part is self or part.column.kind != self.column.kind:
            raise ValueError("the part must be another column of this kind")
        cdef Column* column = &self.column
        cdef Ints source = Ints(part.column.values.data, len(part), width_of(&part.column) == 8)
        cdef Ints target, ids = source if new_ids is None else ints(new_ids)
        cdef bint is_renumbered = new_ids is not None
        cdef Py_ssize_t row, size
        with nogil:
            if part.column.wide and not column.wide:
                widen(column)
            reserve_rows(column, expected_rows)
            size = width_of(column) * source.size
            target = Ints(room(&column.values, size), source.size, width_of(column) == 8)
            if is_renumbered:
                for row in range(source.size):
                    store(target, row, at_or_absent(ids, at(source, row)))
            else:
                for row in range(source.size):
                    store(target, row, at(source, row))
            column.values.size += size
        column.mistyped += part.column.mistyped

    def extend(self, values):
        self.require_open()
        for value in values:
            if value is None:
                put_null(&self.column)
            elif isinstance(value, int):
                put_integer(&self.column, value)
            elif isinstance(value, float):
                put_real(&self.column, value)
            else:
                put_text(&self.column, <bytes?>value, len(value))

    def finish(self):
        if self.capsule is not None:
            set_capacity(&self.column.values, self.column.values.size + 1)
        self.capsule = None  # The array shares our memory, which must not move again.
        if self.column.kind == REAL:
            return np.frombuffer(self, np.float64)
        return np.frombuffer(self, np.int64 if self.column.wide else np.int32)
