"""Encode columns as Perfetto track events, one self-contained chunk at a time, without the GIL.

A slice's END is written right after its BEGIN. Perfetto sorts packets by time and keeps file
order for ties, so slices given by start, the longer first, open and close correctly with no
stack here and no state between chunks.
"""

cimport cython
cimport perfetto_fields as pf
cimport slice_tables as place
from cpython.buffer cimport PyBuffer_FillInfo
from growable cimport Bytes, append, release, room, unlikely, zeroed
from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy
from pool cimport Pool, Text, pool_of, text_of
from slice_tables cimport (
    BLOCK_ROWS,
    LISTS,
    PREFIX_BYTES,
    Annotation,
    AnnotationList,
    Group,
    Remembered,
    Table,
    cell,
)
from wire cimport (
    FIXED64,
    MAX_FIELD,
    VARINT,
    EncodedField,
    begin_nested,
    encode_uint,
    end_guessed,
    end_nested,
    end_short,
    put_bytewise,
    put_encoded,
    put_fixed64,
    put_long_varint,
    put_raw,
    put_tag,
    put_time,
    put_uint,
    put_varint,
    put_word,
)


cdef enum:
    PACKET_FIELDS = 12  # A packet has at most this many, besides annotations and flows.
    ANNOTATION_FIELDS = 3
    TYPICAL_SLICE_BYTES = 160
    TYPE_COUNT = 5
    INTERNERS = 4
    COPY_STEP = 32  # A copy may write so far past a group, which the room for a slice covers.


cdef int[TYPE_COUNT] TYPE_FIELDS = [  # model.events.ArgumentType indexes this.
    pf.ANNOTATION_STRING_VALUE_IID,
    pf.ANNOTATION_INT_VALUE,
    pf.ANNOTATION_DOUBLE_VALUE,
    pf.ANNOTATION_STRING_VALUE_IID,
    pf.ANNOTATION_BOOL_VALUE,
]


cdef struct Interner:
    int field
    uint32_t* iids  # Each string's entry is 0 until the chunk has sent it.
    uint32_t count


cdef inline int64_t length(int64_t begin, int64_t end) noexcept nogil:
    return end - begin if end > begin else 0


cdef inline uint8_t* put_plain_event(
    uint8_t* p, const EncodedField* sequence, int64_t time, int64_t track, int type, int64_t value
) noexcept nogil:
    """Write an END or a counter value, which need nothing interned."""
    cdef uint8_t* packet = begin_nested(p, pf.TRACE_PACKET)
    p = put_encoded(put_time(packet, pf.PACKET_TIMESTAMP, time), sequence)
    cdef uint8_t* event = begin_nested(p, pf.PACKET_TRACK_EVENT)
    p = put_uint(event, pf.EVENT_TYPE, type)
    if track != ABSENT:
        p = put_uint(p, pf.EVENT_TRACK_UUID, track)
    if type == pf.COUNTER:
        p = put_fixed64(p, pf.EVENT_DOUBLE_COUNTER_VALUE, value)
    return end_short(packet, end_short(event, p))


cdef inline uint8_t* put_flow_in(uint8_t* p, int64_t id) noexcept nogil:
    return p if id == ABSENT else put_fixed64(p, pf.EVENT_TERMINATING_FLOW_IDS, id)


