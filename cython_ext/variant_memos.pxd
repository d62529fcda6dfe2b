# Recognise a record's variant by its bytes, so that its repeating columns need no decoding.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset


cdef enum:
    KEY_WORDS = 8
    KEY_BYTES = 8 * KEY_WORDS
    VARIANT_MEMO_BITS = 14


cdef struct KeyLayout:  # This says which bytes of the records of one shape are the variant's.
    uint64_t number  # No two shapes share it. It is 0 if the bytes cannot tell the variant.
    uint32_t offset
    uint64_t[KEY_WORDS] mask


cdef struct VariantMemo:
    uint64_t layout_number
    uint64_t[KEY_WORDS] words
    int32_t variant


cdef inline void begin_layout(KeyLayout* layout, uint64_t number, uint32_t offset) noexcept nogil:
    layout.number, layout.offset = number, offset
    memset(layout.mask, 0, KEY_BYTES)


cdef inline void add_to_layout(KeyLayout* layout, size_t offset, size_t width) noexcept nogil:
    if offset + width > layout.offset + <size_t>KEY_BYTES:
        layout.number = 0
    else:
        memset(<uint8_t*>layout.mask + offset - layout.offset, 255, width)


cdef inline int32_t recall(
    VariantMemo* memos, const KeyLayout* layout, const uint8_t* record, int32_t otherwise
) noexcept nogil:
    """Return the variant of a recent record like this one, or else remember `otherwise`."""
    cdef uint64_t[KEY_WORDS] words
    cdef uint64_t digest = layout.number, difference
    cdef int index
    if not layout.number:
        return otherwise
    memcpy(words, record + layout.offset, KEY_BYTES)
    for index in range(KEY_WORDS):
        words[index] &= layout.mask[index]
        digest += words[index] * (0x9E3779B97F4A7C15ULL * (2 * index + 1))
    digest = (digest ^ digest >> 32) * 0x9E3779B97F4A7C15ULL
    cdef VariantMemo* memo = &memos[digest >> (64 - VARIANT_MEMO_BITS)]
    difference = memo.layout_number ^ layout.number
    for index in range(KEY_WORDS):
        difference |= memo.words[index] ^ words[index]
    if difference:
        memo.layout_number, memo.variant = layout.number, otherwise
        memcpy(memo.words, words, KEY_BYTES)
    return memo.variant
