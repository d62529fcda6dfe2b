"""Linear-time joins and groupings of integer columns, without numpy's 64-bit temporaries."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from growable cimport release, unlikely, zeroed
from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size, store
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memset
from pool cimport mix

import numpy as np


cdef enum:
    MAX_KEYS = 16
    BLOCK_ROWS = 256
    SMALLEST_HASHED = 4096  # Keys below this index a table directly.
    FEW = 2048  # Most columns have fewer distinct values, so their table stays in the cache.


def gather(values, rows):
    result = np.empty(len(rows), values.dtype)
    cdef Ints source = ints(values), wanted = ints(rows), out = ints(result)
    cdef Py_ssize_t row
    with nogil:
        for row in range(wanted.size):
            store(out, row, at_or_absent(source, at(wanted, row)))
    return result


def mark_rows(mask, rows):
    cdef Ints marked = ints(rows)
    cdef Py_ssize_t index
    cdef Py_buffer view
    PyObject_GetBuffer(mask, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
    cdef size_t row, size = view.len
    cdef uint8_t* flags = <uint8_t*>view.buf
    with nogil:
        for index in range(marked.size):
            row = at(marked, index)
            if row < size:
                flags[row] = True
    PyBuffer_Release(&view)


def find_rows(keys, wanted):
    if not (len(keys) and len(wanted)):
        return np.full(len(wanted), ABSENT, np.int32)
    if is_consecutive(ints(keys)):  # A table's ids usually are, and need no index.
        return find_consecutive(ints(keys), ints(wanted))
    result = np.full(len(wanted), ABSENT, np.int32)
    low, high = int(keys.min()), int(keys.max())
    if high - low < 4 * len(keys) + 65536:
        find_dense(ints(keys), low, high, ints(wanted), ints(result))
    else:
        find_sparse(ints(keys), ints(wanted), ints(result))
    return result


cdef bint is_consecutive(Ints keys) noexcept nogil:
    cdef Py_ssize_t row
    cdef int64_t first = at(keys, 0)
    cdef uint64_t differences = 0
    if first < 0 or at(keys, keys.size - 1) < first:
        return False
    for row in range(keys.size):  # A loop with no early exit can be vectorised.
        differences |= (<uint64_t>at(keys, row) - row) ^ first
    return not differences


cdef object find_consecutive(Ints keys, Ints wanted):
    result = np.empty(wanted.size, np.int32)
    cdef int32_t* out = <int32_t*>ints(result).data
    cdef uint64_t first = at(keys, 0), place
    cdef Py_ssize_t row
    with nogil:
        for row in range(wanted.size):
            place = <uint64_t>at(wanted, row) - first
            out[row] = <int32_t>place if place < <uint64_t>keys.size else ABSENT
    return result


cdef int find_dense(Ints keys, int64_t low, int64_t high, Ints wanted, Ints out) except -1 nogil:
    cdef int32_t* slots = <int32_t*>zeroed(high - low + 1, sizeof(int32_t))
    cdef Py_ssize_t row
    cdef int64_t key
    for row in range(keys.size - 1, -1, -1):
        slots[at(keys, row) - low] = row + 1
    for row in range(wanted.size):
        key = at(wanted, row)
        if key != ABSENT and low <= key <= high:
            store(out, row, slots[key - low] - 1)
    release(slots)
    return 0


cdef int find_sparse(Ints keys, Ints wanted, Ints out) except -1 nogil:
    cdef size_t mask = slot_mask(keys.size)
    cdef int32_t* slots = <int32_t*>zeroed(mask + 1, sizeof(int32_t))
    cdef Py_ssize_t row
    for row in range(keys.size - 1, -1, -1):
        find_slot(slots, mask, &keys, &keys, 1, row)[0] = row + 1
    for row in range(wanted.size):
        if at(wanted, row) != ABSENT:
            store(out, row, find_slot(slots, mask, &keys, &wanted, 1, row)[0] - 1)
    release(slots)
    return 0


cdef size_t slot_mask(size_t count) noexcept nogil:
    cdef size_t slots = 2
    while slots < 2 * count:
        slots *= 2
    return slots - 1


cdef inline int32_t* find_slot(
    int32_t* slots, size_t mask, Ints* keys, Ints* wanted, int width, Py_ssize_t row
) noexcept nogil:
    """Slots hold a row of `keys`, plus one. Find the one equal to `wanted[row]`, or a free one."""
    cdef uint64_t digest = 0
    cdef int part
    for part in range(width):
        digest = mix(digest, at(wanted[part], row))
    cdef size_t slot = mix(digest, 0) & mask
    while slots[slot]:
        for part in range(width):
            if at(keys[part], slots[slot] - 1) != at(wanted[part], row):
                break
        else:
            break
        slot = (slot + 1) & mask
    return &slots[slot]


cdef void find_known_rows(
    int32_t* slots, size_t mask, Ints* keys, int width, Py_ssize_t first, int count, int32_t* found
) noexcept nogil:
    """Give each of these rows the equal row in its first slot, or ABSENT, a column at a time."""
    cdef uint64_t[BLOCK_ROWS] digests
    cdef int part, index
    cdef Ints key
    memset(digests, 0, sizeof(digests))
    for part in range(width):
        key = keys[part]
        for index in range(count):
            digests[index] = mix(digests[index], at(key, first + index))
    for index in range(count):
        found[index] = slots[mix(digests[index], 0) & mask] - 1
    for part in range(width):
        key = keys[part]
        for index in range(count):
            found[index] |= -(at(key, max(found[index], 0)) != at(key, first + index))


cdef bint is_constant(Ints column) noexcept nogil:
    cdef size_t width = 8 if column.wide else 4
    return not memcmp(column.data, <char*>column.data + width, (column.size - 1) * width)


cdef object factorize_small(Ints keys):
    """Most columns are rows of a short list, and need no hash. Return None for any other."""
    cdef int32_t[SMALLEST_HASHED + 1] code_of
    cdef Py_ssize_t row, count = 0
    cdef size_t place = 0
    codes = np.empty(keys.size, np.int32)
    first_rows = np.empty(min(keys.size, SMALLEST_HASHED + 1), np.int32)
    cdef int32_t* code = <int32_t*>ints(codes).data
    cdef int32_t* first = <int32_t*>ints(first_rows).data
    memset(code_of, ABSENT, sizeof(code_of))
    with nogil:
        for row in range(keys.size):
            place = <size_t>at(keys, row) - <size_t>ABSENT
            if place > SMALLEST_HASHED:
                break
            if unlikely(code_of[place] == ABSENT):
                code_of[place], first[count] = count, row
                count += 1
            code[row] = code_of[place]
    return None if place > SMALLEST_HASHED else (codes, first_rows[:count].copy())


def factorize(*columns):
    cdef Ints[MAX_KEYS] keys
    cdef int width = 0
    if not 0 < len(columns) <= MAX_KEYS:
        raise ValueError("too few or too many columns")
    cdef Py_ssize_t size = len(columns[0]), row, known, count = 0
    for column in columns:
        keys[width] = ints_of_size(column, size)
        width += size > 0 and not is_constant(keys[width])
    if not width:
        return np.zeros(size, np.int32), np.zeros(min(size, 1), np.int32)
    if width == 1 and (few := factorize_small(keys[0])):
        return few
    codes, first_rows = np.empty(size, np.int32), np.empty(size, np.int32)
    cdef int32_t* code = <int32_t*>ints(codes).data
    cdef int32_t* first = <int32_t*>ints(first_rows).data
    cdef size_t mask = slot_mask(min(size, FEW))
    cdef int32_t* slots = <int32_t*>zeroed(mask + 1, sizeof(int32_t))
    cdef int32_t* slot
    cdef int32_t[BLOCK_ROWS] found
    with nogil:
        for row in range(size):
            if row % BLOCK_ROWS == 0:
                find_known_rows(slots, mask, keys, width, row, min(size - row, BLOCK_ROWS), found)
            if found[row % BLOCK_ROWS] != ABSENT:
                code[row] = code[found[row % BLOCK_ROWS]]
                continue
            if 2 * <size_t>count > mask:
                release(slots)
                mask = slot_mask(min(size, 16 * count))
                slots = <int32_t*>zeroed(mask + 1, sizeof(int32_t))
                for known in range(count):
                    find_slot(slots, mask, keys, keys, width, first[known])[0] = first[known] + 1
            slot = find_slot(slots, mask, keys, keys, width, row)
            if slot[0]:
                code[row] = code[slot[0] - 1]
            else:
                slot[0], code[row], first[count] = row + 1, count, row
                count += 1
    release(slots)
    return codes, first_rows[:count].copy()


def bounds_of_sorted(groups, Py_ssize_t group_count):
    cdef Ints group_of = ints(groups)
    cdef Py_ssize_t row, size = group_of.size
    cdef int64_t group
    cdef bint falls = size and not 0 <= at(group_of, 0) <= at(group_of, size - 1) < group_count
    for row in range(1, size):
        falls |= at(group_of, row) < at(group_of, row - 1)
    if falls:
        return None
    bounds = np.zeros(group_count + 1, np.int32)
    cdef int32_t* bound = <int32_t*>ints(bounds).data
    with nogil:
        for row in range(size):
            bound[at(group_of, row) + 1] = row + 1
        for group in range(group_count):
            bound[group + 1] = max(bound[group + 1], bound[group])
    return bounds


def group_rows(groups, Py_ssize_t group_count):
    if (bounds := bounds_of_sorted(groups, group_count)) is not None:
        return np.arange(len(groups), dtype=np.int32), bounds
    bounds = np.zeros(group_count + 2, np.int32)
    result = np.empty(len(groups), np.int32)
    cdef Ints group_of = ints(groups), out = ints(result)
    cdef int32_t* cursor = <int32_t*>ints(bounds).data
    cdef Py_ssize_t row
    cdef int64_t group
    with nogil:
        for row in range(group_of.size):
            group = at(group_of, row)
            if 0 <= group < group_count:
                cursor[group + 2] += 1
        for group in range(group_count):
            cursor[group + 2] += cursor[group + 1]
        for row in range(group_of.size):
            group = at(group_of, row)
            if 0 <= group < group_count:
                store(out, cursor[group + 1], row)
                cursor[group + 1] += 1
    return result[:cursor[group_count]], bounds[:group_count + 1]


def find_in_spans(values, int64_t wanted, begins, ends):
    cdef Ints value = ints(values), begin = ints(begins), end = ints_of_size(ends, begin.size)
    result = np.full(begin.size, ABSENT, np.int32 if value.size < 1 << 31 else np.int64)
    cdef Ints found = ints(result)
    cdef int64_t span, row
    with nogil:
        for span in range(begin.size):
            for row in range(max(at(begin, span), 0), min(at(end, span), value.size)):
                if at(value, row) == wanted:
                    store(found, span, row)
                    break
    return result
