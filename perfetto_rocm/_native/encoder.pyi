from collections.abc import Sequence

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints, Reals
from perfetto_rocm.timeline.slices import Slices

def encode_slices(
    strings: StringPool, tables: Sequence[Slices], order: Ints, sequence: int
) -> memoryview:
    """Encode the rows `order` of `tables`, which are numbered as if laid end to end."""

def encode_counter(track: int, times: Ints, values: Ints | Reals, sequence: int) -> bytes: ...
