"""Walk the b-tree of one SQLite rowid table into columns ("Database File Format", sqlite.org).

The file is untrusted: every offset is checked. Pages come by pread, so a file that shrinks
is an error and not a signal.
"""

cimport cython
cimport records
from cells cimport REAL, Column, column_of
from cpython.exc cimport PyErr_CheckSignals
from growable cimport Bytes, append, release, room, set_capacity, unlikely
from ints cimport ABSENT, Ints, at_or_absent, ints
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport strerror
from pool cimport LONGEST_TEXT, refuse_long_text
from records cimport BATCH_ROWS, SLACK, Decoder, Shape, Wanted, read_varint

from posix.unistd cimport pread


cdef enum:
    INTERIOR = 0x05
    LEAF = 0x0D
    FILE_HEADER = 100
    MAX_DEPTH = 24  # SQLite itself stops at 20.
    BATCH_BYTES = 131072  # Neighbouring pages come in one read.
    REPORT_BYTES = 8388608


class DamagedPage(Exception):
    pass


cdef int damaged(const char* what, int64_t page) except -1 with gil:
    raise DamagedPage(f"page {page} {what.decode()}")


cdef int read_failed(int code) except -1 with gil:
    if code == EINTR:
        return PyErr_CheckSignals()
    raise OSError(code, strerror(code).decode())


cdef inline int64_t u16(const uint8_t* p) noexcept nogil:
    return p[0] << 8 | p[1]


cdef inline int64_t u32(const uint8_t* p) noexcept nogil:
    return u16(p) << 16 | u16(p + 2)


