"""Place each track's events on lanes, so that within a lane they nest or do not overlap.

Perfetto closes slices in stack order, so two that partly overlap on one track would swap ends.
"""

cimport cython
from growable cimport Bytes, append, release, unlikely, unset, zeroed
from ints cimport Ints, at, at_or_absent, ints, ints_of_size, store
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

import numpy as np


cdef enum:
    # The first lanes are tried in turn, which packs them. A heap keeps the rest from being O(n^2).
    SCANNED = 16


cdef struct Lane:
    int64_t busy_until
    int32_t top  # This is the innermost open event.
    int32_t depth
    int32_t number  # This counts the lanes of all tracks.


cdef struct Track:
    Bytes lanes
    Bytes heap  # This has the places of the lanes past SCANNED, the first to be free on top.
    int32_t lane_count, last_filled


cdef inline Lane* lane_at(const Track* track, int32_t index) noexcept nogil:
    return <Lane*>track.lanes.data + index


cdef inline bint frees_first(const Track* track, int32_t lane, int32_t other) noexcept nogil:
    return lane_at(track, lane).busy_until < lane_at(track, other).busy_until


cdef int rise(Track* track, int32_t lane) except -1 nogil:
    cdef int64_t hole = track.lane_count - SCANNED - 1
    append(&track.heap, &lane, sizeof(lane))
    cdef int32_t* heap = <int32_t*>track.heap.data
    while hole and frees_first(track, lane, heap[(hole - 1) // 2]):
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = lane
    return 0


cdef void sink(Track* track, int32_t lane) noexcept nogil:
    cdef int32_t* heap = <int32_t*>track.heap.data
    cdef int64_t size = track.lane_count - SCANNED, hole = 0, below = 1
    while below < size:
        if below + 1 < size and frees_first(track, heap[below + 1], heap[below]):
            below += 1
        if not frees_first(track, heap[below], lane):
            break
        heap[hole] = heap[below]
        hole, below = below, 2 * below + 1
    heap[hole] = lane


@cython.final
cdef class Packer:
    cdef Ints ends
    cdef int max_depth
    cdef Track* tracks
    cdef size_t track_count
    cdef int32_t* enclosing  # A row that lies within another event has that one.
    cdef Bytes track_of_lane

    def __cinit__(self, ends, size_t track_count, int max_depth):
        self.ends, self.max_depth = ints(ends), max_depth
        self.tracks = <Track*>zeroed(track_count, sizeof(Track))
        self.track_count = track_count
        self.enclosing = <int32_t*>unset(self.ends.size * (max_depth > 1), sizeof(int32_t))

    def __dealloc__(self):
        for index in range(self.track_count):
            release(self.tracks[index].lanes.data)
            release(self.tracks[index].heap.data)
        release(self.tracks)
        release(self.enclosing)
        release(self.track_of_lane.data)

    cdef inline bint enter(
        self, Lane* lane, int32_t row, int64_t start, int64_t end
    ) noexcept nogil:
        if lane.busy_until <= start:
            lane.busy_until, lane.top, lane.depth = end, row, 1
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

    cdef inline Lane* place(
        self, Track* track, int32_t row, int64_t start, int64_t end
    ) except NULL nogil:
        cdef int32_t index
        for index in range(min(track.lane_count, <int32_t>SCANNED)):
            if self.enter(lane_at(track, index), row, start, end):
                return lane_at(track, index)
        track.last_filled = self.place_further(track, row, start, end)
        return lane_at(track, track.last_filled)

    cdef int32_t place_further(
        self, Track* track, int32_t row, int64_t start, int64_t end
    ) except -1 nogil:
        cdef int32_t index, owner = track - self.tracks
        if track.lane_count > SCANNED:
            index = track.last_filled
            if lane_at(track, index).busy_until > start:
                if self.enter(lane_at(track, index), row, start, end):
                    return index
            index = (<int32_t*>track.heap.data)[0]
            if lane_at(track, index).busy_until <= start:
                self.enter(lane_at(track, index), row, start, end)
                sink(track, index)
                return index
        cdef Lane lane = Lane(end, row, 1, self.track_of_lane.size // sizeof(owner))
        append(&track.lanes, &lane, sizeof(Lane))
        append(&self.track_of_lane, &owner, sizeof(owner))
        track.lane_count += 1
        if track.lane_count > SCANNED:
            rise(track, track.lane_count - 1)
        return track.lane_count - 1


def assign_lanes(starts, ends, tracks, size_t track_count, order, int max_depth):
    cdef Packer packer = Packer(ends, track_count, max_depth)
    lanes = np.empty(len(ends), np.int32)
    cdef Ints start = ints_of_size(starts, len(ends)), end = packer.ends
    cdef Ints track_of = ints_of_size(tracks, len(ends))
    cdef bint is_in_order = order is None
    cdef Ints row_of = start if is_in_order else ints_of_size(order, len(ends))
    cdef int32_t* lane_of = <int32_t*>ints(lanes).data
    cdef Py_ssize_t position
    cdef size_t row, track
    with nogil:
        for position in range(start.size):
            row = position if is_in_order else at(row_of, position)
            track = at(track_of, row) if row < <size_t>start.size else track_count
            if unlikely(track >= track_count):
                raise IndexError("no such row or track")
            lane_of[row] = packer.place(
                &packer.tracks[track], row, at(start, row), at(end, row)
            ).number
    track_of_lane = np.empty(packer.track_of_lane.size // sizeof(int32_t), np.int32)
    if len(track_of_lane):
        memcpy(ints(track_of_lane).data, packer.track_of_lane.data, packer.track_of_lane.size)
    return lanes, track_of_lane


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
