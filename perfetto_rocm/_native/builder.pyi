from collections.abc import Iterable
from typing import Any, Literal

from numpy.typing import NDArray

from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.model.columns import Ints

class ColumnBuilder:
    """NULL becomes ABSENT, or NaN among reals. Text becomes its id in `strings`."""

    def __init__(self, kind: Literal["integer", "real", "text"], strings: StringPool) -> None: ...
    @property
    def mistyped(self) -> int:
        """Return how many values could not be read as this kind, and were taken as NULL."""
    def __len__(self) -> int: ...
    def append(self, part: ColumnBuilder, new_ids: Ints | None, expected_rows: int) -> None:
        """Add the part's values, or `new_ids[value]` for each. Reserve `expected_rows` in all."""
    def extend(self, values: Iterable[int | float | bytes | None]) -> None: ...
    def finish(self) -> NDArray[Any]:
        """float64 for reals, else int32 if that holds every value, else int64."""
