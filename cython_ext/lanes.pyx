"""Place each track's events on lanes, so that within a lane they nest or do not overlap.

Perfetto closes slices in stack order, so two that partly overlap on one track would swap ends.
"""

cimport cython
from growable cimport release, unset
from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size, store
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef enum:
    # The first lanes are tried in turn, which packs them. A heap keeps the rest from being O(n^2).
    SCANNED = 16


cdef struct Lane:
    int32_t top  # This is the innermost open event.
    int32_t depth
    int64_t busy_until


@cython.final
cdef class Packer:
    cdef Ints ends
    cdef int max_depth
    cdef Lane* lanes
    cdef int32_t* enclosing  # A row that lies within another event has that one.
    cdef int32_t* heap  # The lanes past SCANNED, the first to be free on top.
    cdef int32_t lane_count, last_filled

    def __cinit__(self, ends, int max_depth):
        self.ends, self.max_depth = ints(ends), max_depth
        self.lanes = <Lane*>unset(self.ends.size, sizeof(Lane))
        self.enclosing = <int32_t*>unset(self.ends.size, sizeof(int32_t))
        self.heap = <int32_t*>unset(self.ends.size, sizeof(int32_t))

    def __dealloc__(self):
        release(self.lanes)
        release(self.enclosing)
        release(self.heap)

    cdef inline bint enter(
        self, int32_t index, int32_t row, int64_t start, int64_t end
    ) noexcept nogil:
        cdef Lane* lane = &self.lanes[index]
        if lane.busy_until <= start:
            lane[0] = Lane(row, 1, end)
            return True
        while at(self.ends, lane.top) <= start:  # The outermost event is still open.
            lane.top = self.enclosing[lane.top]
            lane.depth -= 1
        if lane.depth >= self.max_depth or at(self.ends, lane.top) < end:
            return False
        self.enclosing[row] = lane.top
        lane.top = row
        lane.depth += 1
        return True

    cdef inline int32_t place(self, int32_t row, int64_t start, int64_t end) noexcept nogil:
        cdef int32_t index
        for index in range(min(self.lane_count, <int32_t>SCANNED)):
            if self.enter(index, row, start, end):
                return index
        return self.place_further(row, start, end)

    cdef int32_t place_further(self, int32_t row, int64_t start, int64_t end) noexcept nogil:
        cdef int32_t index
        if self.lane_count > SCANNED:
            index = self.last_filled
            if self.lanes[index].busy_until > start and self.enter(index, row, start, end):
                return index
            index = self.heap[0]
            if self.lanes[index].busy_until <= start:
                self.enter(index, row, start, end)
                self.sink(index)
                self.last_filled = index
                return index
        index = self.lane_count
        self.lane_count += 1
        self.lanes[index] = Lane(row, 1, end)
        if index >= SCANNED:
            self.rise(index)
        self.last_filled = index
        return index

    cdef inline bint frees_first(self, int32_t lane, int32_t other) noexcept nogil:
        return self.lanes[lane].busy_until < self.lanes[other].busy_until

    cdef void rise(self, int32_t lane) noexcept nogil:
        cdef int64_t hole = self.lane_count - SCANNED - 1
        while hole and self.frees_first(lane, self.heap[(hole - 1) // 2]):
            self.heap[hole] = self.heap[(hole - 1) // 2]
            hole = (hole - 1) // 2
        self.heap[hole] = lane

    cdef void sink(self, int32_t lane) noexcept nogil:
        cdef int64_t size = self.lane_count - SCANNED, hole = 0, below = 1
        while below < size:
            if below + 1 < size and self.frees_first(self.heap[below + 1], self.heap[below]):
                below += 1
            if not self.frees_first(self.heap[below], lane):
                break
            self.heap[hole] = self.heap[below]
            hole, below = below, 2 * below + 1
        self.heap[hole] = lane


def assign_lanes(starts, ends, rows, bounds, int max_depth):
    cdef Packer packer = Packer(ends, max_depth)
    lanes = np.full(len(ends), ABSENT, np.int32)
    lane_bounds = np.zeros(len(bounds), np.int32)
    cdef Ints start = ints_of_size(starts, len(ends)), by_track = ints_of_size(rows, len(ends))
    cdef Ints bound = ints(bounds), lane = ints(lanes), first_lane = ints(lane_bounds)
    cdef int64_t track, position, row, used = 0
    with nogil:
        for track in range(bound.size - 1):
            packer.lane_count = 0
            for position in range(at(bound, track), at(bound, track + 1)):
                row = at_or_absent(by_track, position)
                if not 0 <= row < start.size:
                    raise IndexError("no such row")
                store(lane, row, used + packer.place(row, at(start, row), at(packer.ends, row)))
            used += packer.lane_count
            store(first_lane, track + 1, used)
    return lanes, lane_bounds


def latest_running(starts, ends, times):
    result, waiting = np.empty(len(times), np.int32), np.empty(len(starts), np.int32)
    cdef Ints start = ints(starts), end = ints_of_size(ends, start.size), time = ints(times)
    cdef Ints out = ints(result), stack = ints(waiting)
    cdef Py_ssize_t index, started = 0, depth = 0
    with nogil:
        for index in range(time.size):
            while started < start.size and at(start, started) <= at(time, index):
                store(stack, depth, started)
                started, depth = started + 1, depth + 1
            while depth and at(end, at(stack, depth - 1)) <= at(time, index):
                depth -= 1
            store(out, index, at_or_absent(stack, depth - 1))
    return result
