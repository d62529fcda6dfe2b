# Decode SQLite's records into columns, some hundreds of rows at a time.
#
# A record is a header of serial types, and then the values. A table has few distinct headers, so
# each is parsed once, into a shape. A column is then filled by a loop with no branch on the type.

from cells cimport INTEGER, TEXT, Column, put_integer, put_null, put_real, put_text
from growable cimport release, room, unlikely, zeroed
from ints cimport ABSENT
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from pool cimport intern_text
from variant_memos cimport (
    KEY_BYTES,
    KeyLayout,
    VariantMemos,
    add_integer,
    begin_layout,
    recall,
    set_up_memos,
    tear_down_memos,
)


cdef extern from * nogil:
    """
    static const unsigned char LEADING_BYTES[64] = {[0 ... 31] = 255};
    static const unsigned char NUMBER_WIDTHS[12] = {0, 1, 2, 3, 4, 6, 8, 8};
    """
    const uint8_t[64] LEADING_BYTES  # A mask of n bytes starts at 32 - n.
    const uint8_t[12] NUMBER_WIDTHS  # The index is a serial type.


cdef enum:
    SLACK = KEY_BYTES  # So many bytes may be read past a record's end.
    BATCH_ROWS = 256
    MOST_SHAPES = 4 * BATCH_ROWS
    SHAPE_BITS = 12
    HEADER_WORDS = 4
    MEMO_WORDS = 3
    MEMO_BITS = 10
    FIRST_TEXT_TYPE = 12  # Blobs and texts have this serial type or a higher one.


ctypedef fused Integer:
    int32_t
    int64_t


cdef struct Field:  # This says where rows of one shape have a wanted value.
    uint32_t offset, width, serial_type
    # An integer or a NULL is `big-endian word >> shift & mask | constant`.
    uint8_t shift
    int8_t mask, constant
    uint8_t has_fast_path  # It is such a number among integers, or a short text among texts.


cdef struct Shape:
    uint64_t[HEADER_WORDS] header
    uint64_t least_size  # A record must be so long to hold its wanted values.
    Field* fields
    uint64_t last_batch  # This is the number of the last batch with a row of this shape.
    Py_ssize_t field_count  # A row that is older than an added column has fewer than are wanted.
    KeyLayout key


# Most short texts are repeats, and remembering recent ones beats the pool's lookup.
cdef struct Memo:
    uint64_t[MEMO_WORDS] words
    uint32_t size
    int32_t id


cdef struct Wanted:
    Py_ssize_t position  # This is its place in the record.
    Column* column
    bint repeats  # It gets a row only for a variant that is not remembered.


cdef struct Decoder:
    Wanted* wanted  # These are sorted by position.
    Py_ssize_t wanted_count
    Column* rowid_column
    Column* variant_column  # It gets each row's place in the columns that repeat, if any do.
    VariantMemos variant_memos
    int32_t variant_count
    # These rows wait to be decoded, so their records must stay where they are.
    Py_ssize_t row_count
    const uint8_t* record_of_row[BATCH_ROWS]
    const Field* fields_of_row[BATCH_ROWS]  # These spare the loops over a column one load.
    const Shape* shape_of_row[BATCH_ROWS]
    int64_t[BATCH_ROWS] rowids
    uint64_t batch  # It counts from 1.
    Py_ssize_t batch_shape_count
    const Field* fields_of_batch_shape[BATCH_ROWS]
    Py_ssize_t shape_count
    Shape* shapes
    Field* fields
    Shape* recent_shapes[1 << SHAPE_BITS]
    Memo[1 << MEMO_BITS] memos  # Zeroed, each stands for the empty string, which is id 0.


cdef inline int set_up(Decoder* decoder, Py_ssize_t wanted_count) except -1:
    """The decoder must be zeroed. The caller then fills `wanted`."""
    decoder.wanted_count, decoder.batch = wanted_count, 1
    decoder.wanted = <Wanted*>zeroed(wanted_count, sizeof(Wanted))
    decoder.shapes = <Shape*>zeroed(MOST_SHAPES, sizeof(Shape))
    decoder.fields = <Field*>zeroed(MOST_SHAPES * wanted_count, sizeof(Field))
    return 0


cdef inline int set_up_variants(Decoder* decoder, Column* column) except -1:
    decoder.variant_column = column
    return set_up_memos(&decoder.variant_memos)


