"""Read a table's columns from its pages: in one walk, or in parts on several threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from perfetto_rocm._native.builder import ColumnBuilder
from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm._native.pages import estimate_rows, find_leaves, walk_leaves
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Columns, Ints
from perfetto_rocm.model.variants import VARIANT
from perfetto_rocm.sources.sqlite.page_layout import DamagedPage, PageLayout, WantedColumns
from perfetto_rocm.sources.sqlite.values import Builders, Filled, Kind, Value, finished
from perfetto_rocm.support.cores import THREADS, in_order
from perfetto_rocm.support.progress import Advance

# A part's columns are still in the cache when they are appended. This is a multiple of the bytes
# that pages.pyx reads at once, so that parts number their strings as one walk does.
PART_BYTES = 8 << 20


class Part(NamedTuple):
    builders: Builders
    strings: StringPool
    rowids: range
    size: int  # So many bytes were read.


class TableWalk(NamedTuple):
    layout: PageLayout
    root: int
    kinds: Mapping[str, Kind]
    positions: Mapping[str, int]  # A column that has no position in the record is the rowid.
    repeating: set[str]  # These columns get a row for each variant.
    default_of: Callable[[int, int], Value]

    def read(self, strings: StringPool, advance: Advance) -> Filled:
        leaves, builders = find_leaves(self.layout, self.root), self._builders(strings)
        per_part = max(PART_BYTES // self.layout.page_size, 1)
        if THREADS.get() == 1 or len(leaves) <= per_part:
            self._walk(leaves, builders, advance)
            return finished(builders)
        parts = (leaves[first : first + per_part] for first in range(0, len(leaves), per_part))
        rows = estimate_rows(self.layout, leaves, len(self.positions))
        with closing(in_order(partial(self._read_part, own) for own in parts)) as results:
            for part in self._checked(results):
                self._append(part, builders, strings, rows)
                advance(part.size)
        filled = finished(builders)
        if self.repeating:
            self._join_equal_variants(filled.columns)
        return filled

    def _builders(self, strings: StringPool) -> Builders:
        kinds: dict[str, Kind] = {VARIANT: "integer"} if self.repeating else {}
        return {
            name: ColumnBuilder(kind, strings) for name, kind in {**self.kinds, **kinds}.items()
        }

    def _walk(self, leaves: Ints, builders: Builders, advance: Advance) -> range:
        wanted = WantedColumns(
            {position: builders[name] for name, position in self.positions.items()},
            next((builders[name] for name in self.kinds if name not in self.positions), None),
            {self.positions[name] for name in self.repeating},
            builders.get(VARIANT),
        )
        return walk_leaves(self.layout, leaves, wanted, self.default_of, advance)

    def _read_part(self, leaves: Ints) -> Part:
        strings, sizes = StringPool(), list[int]()
        builders = self._builders(strings)
        return Part(builders, strings, self._walk(leaves, builders, sizes.append), sum(sizes))

    def _checked(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Make the checks between parts that one walk makes between its pages."""
        past, size = -(2**63), 0
        for part in parts:
            if part.rowids and part.rowids.start < past:
                raise DamagedPage(f"the table at page {self.root} has rows out of order")
            past, size = part.rowids.stop if part.rowids else past, size + part.size
            if size > self.layout.page_count * self.layout.page_size:
                raise DamagedPage(f"the table at page {self.root} has a cycle")
            yield part

    def _append(self, part: Part, builders: Builders, strings: StringPool, rows: int) -> None:
        string_ids = strings.absorb(part.strings)
        new_ids = {name: string_ids for name, kind in self.kinds.items() if kind == "text"}
        if self.repeating:
            name = min(self.repeating)  # Any of them has a row for each variant.
            new_ids[VARIANT] = len(builders[name]) + np.arange(len(part.builders[name]))
        for name, builder in builders.items():
            builder.append(
                part.builders[name], new_ids.get(name), rows * (name not in self.repeating)
            )

    def _join_equal_variants(self, columns: Columns) -> None:
        """Parts number their variants separately, so merge the duplicates."""
        codes, first_rows = factorize(*(columns[name] for name in sorted(self.repeating)))
        columns |= {name: columns[name][first_rows] for name in self.repeating}
        columns[VARIANT] = gather(codes, columns[VARIANT])
