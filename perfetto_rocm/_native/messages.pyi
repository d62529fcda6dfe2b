import numpy as np
from numpy.typing import NDArray

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints

def find_fields(
    data: NDArray[np.uint8], begins: Ints, ends: Ints, number: int, strings: StringPool
) -> tuple[Ints, Ints, Ints, Ints]:
    """For each field of that number, return its message's row, its value, and its body's span.

    Raises ValueError for bytes that are not protobuf.
    """

def intern_spans(
    data: NDArray[np.uint8], begins: Ints, ends: Ints, strings: StringPool
) -> Ints: ...