@cython.final
cdef class SentStrings:
    """Arrays with an entry for each string, in which a chunk notes what it has sent.

    A capture may have millions of strings, of which a chunk uses thousands. So the arrays go
    from chunk to chunk, and only the entries that were used are cleared.
    """

    cdef uint32_t* entries
    cdef size_t arrays, strings
    cdef Bytes used

    def __cinit__(self, size_t arrays, size_t strings):
        self.arrays, self.strings = arrays, strings
        self.entries = <uint32_t*>zeroed(arrays * strings, sizeof(uint32_t))

    def __dealloc__(self):
        release(self.entries)
        release(self.used.data)

    cdef inline uint32_t* array(self, size_t index) noexcept nogil:
        return self.entries + index * self.strings

    cdef inline int use(self, uint32_t id) except -1 nogil:
        return append(&self.used, &id, sizeof(id))

    cdef void clear(self) noexcept nogil:
        cdef size_t index, item
        for index in range(self.arrays):
            for item in range(self.used.size // sizeof(uint32_t)):
                self.array(index)[(<uint32_t*>self.used.data)[item]] = 0
        self.used.size = 0


@cython.final
cdef class SliceWriter:
    cdef SentStrings sent
    cdef Table* tables
    cdef Py_ssize_t table_count
    cdef Pool* strings
    cdef int64_t string_count
    cdef EncodedField sequence
    cdef int64_t usual_track  # This is the sequence's default, which its events need not name.
    cdef Bytes out
    cdef Bytes fresh  # The current slice is the first to use these strings.
    cdef Interner categories, names, keys, values
    cdef Bytes encoded_groups  # Most kernels share most annotations with an earlier one.
    cdef uint32_t slice_number

    def __cinit__(self, strings, tables, uint32_t sequence, SentStrings sent):
        self.table_count = len(tables)
        if not self.table_count:
            raise ValueError("no table")
        self.tables = <Table*>zeroed(self.table_count, sizeof(Table))
        for index, slices in enumerate(tables):
            place.describe(&self.tables[<Py_ssize_t>index], slices)
        self.strings, self.sequence = pool_of(strings), encode_uint(pf.PACKET_SEQUENCE_ID, sequence)
        self.sent, self.string_count = sent, sent.strings
        self.categories = Interner(pf.INTERNED_CATEGORIES, sent.array(0), 0)
        self.names = Interner(pf.INTERNED_NAMES, sent.array(1), 0)
        self.keys = Interner(pf.INTERNED_ANNOTATION_NAMES, sent.array(2), 0)
        self.values = Interner(pf.INTERNED_ANNOTATION_VALUES, sent.array(3), 0)
        for index in range(self.table_count):
            self.tables[<Py_ssize_t>index].key_last_used = sent.array(INTERNERS + index)
            self.reserve_declared_keys(&self.tables[<Py_ssize_t>index])

    def __dealloc__(self):
        for index in range(self.table_count if self.tables != NULL else 0):
            place.tear_down(&self.tables[index])
        release(self.tables)
        release(self.out.data)
        release(self.fresh.data)
        release(self.encoded_groups.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.out.data, self.out.size, 1, flags)

    cdef inline int64_t known(self, int64_t id) noexcept nogil:
        return id if <size_t>id < <size_t>self.string_count else 0  # String 0 is empty.

    cdef int64_t send(self, Interner* table, int64_t id, int64_t ordinal) except -1 nogil:
        cdef Text text = text_of(self.strings, id)
        cdef uint8_t* p = room(&self.fresh, text.size + 6 * MAX_FIELD)
        cdef uint8_t* entry = begin_nested(p, table.field)
        self.sent.use(id)
        table.count += 1
        cdef uint8_t* body = begin_nested(put_uint(entry, pf.ENTRY_IID, table.count), pf.ENTRY_TEXT)
        p = put_raw(body, text.data, text.size)
        if ordinal:
            p += snprintf(<char*>p, 2 * MAX_FIELD, "#%lld", <long long>ordinal)
        self.fresh.size = end_nested(entry, end_nested(body, p)) - self.fresh.data
        return table.count

    cdef inline int64_t iid(self, Interner* table, int64_t id) except -1 nogil:
        id = self.known(id)
        if unlikely(table.iids[id] == 0):
            table.iids[id] = <uint32_t>self.send(table, id, 0)
        return table.iids[id]

    cdef int reserve_declared_keys(self, Table* table) except -1:
        for index in range(table.annotation_count):
            id = self.known(table.annotations[index].name)
            self.sent.use(id)
            table.key_last_used[id] = UINT32_MAX
        return 0

    cdef inline int64_t distinct_key(
        self, uint32_t* last_used, int64_t id, int64_t ordinal
    ) except -1 nogil:
        # Perfetto keeps only the last of two annotations with one name.
        id = self.known(id)
        if unlikely(last_used[id] >= self.slice_number):
            return self.send(&self.keys, id, ordinal)
        last_used[id] = self.slice_number
        return self.iid(&self.keys, id)

    cdef int make_prefix(self, Annotation* annotation) except -1 nogil:
        cdef uint8_t[3 * MAX_FIELD] prefix
        cdef uint8_t* p = begin_nested(prefix, pf.EVENT_ANNOTATIONS)
        p = put_uint(p, pf.ANNOTATION_NAME_IID, self.iid(&self.keys, annotation.name))
        cdef bint is_real = annotation.field == pf.ANNOTATION_DOUBLE_VALUE
        p = put_tag(p, annotation.field, FIXED64 if is_real else VARINT)
        memcpy(annotation.prefix, prefix, PREFIX_BYTES)
        annotation.prefix_size = p - prefix
        annotation.is_sent_integer = annotation.field == pf.ANNOTATION_INT_VALUE
        return 0

    cdef inline uint8_t* put_declared(
        self, uint8_t* p, Annotation* one, int64_t value
    ) except NULL nogil:
        if value == ABSENT:
            return p
        if unlikely(not one.prefix_size):
            self.make_prefix(one)
        if one.field == pf.ANNOTATION_STRING_VALUE_IID:
            value = self.iid(&self.values, value)
        cdef bint is_real = one.field == pf.ANNOTATION_DOUBLE_VALUE
        cdef uint8_t* place_of_value = p + one.prefix_size
        memcpy(p, one.prefix, PREFIX_BYTES)
        if unlikely(is_real):
            return end_short(p + 2, put_word(place_of_value, value))
        return end_short(p + 2, put_varint(place_of_value, value))

    cdef uint8_t* put_new_group(
        self, uint8_t* p, const Group* group, int64_t row
    ) except NULL nogil:
        cdef uint8_t* start = p
        cdef int index
        for index in range(group.count):
            p = self.put_declared(
                p, &group.first[index], at_or_absent(group.first[index].values, row)
            )
        group.remembered[row & group.mask] = Remembered(row, self.encoded_groups.size, p - start)
        append(&self.encoded_groups, start, p - start)
        room(&self.encoded_groups, COPY_STEP)
        return p

    cdef inline uint8_t* put_group(
        self, uint8_t* p, const Group* group, int64_t value
    ) except NULL nogil:
        cdef Annotation* one = group.first
        if group.remembered == NULL:
            if unlikely(not one.is_sent_integer or value == ABSENT):
                return self.put_declared(p, one, value)
            memcpy(p, one.prefix, PREFIX_BYTES)  # Nearly all are ids, which are large.
            return end_short(p + 2, put_long_varint(p + one.prefix_size, value))
        cdef Remembered found = group.remembered[value & group.mask]
        if unlikely(found.row != value):
            return self.put_new_group(p, group, value)
        cdef const uint8_t* encoded = self.encoded_groups.data + found.offset
        cdef size_t done = 0
        while done < found.size:  # A copy of a fixed size needs no call.
            memcpy(p + done, encoded + done, COPY_STEP)
            done += COPY_STEP
        return p + found.size

    cdef uint8_t* put_list(
        self,
        uint8_t* p,
        uint32_t* key_last_used,
        AnnotationList many,
        int64_t begin,
        int64_t first_unwritten,
        int64_t end,
    ) except NULL nogil:
        cdef uint8_t* body
        cdef int64_t item, value, key, type
        cdef int field
        for item in range(first_unwritten, end):
            value, type = at_or_absent(many.values, item), at_or_absent(many.types, item)
            field = TYPE_FIELDS[type] if 0 <= type < TYPE_COUNT else many.field
            if value == ABSENT and field == pf.ANNOTATION_STRING_VALUE_IID:
                continue
            key = self.distinct_key(key_last_used, at_or_absent(many.names, item), item - begin + 1)
            body = begin_nested(p, pf.EVENT_ANNOTATIONS)
            p = put_uint(body, pf.ANNOTATION_NAME_IID, key)
            if field == pf.ANNOTATION_STRING_VALUE_IID:
                p = put_uint(p, pf.ANNOTATION_STRING_VALUE_IID, self.iid(&self.values, value))
            elif field == pf.ANNOTATION_DOUBLE_VALUE:
                p = put_fixed64(p, pf.ANNOTATION_DOUBLE_VALUE, value)
            else:
                p = put_uint(p, field, value)
            p = end_short(body, p)
        return p

    cdef inline uint8_t* put_known_texts(
        self,
        uint8_t* p,
        uint32_t* last_used,
        const AnnotationList* many,
        int64_t* begin,
        int64_t end,
    ) noexcept nogil:
        """Nearly all arguments are texts that were sent before. Move `begin` past those."""
        if not many.has_plain_texts or not 0 <= begin[0] <= end <= many.names.size:
            return p
        cdef const uint32_t* names = <const uint32_t*>many.names.data
        cdef const uint32_t* values = <const uint32_t*>many.values.data
        cdef const uint32_t* key_iids = self.keys.iids
        cdef const uint32_t* value_iids = self.values.iids
        cdef uint32_t name, value, count = self.string_count, number = self.slice_number
        cdef int64_t item = begin[0]
        cdef uint8_t* body
        while item < end:
            name, value = names[item], values[item]
            if unlikely(name >= count or value >= count or last_used[name] >= number):
                break
            if unlikely(not 0 < key_iids[name] < 0x80 or not value_iids[value]):
                break
            last_used[name], value, name = number, value_iids[value], key_iids[name]
            body = begin_nested(p, pf.EVENT_ANNOTATIONS)
            p = put_bytewise(put_tag(body, pf.ANNOTATION_NAME_IID, VARINT), name)
            p = end_short(body, put_uint(p, pf.ANNOTATION_STRING_VALUE_IID, value))
            item += 1
        begin[0] = item
        return p

    cdef inline uint8_t* put_lists(
        self, uint8_t* p, const Table* table, const int64_t* row
    ) except NULL nogil:
        cdef int index
        cdef int64_t begin, rest, end
        self.slice_number += 1
        for index in range(table.list_count):
            begin, end = cell(row, LISTS + 2 * index), cell(row, LISTS + 2 * index + 1)
            rest = begin
            p = self.put_known_texts(p, table.key_last_used, &table.lists[index], &rest, end)
            if rest < end:
                p = self.put_list(p, table.key_last_used, table.lists[index], begin, rest, end)
        return p

    cdef int begin_sequence(self, int64_t usual_track) except -1 nogil:
        cdef uint8_t* start = room(&self.out, MAX_FIELD * PACKET_FIELDS)
        cdef uint8_t* packet = begin_nested(start, pf.TRACE_PACKET)
        cdef uint8_t* p = put_encoded(packet, &self.sequence)
        p = put_uint(p, pf.PACKET_SEQUENCE_FLAGS, pf.STATE_CLEARED)
        cdef uint8_t* defaults = begin_nested(p, pf.PACKET_DEFAULTS)
        cdef uint8_t* of_events = begin_nested(defaults, pf.DEFAULTS_TRACK_EVENT)
        p = put_uint(of_events, pf.EVENT_DEFAULTS_TRACK_UUID, usual_track)
        p = end_nested(packet, end_nested(defaults, end_nested(of_events, p)))
        self.usual_track, self.out.size = usual_track, p - self.out.data
        return 0

    cdef inline int put_slice(self, Table* table, const int64_t* row) except -1 nogil:
        cdef int64_t start = cell(row, place.START), track = cell(row, place.TRACK)
        cdef int64_t first_out = cell(row, place.FLOWS_OUT), first_in = cell(row, place.FLOWS_IN)
        cdef int64_t flows_out = length(first_out, cell(row, place.FLOWS_OUT_END))
        cdef int64_t flows_in = length(first_in, cell(row, place.FLOWS_IN_END))
        cdef int64_t items = 0, index
        for index in range(table.list_count):
            items += length(cell(row, LISTS + 2 * index), cell(row, LISTS + 2 * index + 1))
        cdef size_t most = MAX_FIELD * (
            2 * PACKET_FIELDS
            + ANNOTATION_FIELDS * (table.annotation_count + items)
            + flows_out
            + flows_in
        )

        if unlikely(not self.out.size):
            self.begin_sequence(track)
        track = ABSENT if track == self.usual_track else track
        cdef uint8_t* packet = begin_nested(room(&self.out, most), pf.TRACE_PACKET)
        packet += table.packet_length_bytes - 1
        cdef uint8_t* p = put_encoded(put_time(packet, pf.PACKET_TIMESTAMP, start), &self.sequence)
        cdef uint8_t* event = begin_nested(p, pf.PACKET_TRACK_EVENT) + table.event_length_bytes - 1
        p = put_uint(event, pf.EVENT_TYPE, pf.SLICE_BEGIN)
        if track != ABSENT:
            p = put_uint(p, pf.EVENT_TRACK_UUID, track)
        p = put_uint(p, pf.EVENT_NAME_IID, self.iid(&self.names, cell(row, place.NAME)))
        index = self.iid(&self.categories, cell(row, place.CATEGORY))
        p = put_uint(p, pf.EVENT_CATEGORY_IIDS, index)
        cdef const int64_t* of_groups = row + (LISTS + 2 * table.list_count) * BLOCK_ROWS
        for index in range(table.group_count):
            p = self.put_group(p, &table.groups[index], cell(of_groups, index))
        if items:
            p = self.put_lists(p, table, row)
        for index in range(first_out, first_out + flows_out):
            p = put_fixed64(p, pf.EVENT_FLOW_IDS, at_or_absent(table.flow_out, index))
        p = put_flow_in(p, cell(row, place.ONLY_FLOW_IN))
        for index in range(first_in, first_in + flows_in):
            p = put_flow_in(p, at_or_absent(table.flow_in, index))
        p = end_guessed(event, p, &table.event_length_bytes)
        if unlikely(self.fresh.size):
            p = self.put_fresh_strings(&packet, p, most)
        p = end_guessed(packet, p, &table.packet_length_bytes)

        cdef int64_t end = max(start, cell(row, place.END))
        p = put_plain_event(p, &self.sequence, end, track, pf.SLICE_END, 0)
        self.out.size = p - self.out.data
        return 0

    cdef int put_block(self, Ints order, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        """The rows of `order` count through all tables, one after another."""
        cdef Table* table_of[BLOCK_ROWS]
        cdef Table* table
        cdef Py_ssize_t index
        cdef int64_t row = at(order, first), differences = 0
        for index in range(count):
            differences |= at(order, first + index) ^ (row + index)
        if not differences and 0 <= row <= self.tables.size - count:
            return self.put_consecutive(self.tables, row, count)
        for index in range(count):
            row, table = at(order, first + index), self.tables
            while table < self.tables + self.table_count - 1 and row >= table.size:
                row -= table.size
                table += 1
            if not 0 <= row < table.size:
                raise IndexError("no such row")
            table_of[index] = table
            place.add_row(table, row)
        for index in range(self.table_count):
            if self.tables[index].row_count:
                place.fill_block(&self.tables[index])
        for index in range(count):
            self.put_slice(table_of[index], place.next_row(table_of[index]))
        return 0

    cdef int put_consecutive(self, Table* table, int64_t first, Py_ssize_t count) except -1 nogil:
        table.rows[0], table.row_count = first, count
        place.fill_block(table)
        for _ in range(count):
            self.put_slice(table, place.next_row(table))
        return 0

    cdef uint8_t* put_fresh_strings(
        self, uint8_t** packet, uint8_t* p, size_t reserved
    ) except NULL nogil:
        cdef size_t packet_offset = packet[0] - self.out.data, offset = p - self.out.data
        room(&self.out, reserved + self.fresh.size)  # This may move the buffer.
        packet[0] = self.out.data + packet_offset
        cdef uint8_t* body = begin_nested(self.out.data + offset, pf.PACKET_INTERNED_DATA)
        p = end_nested(body, put_raw(body, self.fresh.data, self.fresh.size))
        self.fresh.size = 0
        return p


cdef class SliceEncoder:
    cdef object strings, tables
    cdef list spares

    def __cinit__(self, strings, tables):
        self.strings, self.tables, self.spares = strings, tables, []

    cdef SentStrings take_spare(self):
        try:
            return self.spares.pop()
        except IndexError:  # Each thread needs its own.
            return SentStrings(INTERNERS + len(self.tables), len(self.strings))

    def encode(self, order, uint32_t sequence):
        cdef SentStrings sent = self.take_spare()
        cdef SliceWriter writer = SliceWriter(self.strings, self.tables, sequence, sent)
        cdef Ints rows = ints(order)
        cdef Py_ssize_t first = 0
        room(&writer.out, rows.size * TYPICAL_SLICE_BYTES)
        writer.strings.readers += 1
        try:
            with nogil:
                while first < rows.size:
                    writer.put_block(rows, first, min(<Py_ssize_t>BLOCK_ROWS, rows.size - first))
                    first += BLOCK_ROWS
                sent.clear()
        finally:
            writer.strings.readers -= 1
        self.spares.append(sent)
        return memoryview(writer)


def encode_counter(int64_t track, times, values, uint32_t sequence_id):
    bits = values.astype("float64").view("int64")
    cdef Ints time = ints(times), value = ints_of_size(bits, time.size)
    cdef uint8_t* out = <uint8_t*>zeroed(time.size, PACKET_FIELDS * MAX_FIELD)
    cdef uint8_t* p = out
    cdef EncodedField sequence = encode_uint(pf.PACKET_SEQUENCE_ID, sequence_id)
    cdef Py_ssize_t row
    try:
        with nogil:
            for row in range(time.size):
                p = put_plain_event(p, &sequence, at(time, row), track, pf.COUNTER, at(value, row))
        return out[:p - out]
    finally:
        release(out)