@cython.final
cdef class TableWalker:
    cdef int fd, wal_fd
    cdef Ints wal_offsets
    cdef int64_t page_size, usable, page_count, pages_seen, unreported, last_rowid
    cdef bint has_rows
    cdef int64_t expected_rows  # This is 0 once the columns have room for them.
    cdef Bytes[MAX_DEPTH] batches
    cdef Bytes payload, overflow
    cdef Decoder decoder
    cdef dict builders, defaults
    cdef object default_of, report

    def __cinit__(self, layout, columns, default_of, report):
        cdef dict builders = columns.stored
        self.fd, self.page_size, self.usable, self.page_count = layout[:4]
        self.wal_fd = layout.wal.fd if layout.wal else ABSENT
        self.wal_offsets = ints(layout.wal_offsets)
        if not 480 <= self.usable <= self.page_size <= 65536:
            raise DamagedPage("page 1 gives an impossible page size")
        self.builders, self.defaults = builders, {}
        self.default_of, self.report = default_of, report
        records.set_up(&self.decoder, len(builders))
        for index, position in enumerate(sorted(builders)):
            self.decoder.wanted[<size_t>index] = Wanted(
                position, column_of(builders[position]), position in columns.repeating
            )
        if columns.rowids is not None:
            self.decoder.rowid_column = column_of(columns.rowids)
        if columns.repeating:
            records.set_up_variants(&self.decoder, column_of(columns.variant))

    def __dealloc__(self):
        for depth in range(MAX_DEPTH):
            release(self.batches[depth].data)
        release(self.payload.data)
        release(self.overflow.data)
        records.tear_down(&self.decoder)

    cdef const uint8_t* read_pages(
        self, Bytes* into, int64_t first, int64_t count
    ) except NULL nogil:
        cdef int64_t page = first, end = first + count, offset, run
        if first < 1 or end - 1 > self.page_count:
            damaged("is outside the file", first)
        cdef uint8_t* data = room(into, count * self.page_size + SLACK)
        while page < end:
            offset, run = at_or_absent(self.wal_offsets, page), 1
            if offset != ABSENT:
                self.read_run(self.wal_fd, offset, data, page, 1)
            else:
                while page + run < end and at_or_absent(self.wal_offsets, page + run) == ABSENT:
                    run += 1
                self.read_run(self.fd, (page - 1) * self.page_size, data, page, run)
            page, data = page + run, data + run * self.page_size
        return into.data + into.size

    cdef int read_run(
        self, int fd, int64_t offset, uint8_t* data, int64_t first, int64_t count
    ) except -1 nogil:
        cdef int64_t size = count * self.page_size, done = 0, got
        while done < size:
            got = pread(fd, data + done, size - done, offset + done)
            if got > 0:
                done += got
            elif got == 0:
                damaged("vanished while it was read", first + done // self.page_size)
            else:
                read_failed(errno)
        return 0

    cdef int64_t estimate_rows(self, int64_t root) except -1 nogil:
        """Rowids rarely have gaps. If they do, the tree's fan-out and the file's size bound it."""
        cdef int64_t fan_out = 1, ignored = 1
        cdef uint64_t first = self.edge_rowid(root, False, &fan_out)
        fan_out = min(fan_out, self.page_count * self.usable // (4 * self.decoder.wanted_count + 4))
        return min(<uint64_t>fan_out, self.edge_rowid(root, True, &ignored) - first + 1)

    cdef uint64_t edge_rowid(self, int64_t number, bint last, int64_t* rows) except? 0 nogil:
        """Go down one side of the tree, and multiply `rows` by the width of each page on the way.

        It gives up on a damaged page, which the walk then reports.
        """
        cdef const uint8_t* page
        cdef const uint8_t* header
        cdef int64_t cells, offset
        cdef uint64_t size, rowid
        for _ in range(MAX_DEPTH):
            page = self.read_pages(&self.overflow, number, 1)
            header = page + (FILE_HEADER if number == 1 else 0)
            cells = u16(header + 3)
            if not 0 < cells <= (self.usable - FILE_HEADER - 12) // 2:
                break
            if header[0] == LEAF:
                offset = min(u16(header + 8 + 2 * (cells - 1) * last), self.usable)
                read_varint(read_varint(page + offset, &size), &rowid)
                rows[0] *= cells
                return rowid
            if header[0] != INTERIOR or u16(header + 12) > self.usable - 4:
                break
            rows[0] = min(rows[0] * (cells + 1), self.page_count)
            number = child(page, header, cells, cells * last)
        rows[0] = 0
        return 0

    cdef int count_page(self, int64_t number) except -1 nogil:
        self.pages_seen += 1
        if self.pages_seen > self.page_count:
            damaged("is part of a cycle", number)
        self.unreported += self.page_size
        if self.unreported >= REPORT_BYTES:
            self.report_progress()
        return 0

    cdef int report_progress(self) except -1 with gil:
        PyErr_CheckSignals()
        self.report(self.unreported)
        self.unreported = 0
        return 0

    cdef int visit(self, const uint8_t* page, int64_t number, int depth) except -1 nogil:
        cdef const uint8_t* header = page + (FILE_HEADER if number == 1 else 0)
        cdef const uint8_t* pointers = header + (8 if header[0] == LEAF else 12)
        cdef int64_t cells = u16(header + 3), index, offset
        cdef int64_t content = pointers - page + 2 * cells
        self.count_page(number)
        if header[0] != LEAF and header[0] != INTERIOR:
            damaged("is not a table page", number)
        if content > self.usable:
            damaged("has more cells than fit", number)
        for index in range(cells):
            offset = u16(pointers + 2 * index)
            if not content <= offset <= self.usable - 4:
                damaged("has a cell outside it", number)
            if header[0] == LEAF:
                self.read_cell(page + offset, page + self.usable, number)
        if header[0] == INTERIOR:
            if depth + 1 == MAX_DEPTH:
                damaged("is part of a cycle", number)
            self.visit_children(page, header, cells, depth + 1)
        return 0

    cdef int visit_children(
        self, const uint8_t* page, const uint8_t* header, int64_t cells, int depth
    ) except -1 nogil:
        cdef int64_t index = 0, first, count, step
        cdef const uint8_t* batch
        while index <= cells:
            first = child(page, header, cells, index)
            count = 1
            while (
                index + count <= cells
                and count * self.page_size < BATCH_BYTES
                and child(page, header, cells, index + count) == first + count
            ):
                count += 1
            batch = self.read_pages(&self.batches[depth], first, count)
            for step in range(count):
                self.visit(batch + step * self.page_size, first + step, depth)
            self.decode_rows()  # The next read overwrites their records.
            index += count
        return 0

    cdef inline int read_cell(
        self, const uint8_t* cell, const uint8_t* page_end, int64_t number
    ) except -1 nogil:
        cdef uint64_t size, rowid
        cell = read_varint(read_varint(cell, &size), &rowid)
        if self.has_rows and <int64_t>rowid <= self.last_rowid:
            damaged("has rows out of order", number)
        self.has_rows, self.last_rowid = True, <int64_t>rowid
        cdef bint overflows = size > <uint64_t>(self.usable - 35)
        if unlikely(overflows):
            cell = self.join_overflow(cell, page_end, size, number)
        elif <int64_t>size > page_end - cell:
            damaged("has a row that runs past it", number)
        cdef Shape* shape = records.shape_of(&self.decoder, cell, size)
        if unlikely(shape == NULL):
            damaged("has a broken header, or a value that runs past its row", number)
        if unlikely(shape.field_count < self.decoder.wanted_count):
            return self.read_short_row(cell, shape)
        records.add_row(&self.decoder, cell, shape, self.last_rowid)
        if unlikely(overflows or self.decoder.row_count == BATCH_ROWS):
            self.decode_rows()
        return 0

    cdef int decode_rows(self) except -1 nogil:
        records.decode_rows(&self.decoder, self.decoder.wanted_count)
        records.make_room_for_shapes(&self.decoder)
        if unlikely(self.expected_rows):
            self.reserve()
        return 0

    cdef int reserve(self) except -1 nogil:
        """Columns that grow are copied, and leave holes. The first rows have shown their widths."""
        cdef Py_ssize_t index, rows = self.expected_rows + BATCH_ROWS
        reserve_rows(self.decoder.rowid_column, rows)
        reserve_rows(self.decoder.variant_column, rows)
        for index in range(self.decoder.wanted_count):
            if not self.decoder.wanted[index].repeats:
                reserve_rows(self.decoder.wanted[index].column, rows)
        self.expected_rows = 0
        return 0

    cdef int read_short_row(self, const uint8_t* record, Shape* shape) except -1 nogil:
        records.decode_rows(&self.decoder, self.decoder.wanted_count)
        records.add_row(&self.decoder, record, shape, self.last_rowid)
        records.decode_rows(&self.decoder, shape.field_count)
        self.put_defaults(self.decoder.wanted[shape.field_count].position)
        records.make_room_for_shapes(&self.decoder)
        return 0

    cdef const uint8_t* join_overflow(
        self, const uint8_t* cell, const uint8_t* page_end, uint64_t size, int64_t number
    ) except NULL nogil:
        if size > <uint64_t>(self.page_count * self.usable):
            damaged("has a row larger than the file", number)
        if size > 2 * LONGEST_TEXT:
            refuse_long_text()
        cdef int64_t least = (self.usable - 12) * 32 // 255 - 23
        cdef int64_t local = least + (<int64_t>size - least) % (self.usable - 4)
        if local > self.usable - 35:
            local = least
        if local + 4 > page_end - cell:
            damaged("has a row that runs past it", number)
        cdef int64_t following = u32(cell + local)
        cdef const uint8_t* page
        self.payload.size = 0
        append(&self.payload, cell, local)
        while self.payload.size < size:
            page = self.read_pages(&self.overflow, following, 1)
            self.count_page(following)
            append(&self.payload, page + 4, min(size - self.payload.size, <size_t>self.usable - 4))
            following = u32(page)
        room(&self.payload, SLACK)
        return self.payload.data

    cdef int put_defaults(self, Py_ssize_t first_missing) except -1 with gil:
        # The row is older than ALTER TABLE ADD COLUMN. SQLite says once what it reads there.
        for position, builder in self.builders.items():
            if position >= first_missing:
                if position not in self.defaults:
                    self.defaults[position] = (self.default_of(position, self.last_rowid),)
                builder.extend(self.defaults[position])
        return 0


cdef int reserve_rows(Column* column, size_t rows) except -1 nogil:
    if column == NULL:
        return 0
    cdef size_t size = rows * (8 if column.wide or column.kind == REAL else 4)
    return set_capacity(&column.values, max(size, column.values.capacity))


cdef inline int64_t child(
    const uint8_t* page, const uint8_t* header, int64_t cells, int64_t index
) noexcept nogil:
    return u32(header + 8 if index == cells else page + u16(header + 12 + 2 * index))


def walk_table(layout, int64_t root, columns, default_of, report):
    cdef TableWalker walker = TableWalker(layout, columns, default_of, report)
    with nogil:
        walker.expected_rows = walker.estimate_rows(root)
        walker.visit(walker.read_pages(&walker.batches[0], root, 1), root, 0)
        walker.decode_rows()
    walker.report_progress()
