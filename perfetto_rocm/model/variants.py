"""Keep columns whose values come in few combinations as a small table of those: the variants.

A kernel is launched thousands of times with the same GPU, stream, grid and so on. So each row has
only the number of its variant, in place of a dozen columns. Two variants may be equal.
"""

from perfetto_rocm._native.joins import gather
from perfetto_rocm.model.columns import Columns, Ints

VARIANT = "variant"  # The column of this name has each row's place among the variants.


def column_of(columns: Columns, variants: Columns, name: str) -> Ints:
    return columns[name] if name in columns else gather(variants[name], columns[VARIANT])