cdef inline void tear_down(Decoder* decoder) noexcept:
    tear_down_memos(&decoder.variant_memos)
    release(decoder.wanted)
    release(decoder.shapes)
    release(decoder.fields)


cdef inline uint64_t u64(const uint8_t* p) noexcept nogil:
    # Compilers turn this into one load and a byte swap.
    return (
        <uint64_t>p[0] << 56 | <uint64_t>p[1] << 48 | <uint64_t>p[2] << 40 | <uint64_t>p[3] << 32
        | <uint64_t>p[4] << 24 | <uint64_t>p[5] << 16 | <uint64_t>p[6] << 8 | p[7]
    )


cdef inline uint64_t word_of(const uint8_t* text, size_t size, int index) noexcept nogil:
    """Return a word of the text, with zeros past its end. A mask needs no branch on the size."""
    cdef uint64_t word, mask
    memcpy(&word, text + 8 * index, 8)
    memcpy(&mask, &LEADING_BYTES[32 + 8 * index - size], 8)
    return word & mask


cdef inline const uint8_t* read_varint(const uint8_t* p, uint64_t* result) noexcept nogil:
    cdef uint64_t value = 0
    cdef int index
    for index in range(8):
        value = value << 7 | (p[index] & 0x7F)
        if p[index] < 0x80:
            result[0] = value
            return p + index + 1
    result[0] = value << 8 | p[8]
    return p + 9


cdef inline Shape* shape_of(
    Decoder* decoder, const uint8_t* record, uint64_t size
) noexcept nogil:
    """Return NULL if the header is broken, or a wanted value runs past the record."""
    cdef size_t header_size = record[0]
    if unlikely(not 0 < header_size <= 8 * HEADER_WORDS):
        return parse_shape(decoder, record, size)
    cdef uint64_t a = word_of(record, header_size, 0), b = word_of(record, header_size, 1)
    cdef uint64_t c = 0, d = 0
    if header_size > 16:
        c, d = word_of(record, header_size, 2), word_of(record, header_size, 3)
    cdef Shape** slot = &decoder.recent_shapes[top_bits(a, b, c + 29791 * d, SHAPE_BITS)]
    cdef Shape* shape = slot[0]
    if unlikely(
        shape == NULL
        or (shape.header[0] ^ a) | (shape.header[1] ^ b)
        | (shape.header[2] ^ c) | (shape.header[3] ^ d)
        or shape.least_size > size
    ):
        shape = slot[0] = parse_shape(decoder, record, size)
        if shape != NULL:
            shape.header[0], shape.header[1], shape.header[2], shape.header[3] = a, b, c, d
    return shape


cdef inline size_t top_bits(uint64_t a, uint64_t b, uint64_t c, int bits) noexcept nogil:
    return (a + 31 * b + 961 * c) * 0x9E3779B97F4A7C15ULL >> (64 - bits)


cdef inline Shape* parse_shape(
    Decoder* decoder, const uint8_t* record, uint64_t size
) noexcept nogil:
    cdef uint64_t offset, serial_type, width
    cdef const uint8_t* types = read_varint(record, &offset)
    if not <uint64_t>(types - record) <= offset <= size:
        return NULL
    cdef const uint8_t* types_end = record + offset
    cdef Shape* shape = &decoder.shapes[decoder.shape_count]
    cdef Py_ssize_t position = 0, count = 0
    shape.fields = decoder.fields + decoder.shape_count * decoder.wanted_count
    while count < decoder.wanted_count and types < types_end:
        types = read_varint(types, &serial_type)
        if serial_type < FIRST_TEXT_TYPE:
            width = NUMBER_WIDTHS[serial_type]
        else:
            width = (serial_type - FIRST_TEXT_TYPE) >> 1
        if types > types_end or width > size - offset:
            return NULL
        if position == decoder.wanted[count].position:
            shape.fields[count] = field_of(decoder.wanted[count].column, serial_type, offset, width)
            count += 1
        position, offset = position + 1, offset + width
    shape.field_count, shape.least_size, shape.last_batch = count, offset, 0
    decoder.shape_count += 1
    if decoder.variant_column != NULL:
        lay_out_key(decoder, shape)
    return shape


