# The columns of a timeline.slices.Slices, and a block of its rows with every lookup done.
#
# A loop over one column is several times faster than following each column for each slice.

cimport perfetto_fields as pf
from growable cimport release, zeroed
from ints cimport ABSENT, Ints, at, at_or_absent, ints, ints_of_size
from libc.stdint cimport int64_t, uint8_t, uint32_t


cdef enum:
    MAX_ANNOTATIONS = 64
    MAX_LISTS = 4
    BLOCK_ROWS = 64
    PREFIX_BYTES = 16
    MOST_REMEMBERED = 1 << 14


cdef enum:  # These number a block's columns. Each list's begin and end follow, then each group.
    START, END, TRACK, NAME, CATEGORY
    FLOWS_OUT, FLOWS_OUT_END, FLOWS_IN, FLOWS_IN_END, ONLY_FLOW_IN
    LISTS
    MAX_COLUMNS = LISTS + 2 * MAX_LISTS + MAX_ANNOTATIONS


cdef struct Lookup:
    Ints values
    Ints via  # This is `values` itself, unless the lookup is indirect.
    bint indirect

cdef struct Annotation:
    int64_t name
    Ints values
    int field
    size_t prefix_size  # This is 0 until the chunk has sent the name.
    uint8_t[PREFIX_BYTES] prefix  # These bytes come before the value.
    bint is_sent_integer  # It has its prefix, and its value is a plain varint.

cdef struct Remembered:  # This says where a group's bytes are, for one row of its values.
    int64_t row
    uint32_t offset, size

# Neighbouring annotations that are looked up through one column, or a single one that is not.
cdef struct Group:
    Annotation* first
    int count
    Remembered* remembered  # This is NULL if the block has the value itself, and not its row.
    size_t mask

cdef struct AnnotationList:
    Ints names
    Ints values
    Ints types
    int field
    bint has_plain_texts  # It has no types, and its names and values are int32 ids.

cdef struct Table:
    int64_t size
    Lookup[MAX_COLUMNS] columns
    int column_count
    Annotation[MAX_ANNOTATIONS] annotations
    int annotation_count
    Group[MAX_ANNOTATIONS] groups
    int group_count
    uint32_t* key_last_used  # Each string id has the number of the last slice with that key.
    AnnotationList[MAX_LISTS] lists
    int list_count
    Ints flow_in
    Ints flow_out
    # Slices of a table are alike, so the last one predicts the bytes that two lengths take.
    size_t packet_length_bytes, event_length_bytes
    Py_ssize_t row_count, next_row
    bint has_gaps  # The rows are not consecutive. Otherwise only the first needs to be listed.
    int64_t[BLOCK_ROWS] rows
    int64_t[BLOCK_ROWS * MAX_COLUMNS] block


cdef inline int value_field(str kind) except -1:
    return {
        "integer": pf.ANNOTATION_INT_VALUE,
        "real": pf.ANNOTATION_DOUBLE_VALUE,
        "address": pf.ANNOTATION_POINTER_VALUE,
        "text": pf.ANNOTATION_STRING_VALUE_IID,
    }[kind]


cdef inline int describe(Table* table, slices) except -1:
    """The table must be zeroed."""
    cdef Annotation* annotation
    cdef Ints names, contents
    if len(slices.annotations) > MAX_ANNOTATIONS or len(slices.lists) > MAX_LISTS:
        raise ValueError("too many annotations")
    table.size = ints_of_size(slices.end, len(slices.start)).size
    table.flow_in, table.flow_out = ints(slices.flow_in), ints(slices.flow_out)
    table.packet_length_bytes = table.event_length_bytes = 1
    out_bounds, in_bounds = slices.flow_out_bounds, slices.flow_in_bounds
    only_flow_in = slices.flow_in[:0] if len(in_bounds) else slices.flow_in
    columns = [(slices.start, None), (slices.end, None), slices.track, slices.name, slices.category]
    for values in (out_bounds, out_bounds[1:], in_bounds, in_bounds[1:], only_flow_in):
        columns.append((values, None))
    for own in slices.lists:
        columns += [(own.begin, None), (own.end, None)]
        names, contents = ints(own.names), ints_of_size(own.values, len(own.names))
        is_plain = own.kind == "text" and not (len(own.types) or names.wide or contents.wide)
        table.lists[table.list_count] = AnnotationList(
            names, contents, ints(own.types), value_field(own.kind), is_plain
        )
        table.list_count += 1
    last_via = None
    for name, kind, (values, via) in slices.annotations:
        annotation = &table.annotations[table.annotation_count]
        annotation.name, annotation.values, annotation.field = name, ints(values), value_field(kind)
        table.annotation_count += 1
        if via is None or via is not last_via:
            columns.append((values if via is None else via, None))
            add_group(table, annotation, 0 if via is None else len(values) + 1)
        table.groups[table.group_count - 1].count += 1
        last_via = via
    for values, via in columns:
        table.columns[table.column_count] = Lookup(
            ints(values), ints(values if via is None else via), via is not None
        )
        table.column_count += 1
    for index in range(BLOCK_ROWS * table.column_count):
        table.block[<int>index] = ABSENT
    return 0


cdef inline int add_group(Table* table, Annotation* first, size_t distinct_rows) except -1:
    cdef Group* group = &table.groups[table.group_count]
    group.first, table.group_count = first, table.group_count + 1
    if distinct_rows:
        group.mask = 1
        while group.mask + 1 < min(distinct_rows, <size_t>MOST_REMEMBERED):
            group.mask = 2 * group.mask + 1
        group.remembered = <Remembered*>zeroed(group.mask + 1, sizeof(Remembered))
        group.remembered[0].row = 1  # A slot that is zeroed would otherwise pass for row 0.
    return 0


cdef inline void tear_down(Table* table) noexcept:
    for index in range(table.group_count):
        release(table.groups[index].remembered)


cdef inline void add_row(Table* table, int64_t row) noexcept nogil:
    table.rows[table.row_count] = row
    table.has_gaps |= row != table.rows[0] + table.row_count
    table.row_count += 1


cdef inline void fill_column(const Table* table, Ints values, int64_t* out) noexcept nogil:
    cdef Py_ssize_t index, first = table.rows[0], count = table.row_count
    if table.has_gaps:
        for index in range(count):
            out[index] = at_or_absent(values, table.rows[index])
    elif first + count > values.size:
        for index in range(count):
            out[index] = at_or_absent(values, first + index)
    else:
        for index in range(count):
            out[index] = at(values, first + index)


cdef inline void fill_block(Table* table) noexcept nogil:
    """Look up the values of `rows`. An empty column stays ABSENT."""
    cdef Lookup column
    cdef int64_t* out
    cdef Py_ssize_t number, index, count = table.row_count
    for number in range(table.column_count):
        column, out = table.columns[number], table.block + number * BLOCK_ROWS
        if column.via.size:
            fill_column(table, column.via, out)
        if column.via.size and column.indirect:
            for index in range(count):
                out[index] = at_or_absent(column.values, out[index])
    table.row_count = table.next_row = table.has_gaps = 0


cdef inline const int64_t* next_row(Table* table) noexcept nogil:
    table.next_row += 1
    return table.block + table.next_row - 1


cdef inline int64_t cell(const int64_t* row, int column) noexcept nogil:
    return row[column * BLOCK_ROWS]
