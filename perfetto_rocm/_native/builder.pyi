from collections.abc import Iterable
from typing import Any, Literal

from numpy.typing import NDArray

from perfetto_rocm._native.strings import StringPool

class ColumnBuilder:
    """NULL becomes ABSENT, or NaN among reals. Text becomes its id in `strings`."""

    def __init__(self, kind: Literal["integer", "real", "text"], strings: StringPool) -> None: ...
    @property
    def mistyped(self) -> int:
        """Return how many values could not be read as this kind, and were taken as NULL."""
    def extend(self, values: Iterable[int | float | bytes | None]) -> None: ...
    def finish(self) -> NDArray[Any]:
        """float64 for reals, else int32 if that holds every value, else int64."""
