"""Decode a Perfetto trace's track events into columns, from pieces of the file of any size.

An END closes the last open BEGIN of its track and sequence in file order. That is what its writer
meant, also where the trace processor, which sorts by time first, would swap two ends.
"""

cimport cython
cimport perfetto_fields as pf
from cells cimport Column, column_of, push, push_real
from fields cimport Field, Span, malformed, next_field, number_in, take_varint
from growable cimport Bytes, append, release
from ints cimport ABSENT, ints
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy
from pool cimport Pool, intern_clean, intern_text, pool_of

import zlib

import numpy as np

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.support.limits import expands_too_much


cdef enum:
    LARGEST_PACKET = 1 << 28  # Perfetto's own limit, and ours for a packet once inflated.
    MAX_TABLES = 4
    MAX_COLUMNS = 96


cdef enum:  # Every table begins with these columns.
    START, TRACK, NAME, CATEGORY, IS_INSTANT, ARGUMENTS_BEGIN, ARGUMENTS_END, FIXED_COLUMNS

FIXED = "start track name category is_instant arguments_begin arguments_end"


cdef enum:  # These are of model.events.ArgumentType.
    TEXT = 0
    INTEGER = 1
    REAL = 2
    BOOLEAN = 4


cdef class PacketReader:
    cdef readonly int64_t inflated, strays
    cdef public int64_t most_inflated
    cdef readonly Py_ssize_t last_size
    cdef bint is_inflating, follows_stray

    def feed(self, bytes data):
        cdef const uint8_t* first = data
        cdef Span rest = Span(first, first + len(data)), ahead
        cdef uint64_t size
        while rest.p < rest.end:
            # Omnitrace left one zero byte where it joined two buffers.
            if rest.p[0] == 0 and self.last_size and not self.follows_stray:
                self.strays, self.follows_stray, rest.p = self.strays + 1, True, rest.p + 1
                continue
            if rest.p[0] != pf.TRACE_PACKET << 3 | 2:
                malformed()
            ahead = Span(rest.p + 1, rest.end)
            if not take_varint(&ahead, &size) and ahead.p == ahead.end:
                break
            if size > LARGEST_PACKET:
                malformed()
            if size > <uint64_t>(ahead.end - ahead.p):
                break
            self.follows_stray = False
            self.on_packet(Span(ahead.p, ahead.p + size))
            self.last_size, rest.p = ahead.p + size - rest.p, ahead.p + size
        return rest.p - first

    cdef int on_packet(self, Span packet) except -1:
        raise NotImplementedError

    cdef int inflate(self, Span body) except -1:
        inflater = zlib.decompressobj()
        most = min(max(self.most_inflated - self.inflated, 0) + 1, <int64_t>LARGEST_PACKET)
        data = inflater.decompress(body.p[:body.end - body.p], most)
        self.inflated += len(data)
        if self.inflated > self.most_inflated:
            raise expands_too_much()
        if self.is_inflating or not inflater.eof:
            malformed()
        self.is_inflating = True
        if self.feed(data) != len(data):
            malformed()
        self.is_inflating = False
        return 0


@cython.final
cdef class Skimmer(PacketReader):
    cdef readonly dict rare
    cdef readonly int64_t sequenced

    def __cinit__(self):
        self.rare = {}

    cdef int on_packet(self, Span packet) except -1:
        cdef Span rest = packet
        cdef Field field
        while next_field(&rest, &field):
            self.sequenced += field.number == pf.PACKET_SEQUENCE_ID
            if field.number == pf.PACKET_COMPRESSED:
                self.inflate(field.body)
            elif field.number in (
                pf.PACKET_TRACK_DESCRIPTOR, pf.PACKET_CHROME_EVENTS, pf.PACKET_TRACE_STATS
            ):
                self.rare[packet.p[:packet.end - packet.p], field.number] = None
        return 0


@cython.final
cdef class Lookup:
    """Numbers by number, ABSENT where none is set. An array while keys stay near their count."""

    cdef Bytes dense
    cdef dict sparse
    cdef uint64_t count

    def __dealloc__(self):
        release(self.dense.data)

    cdef inline int32_t get(self, uint64_t key) except -2:
        if key < self.dense.size // 4 and (<int32_t*>self.dense.data)[key] != ABSENT:
            return (<int32_t*>self.dense.data)[key]
        return ABSENT if self.sparse is None else self.sparse.get(key, ABSENT)

    cdef int put(self, uint64_t key, int32_t value) except -1:
        cdef int32_t none = ABSENT
        self.count += 1
        if key > 4 * self.count + 256 and key >= self.dense.size // 4:
            self.sparse = self.sparse or {}
            self.sparse[key] = value
            return 0
        while self.dense.size // 4 <= key:
            append(&self.dense, &none, 4)
        (<int32_t*>self.dense.data)[key] = value
        return 0


