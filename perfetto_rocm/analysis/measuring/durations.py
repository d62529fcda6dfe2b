"""Count, total and exact quantiles of durations by key, in a form that can be added up.

Equal durations are counted, not listed, so memory follows the distinct ones and not the ranks.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from perfetto_rocm._native.joins import gather
from perfetto_rocm.analysis.measuring.workload import rows_of
from perfetto_rocm.model.columns import ABSENT, Ints, absent, is_rising, lexical_order, stable_order

Key = TypeVar("Key", bound=Hashable)
Wider = TypeVar("Wider", bound=Hashable)


class Spread(NamedTuple):
    count: int  # type: ignore[assignment]
    total: int
    quantiles: list[float]


class Histogram(NamedTuple):
    row: Ints
    value: Ints
    times: Ints


class Durations(Generic[Key]):
    def __init__(self) -> None:
        self.rows: dict[Key, int] = {}
        self._parts: list[Histogram] = []  # Each is sorted, and has no pair twice.

    def rows_of(self, keys: Iterable[Key]) -> Ints:
        return rows_of(self.rows, keys)

    def add(self, keys: Iterable[Key], groups: Ints, values: Ints) -> "Durations[Key]":
        """Count `values[i]` under `keys[groups[i]]`, and skip it if its group is ABSENT."""
        rows, is_kept = self.rows_of(keys), groups != ABSENT
        if not is_kept.all():
            groups, values = groups[is_kept], values[is_kept]
        self._append(_counted(gather(rows, groups), values, None))
        return self

    def merge(self, other: "Durations[Key]") -> None:
        self._take_in(other, self.rows_of(other.rows))

    def regrouped(self, key_of: Callable[[Key], Wider]) -> "Durations[Wider]":
        """Return the same durations under keys that several of these may share."""
        found = Durations[Wider]()
        found._take_in(self, found.rows_of(map(key_of, self.rows)))
        return found

    def _take_in(self, other: "Durations[Any]", rows: Ints) -> None:
        is_sorted = is_rising(rows)
        for part in other._parts:
            part = part._replace(row=gather(rows, part.row))
            self._append(part if is_sorted else _counted(*part))

    def spreads(self, levels: Sequence[float]) -> dict[Key, Spread]:
        """Return the spread of each key that has values. Quantiles are interpolated linearly."""
        rows, values, times = self._whole()
        firsts = np.flatnonzero(np.diff(rows, prepend=ABSENT))
        ends = np.cumsum(times, dtype=np.int64)
        counts = np.add.reduceat(times, firsts, dtype=np.int64)
        places, before = np.outer(counts - 1, levels), (ends - times)[firsts, None]
        below, above = (
            values[ends.searchsorted(before + whole(places).astype(np.int64), "right")]
            for whole in (np.floor, np.ceil)
        )
        fits = (values * times.astype(float)).sum() < 2**62
        totals = np.add.reduceat(values.astype(np.int64 if fits else object) * times, firsts)
        columns = (rows[firsts], counts, totals, below + (above - below) * (places % 1))
        keys, found = list(self.rows), zip(*(column.tolist() for column in columns), strict=True)
        return {keys[row]: Spread(*figures) for row, *figures in found}

    def _append(self, part: Histogram) -> None:
        self._parts.append(part)
        if sum(len(part.row) for part in self._parts) > 2 * len(self._parts[0].row):
            self._whole()

    def _whole(self) -> Histogram:
        if len(self._parts) != 1:
            parts = [Histogram(absent(0), absent(0), absent(0)), *self._parts]
            self._parts = [_counted(*map(np.concatenate, zip(*parts, strict=True)))]
        return self._parts[0]


def _counted(rows: Ints, values: Ints, times: Ints | None) -> Histogram:
    """Neither rows nor values are negative."""
    bits = int(values.max(initial=0)).bit_length()
    is_first = np.ones(len(rows), bool)
    if bits + int(rows.max(initial=0)).bit_length() >= 63:
        order = lexical_order((values, rows))
        rows, values = rows[order], values[order]
        is_first[1:] = (rows[1:] != rows[:-1]) | (values[1:] != values[:-1])
        rows, values = rows[is_first], values[is_first]
    else:  # One plain sort is ten times faster.
        keys = rows.astype(np.int64)
        keys <<= bits
        keys |= values
        if times is None:
            keys.sort()
        else:
            keys = keys[order := stable_order(keys)]
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        keys = keys[is_first]
        rows, values = (keys >> bits).astype(np.int32), keys & ((1 << bits) - 1)
    firsts = np.flatnonzero(is_first)
    if times is None:
        return Histogram(rows, values, np.diff(firsts, append=len(is_first)))
    return Histogram(rows, values, np.add.reduceat(times[order], firsts, dtype=np.int64))
