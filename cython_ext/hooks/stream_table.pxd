# Number the HIP streams, without a lock. The SDK's own numbers go wrong when a handle is reused.
# A "stream" in the hooks is the id plus one, so that 0 can mean none.

from libc.stdint cimport uint32_t, uint64_t
from system cimport add, load, load64, replace64, store, store64


cdef enum:
    NULL_HANDLE = 0
    LEGACY_HANDLE = 1
    PER_THREAD_HANDLE = 2
    NO_STREAM = 0
    NULL_STREAM = 1
    SLOT_BITS = 16
    PROBES = 32
    VACANT = 0  # Neither of these is ever a created stream's handle.
    FILLING = 1


cdef struct StreamSlot:
    uint64_t handle
    uint32_t stream


cdef struct StreamTable:
    uint32_t numbered
    StreamSlot[(1 << SLOT_BITS) + PROBES] slots


cdef inline StreamSlot* slots_for(StreamTable* table, uint64_t handle) noexcept nogil:
    return &table.slots[handle * 0x9E3779B97F4A7C15ULL >> (64 - SLOT_BITS)]


cdef inline uint32_t new_stream(StreamTable* table) noexcept nogil:
    return NULL_STREAM + add(&table.numbered, 1)


cdef inline void forget_handle(StreamTable* table, uint64_t handle) noexcept nogil:
    cdef StreamSlot* slots = slots_for(table, handle)
    cdef int probe
    for probe in range(PROBES if handle > PER_THREAD_HANDLE else 0):
        replace64(&slots[probe].handle, handle, VACANT)


cdef inline uint32_t stream_of_handle(StreamTable* table, uint64_t handle) noexcept nogil:
    """A handle that is not known gets the next number."""
    cdef StreamSlot* slots = slots_for(table, handle)
    cdef uint32_t stream
    cdef int probe
    for probe in range(PROBES):
        if load64(&slots[probe].handle) == handle:
            return load(&slots[probe].stream)
    for probe in range(PROBES):
        if replace64(&slots[probe].handle, VACANT, FILLING):
            stream = new_stream(table)
            store(&slots[probe].stream, stream)
            store64(&slots[probe].handle, handle)
            return stream
    return NO_STREAM


cdef inline void number_handle(StreamTable* table, uint64_t handle) noexcept nogil:
    if handle > PER_THREAD_HANDLE:
        forget_handle(table, handle)
        stream_of_handle(table, handle)