@cython.final
cdef class Sequence:
    """What one writer's packets leave for its next. Interned strings are ids in our pool."""

    cdef Lookup categories, names, keys, values
    cdef uint64_t track, clock
    cdef int64_t generation  # A sequence gets a new one each time that it clears its state.
    cdef uint64_t incremental_clock, unit, time  # `time` is where that clock stands, since boot.

    def __cinit__(self):
        self.categories, self.names, self.keys, self.values = Lookup(), Lookup(), Lookup(), Lookup()


cdef struct Table:
    int width
    Column* columns[MAX_COLUMNS]
    Bytes ends  # These are kept apart, as they are filled in later.


cdef struct Event:
    uint64_t type
    uint64_t track
    int32_t name
    int32_t category
    double value


cdef struct Open:
    int64_t row
    int32_t table
    int32_t below


@cython.final
cdef class Decoder(PacketReader):
    cdef object strings, table_of, lane_pool
    cdef Pool* pool
    cdef Pool* lanes  # Numbers each pair of sequence and track.
    cdef dict sequences, builders
    cdef Sequence sequence
    cdef uint64_t sequence_id
    cdef int64_t generations
    cdef Table[MAX_TABLES] tables
    cdef Lookup table_of_category, slots
    cdef Bytes opens, tops
    cdef int32_t spare_open
    cdef Column* arguments[3]
    cdef Column* of_ends[5]
    cdef Column* counters[4]
    cdef Column* flows[3]
    cdef bint reads_flows
    cdef int64_t argument_count
    cdef readonly list track_uuids, lone_ends
    cdef readonly int64_t drops, dangling, unread

    def __cinit__(self, strings, layouts, table_of, reads_flows=False):
        self.strings, self.pool, self.table_of = strings, pool_of(strings), table_of
        self.lane_pool = StringPool()
        self.lanes = pool_of(self.lane_pool)
        self.sequences, self.builders, self.track_uuids, self.lone_ends = {}, {}, [], []
        self.table_of_category, self.slots, self.spare_open = Lookup(), Lookup(), ABSENT
        self.slots.count = 4 * MAX_COLUMNS  # Keeps it an array, as every annotation reads it.
        for index, (table, (integers, texts)) in enumerate(layouts.items()):
            names = [*FIXED.split(), *integers, *(f"{key}.text" for key in texts)]
            if index >= MAX_TABLES or len(names) > MAX_COLUMNS:
                raise TypeError("too many tables or columns")
            self.tables[index].width = len(names)
            for slot, name in enumerate(names):
                self.tables[index].columns[slot] = self.column(table, name)
            for slot, key in enumerate([*integers, *texts]):
                code = slot_code(strings.intern(key), index, slot >= len(integers))
                self.slots.put(code, FIXED_COLUMNS + slot)
        for slot, name in enumerate(["name", "value", "type"]):
            self.arguments[slot] = self.column("arguments", name)
        for slot, name in enumerate(["name", "value", "type", "table", "row"]):
            self.of_ends[slot] = self.column("end_arguments", name)
        self.counters[0] = self.column("counters", "start")
        self.counters[1] = self.column("counters", "track")
        self.counters[2] = self.column("counters", "value", "real")
        self.counters[3] = self.column("counters", "generation")
        self.reads_flows = reads_flows
        for slot, name in enumerate(["table", "row", "id"]):
            self.flows[slot] = self.column("flows", name)

    def __dealloc__(self):
        for index in range(MAX_TABLES):
            release(self.tables[index].ends.data)
        release(self.opens.data)
        release(self.tops.data)

    cdef Column* column(self, table, name, kind="integer") except NULL:
        builder = self.builders.setdefault(table, {})[name] = ColumnBuilder(kind, self.strings)
        return column_of(builder)

    def finish(self):
        cdef Bytes* ends
        builders, self.builders, tables = self.builders, None, {}
        for index, (table, columns) in enumerate(builders.items()):
            tables[table] = {name: builder.finish() for name, builder in columns.items()}
            if "is_instant" in columns:
                ends = &self.tables[<int>index].ends
                tables[table]["end"] = column = np.empty(ends.size // 8, np.int64)
                if ends.size:
                    memcpy(ints(column).data, ends.data, ends.size)
        return tables

    cdef int on_packet(self, Span packet) except -1:
        cdef Span rest = packet, event = Span(NULL, NULL)
        cdef Field field
        cdef uint64_t time = 0, clock = 0, id = 0, flags = 0
        cdef bint has_state = False, follows_drop = False, has_time = False
        if self.builders is None:
            raise TypeError("the decoder is finished")
        while next_field(&rest, &field):
            if field.number == pf.PACKET_TIMESTAMP:
                time, has_time = field.value, True
            elif field.number == pf.PACKET_SEQUENCE_ID:
                id = field.value
            elif field.number == pf.PACKET_TRACK_EVENT:
                event = field.body
            elif field.number == pf.PACKET_SEQUENCE_FLAGS:
                flags = field.value
            elif field.number == pf.PACKET_CLOCK_ID:
                clock = field.value
            elif field.number == pf.PACKET_PREVIOUS_DROPPED:
                follows_drop = field.value != 0
            elif field.number == pf.PACKET_COMPRESSED:
                return self.inflate(field.body)
            else:
                has_state = True
        if follows_drop:  # Every sequence's first packet says so too.
            self.drops += id in self.sequences
        if self.sequence is None or id != self.sequence_id or flags & pf.STATE_CLEARED:
            if flags & pf.STATE_CLEARED or id not in self.sequences:
                self.sequence = self.sequences[id] = Sequence()
                self.generations += 1
                self.sequence.generation = self.generations
            self.sequence, self.sequence_id = self.sequences[id], id
        cdef Sequence sequence = self.sequence
        if has_time and sequence.unit and (clock or sequence.clock) == sequence.incremental_clock:
            sequence.time += time * sequence.unit
            time = sequence.time
        if has_state:
            self.update_state(packet)
        if event.p != NULL:
            self.on_event(event, <int64_t>time if has_time else ABSENT)
        return 0

    cdef int update_state(self, Span packet) except -1:
        cdef Field field, inner
        while next_field(&packet, &field):
            if field.number == pf.PACKET_INTERNED_DATA:
                self.intern_entries(field.body)
            elif field.number == pf.PACKET_CLOCK_SNAPSHOT:
                self.set_clock(field.body)
            elif field.number == pf.PACKET_DEFAULTS:
                while next_field(&field.body, &inner):
                    if inner.number == pf.DEFAULTS_CLOCK_ID:
                        self.sequence.clock = inner.value
                    elif inner.number == pf.DEFAULTS_TRACK_EVENT:
                        self.sequence.track = number_in(inner.body, pf.EVENT_DEFAULTS_TRACK_UUID)
        return 0

    cdef int set_clock(self, Span snapshot) except -1:
        cdef Field clock
        while next_field(&snapshot, &clock):
            if clock.number != pf.SNAPSHOT_CLOCKS:
                continue
            if number_in(clock.body, pf.CLOCK_IS_INCREMENTAL):
                self.sequence.incremental_clock = number_in(clock.body, pf.CLOCK_ID)
                self.sequence.unit = number_in(clock.body, pf.CLOCK_UNIT) or 1
            elif number_in(clock.body, pf.CLOCK_ID) == pf.BOOT_CLOCK:
                self.sequence.time = number_in(clock.body, pf.CLOCK_TIMESTAMP)
        return 0

    cdef int intern_entries(self, Span entries) except -1:
        cdef Field entry, field
        cdef Lookup table
        cdef uint64_t iid
        while next_field(&entries, &entry):
            if entry.number == pf.INTERNED_CATEGORIES:
                table = self.sequence.categories
            elif entry.number == pf.INTERNED_NAMES:
                table = self.sequence.names
            elif entry.number == pf.INTERNED_ANNOTATION_NAMES:
                table = self.sequence.keys
            elif entry.number == pf.INTERNED_ANNOTATION_VALUES:
                table = self.sequence.values
            else:
                continue
            iid = number_in(entry.body, pf.ENTRY_IID)
            while next_field(&entry.body, &field):
                if field.number == pf.ENTRY_TEXT:
                    table.put(iid, self.text(field.body))
        return 0

    cdef inline int32_t text(self, Span body) except -1:
        return intern_text(self.pool, body.p, body.end - body.p)

    cdef inline int32_t interned(self, Lookup table, uint64_t iid) except -1:
        cdef int32_t id = table.get(iid)
        self.dangling += id == ABSENT
        return max(id, 0)

    cdef int on_event(self, Span body, int64_t time) except -1:
        cdef Event event = Event(0, self.sequence.track, 0, 0, 0)
        cdef Span rest = body
        cdef Field field
        while next_field(&rest, &field):
            if field.number == pf.EVENT_TYPE:
                event.type = field.value
            elif field.number == pf.EVENT_TRACK_UUID:
                event.track = field.value
            elif field.number == pf.EVENT_NAME_IID:
                event.name = self.interned(self.sequence.names, field.value)
            elif field.number == pf.EVENT_CATEGORY_IIDS and not event.category:
                event.category = self.interned(self.sequence.categories, field.value)
            elif field.number == pf.EVENT_NAME:
                event.name = self.text(field.body)
            elif field.number == pf.EVENT_CATEGORIES and not event.category:
                event.category = self.text(field.body)
            elif field.number == pf.EVENT_COUNTER_VALUE:
                event.value = <int64_t>field.value
            elif field.number == pf.EVENT_DOUBLE_COUNTER_VALUE:
                memcpy(&event.value, &field.value, 8)
        if event.type == pf.SLICE_BEGIN or event.type == pf.INSTANT:
            return self.begin(&event, body, time)
        if event.type == pf.SLICE_END:
            return self.end(self.lane(event.track), body, time)
        if event.type == pf.COUNTER:
            push(self.counters[0], time)
            push(self.counters[1], self.lane(event.track))
            push(self.counters[3], self.sequence.generation)
            return push_real(self.counters[2], event.value)
        self.unread += 1
        return 0

    cdef inline int32_t lane(self, uint64_t track) except -1:
        cdef uint64_t[2] key = [self.sequence_id, track]
        cdef int32_t lane = intern_clean(self.lanes, <uint8_t*>key, sizeof(key)) - 1, none = ABSENT
        if <size_t>lane == self.tops.size // 4:
            append(&self.tops, &none, 4)
            self.track_uuids.append(track)
        return lane

    cdef int begin(self, Event* event, Span body, int64_t time) except -1:
        cdef int32_t index = self.table_of_category.get(event.category)
        if index == ABSENT:
            index = self.table_of(self.strings[event.category])
            if not (0 <= index < MAX_TABLES and self.tables[index].width):
                raise TypeError("no such table")
            self.table_of_category.put(event.category, index)
        cdef Table* table = &self.tables[index]
        cdef int64_t[MAX_COLUMNS] row
        cdef Field field
        cdef Column* column
        cdef int slot
        for slot in range(table.width):
            row[slot] = ABSENT
        row[START], row[TRACK], row[NAME] = time, self.lane(event.track), event.name
        row[CATEGORY], row[IS_INSTANT] = event.category, event.type == pf.INSTANT
        row[ARGUMENTS_BEGIN] = self.argument_count
        while next_field(&body, &field):
            if field.number == pf.EVENT_ANNOTATIONS:
                self.argument_count += self.annotate(field.body, self.arguments, index, row)
            elif self.reads_flows and field.number in (
                pf.EVENT_FLOW_IDS,
                pf.EVENT_TERMINATING_FLOW_IDS,
                pf.EVENT_OLD_FLOW_IDS,
                pf.EVENT_OLD_TERMINATING_FLOW_IDS,
            ):
                self.add_flows(field, index, table.ends.size // 8)
        row[ARGUMENTS_END] = self.argument_count
        for slot in range(table.width):
            column = table.columns[slot]
            if not column.values.size and slot >= FIXED_COLUMNS:  # It has had no value so far.
                if row[slot] == ABSENT:
                    continue
                for _ in range(table.ends.size // 8):
                    push(column, ABSENT)
            push(column, row[slot])
        cdef int64_t end = time if row[IS_INSTANT] else ABSENT
        if not row[IS_INSTANT]:
            self.open(<int32_t>row[TRACK], Open(table.ends.size // 8, index, ABSENT))
        return append(&table.ends, &end, 8)

    cdef int add_flows(self, Field field, int table, int64_t row) except -1:
        """A field holds one id, or several if its writer packed them."""
        cdef bint is_packed = field.body.p < field.body.end
        while not is_packed or field.body.p < field.body.end:
            if is_packed and field.number >= pf.EVENT_FLOW_IDS:
                if field.body.end - field.body.p < 8:
                    malformed()
                memcpy(&field.value, field.body.p, 8)
                field.body.p += 8
            elif is_packed and not take_varint(&field.body, &field.value):
                malformed()
            push(self.flows[0], table)
            push(self.flows[1], row)
            push(self.flows[2], field.value & INT64_MAX)
            if not is_packed:
                break
        return 0

    cdef int annotate(self, Span body, Column** arguments, int table, int64_t* row) except -1:
        """Put it in its column of `row`, if it has one. Else add an argument, and return 1."""
        cdef Field field
        cdef int32_t key = 0
        cdef uint64_t kind = 0, value = 0
        while next_field(&body, &field):
            if field.number == pf.ANNOTATION_NAME_IID:
                key = self.interned(self.sequence.keys, field.value)
            elif field.number == pf.ANNOTATION_STRING_VALUE_IID:
                kind = pf.ANNOTATION_STRING_VALUE
                value = self.interned(self.sequence.values, field.value)
            elif field.number == pf.ANNOTATION_NAME:
                key = self.text(field.body)
            elif field.number == pf.ANNOTATION_STRING_VALUE:
                kind, value = field.number, self.text(field.body)
            elif field.number <= pf.ANNOTATION_POINTER_VALUE:
                kind, value = field.number, field.value
        if not kind:
            self.unread += 1
            return 0
        cdef bint is_text = kind == pf.ANNOTATION_STRING_VALUE
        cdef int32_t slot = self.slots.get(slot_code(key, table, is_text))
        if slot != ABSENT and row != NULL and kind != pf.ANNOTATION_DOUBLE_VALUE:
            row[slot] = value
            return 0
        cdef int type = TEXT if is_text else INTEGER
        if kind == pf.ANNOTATION_DOUBLE_VALUE:
            type = REAL
        elif kind == pf.ANNOTATION_BOOL_VALUE:
            type, value = BOOLEAN, value != 0
        elif kind == pf.ANNOTATION_POINTER_VALUE:
            type, value = TEXT, self.spelled(b"0x%llx", value)
        elif kind == pf.ANNOTATION_UINT_VALUE and value > <uint64_t>INT64_MAX:
            type, value = TEXT, self.spelled(b"%llu", value)
        push(arguments[0], key)
        push(arguments[1], value)
        push(arguments[2], type)
        return 1

    cdef int32_t spelled(self, const char* form, unsigned long long value) except -1:
        cdef char[24] digits
        return intern_clean(self.pool, <uint8_t*>digits, snprintf(digits, 24, form, value))

    cdef int open(self, int32_t lane, Open slice) except -1:
        cdef int32_t place = self.spare_open
        if place == ABSENT:
            place = self.opens.size // sizeof(Open)
            append(&self.opens, &slice, sizeof(Open))
        self.spare_open = (<Open*>self.opens.data)[place].below
        slice.below = (<int32_t*>self.tops.data)[lane]
        (<Open*>self.opens.data)[place] = slice
        (<int32_t*>self.tops.data)[lane] = place
        return 0

    cdef int end(self, int32_t lane, Span body, int64_t time) except -1:
        cdef Field field
        cdef int32_t place = (<int32_t*>self.tops.data)[lane]
        if place == ABSENT:
            self.lone_ends.append((time, lane))
            return 0
        cdef Open* slice = <Open*>self.opens.data + place
        while next_field(&body, &field):
            if field.number == pf.EVENT_ANNOTATIONS:
                if self.annotate(field.body, self.of_ends, slice.table, NULL):
                    push(self.of_ends[3], slice.table)
                    push(self.of_ends[4], slice.row)
        (<int64_t*>self.tables[slice.table].ends.data)[slice.row] = time
        (<int32_t*>self.tops.data)[lane] = slice.below
        slice.below, self.spare_open = self.spare_open, place
        return 0


cdef inline uint64_t slot_code(uint64_t key, int table, bint is_text) noexcept:
    return (key * MAX_TABLES + table) * 2 + is_text
