"""Keep columns whose values come in few combinations as a small table of those: the variants.

A kernel is launched thousands of times with the same GPU, stream, grid and so on. So each row has
only the number of its variant, in place of a dozen columns.
"""

import numpy as np

from perfetto_rocm._native.joins import factorize, gather
from perfetto_rocm.model.columns import Columns, Ints

VARIANT = "variant"  # The column of this name has each row's place among the variants.


class VariantFinder:
    """It takes rows some at a time, so that their columns are never in memory whole."""

    def __init__(self) -> None:
        self._codes: list[Ints] = []
        self._distinct: list[Columns] = []

    def add(self, columns: Columns) -> None:
        codes, firsts = factorize(*columns.values())
        self._codes.append(codes)
        self._distinct.append({name: column[firsts] for name, column in columns.items()})

    def finish(self) -> tuple[Ints, Columns]:
        """Return each row's variant, and the variants in order of arrival. Call `add` first."""
        parts, names = self._distinct, list(self._distinct[0])
        joined = {name: np.concatenate([part[name] for part in parts]) for name in names}
        numbers, firsts = factorize(*joined.values())
        variant, row, place = np.empty(sum(map(len, self._codes)), np.int32), 0, 0
        for codes, part in zip(self._codes, parts, strict=True):
            variant[row : row + len(codes)] = gather(numbers[place:], codes)
            row, place = row + len(codes), place + len(part[names[0]])
        return variant, {name: column[firsts] for name, column in joined.items()}


def column_of(columns: Columns, variants: Columns, name: str) -> Ints:
    return columns[name] if name in columns else gather(variants[name], columns[VARIANT])
