"""The summary's table of steps, whose rows are made only as they are read.

A large job has millions, and a row takes 1,200 bytes as a dict but about 20 as it is kept here.
"""

import pickle
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from heapq import merge
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from perfetto_rocm.analysis.measuring.rows import Place
from perfetto_rocm.analysis.measuring.views import Row
from perfetto_rocm.model.columns import Ints, absent, stable_order
from perfetto_rocm.support.json_data import LongTable

PARTS = {
    "compute_ns": "compute",
    "exposed_collective_ns": "exposed communication",
    "exposed_copy_ns": "exposed copies",
    "idle_ns": "idle",
}
KEYS = ("start_ns", "end_ns", "span_ns", *PARTS, "unusual_ns", "unusual_part")
PART_NAMES = [key.removesuffix("_ns") for key in PARTS]
BLOCK_ROWS = 128  # `by_step` has a block of every GPU unpacked at once.


class Block(NamedTuple):
    """Some steps of one GPU. They are bytes, as a result must not hold arrays that may spill."""

    place: Place
    first_row: int  # This counts through the whole table.
    first_number: int
    packed: bytes

    def unpacked(self) -> tuple[list[str], Ints]:
        names, figures = pickle.loads(zlib.decompress(self.packed))
        return names, np.frombuffer(figures, np.int64).reshape(len(KEYS), -1).T

    def rows(self, chosen: slice = slice(None)) -> Iterator[Row]:
        names, figures = self.unpacked()
        for index in range(len(names))[chosen]:
            row = {**self.place, "name": names[index], "number": self.first_number + index}
            row.update(zip(KEYS, values := figures[index].tolist(), strict=True))
            row["unusual_part"] = PART_NAMES[values[-1]] if row["unusual_ns"] else None
            yield row


class StepRows(LongTable):
    def __init__(self) -> None:
        self._gpus: list[list[Block]] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        return _rows(list(chain(*self._gpus)))

    def add(self, place: Place, names: list[str], figures: Ints) -> None:
        """Add one GPU's steps. `figures` has a row for each of KEYS; the last indexes PARTS."""
        blocks = []
        for first in range(0, len(names), BLOCK_ROWS):
            own = slice(first, first + BLOCK_ROWS)
            data = pickle.dumps((names[own], figures[:, own].astype(np.int64).tobytes()))
            blocks.append(Block(place, self._count + first, first + 1, zlib.compress(data, 1)))
        self._gpus.append(blocks)
        self._count += len(names)

    def extend(self, other: "StepRows") -> None:
        self._gpus += (
            [block._replace(first_row=self._count + block.first_row) for block in blocks]
            for blocks in other._gpus
        )
        self._count += other._count

    def totals(self, gpu: str) -> dict[str, int]:
        """Return the time in the steps of the GPUs with this label, and its parts."""
        blocks = (block for block in chain(*self._gpus) if block.place["gpu"] == gpu)
        keys = slice(KEYS.index("span_ns"), KEYS.index("unusual_ns"))
        sums = np.zeros(len(KEYS[keys]), np.int64)
        for block in blocks:
            sums += block.unpacked()[1][:, keys].sum(axis=0)
        return dict(zip(KEYS[keys], sums.tolist(), strict=True))

    def unusual_first(self) -> Iterator[Row]:
        """Yield the unusual steps, the furthest from their median first, and then the others."""
        blocks, rows, excesses = list(chain(*self._gpus)), [absent(0)], [absent(0)]
        for block in blocks:
            excess = block.unpacked()[1][:, KEYS.index("unusual_ns")]
            if len(found := np.flatnonzero(excess)):
                rows.append(block.first_row + found)
                excesses.append(-abs(excess[found]))
        for row in np.concatenate(rows)[stable_order(np.concatenate(excesses))]:
            block = blocks[bisect_right(blocks, row, key=attrgetter("first_row")) - 1]
            yield from block.rows(slice(row - block.first_row, row - block.first_row + 1))
        yield from (row for row in self if not row["unusual_ns"])

    def at(self, process: Row, time: int) -> Row | None:
        """Return the first step that is under way then, in the process that this row names."""
        for block in chain(*self._gpus):
            if all(block.place.get(key) == process[key] for key in ("host", "pid", "rank")):
                starts, ends = block.unpacked()[1].T[:2]
                for index in np.flatnonzero((starts <= time) & (time < ends)):
                    return next(block.rows(slice(index, index + 1)))
        return None

    def step_count(self) -> int:
        """Return how many lists `by_step` yields."""
        blocks = sorted(chain(*self._gpus), key=(key := attrgetter("first_number")))
        return sum(
            len({step for block in alike for step in enumerate(block.unpacked()[0])})
            for _, alike in groupby(blocks, key)
        )

    def by_step(self) -> Iterator[list[Row]]:
        """Yield the rows of all GPUs for each number and name of a step, in their order."""
        key = itemgetter("number", "name")
        return (list(rows) for _, rows in groupby(merge(*map(_rows, self._gpus), key=key), key))


def _rows(blocks: list[Block]) -> Iterator[Row]:
    return chain.from_iterable(map(Block.rows, blocks))
