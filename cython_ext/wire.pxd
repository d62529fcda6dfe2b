# Protobuf's wire format. Each function writes at `p` and returns the new end. None checks for
# room: the caller reserves it, MAX_FIELD bytes for each field, and any of those may be overwritten.

from growable cimport unlikely
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t value)


cdef enum:
    MAX_FIELD = 12  # That is a tag of two bytes and a varint of ten.
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5


cdef struct EncodedField:  # A short field that is encoded once, and then copied.
    uint8_t[8] data
    size_t size


cdef inline uint8_t* put_word(uint8_t* p, uint64_t value) noexcept nogil:
    cdef int index
    for index in range(8):  # Compilers turn this into one store.
        p[index] = <uint8_t>(value >> 8 * index)
    return p + 8


cdef inline uint8_t* put_bytewise(uint8_t* p, uint64_t value) noexcept nogil:
    """Write a varint, and nothing past its end."""
    while value >= 0x80:
        p[0] = <uint8_t>(value | 0x80)
        value >>= 7
        p += 1
    p[0] = <uint8_t>value
    return p + 1


cdef inline size_t varint_size(uint64_t value) noexcept nogil:
    return (640 - 9 * <size_t>leading_zeros(value | 1)) >> 6


cdef inline uint8_t* put_varint(uint8_t* p, uint64_t value) noexcept nogil:
    cdef uint64_t has_two = value >= 0x80
    if value < 1 << 14:
        value += (value & 0x3F80) + (has_two << 7)
        p[0], p[1] = <uint8_t>value, <uint8_t>(value >> 8)
        return p + 1 + has_two
    return put_long_varint(p, value)


cdef inline uint8_t* put_long_varint(uint8_t* p, uint64_t value) noexcept nogil:
    """Sizes vary at random, so spreading the bits beats a loop whose end is mispredicted."""
    cdef uint64_t bits = value & 0xFFFFFFFULL | (value & 0xFFFFFFF0000000ULL) << 4
    bits = bits & 0x3FFF00003FFFULL | (bits & 0xFFFC0000FFFC000ULL) << 2
    bits = bits & 0x7F007F007F007FULL | (bits & 0x3F803F803F803F80ULL) << 1
    if value >> 56:
        return put_bytewise(put_word(p, bits | 0x8080808080808080ULL), value >> 56)
    cdef size_t size = varint_size(value)
    put_word(p, bits | 0x80808080808080ULL >> (64 - 8 * size))
    return p + size


cdef inline uint8_t* put_tag(uint8_t* p, int field, int wire_type) noexcept nogil:
    return put_bytewise(p, field << 3 | wire_type)


cdef inline uint8_t* put_uint(uint8_t* p, int field, uint64_t value) noexcept nogil:
    return put_varint(put_tag(p, field, VARINT), value)


cdef inline uint8_t* put_time(uint8_t* p, int field, uint64_t time) noexcept nogil:
    """This is `put_uint` for a value that is hardly ever small."""
    return put_long_varint(put_tag(p, field, VARINT), time)


cdef inline EncodedField encode_uint(int field, uint32_t value) noexcept nogil:
    cdef EncodedField encoded
    cdef uint8_t[MAX_FIELD] scratch
    encoded.size = put_uint(scratch, field, value) - scratch
    memcpy(encoded.data, scratch, sizeof(encoded.data))
    return encoded


cdef inline uint8_t* put_encoded(uint8_t* p, const EncodedField* field) noexcept nogil:
    memcpy(p, field.data, sizeof(field.data))
    return p + field.size


cdef inline uint8_t* put_fixed64(uint8_t* p, int field, uint64_t value) noexcept nogil:
    return put_word(put_tag(p, field, FIXED64), value)


cdef inline uint8_t* put_raw(uint8_t* p, const void* data, size_t size) noexcept nogil:
    memcpy(p, data, size)
    return p + size


cdef inline uint8_t* begin_nested(uint8_t* p, int field) noexcept nogil:
    """Start a message or string, leaving one byte for its length."""
    return put_tag(p, field, DELIMITED) + 1


cdef inline uint8_t* end_short(uint8_t* body, uint8_t* p) noexcept nogil:
    """Fill in a length that is sure to be under 128."""
    body[-1] = <uint8_t>(p - body)
    return p


cdef inline uint8_t* end_guessed(uint8_t* body, uint8_t* p, size_t* length_bytes) noexcept nogil:
    """Fill in the length, for which so many bytes were left, and say how many it took.

    Traces are smaller if a body moves now and then than if all lengths are padded.
    """
    cdef size_t size = p - body
    if length_bytes[0] == 1 and size < 0x80:
        return end_short(body, p)
    if length_bytes[0] == 2 and 0x80 <= size < 1 << 14:
        body[-2], body[-1] = <uint8_t>(size | 0x80), <uint8_t>(size >> 7)
        return p
    return end_misjudged(body, p, length_bytes)


cdef inline uint8_t* end_misjudged(uint8_t* body, uint8_t* p, size_t* length_bytes) noexcept nogil:
    cdef size_t size = p - body, needed = varint_size(size)
    cdef uint8_t* length = body - length_bytes[0]
    if unlikely(needed != length_bytes[0]):
        memmove(length + needed, body, size)
        length_bytes[0], p = needed, length + needed + size
    put_bytewise(length, size)
    return p


cdef inline uint8_t* end_nested(uint8_t* body, uint8_t* p) noexcept nogil:
    cdef size_t length_bytes = 1
    return end_guessed(body, p, &length_bytes)
