"""Linear-time joins and groupings of integer columns, without numpy's 64-bit temporaries."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from growable cimport release, unlikely, zeroed
from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size, store
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memset
from pool cimport mix

from functools import partial

import numpy as np

from perfetto_rocm.support.cores import by_rows


cdef enum:
    MAX_KEYS = 16
    BLOCK_ROWS = 256
    SMALLEST_HASHED = 4096  # Keys below this index a table directly.
    FEW = 2048  # Most columns have fewer distinct values, so their table stays in the cache.


def gather(values, rows):
    result = np.empty(len(rows), values.dtype)
    by_rows(partial(gather_into, values), rows, result)
    return result


def gather_into(values, rows, result):
    cdef Ints source = ints(values), wanted = ints(rows), out = ints(result)
    cdef Py_ssize_t row
    with nogil:
        for row in range(wanted.size):
            store(out, row, at_or_absent(source, at(wanted, row)))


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
    result = np.empty(len(wanted), np.int32)
    low, high = int(keys[0]), int(keys[-1])
    # A table's ids usually are consecutive, and need no index.
    if 0 <= low == high - len(keys) + 1 and all(by_rows(are_consecutive, keys[:-1], keys[1:])):
        by_rows(partial(find_consecutive, low, len(keys)), wanted, result)
        return result
    lows, highs = zip(*by_rows(lambda own: (int(own.min()), int(own.max())), keys))
    low, high = min(lows), max(highs)
    if high - low < 4 * len(keys) + 65536:
        by_rows(partial(find_dense, dense_index(ints(keys), low, high), low), wanted, result)
    else:
        find_sparse(ints(keys), ints(wanted), ints(result))
    return result


def are_consecutive(earlier, later):
    cdef Ints before = ints(earlier), after = ints(later)
    cdef Py_ssize_t row
    cdef uint64_t differences = 0
    with nogil:
        for row in range(before.size):  # A loop with no early exit can be vectorised.
            differences |= (<uint64_t>at(before, row) + 1) ^ <uint64_t>at(after, row)
    return not differences


def find_consecutive(uint64_t first, uint64_t count, wanted, result):
    cdef Ints key = ints(wanted)
    cdef int32_t* out = <int32_t*>ints(result).data
    cdef uint64_t place
    cdef Py_ssize_t row
    with nogil:
        for row in range(key.size):
            place = <uint64_t>at(key, row) - first
            out[row] = <int32_t>place if place < count else ABSENT


cdef object dense_index(Ints keys, int64_t low, int64_t high):
    """Return the first row of each key from `low` to `high`."""
    index = np.empty(high - low + 1, np.int32)
    by_rows(lambda own: own.fill(ABSENT), index)
    cdef int32_t* row_of = <int32_t*>ints(index).data
    cdef Py_ssize_t row
    with nogil:
        for row in range(keys.size - 1, -1, -1):
            row_of[at(keys, row) - low] = row
    if low <= ABSENT <= high:
        row_of[ABSENT - low] = ABSENT
    return index


def find_dense(index, int64_t low, wanted, result):
    cdef Ints row_of = ints(index), key = ints(wanted), out = ints(result)
    cdef Py_ssize_t row
    with nogil:
        for row in range(key.size):
            store(out, row, at_or_absent(row_of, <uint64_t>at(key, row) - low))


cdef int find_sparse(Ints keys, Ints wanted, Ints out) except -1 nogil:
    cdef size_t mask = slot_mask(keys.size)
    cdef int32_t* slots = <int32_t*>zeroed(mask + 1, sizeof(int32_t))
    cdef Py_ssize_t row, found
    for row in range(keys.size - 1, -1, -1):
        find_slot(slots, mask, &keys, &keys, 1, row)[0] = row + 1
    for row in range(wanted.size):
        found = find_slot(slots, mask, &keys, &wanted, 1, row)[0] - 1
        store(out, row, ABSENT if at(wanted, row) == ABSENT else found)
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


cdef object factorize_small(keys):
    """Most columns are rows of a short list, and need no hash. Return None for any other."""
    parts = by_rows(first_rows_of_small, keys, range(len(keys)))
    if any([part is None for part in parts]):
        return None
    first_rows = np.minimum.reduce(parts)
    places = np.flatnonzero(first_rows != INT32_MAX)
    places = places[first_rows[places].argsort()]
    code_of, codes = np.empty(len(first_rows), np.int32), np.empty(len(keys), np.int32)
    code_of[places] = np.arange(len(places))
    by_rows(partial(find_dense, code_of, ABSENT), keys, codes)
    return codes, first_rows[places]


def first_rows_of_small(keys, rows):
    """Return the first of these rows with each key from ABSENT on, or None if one is larger."""
    cdef Ints key = ints(keys)
    first_rows = np.full(SMALLEST_HASHED + 1, INT32_MAX, np.int32)
    cdef int32_t* first = <int32_t*>ints(first_rows).data
    cdef Py_ssize_t row, offset = rows.start
    cdef size_t place = 0
    with nogil:
        for row in range(key.size):
            place = <size_t>at(key, row) - <size_t>ABSENT
            if unlikely(place > SMALLEST_HASHED):
                break
            if unlikely(first[place] == INT32_MAX):
                first[place] = offset + row
    return None if place > SMALLEST_HASHED else first_rows


def factorize(*columns):
    cdef Ints[MAX_KEYS] keys
    cdef int width = 0
    if not 0 < len(columns) <= MAX_KEYS:
        raise ValueError("too few or too many columns")
    cdef Py_ssize_t size = len(columns[0]), row, known, count = 0
    for column in columns:
        keys[width] = ints_of_size(column, size)
        if size > 0 and not is_constant(keys[width]):
            width, varying = width + 1, column
    if not width:
        return np.zeros(size, np.int32), np.zeros(min(size, 1), np.int32)
    if width == 1 and (few := factorize_small(varying)):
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
    if len(groups) and not 0 <= groups[0] <= groups[-1] < group_count:
        return None
    if any(by_rows(falls, groups[:-1], groups[1:])):
        return None
    bounds = np.empty(group_count + 1, np.int32)
    by_rows(partial(fill_bounds, groups, bounds), range(len(groups)))
    bounds[int(groups[-1]) + 1 if len(groups) else 0:] = len(groups)
    return bounds


def falls(earlier, later):
    return (later < earlier).any()


def fill_bounds(groups, bounds, rows):
    """Fill in the bounds that lie among these rows. No branch depends on the groups' sizes."""
    cdef Ints group_of = ints(groups)
    cdef int32_t* bound = <int32_t*>ints(bounds).data
    cdef Py_ssize_t row, first = rows.start, past = rows.stop
    cdef int64_t group, before = at_or_absent(group_of, first - 1), last = at(group_of, past - 1)
    cdef int32_t least = past
    with nogil:
        while first < past and at(group_of, first) == before:
            first += 1
        for group in range(before + 1, last + 1):
            bound[group] = past
        for row in range(past - 1, first - 1, -1):
            bound[at(group_of, row)] = row
        for group in range(last, before, -1):
            bound[group] = least = min(least, bound[group])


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
