"""Many protobuf messages of one type, read a field at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.messages import find_fields, intern_spans
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import ABSENT, Ints
from perfetto_rocm.support.compression import plain_file


class Messages(NamedTuple):
    data: NDArray[np.uint8]
    strings: StringPool
    owners: Ints  # Each is a row of the messages that hold these.
    begins: Ints
    ends: Ints

    @property
    def size(self) -> int:
        return len(self.owners)

    def take(self, rows: Ints | slice) -> "Messages":
        return self._replace(
            owners=self.owners[rows], begins=self.begins[rows], ends=self.ends[rows]
        )

    def children(self, field: int) -> "Messages":
        owners, _, begins, ends = self._find(field)
        return self._replace(owners=owners, begins=begins, ends=ends)

    def given(self, field: int) -> tuple[Ints, Ints]:
        """Return the rows that have this field, and its number in each."""
        return self._find(field)[:2]

    def numbers(self, field: int) -> Ints:
        numbers = np.zeros(self.size, np.int64)
        rows, values = self.given(field)
        numbers[rows] = values
        return numbers

    def texts(self, field: int, default: int = 0) -> Ints:
        ids, found = np.full(self.size, default, np.int32), self.children(field)
        ids[found.owners] = intern_spans(self.data, found.begins, found.ends, self.strings)
        return ids

    def _find(self, field: int) -> tuple[Ints, Ints, Ints, Ints]:
        return find_fields(self.data, self.begins, self.ends, field, self.strings)


def whole_file(path: str) -> Messages:
    with plain_file(path) as plain:
        data = np.fromfile(plain, np.uint8)  # Unlike bytes, an array can spill.
    return Messages(data, StringPool(), *np.array([[ABSENT], [0], [len(data)]]))