cdef inline void lay_out_key(Decoder* decoder, Shape* shape) noexcept nogil:
    """Only plain integers are remembered, as every other value must be counted."""
    cdef Py_ssize_t index
    cdef const Field* field
    begin_layout(&shape.key, shape.field_count == decoder.wanted_count)
    for index in range(shape.field_count):
        field = &shape.fields[index]
        if not decoder.wanted[index].repeats:
            continue
        if field.has_fast_path and decoder.wanted[index].column.kind == INTEGER:
            add_integer(&shape.key, field.serial_type, field.offset, field.width)
        else:
            shape.key.is_usable = False


cdef inline Field field_of(
    const Column* column, uint32_t serial_type, uint32_t offset, uint32_t width
) noexcept nogil:
    cdef Field field = Field(offset, width, serial_type, 0, 0, 0, column.kind == INTEGER)
    if serial_type == 0:
        field.constant = ABSENT
    elif serial_type <= 6:
        field.shift, field.mask = 64 - 8 * width, -1
    elif serial_type == 8 or serial_type == 9:
        field.constant = serial_type - 8
    else:
        field.has_fast_path = (
            column.kind == TEXT and serial_type >= FIRST_TEXT_TYPE and width <= 8 * MEMO_WORDS
        )
    return field


cdef inline void add_row(
    Decoder* decoder, const uint8_t* record, Shape* shape, int64_t rowid
) noexcept nogil:
    """The caller must decode the rows once there are BATCH_ROWS."""
    cdef Py_ssize_t row = decoder.row_count
    decoder.record_of_row[row], decoder.fields_of_row[row] = record, shape.fields
    decoder.shape_of_row[row], decoder.rowids[row], decoder.row_count = shape, rowid, row + 1
    if unlikely(shape.last_batch != decoder.batch):
        shape.last_batch = decoder.batch
        decoder.fields_of_batch_shape[decoder.batch_shape_count] = shape.fields
        decoder.batch_shape_count += 1


cdef inline int decode_rows(Decoder* decoder, Py_ssize_t field_count) except -1 nogil:
    """Put the first so many wanted values of each waiting row in their columns."""
    cdef Py_ssize_t index, row
    cdef Column* column
    if not decoder.row_count:
        return 0
    if decoder.rowid_column != NULL and not try_rowids(decoder):
        for row in range(decoder.row_count):
            put_integer(decoder.rowid_column, decoder.rowids[row])
    if decoder.variant_column != NULL:
        put_variants(decoder, field_count)
    for index in range(field_count):
        column = decoder.wanted[index].column
        if decoder.wanted[index].repeats:
            continue
        if column.kind == TEXT:
            put_texts(decoder, index)
        elif column.kind != INTEGER or not try_integers(decoder, index):
            for row in range(decoder.row_count):
                put_value(column, decoder.record_of_row[row], &decoder.fields_of_row[row][index])
    decoder.row_count = decoder.batch_shape_count = 0
    decoder.batch += 1
    return 0


cdef inline int put_variants(Decoder* decoder, Py_ssize_t field_count) except -1 nogil:
    cdef Py_ssize_t index, row, count = decoder.row_count
    cdef int32_t* out = <int32_t*>room(&decoder.variant_column.values, 4 * count)
    cdef const uint8_t* record
    cdef const Shape* shape
    for row in range(count):
        record, shape = decoder.record_of_row[row], decoder.shape_of_row[row]
        out[row] = recall(&decoder.variant_memos, &shape.key, record, decoder.variant_count)
        if unlikely(out[row] == decoder.variant_count):
            decoder.variant_count += 1
            for index in range(field_count):
                if decoder.wanted[index].repeats:
                    put_value(decoder.wanted[index].column, record, &shape.fields[index])
    decoder.variant_column.values.size += 4 * count
    return 0


cdef inline void make_room_for_shapes(Decoder* decoder) noexcept nogil:
    """Each row of the next batch may have a new shape. No row may be waiting."""
    if decoder.shape_count > MOST_SHAPES - BATCH_ROWS:
        decoder.shape_count = 0
        memset(decoder.recent_shapes, 0, sizeof(decoder.recent_shapes))


cdef inline int64_t integer_of(const uint8_t* record, const Field* field) noexcept nogil:
    return <int64_t>u64(record + field.offset) >> field.shift & field.mask | field.constant


