from collections.abc import Sequence

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints, Reals
from perfetto_rocm.timeline.slices import Slices

class SliceEncoder:
    def __init__(self, strings: StringPool, tables: Sequence[Slices]) -> None: ...
    def encode(self, order: Ints, sequence: int) -> memoryview:
        """Encode these rows, numbered as if the tables lay end to end. Threads may call at once."""

def encode_counter(track: int, times: Ints, values: Ints | Reals, sequence: int) -> bytes: ...
