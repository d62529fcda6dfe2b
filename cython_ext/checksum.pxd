# XXH64 with seed 0, of whole 8-byte words. It is here because the hooks may link no library.

from libc.stdint cimport uint64_t


cdef extern from *:
    const uint64_t PRIME_1 "0x9E3779B185EBCA87ULL"
    const uint64_t PRIME_2 "0xC2B2AE3D27D4EB4FULL"
    const uint64_t PRIME_3 "0x165667B19E3779F9ULL"
    const uint64_t PRIME_4 "0x85EBCA77C2B2AE63ULL"
    const uint64_t PRIME_5 "0x27D4EB2F165667C5ULL"


cdef inline uint64_t rotated(uint64_t word, int bits) noexcept nogil:
    return word << bits | word >> (64 - bits)


cdef inline uint64_t absorb(uint64_t total, uint64_t word) noexcept nogil:
    return rotated(total + word * PRIME_2, 31) * PRIME_1


cdef inline uint64_t merge(uint64_t digest, uint64_t total) noexcept nogil:
    return (digest ^ absorb(0, total)) * PRIME_1 + PRIME_4


cdef inline uint64_t checksum(const uint64_t* words, size_t count) noexcept nogil:
    cdef uint64_t a = PRIME_1 + PRIME_2, b = PRIME_2, c = 0, d = 0 - PRIME_1, digest = PRIME_5
    cdef size_t done = 0
    while done + 4 <= count:
        a = absorb(a, words[done])
        b = absorb(b, words[done + 1])
        c = absorb(c, words[done + 2])
        d = absorb(d, words[done + 3])
        done += 4
    if done:
        digest = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18)
        digest = merge(merge(merge(merge(digest, a), b), c), d)
    digest += 8 * count
    while done < count:
        digest = rotated(digest ^ absorb(0, words[done]), 27) * PRIME_1 + PRIME_4
        done += 1
    digest = (digest ^ digest >> 33) * PRIME_2
    digest = (digest ^ digest >> 29) * PRIME_3
    return digest ^ digest >> 32
