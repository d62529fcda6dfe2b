"""Walk the b-tree of one SQLite rowid table into columns ("Database File Format", sqlite.org).

The file is untrusted: every offset is checked.
"""

cimport cython
cimport records
from cells cimport column_of, reserve_rows
from cpython.exc cimport PyErr_CheckSignals
from growable cimport Bytes, append, release, room, unlikely
from ints cimport Ints, at, ints, store
from libc.stdint cimport int64_t, uint8_t, uint64_t
from page_file cimport PageFile, damaged, file_of, read_pages
from pool cimport LONGEST_TEXT, refuse_long_text
from records cimport BATCH_ROWS, SLACK, Decoder, Shape, Wanted, read_varint

import numpy as np


cdef enum:
    INTERIOR = 0x05
    LEAF = 0x0D
    FILE_HEADER = 100
    MAX_DEPTH = 24  # SQLite itself stops at 20.
    BATCH_BYTES = 131072  # Neighbouring pages come in one read.
    REPORT_BYTES = 8388608


cdef struct Page:
    const uint8_t* start
    const uint8_t* header
    const uint8_t* pointers
    int64_t number, cells


cdef inline int64_t u16(const uint8_t* p) noexcept nogil:
    return p[0] << 8 | p[1]


cdef inline int64_t u32(const uint8_t* p) noexcept nogil:
    return u16(p) << 16 | u16(p + 2)


cdef inline int open_page(
    Page* page, const PageFile* file, const uint8_t* start, int64_t number
) except -1 nogil:
    cdef const uint8_t* header = start + (FILE_HEADER if number == 1 else 0)
    cdef const uint8_t* pointers = header + (8 if header[0] == LEAF else 12)
    if header[0] != LEAF and header[0] != INTERIOR:
        damaged("is not a table page", number)
    if pointers - start + 2 * u16(header + 3) > file.usable:
        damaged("has more cells than fit", number)
    page[0] = Page(start, header, pointers, number, u16(header + 3))
    return 0


cdef inline const uint8_t* cell_of(
    const PageFile* file, Page page, int64_t index
) except NULL nogil:
    cdef int64_t offset = u16(page.pointers + 2 * index)
    if not page.pointers - page.start + 2 * page.cells <= offset <= file.usable - 4:
        damaged("has a cell outside it", page.number)
    return page.start + offset


cdef inline int require_type(Page page, int type) except -1 nogil:
    if page.header[0] != type:  # All leaves of a b-tree are equally deep.
        damaged("is at the wrong depth of its table", page.number)
    return 0


@cython.final
cdef class PageReader:
    cdef PageFile file
    cdef Bytes buffer

    def __cinit__(self, layout):
        self.file = file_of(layout)

    def __dealloc__(self):
        release(self.buffer.data)

    cdef Page read(self, int64_t number) except *:
        cdef Page page
        open_page(&page, &self.file, read_pages(&self.file, &self.buffer, number, 1), number)
        return page

    cdef object children_of(self, parents):
        cdef Page page
        cdef Ints out
        cdef int64_t index, count = 0
        found = []
        for number in parents.tolist():
            page = self.read(number)
            require_type(page, INTERIOR)
            count += page.cells + 1
            if count > self.file.page_count:
                damaged("is part of a cycle", number)
            found.append(np.empty(page.cells + 1, np.int64))
            out = ints(found[-1])
            for index in range(page.cells):
                store(out, index, u32(cell_of(&self.file, page, index)))
            store(out, page.cells, u32(page.header + 8))
        return np.concatenate(found)

    cdef tuple edge_of(self, int64_t number, bint is_last):
        """Return the page's count of rows, and its first or last rowid."""
        cdef Page page = self.read(number)
        cdef uint64_t size, rowid = 0
        if page.cells:
            read_varint(
                read_varint(cell_of(&self.file, page, (page.cells - 1) * is_last), &size), &rowid
            )
        return page.cells, <int64_t>rowid


def find_leaves(layout, int64_t root):
    cdef PageReader reader = PageReader(layout)
    level = np.array([root], np.int64)
    for _ in range(MAX_DEPTH):
        if reader.read(level[0]).header[0] == LEAF:
            return level
        level = reader.children_of(level)
    damaged("is part of a cycle", root)