cdef inline bint try_rowids(Decoder* decoder) except -1 nogil:
    cdef Column* column = decoder.rowid_column
    cdef Py_ssize_t row, count = decoder.row_count
    if column.kind != INTEGER or column.wide:
        return False
    cdef int64_t first = decoder.rowids[0], last = decoder.rowids[count - 1]  # They rise.
    if <int32_t>first != first or <int32_t>last != last:
        return False
    cdef int32_t* out = <int32_t*>room(&column.values, 4 * count)
    for row in range(count):
        out[row] = <int32_t>decoder.rowids[row]
    column.values.size += 4 * count
    return True


cdef inline bint try_integers(Decoder* decoder, Py_ssize_t index) except -1 nogil:
    """Add nothing unless every value has the fast path, and fits the column as wide as it is."""
    cdef Column* column = decoder.wanted[index].column
    cdef Py_ssize_t shape, size = decoder.row_count * (8 if column.wide else 4)
    cdef Field first = decoder.fields_of_batch_shape[0][index]
    cdef const Field* field
    cdef bint is_uniform = True
    for shape in range(decoder.batch_shape_count):
        field = &decoder.fields_of_batch_shape[shape][index]
        if not field.has_fast_path or field.width > 4 and not column.wide:
            return False
        is_uniform &= field.serial_type == first.serial_type and (
            field.offset == first.offset or not field.width
        )
    cdef uint8_t* out = room(&column.values, size)
    if column.wide:
        fill_integers(<int64_t*>out, decoder, index, is_uniform)
    else:
        fill_integers(<int32_t*>out, decoder, index, is_uniform)
    column.values.size += size
    return True


cdef inline void fill_integers(
    Integer* out, const Decoder* decoder, Py_ssize_t index, bint is_uniform
) noexcept nogil:
    cdef Py_ssize_t row, count = decoder.row_count
    cdef Field field = decoder.fields_of_row[0][index]
    if not is_uniform:
        for row in range(count):
            out[row] = <Integer>integer_of(
                decoder.record_of_row[row], &decoder.fields_of_row[row][index]
            )
    elif field.width:
        for row in range(count):
            out[row] = <Integer>(
                <int64_t>u64(decoder.record_of_row[row] + field.offset) >> field.shift
            )
    else:
        for row in range(count):
            out[row] = field.constant


cdef inline int put_texts(Decoder* decoder, Py_ssize_t index) except -1 nogil:
    """A column of text holds ids, so it is never wide."""
    cdef Column* column = decoder.wanted[index].column
    cdef Py_ssize_t row, count = decoder.row_count
    cdef size_t first = column.values.size
    # The spare bytes keep `put_value` from reallocating `out`.
    cdef int32_t* out = <int32_t*>room(&column.values, 4 * count + 8)
    cdef const Field* field
    for row in range(count):
        field = &decoder.fields_of_row[row][index]
        if unlikely(not field.has_fast_path):
            column.values.size = first + 4 * row
            put_value(column, decoder.record_of_row[row], field)
        else:
            out[row] = remembered_id(
                decoder, column, decoder.record_of_row[row] + field.offset, field.width
            )
    column.values.size = first + 4 * count
    return 0


cdef inline int32_t remembered_id(
    Decoder* decoder, Column* column, const uint8_t* text, uint32_t size
) except -1 nogil:
    cdef uint64_t a = word_of(text, size, 0), b = word_of(text, size, 1), c = word_of(text, size, 2)
    cdef Memo* memo = &decoder.memos[top_bits(a, b, c, MEMO_BITS)]
    if not (memo.size ^ size) | (memo.words[0] ^ a) | (memo.words[1] ^ b) | (memo.words[2] ^ c):
        return memo.id
    cdef int64_t repaired = column.strings.repaired
    cdef int32_t id = intern_text(column.strings, text, size)
    if column.strings.repaired == repaired:  # Each repair is counted.
        memo.words[0], memo.words[1], memo.words[2], memo.size, memo.id = a, b, c, size, id
    return id


cdef inline int put_value(
    Column* column, const uint8_t* record, const Field* field
) except -1 nogil:
    cdef uint64_t bits = u64(record + field.offset)
    cdef double real
    if field.serial_type >= FIRST_TEXT_TYPE:
        return put_text(column, record + field.offset, field.width)
    if field.serial_type == 7:
        memcpy(&real, &bits, 8)
        return put_real(column, real)
    if 1 <= field.serial_type <= 9:
        return put_integer(column, integer_of(record, field))
    return put_null(column)
