"""Walk a forest of ranges, which are sorted by start so that a parent comes before its children."""

from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size, store
from libc.stdint cimport int64_t, uint8_t, uint64_t
from pool cimport Pool, intern_clean, pool_of

import numpy as np

from perfetto_rocm._native.strings import StringPool


cdef inline int64_t still_open(int64_t top, Ints end, Ints parent, int64_t time) noexcept nogil:
    while top != ABSENT and at(end, top) <= time:
        top = at(parent, top)
    return top


def nest(starts, ends, threads, times, threads_then, lasts=None):
    cdef Ints start = ints(starts), time = ints(times)
    cdef Ints end = ints_of_size(ends, start.size), thread = ints_of_size(threads, start.size)
    cdef Ints thread_then = ints_of_size(threads_then, time.size)
    cdef Ints last = start if lasts is None else ints_of_size(lasts, start.size)
    if threads.min(initial=0) < ABSENT or threads_then.min(initial=0) < ABSENT:
        raise ValueError("no such thread")
    tops = np.full(max(threads.max(initial=0), threads_then.max(initial=0)) + 2, ABSENT, np.int32)
    parents, found = np.empty(start.size, np.int32), np.empty(time.size, np.int32)
    cdef Ints top = ints(tops), parent = ints(parents), innermost = ints(found)
    cdef int64_t row = 0, query = 0, slot
    with nogil:
        while row < start.size or query < time.size:
            if query == time.size or (row < start.size and at(start, row) <= at(time, query)):
                slot = at(thread, row) + 1
                store(parent, row, still_open(at(top, slot), end, parent, at(last, row)))
                store(top, slot, row)
                row += 1
            else:
                slot = at(thread_then, query) + 1
                store(top, slot, still_open(at(top, slot), end, parent, at(time, query)))
                store(innermost, query, at(top, slot))
                query += 1
    return parents, found


def add_down(parents, values):
    sums = values.astype(np.int64)
    cdef Ints total = ints(sums), parent = ints_of_size(parents, total.size)
    cdef int64_t row
    for row in range(total.size):
        if 0 <= at(parent, row) < row:
            store(total, row, at(total, row) + at(total, at(parent, row)))
    return sums


def add_up(parents, values):
    sums = values.astype(np.int64)
    cdef Ints total = ints(sums), parent = ints_of_size(parents, total.size)
    cdef int64_t row, above
    for row in range(total.size - 1, -1, -1):
        above = at(parent, row)
        if 0 <= above < row:
            store(total, above, at(total, above) + at(total, row))
    return sums


def match_stacks(parents, masks, int length, uint64_t stars, bint is_pinned):
    states = np.zeros(len(parents), np.int64)
    cdef Ints state = ints(states), parent = ints(parents), mask = ints_of_size(masks, state.size)
    cdef int64_t row, above
    cdef uint64_t before, after
    for row in range(state.size):  # Bit n of a state: the first n elements are matched.
        above = at(parent, row)
        before = 1 if above == ABSENT else at_or_absent(state, above) | (not is_pinned)
        before |= (before & stars) << 1
        after = (before & at(mask, row)) << 1 | before & stars
        store(state, row, after | (after & stars) << 1)
    return states >> length & 1 == 1


def number_paths(parents, names):
    strings, paths = StringPool(), np.full(len(parents), ABSENT, np.int32)
    cdef Pool* seen = pool_of(strings)
    cdef Ints path = ints(paths), parent = ints(parents), name = ints_of_size(names, path.size)
    cdef int64_t[2] key
    cdef int64_t row
    for row in range(path.size):
        key[0], key[1] = at_or_absent(path, at(parent, row)), at(name, row)
        store(path, row, intern_clean(seen, <uint8_t*>key, sizeof(key)) - 1)
    return paths