def estimate_rows(layout, leaves, int64_t column_count):
    cdef PageReader reader = PageReader(layout)
    first_rows, first = reader.edge_of(leaves[0], False)
    last_rows, last = reader.edge_of(leaves[-1], True)
    # Rowids rarely have gaps. If they do, the rows on a page bound the count.
    per_page = min(2 * max(first_rows, last_rows), reader.file.usable // (2 * column_count + 4))
    return max(min(last - first + 1, len(leaves) * per_page), 0)


@cython.final
cdef class TableWalker:
    cdef PageFile file
    cdef int64_t pages_seen, unreported, first_rowid, last_rowid
    cdef bint has_rows
    cdef int64_t expected_rows  # This is 0 once the columns have room for them.
    cdef Bytes batch, payload, overflow
    cdef Decoder decoder
    cdef dict builders, defaults
    cdef object default_of, report

    def __cinit__(self, layout, columns, default_of, report):
        cdef dict builders = columns.stored
        self.file = file_of(layout)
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
        release(self.batch.data)
        release(self.payload.data)
        release(self.overflow.data)
        records.tear_down(&self.decoder)

    cdef int count_page(self, int64_t number) except -1 nogil:
        self.pages_seen += 1
        if self.pages_seen > self.file.page_count:
            damaged("is part of a cycle", number)
        self.unreported += self.file.page_size
        if self.unreported >= REPORT_BYTES:
            self.report_progress()
        return 0

    cdef int report_progress(self) except -1 with gil:
        PyErr_CheckSignals()
        self.report(self.unreported)
        self.unreported = 0
        return 0

    cdef int walk(self, Ints leaves) except -1 nogil:
        cdef int64_t index = 0, first, count, step, size = self.file.page_size
        cdef const uint8_t* batch
        while index < leaves.size:
            first, count = at(leaves, index), 1
            # Batches end at the same leaves wherever a walk begins, so strings get the same ids.
            while (
                index + count < leaves.size
                and (index + count) * size % BATCH_BYTES
                and at(leaves, index + count) == first + count
            ):
                count += 1
            batch = read_pages(&self.file, &self.batch, first, count)
            for step in range(count):
                self.read_leaf(batch + step * size, first + step)
            self.decode_rows()  # The next read overwrites their records.
            index += count
        return 0

    cdef int read_leaf(self, const uint8_t* start, int64_t number) except -1 nogil:
        cdef PageFile file = self.file
        cdef Page page
        cdef int64_t index
        self.count_page(number)
        open_page(&page, &file, start, number)
        require_type(page, LEAF)
        for index in range(page.cells):
            self.read_cell(cell_of(&file, page, index), start + file.usable, number)
        return 0

    cdef inline int read_cell(
        self, const uint8_t* cell, const uint8_t* page_end, int64_t number
    ) except -1 nogil:
        cdef uint64_t size, rowid
        cell = read_varint(read_varint(cell, &size), &rowid)
        if unlikely(not self.has_rows):
            self.has_rows, self.first_rowid = True, <int64_t>rowid
        elif <int64_t>rowid <= self.last_rowid:
            damaged("has rows out of order", number)
        self.last_rowid = <int64_t>rowid
        cdef bint overflows = size > <uint64_t>(self.file.usable - 35)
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
        if size > <uint64_t>(self.file.page_count * self.file.usable):
            damaged("has a row larger than the file", number)
        if size > 2 * LONGEST_TEXT:
            refuse_long_text()
        cdef int64_t least = (self.file.usable - 12) * 32 // 255 - 23
        cdef int64_t local = least + (<int64_t>size - least) % (self.file.usable - 4)
        if local > self.file.usable - 35:
            local = least
        if local + 4 > page_end - cell:
            damaged("has a row that runs past it", number)
        cdef int64_t following = u32(cell + local)
        cdef const uint8_t* page
        self.payload.size = 0
        append(&self.payload, cell, local)
        while self.payload.size < size:
            page = read_pages(&self.file, &self.overflow, following, 1)
            self.count_page(following)
            local = min(size - self.payload.size, <size_t>self.file.usable - 4)
            append(&self.payload, page + 4, local)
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


def walk_leaves(layout, leaves, columns, default_of, report):
    cdef TableWalker walker = TableWalker(layout, columns, default_of, report)
    cdef Ints pages = ints(leaves)
    walker.expected_rows = estimate_rows(layout, leaves, len(columns.stored))
    with nogil:
        walker.walk(pages)
    walker.report_progress()
    return range(walker.first_rowid, <object>walker.last_rowid + walker.has_rows)
