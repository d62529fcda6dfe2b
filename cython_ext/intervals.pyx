"""Searches among sorted times and intervals, in linear time if what is sought is nearly sorted."""

from ints cimport Ints, at, ints, ints_of_size, store
from libc.stdint cimport int64_t

import numpy as np


cdef inline int64_t count_near(Ints values, int64_t limit, int64_t guess) noexcept nogil:
    """Count the values up to `limit`, by steps from the guess that double, then by halves."""
    cdef int64_t low = guess, high = guess, step = 1, middle
    while low > 0 and at(values, low - 1) > limit:
        low, step = max(low - step, 0), 2 * step
    while high < values.size and at(values, high) <= limit:
        high, step = min(high + step, values.size), 2 * step
    while low < high:
        middle = (low + high) // 2
        if at(values, middle) <= limit:
            low = middle + 1
        else:
            high = middle
    return high


def count_up_to(values, limits):
    result = np.empty(len(limits), np.int32)
    cdef Ints value = ints(values), limit = ints(limits), out = ints(result)
    cdef int64_t row, count = 0
    with nogil:
        for row in range(limit.size):
            count = count_near(value, at(limit, row), count)
            store(out, row, count)
    return result


cdef inline int64_t extend_union(int64_t* reach, int64_t start, int64_t end) noexcept nogil:
    """Return what an interval adds to a union that ends at `reach`, and move that."""
    cdef int64_t added = max(end - max(start, reach[0]), 0)
    reach[0] = max(reach[0], end)
    return added


def covered(starts, ends):
    cdef Ints start = ints(starts), end = ints_of_size(ends, start.size)
    cdef int64_t row, length = 0, last = at(start, 0) if start.size else 0
    with nogil:
        for row in range(start.size):
            length += extend_union(&last, at(start, row), at(end, row))
    return length


def covered_before(starts, ends, times):
    result = np.empty(len(times), np.int64)
    reaches, totals = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    cdef Ints start = ints(starts), end = ints_of_size(ends, start.size), time = ints(times)
    cdef int64_t* out = <int64_t*>ints(result).data
    # After each interval, the union ends at `reach`, and its length is `total`.
    cdef int64_t* reach = <int64_t*>ints(reaches).data
    cdef int64_t* total = <int64_t*>ints(totals).data
    cdef int64_t row, count = 0, length = 0, last = at(start, 0) if start.size else 0
    with nogil:
        for row in range(start.size):
            length += extend_union(&last, at(start, row), at(end, row))
            reach[row], total[row] = last, length
        for row in range(time.size):
            count = count_near(start, at(time, row), count)
            out[row] = total[count - 1] - max(reach[count - 1] - at(time, row), 0) if count else 0
    return result


def intersect(starts, ends, others):
    cdef Ints start = ints(starts), end = ints_of_size(ends, start.size)
    cdef Ints other_start = ints(others[0]), other_end = ints_of_size(others[1], other_start.size)
    cdef int64_t row, other, first = 0, past = 0, count = 0
    with nogil:
        for row in range(start.size):
            first = count_near(other_end, at(start, row), first)
            past = count_near(other_start, at(end, row) - 1, past)
            count += max(past - first, 0)
    pieces = np.empty(count, np.int32), np.empty(count, np.int64), np.empty(count, np.int64)
    cdef Ints owner = ints(pieces[0]), piece_start = ints(pieces[1]), piece_end = ints(pieces[2])
    first = past = count = 0
    with nogil:
        for row in range(start.size):
            first = count_near(other_end, at(start, row), first)
            past = count_near(other_start, at(end, row) - 1, past)
            for other in range(first, past):
                store(owner, count, row)
                store(piece_start, count, max(at(start, row), at(other_start, other)))
                store(piece_end, count, min(at(end, row), at(other_end, other)))
                count += 1
    return pieces
