# Recognise a record's variant by its bytes, so that its repeating columns need no decoding.

from growable cimport Bytes, append, release, zeroed
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from pool cimport mix


cdef enum:
    KEY_WORDS = 8
    KEY_BYTES = 8 * KEY_WORDS
    SLOTS = 1 << 17
    MOST_PROBES = 16


cdef struct KeyLayout:  # This says which bytes of the records of one shape are the variant's.
    bint is_usable  # The bytes tell the variant.
    uint32_t offset
    uint64_t types  # After a leading 1, this has the serial type of each value in four bits.
    uint64_t used  # This has a bit for each byte of the mask that is set.
    uint64_t[KEY_WORDS] mask


cdef struct VariantMemo:
    uint64_t types, used
    uint64_t[KEY_WORDS] words
    int32_t variant


cdef struct VariantMemos:
    int32_t* slots  # This table uses open addressing, and holds each memo's place plus one.
    Bytes memos


cdef inline int set_up_memos(VariantMemos* known) except -1:
    known.slots = <int32_t*>zeroed(SLOTS, sizeof(int32_t))
    return 0


cdef inline void tear_down_memos(VariantMemos* known) noexcept:
    release(known.slots)
    release(known.memos.data)


cdef inline void begin_layout(KeyLayout* layout, bint is_usable) noexcept nogil:
    memset(layout, 0, sizeof(KeyLayout))
    layout.is_usable, layout.types = is_usable, 1


cdef inline void add_integer(
    KeyLayout* layout, uint32_t serial_type, uint32_t offset, uint32_t width
) noexcept nogil:
    if layout.types == 1:
        layout.offset = offset
    offset -= layout.offset
    layout.is_usable &= offset < KEY_BYTES - width and not layout.types >> 60
    if layout.is_usable:
        layout.types = layout.types << 4 | serial_type
        layout.used |= ((<uint64_t>1 << width) - 1) << offset
        memset(<uint8_t*>layout.mask + offset, 255, width)


cdef inline int32_t recall(
    VariantMemos* known, const KeyLayout* layout, const uint8_t* record, int32_t otherwise
) except -1 nogil:
    """Return the variant of an earlier record like this one, or else remember `otherwise`."""
    cdef VariantMemo own
    cdef VariantMemo* memo
    cdef uint64_t digest = layout.types + 31 * layout.used, difference
    cdef int index
    if not layout.is_usable:
        return otherwise
    memcpy(own.words, record + layout.offset, KEY_BYTES)
    for index in range(KEY_WORDS):
        own.words[index] &= layout.mask[index]
        digest = (digest << 23 | digest >> 41) + own.words[index] * 0x9E3779B97F4A7C15ULL
    cdef size_t slot = mix(0, digest ^ digest >> 32) % SLOTS
    for _ in range(MOST_PROBES):
        if not known.slots[slot]:
            break
        memo = <VariantMemo*>known.memos.data + known.slots[slot] - 1
        difference = (memo.types ^ layout.types) | (memo.used ^ layout.used)
        for index in range(KEY_WORDS):
            difference |= memo.words[index] ^ own.words[index]
        if not difference:
            return memo.variant
        slot = (slot + 1) % SLOTS
    if known.memos.size == SLOTS // 2 * sizeof(VariantMemo):  # Forgetting bounds the memory.
        memset(known.slots, 0, SLOTS * sizeof(int32_t))
        known.memos.size = 0
    own.types, own.used, own.variant = layout.types, layout.used, otherwise
    append(&known.memos, &own, sizeof(VariantMemo))
    known.slots[slot] = known.memos.size // sizeof(VariantMemo)
    return otherwise
