# The inside of a StringPool: distinct UTF-8 strings, numbered from 0 in order of arrival.

from cpython.pycapsule cimport PyCapsule_GetPointer
from growable cimport Bytes, append, release, zeroed
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy


cdef enum:
    LONGEST_TEXT = 16 << 20  # perfetto_rocm/support/limits.py has the same limit.


cdef struct Pool:
    Bytes text
    Bytes offsets  # This holds count + 1 offsets into `text`, each a size_t.
    # This table uses open addressing. Under `mask`, a slot has an id plus one. Above, it has a
    # tag: more bits of the hash, which spare a large pool most cache misses on other strings.
    uint32_t* slots
    size_t mask
    int32_t count
    int64_t repaired
    int readers  # Threads that read without the GIL, under which nothing may move.


cdef struct Text:
    const uint8_t* data
    size_t size


cdef inline Pool* pool_of(object strings) except NULL:
    return <Pool*>PyCapsule_GetPointer(strings.capsule, b"Pool")


cdef inline Text text_of(const Pool* pool, int64_t id) noexcept nogil:
    cdef const size_t* offsets = <const size_t*>pool.offsets.data
    return Text(pool.text.data + offsets[id], offsets[id + 1] - offsets[id])


cdef inline uint64_t mix(uint64_t digest, uint64_t word) noexcept nogil:
    digest = (digest ^ word) * 0x9E3779B97F4A7C15ULL
    return digest ^ (digest >> 32)


cdef inline uint64_t hash_text(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint64_t digest = size, word = 0
    cdef uint32_t head, tail
    cdef size_t offset = 0
    if size >= 8:
        while offset + 8 < size:
            memcpy(&word, data + offset, 8)
            digest = mix(digest, word)
            offset += 8
        memcpy(&word, data + size - 8, 8)
    elif size >= 4:
        memcpy(&head, data, 4)
        memcpy(&tail, data + size - 4, 4)
        word = <uint64_t>head << 32 | tail
    elif size:
        word = <uint64_t>data[0] << 24 | data[size >> 1] << 16 | data[size - 1] << 8
    return mix(mix(digest, word), 0)


cdef inline uint32_t tag_of(const Pool* pool, uint64_t digest) noexcept nogil:
    return digest >> 32 & ~pool.mask


cdef inline uint32_t* find_slot(
    const Pool* pool, const uint8_t* data, size_t size, uint64_t digest
) noexcept nogil:
    cdef size_t slot = digest & pool.mask
    cdef Text known
    while pool.slots[slot]:
        if pool.slots[slot] & ~pool.mask == tag_of(pool, digest):
            known = text_of(pool, (pool.slots[slot] & pool.mask) - 1)
            if known.size == size and memcmp(known.data, data, size) == 0:
                break
        slot = (slot + 1) & pool.mask
    return &pool.slots[slot]


cdef inline int resize_slots(Pool* pool, size_t count) except -1 nogil:
    cdef uint32_t* slots = <uint32_t*>zeroed(count, sizeof(uint32_t))
    cdef Text known
    cdef uint64_t digest
    cdef int32_t id
    release(pool.slots)
    pool.slots = slots
    pool.mask = count - 1
    for id in range(pool.count):
        known = text_of(pool, id)
        digest = hash_text(known.data, known.size)
        find_slot(pool, known.data, known.size, digest)[0] = tag_of(pool, digest) | id + 1
    return 0


cdef inline int refuse_to_grow() except -1 with gil:
    raise RuntimeError("a string was added to a pool that is being encoded")


cdef inline int refuse_long_text() except -1 with gil:
    from perfetto_rocm.support.limits import too_long
    raise too_long()


cdef inline int32_t intern_clean(Pool* pool, const uint8_t* data, size_t size) except -1 nogil:
    cdef uint64_t digest = hash_text(data, size)
    cdef uint32_t* slot = find_slot(pool, data, size, digest)
    if slot[0]:
        return (slot[0] & pool.mask) - 1
    if pool.readers:
        refuse_to_grow()
    if size > LONGEST_TEXT:
        refuse_long_text()
    append(&pool.text, data, size)
    append(&pool.offsets, &pool.text.size, sizeof(size_t))
    pool.count += 1
    slot[0] = tag_of(pool, digest) | pool.count
    if 2 * <size_t>pool.count > pool.mask:
        resize_slots(pool, 2 * (pool.mask + 1))
    return pool.count - 1


cdef inline int32_t intern_checked(Pool* pool, const uint8_t* data, size_t size) except -1 with gil:
    # Protobuf strings are UTF-8, and the trace processor's query results end a string at NUL.
    if size > LONGEST_TEXT:
        refuse_long_text()
    cdef bytes raw = data[:size]
    cdef bytes clean = raw.decode("utf-8", "replace").replace("\0", "\ufffd").encode()
    pool.repaired += clean != raw
    return intern_clean(pool, clean, len(clean))


cdef inline int32_t intern_text(Pool* pool, const uint8_t* data, size_t size) except -1 nogil:
    """Return the id of any bytes. What is not UTF-8 becomes U+FFFD, and is counted."""
    cdef uint32_t known = find_slot(pool, data, size, hash_text(data, size))[0]
    cdef size_t offset
    if known:
        return (known & pool.mask) - 1
    for offset in range(size):
        if not 0 < data[offset] < 0x80:
            return intern_checked(pool, data, size)
    return intern_clean(pool, data, size)
